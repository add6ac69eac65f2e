"""GPU arrays in and out through `__cuda_array_interface__`, as Numba's and cuDF's columns go."""

from typing import Any

import numpy as np

from woodlot import _core


def gpu_of(array: Any) -> int | None:
    """The number of the GPU that holds `array`, if it has the interface."""
    try:
        interface = array.__cuda_array_interface__
    except (AttributeError, NotImplementedError):  # The second is cuDF's answer for text.
        return None
    # An empty array has no address.
    return 0 if 0 in interface["shape"] else _core.Stream.gpu_holding(interface["data"][0])


def borrow(array: Any, gpu: int) -> _core.GpuArray:
    """A view of an array on `gpu`, once all the work queued there has finished.

    Waiting for the interface's own `stream` would not do: versions before 3 have none, and Numba
    names none for work on the default stream.
    """
    interface = array.__cuda_array_interface__
    if interface.get("mask") is not None:
        raise TypeError(
            "a GPU array with a mask of nulls is not supported; fill them first, with NaN for "
            "missing values"
        )
    address, sample = interface["data"][0] or 0, np.empty(0, interface["typestr"])
    shape, strides = interface["shape"], interface.get("strides")
    return _core.Stream(gpu).view(array, address, sample, shape, strides)


def describe(view: _core.GpuArray) -> dict[str, Any]:
    """The interface of an array of ours in C order, which is then ready on every stream."""
    view.lend()
    return {
        "version": 3,
        "shape": view.shape,
        "typestr": np.dtype(view.dtype).str,
        "data": (0 if 0 in view.shape else view.address, False),
        "strides": None,
        "stream": None,
    }
