"""A running host. examples/kernels/README.md describes what passes through its pipes."""

import os
import subprocess
from collections.abc import Iterable
from contextlib import suppress
from typing import Self

from .programs import EXAMPLES
from .results import HostError


class Process:
    """Works through `sizes`, and waits after each answer to be timed."""

    def __init__(self, command: list[str], sizes: Iterable[int], **environment: str) -> None:
        try:
            self._child = subprocess.Popen(
                [*command, "--timed", *map(str, sizes)],
                cwd=EXAMPLES,
                env=os.environ | environment,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                errors="replace",
            )
        except OSError as error:
            raise HostError(str(error)) from None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._child.kill()
        self._child.communicate()

    def digest(self) -> str:
        """Wait until it has checked its answer for the size in hand."""
        return self._read("digest ")

    def seconds(self, passes: int) -> float:
        """Return the time to queue this many passes and wait for them, by its own clock."""
        self._send(passes)
        return float(self._read("seconds "))

    def move_on(self) -> None:
        """Let it start on the next size."""
        self._send(0)

    def _send(self, passes: int) -> None:
        assert self._child.stdin
        # If it has died, the next read says why.
        with suppress(BrokenPipeError):
            os.write(self._child.stdin.fileno(), b"%d\n" % passes)

    def _read(self, prefix: str) -> str:
        assert self._child.stdout
        last = ""
        for line in self._child.stdout:
            if line.startswith(prefix):
                return str(line.removeprefix(prefix).strip())
            last = line.strip() or last
        raise HostError(f"exit status {self._child.wait()}: {last}")
