"""Times woodlot's reader and pandas' on a generated CSV file, each in a process of its own.

    cargo build --release -p woodlot-table --example read
    python -m benchmarks.tables

woodlot also encodes the columns, and ends with the float32 matrix of a fit.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

BLOCK_ROWS = 50_000

# A child's peak memory starts at its parent's, so this process holds no table itself.
WRITE = f"""
import sys, numpy as np, pandas as pd
random, rows = np.random.default_rng(0), {BLOCK_ROWS}
table = {{f"x{{at}}": random.normal(0, 100, rows).round(4) for at in range(16)}}
table |= {{f"n{{at}}": random.integers(0, 10 ** (at + 1), rows) for at in range(6)}}
table["gappy"] = np.where(random.random(rows) < 0.2, np.nan, random.random(rows).round(3))
table["town"] = random.choice([f"Town {{at}}, North" for at in range(1000)], rows)
table["member"] = random.random(rows) < 0.5
table["day"] = np.datetime64("2020-01-01") + random.integers(0, 2000, rows)
table["y"] = random.normal(0, 1, rows).round(6)
header, block = pd.DataFrame(table).to_csv(index=False).encode().split(b"\\n", 1)
with open(sys.argv[1], "wb") as file:
    file.write(header + b"\\n")
    while file.tell() < float(sys.argv[2]):
        file.write(block)
"""
PANDAS = """
import sys, pandas
rows, columns = pandas.read_csv(sys.argv[1]).shape
print(rows, columns - 1)
"""


def measure(name: str, command: list[str], feeder: list[str] | None = None) -> None:
    """Prints a row of the table. `command` prints its rows and features; `feeder` is its stdin."""
    start = time.perf_counter()
    source = subprocess.Popen(feeder, stdout=subprocess.PIPE).stdout if feeder else None
    child = subprocess.Popen(command, stdin=source, stdout=subprocess.PIPE)
    assert child.stdout is not None
    shape = child.stdout.read().split()
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"{name} failed")
    wall, cpu = time.perf_counter() - start, usage.ru_utime + usage.ru_stime
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    matrix = 4 * int(shape[0]) * int(shape[1])
    print(
        f"| {name} | {wall:.1f} | {cpu:.1f} | {peak / 1e6:,.0f} | {peak / matrix:.2f} |", flush=True
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--megabytes", type=float, default=1000, help="the file's size")
    parser.add_argument("--reader", default="target/release/examples/read", help="the program")
    parser.add_argument("--gzip", action="store_true", help="also read the file packed by gzip")
    arguments = parser.parse_args()
    if not Path(arguments.reader).is_file():
        parser.error("first run: cargo build --release -p woodlot-table --example read")
    with tempfile.TemporaryDirectory() as folder:
        path = f"{folder}/table.csv"
        size = str(arguments.megabytes * 1e6)
        subprocess.run([sys.executable, "-c", WRITE, path, size], check=True)
        print("| Reader | Wall s | CPU s | Peak MB | Peak / matrix |\n|---|---|---|---|---|")
        measure("woodlot", [arguments.reader, path, "y"])
        measure("woodlot, from a pipe", [arguments.reader, "-", "y"], ["cat", path])
        measure("pandas", [sys.executable, "-c", PANDAS, path])
        if arguments.gzip:
            subprocess.run(["gzip", "-1", path], check=True)
            measure("woodlot, gzip", [arguments.reader, f"{path}.gz", "y"])


if __name__ == "__main__":
    main()
