"""Tables that are made from a seed, each in seconds."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.datasets import make_classification
from threadpoolctl import threadpool_limits

#: Features, targets, and how many of the first rows train.
Table = tuple[NDArray[Any], NDArray[Any], int]

QUICK_ROWS = 10_000
WIDE28_CLUSTERS = 16
FLIPPED = 0.05


def _clusters(rows: int, **parameters: Any) -> tuple[NDArray[Any], NDArray[Any]]:
    parameters = {"n_clusters_per_class": WIDE28_CLUSTERS // 2, **parameters}
    x, y = make_classification(
        rows, 28, n_informative=20, n_redundant=4, flip_y=FLIPPED, random_state=0, **parameters
    )
    return x, y.astype(np.int32)


def _in_blocks(rows: int, step: int, fill: Callable[[slice, np.random.Generator], None]) -> None:
    """Fill blocks of rows side by side, each from a seed of its own."""

    def one(start: int) -> None:
        fill(slice(start, start + step), np.random.default_rng(start))

    with threadpool_limits(1), ThreadPoolExecutor() as pool:
        list(pool.map(one, range(0, rows, step)))


def wide28(quick: bool) -> Table:
    x, y = _clusters(QUICK_ROWS if quick else 1_200_000)
    return x, y, len(y) * 5 // 6


def wide28_values(quick: bool) -> Table:
    """The features of wide28, with a number to predict."""
    x, _, train = wide28(quick)
    return x, x[:, 0] * x[:, 1] + x[:, 2], train


def _start_of_wide28(rows: int, quick: bool) -> Table:
    """The first training rows of wide28, and all its test rows."""
    x, y, train = wide28(quick)
    few = min(train, rows)
    kept = np.r_[:few, train : len(y)]
    return x[kept], y[kept], few


def wide28_10m(quick: bool) -> Table:
    """Ten times the training rows of wide28, drawn from the same normal clusters."""
    # Unshuffled, each cluster's rows lie together, and clusters take turns at the classes.
    sample, _ = _clusters(QUICK_ROWS if quick else 1_200_000, shuffle=False)
    shapes = []
    for cluster in np.split(sample, WIDE28_CLUSTERS):
        variances, axes = np.linalg.eigh(np.cov(cluster.T))
        shapes.append((cluster.mean(axis=0), (axes * np.sqrt(variances.clip(0))).T))
    train, test = len(sample) * 50 // 6, len(sample) // 6
    x, y = np.empty((train + test, 28), np.float32), np.empty(train + test, np.int32)

    def fill(block: slice, random: np.random.Generator) -> None:
        clusters = random.integers(WIDE28_CLUSTERS, size=len(y[block]))
        for number, (mean, spread) in enumerate(shapes):
            own = np.flatnonzero(clusters == number)
            x[block][own] = random.standard_normal((len(own), 28)) @ spread + mean
        flipped = random.random(len(clusters)) < FLIPPED
        y[block] = np.where(flipped, random.integers(2, size=len(clusters)), clusters % 2)

    _in_blocks(len(y), 50_000, fill)
    return x, y, train


def _classes(classes: int, train: int, quick: bool) -> Table:
    """wide28's features, with one cluster for each class."""
    rows = QUICK_ROWS if quick else train + 20_000
    x, y = _clusters(rows, n_classes=classes, n_clusters_per_class=1, class_sep=3.0)
    return x, y, rows * train // (train + 20_000)


def ten_classes(quick: bool) -> Table:
    rows = QUICK_ROWS if quick else 240_000
    x, y = make_classification(rows, 100, n_informative=40, n_classes=10, random_state=0)
    return x, y.astype(np.int32), rows * 5 // 6


def wide_int8(quick: bool) -> Table:
    """Cells of 0, 1 or 2, as genotypes are. One feature in a hundred runs higher in class 1."""
    rows, features = (600, 10_000) if quick else (6000, 500_000)
    x, y = np.empty((rows, features), np.int8), np.arange(rows, dtype=np.int32) % 2

    def fill(block: slice, random: np.random.Generator) -> None:
        x[block] = random.integers(3, size=x[block].shape, dtype=np.int8)
        telling = x[block, ::100]
        telling[(random.random(telling.shape) < 0.7) & (y[block, None] == 1)] = 2

    _in_blocks(rows, 20, fill)
    return x, y, rows * 5 // 6


GENERATED: dict[str, Callable[[bool], Table]] = {
    "wide28": wide28,
    "wide28-10k": partial(_start_of_wide28, 10_000),
    "wide28-20k": partial(_start_of_wide28, 20_000),
    "wide28-values": wide28_values,
    "wide28-10m": wide28_10m,
    "classes-10": ten_classes,
    "classes-100": partial(_classes, 100, 100_000),
    "classes-1000": partial(_classes, 1000, 1_000_000),
    "wide-int8": wide_int8,
}
