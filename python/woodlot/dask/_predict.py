"""Prediction, a partition to a task."""

import copy
import uuid
from typing import Any

import dask
import dask.array as da
import numpy as np
from distributed import Client, get_client, warn
from scipy.sparse import issparse

from woodlot._dlpack import gpu_of, on_host
from woodlot._estimator import Estimator
from woodlot._features import Exact, refuse_lazy
from woodlot._frames import to_encode, warnings_to


def predict(model: Estimator, X: Any, *, client: Client | None = None) -> Any:
    """`model.predict(X)`, a partition at a time.

    A Dask array or frame gives a lazy Dask array. Any other `X` is shared out among the workers of
    `client`, or of the current one, and gives a NumPy array.
    """
    outputs, classes = _fitted(model).outputs, model._classes()
    dtype = np.result_type(*classes) if classes else np.dtype(np.float64)
    return _map(model, "predict", X, [(outputs,) if outputs > 1 else ()], dtype, client)


def predict_proba(model: Estimator, X: Any, *, client: Client | None = None) -> Any:
    """As `predict`, for `model.predict_proba(X)`. Several outputs give a list."""
    if not (counts := _fitted(model).classes):
        raise TypeError(f"a {type(model).__name__} has no probabilities; use woodlot.dask.predict")
    shapes = [(count,) for count in counts]
    return _map(model, "predict_proba", X, shapes, np.dtype(np.float64), client)


def _fitted(model: Estimator) -> Any:
    if not isinstance(model, Estimator):
        raise TypeError(f"woodlot.dask takes a woodlot estimator and then X, not {type(model)}")
    return model._fitted()


def _map(
    model: Estimator,
    method: str,
    X: Any,
    shapes: list[Any],
    dtype: np.dtype[Any],
    client: Client | None,
) -> Any:
    """`method` gives an array for each of `shapes`, with that shape for each row."""
    refuse_lazy(X)
    model = copy.copy(model)  # A later fit leaves the copy.
    if not (lazy := dask.is_dask_collection(X)):
        if to_encode(X, model._encodings) is not None:
            # Encoded whole, a frame gives one warning, and errors that name its own rows.
            X = model._rows(X)[1]
            model._forget("feature_names_in_")
        client = client or get_client()
    parts, lengths = _partitions(model, X) if client is None or lazy else _cut(X, client)
    # The graph holds the model once, so no worker's loss can take it.
    shared = dask.delayed(model, name=f"model-{uuid.uuid4().hex}", traverse=False)
    results = [dask.delayed(_on_part)(shared, method, part, shapes, dtype) for part in parts]
    arrays = [
        da.concatenate(
            [
                da.from_delayed(result[index], (length, *shape), dtype)
                for result, length in zip(results, lengths, strict=True)
            ],
            allow_unknown_chunksizes=True,
        )
        for index, shape in enumerate(shapes)
    ]
    if not lazy:
        arrays = list(dask.compute(*arrays, scheduler=client))
    return arrays if len(arrays) > 1 else arrays[0]


def _partitions(model: Estimator, X: Any) -> tuple[list[Any], list[float]]:
    """Blocks of whole rows, and their lengths, which are NaN where Dask does not know them."""
    if X.ndim != 2:
        raise ValueError(f"Expected 2D array, got {X.ndim}D array instead.")
    # Wrong columns are refused now, and not at the end of whatever computes the result.
    if hasattr(X, "columns"):
        model._check_names(X._meta)
    if isinstance(X.shape[1], int):
        model._check_width(
            X.shape[1], is_encoded=isinstance(X, da.Array) and X.dtype.kind in "biuf"
        )
    if isinstance(X, da.Array):
        return list(X.rechunk({1: -1}).to_delayed().ravel()), list(X.chunks[0])
    parts = X.to_delayed()
    return parts, [np.nan] * len(parts)


def _cut(X: Any, client: Client) -> tuple[list[Any], list[float]]:
    """A block of rows for each thread of the cluster."""
    if issparse(X):
        X = X.tocsr()
    elif not hasattr(X, "columns") and not isinstance(X, Exact):
        X = np.asarray(X if gpu_of(X) is None else on_host(X))
    if len(X.shape) != 2 or not X.shape[0]:
        raise ValueError(f"Expected a 2D array with at least one row, got shape {X.shape}.")
    step = -(-X.shape[0] // max(1, sum(client.nthreads().values())))
    parts = [slice(start, start + step) for start in range(0, X.shape[0], step)]
    blocks = (
        X.cut(parts) if isinstance(X, Exact) else [getattr(X, "iloc", X)[part] for part in parts]
    )
    return blocks, [block.shape[0] for block in blocks]


def _warn_client(message: str) -> None:
    """A worker's own warnings go only to its log."""
    warn(message, UserWarning)


def _on_part(
    model: Estimator, method: str, X: Any, shapes: list[Any], dtype: np.dtype[Any]
) -> list[Any]:
    if not X.shape[0]:
        return [np.empty((0, *shape), dtype) for shape in shapes]
    with warnings_to(_warn_client):
        result = getattr(model, method)(X)
    return [on_host(array) for array in (result if len(shapes) > 1 else [result])]
