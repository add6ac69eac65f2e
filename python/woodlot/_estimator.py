"""What all eight estimators share: the fitted model, and the way to the core and back."""

import inspect
from collections.abc import Callable
from copy import deepcopy
from numbers import Integral, Real
from typing import Any, ClassVar, Self, TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils import _align_api_if_sparse
from sklearn.utils._param_validation import Hidden, Interval, StrOptions
from sklearn.utils.validation import _check_feature_names

from woodlot import _core, _dlpack, _frames
from woodlot._features import Features, read_features, refuse_lazy
from woodlot._targets import Floats, Target
from woodlot._training import Placement

_NEW_PARAMETERS = {
    "device": "auto",
    "launch": "auto",
    "memory_limit": None,
    "skip_constant_features": False,
}
_NEW_DOCS = """

    `device` is "auto", "cpu", "cuda" or "cuda:N". With `launch="device"` a GPU launches its own
    kernels, where "auto" leaves that to the "host". `memory_limit` is the most GPU memory that a
    call may take, in bytes or as text such as "2GiB". With `skip_constant_features`, only features
    that vary within a node count towards `max_features`.

"""


class Estimator(BaseEstimator):
    """Stands before a scikit-learn class, and replaces all of it that trains or predicts."""

    _original: ClassVar[Any]
    """The scikit-learn class that this one replaces."""
    _model: _core.Model
    _encodings: _core.Encodings | None = None
    """The model's, kept here so that they are read and checked only once."""
    _phases: list[tuple[str, float]]
    """Where the last fit's seconds went."""

    device: str
    launch: str
    memory_limit: float | str | None
    skip_constant_features: bool
    device_: str
    n_features_in_: int
    n_outputs_: int
    feature_names_in_: NDArray[np.object_]

    def fingerprint(self) -> str:
        """A hex digest of every split and leaf. It leaves out labels and column encodings."""
        return self._fitted().fingerprint()

    def encode(self, X: Any) -> Any:
        """`X` as the trees see it, for `to_sklearn()`, SHAP and other tools that take only numbers.

        A data frame gives a float32 array, with codes for text, ranks for dates and times, and NaN
        for missing values. An array is taken as already encoded.
        """
        x = self._rows(X)[1]
        return x.astype(np.float32, copy=False) if isinstance(x, np.ndarray) else X

    @property
    def feature_importances_(self) -> Floats:
        """Each feature's share of the fall in impurity."""
        return self._fitted().feature_importances()

    def to_sklearn(self) -> Any:
        """A copy of this fitted model as scikit-learn's own class, which needs no woodlot."""
        self._fitted()
        return deepcopy(self._shell())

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
        if routing := state.pop("_metadata_request", None):
            state["_requests"] = routing._serialize()
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Restores the attributes, and any requests for metadata."""
        self.__dict__.update(state)
        if "_model" in state:
            self._encodings = self._model.encodings()
        if requests := self.__dict__.pop("_requests", None):
            self._metadata_request = self._get_metadata_request()
            for method, aliases in requests.items():
                getattr(self._metadata_request, method).requests.update(aliases)

    def _shell(self) -> Any:
        """scikit-learn's class, with these parameters and all fitted attributes but the trees."""
        names = self._original._get_param_names()
        plain = self._original(**{name: getattr(self, name) for name in names})
        fitted = [name for name in self.__dict__ if name.endswith("_") and name != "device_"]
        vars(plain).update({name: getattr(self, name) for name in fitted})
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

    def _target(self, y: NDArray[Any], x: Features) -> Target:
        target = self._encode_target(y)
        if len(y) != x.shape[0]:
            raise ValueError(
                f"Number of labels={len(y)} does not match number of samples={x.shape[0]}"
            )
        return target

    def _adopt(
        self, model: _core.Model, classes: list[NDArray[Any]], names: Any, device: str
    ) -> Self:
        """Sets every fitted attribute. A fit that fails before this leaves the earlier model."""
        self._model, self._encodings, self.device_ = model, model.encodings(), device
        self.n_features_in_, self.n_outputs_ = model.features, model.outputs
        if names is None:
            self._forget("feature_names_in_")
        else:
            self.feature_names_in_ = names
        return self

    def _training_rows(
        self, X: Any, earlier: _core.Encodings | None = None
    ) -> tuple[Features, _core.Encodings | None]:
        """`X` for a fit, and its encodings. Trees that join others keep their `earlier` ones."""
        x: Features
        if not _frames.needs_encoding(X, earlier):
            x, encodings = read_features(X, "csc", self), earlier
        elif earlier is None:
            x, encodings = _frames.learn(X, self._threads())
        else:
            x, encodings = _frames.encode(X, earlier, self._threads()), earlier
        return x, None if encodings is None or encodings.keeps_numbers else encodings

    def _rows(self, X: Any, check_names: bool = True) -> tuple[_core.Model, Features]:
        """The model, and `X` checked against it."""
        model = self._fitted()
        refuse_lazy(X)
        if check_names and (type(X) is not np.ndarray or "feature_names_in_" in self.__dict__):
            _check_feature_names(self, X, reset=False)
        is_raw = _frames.needs_encoding(X, self._encodings)
        x = X if is_raw else read_features(X, "csr", self)
        self._check_width(x.shape[1])
        return model, _frames.encode(X, self._encodings, self._threads()) if is_raw else x

    def _check_width(self, features: int) -> None:
        if features != self._model.features:
            raise ValueError(
                f"X has {features} features, but {type(self).__name__} is expecting "
                f"{self._model.features} features as input."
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
        return _core.apply(model, x, self._options()).astype(np.intp).reshape(-1, model.trees)

    def _paths(self, X: Any, check_names: bool = True) -> tuple[Any, NDArray[np.intp]]:
        """The nodes that each row passes, and the column at which each tree starts."""
        parts = _core.decision_paths(*self._rows(X, check_names), self._options())
        offsets, nodes, roots = (part.view(np.intp) for part in parts)
        # liblinear, libsvm and others refuse 64-bit indices.
        index = np.int32 if max(len(nodes), roots[-1]) < 1 << 31 else np.intp
        places = nodes.astype(index, copy=False), offsets.astype(index, copy=False)
        passed = csr_array((np.ones_like(nodes), *places), (len(offsets) - 1, roots[-1]))
        return _align_api_if_sparse(passed), roots


E = TypeVar("E", bound=type[Estimator])


def replaces(original: Any) -> Callable[[E], E]:
    """Gives a class the parameters, defaults and checks of `original`, and woodlot's own."""
    signature = inspect.signature(original.__init__)
    new = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default)
        for name, default in _NEW_PARAMETERS.items()
    ]

    def decorate(cls: E) -> E:
        shared = inspect.unwrap(cls.__init__)

        def __init__(self: Estimator, *args: Any, **parameters: Any) -> None:
            for name, default in _NEW_PARAMETERS.items():
                setattr(self, name, parameters.pop(name, default))
            shared(self, *args, **parameters)

        # scikit-learn reads an estimator's parameters from this signature.
        whole = signature.replace(parameters=[*signature.parameters.values(), *new])
        vars(__init__).update(__signature__=whole, __wrapped__=shared)
        cls.__init__ = __init__  # type: ignore[assignment]
        cls.__module__, cls._original = "woodlot", original
        cls.__doc__ = (
            f"{cls.__doc__}{_NEW_DOCS}    The original's documentation: {original.__doc__}"
        )
        checks = original._parameter_constraints
        cls._parameter_constraints = checks | {
            "criterion": [check for check in checks["criterion"] if not isinstance(check, Hidden)],
            "random_state": ["random_state", Hidden(Interval(Integral, 0, 2**64, closed="left"))],
            "device": [str],
            "launch": [StrOptions({"auto", "host", "device"})],
            "memory_limit": [Interval(Real, 1, None, closed="left"), str, None],
            "skip_constant_features": ["boolean"],
        }
        return cls

    return decorate
