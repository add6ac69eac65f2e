"""What is timed, and the speed over a peer's that each job aims at."""

from dataclasses import dataclass

FULL = 28
SKEWED = ("normal", "zipf", "sorted", "few", "entropy")


@dataclass(frozen=True)
class Job:
    """An operation on 2^size items. `k` is a segment's length, or the k of topk."""

    operation: str
    dtype: str
    size: int
    peer: str
    target: float | None
    keys: str = "uniform"
    k: int = 0

    def __str__(self) -> str:
        operation = f"{self.operation}({self.k})" if self.k else self.operation
        return f"{operation} {self.dtype} 2^{self.size} {self.keys}"


def jobs(*, quick: bool) -> list[Job]:
    """Return every job, or those that take a few seconds in all."""
    widths = ("uint32", "uint64")
    sorts = [(operation, dtype) for dtype in widths for operation in ("radix", "pairs")]
    chosen = [
        Job(*sort, FULL, "CUB", aim) for sort, aim in zip(sorts, (1.4, 0.9, 1.5, 1.5), strict=True)
    ]
    for operation, dtype in sorts[::2] if quick else sorts:
        sizes = (14, 17, 20, 24) if quick else range(14, FULL)
        chosen += [Job(operation, dtype, size, "CUB", 0.8) for size in sizes]
        for keys in SKEWED:
            held = dtype.replace("uint", "float") if keys == "normal" else dtype
            some = [FULL] if quick else [14, 20, 24, FULL]
            aims = {FULL: 1.0} if operation == "pairs" else {}
            chosen += [Job(operation, held, n, "CUB", aims.get(n, 0.8), keys) for n in some]
    for length, aim in ((32, 1), (1024, 3), (32768, 1), (1 << 20, 1)):
        chosen.append(Job("segments", "uint32", 26, "CUB", aim, k=length))
    chosen += [Job("topk", dtype, FULL, "PyTorch", 3, k=1000) for dtype in ("int32", "float64")]
    for operation, share in (("sum", 0.9), ("cumsum", 0.75), ("compress", 0.7)):
        chosen += [Job(operation, dtype, FULL, "copy", share) for dtype in ("float32", "int64")]
    chosen.append(Job("bitonic", "uint32", 24, "NumPy", None))
    return [*chosen, Job("quick", "uint32", 24, "NumPy", 20)]
