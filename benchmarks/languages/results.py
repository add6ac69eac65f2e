"""What comes of a run."""

from dataclasses import dataclass, field


class HostError(Exception):
    """A host could not be built or run."""


@dataclass
class Point:
    """One host's figures at one size. None is "not measured"."""

    size: int
    digest: str
    #: The time of one pass, in each batch.
    seconds: list[float] = field(default_factory=list)
    #: The energy of one pass, and the power while they run.
    joules: float | None = None
    watts: float | None = None


@dataclass
class Host:
    """One program in one language, and its figures."""

    program: str
    language: str
    #: What runs it; None if it could not be built, or has failed since.
    command: list[str] | None = None
    build_seconds: float | None = None
    #: From starting the process to its first result, with the kernel cache empty and filled.
    cold_seconds: list[float] = field(default_factory=list)
    warm_seconds: list[float] = field(default_factory=list)
    points: list[Point] = field(default_factory=list)
    lines: int | None = None
    failed: list[str] = field(default_factory=list)

    def stop(self, error: Exception) -> None:
        """Note why it cannot run, and leave it out of the rest."""
        self.command = None
        self.failed.append(str(error))

    def at(self, size: int) -> Point | None:
        """Return its figures at a size, if it got that far."""
        return next((point for point in self.points if point.size == size), None)
