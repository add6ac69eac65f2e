"""What all estimators share: the fitted model, and the way to the core and back."""

import inspect
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from typing import Any, ClassVar, Self, TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from woodlot import _categories, _core, _dlpack, _frames, _grid, _nodes, _sklearn
from woodlot._features import Exact, Features, read_features, refuse_lazy
from woodlot._frames import Float64Reading, Learned, Reading
from woodlot._targets import Floats, Target
from woodlot._training import Placement

_NEW_PARAMETERS = {
    "categorical_features": None,
    "device": "auto",
    "launch": "auto",
    "memory_limit": None,
    "skip_constant_features": False,
    **Reading()._asdict(),
}
_NEW_DOCS = {
    "subsample": "`subsample` is the share of the rows that each round draws to learn from.",
    "categorical_features": """`categorical_features` names the features that are split by subsets
    of their categories: with a mask, indices, names, or "from_dtype" for a data frame's categorical
    columns.""",
    "device": """`device` is "auto", "cpu", "cuda" or "cuda:N". `memory_limit` is the most GPU
    memory that a call may take, in bytes or as text such as "2GiB".""",
    "launch": """With `launch="device"` a GPU launches its own kernels, where "auto" leaves that to
    the "host". With `skip_constant_features`, only features that vary within a node count towards
    `max_features`.""",
    "na_values": """Five more settle how a data frame's columns are read. `na_values` are words or
    numbers that mean a missing value. `decimal` is "point" or "comma". `date_order` is "day-first",
    "month-first" or "year-first". `first_year` is the earliest year that two digits stand for. Each
    of those three may also be a dict by column. `column_types` maps columns to "number", "boolean",
    "text", "date" or "time".""",
}
_ROUNDED = (
    "some splits part whole numbers or times that float32 merges, and scikit-learn's copy rounds X "
    "to float32, so its predictions differ there; subtract a starting value from such columns"
)


