"""Scores woodlot on real tables as they come, and on their alphabetical codes and plain counts.

    python -m benchmarks.text --adult adult.csv

The exit status is 1 if a forest misses a target.
"""

import argparse
import sys
import time
import warnings
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split

import woodlot
from benchmarks.markdown import print_header, print_row

from .tables import TABLES, Table, adult

MODELS = {"forest": "RandomForest", "extra-trees": "ExtraTrees", "tree": "DecisionTree"}
TARGETS = {"adult": 0.910, "insteval": 0.10, "ames": 0.890}
MOST_LOSS = 0.01

# One split of a small table says little, so it gets several, up to about this many rows in all.
SPLIT_ROWS, MOST_SPLITS = 30_000, 10


def as_numbers(x: pd.DataFrame, train: pd.DataFrame, kinds: str) -> pd.DataFrame:
    """`x` with codes for text if `kinds` has "O", and with counts for dates if it has "M"."""

    def numbers(name: str, column: pd.Series) -> Any:
        if column.dtype.kind not in kinds:
            return column
        if column.dtype.kind == "M":
            return column.astype("int64")
        codes = pd.Index(sorted(train[name].dropna().unique())).get_indexer(column)
        return np.where(codes < 0, np.nan, codes)

    return x.assign(**{name: numbers(name, column) for name, column in x.items()})


def measure(table: Table, kind: str, plain: str, seed: int) -> tuple[float, float]:
    """A held-out quarter's score and the fit's CPU seconds, with the `plain` kinds as numbers."""
    train, test, y, truth = train_test_split(
        table.x, table.y, shuffle=not table.holds_out_last, random_state=seed
    )
    train, test = (as_numbers(own, train, plain) for own in (train, test))
    task = "Regressor" if table.measure == "R2" else "Classifier"
    start = time.process_time()
    model = getattr(woodlot, kind + task)(random_state=seed).fit(train, y)
    seconds = time.process_time() - start
    if table.measure == "AUC":
        return roc_auc_score(truth, model.predict_proba(test)[:, 1]), seconds
    return model.score(test, truth), seconds


def compare(name: str, table: Table, kind: str) -> tuple[float, float]:
    """Prints a row. Returns the score, and what the treatment of text gains."""
    seeds = range(min(MOST_SPLITS, -(-SPLIT_ROWS // len(table.y))))
    has_dates = any(dtype.kind == "M" for dtype in table.x.dtypes)
    plains = ["OM", *["M"] * has_dates, ""]
    runs = [np.mean([measure(table, kind, own, seed) for seed in seeds], axis=0) for own in plains]
    (before, quick), (text, _), (after, slow) = runs[0], runs[1], runs[-1]
    levels = max((own.nunique() for _, own in table.x.items() if own.dtype.kind == "O"), default=0)
    classes = f" ({len(set(table.y))} classes)" if table.measure == "accuracy" else ""
    scores = [f"{before:.4f}", f"{text:.4f}", f"{after:.4f}" * has_dates]
    sizes = [f"{len(table.y):,}", f"{levels:,}"]
    print_row([name, *sizes, table.measure + classes, *scores, f"{slow / quick:.1f}"])
    return after, text - before


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--adult", type=Path, help="UCI's Adult as CSV with a header")
    parser.add_argument("--only", nargs="+", choices=["adult", *TABLES], help="some tables")
    parser.add_argument("--model", choices=MODELS, default="forest")
    arguments = parser.parse_args()
    tables = ({"adult": partial(adult, arguments.adult)} if arguments.adult else {}) | TABLES
    if missing := set(arguments.only or ()) - set(tables):
        parser.error(f"give the path of its data with --{missing.pop()}")
    warnings.filterwarnings("ignore", "values that were not seen in training")

    print_header(["Table", "Rows", "Most levels", "Score", "Alphabet", "Text", "Dates too", "Time"])
    kind, names = MODELS[arguments.model], arguments.only or tables
    results = {name: compare(name, tables[name](), kind) for name in names}
    gains = [gain for _, gain in results.values()]
    print(f"\nText gains {np.mean(gains):+.4f} on average, and at the least {min(gains):+.4f}.")
    missed = [
        name
        for name, (score, gain) in results.items()
        if gain < -MOST_LOSS or score < TARGETS.get(name, -np.inf)
    ]
    if missed and arguments.model == "forest":
        sys.exit(f"Targets missed: {', '.join(missed)}")


if __name__ == "__main__":
    main()
