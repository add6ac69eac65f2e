"""Model files. docs/model-file.md gives the sections that Python adds to the core's."""

import json
import re
from os import PathLike
from typing import Any

import numpy as np
from numpy.typing import NDArray

import woodlot
from woodlot import _boost_parameters, _core, _sklearn
from woodlot._boosting import Booster
from woodlot._estimator import Estimator
from woodlot._forests import Forest
from woodlot._parameters import from_core
from woodlot._quantiles import RandomForestQuantileRegressor

_NOTES, _WEIGHTS, _ESTIMATES = "python", "python.weights", "python.out_of_bag"

# Numbers as programs write them. Spare zeros, as in 007 or 250.10, mark a code.
_WHOLE = re.compile(r"-?(0|[1-9][0-9]*)")
_NUMBER = re.compile(_WHOLE.pattern + r"(\.0|\.[0-9]*[1-9])?([eE][+-]?[0-9]+)?")


def save(model: Estimator, path: str | PathLike[str]) -> None:
    """Writes a fitted estimator to `path`. An earlier file stays whole until the new one is."""
    if not isinstance(model, Estimator):
        raise TypeError(
            f"woodlot.save takes a woodlot estimator and then a path, not {type(model)}"
        )
    core = model._with_encodings(model._fitted())
    _sklearn.check_parameters(model)
    # The file is the same under every release of scikit-learn.
    defaults = _sklearn.defaults(getattr(woodlot, model._original.__name__))
    known = sorted(_sklearn.PARAMETERS.keys() & defaults)
    parameters = {name: getattr(model, name) for name in known if name != "categorical_features"}
    if model.categorical_features is not None or defaults["categorical_features"] is not None:
        parameters["categorical_features"] = model.categorical_features
    if "skip_constant_features" in defaults:
        parameters["skip_constant_features"] = model.skip_constant_features
    booster = model._notes() if isinstance(model, Booster) else None
    reading = {name: own for name, own in model._reading()._asdict().items() if own is not None}
    parameters |= {
        name: list(own) if isinstance(own, set) else own for name, own in reading.items()
    }
    has_quantiles = isinstance(model, RandomForestQuantileRegressor)
    notes = {
        "estimator": (RandomForestQuantileRegressor if has_quantiles else model._original).__name__,
        "parameters": _to_json(parameters, core),
        "class_dtypes": [_dtype_name(classes) for classes in model._classes()],
    }
    if booster is not None:
        notes["booster"] = booster
    arrays = _note_sampling(model, notes) if isinstance(model, Forest) else {}
    names = json.loads(core.names) | {
        "feature_names": model.encoded_names() if hasattr(model, "feature_names_in_") else [],
        "class_names": [[str(label) for label in classes] for classes in model._classes()],
    }
    sections: dict[str, bytes | None] = dict.fromkeys((_WEIGHTS, _ESTIMATES))
    sections.update({name: array.astype("<f8").tobytes() for name, array in arrays.items()})
    sections[_NOTES] = json.dumps(notes, default=lambda value: np.asarray(value).tolist()).encode()
    core.save(path, json.dumps(names), list(sections.items()))


def load(path: str | PathLike[str]) -> Any:
    """Reads a model that Python, Rust or the command wrote. Its `device` is "auto"."""
    core = _core.Model.load(path)
    try:
        core.encodings()
    except ValueError as error:
        raise ValueError(f"not a usable woodlot model: {path}: {error}") from None
    try:
        return _restore(core)
    except MemoryError:
        raise
    except Exception as error:  # JSON and NumPy raise many types for what they cannot read.
        raise ValueError(
            f"not a usable woodlot model: {path}: its Python sections are damaged, or from a "
            f"newer release ({error!r})"
        ) from error


def _to_json(parameters: dict[str, Any], core: _core.Model) -> dict[str, Any]:
    """Replaces the values that JSON cannot hold."""
    if isinstance(parameters["random_state"], np.random.RandomState):
        parameters["random_state"] = json.loads(core.params)["seed"]
    if callable(parameters.get("oob_score")):
        parameters["oob_score"] = True
    if core.rounds:
        parameters.pop("criterion", None)  # It has no effect, and each release has its own default.
    if callable(parameters.get("scoring")):
        parameters["scoring"] = None
    if not isinstance(parameters.get("loss", ""), str):
        trained = _boost_parameters.from_core(core)[1]
        parameters |= {name: trained[name] for name in ("loss", "quantile") if name in trained}
    if isinstance(groups := parameters.get("interaction_cst"), list | tuple):
        parameters["interaction_cst"] = list(map(sorted, groups))
    return _map_dicts(parameters, lambda rule: {"pairs": list(rule.items())})


def _map_dicts(parameters: dict[str, Any], convert: Any) -> dict[str, Any]:
    """Converts the parameters that are dicts or lists of them, whose keys need not be text."""

    def mapped(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(mapped, value))
        return convert(value) if isinstance(value, dict) else value

    return {name: mapped(value) for name, value in parameters.items()}


def _dtype_name(classes: NDArray[Any]) -> str:
    if classes.dtype.kind not in "biufMUO":
        raise ValueError(f"a model file cannot hold labels of type {classes.dtype}; use pickle")
    return "str" if classes.dtype.kind == "U" else classes.dtype.name


