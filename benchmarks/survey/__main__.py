"""Draws jobs from a seed, and lists those at which woodlot gains least on its best peer.

python -m benchmarks.survey --seed 1 --jobs 60
"""

import argparse
import sys
import warnings
from contextlib import suppress
from statistics import median

import woodlot

from ..markdown import print_header, print_row, rounded
from .jobs import FAMILIES, Job, draw_job
from .measure import Peers, Race, measure


def _cells(job: Job, race: Race) -> list[str]:
    seconds = [rounded(race.own), rounded(race.peer)]
    return [str(job.number), rounded(race.gain), *seconds, race.peer_name, str(job)]


def _report(step: str, races: list[tuple[Job, Race]], shown: int) -> None:
    print(f"\n{step}, as the best peer's time over woodlot's\n")
    print_header(["Family", "Jobs", "Median", "Least"])
    for family in [*FAMILIES, "All"]:
        if gains := [race.gain for job, race in races if family in (job.family, "All")]:
            print_row([family, str(len(gains)), rounded(median(gains)), rounded(min(gains))])
    print()
    print_header(["Job", "Gain", "woodlot, s", "Peer, s", "Peer", "What"])
    for job, race in sorted(races, key=lambda pair: pair[1].gain)[:shown]:
        print_row(_cells(job, race))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=60, help="how many to draw")
    parser.add_argument("--only", type=int, nargs="+", help="run just these, by their numbers")
    parser.add_argument("--seconds", type=float, default=5, help="about the most for a peer's fit")
    parser.add_argument("--device", choices=["cpu", "cuda", "auto"], default="cpu")
    parser.add_argument("--show", type=int, default=10, help="how many of the slowest to list")
    arguments = parser.parse_args()
    warnings.filterwarnings("ignore", category=UserWarning)
    if arguments.device == "auto":
        # The peers' GPU has started before they are timed, too.
        woodlot.DecisionTreeRegressor(device="cuda").fit([[0], [1]], [0, 1])
    fits, predictions, peers = [], [], Peers(30 + 10 * arguments.seconds)
    # Ctrl-C reports the jobs so far.
    with suppress(KeyboardInterrupt):
        for number in arguments.only or range(arguments.jobs):
            job = draw_job(arguments.seed, number, arguments.seconds)
            print(number, job, file=sys.stderr, flush=True)
            if (races := measure(job, arguments.device, peers)) is None:
                most = peers.most_seconds
                print(f"Job {number} is left out, as its peers took over {most:g} s: {job}")
                continue
            fits.append((job, races[0]))
            predictions.append((job, races[1]))
    peers.pool.terminate()
    _report("Fit", fits, arguments.show)
    _report("Predict", predictions, arguments.show)


if __name__ == "__main__":
    main()
