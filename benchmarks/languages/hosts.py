"""Builds the hosts, and gives each its command."""

import json
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from .programs import EXAMPLES, ROOT
from .results import Host, HostError

# Neither the kernels nor the host fuse a multiply with an add, as under woodlot's runtime.
NVCC_OPTIONS = ("-O3", "-std=c++17", "-arch=native", "--fmad=false", "-Xcompiler=-ffp-contract=off")


@dataclass
class Tools:
    """What the command line chose."""

    nvcc: str
    rust_folder: Path | None
    cargo_profile: str


def build(hosts: list[Host], tools: Tools, folder: Path) -> None:
    """Build the hosts side by side. What goes wrong is recorded in the host, not raised."""

    def build_one(host: Host) -> None:
        try:
            match host.language:
                case "python":
                    host.command = [sys.executable, "-m", host.program]
                case "rust":
                    host.command = [_by_cargo(host.program, tools)]
                case _:
                    start = time.perf_counter()
                    host.command = [_by_nvcc(host.program, tools, folder)]
                    host.build_seconds = time.perf_counter() - start
        except HostError as error:
            host.stop(error)

    # Cargo goes first and alone, since it would slow down nvcc, which is timed.
    for host in hosts:
        if host.language != "cuda":
            build_one(host)
    with ThreadPoolExecutor() as pool:
        list(pool.map(build_one, [host for host in hosts if host.language == "cuda"]))


def _by_cargo(program: str, tools: Tools) -> str:
    if tools.rust_folder:
        return _find(str(tools.rust_folder.resolve() / program), "build woodlot-examples")
    cargo = _find("cargo", "name a folder of built programs with --rust")
    options = ["--profile", tools.cargo_profile, "--message-format", "json-render-diagnostics"]
    output = _run(
        [cargo, "build", "--locked", "-p", "woodlot-examples", "--bin", program, *options]
    )
    built = (json.loads(line).get("executable") for line in output.splitlines())
    return str(next(filter(None, built)))


def _by_nvcc(program: str, tools: Tools, folder: Path) -> str:
    nvcc = Path(_find(tools.nvcc, "install CUDA's compiler, or name it with --nvcc")).absolute()
    source, built = EXAMPLES / program / "main.cu", folder / program
    # NVIDIA's wheels keep the runtime in lib, and their nvcc looks in lib64.
    _run([str(nvcc), *NVCC_OPTIONS, f"-L{nvcc.parents[1] / 'lib'}", str(source), "-o", str(built)])
    return str(built)


def _find(program: str, remedy: str) -> str:
    if found := shutil.which(program):
        return found
    raise HostError(f"there is no program {program}; {remedy}")


def _run(command: list[str]) -> str:
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise HostError(f"{Path(command[0]).name} failed: {done.stderr.strip()}")
    return done.stdout
