"""Makes a job's input on the GPU."""

from typing import Any

import cupy as cp

from benchmarks.arrays.jobs import Job


def _bits(count: int, dtype: str, random: Any) -> Any:
    words = count * cp.dtype(dtype).itemsize // 2
    return random.randint(0, 1 << 16, words, dtype="int32").astype("uint16").view(dtype)


def operands(job: Job) -> tuple[Any, Any]:
    """Return the keys, and the values, offsets or mask that go with them."""
    count, dtype, random = 1 << job.size, job.dtype, cp.random.RandomState(job.size)
    if job.keys == "normal":
        keys = random.standard_normal(count, dtype=dtype)
    elif job.keys == "zipf":
        # A rank's chance falls as its power -1.2.
        most = 2.0 ** (8 * cp.dtype(dtype).itemsize - 1)
        keys = cp.minimum((1 - random.random_sample(count)) ** -5, most).astype(dtype)
    elif job.keys == "few":
        keys = _bits(16, dtype, random)[random.randint(0, 16, count)]
    elif dtype.startswith("float"):
        keys = random.random_sample(count, dtype=dtype)
    else:
        keys = _bits(count, dtype, random)
    if job.keys == "sorted":
        keys.sort()
    for _ in range(2 if job.keys == "entropy" else 0):
        keys &= _bits(count, dtype, random)

    if job.operation == "segments":
        return keys, cp.arange(0, count + 1, job.k, dtype="int32")
    if job.operation == "compress":
        return keys, _bits(count, "uint8", random) & 1
    return keys, cp.arange(count if job.operation == "pairs" else 1, dtype="uint32")
