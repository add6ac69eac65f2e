"""A tiny array library on the CUDA driver. It speaks DLPack and shares no code with woodlot."""

import ctypes as c
import os
from functools import cache
from math import prod

import numpy as np

CODES = {"i": 0, "u": 1, "f": 2, "bfloat16": 4, "c": 5, "b": 6}
DELETER = c.CFUNCTYPE(None, c.c_void_p)


class Description(c.Structure):
    _fields_ = (
        ("data", c.c_uint64),
        ("device_type", c.c_int32),
        ("device_id", c.c_int32),
        ("ndim", c.c_int32),
        ("code", c.c_uint8),
        ("bits", c.c_uint8),
        ("lanes", c.c_uint16),
        ("shape", c.POINTER(c.c_int64)),
        ("strides", c.POINTER(c.c_int64)),
        ("byte_offset", c.c_uint64),
    )


class Legacy(c.Structure):
    NAME, USED = b"dltensor", b"used_dltensor"
    _fields_ = (("tensor", Description), ("context", c.c_void_p), ("deleter", DELETER))


class Versioned(c.Structure):
    NAME, USED = b"dltensor_versioned", b"used_dltensor_versioned"
    _fields_ = (
        ("major", c.c_uint32),
        ("minor", c.c_uint32),
        ("context", c.c_void_p),
        ("deleter", DELETER),
        ("flags", c.c_uint64),
        ("tensor", Description),
    )


def capsule_function(name, *types):
    return c.PYFUNCTYPE(*types)((f"PyCapsule_{name}", c.pythonapi))


new_capsule = capsule_function("New", c.py_object, c.c_void_p, c.c_char_p, c.c_void_p)
open_capsule = capsule_function("GetPointer", c.c_void_p, c.py_object, c.c_char_p)
rename_capsule = capsule_function("SetName", c.c_int, c.py_object, c.c_char_p)

lent = {}
"""What consumers have not yet given back, by address."""
give_back = DELETER(lambda address: lent.pop(address))
consumer_versions = {"max_version": (1, 0)}
"""What `from_dlpack` asks a producer for."""


@cache
def driver():
    cuda, context = c.CDLL(os.environ.get("WOODLOT_CUDA_DRIVER", "libcuda.so.1")), c.c_void_p()
    assert cuda.cuInit(0) == cuda.cuDevicePrimaryCtxRetain(c.byref(context), 0) == 0
    assert cuda.cuCtxPushCurrent_v2(context) == 0
    return cuda


def call(name, *arguments):
    wide = [c.c_uint64(a) if isinstance(a, int) else a for a in arguments]
    assert getattr(driver(), name)(*wide) == 0, name


@cache
def own_stream():
    stream = c.c_void_p()
    call("cuStreamCreate", c.byref(stream), 1)
    return stream.value


def pinned(shape, dtype):
    """Host memory that a stream can copy in its own time. It is never freed."""
    address, size = c.c_void_p(), prod(shape) * np.dtype(dtype).itemsize
    call("cuMemHostAlloc", c.byref(address), size, 0)
    return np.ndarray(shape, dtype, (c.c_char * size).from_address(address.value))


class Tensor:
    """A view of `base` on GPU 0. As if by a slow kernel, its cells are written only in the order
    of the stream that a consumer names."""

    def __init__(self, base, view=lambda base: base, *, legacy=False, kind=None):
        self.base = pinned(base.shape, base.dtype)
        self.base[...] = base
        self.host, self.legacy, self.kind = view(self.base), legacy, kind or base.dtype.kind
        self.address = c.c_uint64()
        call("cuMemAlloc_v2", c.byref(self.address), self.base.nbytes)

    def __del__(self):
        call("cuCtxSynchronize")  # A consumer that refused the array has not waited for its cells.
        call("cuMemFree_v2", self.address)

    def __array__(self, *args, **kwargs):
        raise TypeError("a GPU array does not come to the host by itself")

    def copy(self):
        return Tensor(self.host, legacy=self.legacy, kind=self.kind)

    def __dlpack_device__(self):
        return 2, 0

    def __dlpack__(self, *, stream, **versions):
        if self.legacy and versions:
            raise TypeError("unexpected keyword argument 'max_version'")
        call("cuMemcpyHtoDAsync_v2", self.address, self.base.ctypes.data, self.base.nbytes, stream)
        host, axes = self.host, c.c_int64 * self.host.ndim
        compact = self.legacy and host.flags.c_contiguous
        tensor = Description(
            *(self.address.value, 2, 0, host.ndim, CODES[self.kind], 8 * host.itemsize, 1),
            axes(*host.shape),
            None if compact else axes(*(stride // host.itemsize for stride in host.strides)),
            host.ctypes.data - self.base.ctypes.data,
        )
        managed = (
            Legacy(tensor, 0, give_back)
            if self.legacy
            else Versioned(1, 0, 0, give_back, 1, tensor)
        )
        lent[c.addressof(managed)] = managed, self
        return new_capsule(c.addressof(managed), managed.NAME, None)


def from_dlpack(array):
    """Reads a compact array of GPU 0, and gives it back."""
    assert array.__dlpack_device__() == (2, 0)
    layout = Versioned if consumer_versions else Legacy
    capsule = array.__dlpack__(stream=own_stream(), **consumer_versions)
    managed = layout.from_address(open_capsule(capsule, layout.NAME))
    rename_capsule(capsule, layout.USED)
    tensor = managed.tensor
    shape = tensor.shape[: tensor.ndim]
    assert tensor.strides[: tensor.ndim] == [prod(shape[k + 1 :]) for k in range(tensor.ndim)]
    kind = next(kind for kind, code in CODES.items() if code == tensor.code)
    host = pinned(shape, f"{kind}{tensor.bits // 8}")
    first = tensor.data + tensor.byte_offset
    call("cuMemcpyDtoHAsync_v2", host.ctypes.data, first, host.nbytes, own_stream())
    call("cuStreamSynchronize", own_stream())
    managed.deleter(c.addressof(managed))
    return Tensor(host)
