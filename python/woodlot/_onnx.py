"""Exporting a model, with the encodings of its columns, to ONNX."""

from os import PathLike
from typing import Any

from numpy.typing import NDArray

from woodlot import _core
from woodlot._boosting import Booster
from woodlot._estimator import Estimator
from woodlot._frames import plain_encodings
from woodlot._stand_ins import StandIn


def to_onnx(model: Any, path: str | PathLike[str] | None = None) -> bytes:
    """The bytes of an ONNX file that predicts from the fit's columns, text and dates included.

    With a `path` they are also written there. An earlier file stays whole until the new one is.
    """
    if not isinstance(model, Estimator):
        raise TypeError(
            f"to_onnx takes a woodlot estimator, not {type(model).__name__}. Of a search, give it "
            "the best_estimator_"
        )
    if isinstance(model, StandIn) and model._is_edited():
        raise ValueError(
            "this model's trees were edited, so only scikit-learn has them as they are"
        )
    own = model._view()
    core = own._fitted()
    if isinstance(own, Booster) and not own._is_plain():
        raise ValueError("an ONNX file cannot hold the estimator given as init")
    columns = own._encodings or plain_encodings(core.features), own._names() or []
    return _core.to_onnx(core, columns, list(map(_labels, own._classes())), path)


def _labels(classes: NDArray[Any]) -> list[Any]:
    """Booleans and numbers stay such, if ONNX holds them. Other labels become text."""
    labels: list[Any] = classes.tolist()
    kinds = set(map(type, labels)) if classes.dtype.kind in "biufO" else set()
    if kinds in ({bool}, {float}) or (kinds == {int} and max(map(abs, labels)) < 2**63):
        return labels
    return [own.decode() if isinstance(own, bytes) else str(own) for own in classes]
