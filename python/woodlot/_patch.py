"""Makes scikit-learn's own names give woodlot's estimators, in this process and those it starts.

Only the public modules change. scikit-learn's own code, and its pickles, name the private ones.
"""

import os
import sys
import threading
from collections.abc import Sequence
from functools import cache, partial
from importlib import import_module
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any

from woodlot import _summary

# Each is replaced by woodlot's estimator of the same name.
REPLACED = {
    "DecisionTreeClassifier": "sklearn.tree",
    "DecisionTreeRegressor": "sklearn.tree",
    "ExtraTreeClassifier": "sklearn.tree",
    "ExtraTreeRegressor": "sklearn.tree",
    "ExtraTreesClassifier": "sklearn.ensemble",
    "ExtraTreesRegressor": "sklearn.ensemble",
    "GradientBoostingClassifier": "sklearn.ensemble",
    "GradientBoostingRegressor": "sklearn.ensemble",
    "HistGradientBoostingClassifier": "sklearn.ensemble",
    "HistGradientBoostingRegressor": "sklearn.ensemble",
    "RandomForestClassifier": "sklearn.ensemble",
    "RandomForestRegressor": "sklearn.ensemble",
}


def patch(*, summary: bool = True) -> None:
    """From now on, scikit-learn's trees, forests and boosters are woodlot's, in workers too.

    With `summary`, what ran where is printed on stderr when the program ends.
    """
    _summary.begin(summary)
    startup, paths = str(Path(__file__).with_name("_startup")), os.environ.get("PYTHONPATH", "")
    if startup not in paths.split(os.pathsep):
        os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [startup, paths]))
        # joblib keeps idle workers, which started without that path.
        idle = getattr(
            sys.modules.get("joblib.externals.loky.reusable_executor"), "_executor", None
        )
        if idle is not None:
            idle.shutdown()
    patch_this_process()


def load_ipython_extension(shell: Any) -> None:
    """`%load_ext woodlot`, after which `%woodlot` prints what ran where."""
    patch(summary=False)
    shell.register_magic_function(lambda _: print(_summary.patch_summary()), magic_name="woodlot")


def patch_this_process() -> None:
    """Waits for scikit-learn to be imported, as a script may first set variables that it reads."""
    if "sklearn" in sys.modules:
        _replace()
    elif _WATCHER not in sys.meta_path:
        sys.meta_path.insert(0, _WATCHER)


class _Watcher(threading.local):
    """An import hook. It acts once neither scikit-learn nor woodlot is half imported."""

    depth = 0

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name != "sklearn" and not name.startswith("woodlot._"):
            return None
        others = (own for own in sys.meta_path if own is not self and hasattr(own, "find_spec"))
        spec = next(filter(None, (own.find_spec(name, path, target) for own in others)), None)
        if spec is not None and spec.loader is not None:
            run = spec.loader.exec_module

            def watched(module: ModuleType) -> None:
                self.depth += 1
                try:
                    run(module)
                finally:
                    self.depth -= 1
                if not self.depth and "sklearn" in sys.modules and self in sys.meta_path:
                    _replace()

            spec.loader.exec_module = watched  # type: ignore[method-assign]
        return spec


_WATCHER = _Watcher()


@cache
def _replace() -> dict[str, Any]:
    """Puts the stand-ins in place, once, and returns them by name."""
    if _WATCHER in sys.meta_path:
        sys.meta_path.remove(_WATCHER)
    from multiprocessing.reduction import ForkingPickler

    from joblib.externals.loky.backend import reduction

    from woodlot._sklearn import TAKES_ANY_TREE
    from woodlot._stand_ins import for_worker, stand_ins

    # All are imported before any changes, so scikit-learn's ensembles keep their own trees.
    woodlot = import_module("woodlot")
    made = stand_ins({getattr(woodlot, name): module for name, module in REPLACED.items()})
    for name, cls in made.items():
        setattr(import_module(REPLACED[name]), name, cls)
        for register in reduction.register, ForkingPickler.register:
            register(cls, partial(for_worker, arrive=_arrived))
    _rebind({id(cls._original): cls for cls in made.values()}, TAKES_ANY_TREE)
    return made


def _rebind(by_original: dict[int, Any], also: Sequence[str]) -> None:
    """Changes the names that other modules had already imported."""
    for name, module in list(sys.modules.items()):
        is_other = name.partition(".")[0] not in ("sklearn", "woodlot") or name in also
        if is_other and type(module) is ModuleType:
            names = vars(module)
            names |= {k: by_original[id(v)] for k, v in list(names.items()) if id(v) in by_original}


def _arrived(name: str) -> Any:
    return object.__new__(_replace()[name])
