"""The four single trees."""

from typing import Any, ClassVar, Self, Unpack

import numpy as np
from numpy.typing import NDArray
from sklearn import tree as sklearn_trees
from sklearn.base import clone
from sklearn.utils import Bunch, metadata_routing

from woodlot import _categories, _core, _dlpack, _frames, _nodes
from woodlot._derived import derive
from woodlot._draws import TreeSeed
from woodlot._estimator import Estimator, replaces
from woodlot._features import check_size
from woodlot._parameters import TreeParameters, drawn_features, to_core
from woodlot._sklearn import BITS, Categories, checks_parameters, without_requests
from woodlot._targets import names_of, read_weights, read_y, with_class_weights
from woodlot._tasks import Classifier, Regressor
from woodlot._training import Problem, Training


@without_requests
class Tree(Estimator):
    """One tree. `check_input=False` skips only the check of feature names."""

    __metadata_request__predict: ClassVar = {"check_input": metadata_routing.UNUSED}

    max_features_: int
    _tree: Any
    _forest: tuple[list[str] | None, list[list[Any]]] | None = None
    """The feature names and the classes of the forest that it is from, if it is from one."""

    def __init__(self, **parameters: Unpack[TreeParameters]) -> None:
        super().__init__(**parameters)

    @checks_parameters
    def fit(self, X: Any, y: Any, sample_weight: Any = None, check_input: bool = True) -> Self:
        """Grows the tree. Rows of weight zero are left out."""
        return self._fit(X, y, sample_weight)

    def predict(self, X: Any, check_input: bool = True) -> Any:
        """The class or value of each row's leaf."""
        return self._predict(X, check_input)

    def apply(self, X: Any, check_input: bool = True) -> Any:
        """The number of each row's leaf in `tree_`."""
        return _dlpack.like(X, self._leaves(X, check_input)[:, 0])

    def decision_path(self, X: Any, check_input: bool = True) -> Any:
        """A sparse matrix that marks the nodes that each row passes."""
        return self._paths(X, check_input)[0]

    def cost_complexity_pruning_path(self, X: Any, y: Any, sample_weight: Any = None) -> Bunch:
        """The `ccp_alphas` at which the unpruned tree loses a branch, and its `impurities` then."""
        whole = clone(self).set_params(ccp_alpha=0.0).fit(X, y, sample_weight=sample_weight)
        alphas, impurities = whole._model.pruning_path()
        return Bunch(ccp_alphas=alphas, impurities=impurities)

    @property
    def tree_(self) -> Any:
        """A read-only copy of the nodes as scikit-learn's `Tree`, made on first use."""
        own = self._view()
        if "_tree" not in own.__dict__:
            model, counts = own._fitted(), {}
            if own.is_categorical_ is not None:
                known = _categories.code_counts(own._encodings)
                features = np.flatnonzero(own.is_categorical_).tolist()
                counts = {feature: known.get(feature, BITS) for feature in features}
            own._tree = _nodes.read_only_tree(model, counts)
        return own._tree

    @tree_.setter
    def tree_(self, _: Any) -> None:
        raise AttributeError(_nodes.READ_ONLY)

    def _export(self, categories: Categories) -> Any:
        plain = super()._export(categories)
        plain.tree_ = _nodes.exported_tree(self._model, categories)
        if isinstance(self.random_state, TreeSeed):
            # NumPy refuses such a seed, so no tool can mistake the rows that it draws for ours.
            plain.random_state = int(self.random_state) + 2**32
        return plain

    def _fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        check_input: bool = True,
        missing_values_in_feature_mask: Any = None,
        categorical_counts: Any = None,
    ) -> Self:
        """The entry by which scikit-learn's ensembles grow a tree.

        They also set `categorical_features`, so the counts of categories tell nothing more.
        """
        return self._learn(self._read(X, y, sample_weight))

    def _read(self, X: Any, y: Any, sample_weight: Any) -> Training:
        check_size(X, 1)
        names, learned = _frames.feature_names(X), self._training_rows(X)
        x, encodings, missing_left, categorical, is_open = learned
        target = self._target(read_y(y, self), names_of(y), x)
        weights = with_class_weights(read_weights(sample_weight, target), self.class_weight, target)
        problem = Problem(x.shape[1], names, encodings, target, weights, missing_left, categorical)
        training = Training(problem, x)
        if not is_open:
            return training
        return derive(self, training, self.splitter, self.monotonic_cst, is_forest=False)

    def _learn(self, training: Training) -> Self:
        params = to_core(self, problem := training.problem, self.splitter, None)
        model, device, phases = training.grow(params, self._placement())
        with self._staged() as new:
            new._adopt(problem.described(model), problem.target.classes, problem.names, device)
            new._phases = phases
        return self

    def _names(self) -> list[str] | None:
        return super()._names() if self._forest is None else self._forest[0]

    def _check_names(self, X: Any) -> None:
        """A forest's tree takes an array, or a frame with the forest's columns."""
        library, names = _frames.library_of(X), self._names()
        if self._forest is None or names is None:
            super()._check_names(X)
        elif library and all(isinstance(name, str) for name in _frames.names_of(X, library)):
            raise ValueError(
                f"X must have the columns of this tree's forest, in order: {names[:20]}"
            )

    def _adopt(
        self, model: _core.Model, classes: list[NDArray[Any]], names: Any, device: str
    ) -> Self:
        super()._adopt(model, classes, names, device)
        self._forget("_tree", "_forest")
        self.max_features_ = drawn_features(self.max_features, model.features)
        if classes:
            self.n_classes_ = (
                np.array(model.classes, np.intp) if len(classes) > 1 else np.intp(*model.classes)
            )
        return self


@replaces(sklearn_trees.DecisionTreeClassifier)
class DecisionTreeClassifier(Tree, Classifier, sklearn_trees.DecisionTreeClassifier):
    """scikit-learn's `DecisionTreeClassifier`, with a few more parameters."""

    def predict_proba(self, X: Any, check_input: bool = True) -> Any:
        """Each class's share of the weight in each row's leaf; for several outputs, a list."""
        return self._predict_proba(X, check_input)


@replaces(sklearn_trees.DecisionTreeRegressor)
class DecisionTreeRegressor(Tree, Regressor, sklearn_trees.DecisionTreeRegressor):
    """scikit-learn's `DecisionTreeRegressor`, with a few more parameters."""


@replaces(sklearn_trees.ExtraTreeClassifier)
class ExtraTreeClassifier(DecisionTreeClassifier, sklearn_trees.ExtraTreeClassifier):
    """scikit-learn's `ExtraTreeClassifier`, with a few more parameters."""


@replaces(sklearn_trees.ExtraTreeRegressor)
class ExtraTreeRegressor(DecisionTreeRegressor, sklearn_trees.ExtraTreeRegressor):
    """scikit-learn's `ExtraTreeRegressor`, with a few more parameters."""
