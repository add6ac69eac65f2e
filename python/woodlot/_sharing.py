"""What the fits of a search share: ranks, and the models that are parts of earlier ones."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from woodlot import _core
from woodlot._features import Features
from woodlot._training import Extras, Grown, Placement, Progress, Training


@dataclass
class Ranks:
    """The ranks of `x`, which the first of so many `fits` makes."""

    x: Features
    fits: int
    ranked: _core.Ranked | None = None


@dataclass
class Sharing(Training):
    """Trains one candidate after another on the same rows. A model should come before its parts."""

    ranks: Ranks
    rows: NDArray[np.uint32] | None = None
    """Where these rows are in the ranked matrix, if that has others too."""
    wholes: list[Grown] = field(default_factory=list)
    """Each is a part of the one before."""

    def grow(self, params: str, placement: Placement, progress: Progress = None) -> Grown:
        if part := self._part(params, placement):
            return part
        ranks, problem = self.ranks, self.problem
        rows = self._spread(problem.target.y), self._spread(problem.weights), self.rows
        if ranks.ranked is None:
            ranks.ranked = _core.Ranked(ranks.x, rows, params, ranks.fits, placement.options())
        options = placement.options(progress)
        self.wholes.append(ranks.ranked.fit(rows, params, problem.missing_left, options))
        return self.wholes[-1]

    def boost(self, params: str, extras: Extras, placement: Placement, progress: Progress) -> Grown:
        if any(own is not None for own in extras):
            return super().boost(params, extras, placement, progress)
        if not self._part(params, placement):
            self.wholes.append(super().boost(params, extras, placement, progress))
        return self.wholes[-1]

    def _part(self, params: str, placement: Placement) -> Grown | None:
        while self.wholes:
            whole, device, _ = self.wholes[-1]
            if part := _core.part_of(whole, params, placement.options()):
                self.wholes.append((part, device, []))
                return self.wholes[-1]
            self.wholes.pop()
        return None

    def _spread(self, own: Any) -> Any:
        """From these rows' targets or weights, to one for each row of the ranked matrix."""
        if own is None or self.rows is None:
            return own
        spread = np.zeros((self.ranks.x.shape[0], *own.shape[1:]), own.dtype)
        spread[self.rows] = own
        return spread
