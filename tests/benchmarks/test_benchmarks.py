"""The benchmark command in its quick mode, and its checks of the models."""

import gzip
import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import woodlot
from benchmarks import workloads
from benchmarks.after import steps
from benchmarks.cases import CPU, CUML, GPU, SKLEARN, USUAL, Case, matching
from benchmarks.checks import verdicts
from benchmarks.floor import bytes_moved, floor_seconds
from benchmarks.generated import GENERATED
from benchmarks.report import print_end
from benchmarks.results import PARTS, Result, Run
from benchmarks.survey.jobs import FAMILIES, draw_job
from benchmarks.text.__main__ import measure
from benchmarks.text.tables import Table


def run_module(*arguments):
    command = [sys.executable, "-m", *arguments]
    return subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)


def run_quickly(folder, arguments):
    output = folder / "results.json"
    done = run_module("benchmarks", "--quick", "--json", output, *arguments.split())
    return done, json.loads(output.read_text())["results"]


def run_of(*results):
    return Run("a machine", False, {result.case: result for result in results})


def test_a_quick_run_fills_in_every_figure(tmp_path):
    done, results = run_quickly(tmp_path, f"wide28/forest/{CPU},{SKLEARN}")
    assert done.returncode == 0, done.stdout + done.stderr
    assert len(results) == 2
    for result in results:
        assert f"| wide28 | forest | {result['contender']} | " in done.stdout
        assert 0.55 < result["score"] < 1
        assert 8 < result["memory_bytes"] / result["nodes"] < 100
        assert 8 < result["disk_bytes"] / result["nodes"] < 100
        for times in ("fit_seconds", "batch_seconds", "one_row_seconds"):
            assert result[times]
    assert "| speed over scikit-learn's | " in done.stdout
    # The phases are parts of the last fit alone.
    assert 0 < sum(results[0]["phase_seconds"].values()) <= results[0]["fit_seconds"][-1]


def test_the_text_benchmark_shows_what_text_and_dates_gain():
    days = np.datetime64("2020-01-01") + np.arange(400)
    towns = np.random.default_rng(0).integers(40, size=400)
    x = pd.DataFrame({"day": days, "town": [f"t{town}" for town in towns]})
    table = Table(x, towns % 2 + np.is_busday(days), "R2", holds_out_last=True)
    alphabet, text, both = (
        measure(table, "RandomForest", plain, 0)[0] for plain in ("OM", "M", "")
    )
    assert alphabet < text < 0.9 < both


def test_each_variant_grows_another_model_and_has_its_target(tmp_path):
    models = "forest,forest-depth-16,forest-entropy,forest-nan,forest-weights,forest-one-thread"
    done, results = run_quickly(tmp_path, f"wide28/{models}/{CPU} iris --repeats 1 --measures fit")
    assert done.returncode == 0, done.stdout + done.stderr
    assert len({result["fingerprint"] for result in results} - {None}) == 6
    assert done.stdout.count("| time over the plain forest's | ") == 3
    assert "scaled from 8 trees" in done.stdout
    assert "| the same, with the import | " in done.stdout


def test_failures_are_reported_and_lose_nothing_else(tmp_path, monkeypatch):
    monkeypatch.setenv("WOODLOT_CUDA_DRIVER", str(tmp_path / "absent"))
    done, (no_data, gpu, cpu) = run_quickly(
        tmp_path, f"covertype/tree/{CPU} flights/tree/{GPU},{CPU}"
    )
    assert done.returncode == 1
    assert "--covertype" in no_data["failure"]
    assert "no NVIDIA driver" in gpu["failure"]
    assert cpu["score"] > 0.5
    assert not cpu["failure"]


def test_a_case_is_stopped_at_its_time_limit(tmp_path):
    done, [result] = run_quickly(tmp_path, f"wide28/forest/{SKLEARN} --timeout 0.01")
    assert (done.returncode, result["failure"]) == (1, "stopped after 0.01 s")


def test_all_keeps_to_the_standard_cases_and_names_reach_any():
    assert {case.contender for case in matching("classes-100")} == {GPU, CUML}
    assert matching(f"classes-100/tree/{SKLEARN}") == {Case("classes-100", "tree", SKLEARN)}
    for pattern, words in [("wide", "none of wide28"), (f"all/forest-nan/{CUML}", "no case")]:
        with pytest.raises(ValueError, match=words):
            matching(pattern)


