"""A user's own CUDA kernels."""

import operator
import re
import struct
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from woodlot import _core, _dlpack
from woodlot._dlpack import DeviceArray

_IDENTIFIER = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_DECLARATION = re.compile(
    r'extern\s+"C"\s+__global__\s+(?:void\s+|__launch_bounds__\s*\([^()]*\)\s*)+'
    r"(?!__launch_bounds__)([A-Za-z_][A-Za-z0-9_]*)\s*\("
)
_POINTER = struct.Struct("=Q")
_NUMBERS: dict[tuple[str, int], struct.Struct] = {
    (np.dtype(code).kind, np.dtype(code).itemsize): struct.Struct(f"={code}")
    for code in "?bBhHiIqQfd"
}
_NAMES = {key: np.dtype(f"{key[0]}{key[1]}").name for key in _NUMBERS}

# CUDA's handle for its default stream, which DLPack wants in place of 0.
_DEFAULT_STREAM = 1


class Kernel:
    """The `extern "C" __global__` function `name` of a CUDA C++ source, compiled for one GPU.

    `defines` are macros. A source that does not compile raises `RuntimeError`, with the compiler's
    messages.
    """

    def __init__(
        self,
        source: str,
        name: str,
        defines: Mapping[str, object] | None = None,
        *,
        device: str = "cuda",
    ) -> None:
        macros = sorted((macro, _text(value)) for macro, value in (defines or {}).items())
        for word in (name, *(macro for macro, _ in macros)):
            if not _IDENTIFIER.fullmatch(word):
                raise ValueError(f"a kernel's or a macro's name is an identifier, not {word!r}")
        # With the same list, each kernel of a source finds the one module, and its variables.
        declared = set(_DECLARATION.findall(source))
        names = sorted(declared) if name in declared else [name]
        self._name, self._kernel = name, _core.Kernel(source, name, names, macros, device)
        self._gpu, self._parameters = self._kernel.gpu, self._kernel.parameters

    def __call__(
        self,
        *arguments: Any,
        grid: int | Sequence[int],
        block: int | Sequence[int],
        shared: int = 0,
        stream: Any = None,
    ) -> None:
        """Launches `grid` blocks of `block` threads, each with `shared` bytes of shared memory.

        A pointer takes a GPU array in C order or `None`, a number takes a number, and a struct
        takes its bytes. With no `stream`, whatever next reads the arrays sees the kernel's writes.
        With one, the kernel is only queued there, and the arrays must live until it has run.
        """
        if len(arguments) != len(self._parameters):
            raise TypeError(
                f"{self._name} takes {len(self._parameters)} arguments, not {len(arguments)}"
            )
        if shared < 0:
            raise ValueError(f"shared is a number of bytes, not {shared}")
        shape = _dimensions("grid", grid), _dimensions("block", block)
        handle = None if stream is None else _handle_of(stream)
        # The arrays that other libraries' streams can reach. They stay borrowed until the end.
        borrowed: list[_core.GpuArray] = []
        packed = []
        for number, (value, (is_pointer, kind, size)) in enumerate(
            zip(arguments, self._parameters, strict=True), 1
        ):
            try:
                if not is_pointer:
                    packed.append(_bytes_of(value, kind, size))
                elif value is None:
                    packed.append(_POINTER.pack(0))
                else:
                    view = self._view_of(value, handle, borrowed)
                    _check_items(view, kind, size)
                    packed.append(_POINTER.pack(view.address))
            except (TypeError, ValueError) as error:
                kind_of_error = TypeError if isinstance(error, TypeError) else ValueError
                raise kind_of_error(f"argument {number} of {self._name}: {error}") from None
        self._kernel.launch(*shape, shared, handle, packed)
        if borrowed and handle is None:
            self.synchronize()

    def synchronize(self) -> None:
        """Waits for this GPU's launches that named no stream, and raises any fault of theirs."""
        _core.Stream(self._gpu).synchronize()

    def __repr__(self) -> str:
        return f"<woodlot.Kernel {self._name} on cuda:{self._gpu}>"

    def _view_of(
        self, array: Any, stream: int | None, borrowed: list[_core.GpuArray]
    ) -> _core.GpuArray:
        gpu = _dlpack.gpu_of(array)
        if gpu is None:
            raise TypeError(
                f"a pointer takes an array on the GPU, not a {type(array).__name__} on the host; "
                "see woodlot.to_device"
            )
        if gpu != self._gpu:
            raise ValueError(f"the array is on cuda:{gpu}, and the kernel on cuda:{self._gpu}")
        if stream is not None or not isinstance(array, DeviceArray):
            borrowed.append(_dlpack.borrow_for(array, gpu, stream))
        elif array._view.lent:
            borrowed.append(_dlpack.borrow(array, gpu))
        else:
            return array._view
        return borrowed[-1]


def _text(value: object) -> str:
    return str(int(value) if isinstance(value, bool | np.bool_) else value)


def _dimensions(name: str, value: Any) -> list[int]:
    lengths = [operator.index(n) for n in (value if hasattr(value, "__iter__") else [value])]
    if not 1 <= len(lengths) <= 3 or min(lengths) < 0 or max(lengths) >= 2**32:
        raise ValueError(f"{name} is one to three lengths from 0 to 2**32 - 1, not {value}")
    return lengths + [1] * (3 - len(lengths))


def _handle_of(stream: Any) -> int:
    if hasattr(stream, "__cuda_stream__"):
        stream = stream.__cuda_stream__()[1]
    # PyTorch's and CuPy's names for it, from before that protocol.
    handle = getattr(stream, "cuda_stream", getattr(stream, "ptr", stream))
    if not isinstance(handle, int) or handle < 0:
        raise TypeError(f"stream is a CuPy or PyTorch stream or a CUstream's value, not {stream!r}")
    return handle or _DEFAULT_STREAM


def _bytes_of(value: Any, kind: str, size: int) -> bytes:
    if kind == "V":
        data = value.tobytes() if isinstance(value, np.generic) else memoryview(value).tobytes()
        if len(data) != size:
            raise TypeError(f"the parameter has {size} bytes, not {len(data)}")
        return data
    if not isinstance(value, int | float | np.integer | np.floating | np.bool_):
        raise TypeError(f"the parameter is {_NAMES[kind, size]}, not a {type(value).__name__}")
    try:
        return _NUMBERS[kind, size].pack(value)
    except (struct.error, OverflowError):
        raise ValueError(f"{_NAMES[kind, size]} cannot hold {value!r}") from None


def _check_items(view: _core.GpuArray, kind: str, size: int) -> None:
    if kind != "V" and view.dtype != _NAMES[kind, size]:
        raise TypeError(f"the pointer is to {_NAMES[kind, size]}, and the array holds {view.dtype}")
    if not view.in_c_order:
        raise ValueError("the array is not contiguous in C order; pass a copy that is")
