"""Each library's estimators, and what it can tell about them."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from importlib import import_module
from typing import Any

from numpy.typing import NDArray

from .cases import AUTO, CPU, CUML, GPU, HISTOGRAMS, LIGHTGBM, SKLEARN, XGBOOST, Model
from .results import Result

DEVICES = {GPU: "cuda", CPU: "cpu", AUTO: "auto"}


class Contender(ABC):
    """A library. Only the process that measures it imports it."""

    #: Whether the first fit after `warm_up` is as fast as the later ones.
    starts_warm = True

    def __init__(self, package: str) -> None:
        self.package = import_module(package)

    @abstractmethod
    def estimator(self, model: Model, classifies: bool) -> Any:
        """A new estimator."""

    def size(self, fitted: Any) -> tuple[int, int]:
        """The model's nodes, and its bytes in host memory. It is taken for forests only."""
        raise NotImplementedError

    def warm_up(self, estimator: Any, x: NDArray[Any], y: NDArray[Any]) -> None:
        estimator.fit(x[:1000], y[:1000])

    def peak_device_bytes(self) -> int | None:
        """The most that the library has had allocated on the GPU, its context aside."""
        return None

    def describe(self, fitted: Any, result: Result) -> None:
        result.version = self.package.__version__


def _build(module: Any, model: Model, classifies: bool, **parameters: Any) -> Any:
    if model.family == HISTOGRAMS:
        parameters |= {"max_iter": model.trees, "early_stopping": False}
    elif model.family != "DecisionTree":
        parameters["n_estimators"] = model.trees
    name = model.family + ("Classifier" if classifies else "Regressor")
    return getattr(module, name)(random_state=0, **parameters | model.parameters)


class Woodlot(Contender):
    def __init__(self, device: str) -> None:
        super().__init__("woodlot")
        self.device = device
        self.starts_warm = device == "cpu"

    def estimator(self, model: Model, classifies: bool) -> Any:
        return _build(self.package, model, classifies, device=self.device)

    def size(self, fitted: Any) -> tuple[int, int]:
        return fitted._model.nodes, fitted._model.bytes

    def warm_up(self, estimator: Any, x: NDArray[Any], y: NDArray[Any]) -> None:
        """Do nothing: the first fit shows what start-up costs."""

    def peak_device_bytes(self) -> int | None:
        return int(self.package._core.peak_device_bytes()) if self.device == "cuda" else None

    def describe(self, fitted: Any, result: Result) -> None:
        super().describe(fitted, result)
        result.fingerprint = fitted.fingerprint()
        result.phase_seconds = {}
        for name, seconds in fitted._phases:
            result.phase_seconds[name] = result.phase_seconds.get(name, 0.0) + seconds


class ScikitLearn(Contender):
    def __init__(self) -> None:
        super().__init__("sklearn")

    def estimator(self, model: Model, classifies: bool) -> Any:
        if model.family == "DecisionTree":
            return _build(import_module("sklearn.tree"), model, classifies)
        threads = {} if "Boosting" in model.family else {"n_jobs": -1}
        return _build(import_module("sklearn.ensemble"), model, classifies, **threads)

    def size(self, fitted: Any) -> tuple[int, int]:
        states = [each.tree_.__getstate__() for each in getattr(fitted, "estimators_", [fitted])]
        nodes = sum(state["node_count"] for state in states)
        return nodes, sum(state["nodes"].nbytes + state["values"].nbytes for state in states)


class Cuml(Contender):
    """cuML has forests only, and cuts each feature into 128 bins."""

    def __init__(self) -> None:
        super().__init__("cuml")
        self.allocations = import_module("rmm.statistics")
        self.allocations.enable_statistics()

    def estimator(self, model: Model, classifies: bool) -> Any:
        parameters: dict[str, Any] = {"max_depth": None}
        if model.family == "DecisionTree":
            model = replace(model, family="RandomForest")
            parameters |= {"bootstrap": False, "max_features": 1.0}
        return _build(import_module("cuml.ensemble"), model, classifies, **parameters)

    def size(self, fitted: Any) -> tuple[int, int]:
        forest = fitted.as_treelite()
        trees = map(forest.get_tree_accessor, range(forest.num_tree))
        nodes = sum(tree.get_field("num_nodes").item() for tree in trees)
        return nodes, len(fitted._treelite_model_bytes)

    def peak_device_bytes(self) -> int | None:
        counts = self.allocations.get_statistics()
        return None if counts is None else int(counts.peak_bytes)


class XGBoost(Contender):
    """On the GPU, with as many bins, and leaves held back as scikit-learn's are by default.

    It has no least number of rows for a leaf.
    """

    def __init__(self) -> None:
        super().__init__("xgboost")

    def estimator(self, model: Model, classifies: bool) -> Any:
        leaves = model.parameters["max_leaf_nodes"]
        return getattr(self.package, "XGBClassifier" if classifies else "XGBRegressor")(
            device="cuda",
            n_estimators=model.trees,
            learning_rate=0.1,
            max_bin=255,
            max_depth=model.parameters.get("max_depth", 0),
            max_leaves=leaves or 0,
            grow_policy="lossguide" if leaves else "depthwise",
            reg_lambda=0,
            min_child_weight=1e-3,
        )


class LightGBM(Contender):
    """On the CPU. Its defaults are scikit-learn's."""

    def __init__(self) -> None:
        super().__init__("lightgbm")

    def estimator(self, model: Model, classifies: bool) -> Any:
        depth = model.parameters.get("max_depth", -1)
        return getattr(self.package, "LGBMClassifier" if classifies else "LGBMRegressor")(
            n_estimators=model.trees,
            num_leaves=model.parameters["max_leaf_nodes"] or 2**depth,
            max_depth=depth,
            n_jobs=-1,
            verbose=-1,
        )


def contender_named(name: str) -> Contender:
    if name in DEVICES:
        return Woodlot(DEVICES[name])
    peers: dict[str, Callable[[], Contender]]
    peers = {SKLEARN: ScikitLearn, CUML: Cuml, XGBOOST: XGBoost, LIGHTGBM: LightGBM}
    return peers[name]()
