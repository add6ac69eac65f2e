"""Sorts, selections, sums and histograms of NumPy, CuPy, PyTorch and JAX arrays.

Each function leaves its input as it is, and returns the same kind of array on the same device.
`device` says only where the work is done.
"""

import operator
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from woodlot import _core, _dlpack
from woodlot._dlpack import DeviceArray

Algorithm: TypeAlias = Literal["auto", "radix", "quick", "bitonic"]


def sort(
    a: Any,
    axis: int = -1,
    *,
    descending: bool = False,
    algorithm: Algorithm = "auto",
    device: str = "auto",
) -> Any:
    """A copy of `a`, sorted along an axis. NaN counts as largest."""
    return _like([a], *_core.Operations(device, algorithm, descending).sort(_read(a), axis))


def argsort(
    a: Any,
    axis: int = -1,
    *,
    descending: bool = False,
    algorithm: Algorithm = "auto",
    device: str = "auto",
) -> Any:
    """The int64 indices that sort `a` along an axis. Equal keys keep their order."""
    return _like([a], *_core.Operations(device, algorithm, descending).argsort(_read(a), axis))


def sort_by_key(
    keys: Any,
    values: Any,
    axis: int = -1,
    *,
    descending: bool = False,
    algorithm: Algorithm = "auto",
    device: str = "auto",
) -> tuple[Any, Any]:
    """`keys` and `values`, which have one shape, both in the order that `argsort` gives `keys`."""
    operations = _core.Operations(device, algorithm, descending)
    first, second = operations.sort_by_key(_read(keys), _read(values), axis)
    return _like([keys, values], first), _like([values, keys], second)


def segmented_sort(a: Any, offsets: Any, *, descending: bool = False, device: str = "auto") -> Any:
    """A copy of `a` with each `a[offsets[i]:offsets[i + 1]]` sorted.

    The offsets are integers of 32 or 64 bits that start at 0, never fall, and end at `len(a)`.
    """
    operations = _core.Operations(device, descending=descending)
    return _like([a, offsets], *operations.segmented_sort(_read(a), _read(offsets)))


def topk(a: Any, k: int, *, device: str = "auto") -> tuple[Any, Any]:
    """The `k` largest items of a one-dimensional array, largest first, and their int64 indices.

    NaN counts as largest, and of equal items the earlier comes first.
    """
    values, indices = _core.Operations(device).topk(_read(a), _count("k", k))
    return _like([a], values), _like([a], indices)


def sum(a: Any, *, device: str = "auto") -> Any:
    """The sum of all the items. Integers give int64 or uint64; floats keep their type."""
    return _reduce(a, "sum", device)


def cumsum(a: Any, *, device: str = "auto") -> Any:
    """The sum up to and including each item in C order, in one dimension, typed as by `sum`."""
    return _reduce(a, "cumsum", device)


def min(a: Any, *, device: str = "auto") -> Any:
    """The least item, or NaN if there is one."""
    return _reduce(a, "min", device)


def max(a: Any, *, device: str = "auto") -> Any:
    """The greatest item, or NaN if there is one."""
    return _reduce(a, "max", device)


def argmin(a: Any, *, device: str = "auto") -> Any:
    """The index in C order of the first NaN, or else of the first least item."""
    return _reduce(a, "argmin", device)


def argmax(a: Any, *, device: str = "auto") -> Any:
    """The index in C order of the first NaN, or else of the first greatest item."""
    return _reduce(a, "argmax", device)


def compress(mask: Any, a: Any, *, device: str = "auto") -> Any:
    """`a[mask]`, for a mask of booleans or bytes that has the shape of `a`."""
    return _like([a, mask], *_core.Operations(device).compress(_read(a), _read(mask)))


def histogram(
    a: Any,
    bins: int | ArrayLike = 10,
    range: tuple[float, float] | None = None,
    *,
    device: str = "auto",
) -> tuple[Any, Any]:
    """The int64 count in each bin and the bins' edges, as from `numpy.histogram`.

    `bins` is the edges, or a number of equal bins over `range` or else over the items.
    """
    given = np.asarray(_dlpack.on_host(bins))
    chosen: int | NDArray[np.float64]
    if given.ndim == 0 and given.dtype.kind in "iu":
        chosen = _count("bins", given)
    elif given.ndim == 1 and given.dtype.kind in "iuf":
        chosen = np.array(given, np.float64)
    else:
        raise TypeError(f"bins is a whole number or a list of edges, not {bins!r}")
    if range is not None:
        low, high = range
        range = low, high
    items = _read(a)
    are_whole = given.ndim and given.dtype.kind in "iu" and str(items.dtype).endswith("int64")
    if are_whole and np.abs(chosen).max(initial=0) >= 2**53:
        raise ValueError(
            "whole edges of 2**53 or more would be rounded; subtract an offset from a and from bins"
        )
    counts, edges = _core.Operations(device).histogram(items, chosen, range)
    a = _dlpack.detached(a)
    return _like([a], counts), _like([a], edges)


def to_device(a: Any, *, device: str = "auto") -> DeviceArray:
    """A copy of `a` on a GPU: the one named, or else the one that holds it, or else the first."""
    return DeviceArray(_core.Operations(device).to_device(_read(a)))


def release_memory(*, device: str = "cuda") -> None:
    """Waits for a GPU, and hands back the freed memory that woodlot keeps there for later calls."""
    _core.release_memory(device)


def _reduce(a: Any, name: str, device: str) -> Any:
    return _like([a], *_core.Operations(device).reduce(_read(a), name))


def _count(name: str, value: Any) -> int:
    count = operator.index(value)
    if not 0 <= count < 2**63:
        raise ValueError(f"{name} is out of range: {count}")
    return count


def _read(a: Any) -> NDArray[Any] | _core.GpuArray:
    """`a` as the core takes it. An array is copied only if its bytes are swapped or unaligned."""
    if type(a) is not np.ndarray:
        if str(getattr(a, "dtype", None)).endswith("bfloat16"):
            raise TypeError("an array of bfloat16 is not supported; convert it to float32")
        if (gpu := _dlpack.gpu_of(a)) is not None:
            return _dlpack.borrow(a, gpu)
        if isinstance(a, np.ma.MaskedArray):
            raise TypeError("a masked array is not supported; pass its compressed() or filled()")
    array = np.asarray(_dlpack.on_host(a))
    if array.dtype.isnative and array.flags.aligned:
        return array
    return array.astype(array.dtype.newbyteorder("="))


def _records_gradient(a: Any) -> bool:
    is_enabled = (
        getattr(_dlpack.library_of(a), "is_grad_enabled", bool)
        if getattr(a, "requires_grad", False)
        else bool
    )
    return bool(is_enabled())


def _like(inputs: list[Any], result: _core.HostArray | _core.GpuArray) -> Any:
    """The result, as the kind of the first input that lies where it does."""
    dtype = result.dtype if isinstance(result, _core.GpuArray) else np.asarray(result).dtype
    if str(dtype).startswith("float") and _records_gradient(inputs[0]):
        raise TypeError(
            "woodlot records no gradient, and this tensor asks for one; pass its detach()"
        )
    if isinstance(result, _core.GpuArray):
        return _dlpack.hand_over(next(a for a in inputs if _dlpack.gpu_of(a) is not None), result)
    array, source = np.asarray(result), inputs[0]
    is_foreign = not isinstance(source, np.ndarray) and hasattr(source, "__dlpack_device__")
    if is_foreign and (library := _dlpack.library_of(source)):
        return _dlpack.adopt(library, array)
    return array if array.ndim else array[()]
