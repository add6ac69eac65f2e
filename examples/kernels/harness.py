"""What the Python programs share: the command line, the inputs, the digest and the clock."""

import sys
import time
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

TIMED = sys.argv[1:2] == ["--timed"]


def main(run: Callable[[int], None], least: int, usual: int, most: int) -> None:
    """Call `run` with each size on the command line, or else with the usual one."""
    for word in sys.argv[1 + TIMED :] or [str(usual)]:
        if not (word.isdecimal() and least <= int(word) <= most):
            sys.exit(f"a size is a whole number from {least} to {most}, not {word}")
        run(int(word))


def uniform(n: int, seed: int) -> NDArray[np.float32]:
    """Return `n` numbers from 0 up to 1, each a hash of its index."""
    bits = np.arange(n, dtype=np.uint32)
    bits += np.uint32(seed << 28)
    bits *= np.uint32(2654435761)
    bits ^= bits >> 15
    bits *= np.uint32(2246822519)
    return (bits >> 8).astype(np.float32) / np.float32(1 << 24)


def report(
    answer: NDArray[np.floating], launch: Callable[[], None], wait: Callable[[], None]
) -> None:
    """Print the answer's digest. With --timed, time each number of passes that stdin asks for."""
    words = answer.ravel().view(np.uint32)
    digest = np.dot(words, np.arange(1, 2 * len(words), 2, dtype=np.uint64))
    print(f"digest {digest:016x}", flush=True)
    while TIMED and (passes := int(sys.stdin.readline() or 0)):
        start = time.perf_counter()
        for _ in range(passes):
            launch()
        wait()
        print(f"seconds {time.perf_counter() - start:.9f}", flush=True)
