"""Decision trees, forests and gradient boosting on NVIDIA GPUs: a drop-in for scikit-learn's."""

from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from woodlot import _core

if TYPE_CHECKING:
    from woodlot._arrays import (
        argmax,
        argmin,
        argsort,
        compress,
        cumsum,
        histogram,
        release_memory,
        segmented_sort,
        sort,
        sort_by_key,
        to_device,
        topk,
    )
    from woodlot._arrays import max as max
    from woodlot._arrays import min as min
    from woodlot._arrays import sum as sum
    from woodlot._dlpack import DeviceArray
    from woodlot._exact_boosting import GradientBoostingClassifier, GradientBoostingRegressor
    from woodlot._explain import TreeExplainer
    from woodlot._files import load, save
    from woodlot._forests import (
        ExtraTreesClassifier,
        ExtraTreesRegressor,
        RandomForestClassifier,
        RandomForestRegressor,
    )
    from woodlot._histogram_boosting import (
        HistGradientBoostingClassifier,
        HistGradientBoostingRegressor,
    )
    from woodlot._kernel import Kernel
    from woodlot._onnx import to_onnx
    from woodlot._patch import load_ipython_extension as load_ipython_extension
    from woodlot._patch import patch
    from woodlot._permutation import oob_permutation_importance, permutation_importance
    from woodlot._quantiles import RandomForestQuantileRegressor
    from woodlot._search import GridSearchCV, RandomizedSearchCV, cross_val_score, cross_validate
    from woodlot._summary import patch_summary
    from woodlot._trees import (
        DecisionTreeClassifier,
        DecisionTreeRegressor,
        ExtraTreeClassifier,
        ExtraTreeRegressor,
    )

__version__: str = _core.VERSION
__all__ = [
    "DecisionTreeClassifier",
    "DecisionTreeRegressor",
    "DeviceArray",
    "ExtraTreeClassifier",
    "ExtraTreeRegressor",
    "ExtraTreesClassifier",
    "ExtraTreesRegressor",
    "GradientBoostingClassifier",
    "GradientBoostingRegressor",
    "GridSearchCV",
    "HistGradientBoostingClassifier",
    "HistGradientBoostingRegressor",
    "Kernel",
    "RandomForestClassifier",
    "RandomForestQuantileRegressor",
    "RandomForestRegressor",
    "RandomizedSearchCV",
    "TreeExplainer",
    "argmax",
    "argmin",
    "argsort",
    "compress",
    "cross_val_score",
    "cross_validate",
    "cumsum",
    "histogram",
    "load",
    "oob_permutation_importance",
    "patch",
    "patch_summary",
    "permutation_importance",
    "release_memory",
    "save",
    "segmented_sort",
    "sort",
    "sort_by_key",
    "to_device",
    "to_onnx",
    "topk",
]
# Public too, but `import *` must not replace Python's own.
_LIKE_BUILT_INS = ("max", "min", "sum")

# Where pip put NVIDIA's wheels. None of their libraries is loaded until a job takes the GPU.
for _folder in getattr(find_spec("nvidia"), "submodule_search_locations", None) or ():
    _core.add_library_folder(Path(_folder).parent)

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """Imports on first use, so that only the estimators wait for scikit-learn."""
        if name in ("dask", "energy"):
            return import_module(f"woodlot.{name}")
        if name not in (*__all__, *_LIKE_BUILT_INS, "load_ipython_extension"):
            raise AttributeError(f"module 'woodlot' has no attribute {name!r}")
        lightest_first = (
            "_summary",
            "_patch",
            "_dlpack",
            "_arrays",
            "_kernel",
            "_trees",
            "_forests",
            "_histogram_boosting",
            "_exact_boosting",
            "_quantiles",
            "_files",
            "_search",
            "_permutation",
            "_onnx",
            "_explain",
        )
        modules = (import_module(f"woodlot.{m}") for m in lightest_first)
        found = globals()[name] = next(getattr(m, name) for m in modules if hasattr(m, name))
        return found


def __dir__() -> list[str]:
    private = (name for name in globals() if name.startswith("_"))
    return sorted({*__all__, *_LIKE_BUILT_INS, *private})
