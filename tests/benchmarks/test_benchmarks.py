"""The benchmark command in its quick mode, and its checks of the models."""

import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks import workloads
from benchmarks.checks import check
from benchmarks.results import CPU, GPU, SKLEARN, Result


def run_quickly(folder, arguments):
    output = folder / "results.json"
    command = [sys.executable, "-m", "benchmarks", "--quick", "--json", output, *arguments.split()]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    return done, json.loads(output.read_text())["results"]


def test_a_quick_run_fills_in_every_figure(tmp_path):
    arguments = f"--workloads wide28 --models forest tree --contenders {CPU} {SKLEARN}"
    done, results = run_quickly(tmp_path, arguments)
    assert done.returncode == 0, done.stdout + done.stderr
    assert len(results) == 4
    for result in results:
        assert f"| wide28 | {result['model']} | {result['contender']} | " in done.stdout
        assert 0.55 < result["score"] < 1
        assert 8 < result["memory_bytes"] / result["nodes"] < 100
        assert 8 < result["disk_bytes"] / result["nodes"] < 100
        for times in ("warm_fit_seconds", "batch_seconds", "one_row_seconds"):
            assert result[times]
        assert result["phase_seconds" if result["contender"] == CPU else "passed"]


def test_failures_are_reported_and_lose_nothing_else(tmp_path, monkeypatch):
    monkeypatch.setenv("WOODLOT_CUDA_DRIVER", str(tmp_path / "absent"))
    arguments = f"--workloads covertype flights --models tree --contenders {GPU} {CPU}"
    done, (no_data, gpu, cpu) = run_quickly(tmp_path, arguments)
    assert done.returncode == 1
    assert "--covertype" in no_data["failed"][0]
    assert "no NVIDIA driver" in gpu["failed"][0]
    assert cpu["score"] > 0.5
    assert not cpu["failed"]


def test_another_model_or_a_distant_score_fails_the_checks():
    gpu = Result("wide28", "forest", GPU, score=0.9, fingerprint="a", prediction_digest="b")

    def failures(**changes):
        result = replace(gpu, passed=[], failed=[], **changes)
        check(result, [gpu], quick=False)
        return result.failed

    assert failures(contender=CPU) == failures(contender=SKLEARN, score=0.901) == []
    assert failures(contender=CPU, fingerprint="c") == ["model differs from the GPU's"]
    assert failures(contender=CPU, prediction_digest="c") == ["predictions differ from the GPU's"]
    assert failures(contender=SKLEARN, score=0.903) == ["ours -0.0030, past 0.002"]


def test_covertype_is_read_as_uci_gives_it(tmp_path):
    classes = np.arange(70) % 7 + 1
    np.savetxt(tmp_path / "covtype.data.gz", np.tile(classes[:, None], 55), "%d", ",")
    workloads.prepare("covertype", tmp_path / "covtype.data.gz", False, tmp_path / "rows.npz")
    with np.load(tmp_path / "rows.npz") as rows:
        assert rows["x"].shape == (56, 54)
        assert np.array_equal(rows["y"], rows["x"][:, 0] == 2)
