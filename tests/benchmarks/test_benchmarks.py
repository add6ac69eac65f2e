"""The benchmark command in its quick mode, and its checks of the models."""

import gzip
import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

import woodlot
from benchmarks import workloads
from benchmarks.checks import check
from benchmarks.generated import GENERATED
from benchmarks.report import print_scaling
from benchmarks.results import CPU, GPU, PARTS, SKLEARN, Result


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
    workloads.prepare("covertype", tmp_path / "covtype.data.gz", False, tmp_path)
    x, y = np.load(tmp_path / "x.npy"), np.load(tmp_path / "y.npy")
    assert x.shape == (56, 54)
    assert np.array_equal(y, x[:, 0] == 2)


def test_fashion_is_read_from_its_idx_files(tmp_path):
    for part, labels in ("train", bytes(range(6))), ("t10k", bytes([9])):
        images = bytes(16) + b"".join(bytes([200 + label]) * 784 for label in labels)
        (tmp_path / f"{part}-images-idx3-ubyte.gz").write_bytes(gzip.compress(images))
        (tmp_path / f"{part}-labels-idx1-ubyte.gz").write_bytes(gzip.compress(bytes(8) + labels))
    workloads.prepare("fashion", tmp_path, False, tmp_path)
    x, y, test_x, test_y = (np.load(tmp_path / f"{part}.npy") for part in PARTS)
    assert (x.shape, x.dtype, list(y), list(test_y)) == ((6, 784), "f4", [*range(6)], [9])
    assert (test_x == 209).all()


def test_generated_tables_can_be_learnt_and_the_tall_one_is_like_wide28():
    scores = {}
    for name, generate in GENERATED.items():
        x, y, train = generate(True)
        model = woodlot.RandomForestClassifier(10, random_state=0).fit(
            x[:train][:8333], y[:train][:8333]
        )
        scores[name] = model.score(x[train:], y[train:])
    assert abs(scores["wide28-10m"] - scores["wide28"]) < 0.04
    assert min(scores["wide28"], scores["wide-int8"]) > 0.6
    assert scores["classes-1000"] > 0.02


def test_growth_with_the_rows_is_printed_beside_its_targets(capsys):
    small = Result("wide28", "forest", GPU, warm_fit_seconds=[0.5], host_bytes=10)
    print_scaling(
        [small, replace(small, workload="wide28-10m", warm_fit_seconds=[7], host_bytes=120)]
    )
    assert "| 14.0x (within 20x) | 12.0x (OVER 11x) |  |" in capsys.readouterr().out
