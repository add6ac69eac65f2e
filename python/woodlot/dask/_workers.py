"""The workers of one fit. Each gets the data once, and has one task at a time.

A task is tied to its worker, so that Dask never moves the data after it. Dask would wait for ever
for such a worker to come back, so this class notices for itself who has left and who has joined.
"""

from collections.abc import Callable, Iterator
from concurrent import futures
from dataclasses import dataclass
from typing import Any, Self

from distributed import Client, Future

from woodlot.dask import _tasks

_POLL_SECONDS = 0.5
_WAIT_FOR_WORKERS_SECONDS = 120
# A thread waits for each busy worker, and none starts before it is needed.
_MAX_WAITERS = 10_000


class Scattered:
    """A value that is sent to the cluster once, and again only if its last copy there is lost."""

    def __init__(self, value: object) -> None:
        self._value = value
        self._sent: Future | None = None

    def on(self, client: Client) -> Future:
        """Its future."""
        if self._sent is None or self._sent.status != "finished":
            [self._sent] = client.scatter([self._value], hash=False)
        return self._sent


class Lost:
    """Stands for the result of a task that went down with a worker."""


@dataclass
class _Task:
    future: Future | None
    result: futures.Future[Any]


class Workers:
    """Runs functions whose first argument is the training data, on workers that hold it."""

    def __init__(self, client: Client, source: Scattered | Future) -> None:
        self._client, self._source = client, source
        self._given: set[Future] = set() if isinstance(source, Scattered) else {source}
        self._held: dict[str, Future] = {}
        self._tasks: dict[str, _Task] = {}
        self._waiters = futures.ThreadPoolExecutor(_MAX_WAITERS)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        """Frees the cluster's memory now, though a traceback may keep the futures."""
        self.cancel()
        self._client.cancel([*self._held.values(), *self._given])
        self._waiters.shutdown(wait=False)

    def idle(self) -> dict[str, int]:
        """Workers with no task and their threads, with those first that hold the data."""
        if not self._tasks:
            self._client.wait_for_workers(1, _WAIT_FOR_WORKERS_SECONDS)
        free = [each for each in self._client.nthreads().items() if each[0] not in self._tasks]
        return dict(sorted(free, key=lambda each: not self._holds(each[0])))

    def _holds(self, worker: str) -> bool:
        return worker in self._held and self._held[worker].status == "finished"

    def start(self, worker: str, function: Callable[..., Any], *arguments: Any) -> None:
        """Gives an idle worker a task."""

        try:
            if worker not in self._held:
                self._held[worker] = self._submit(worker, _tasks.hold, self._source)
            future = self._submit(worker, function, self._held[worker], *arguments)
            self._tasks[worker] = _Task(future, self._waiters.submit(future.result))
        except (OSError, KeyError):  # The worker that a value was going to has just left.
            self._tasks[worker] = _Task(None, self._waiters.submit(Lost))

    def _submit(self, worker: str, function: Callable[..., Any], *arguments: Any) -> Future:
        sent = [self._send(each) if isinstance(each, Scattered) else each for each in arguments]
        return self._client.submit(function, *sent, workers=[worker], pure=False)

    def _send(self, value: Scattered) -> Future:
        self._given.add(future := value.on(self._client))
        return future

    def collect(self) -> Iterator[tuple[str, Any]]:
        """Waits briefly, and gives each worker whose task has ended, with its result or `Lost`."""
        results = [task.result for task in self._tasks.values()]
        futures.wait(results, _POLL_SECONDS, futures.FIRST_COMPLETED)
        present = self._client.nthreads()
        for worker, task in list(self._tasks.items()):
            done = task.result.done()
            if done and not isinstance(task.result.exception(), futures.CancelledError):
                del self._tasks[worker]
                yield worker, task.result.result()
            elif done or worker not in present:
                self._cancel(worker)
                self._held.pop(worker, None)
                yield worker, Lost()

    def cancel(self) -> None:
        """Stops every task."""
        for worker in list(self._tasks):
            self._cancel(worker)

    def _cancel(self, worker: str) -> None:
        if (future := self._tasks.pop(worker).future) is not None:
            future.cancel()
