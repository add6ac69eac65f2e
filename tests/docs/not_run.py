"""The manual's commands that the tests cannot run: why, and what is checked in their place."""

import json
import re
import shutil
import subprocess
import tomllib

from pages import ROOT, text_of

# Runs a module until its parser has accepted the arguments.
PARSE_ONLY = """
import argparse, runpy, sys, unittest.mock
sys.modules.update(cupy=unittest.mock.Mock(), torch=unittest.mock.Mock(Tensor=type))
parse = argparse.ArgumentParser.parse_args
argparse.ArgumentParser.parse_args = lambda parser: parse(parser) and sys.exit()
runpy.run_module(sys.argv.pop(1), run_name="__main__")
"""

# A check takes the command's words, and may return another command to run.


def parser_takes_it(words):
    own = words[: words.index("--")] if "--" in words else words
    start = next(at for at, word in enumerate(own) if word in ("woodlot", "dask"))
    return [*(word for word in own[start:] if word != "&"), "--help"]


def module_takes_it(words):
    return (
        [*words, "--list"] if words[2] == "benchmarks" else ["python", "-c", PARSE_ONLY, *words[2:]]
    )


def built_command_does_it(words):
    return ["woodlot", *words[words.index("--") + 1 :]]


def extras_exist(words):
    [extras] = re.fullmatch(r"\.\[(.*)\]", words[-1]).groups()
    known = tomllib.loads(text_of("pyproject.toml"))["project"]["optional-dependencies"]
    assert set(extras.split(",")) <= set(known)


def target_exists(words):
    if not shutil.which("cargo"):
        return
    listing = ["cargo", "metadata", "--no-deps", "--format-version", "1"]
    packages = json.loads(subprocess.check_output(listing, cwd=ROOT))["packages"]
    [package] = [each for each in packages if each["name"] == words[words.index("-p") + 1]]
    assert any(
        f"--{each['kind'][0]} {each['name']}" in " ".join(words) for each in package["targets"]
    )


def script_has_the_steps(words):
    script, *arguments = [word for word in words if "=" not in word]
    usage = text_of(script).partition("\nset ")[0]
    assert {word for word in arguments if re.fullmatch(r"[a-z-]+", word)} <= set(
        re.findall(r"[a-z-]+", usage)
    )


def sources_exist(words):
    sources = [word for word in words if word.endswith(".cu")]
    assert sources
    assert all((ROOT / "examples/kernels" / source).is_file() for source in sources)


#: By a pattern for the line's start. The first that matches counts.
NOT_RUN = {
    r"pip install": ("installs; the step `install` does that once", extras_exist),
    r"cargo run --release -- ": ("a release build takes minutes", built_command_does_it),
    r"cargo (run|build) --release -p": ("a release build takes minutes", target_exists),
    r"(PROGRAMS=\S+ )?scripts/": ("the tests themselves, or for a GPU host", script_has_the_steps),
    r"nvcc ": ("its program needs a real GPU; tests/examples builds it", sources_exist),
    r"sudo woodlot tune --clocks": ("changes a card's clocks", parser_takes_it),
    r"woodlot tune .* srun ": ("needs Slurm, and changes a card's clocks", parser_takes_it),
    r"woodlot bench (?!.*--to 1?\d\b)": ("takes minutes at full size", parser_takes_it),
    r"python -m benchmarks( --covertype|\.(arrays|energy|languages))": (
        "takes minutes, and needs a real GPU",
        module_takes_it,
    ),
    r"python -m benchmarks\.(text|after)": ("takes minutes, and needs its tables", module_takes_it),
    r"python -m benchmarks\.survey ": ("takes minutes; tests/benchmarks runs it", module_takes_it),
    r"(CUDA_VISIBLE_DEVICES=\d )?dask ": ("a server, which never ends", parser_takes_it),
}
