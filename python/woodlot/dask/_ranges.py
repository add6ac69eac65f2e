"""Which trees a worker grows next. A tree depends only on its number, so any choice is right."""

import math
from collections import Counter, deque
from time import monotonic

MAX_LOSSES = 4


def too_many_losses() -> RuntimeError:
    """The error for work that seems to kill whichever worker takes it."""
    return RuntimeError(
        f"the same work was lost with {MAX_LOSSES} workers in turn; see their logs. Each worker "
        "needs memory for the whole training table, and about as much again"
    )


class Ranges:
    """Hands out ranges of trees, longer ones to faster workers and shorter ones near the end."""

    def __init__(self, trees: range) -> None:
        self._waiting = deque([trees])
        self._busy: dict[str, tuple[range, float]] = {}
        """Each worker's range, and when it was given."""
        self._speeds: dict[str, float] = {}
        """Trees a second, in each worker's last range."""
        self._losses: Counter[int] = Counter()

    def take(self, worker: str, threads: int, workers: int) -> range | None:
        """The next range for one of `workers`, if it can be of use."""
        now, speed = monotonic(), self._speeds.get(worker)
        if self._waiting:
            left = sum(map(len, self._waiting))
            if speed is None:
                count = min(threads, math.ceil(left / workers))
            else:
                # Half its share, since speeds are rough, but enough to keep its threads busy.
                count = max(threads, math.ceil(left * speed / self._total_speed(now) / 2))
            front = self._waiting.popleft()
            trees = front[:count]
            self._waiting.extendleft([front[count:]] if front[count:] else [])
        elif speed is None or (overdue := self._overdue(speed, now)) is None:
            return None
        else:
            trees = overdue
        self._busy[worker] = trees, now
        return trees

    def _total_speed(self, now: float) -> float:
        """A worker on its first range is taken to be as fast as it could still prove to be."""
        untried = (each for worker, each in self._busy.items() if worker not in self._speeds)
        bounds = (len(trees) / (now - start + 1e-3) for trees, start in untried)
        return sum(self._speeds.values()) + sum(bounds)

    def _overdue(self, speed: float, now: float) -> range | None:
        """A range that has already taken twice as long as it would at `speed`: to be raced for."""
        latest = dict(sorted(self._busy.values(), key=lambda each: each[1]))
        late = (trees for trees, start in latest.items() if now - start > 2 * len(trees) / speed)
        return next(late, None)

    def finish(self, worker: str, seconds: float, grown: int) -> range:
        """The range that `worker` has grown; empty if another won the race for it."""
        trees, _ = self._busy.pop(worker)
        self._speeds[worker] = grown / seconds
        racing = [other for other, (theirs, _) in self._busy.items() if theirs == trees]
        self._busy.update(dict.fromkeys(racing, (trees[:0], math.inf)))
        return trees

    def lose(self, worker: str) -> None:
        """Puts the worker's range back, unless another has it too."""
        trees, _ = self._busy.pop(worker)
        self._speeds.pop(worker, None)
        if trees and all(theirs != trees for theirs, _ in self._busy.values()):
            self._losses[trees.start] += 1
            if self._losses[trees.start] >= MAX_LOSSES:
                raise too_many_losses()
            self._waiting.appendleft(trees)

    def workers(self) -> int:
        """How many are busy."""
        return len(self._busy)
