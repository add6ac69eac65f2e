"""The time that a GPU fit's bytes would take at the speed of plain copies.

The table goes up once. Then the nodes come down while the trees grow, and each inner node costs,
for each of its rows: an entry and a rank for each feature searched, and an entry read and written
to part the rows. Ranking, sorting and arithmetic count as free, and caches as absent.
"""

import ctypes
import os
import time
from concurrent.futures import ThreadPoolExecutor
from ctypes import byref, c_size_t, c_uint64, c_void_p
from typing import Any

import numpy as np
from numpy.typing import NDArray

ENTRY_BYTES = 8
WAYS = ("upload", "device", "download")
#: Far more than the card's cache holds. Pinning is slow, so a tenth of it crosses the link.
COPY_BYTES = 2**30


def floor_seconds(traffic: dict[str, list[float]]) -> float:
    upload, device, download = (traffic[way][0] / traffic[way][1] for way in WAYS)
    return upload + max(device, download)


def bytes_moved(fitted: Any, x: NDArray[Any], y: NDArray[Any]) -> list[float]:
    """The bytes of a woodlot estimator's fit, for each of `WAYS`."""
    model = fitted._model

    def inner_rows(tree: int) -> int:
        nodes = model.tree(tree).tree_table()
        return int(nodes["rows"][nodes["left"] > 0].sum())

    def rank_bytes(column: NDArray[Any]) -> int:
        return np.min_scalar_type(len(np.unique(column)) - 1).itemsize

    with ThreadPoolExecutor() as pool:
        rows = sum(pool.map(inner_rows, range(model.trees)))
        rank = float(np.mean(list(pool.map(rank_bytes, x.T))))
    searched = getattr(fitted, "estimators_", [fitted])[0].max_features_
    return [x.nbytes + y.nbytes, rows * (3 * ENTRY_BYTES + searched * rank), model.bytes]


def copy_rates(size: int) -> list[float]:
    """GPU 0's best bytes a second for each of `WAYS`: to and from pinned memory, and read plus
    written on the card. What this allocates is held until the process ends."""
    driver = ctypes.CDLL(os.environ.get("WOODLOT_CUDA_DRIVER", "libcuda.so.1"))

    def call(name: str, *arguments: object) -> None:
        if status := getattr(driver, name)(*arguments):
            raise RuntimeError(f"{name} failed with status {status}")

    def rate(copy: str, to: object, source: object, length: int) -> float:
        times = []
        for _ in range(10):
            start = time.perf_counter()
            call(copy, to, source, c_size_t(length), stream)
            call("cuStreamSynchronize", stream)
            times.append(time.perf_counter() - start)
        return length / min(times)

    context, stream, host, one, other = c_void_p(), c_void_p(), c_void_p(), c_uint64(), c_uint64()
    call("cuInit", 0)
    call("cuDevicePrimaryCtxRetain", byref(context), 0)
    call("cuCtxPushCurrent_v2", context)
    call("cuStreamCreate", byref(stream), 0)
    call("cuMemHostAlloc", byref(host), c_size_t(size // 10), 0)
    for buffer in (one, other):
        call("cuMemAlloc_v2", byref(buffer), c_size_t(size))
    return [
        rate("cuMemcpyHtoDAsync_v2", one, host, size // 10),
        2 * rate("cuMemcpyDtoDAsync_v2", other, one, size),
        rate("cuMemcpyDtoHAsync_v2", host, one, size // 10),
    ]


def traffic(fitted: Any, x: NDArray[Any], y: NDArray[Any], quick: bool) -> dict[str, list[float]]:
    amounts, rates = bytes_moved(fitted, x, y), copy_rates(2**20 if quick else COPY_BYTES)
    return {way: [amount, rate] for way, amount, rate in zip(WAYS, amounts, rates, strict=True)}