def _note_sampling(forest: Forest, notes: dict[str, Any]) -> dict[str, NDArray[Any]]:
    """Adds the bootstrap and out-of-bag results to `notes`, and returns their arrays."""
    arrays = {}
    if hasattr(forest, "_n_samples"):
        notes.update(rows=forest._n_samples, draws=forest._n_samples_bootstrap)
        if forest._n_samples_bootstrap is not None and forest._sample_weight is not None:
            arrays[_WEIGHTS] = forest._sample_weight
    if hasattr(forest, "oob_score_"):
        arrays[_ESTIMATES] = getattr(forest, _estimates_name(forest))
        # As text, because JSON has no NaN.
        score = repr(float(forest.oob_score_))
        notes["out_of_bag"] = {"score": score, "shape": arrays[_ESTIMATES].shape}
    return arrays


def _estimates_name(forest: Forest) -> str:
    return "oob_decision_function_" if forest._classes() else "oob_prediction_"


def _restore(core: _core.Model) -> Estimator:
    section, names = core.section(_NOTES), json.loads(core.names)
    notes = _guess_notes(core) if section is None else json.loads(section)
    parameters = _map_dicts(notes["parameters"], lambda rule: dict(rule["pairs"]))
    cls = getattr(woodlot, notes["estimator"])
    if not issubclass(cls, Estimator) or hasattr(cls, "predict_proba") != bool(core.classes):
        raise ValueError(f"the trees are not those of a {notes['estimator']}")
    model: Estimator = cls(**parameters)
    # Rust's boosters have every loss, and scikit-learn's only some.
    if section is not None or not core.rounds:
        _sklearn.check_parameters(model)
    kind = _boost_parameters.from_core(core)[0] if core.rounds else None
    if isinstance(model, Booster) != bool(kind) or not cls.__name__.startswith(kind or ""):
        raise ValueError(f"the trees are not those of a {notes['estimator']}")
    if core.trees > 1 and not isinstance(model, Forest | Booster):
        raise ValueError(f"a single tree has {core.trees} trees")
    classes = _restore_classes(core.classes, names["class_names"], notes.get("class_dtypes"))
    model._adopt(core, classes, None, "cpu")
    if features := names["feature_names"]:
        model.feature_names_in_ = np.array(features[: model.n_features_in_], object)
    if isinstance(model, Forest):
        _restore_sampling(model, notes)
    if isinstance(model, Booster):
        model._restore(notes.get("booster", {}))
    return model


def _restore_classes(counts: list[int], labels: list[list[str]], dtypes: Any) -> list[NDArray[Any]]:
    if not labels and not dtypes:
        # The outputs share one array, since a short header can claim billions of unnamed classes.
        numbers = np.arange(max(counts, default=0))
        return [numbers[:count] for count in counts]
    dtypes = dtypes or map(_guess_dtype, labels)
    return [_parse_labels(*pair) for pair in zip(labels, dtypes, strict=True)]


def _guess_notes(core: _core.Model) -> dict[str, Any]:
    """The estimator that stands for a model that Python did not write."""
    task = "Classifier" if core.classes else "Regressor"
    if core.rounds:
        kind, parameters = _boost_parameters.from_core(core)
        return {"estimator": kind + task, "parameters": parameters}
    parameters = from_core(core)
    random = parameters["splitter"] == "random"
    if "n_estimators" in parameters:
        del parameters["splitter"]
        kind = "ExtraTrees" if random else "RandomForest"
    else:
        kind = "ExtraTree" if random else "DecisionTree"
    return {"estimator": kind + task, "parameters": parameters}


def _guess_dtype(labels: list[str]) -> str:
    """Names become booleans or numbers where all are such, and stay distinct."""
    if all(label.lower() in ("false", "true") for label in labels):
        dtype = "bool"
    elif all(_WHOLE.fullmatch(label) and len(label) < 19 for label in labels):
        dtype = "int64"
    elif all(map(_NUMBER.fullmatch, labels)):
        dtype = "float64"
    else:
        return "object"
    return dtype if len(set(_parse_labels(labels, dtype))) == len(labels) else "object"


def _parse_labels(labels: list[str], dtype: str) -> NDArray[Any]:
    if dtype == "bool":
        return np.array([label.lower() == "true" for label in labels])
    if dtype not in ("str", "object") and np.dtype(dtype).kind not in "iufM":
        raise ValueError(f"labels cannot be of type {dtype}")
    # NumPy pads every label to the longest, which a few long ones could make gigabytes.
    padding = len(labels) * max(map(len, labels)) - sum(map(len, labels))
    return np.array(labels, "object" if dtype == "str" and padding > 1 << 24 else dtype)


def _restore_sampling(forest: Forest, notes: dict[str, Any]) -> None:
    def array(name: str) -> Any:
        section = forest._model.section(name)
        return None if section is None else np.frombuffer(section, "<f8").astype(np.float64)

    if "rows" in notes:
        for count in notes["rows"], notes["draws"] or 1:
            _core.check_size(count, 1, 1)
        forest._n_samples, forest._n_samples_bootstrap = notes["rows"], notes["draws"]
        forest._sample_weight = array(_WEIGHTS)
    if results := notes.get("out_of_bag"):
        forest.oob_score_ = float(results["score"])
        setattr(forest, _estimates_name(forest), array(_ESTIMATES).reshape(results["shape"]))
