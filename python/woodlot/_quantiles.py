"""The forest that also predicts quantiles and intervals."""

from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn import ensemble

from woodlot import _core, _dlpack, _trees
from woodlot._estimator import replaces
from woodlot._forests import Forest
from woodlot._tasks import Regressor
from woodlot._training import Trainer, Training


@replaces(ensemble.RandomForestRegressor)
class RandomForestQuantileRegressor(Forest, Regressor, ensemble.RandomForestRegressor):
    """A `RandomForestRegressor` of one target that also predicts its quantiles, and intervals."""

    _member = _trees.DecisionTreeRegressor
    _quantiles: tuple[_core.Model, _core.Quantiles | None]
    """Those that a model keeps, once they are read."""

    def predict(self, X: Any, quantiles: ArrayLike | None = None) -> Any:
        """Each row's mean, or else its `quantiles`: one number from 0 to 1, or a list of them."""
        if quantiles is None:
            return super().predict(X)
        shares, own = np.asarray(quantiles), self._view()
        if shares.dtype.kind not in "iuf" or shares.ndim > 1:
            raise ValueError(
                f"quantiles must be one or more numbers from 0 to 1, not {quantiles!r}"
            )
        model, x = own._rows(X)
        values = own._quantiles_of(model).predict(x, shares.ravel().tolist(), own._options())
        return _dlpack.like(X, values.reshape(-1, *shares.shape))

    def predict_interval(self, X: Any, coverage: float = 0.9) -> Any:
        """A low and a high column, between which a share `coverage` of new targets lie."""
        if not isinstance(coverage, Real):
            raise ValueError(f"coverage must be a number such as 0.9, not {coverage!r}")
        own = self._view()
        model, x = own._rows(X)
        ends = own._quantiles_of(model).predict_interval(x, coverage, own._options())
        return _dlpack.like(X, ends.reshape(-1, 2))

    def __sklearn_tags__(self) -> Any:
        """It takes one target."""
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = False
        return tags

    def __getstate__(self) -> dict[str, Any]:
        """The model keeps the quantiles."""
        return {k: v for k, v in super().__getstate__().items() if k != "_quantiles"}

    def _quantiles_of(self, model: _core.Model) -> _core.Quantiles:
        if vars(self).get("_quantiles", [None])[0] is not model:
            self._quantiles = model, _core.Quantiles.of(model)
        if (quantiles := self._quantiles[1]) is None:
            raise ValueError("quantiles belong to the trees of a fit, and estimators_ was edited")
        return quantiles

    def _read_y(self, y: Any) -> NDArray[Any]:
        checked = super()._read_y(y)
        if checked.size > len(checked):
            raise ValueError(f"y should be a 1d array, got {checked.shape}; fit a forest for each")
        return checked

    def _train(self, trainer: Trainer) -> None:
        if not isinstance(trainer, Training):
            raise TypeError("a RandomForestQuantileRegressor is fitted in one process, not by Dask")
        earlier = self._earlier()
        if earlier is not None and not trainer.has_grown(earlier, self._placement()):
            raise ValueError(
                "warm_start needs a bootstrap, and the rows, order and weights of the earlier fit, "
                "since quantiles come from the rows of every tree"
            )
        super()._train(trainer)
        quantiles = _core.Quantiles(self._model, trainer.to_predict(), self._options())
        self._model = quantiles.to_model()
        self._quantiles = self._model, quantiles
