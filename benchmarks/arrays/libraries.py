"""Woodlot and CUB, both called as C libraries on CuPy's arrays."""

import ctypes
import subprocess
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import cupy as cp

from benchmarks.arrays.jobs import Job

KEY_TYPES = {"uint32": "uint32_t", "uint64": "uint64_t", "float32": "float", "float64": "double"}


class _Operand(ctypes.Structure):
    _fields_ = (("address", ctypes.c_uint64), ("len", ctypes.c_size_t), ("dtype", ctypes.c_char_p))


class Woodlot:
    """The example `timed` of woodlot-array."""

    def __init__(self, path: Path) -> None:
        self.library = ctypes.CDLL(str(path.resolve()))
        self.library.run.restype = ctypes.c_bool
        self._results = (ctypes.c_uint64 * 4)()

    def prepare(self, job: Job, *arrays: Any) -> Callable[[], None]:
        """Return a function that does the job, allocation included."""
        a, b = (ctypes.pointer(_Operand(x.data.ptr, x.size, x.dtype.name.encode())) for x in arrays)
        name, k = job.operation.encode(), ctypes.c_size_t(job.k)

        def run() -> None:
            if not self.library.run(name, a, b, k, self._results):
                raise RuntimeError("woodlot failed")

        return run

    def result(self, number: int, dtype: Any) -> Any:
        """Return one of the last job's results, which lasts until the next job."""
        address, count = self._results[2 * number : 2 * number + 2]
        memory = cp.cuda.UnownedMemory(address, count * cp.dtype(dtype).itemsize, self, 0)
        return cp.ndarray(count, dtype, cp.cuda.MemoryPointer(memory, 0))


class Cub:
    """Builds the sorts that some jobs need, all at once."""

    def __init__(self, jobs: Iterable[Job], folder: Path) -> None:
        self._builds = {}
        for operation, dtype in {(job.operation, job.dtype) for job in jobs if job.peer == "CUB"}:
            path = folder / f"{operation}-{dtype}.so"
            command = [
                "nvcc",
                "-O3",
                "-arch=native",
                "-shared",
                "-Xcompiler=-fPIC",
                "-o",
                str(path),
            ]
            command += [f"-DWOODLOT_KEY={KEY_TYPES[dtype]}", f"-DWOODLOT_{operation.upper()}"]
            command.append(str(Path(__file__).with_name("cub.cu")))
            self._builds[operation, dtype] = path, subprocess.Popen(command)

    def wait(self) -> None:
        """Wait for the compilers, which would disturb any timing."""
        failed = [path.name for path, build in self._builds.values() if build.wait() != 0]
        if failed:
            raise RuntimeError(f"nvcc could not build {', '.join(failed)}")

    def prepare(self, job: Job, keys: Any, other: Any) -> Callable[[], list[Any]]:
        """Return a function that does the job, in memory that is allocated here."""
        library = ctypes.CDLL(str(self._builds[job.operation, job.dtype][0]))
        results, size = [cp.empty_like(keys), cp.empty_like(other)], ctypes.c_size_t()
        arrays = [ctypes.c_void_p(a.data.ptr) for a in (keys, results[0], other, results[1])]
        arguments = [ctypes.byref(size), *arrays, keys.size, other.size - 1]

        def run(scratch: Any) -> list[Any]:
            address = None if scratch is None else ctypes.c_void_p(scratch.data.ptr)
            if status := library.run(address, *arguments):
                raise RuntimeError(f"CUB failed with CUDA error {status}")
            return results[: 2 if job.operation == "pairs" else 1]

        run(None)
        scratch = cp.empty(size.value + 1, "uint8")
        return lambda: run(scratch)
