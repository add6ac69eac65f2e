"""The installed package."""

import json
import shutil
import subprocess
import sys
import zlib
from importlib.metadata import distribution
from pathlib import Path

import pytest

import woodlot
from support import need, run_python

CHECKOUT = Path(__file__).parents[2]
PACKAGE = distribution("woodlot")
ORIGIN = json.loads(PACKAGE.read_text("direct_url.json") or "{}")


@pytest.mark.skipif(ORIGIN.get("dir_info", {}).get("editable", False), reason="not from a wheel")
def test_the_wheel_is_small_typed_and_built_for_the_stable_abi():
    assert not Path(woodlot.__file__).is_relative_to(CHECKOUT / "python")
    assert "-abi3-" in PACKAGE.read_text("WHEEL")
    files = [file for file in PACKAGE.files if file.parts[0].startswith("woodlot")]
    assert {"woodlot/py.typed", "woodlot/_core.pyi"} <= {str(file) for file in files}
    assert sum(len(zlib.compress(file.read_binary())) for file in files) < 10_000_000


def test_it_has_its_extras_and_one_version():
    assert PACKAGE.metadata.get_all("Provides-Extra") == ["cuda12", "cuda13", "dask"]
    assert PACKAGE.version == woodlot.__version__


def test_the_command_and_the_package_run_the_main_job_away_from_the_checkout(tmp_path):
    command = shutil.which("woodlot", path=Path(sys.executable).parent) or shutil.which("woodlot")
    shutil.copy(CHECKOUT / "examples/flights.csv", tmp_path)

    def run(line):
        return subprocess.run(
            [command, *line.split()], cwd=tmp_path, capture_output=True, text=True
        )

    assert run("fit flights.csv --target arr_delay --trees 10 --output delays").returncode == 0
    rows = len((tmp_path / "flights.csv").read_text().splitlines())
    assert len(run("predict delays flights.csv").stdout.splitlines()) == rows
    failed = run("predict nothing flights.csv")
    assert (failed.returncode, failed.stderr[:14]) == (1, "error: nothing")
    source = "import sys, woodlot; print(len(woodlot.load(sys.argv[1])))"
    assert run_python(source, tmp_path / "delays") == "10\n"


def test_the_stubs_match_the_native_module(tmp_path):
    need("mypy")
    (tmp_path / "allowed").write_text("woodlot._core.__all__")
    line = [sys.executable, "-m", "mypy.stubtest", "--allowlist", "allowed", "woodlot._core"]
    done = subprocess.run(line, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
