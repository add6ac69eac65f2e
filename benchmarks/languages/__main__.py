"""Compares the same GPU programs in Python, Rust and CUDA C++."""

import argparse
import sys
import tempfile
from dataclasses import asdict
from pathlib import Path

from benchmarks.results import write_json

from . import lines, measure, plot, report
from .hosts import Tools, build
from .programs import LANGUAGES, PROGRAMS, QUICK_PROGRAMS
from .results import Host


def parse() -> argparse.Namespace:
    """Return the options, or exit if they cannot work."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks.languages", description=__doc__)
    add = parser.add_argument
    add("--languages", nargs="+", choices=LANGUAGES, default=LANGUAGES, help="default: all")
    add("--rust", type=Path, metavar="FOLDER", help="the built Rust programs; default: run cargo")
    add("--nvcc", default="nvcc", metavar="PATH", help="default: the one on the PATH")
    add("--starts", type=int, default=1, metavar="N", help="start-ups of each kind; default: 1")
    add("--quick", action="store_true", help="tiny sizes and a dev build, to test the command")
    add("--json", type=Path, default="languages.json", metavar="PATH", help="default: %(default)s")
    add("--svg", type=Path, default="languages.svg", metavar="PATH", help="default: %(default)s")
    options = parser.parse_args()
    if options.starts < 0:
        parser.error(f"--starts is 0 or more, not {options.starts}")
    for path in (options.json, options.svg):
        if path.is_dir() or not path.parent.is_dir():
            parser.error(f"{path} cannot be written; name a file in a folder that exists")
    return options


def main() -> int:
    """Measure the chosen languages, and return 1 if anything failed."""
    options = parse()
    programs = QUICK_PROGRAMS if options.quick else PROGRAMS
    effort = measure.Effort(2, 0.002, 0.3) if options.quick else measure.Effort()
    languages = [language for language in LANGUAGES if language in options.languages]
    hosts = [Host(program.name, language) for program in programs for language in languages]
    hosts_of = {program: [h for h in hosts if h.program == program.name] for program in programs}

    def save(done: str) -> None:
        """Keep what there is so far, in case the run is stopped."""
        write_json(options.json, {"quick": options.quick, "hosts": [asdict(h) for h in hosts]})
        print(done, file=sys.stderr)

    lines.count(hosts)
    with tempfile.TemporaryDirectory() as folder:
        tools = Tools(options.nvcc, options.rust, "dev" if options.quick else "release")
        build(hosts, tools, Path(folder))
        save("Built the programs")
        for program in programs:
            measure.sweep(program, hosts_of[program], effort)
            measure.compare(hosts_of[program])
            save(f"Timed {program.name}")
        # Start-up comes last, so that no language pays for reading its libraries from the disk.
        for program in programs:
            for host in hosts_of[program] * options.starts:
                measure.start_up(host, program.sizes[0])
            save(f"Timed the start-up of {program.name}")

    report.print_tables(programs, hosts)
    report.print_verdict(hosts)
    plot.write_svg(options.svg, programs, hosts)
    return int(any(host.failed for host in hosts))


if __name__ == "__main__":
    sys.exit(main())
