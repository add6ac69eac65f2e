"""Each library's estimators, with default parameters, and what it can tell about them."""

from abc import ABC, abstractmethod
from importlib import import_module
from typing import Any

from numpy.typing import NDArray

from .results import CPU, CUML, GPU, SKLEARN, Result

FAMILIES = {
    "tree": "DecisionTree",
    "forest": "RandomForest",
    "extra-trees": "ExtraTrees",
    "forest-skip-constant": "RandomForest",
}


class Contender(ABC):
    """A library. Only the process that measures it imports it."""

    #: Whether the first fit after `warm_up` is as fast as the later ones.
    starts_warm = True

    def __init__(self, package: str) -> None:
        self.package = import_module(package)

    @abstractmethod
    def estimator(self, model: str, classifies: bool, trees: int) -> Any:
        """A new estimator."""

    @abstractmethod
    def size(self, fitted: Any) -> tuple[int, int]:
        """The model's nodes, and its bytes in host memory."""

    def warm_up(self, estimator: Any, x: NDArray[Any], y: NDArray[Any]) -> None:
        estimator.fit(x[:1000], y[:1000])

    def peak_device_bytes(self) -> int | None:
        """The most that the library has had allocated on the GPU, its context aside."""
        return None

    def describe(self, fitted: Any, result: Result) -> None:
        result.version = self.package.__version__


def _build(module: Any, model: str, classifies: bool, trees: int, **parameters: Any) -> Any:
    if model != "tree":
        parameters["n_estimators"] = trees
    name = FAMILIES[model] + ("Classifier" if classifies else "Regressor")
    return getattr(module, name)(random_state=0, **parameters)


class Woodlot(Contender):
    def __init__(self, device: str) -> None:
        super().__init__("woodlot")
        self.device = device
        self.starts_warm = device == "cpu"

    def estimator(self, model: str, classifies: bool, trees: int) -> Any:
        options = {"device": self.device, "skip_constant_features": model == "forest-skip-constant"}
        return _build(self.package, model, classifies, trees, **options)

    def size(self, fitted: Any) -> tuple[int, int]:
        return fitted._model.nodes, fitted._model.bytes

    def warm_up(self, estimator: Any, x: NDArray[Any], y: NDArray[Any]) -> None:
        """Do nothing: the first fit shows what start-up costs."""

    def peak_device_bytes(self) -> int | None:
        return None if self.device == "cpu" else int(self.package._core.peak_device_bytes())

    def describe(self, fitted: Any, result: Result) -> None:
        super().describe(fitted, result)
        result.fingerprint = fitted.fingerprint()
        for name, seconds in fitted._phases:
            result.phase_seconds[name] = result.phase_seconds.get(name, 0.0) + seconds


class ScikitLearn(Contender):
    def __init__(self) -> None:
        super().__init__("sklearn")

    def estimator(self, model: str, classifies: bool, trees: int) -> Any:
        if model == "tree":
            return _build(import_module("sklearn.tree"), model, classifies, trees)
        return _build(import_module("sklearn.ensemble"), model, classifies, trees, n_jobs=-1)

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

    def estimator(self, model: str, classifies: bool, trees: int) -> Any:
        parameters: dict[str, Any] = {"max_depth": None}
        if model == "tree":
            trees, parameters = 1, parameters | {"bootstrap": False, "max_features": 1.0}
        return _build(import_module("cuml.ensemble"), "forest", classifies, trees, **parameters)

    def size(self, fitted: Any) -> tuple[int, int]:
        forest = fitted.as_treelite()
        trees = map(forest.get_tree_accessor, range(forest.num_tree))
        nodes = sum(tree.get_field("num_nodes").item() for tree in trees)
        return nodes, len(fitted._treelite_model_bytes)

    def peak_device_bytes(self) -> int | None:
        counts = self.allocations.get_statistics()
        return None if counts is None else int(counts.peak_bytes)


def contender_named(name: str) -> Contender:
    if name in (GPU, CPU):
        return Woodlot("cuda" if name == GPU else "cpu")
    return {SKLEARN: ScikitLearn, CUML: Cuml}[name]()
