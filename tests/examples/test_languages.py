"""The programs of examples/kernels on the emulated device, and the command that compares them."""

import json
import re
import shutil
import subprocess
import sys
from importlib.metadata import distribution
from xml.etree import ElementTree

import pytest

from benchmarks.languages import measure
from benchmarks.languages.hosts import Tools, build
from benchmarks.languages.lines import lines_of
from benchmarks.languages.programs import EXAMPLES, LANGUAGES, ROOT, Program
from benchmarks.languages.results import Host, Point

NAMES = ["vector_add", "reduction", "matrix_product", "particle_simulation"]


def run(command, cwd=EXAMPLES):
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True)


@pytest.fixture(scope="module", autouse=True)
def _emulated_device():
    command = ["cargo", "run", "--quiet", "--locked", "--package", "woodlot-emulator"]
    with pytest.MonkeyPatch.context() as patch:
        for name, value in json.loads(subprocess.check_output(command, cwd=ROOT)).items():
            patch.setenv(name, value)
        yield


@pytest.fixture(scope="module")
def hosts(tmp_path_factory):
    nvcc = distribution("nvidia-cuda-nvcc").locate_file("nvidia/cu13/bin/nvcc")
    hosts = [Host(name, language) for name in NAMES for language in LANGUAGES]
    build(hosts, Tools(str(nvcc), None, "dev"), tmp_path_factory.mktemp("programs"))
    return hosts


@pytest.fixture(scope="module")
def quick(tmp_path_factory):
    """A quick run that has no nvcc: the process, its hosts' figures, and its plot."""
    folder = tmp_path_factory.mktemp("quick")
    options = [
        "--quick",
        "--nvcc",
        folder / "absent",
        "--json",
        folder / "a",
        "--svg",
        folder / "b",
    ]
    done = run([sys.executable, "-m", "benchmarks.languages", *options], ROOT)
    assert "Traceback" not in done.stderr, done.stderr
    figures = json.loads((folder / "a").read_text())["hosts"]
    return done, {(host["program"], host["language"]): host for host in figures}, folder / "b"


def test_all_twelve_build(hosts):
    assert sorted(path.parent.name for path in EXAMPLES.glob("*/kernel.cu")) == sorted(NAMES)
    assert [host.failed for host in hosts] == [[]] * 12


@pytest.mark.parametrize("size", ["0", "-1", "1.5", "many", "", "10000000000"])
def test_each_language_refuses_a_bad_size_in_the_same_words(hosts, size):
    for host in hosts[:3]:
        done = run([*host.command, size])
        assert done.returncode == 1
        assert done.stderr == f"a size is a whole number from 1 to 1000000000, not {size}\n"


@pytest.mark.parametrize("name", NAMES)
def test_python_and_rust_give_the_same_answers(quick, name):
    python, rust = (quick[1][name, language] for language in ("python", "rust"))
    assert python["failed"] == rust["failed"] == []
    digests = [point["digest"] for point in python["points"]]
    assert len(set(digests)) == 2
    assert digests == [point["digest"] for point in rust["points"]]


def test_a_missing_language_is_reported_and_the_rest_are_measured(quick):
    done, hosts, plot = quick
    assert done.returncode == 1
    assert re.findall(r"FAILED: (.*?) \(", done.stdout) == ["CUDA C++"]
    assert "--nvcc" in done.stdout
    for (name, language), host in hosts.items():
        assert re.search(rf"\| {name} .*\| {host['lines']} \|", done.stdout)
        if language != "cuda":
            assert len(host["cold_seconds"]) == len(host["warm_seconds"]) == 1
            assert [len(point["seconds"]) for point in host["points"]] == [2, 2]
    words = {text.strip() for text in ElementTree.parse(plot).getroot().itertext()}
    assert words >= {"Python", "Rust", *NAMES}
    assert "CUDA C++" not in words


def test_a_run_that_measures_nothing_still_says_why(tmp_path):
    options = ["--rust", tmp_path, "--json", tmp_path / "a", "--svg", tmp_path / "b"]
    done = run([sys.executable, "-m", "benchmarks.languages", "--languages=rust", *options], ROOT)
    assert f"there is no program {tmp_path / 'vector_add'}" in done.stdout
    assert (tmp_path / "b").exists()


def test_joules_come_from_the_meter(quick):
    for language in ("python", "rust"):
        point = quick[1]["vector_add", language]["points"][0]
        assert point["watts"] == pytest.approx(100, rel=0.5)  # What the emulated card draws.
        assert point["joules"] > 0


@pytest.mark.parametrize(
    ("name", "right", "wrong", "complaint"),
    [
        ("vector_add", "a[i] + b[i]", "a[i] + b[0]", "differ from the host's"),
        ("reduction", "half > 0", "half > 1", "differs from the host's"),
        ("matrix_product", "b_tile[k][x]", "b_tile[x][k]", "differs from the host's"),
        ("particle_simulation", "push = 24", "push = 20", "energy was not conserved"),
    ],
)
def test_a_wrong_kernel_fails_its_program(tmp_path, name, right, wrong, complaint):
    shutil.copytree(EXAMPLES, tmp_path, dirs_exist_ok=True)
    kernel = tmp_path / name / "kernel.cu"
    kernel.write_text(kernel.read_text().replace(right, wrong))
    done = run([sys.executable, "-m", name, "5"], tmp_path)
    assert done.returncode == 1
    assert complaint in done.stderr


def test_another_answer_fails_the_comparison():
    python, rust, cuda = (
        Host("reduction", language, points=[Point(1, "a"), Point(2, digest)])
        for language, digest in zip(LANGUAGES, "bbc", strict=True)
    )
    measure.compare([python, rust, cuda])
    assert python.failed == rust.failed == []
    assert cuda.failed == ["at size 2 the answer is not python's"]


def test_a_host_that_dies_midway_does_not_stop_another(hosts):
    dying = Host("vector_add", "cuda", ["sh", "-c", "echo digest 0; echo out of memory; exit 3"])
    rust = Host("vector_add", "rust", hosts[1].command)
    measure.sweep(Program("vector_add", "items", (1, 2), ()), [dying, rust], measure.Effort(1, 0))
    assert dying.failed == ["exit status 3: out of memory"]
    assert [len(point.seconds) for point in rust.points] == [1, 1]


@pytest.mark.parametrize("file", [file for _, file in LANGUAGES.values()])
def test_the_lines_counted_are_those_with_more_than_comments_and_brackets(file):
    comment = r'#.*|""".*"""' if file.endswith(".py") else r"//.*"
    for name in NAMES:
        code = re.sub(comment, "", (EXAMPLES / name / file).read_text())
        lines = [line for line in code.splitlines() if line.strip(" ()[]{},:;")]
        assert lines_of(EXAMPLES / name / file) == len(lines)
