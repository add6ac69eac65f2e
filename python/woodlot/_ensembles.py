"""What forests and boosters share: a warm start's checks, and the width that treelite is told."""

import sys
from typing import Any

import numpy as np

from woodlot import _core
from woodlot._estimator import Estimator
from woodlot._frames import plain_encodings
from woodlot._training import Problem


class ManyTrees(Estimator):
    """An estimator whose model holds many trees, to which a later fit can add."""

    @property
    def n_features_in_(self) -> int:
        """The number of the user's columns.

        treelite takes this for the width of the trees' rows and checks neither, so it would read
        `encode(X)` out of step. It alone is told the number with the derived features.
        """
        if "n_features_in_" not in self.__dict__:
            raise AttributeError(
                f"{type(self).__name__!r} object has no attribute 'n_features_in_'"
            )
        if sys._getframe(1).f_globals.get("__name__", "").startswith("treelite."):
            return self._fitted().features
        return int(self.__dict__["n_features_in_"])

    @n_features_in_.setter
    def n_features_in_(self, columns: int) -> None:
        self.__dict__["n_features_in_"] = columns

    @n_features_in_.deleter
    def n_features_in_(self) -> None:
        self._forget("n_features_in_")

    def _earlier(self) -> _core.Model | None:
        """The model that a fit adds to."""
        return self._fitted() if self.warm_start and self.__sklearn_is_fitted__() else None

    def _earlier_encodings(self) -> _core.Encodings | None:
        """Those that a warm start must keep, since the earlier trees split on their codes."""
        if (earlier := self._earlier()) is None:
            return None
        return self._encodings or plain_encodings(earlier.features)

    def _names_after(self, problem: Problem, is_warm: bool) -> Any:
        """A warm start on an array keeps the names of the frame before it."""
        keeps_them = is_warm and problem.names is None
        return getattr(self, "feature_names_in_", None) if keeps_them else problem.names

    def _check_same_names(self, names: Any) -> None:
        if names is not None and self._names() not in (None, names.tolist()):
            raise ValueError(
                f"warm_start needs the columns of the earlier fit, in order: {self._names()}"
            )

    def _check_same_task(self, problem: Problem) -> None:
        earlier = self._fitted()
        self._check_same_names(problem.names)
        before = (earlier.features, earlier.outputs, [list(own) for own in self._classes()])
        if before != (
            problem.features,
            problem.target.y.shape[1],
            [list(own) for own in problem.target.classes],
        ):
            raise ValueError(
                "warm_start needs the same features, outputs and classes as the earlier fit"
            )
        mask = self.is_categorical_
        indices = [] if mask is None else np.flatnonzero(mask).tolist()
        if indices != problem.categorical:
            raise ValueError(
                f"warm_start needs the categorical features of the earlier fit: {indices}"
            )