def test_another_model_or_a_distant_score_fails_the_checks():
    gpu = Result("wide28", "forest", GPU, score=0.9, fingerprint="a", prediction_digest="b")

    def failures(**changes):
        found = verdicts(replace(gpu, **changes), run_of(gpu))
        return [words for holds, words in found if not holds]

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
        are_values = y.dtype.kind == "f"
        forest = woodlot.RandomForestRegressor if are_values else woodlot.RandomForestClassifier
        model = forest(10, random_state=0).fit(x[:train][:8333], y[:train][:8333])
        scores[name] = model.score(x[train:], y[train:])
    assert abs(scores["wide28-10m"] - scores["wide28"]) < 0.04
    assert min(scores["wide28"], scores["wide28-values"], scores["wide-int8"]) > 0.6
    assert scores["classes-1000"] > 0.02


def test_figures_are_printed_beside_their_targets(capsys):
    gpu = Result("wide28", "forest", GPU, fit_seconds=[0.5], host_bytes=10, joules=100, trees=100)
    few = Result("wide28", "forest-one-thread", CPU, fit_seconds=[9], trees=8)
    run = run_of(
        gpu,
        replace(gpu, workload="wide28-10m", fit_seconds=[7], host_bytes=120),
        replace(gpu, contender=CUML, fit_seconds=[40], joules=2000),
        replace(gpu, contender=CPU, fit_seconds=[10]),
        replace(few, phase_seconds={"rank": 1, "grow": 8}),
    )
    assert print_end(run) == 0
    printed = capsys.readouterr().out
    for row in [
        "seconds | 0.500 | at most 0.13 | MISSED",
        "speed over cuml's | 80.0 | at least 60 | met",
        "cuml's joules over ours | 20.0 | at least 30 | MISSED",
        "scaled from 8 trees | 10.1 | at least 10 | met",
        "seconds over wide28's | 14.0 | at most 13 | MISSED",
        "host bytes over wide28's | 12.0 | at most 11 | MISSED",
    ]:
        assert row in printed


def test_the_floor_counts_the_rows_of_inner_nodes():
    # The root parts 300 rows, and one child 200. The first feature's ranks need two bytes.
    x, y = np.float32([np.arange(300), np.zeros(300)]).T, np.arange(300, dtype=np.int32) // 100
    tree = woodlot.DecisionTreeClassifier().fit(x, y)
    assert bytes_moved(tree, x, y)[:2] == [300 * 12, 500 * (24 + 2 + 1)]
    assert floor_seconds({"upload": [10, 10], "device": [30, 10], "download": [20, 10]}) == 4


def test_files_are_merged_into_one_report_and_chart(tmp_path):
    files, svg = [tmp_path / "first.json", tmp_path / "second.json"], tmp_path / "chart.svg"
    seconds = {GPU: 1, CPU: 2, CUML: 3, SKLEARN: 4}
    results = [
        Result(workload, "forest", name, shape=[5, 6], trees=100, fit_seconds=[seconds[name]])
        for workload in USUAL
        for name in seconds
    ]
    run_of(replace(results[0], fit_seconds=[9]), *results[6:]).save(files[0])
    run_of(*results[:6]).save(files[1])
    alone = run_module("benchmarks.report", files[0], "--svg", svg)
    assert "the chart also needs wide28/forest/woodlot-cpu" in alone.stderr
    done = run_module("benchmarks.report", *files, "--svg", svg)
    assert "| wide28 | forest | woodlot-gpu | 1.00 | " in done.stdout
    bars = [float(bar.get("width")) for bar in ElementTree.parse(svg).iterfind(".//{*}rect")]
    assert [bar / bars[0] for bar in bars] == [1, 2, 3, 4] * 3


def test_each_step_after_a_fit_is_timed_beside_scikit_learns(capsys):
    steps.run(300, has_peers=True)
    rows = [line.split("|") for line in capsys.readouterr().out.splitlines() if "Search" in line]
    assert [float(cell) > 0 for cell in rows[0][2:4]] == [True, True]


def test_a_seed_fixes_the_surveys_jobs_and_they_cover_every_family():
    jobs = [draw_job(1, number, 5) for number in range(100)]
    assert jobs == [draw_job(1, number, 5) for number in range(100)]
    assert jobs[0] != draw_job(2, 0, 5)
    assert {job.family for job in jobs} == set(FAMILIES)


def test_the_survey_lists_the_least_gains_first():
    done = run_module("benchmarks.survey", "--jobs", "4", "--seconds", "0.02", "--show", "3")
    rows = [line.split("|") for line in done.stdout.splitlines()]
    gains = [float(row[2]) for row in rows if len(row) == 8 and row[1].strip().isdigit()]
    assert len(gains) == 6
    assert gains[:3] == sorted(gains[:3])
    assert min(gains) > 0
