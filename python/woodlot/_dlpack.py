"""Arrays of other libraries, such as CuPy, PyTorch and JAX, in and out through DLPack."""

import sys
from contextlib import nullcontext
from typing import Any

import numpy as np

from woodlot import _core

# DLPack's numbers for CUDA memory and for CUDA managed memory.
_CUDA_DEVICES = (2, 13)


def gpu_of(array: Any) -> int | None:
    """The number of the GPU that holds `array`, if one does."""
    if isinstance(array, np.ndarray) or not hasattr(array, "__dlpack_device__"):
        return None
    try:
        kind, number = array.__dlpack_device__()
    except TypeError:  # Arrow's answer for a column that DLPack cannot describe, such as text.
        return None
    return int(number) if kind in _CUDA_DEVICES else None


def borrow(array: Any, gpu: int) -> _core.GpuArray:
    """A view of an array on `gpu`, once the work queued for it has finished."""
    array = _detached(array)
    with _device_of(array):
        stream = _core.Stream(gpu)
        try:
            capsule = array.__dlpack__(stream=stream.handle, max_version=(1, 0))
        except TypeError:  # A producer from before DLPack 1.0 takes no version.
            capsule = array.__dlpack__(stream=stream.handle)
        return stream.receive(capsule)


def on_host(array: Any) -> Any:
    """Another library's array as a NumPy array, and anything else as it is."""
    if isinstance(array, np.ndarray) or not hasattr(array, "__dlpack_device__"):
        return array
    array = _detached(array)
    gpu = gpu_of(array)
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
    if gpu is None or (library := library_of(source)) is None:
        return result
    if isinstance(result, np.ndarray):
        if result.dtype.kind not in "biuf":
            return result
        result = _core.GpuArray.from_host(np.ascontiguousarray(result), gpu)
    # A library lets go of borrowed memory while its streams may still read it, and we would then
    # reuse it. So it makes a copy of its own, and we wait for that.
    with _device_of(source):
        own = _copy(library.from_dlpack(result))
        borrow(own, gpu)
    return own


def library_of(array: Any) -> Any:
    """The module whose `from_dlpack` makes arrays of this kind, if there is one."""
    namespaces = [array.__array_namespace__()] if hasattr(array, "__array_namespace__") else []
    packages = [sys.modules.get(cls.__module__.partition(".")[0]) for cls in type(array).__mro__]
    return next((m for m in packages + namespaces if hasattr(m, "from_dlpack")), None)


def _device_of(array: Any) -> Any:
    """Makes the array's GPU current: PyTorch and CuPy order work on the current one only."""
    library = library_of(array)
    match getattr(library, "__name__", None):
        case "torch":
            return library.cuda.device(array.device)
        case "cupy":
            return library.cuda.Device(array.device.id)
    return nullcontext()


def _detached(array: Any) -> Any:
    """PyTorch refuses to export a tensor that records gradients."""
    return array.detach() if getattr(array, "requires_grad", False) else array


def _copy(array: Any) -> Any:
    with _device_of(array):
        copy = getattr(array, "clone", None) or getattr(array, "copy", None)
        return copy() if copy else library_of(array).asarray(array, copy=True)