class Estimator(BaseEstimator):
    """Stands before a scikit-learn class, and replaces all of it that trains or predicts."""

    _original: ClassVar[Any]
    """The scikit-learn class that this one replaces."""
    _TAKES_FLOAT64: ClassVar[bool] = False
    """Whether that class leaves float64 features as they are."""
    _model: _core.Model
    _encodings: _core.Encodings | None = None
    """The model's, kept here so that they are read and checked only once."""
    _phases: list[tuple[str, float]]
    """Where the last fit's seconds went."""

    device: str
    memory_limit: float | str | None
    # The defaults here serve the estimators, and the pickles, that lack these.
    launch: str = "auto"
    skip_constant_features: bool = False
    categorical_features: Any = None
    na_values: Any = None
    decimal: Any = None
    date_order: Any = None
    first_year: Any = None
    column_types: Any = None
    device_: str
    is_categorical_: NDArray[np.bool_] | None
    n_features_in_: int
    n_outputs_: int
    feature_names_in_: NDArray[np.object_]

    def fingerprint(self) -> str:
        """A hex digest of every split and leaf. It leaves out labels and column encodings."""
        return self._fitted().fingerprint()

    def encode(self, X: Any) -> Any:
        """`X` as the trees see it, for `to_sklearn()`, SHAP and other tools that take only numbers.

        The result has codes for text, counts for dates and times, and NaN for missing values. A
        forest's derived features follow the columns of `X`. It is float32, unless a split parts two
        values that only float64 tells apart.
        """
        model, x = self._rows(X)
        if isinstance(x, Exact):
            x = x.as_float64() if model.is_wide else x.cells
        if not isinstance(x, np.ndarray):
            return X
        return np.asarray(x, np.float64 if model.is_wide else np.float32, None if x is X else "C")

    def encoded_names(self) -> list[str]:
        """A name for each column of `encode(X)`, such as "day", "town" and "day: weekday"."""
        own = self._view()
        own._fitted()
        names = own._names() or [f"x{column}" for column in range(own._columns())]
        return names if own._encodings is None else own._encodings.names(names)

    @property
    def feature_importances_(self) -> Floats:
        """Each column's share of the fall in impurity, with that of its derived features."""
        own = self._view()
        shares = own._fitted().feature_importances()
        if own._encodings is None:
            return shares
        return np.bincount(own._encodings.sources(), shares).astype(np.float64)

    def to_sklearn(self, *, encodings: bool = False) -> Any:
        """A copy of this fitted model as scikit-learn's own class, which needs no woodlot.

        With `encodings`, it is the last step of a `Pipeline` that takes the fit's pandas frame,
        text and dates included.
        """
        own = self._view()
        if not encodings:
            return own._plain()
        from woodlot._pipeline import with_encodings

        known = own._encodings or _frames.plain_encodings(own._fitted().features)
        mask = own.is_categorical_
        categorical = [] if mask is None else np.flatnonzero(mask).tolist()
        known.check_exportable(categorical, own._names() or [])
        return with_encodings(own._plain(), known, own._names())

    def _plain(self) -> Any:
        categories = _nodes.exported_categories(self._fitted(), self.is_categorical_)
        plain = self._export(categories)
        _sklearn.complete(plain, categories, is_member=False)
        return plain

    def __sklearn_is_fitted__(self) -> bool:
        """Answers without building the lazy attributes."""
        return "_model" in self.__dict__

    def __sklearn_tags__(self) -> Any:
        """Every splitter takes NaN."""
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        """Leaves out what can be rebuilt, and with it every object of scikit-learn's."""
        derived = ("_encodings", "_phases", "_tree")
        state = {k: v for k, v in self.__dict__.items() if k not in derived}
        if "_model" in state:
            state["_model"] = self._with_encodings(state["_model"])
        if requests := _sklearn.requests_of(state):
            state["_requests"] = requests
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Restores the attributes, and any requests for metadata."""
        self.__dict__.update(_sklearn.opened(state, self._original))
        if "_model" in state:
            self.__dict__.setdefault("is_categorical_", None)
            self._keep_encodings(self._model.encodings())
        if requests := self.__dict__.pop("_requests", None):
            _sklearn.restore_requests(self, requests)

    def _with_encodings(self, model: _core.Model) -> _core.Model:
        """A forest's trees share its encodings, and get a copy only when they leave the process."""
        lacks_them = self._encodings is not None and not model.has_encodings
        return model.with_columns(self._encodings, []) if lacks_them else model

    def _keep_encodings(self, encodings: _core.Encodings | None) -> None:
        self._encodings = None if encodings is None or encodings.are_plain else encodings
        if self._encodings is not None and self._encodings.has_dates:
            _grid.allow_dates()

    def _view(self) -> Self:
        """This estimator as it is now. A fit on another thread does not change what it shows."""
        view = object.__new__(type(self))
        view.__dict__ = self.__dict__
        return view

    def _copy(self) -> Self:
        """One whose attributes can be set apart from this one's."""
        copy = object.__new__(type(self))
        copy.__dict__ = dict(self.__dict__)
        return copy

    @contextmanager
    def _staged(self) -> Iterator[Self]:
        """A copy to fit. If that succeeds, its attributes replace all of these at once."""
        yield (copy := self._copy())
        self.__dict__ = copy.__dict__

    def _known_parameters(self) -> dict[str, Any]:
        """All but those that only a newer scikit-learn has, which an older one would refuse."""
        newer = _sklearn.defaults(self._original).keys() - _sklearn.PARAMETERS.keys()
        return {name: own for name, own in self.get_params(False).items() if name not in newer}

    def _shell(self) -> Any:
        """scikit-learn's class, with these parameters and all fitted attributes but the trees."""
        names = _sklearn.defaults(self._original)
        plain = self._original(**{name: getattr(self, name) for name in names})
        fitted = [name for name in self.__dict__ if name.endswith("_") and name != "device_"]
        vars(plain).update({name: getattr(self, name) for name in fitted})
        return plain

    def _export(self, categories: _sklearn.Categories) -> Any:
        """A copy of the shell, with the trees. Their bitsets stand for these `categories`."""
        _categories.refuse_export(self._encodings if categories else None)
        if not self._TAKES_FLOAT64 and not getattr(self, "_forest", None) and self._model.is_wide:
            warnings.warn(_ROUNDED, stacklevel=3)
        plain = deepcopy(self._shell())
        plain.n_features_in_ = self._model.features
        if hasattr(plain, "feature_names_in_"):
            plain.feature_names_in_ = np.array(self.encoded_names(), object)
        return plain

    def _get_fitted_attr_html(self, doc_link: str = "") -> Any:
        """Leaves the lazy attributes out of a notebook's display: they cost more than a fit."""
        shell = self._shell()
        shell.device_ = getattr(self, "device_", None)
        return shell._get_fitted_attr_html(doc_link)

    def _fitted(self) -> _core.Model:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(
                f"This {type(self).__name__} instance is not fitted yet. Call 'fit' with "
                "appropriate arguments before using this estimator."
            )
        return self._model

    def _forget(self, *names: str) -> None:
        for name in names:
            self.__dict__.pop(name, None)

    def _placement(self) -> Placement:
        limit = self.memory_limit
        text = limit if limit is None or isinstance(limit, str) else str(int(limit))
        return Placement(self.device, self.launch, self._threads(), text)

    def _options(self) -> _core.Options:
        return self._placement().options()

    def _threads(self) -> int | None:
        return None

    def _encode_target(self, y: NDArray[Any]) -> Target:
        raise NotImplementedError

    def _classes(self) -> list[NDArray[Any]]:
        """The labels of each output; empty for regression."""
        classes = self.__dict__.get("classes_", [])
        return classes if isinstance(classes, list) else [classes]

    def _origin(self) -> tuple[list[str] | None, list[list[Any]]]:
        """The names of the features, and the labels of each output."""
        return self._names(), [np.asarray(own).tolist() for own in self._classes()]

    def _target(self, y: NDArray[Any], names: list[str], x: Features) -> Target:
        target = self._encode_target(y)
        target.names = names if len(names) == target.y.shape[1] else []
        if len(y) != x.shape[0]:
            raise ValueError(
                f"Number of labels={len(y)} does not match number of samples={x.shape[0]}"
            )
        return target

    def _adopt(
        self, model: _core.Model, classes: list[NDArray[Any]], names: Any, device: str
    ) -> Self:
        """Sets every fitted attribute."""
        self._model, self.device_ = model, device
        self._keep_encodings(model.encodings())
        self.n_features_in_, self.n_outputs_ = self._columns(), model.outputs
        self.is_categorical_ = _categories.mask(model, self.n_features_in_)
        if names is None:
            self._forget("feature_names_in_")
        else:
            self.feature_names_in_ = names
        return self

    def _reading(self, model: _core.Model | None = None) -> Reading:
        """For a fit, or for the predictions of a `model`."""
        keeps_float64 = self._TAKES_FLOAT64 and (model is None or model.is_wide)
        return (Float64Reading if keeps_float64 else Reading)(
            self.na_values, self.decimal, self.date_order, self.first_year, self.column_types
        )

    def _categorical(self, X: Any) -> list[int]:
        """The features of `X` that get subset splits."""
        library = _frames.library_of(X)
        labels = None if library is None else _frames.names_of(X, library)
        return _categories.chosen(self.categorical_features, X, library, labels)

    def _training_rows(self, X: Any, earlier: _core.Encodings | None = None) -> Learned:
        """`X` for a fit, and its encodings. Trees that join others keep their `earlier` ones."""
        categorical = self._categorical(X)
        if learned := _frames.learn(X, earlier, self._reading(), self._threads(), categorical):
            return learned
        x = _frames.without_sentinels(read_features(X, "csc", self, self._threads()), earlier)
        return Learned(x, earlier, [], categorical)

    def _rows(self, X: Any, check_names: bool = True) -> tuple[_core.Model, Features]:
        """The model, and `X` checked against it."""
        own = self._view()
        model, encodings, names = own._fitted(), own._encodings, own._names()
        if (library := _frames.library_of(X)) is None:
            refuse_lazy(X)
            _categories.refuse_sparse(X, own.is_categorical_ is not None)
        if check_names and (
            library is None or names is None or _frames.names_of(X, library) != names
        ):
            own._check_names(X)
        if (raw := _frames.to_encode(X, encodings, own.is_categorical_ is not None)) is None:
            if issparse(X) and X.dtype != np.float32 and model.is_wide:
                X = X.toarray()  # Sparse cells are read as float32, too coarse for these splits.
            x = read_features(X, "csr", own)
            own._check_width(x.shape[1], is_encoded=True)
            return model, _frames.without_sentinels(x, encodings)
        own._check_width(raw.shape[1], is_encoded=False)
        threads = own._threads() if raw.shape[0] > 1 else None
        return model, _frames.encode(raw, encodings, own._reading(model), threads, names)

    def _dependence(self, grid: Any, features: Any) -> Floats:
        """Partial dependence by recursion, with a row for each score."""
        own, features, x = self._view(), list(map(int, features)), np.asarray(grid)
        if own._encodings is None:
            x = x if x.dtype.kind in "iuf" else x.astype(np.float64)
            return _core.partial_dependence(own._fitted(), x, features).reshape(-1, len(grid))
        names, (encodings, with_derived) = own._names(), own._encodings.select(features)
        labels = features if names is None else [names[feature] for feature in features]
        encoded = _frames.encode(x, encodings, Float64Reading(), None, labels)
        return _core.partial_dependence(own._model, encoded, with_derived).reshape(-1, len(grid))

    def _preprocess_X(self, X: Any, *, reset: bool = False) -> Any:
        """How scikit-learn's own code gets the rows for a `tree_` with categories."""
        return self.encode(X)

    def _names(self) -> list[str] | None:
        """Those of the features, if they had any."""
        names = self.__dict__.get("feature_names_in_")
        return None if names is None else np.asarray(names).tolist()

    def _check_names(self, X: Any) -> None:
        if type(X) is np.ndarray and "feature_names_in_" not in self.__dict__:
            return
        names, given = self._names(), _frames.feature_names(X)
        if names is not None and given is not None and given.tolist() == names:
            return
        _sklearn.check_feature_names(self, X)
        # An older scikit-learn does not see the names of every library's frames.
        if names is not None and given is not None:
            raise ValueError(f"X must have the columns of the fit, in order: {names[:20]}")

    def _columns(self) -> int:
        """The number of features, without the derived ones."""
        return self._model.features if self._encodings is None else self._encodings.columns

    def _check_width(self, features: int, *, is_encoded: bool) -> None:
        width, columns = self._model.features, self._columns()
        if features != (expected := width if is_encoded else columns):
            raise ValueError(
                f"X has {features} features, but {type(self).__name__} is expecting {expected} "
                "features as input."
                + " An array of numbers must be what encode(X) gives."
                * (expected != columns)
            )

    def _host_values(self, X: Any, check_names: bool) -> Floats:
        """The model's own numbers in full precision: a column for each output, or each class."""
        model, x = self._rows(X, check_names)
        return _core.predict(model, x, self._options()).reshape(x.shape[0], -1)

    def _values(self, X: Any, shape: tuple[int, ...], check_names: bool) -> Any:
        """The model's own numbers, in `shape` for each row. For X on a GPU they stay there."""
        model, x = self._rows(X, check_names)
        shape, options = (x.shape[0], *shape), self._options()
        if isinstance(x, _core.GpuArray) and options.stays_on(x.gpu) and _dlpack.is_known(X):
            try:
                return _dlpack.like(X, _core.predict_on_gpu(model, x, shape, options))
            except MemoryError:
                # Under "auto", the call below warns and takes the CPU if it must.
                if self.device != "auto":
                    raise
        return _dlpack.like(X, _core.predict(model, x, options).reshape(shape))

    def _leaves(self, X: Any, check_names: bool = True) -> NDArray[np.intp]:
        """For each row, its leaf in each tree."""
        model, x = self._rows(X, check_names)
        return _core.apply(model, x, self._options()).reshape(-1, model.trees)

    def _paths(self, X: Any, check_names: bool = True) -> tuple[Any, NDArray[np.intp]]:
        """The nodes that each row passes, and the column at which each tree starts."""
        return _nodes.paths(*self._rows(X, check_names), self._options())


