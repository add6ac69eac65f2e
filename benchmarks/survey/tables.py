"""Makes a table of a given shape, whose targets depend on some of its features."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from .jobs import Shape

#: How many features of a dense table the targets depend on, at most.
TELLING = 12
NOISE = 0.3


@dataclass(frozen=True)
class Table:
    x: Any
    y: NDArray[Any]
    weights: NDArray[np.float64] | None


def _cells(
    random: np.random.Generator, size: tuple[int, ...], distinct: int
) -> NDArray[np.float32]:
    if distinct:
        cells = (random.integers(distinct, size=size, dtype=np.uint8) + 1).astype(np.float32)
        return cells / np.float32(distinct)
    return random.standard_normal(size, dtype=np.float32)


def _scores(random: np.random.Generator, telling: Any, count: int) -> NDArray[np.float64]:
    """Noisy, curved functions of the `telling` features, each with a spread of about 1."""
    hidden = telling @ random.standard_normal((telling.shape[1], 8))
    hidden = (hidden - hidden.mean(axis=0)) / (hidden.std(axis=0) + 1e-9)
    scores = np.tanh(hidden) @ random.standard_normal((8, count)) / 2
    return np.asarray(scores + NOISE * random.standard_normal(scores.shape))


def make_table(shape: Shape, seed: int) -> Table:
    random = np.random.default_rng(seed)
    if shape.filled:
        size = (shape.rows, shape.features)
        x = sparse.random_array(size, density=shape.filled, dtype=np.float32, rng=random).tocsr()
        x.data = _cells(random, (x.nnz,), shape.distinct)
        telling = x[:, : round(TELLING / shape.filled)]
    else:
        x = _cells(random, (shape.rows, shape.features), shape.distinct)
        telling = x[:, :TELLING]
    if shape.classes:
        each = (_scores(random, telling, shape.classes) for _ in range(shape.outputs))
        y = np.stack([scores.argmax(axis=1) for scores in each], axis=1)
        y[: shape.classes] = np.arange(shape.classes)[:, None]
    else:
        y = np.logaddexp(0, _scores(random, telling, shape.outputs))
    if shape.missing:
        x[random.random(x.shape, dtype=np.float32) < shape.missing] = np.nan
    weights = {
        "": None,
        "whole": random.integers(1, 5, shape.rows).astype(np.float64),
        "fractional": random.uniform(0.1, 2, shape.rows),
    }
    return Table(x, y[:, 0] if shape.outputs == 1 else y, weights[shape.weights])
