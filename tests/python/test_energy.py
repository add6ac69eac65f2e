"""`woodlot.energy`, on the stand-in NVML or on a real card."""

import itertools
import os
import subprocess
import sys
import time

import numpy as np
import pytest

import woodlot

pytestmark = pytest.mark.gpu
QUICK = {"min_time": 0.3, "max_rounds": 1}
FILL = """
extern "C" __global__ void fill(int* out, int n) {
  for (int i = threadIdx.x; i < n; i += BLOCK) out[i] = BLOCK;
}"""


@pytest.fixture
def draw(tmp_path, monkeypatch):
    """Sets the watts of the stand-in card."""
    if os.environ.get("WOODLOT_TEST_GPU") == "1":
        pytest.skip("only a stand-in's power can be set")
    state = tmp_path / "nvml-state"
    state.touch()
    monkeypatch.setenv("WOODLOT_EMULATOR_NVML", str(state))

    def draw(watts):
        with state.open("a") as file:
            print(time.time_ns(), 0, "watts", watts, file=file)

    return draw


def test_a_block_costs_its_watts_times_its_seconds(draw):
    draw(250)
    time.sleep(0.2)
    with woodlot.energy.measure() as measured:
        with pytest.raises(RuntimeError, match="only after"):
            _ = measured.joules
        time.sleep(0.6)
    assert measured.seconds >= 0.6
    assert measured.watts == pytest.approx(250, rel=0.1)
    assert measured.joules == pytest.approx(measured.watts * measured.seconds)
    assert list(measured.gpu_joules.values()) == [measured.joules]
    assert measured.source == "counted"


def test_a_short_block_has_no_joules_and_its_error_passes_through():
    with pytest.raises(KeyError), woodlot.energy.measure() as measured:
        raise KeyError
    assert (measured.joules, measured.watts, measured.source) == (None, None, "too_short")
    assert "too short to measure" in repr(measured)


def test_measuring_does_not_start_cuda():
    script = """
import os, woodlot
with woodlot.energy.measure(): pass
if os.fork() == 0:
    woodlot.to_device([1])
    os._exit(7)
raise SystemExit(os.waitstatus_to_exitcode(os.wait()[1]))"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == 7


def test_with_no_gpu_the_block_does_not_run():
    script = "import woodlot\nwith woodlot.energy.measure(): print('ran')"
    hidden = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    done = subprocess.run(
        [sys.executable, "-c", script], env=hidden, capture_output=True, text=True
    )
    assert "RuntimeError: no NVIDIA GPU to measure" in done.stderr
    assert done.stdout == ""


def test_the_tuner_finds_the_least_energy_within_the_slowdown(draw):
    def run(pace):
        watts, seconds = pace
        draw(watts)
        time.sleep(seconds)

    fast, slow = (400, 0.1), (20, 0.4)
    tuning = woodlot.energy.tune(run, {"pace": [fast, slow]}, **QUICK)
    assert tuning.best.setting == {"pace": slow}
    assert [outcome.setting["pace"] for outcome in tuning.frontier] == [fast, slow]
    tuning = woodlot.energy.tune(run, {"pace": [fast, slow]}, max_slowdown=0.05, **QUICK)
    assert tuning.best.setting == {"pace": fast}


def test_a_kernel_is_tuned_and_a_block_too_large_is_skipped():
    out = woodlot.to_device(np.zeros(100, np.int32))

    def run(BLOCK):
        woodlot.Kernel(FILL, "fill", defines={"BLOCK": BLOCK})(out, 100, grid=1, block=BLOCK)

    tuning = woodlot.energy.tune(run, {"BLOCK": [32, 4096]}, **QUICK)
    good, bad = tuning.outcomes
    assert tuning.best is good
    assert good.joules > 0
    assert bad.joules is None
    assert "4096" in bad.failure
    assert "BLOCK=32" in str(tuning)
    assert set(out.to_numpy()) == {32}


@pytest.mark.parametrize("error", [KeyboardInterrupt, ZeroDivisionError])
def test_an_interruption_or_the_error_of_every_setting_is_raised(error):
    def run(n):
        raise error

    with pytest.raises(error):
        woodlot.energy.tune(run, {"n": [1, 2]}, **QUICK)


@pytest.mark.parametrize(
    ("space", "options", "error", "message"),
    [
        ({}, {}, ValueError, "nothing to try"),
        ({"n": []}, {}, ValueError, "n has no values"),
        ({"n": [1, 1]}, {}, ValueError, "twice"),
        ({"n": "abc"}, {}, TypeError, "a list of values"),
        ({"n": itertools.count()}, {}, ValueError, "more than 10000"),
        ({"n": [1]}, {"min_time": -1}, ValueError, "not a number of seconds"),
        ({"n": [1]}, {"max_rounds": -1}, ValueError, "at least 1"),
        ({"n": [1]}, {"max_slowdown": -0.1}, ValueError, "0 or more"),
    ],
)
def test_a_search_that_makes_no_sense_is_refused(space, options, error, message):
    with pytest.raises(error, match=message):
        woodlot.energy.tune(print, space, **options)
