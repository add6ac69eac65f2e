"""Runs the manual's examples as written: a page's blocks in order, in a folder of its own.

Each block is a process. crates/docs runs the Rust ones, and not_run.py lists the commands that are
only checked. Blocks that import CuPy or PyTorch are compiled, and run only on a real GPU.
"""

import functools
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from not_run import NOT_RUN
from pages import BLOCKS, ROOT

REAL_GPU = os.environ.get("WOODLOT_TEST_GPU") == "1"
NEEDS_REAL_GPU = re.compile(r"import (cupy|torch)")
# Only these blocks get the emulated device: `auto` would hand it whole forests.
NEEDS_GPU = re.compile(r"energy|tune|to_device|launch=|vector_add|heat\.py")
# A GPU host has no network, and may lack these.
OPTIONAL = re.compile(
    r"(No module named '|metadata was found for )(shap|distributed|nycfl|boruta|imblearn)"
    r"|(mpirun|dask): command not found|flights\.csv\.zip: No such file"
)
# As in `print(x)  # [1 2]`.
PROMISED = re.compile(r"^ *print\(.*\)  # ([\[\d].*|True)$", re.MULTILINE)

SETTINGS = {
    "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
}


def blocks(*languages):
    """With `--dist loadgroup`, a page's blocks stay on one worker and in order."""
    return [
        pytest.param(each, id=f"{each.page}:{each.line}", marks=pytest.mark.xdist_group(each.page))
        for each in BLOCKS
        if each.language in languages
    ]


@functools.cache
def emulated_device():
    command = ["cargo", "run", "--quiet", "--locked", "--package", "woodlot-emulator"]
    small_job = {"HEAT_CELLS": "1024", "HEAT_STEPS": "20"}
    return json.loads(subprocess.check_output(command, cwd=ROOT)) | small_job


@pytest.fixture(scope="module")
def folder_of(tmp_path_factory):
    @functools.cache
    def folder_of(page):
        folder = tmp_path_factory.mktemp("page")
        for name in ("examples", "benchmarks"):
            shutil.copytree(ROOT / name, folder / name)
        return folder

    return folder_of


def listing_of(line):
    return next((pattern for pattern in NOT_RUN if re.match(pattern, line)), None)


def as_run(line):
    """The line itself or, if it is listed, what its check leaves to run."""
    if not (pattern := listing_of(line)):
        return line
    _reason, check = NOT_RUN[pattern]
    subprocess.run(["bash", "-n", "-c", line], check=True)
    return shlex.join(check(shlex.split(line, comments=True)) or [])


@pytest.mark.parametrize("block", blocks("sh", "python"))
def test_the_example_runs(block, folder_of):
    folder = folder_of(block.page)
    if block.language == "sh":
        lines = block.code.replace("\\\n", "").splitlines()
        command = ["bash", "-euo", "pipefail", "-c", "\n".join(map(as_run, lines))]
    else:
        compile(block.code, block.page, "exec")
        if NEEDS_REAL_GPU.search(block.code) and not REAL_GPU:
            pytest.skip("CuPy and PyTorch need a real GPU")
        (folder / "example.py").write_text(block.code, encoding="utf-8")
        command = ["python", "example.py"]
    device = emulated_device() if NEEDS_GPU.search(block.code) and not REAL_GPU else {}
    done = subprocess.run(
        command,
        cwd=folder,
        env=os.environ | SETTINGS | device,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=300,
    )
    if REAL_GPU and done.returncode and OPTIONAL.search(done.stderr):
        pytest.skip(done.stderr.splitlines()[-1])
    assert done.returncode == 0, done.stderr[-3000:]
    for promised in PROMISED.findall(block.code):
        assert promised in done.stdout.splitlines()


def test_every_other_block_is_data_output_or_run_by_cargo():
    for block in BLOCKS:
        where = f"{block.page}:{block.line}"
        assert block.language in ("sh", "python", "rust", "json", "text"), where
        assert block.language != "rust" or block.page.startswith("docs/"), where
        if block.language == "json":
            json.loads(block.code)


@pytest.mark.parametrize(
    "line",
    [
        "woodlot bench sort --dtype uint7",
        "sudo woodlot tune --clocks --slow 5% -- program",
        "python -m benchmarks.energy --only nothing",
    ],
)
def test_a_listed_command_with_a_wrong_flag_is_refused(line):
    assert listing_of(line)
    done = subprocess.run(shlex.split(as_run(line)), cwd=ROOT, env=os.environ | SETTINGS)
    assert done.returncode == 2


def test_every_listed_command_is_still_in_the_manual():
    lines = [line for block in BLOCKS if block.language == "sh" for line in block.code.splitlines()]
    assert set(map(listing_of, lines)) - {None} == set(NOT_RUN)
