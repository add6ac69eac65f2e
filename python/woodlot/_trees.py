"""The four single trees."""

from typing import Any, ClassVar, Self, Unpack

import numpy as np
from numpy.typing import NDArray
from sklearn import tree as sklearn_trees
from sklearn.base import _fit_context, clone
from sklearn.utils import Bunch, metadata_routing
from sklearn.utils.validation import _get_feature_names

from woodlot import _core, _dlpack
from woodlot._estimator import Estimator, replaces
from woodlot._features import check_size
from woodlot._nodes import sklearn_tree
from woodlot._parameters import TreeParameters, drawn_features, to_core
from woodlot._targets import read_weights, read_y, with_class_weights
from woodlot._tasks import Classifier, Regressor
from woodlot._training import Lesson


class Tree(Estimator):
    """One tree. `check_input=False` skips only the check of feature names."""

    __metadata_request__predict: ClassVar = {"check_input": metadata_routing.UNUSED}

    max_features_: int

    def __init__(self, **parameters: Unpack[TreeParameters]) -> None:
        super().__init__(**parameters)

    @_fit_context(prefer_skip_nested_validation=True)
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
        """A copy of the nodes as scikit-learn's `Tree`, made on first use."""
        if "_tree" not in self.__dict__:
            self._tree = sklearn_tree(self._fitted())
        return self._tree

    @tree_.setter
    def tree_(self, _: Any) -> None:
        raise AttributeError("tree_ is a copy of the model; to edit a tree, edit to_sklearn()")

    def to_sklearn(self) -> Any:
        """A copy of this fitted tree as scikit-learn's own class, which needs no woodlot."""
        plain = super().to_sklearn()
        plain.tree_ = sklearn_tree(self._model)
        return plain

    def _fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        check_input: bool = True,
        missing_values_in_feature_mask: Any = None,
    ) -> Self:
        """The entry by which scikit-learn's ensembles grow a tree."""
        check_size(X, 1)
        names, (x, encodings) = _get_feature_names(X), self._training_rows(X)
        target = self._target(read_y(y, self), x)
        weights = with_class_weights(read_weights(sample_weight, target), self.class_weight, target)
        lesson = Lesson(x.shape[1], names, encodings, target, weights)
        params = to_core(self, lesson, self.splitter, None)
        model, device, self._phases = _core.fit(x, target.y, weights, params, self._options())
        return self._adopt(model.with_encodings(encodings), target.classes, names, device)

    def _adopt(
        self, model: _core.Model, classes: list[NDArray[Any]], names: Any, device: str
    ) -> Self:
        super()._adopt(model, classes, names, device)
        self._forget("_tree")
        self.max_features_ = drawn_features(self.max_features, model.features)
        if classes:
            self.n_classes_ = (
                np.array(model.classes, np.intp) if len(classes) > 1 else np.intp(*model.classes)
            )
        return self


@replaces(sklearn_trees.DecisionTreeClassifier)
class DecisionTreeClassifier(Tree, Classifier, sklearn_trees.DecisionTreeClassifier):
    """scikit-learn's `DecisionTreeClassifier`, with four more parameters."""

    def predict_proba(self, X: Any, check_input: bool = True) -> Any:
        """Each class's share of the weight in each row's leaf; for several outputs, a list."""
        return self._predict_proba(X, check_input)


@replaces(sklearn_trees.DecisionTreeRegressor)
class DecisionTreeRegressor(Tree, Regressor, sklearn_trees.DecisionTreeRegressor):
    """scikit-learn's `DecisionTreeRegressor`, with four more parameters."""


@replaces(sklearn_trees.ExtraTreeClassifier)
class ExtraTreeClassifier(DecisionTreeClassifier, sklearn_trees.ExtraTreeClassifier):
    """scikit-learn's `ExtraTreeClassifier`, with four more parameters."""


@replaces(sklearn_trees.ExtraTreeRegressor)
class ExtraTreeRegressor(DecisionTreeRegressor, sklearn_trees.ExtraTreeRegressor):
    """scikit-learn's `ExtraTreeRegressor`, with four more parameters."""
