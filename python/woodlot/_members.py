"""A forest's `estimators_`: made on first use, and followed when the user edits them."""

from collections.abc import Callable, Iterator
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from woodlot import _core, _sklearn
from woodlot._draws import Bootstrap, TreeSeed
from woodlot._ensembles import ManyTrees
from woodlot._frames import column_name, plain_encodings
from woodlot._targets import Floats
from woodlot._trees import Tree

Recipe = tuple[Callable[..., Tree], dict[str, Any]]
"""A member's class, and its parameters at the time it was grown."""


class Ensemble(ManyTrees):
    """Trees that each predict alone."""

    _member: ClassVar[type[Tree]]
    _recipes: list[Recipe]
    """One for each tree of the model."""
    _members: list[Tree]
    _parts: list[_core.Model]
    """What `_members` held when the model was last made to match them."""

    # What the bootstrap draws from. With the trees' seeds, these give each tree's rows again.
    _n_samples: int
    _n_samples_bootstrap: int | None
    _sample_weight: Floats | None

    @property
    def estimators_(self) -> list[Tree]:
        """The trees. They share the forest's nodes, and the forest follows edits to this list."""
        own = self._view()
        if "_members" not in own.__dict__:
            members = own._make_members()
            own._parts = [member._model for member in members]
            own._members = members
        return own._members

    @estimators_.setter
    def estimators_(self, members: list[Tree]) -> None:
        try:
            for member in members if "_model" in self.__dict__ else ():
                if isinstance(member, Tree):
                    self._check_member(member)
        except ValueError:
            # `+=` has already added them to the list.
            if members is self.__dict__.get("_members"):
                members[:] = [own for own in members if getattr(own, "_model", None) in self._parts]
            raise
        self._members = members

    @estimators_.deleter
    def estimators_(self) -> None:
        self._forget("_model", "_encodings", "_members", "_parts")

    def _make_members(self) -> list[Tree]:
        model, bootstrap, forest = self._fitted(), self._bootstrap(), self._origin()
        # As in scikit-learn, a member knows a class by its position in the forest's.
        classes = [np.arange(count, dtype=np.float64) for count in model.classes]
        placed = {name: getattr(self, name) for name in ("device", "launch", "memory_limit")}
        members = []
        for index, ((cls, parameters), seed) in enumerate(
            zip(self._recipes, model.seeds, strict=True)
        ):
            state = TreeSeed(seed, bootstrap) if self.bootstrap else seed
            member = cls(**parameters | placed | {"random_state": state})
            member._adopt(model.tree(index), classes, None, self.device_)
            member._encodings, member._forest = self._encodings, forest
            members.append(member)
        return members

    def _bootstrap(self) -> Bootstrap | None:
        """What every tree drew from, if they drew and that is known."""
        if self.__dict__.get("_n_samples_bootstrap") is None:
            return None
        return Bootstrap(self._n_samples, self._n_samples_bootstrap or 0, self._sample_weight)

    def _forget_bootstrap(self) -> None:
        self._forget("_n_samples", "_n_samples_bootstrap", "_sample_weight")

    def _export(self, categories: _sklearn.Categories) -> Any:
        plain = super()._export(categories)
        plain.estimator_ = plain.estimator
        plain.estimators_ = [member._export(categories) for member in self.estimators_]
        for member in plain.estimators_:
            _sklearn.complete(member, categories, is_member=True)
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
        if "_model" not in self.__dict__:
            self._keep_encodings(members[0]._encodings)
        for member in members:
            self._check_member(member)
        parts = [member._fitted() for member in members]
        model = self.__dict__.get("_model", parts[0]).with_trees_of(parts)
        bootstrap, states = self._bootstrap(), [member.random_state for member in members]
        if bootstrap and not all(
            bootstrap.equals(getattr(own, "bootstrap", None)) for own in states
        ):
            self._forget_bootstrap()
        self._recipes = [
            (type(member), member._known_parameters() | {"random_state": None})
            for member in members
        ]
        self.__dict__.setdefault("is_categorical_", members[0].is_categorical_)
        self.__dict__.setdefault("device_", members[0].device_)
        self._model, self._parts = self._with_encodings(model), parts

    def _check_member(self, member: Tree) -> None:
        """Refuses a tree to which the forest's features or classes would mean something else."""
        (names, classes), (its_names, its_classes) = (
            self._origin(),
            member._forest or member._origin(),
        )
        positions = [list(range(len(own))) for own in classes]
        if names is not None and its_names not in (None, names):
            raise ValueError(
                f"a tree in estimators_ was fitted on the columns {its_names}, not {names}"
            )
        if (
            classes
            and its_classes
            and its_classes != classes
            and (member._forest or its_classes != positions)
        ):
            raise ValueError(f"a tree in estimators_ has the classes {its_classes}, not {classes}")
        # A tree with no encodings was fitted on numbers, such as the forest's encode(X).
        if member._encodings is not None and member._encodings is not self._encodings:
            encodings = self._encodings or plain_encodings(member.n_features_in_)
            if (feature := encodings.first_difference(member._encodings)) is not None:
                raise ValueError(
                    f"a tree in estimators_ has other categories, units or derived features in "
                    f"{column_name(feature, names)} than the forest; fit both on the same rows and "
                    "targets, or give both frames numbers and the same ordered categories"
                )

    def _recipe(self) -> Recipe:
        names = (_sklearn.PARAMETERS.keys() & self.estimator_params) - {"random_state"}
        own = {name: getattr(self, name) for name in (*sorted(names), "skip_constant_features")}
        return self._member, own | {"categorical_features": self.is_categorical_}

    def _adopt(
        self, model: _core.Model, classes: list[NDArray[Any]], names: Any, device: str
    ) -> Self:
        self._forget("_members", "_parts")
        self.estimator_ = self.estimator
        super()._adopt(model, classes, names, device)
        self._recipes = [self._recipe()] * model.trees
        return self
