"""The `woodlot` command, which also runs a Python program with scikit-learn patched."""

import os
import runpy
import signal
import sys
from pathlib import Path
from types import ModuleType

from woodlot import _core

_SCRIPTS = """
To run a Python program with woodlot in place of scikit-learn's trees and forests:
  python -m woodlot SCRIPT.py [ARGUMENTS]     or ./SCRIPT, or -m MODULE"""


def main() -> int:
    """Runs the command on this process's arguments, and returns its exit status."""
    first = sys.argv[1] if len(sys.argv) > 1 else ""
    # No subcommand has an ending or a folder.
    if first == "-m" or first.endswith(".py") or (os.sep in first and not first.startswith("-")):
        return _run_patched(sys.argv[1:])
    # Python's own handler would hold Ctrl-C back until the command had finished.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    status = _core.run_command(["woodlot", *sys.argv[1:]])
    if first in ("-h", "--help", "help") or (status == 2 and Path(first).is_file()):
        print(_SCRIPTS, file=sys.stderr if status else sys.stdout)
    return status


def _run_patched(arguments: list[str]) -> int:
    """Runs `python ARGUMENTS`, as nearly as one process can."""
    from woodlot._patch import patch

    is_module = arguments[0] == "-m"
    sys.argv = arguments[is_module:]
    if not sys.argv or not (is_module or Path(sys.argv[0]).exists()):
        fault = f"there is no script {sys.argv[0]}" if sys.argv else "-m needs a module's name"
        print(f"error: {fault}", file=sys.stderr)
        return 2
    path = Path(sys.argv[0]).absolute()
    is_file = not is_module and not path.is_dir()
    if not sys.flags.safe_path:
        sys.path[0] = str(Path.cwd() if is_module else path.resolve().parent if is_file else path)
    patch()
    # The program stays `__main__` after its last line, for its threads and exit handlers.
    program = sys.modules["__main__"] = ModuleType("__main__")
    try:
        if is_file:
            program.__file__ = str(path)
            exec(compile(path.read_bytes(), path, "exec"), vars(program))
        else:
            name = sys.argv[0] if is_module else "__main__"
            runpy._run_module_as_main(name, is_module)  # type: ignore[attr-defined]
    except (Exception, KeyboardInterrupt) as error:
        trace = error.__traceback__
        while trace and trace.tb_frame.f_code.co_filename in (__file__, "<frozen runpy>"):
            trace = trace.tb_next
        sys.excepthook(type(error), error.with_traceback(trace), trace)
        return 1 if isinstance(error, Exception) else 128 + signal.SIGINT
    return 0


if __name__ == "__main__":
    sys.exit(main())
