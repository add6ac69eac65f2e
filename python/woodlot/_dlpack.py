"""Arrays of other libraries, such as CuPy, PyTorch and JAX, in and out through DLPack.

Those that lack it may have the CUDA Array Interface instead.
"""

import sys
from contextlib import nullcontext
from typing import Any

import numpy as np
from numpy.typing import NDArray

from woodlot import _core, _cuda_interface

# DLPack's numbers for CUDA memory and for CUDA managed memory.
_CUDA_DEVICES = (2, 13)


class DeviceArray:
    """An array in C order on a GPU, made by `to_device`. Any library that speaks DLPack or the
    CUDA Array Interface takes it with no copy."""

    __slots__ = ("_view",)

    def __init__(self, view: _core.GpuArray) -> None:
        self._view = view

    @property
    def shape(self) -> tuple[int, ...]:
        """The length of each axis."""
        return self._view.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        """The type of the items."""
        return np.dtype(self._view.dtype)

    @property
    def device(self) -> str:
        """The GPU that holds it, as "cuda:N"."""
        return f"cuda:{self._view.gpu}"

    def to_numpy(self) -> NDArray[Any]:
        """A copy on the host, once the work queued for the array has finished."""
        return np.asarray(on_host(self))

    def __array__(self, dtype: object = None, copy: object = None) -> NDArray[Any]:
        raise TypeError("a DeviceArray is on the GPU; copy it to the host with to_numpy()")

    def __dlpack_device__(self) -> tuple[int, int]:
        return self._view.__dlpack_device__()

    def __dlpack__(self, **request: Any) -> object:
        return self._view.__dlpack__(**request)

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        return _cuda_interface.describe(self._view)

    def __repr__(self) -> str:
        return f"DeviceArray(shape={self.shape}, dtype={self._view.dtype}, device={self.device!r})"


def gpu_of(array: Any) -> int | None:
    """The number of the GPU that holds `array`, if one does."""
    if isinstance(array, np.ndarray):
        return None
    if not _speaks_dlpack(array):
        return _cuda_interface.gpu_of(array)
    try:
        kind, number = array.__dlpack_device__()
    except TypeError:  # Arrow's answer for a column that DLPack cannot describe, such as text.
        return None
    return int(number) if kind in _CUDA_DEVICES else None


def borrow(array: Any, gpu: int) -> _core.GpuArray:
    """A view of an array on `gpu`, once the work queued for it has finished."""
    view = array._view if isinstance(array, DeviceArray) else borrow_for(array, gpu, None)
    view.wait()
    return view


def borrow_for(array: Any, gpu: int, stream: int | None) -> _core.GpuArray:
    """A view of an array on `gpu` that is ready in the order of `stream`, or else of our own."""
    if not _speaks_dlpack(array):
        return _cuda_interface.borrow(array, gpu)
    array, ours = detached(array), _core.Stream(gpu)
    stream = ours.handle if stream is None else stream
    with _device_of(array):
        try:
            capsule = array.__dlpack__(stream=stream, max_version=(1, 0))
        except TypeError:  # A producer from before DLPack 1.0 takes no version.
            capsule = array.__dlpack__(stream=stream)
    return ours.receive(capsule)


def on_host(array: Any) -> Any:
    """Another library's array as a NumPy array, and anything else as it is."""
    gpu = gpu_of(array)
    if isinstance(array, np.ndarray) or (gpu is None and not _speaks_dlpack(array)):
        return array
    array = detached(array)
    if gpu is None:
        if str(getattr(array, "dtype", None)).endswith("bfloat16"):  # NumPy has no such type.
            array = array.float() if hasattr(array, "float") else array.astype(np.float32)
        return np.asarray(array) if hasattr(array, "__array__") else np.from_dlpack(array)
    # A copy on the GPU gathers a strided view, so that a column does not bring its table along.
    view = borrow(_copy(array) if library_of(array) else array, gpu)
    if view.dtype != "bfloat16":
        return np.ndarray(view.shape, view.dtype, *view.to_host())
    upper_halves = np.ndarray(view.shape, np.uint16, *view.to_host())
    return (upper_halves.astype(np.uint32) << 16).view(np.float32)


def like(source: Any, result: Any) -> Any:
    """A numeric `result` as the kind of array that `source` is, if that is on a GPU."""
    gpu = gpu_of(source)
    if gpu is None or not is_known(source):
        return result
    if isinstance(result, np.ndarray):
        if result.dtype.kind not in "biuf":
            return result
        result = _core.Operations(f"cuda:{gpu}").to_device(result)
    return hand_over(source, result)


def hand_over(source: Any, result: _core.GpuArray) -> Any:
    """The same memory as an array of the library that `source` is from, or else as our own."""
    if (library := library_of(source)) is None:
        return DeviceArray(result)
    with _device_of(source):
        return adopt(library, result)


def adopt(library: Any, result: NDArray[Any] | _core.GpuArray) -> Any:
    """`result` as an array of `library`. JAX cuts integers to 32 bits unless it is told not to."""
    made, dtype = library.from_dlpack(result), np.dtype(result.dtype)
    if (
        library.__name__.startswith("jax")
        and dtype.kind in "iu"
        and made.dtype != dtype
        and made.size
    ):
        limits = np.iinfo(made.dtype)
        ends = (_core.Operations("auto").reduce(result, end)[0] for end in ("min", "max"))
        held = (DeviceArray(end) if isinstance(end, _core.GpuArray) else end for end in ends)
        if not all(limits.min <= int(np.asarray(on_host(end))) <= limits.max for end in held):
            raise OverflowError(
                f"the result needs {dtype}, which JAX would cut to 32 bits; set jax_enable_x64"
            )
    return made


def is_known(array: Any) -> bool:
    """Whether we can make arrays of this kind."""
    return isinstance(array, DeviceArray) or library_of(array) is not None


def library_of(array: Any) -> Any:
    """The module whose `from_dlpack` makes arrays of this kind, if there is one."""
    if isinstance(array, DeviceArray) or not _speaks_dlpack(array):
        return None
    namespaces = [array.__array_namespace__()] if hasattr(array, "__array_namespace__") else []
    packages = [sys.modules.get(cls.__module__.partition(".")[0]) for cls in type(array).__mro__]
    return next((m for m in packages + namespaces if hasattr(m, "from_dlpack")), None)


def _speaks_dlpack(array: Any) -> bool:
    return hasattr(array, "__dlpack_device__")


def _device_of(array: Any) -> Any:
    """Makes the array's GPU current: PyTorch and CuPy order work on the current one only."""
    library = library_of(array)
    match getattr(library, "__name__", None):
        case "torch":
            return library.cuda.device(array.device)
        case "cupy":
            return library.cuda.Device(array.device.id)
    return nullcontext()


def detached(array: Any) -> Any:
    """PyTorch refuses to export a tensor that records gradients."""
    return array.detach() if getattr(array, "requires_grad", False) else array


def _copy(array: Any) -> Any:
    with _device_of(array):
        copy = getattr(array, "clone", None) or getattr(array, "copy", None)
        return copy() if copy else library_of(array).asarray(array, copy=True)
