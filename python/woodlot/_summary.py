"""What ran where in a patched program. Its processes all append to one file."""

import atexit
import json
import os
import sys
import tempfile
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Any

_FILE = "WOODLOT_PATCH_LOG"


def begin(print_at_exit: bool) -> None:
    """Starts the record, unless this process or one that started it has."""
    if Path(os.environ.get(_FILE, "")).is_file():
        return
    handle, path = tempfile.mkstemp(prefix="woodlot-", suffix=".log")
    os.close(handle)
    os.environ[_FILE] = path
    atexit.register(_end, os.getpid(), path, print_at_exit)


def _end(owner: int, path: str, prints: bool) -> None:
    if os.getpid() == owner:
        if prints:
            print(patch_summary(), file=sys.stderr)
        Path(path).unlink(missing_ok=True)


def record(estimator: str, where: str) -> None:
    """Notes one fit. A worker may outlive the record."""
    with suppress(KeyError, OSError):
        handle = os.open(os.environ[_FILE], os.O_WRONLY | os.O_APPEND)
        with os.fdopen(handle, "wb") as file:
            file.write(json.dumps([estimator, where]).encode() + b"\n")


def patch_summary() -> str:
    """The fits since `woodlot.patch()`, in this process and its workers, and where they ran."""
    lines: Counter[str] = Counter()
    with suppress(KeyError, OSError), Path(os.environ[_FILE]).open() as file:
        lines.update(line for line in file if line.endswith("\n"))
    if not lines:
        return "woodlot: none of the estimators that it replaces was fitted"
    fits: list[Any] = sorted((*json.loads(line), count) for line, count in lines.items())
    width = max(len(name) for name, _, _ in fits)
    rows = (
        f"  {name:<{width}} {count:>6} {'fit ' if count == 1 else 'fits'}  {where}"
        for name, where, count in fits
    )
    return "\n".join(["woodlot: what ran where", *rows])
