"""The `woodlot` command, which also runs a Python program with scikit-learn patched."""

import os
import runpy
import signal
import sys
from pathlib import Path

from woodlot import _core


def main() -> int:
    """Runs the command on this process's arguments, and returns its exit status."""
    first = sys.argv[1] if len(sys.argv) > 1 else ""
    # No subcommand has an ending or a folder.
    if first == "-m" or first.endswith(".py") or (os.sep in first and not first.startswith("-")):
        return _run_patched(sys.argv[1:])
    # Python's own handler would hold Ctrl-C back until the command had finished.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    return _core.run_command(["woodlot", *sys.argv[1:]])


def _run_patched(arguments: list[str]) -> int:
    """Runs `python ARGUMENTS`, as nearly as one process can."""
    from woodlot._patch import patch

    is_module = arguments[0] == "-m"
    sys.argv = arguments[is_module:]
    if not sys.argv or not (is_module or Path(sys.argv[0]).exists()):
        fault = f"there is no script {sys.argv[0]}" if sys.argv else "-m needs a module's name"
        print(f"error: {fault}", file=sys.stderr)
        return 2
    if not sys.flags.safe_path:
        sys.path[0] = str(Path.cwd() if is_module else Path(sys.argv[0]).resolve().parent)
    patch()
    try:
        if is_module:
            runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
        else:
            # As in Python itself, `__file__` stays right if the script changes its folder.
            runpy.run_path(str(Path(sys.argv[0]).absolute()), run_name="__main__")
    except Exception as error:
        trace = error.__traceback__
        while trace and trace.tb_frame.f_code.co_filename in (__file__, "<frozen runpy>"):
            trace = trace.tb_next
        sys.excepthook(type(error), error.with_traceback(trace), trace)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
