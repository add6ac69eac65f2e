"""X as the core takes it. Numeric arrays pass untouched: the core converts and checks them."""

import sys
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray
from scipy.sparse import issparse
from sklearn.utils import check_array

from woodlot import _core, _dlpack

# What the core reads in place. `check_array` converts any other type to the first.
_DTYPES = [np.dtype(code) for code in "f8 f4 f2 ? u1 i1 u2 i2 u4 i4 u8 i8".split()]  # noqa: SIM905


class Sparse(NamedTuple):
    """Compressed rows or columns."""

    shape: tuple[int, int]
    by_rows: bool
    offsets: NDArray[np.uintp]
    indices: NDArray[np.uint32]
    values: NDArray[np.float32]

    def in_other_form(self, threads: int | None) -> "Sparse":
        """By columns if it is by rows, and the reverse."""
        parts = _core.in_other_form(self, _core.Options("cpu", "auto", threads, None, None))
        return Sparse(self.shape, not self.by_rows, *parts)


@dataclass(frozen=True)
class Exact:
    """Float32 cells, and what rounding took from them where that is needed."""

    cells: NDArray[np.float32]
    remainders: _core.Remainders

    @property
    def shape(self) -> tuple[int, ...]:
        """The rows and the features."""
        return self.cells.shape

    def as_float64(self) -> NDArray[np.float64]:
        """The numbers, as nearly as one array holds them."""
        numbers = self.cells.astype(np.float64, order="C")
        for feature, (wholes, reals) in enumerate(zip(*self._lists(), strict=True)):
            if len(reals) or len(wholes):
                numbers[:, feature] = reals if len(reals) else numbers[:, feature] + wholes
        return numbers

    def cut(self, parts: list[Any]) -> list["Exact"]:
        """Each of these ranges or lists of rows."""
        both = self._lists()
        return [
            _exact(
                self.cells[part],
                *([own[part] if len(own) else own for own in lists] for lists in both),
            )
            for part in parts
        ]

    def _lists(self) -> tuple[list[NDArray[Any]], list[NDArray[Any]]]:
        return self.remainders.wholes(), self.remainders.reals()

    def __reduce__(self) -> Any:
        return _exact, (self.cells, *self._lists())


def _exact(cells: NDArray[np.float32], wholes: list[Any], reals: list[Any]) -> Exact:
    wholes, reals = [packed(own, np.int64) for own in wholes], [packed(own, float) for own in reals]
    return Exact(cells, _core.Remainders(wholes, reals))


Features: TypeAlias = NDArray[Any] | Exact | Sparse | _core.GpuArray


def of_cells(cells: NDArray[np.float32], remainders: _core.Remainders | None) -> Features:
    """What the core made of a frame."""
    return cells if remainders is None else Exact(cells, remainders)


def refuse_lazy(X: Any) -> None:
    """Names the way out for a frame that has no rows yet."""
    if isinstance(X, getattr(sys.modules.get("polars"), "LazyFrame", ())):
        raise TypeError("X is a Polars LazyFrame; pass X.collect()")


def check_size(X: Any, trees: int) -> None:
    """Refuses a fit past the limits, before anything is converted."""
    refuse_lazy(X)
    shape: Any = getattr(X, "shape", ())
    known = len(shape) == 2 and all(isinstance(length, int) and length > 0 for length in shape)
    rows, features = shape if known else (1, 1)
    _core.check_size(rows, features, min(int(trees), sys.maxsize))


def read_features(
    X: Any, sparse_format: Literal["csc", "csr"], estimator: object, threads: int | None = 1
) -> Features:
    """Checks the shape and type of `X`, and copies it only if the core cannot read it in place.

    `threads` convert between the two sparse forms, and None stands for every core.
    """
    if type(X) in (np.ndarray, np.memmap) and X.ndim == 2 and X.size and X.dtype in _DTYPES:
        return X  # type: ignore[no-any-return]
    if isinstance(X, Exact):
        return X
    is_compressed = issparse(X) and X.format in ("csr", "csc") and X.dtype in _DTYPES
    if is_compressed and X.ndim == 2 and 0 not in X.shape:
        return _compressed(X, sparse_format, threads)
    if (gpu := _dlpack.gpu_of(X)) is not None:
        return _on_gpu(X, gpu)
    if (
        isinstance(X, np.ndarray)
        and X.dtype == object
        and X.size
        and all(type(own) is int for own in X.flat)
    ):
        X = np.array(X.tolist())  # Whole numbers keep their 64 bits.
    if isinstance(X, np.ndarray) and not X.dtype.isnative:
        X = X.astype(X.dtype.newbyteorder())  # A copy, but no wider.
    is_sparse = issparse(X) or hasattr(X, "sparse")
    X = check_array(
        _dlpack.on_host(X),
        # Any other shape is refused, in plainer words than those of a failed conversion.
        accept_sparse=(issparse(X) and X.ndim != 2) or sparse_format,
        dtype=np.float32 if is_sparse else _DTYPES,
        ensure_all_finite=False,
        estimator=estimator,
        input_name="X",
    )
    return _compressed(X, sparse_format, threads) if issparse(X) else X


def by_rows(x: Features) -> Features:
    """What a fit read, as a prediction takes it."""
    return x.in_other_form(threads=1) if isinstance(x, Sparse) else x


def packed(array: Any, dtype: DTypeLike) -> NDArray[Any]:
    """`array` as Rust can borrow it: of this type, in C order, and aligned."""
    return np.require(array, dtype, ["C_CONTIGUOUS", "ALIGNED"])


def _on_gpu(X: Any, gpu: int) -> _core.GpuArray:
    view = _dlpack.borrow(X, gpu)
    if len(view.shape) != 2 or 0 in view.shape:
        raise ValueError(
            f"Expected a 2D array with at least one row and one feature, got shape {view.shape}."
        )
    return view


def _compressed(X: Any, sparse_format: str, threads: int | None) -> Sparse:
    if not X.has_canonical_format:
        # SciPy converts without a check, and its check alters the object.
        X = type(X)((X.data, X.indices, X.indptr), X.shape)
        X.check_format()
        X = X.asformat(sparse_format, copy=True)
        X.sum_duplicates()
    indices = X.indices.view(np.uint32) if X.indices.itemsize == 4 else X.indices
    x = Sparse(
        X.shape,
        X.format == "csr",
        X.indptr.astype(np.uintp),
        packed(indices, np.uint32),
        packed(X.data, np.float32),
    )
    return x if X.format == sparse_format else x.in_other_form(threads)
