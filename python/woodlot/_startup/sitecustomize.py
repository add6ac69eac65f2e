"""Patches the Python processes that a patched one starts, which has put this on their path."""

import importlib.machinery
import importlib.util
import sys
from contextlib import suppress
from pathlib import Path

# The child may be another Python, which has no woodlot.
with suppress(ImportError):
    from woodlot._patch import patch_this_process

    patch_this_process()

# This file hides any other of its name, so it runs that one too.
_elsewhere = [folder for folder in sys.path if Path(folder) != Path(__file__).parent]
if (_hidden := importlib.machinery.PathFinder.find_spec(__name__, _elsewhere)) and _hidden.loader:
    sys.modules[__name__] = importlib.util.module_from_spec(_hidden)
    _hidden.loader.exec_module(sys.modules[__name__])
