"""Runs one CuPy kernel COUNT times directly, and another as often by replaying a graph."""

import sys

import cupy as cp

NODES = 10
SOURCE = """
extern "C" __global__ void launched(int* count) { ++*count; }
extern "C" __global__ void replayed(int* count) { ++*count; }
"""


def main(count: int) -> None:
    module = cp.RawModule(code=SOURCE)
    launched, replayed = map(module.get_function, ("launched", "replayed"))
    with cp.cuda.Stream(non_blocking=True) as stream:
        total = cp.zeros(1, "int32")
        for _ in range(count):
            launched((1,), (1,), (total,))
        stream.begin_capture()
        for _ in range(NODES):
            replayed((1,), (1,), (total,))
        graph = stream.end_capture()
        for _ in range(count // NODES):
            graph.launch(stream)
        stream.synchronize()
        if total.get()[0] != 2 * count:
            sys.exit(f"the kernels ran {total.get()[0]} times, not {2 * count}")


if __name__ == "__main__":
    main(int(sys.argv[1]))
