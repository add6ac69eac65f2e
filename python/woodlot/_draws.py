"""The rows that a forest's trees drew, for tools that draw them again from `random_state`."""

import warnings
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from woodlot import _core
from woodlot._features import packed


def count_draws(rows: int, max_samples: Any, weights: NDArray[np.float64] | None) -> int:
    """The rows that each tree draws. A fraction is one of the rows' whole weight."""
    if max_samples is None or isinstance(max_samples, Integral):
        return int(max_samples or rows)
    total = rows if weights is None else weights.sum()
    draws = max(1, int(max_samples * total))
    if draws >= 2**31:
        raise ValueError(
            f"max_samples={max_samples} of a total weight of {total} is more rows than a tree can "
            "draw; pass max_samples as an integer"
        )
    if draws < max(10, rows ** (1 / 3)):
        warnings.warn(
            f"max_samples={max_samples} of a total weight of {total} gives a low number ({draws}) "
            "of bootstrap samples; pass max_samples as an integer",
            UserWarning,
            stacklevel=6,
        )
    return draws


class Bootstrap(NamedTuple):
    """What a forest's trees drew from."""

    rows: int
    draws: int
    weights: NDArray[np.float64] | None

    def draw(self, seeds: list[int]) -> list[NDArray[np.int32]]:
        """The rows of the tree of each seed."""
        # A pickle may come back with its arrays in another byte order, or unaligned in a file.
        weights = None if self.weights is None else packed(self.weights, np.float64)
        return [
            own.view(np.int32) for own in _core.draw_rows(self.rows, self.draws, weights, seeds)
        ]

    def equals(self, other: "Bootstrap | None") -> bool:
        """Whether a seed gives the same rows under both."""
        if other is None or self[:2] != other[:2]:
            return False
        return self.weights is other.weights or np.array_equal(self.weights, other.weights)  # type: ignore[arg-type]


class TreeSeed(np.random.RandomState):
    """The `random_state` of a forest's tree. Asked for a bootstrap, it gives that tree's.

    An integer would not do: NumPy's generator would draw other rows from it than woodlot's did.
    """

    def __init__(self, seed: int, bootstrap: Bootstrap | None) -> None:
        super().__init__(np.random.PCG64(seed))
        self._seed, self.bootstrap = seed, bootstrap

    def randint(self, low: Any, high: Any = None, size: Any = None, **options: Any) -> Any:  # type: ignore[override]
        """How scikit-learn draws rows."""
        if size is None:
            return super().randint(low, high, size, **options)
        return self._rows(low if high is None else high, size)

    def choice(self, a: Any, size: Any = None, replace: bool = True, p: Any = None) -> Any:
        """How scikit-learn draws weighted rows."""
        return self._rows(a, size)

    def _rows(self, rows: Any, draws: Any) -> NDArray[np.int32]:
        if self.bootstrap is None:
            raise ValueError(
                "the rows that this tree drew are not known, as its forest was loaded, joined "
                "from others, or grown further on other rows"
            )
        if (rows, draws) != self.bootstrap[:2]:
            raise ValueError(
                f"this tree drew {self.bootstrap.draws} of {self.bootstrap.rows} rows, not "
                f"{draws} of {rows}"
            )
        return self.bootstrap.draw([self._seed])[0]

    def __int__(self) -> int:
        return self._seed

    def __eq__(self, other: object) -> bool:
        return self._seed == (other._seed if isinstance(other, TreeSeed) else other)

    def __hash__(self) -> int:
        return hash(self._seed)

    def __repr__(self) -> str:
        return repr(self._seed)

    __str__ = __repr__

    def __deepcopy__(self, _: object) -> "TreeSeed":
        return TreeSeed(self._seed, self.bootstrap)

    def __reduce__(self) -> Any:
        return int, (self._seed,)
