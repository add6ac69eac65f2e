"""A forest's `estimators_`: made on first use, and followed when the user edits them."""

from collections.abc import Callable, Iterator
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from woodlot import _core
from woodlot._estimator import Estimator
from woodlot._trees import Tree

Recipe = tuple[Callable[..., Tree], dict[str, Any]]
"""A member's class, and its parameters at the time it was grown."""


class Ensemble(Estimator):
    """An estimator whose model holds many trees."""

    _member: ClassVar[type[Tree]]
    _recipes: list[Recipe]
    """One for each tree of the model."""
    _members: list[Tree]
    _parts: list[_core.Model]
    """What `_members` held when the model was last made to match them."""

    @property
    def estimators_(self) -> list[Tree]:
        """The trees. They share the forest's nodes, and the forest follows edits to this list."""
        if "_members" not in self.__dict__:
            model = self._fitted()
            # As in scikit-learn, a member knows a class by its position in the forest's.
            classes = [np.arange(count, dtype=np.float64) for count in model.classes]
            placed = {name: getattr(self, name) for name in ("device", "launch", "memory_limit")}
            members = [
                cls(**parameters | placed | {"random_state": seed})._adopt(
                    model.tree(index), classes, None, self.device_
                )
                for index, ((cls, parameters), seed) in enumerate(
                    zip(self._recipes, model.seeds, strict=True)
                )
            ]
            self._parts = [member._model for member in members]
            self._members = members
        return self._members

    @estimators_.setter
    def estimators_(self, members: list[Tree]) -> None:
        self._members = members

    @estimators_.deleter
    def estimators_(self) -> None:
        self._forget("_model", "_encodings", "_members", "_parts")

    def to_sklearn(self) -> Any:
        """A copy of this fitted forest as scikit-learn's own class, which needs no woodlot."""
        plain = super().to_sklearn()
        plain.estimator_ = plain.estimator
        plain.estimators_ = [member.to_sklearn() for member in self.estimators_]
        return plain

    def __len__(self) -> int:
        """The number of trees."""
        return len(self._members) if "_members" in self.__dict__ else self._fitted().trees

    def __iter__(self) -> Iterator[Tree]:
        """The trees."""
        return iter(self.estimators_)

    def __sklearn_is_fitted__(self) -> bool:
        """Answers without building the lazy attributes."""
        return len(self._members) > 0 if "_members" in self.__dict__ else "_model" in self.__dict__

    def __getstate__(self) -> dict[str, Any]:
        """Holds the model, from which the members can be made again."""
        fitted = self.__sklearn_is_fitted__() and self._fitted()
        derived = ("_members", "_parts") if fitted else ("_members", "_parts", "_model")
        return {k: v for k, v in super().__getstate__().items() if k not in derived}

    def _fitted(self) -> _core.Model:
        if "_members" in self.__dict__ and len(self._members) > 0:
            parts = [getattr(member, "_model", None) for member in self._members]
            if parts != self.__dict__.get("_parts"):
                self._follow(list(self._members))
        return super()._fitted()

    def _follow(self, members: list[Any]) -> None:
        for member in members:
            if not isinstance(member, Tree):
                raise TypeError(
                    f"estimators_ can hold only woodlot's trees, not {type(member)}; to mix in "
                    "others, edit to_sklearn()"
                )
            if member._encodings is not None and not member._encodings.keeps_numbers:
                raise ValueError(
                    "a tree in estimators_ cannot have column encodings of its own; fit it on the "
                    "forest's encode(X)"
                )
        parts = [member._fitted() for member in members]
        self._model = self.__dict__.get("_model", parts[0]).with_trees_of(parts)
        self._recipes = [(type(member), member.get_params()) for member in members]
        self.__dict__.setdefault("device_", members[0].device_)
        self._parts = parts

    def _recipe(self) -> Recipe:
        names = (*self.estimator_params, "skip_constant_features")
        return self._member, {name: getattr(self, name) for name in names if name != "random_state"}

    def _adopt(
        self, model: _core.Model, classes: list[NDArray[Any]], names: Any, device: str
    ) -> Self:
        self._forget("_members", "_parts")
        self.estimator_ = self.estimator
        self._recipes = [self._recipe()] * model.trees
        return super()._adopt(model, classes, names, device)
