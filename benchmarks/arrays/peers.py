"""How CuPy, PyTorch and NumPy do each job."""

from collections.abc import Callable
from typing import Any

import cupy as cp
import numpy as np
import torch

from benchmarks.arrays.jobs import Job

# Past this, NumPy's sorts take seconds.
NUMPY_SIZE = 20


def _like_numpy(xp: Any, job: Job, a: Any, b: Any) -> list[Any]:
    if job.operation == "pairs":
        order = xp.argsort(a, kind="stable")
        return [a[order], b[order]]
    if job.operation == "segments":
        return [xp.sort(a.reshape(-1, job.k)).ravel()]
    if job.operation == "compress":
        return [a[b.view(bool)]]
    return [{"sum": xp.sum, "cumsum": xp.cumsum}.get(job.operation, xp.sort)(a)]


def _by_torch(job: Job, a: Any, b: Any) -> Any:
    if job.operation == "topk":
        return torch.topk(a, job.k)
    if job.operation == "pairs":
        keys, order = torch.sort(a, stable=True)
        return keys, b[order]
    if job.operation == "compress":
        return a[b.view(torch.bool)]
    if job.operation == "cumsum":
        return torch.cumsum(a, 0)
    return a.sum() if job.operation == "sum" else torch.sort(a.view(-1, job.k or len(a)))


def expected(job: Job, a: Any, b: Any) -> list[Any]:
    """Return the right results, by CuPy. Floats are added as float64."""
    if job.operation == "topk":
        order = cp.argsort(~a if a.dtype.kind == "i" else -a)[: job.k]
        return [a[order], order]
    if job.operation in ("sum", "cumsum") and a.dtype == "float32":
        return [_like_numpy(cp, job, a.astype("float64"), b)[0].astype("float32")]
    return _like_numpy(cp, job, a, b)


def peers(job: Job, a: Any, b: Any) -> dict[str, Callable[[], object]]:
    """Return a function for each library that has the job. PyTorch sorts only signed integers."""
    tensors = [torch.from_dlpack(x.view(x.dtype.name.replace("uint", "int"))) for x in (a, b)]
    found: dict[str, Callable[[], object]] = {"PyTorch": lambda: _by_torch(job, *tensors)}
    if job.operation != "topk":
        found["CuPy"] = lambda: _like_numpy(cp, job, a, b)
    if job.size <= NUMPY_SIZE or job.peer == "NumPy":
        host = a.get(), b.get()
        found["NumPy"] = lambda: _like_numpy(np, job, *host)
    return found