E = TypeVar("E", bound=type[Estimator])


def replaces(original: Any, without: Any = (), adding: Any = ()) -> Callable[[E], E]:
    """Gives a class the parameters, defaults and checks of `original`, and woodlot's own.

    Those are the usual ones `without` some, and `adding` others.
    """
    signature = inspect.signature(original.__init__)
    ours = {k: v for k, v in (dict(adding) | _NEW_PARAMETERS).items() if k not in without}
    added = {k: v for k, v in ours.items() if k not in signature.parameters}
    new = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default)
        for name, default in added.items()
    ]

    def decorate(cls: E) -> E:
        shared = inspect.unwrap(cls.__init__)

        def __init__(self: Estimator, *args: Any, **parameters: Any) -> None:
            for name, default in added.items():
                setattr(self, name, parameters.pop(name, default))
            shared(self, *args, **parameters)

        # scikit-learn reads an estimator's parameters from this signature.
        whole = signature.replace(parameters=[*signature.parameters.values(), *new])
        vars(__init__).update(__signature__=whole, __wrapped__=shared)
        cls.__init__ = __init__  # type: ignore[assignment]
        cls.__module__, cls._original = "woodlot", original
        news = (text for name, text in _NEW_DOCS.items() if name in ours)
        theirs = f"The original's documentation: {original.__doc__}"
        cls.__doc__ = "\n\n    ".join([str(cls.__doc__), *news, theirs])
        _sklearn.constrain(cls, original, _core.criteria(hasattr(original, "predict_proba")))
        return cls

    return decorate
