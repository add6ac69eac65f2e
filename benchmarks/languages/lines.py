"""Lines of code, as pygount counts them."""

import os
from pathlib import Path

from .programs import EXAMPLES, LANGUAGES
from .results import Host


def count(hosts: list[Host]) -> None:
    """Count each host's own file, without the kernels or the harness."""
    for host in hosts:
        try:
            host.lines = lines_of(EXAMPLES / host.program / LANGUAGES[host.language][1])
        except ImportError as error:
            host.failed.append(f"no lines of code: {error}; install pygount")


def lines_of(path: Path) -> int:
    """Return the lines that hold more than comments and brackets."""
    # pygount imports GitPython, which would otherwise insist on finding git.
    os.environ.setdefault("GIT_PYTHON_REFRESH", "quiet")
    from pygount import SourceAnalysis  # type: ignore[import-untyped]

    # Its source_count would take Rust's doc comments for strings, and include them.
    return int(SourceAnalysis.from_file(str(path), "hosts", encoding="utf-8").code_count)
