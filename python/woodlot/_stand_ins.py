"""The classes that `woodlot.patch` puts under scikit-learn's names.

Each is a subclass of woodlot's estimator, for a program that believes it has scikit-learn's. What
woodlot refuses goes to the original, and so do a pickle and a model whose nodes were edited.
"""

import copy
import copyreg
import inspect
import re
import warnings
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, wraps
from typing import Any, Self

import numpy as np
from sklearn.utils import check_array

from woodlot import _dlpack, _frames, _sklearn, _summary
from woodlot._categories import chosen
from woodlot._estimator import Estimator
from woodlot._likeness import Exact, LikeOriginal

_is_in_fit = ContextVar("is_in_fit", default=False)
_NOT_ABOUT_X = {"device", "launch", "memory_limit", "skip_constant_features", "subsample"}
_TEMPORAL = ("date", "time", "duration")
# These read the nodes, and so must follow edits to them.
_READERS = (
    *("apply", "decision_function", "decision_path", "predict", "predict_log_proba"),
    *("predict_proba", "score", "staged_decision_function", "staged_predict"),
    "staged_predict_proba",
)


class StandIn(Estimator):
    """What a stand-in does otherwise than woodlot's estimator."""

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Has woodlot's own only once they are set, so that the rest suit any class."""
        told = {name: getattr(self, name) for name in sorted(self._told())}
        return {**super().get_params(deep), **told}

    def set_params(self, **parameters: Any) -> Self:
        """Takes woodlot's own too."""
        for name in self._additions().keys() & parameters:
            setattr(self, name, parameters.pop(name))
        super().set_params(**parameters)
        return self

    @property
    def feature_importances_(self) -> Any:
        """Each feature's share of the fall in impurity."""
        if self._is_edited():
            return self._as_original().feature_importances_
        return super().feature_importances_

    def __reduce_ex__(self, _: Any) -> Any:
        """A fitted one becomes the original. Any other is found again by its public name."""
        try:
            if self._reads_columns() and self._encodings is not None:
                raise ValueError("woodlot encodes its columns")
            if self.__sklearn_is_fitted__() and hasattr(self, "max_bins") and self.warm_start:
                raise ValueError("scikit-learn cannot warm-start from woodlot's bins")
            plain = self._as_original()
        except ValueError as error:
            warnings.warn(f"this pickle will need woodlot, since {error}", stacklevel=2)
            return _new(type(self).__bases__[-1], self.__getstate__())
        is_fitted = self.__sklearn_is_fitted__()
        return _new(self._original if is_fitted else type(self), plain.__getstate__())

    def __getstate__(self) -> dict[str, Any]:
        return {name: own for name, own in super().__getstate__().items() if name != "_lent"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Also takes the state of an unfitted original."""
        if _sklearn.take_version(state := dict(state)):
            state |= vars(type(self)(**{k: state[k] for k in _sklearn.defaults(self._original)}))
        super().__setstate__(state)

    def __copy__(self) -> Any:
        return self._as_original() if self._is_edited() else self._with(self.__getstate__())

    def __deepcopy__(self, memo: dict[int, Any]) -> Any:
        if self._is_edited():
            return copy.deepcopy(self._as_original(), memo)
        return self._with(copy.deepcopy(self.__getstate__(), memo))

    def _adopt(self, *args: Any, **kwargs: Any) -> Self:
        self._forget("_lent")
        return super()._adopt(*args, **kwargs)

    def _is_edited(self) -> bool:
        """Whether the program has changed the nodes, which only scikit-learn can follow."""
        return False

    def _exported(self) -> Any:
        """`to_sklearn()`, with any edits."""
        return self.to_sklearn()

    def _become(self, plain: Any) -> None:
        self.__class__, self.__dict__ = self._original, vars(plain)

    def _with(self, state: dict[str, Any]) -> Self:
        new = object.__new__(type(self))
        new.__setstate__(state)
        return new

    def _additions(self) -> dict[str, Any]:
        """The defaults of the parameters that the original lacks."""
        ours, theirs = map(_sklearn.defaults, (type(self).__bases__[-1], self._original))
        return {name: default for name, default in ours.items() if name not in theirs}

    def _told(self) -> set[str]:
        """Those of woodlot's own parameters that are set."""
        additions = self._additions().items()
        return {name for name, own in additions if not _is_default(getattr(self, name), own)}

    def _reads_columns(self) -> bool:
        """Whether it was told how to read X, and so must get X as it is."""
        return bool(self._told() - _NOT_ABOUT_X)

    def _as_original(self, with_trees: bool = True) -> Any:
        """The same estimator in scikit-learn, with any attributes that the program gave it."""
        parameters = {name: getattr(self, name) for name in _sklearn.defaults(self._original)}
        is_fitted = with_trees and self.__sklearn_is_fitted__()
        plain = self._exported() if is_fitted else self._original(**parameters)
        own = {*vars(plain), *self._additions()}
        for name, value in vars(self).items():
            is_users = not (name in own or name.startswith("_") or name.endswith("_"))
            if is_users or name in _sklearn.SETTINGS:
                vars(plain)[name] = value
        return plain

    def _fit_here_or_there(self, method: str, X: Any, *args: Any, **kwargs: Any) -> Self:
        """Fits in woodlot. Where that refuses, this becomes the original, and is fitted as one."""
        fit, name = getattr(super(), method), type(self).__name__
        if _is_in_fit.get():
            return fit(X, *args, **kwargs)  # type: ignore[no-any-return]
        keeps_trees = getattr(self, "warm_start", False)
        with _fitting():
            try:
                _check_exports(type(self).__bases__[-1])
                if keeps_trees and self._is_edited():
                    raise ValueError("a warm start of edited trees")
                rows = X if self._reads_columns() else self._as_numbers(X)
                fit(rows, *args, **kwargs)
            except (ValueError, TypeError) as error:
                if self._told():  # The original would ignore the parameters that are woodlot's own.
                    raise
                reason = re.split(r";|\n| must be an? ", str(error))[0]
            else:
                if rows is not X and (names := _frames.feature_names(X)) is not None:
                    self.feature_names_in_ = names
                _summary.record(name, f"woodlot, on {self.device_}")
                return self
            plain = self._as_original(keeps_trees)
            getattr(plain, method)(X, *args, **kwargs)
        self._become(plain)
        _summary.record(name, f"scikit-learn, as woodlot refused: {reason}")
        return self

    def _as_numbers(self, X: Any) -> Any:
        """`X` as scikit-learn reads it, so that a pickle gives the same answers for the same X."""
        if _dlpack.gpu_of(X) is not None:
            return X
        library = _frames.library_of(X)
        dtypes = X.schema.types if library == "pyarrow" else X.dtypes if library else ()
        kinds = str([*dtypes, getattr(X, "dtype", None)]).lower()
        if any(word in kinds for word in _TEMPORAL):
            raise ValueError("dates or times as numbers")
        labels = _frames.names_of(X, library) if library else None
        categorical = chosen(self.categorical_features, X, library, labels)
        if categorical and np.asarray(X).dtype.kind not in "biuf":
            raise ValueError("categories of text, for which it cannot write scikit-learn's pickle")
        dtype = [np.float64, np.float32] if self._TAKES_FLOAT64 else np.float32
        rows = check_array(X, accept_sparse=True, dtype=dtype, ensure_all_finite=False)
        if not categorical:
            return rows
        columns = rows[:, categorical].T
        if (
            any(len(np.unique(own)) > _sklearn.BITS for own in columns)
            or (abs(columns) >= 2**24).any()
        ):
            raise ValueError("categories too many or too large for scikit-learn's pickle")
        return X


class _TreeStandIn(StandIn):
    """A tree whose `tree_` may be edited, as scikit-learn's may."""

    _lent: tuple[Any, int]
    """The `Tree` that the program has, and its checksum at that time."""

    @property
    def tree_(self) -> Any:
        """The nodes. Once they are changed, scikit-learn predicts with them."""
        if self._fitted().has_subsets:
            return super().tree_
        if "_lent" not in vars(self):
            tree = self.to_sklearn().tree_
            self._lent = tree, _checksum(tree)
        return self._lent[0]

    @tree_.setter
    def tree_(self, tree: Any) -> None:
        plain = self._as_original()
        plain.tree_ = tree
        self._become(plain)

    def _is_edited(self) -> bool:
        return "_lent" in vars(self) and _checksum(self._lent[0]) != self._lent[1]

    def _exported(self) -> Any:
        plain = self.to_sklearn()
        if "_lent" in vars(self):
            plain.tree_ = self._lent[0]
        return plain


class _ForestStandIn(StandIn):
    """A forest whose `estimators_` may be edited, or joined by scikit-learn's trees."""

    def _is_edited(self) -> bool:
        members = vars(self).get("_members", ())
        return any(not isinstance(own, Estimator) or _is_edited(own) for own in members)

    def _exported(self) -> Any:
        if not self._is_edited():
            return self.to_sklearn()
        with self._view()._staged() as unedited:
            unedited._forget("_members", "_parts")
        plain = unedited.to_sklearn()
        plain.estimators_ = [
            own._as_original() if isinstance(own, StandIn) else own for own in self._members
        ]
        return plain


class _BoosterStandIn(StandIn):
    """An exact booster whose `estimators_` may be edited, as scikit-learn's may."""

    _lent: tuple[Any, list[int]]
    """The trees that the program has, and their checksums at that time."""

    @property
    def estimators_(self) -> Any:
        """The trees of each round. Once they are changed, scikit-learn predicts with them."""
        if self._fitted().has_subsets:
            return super().estimators_
        if "_lent" not in vars(self):
            trees = self.to_sklearn().estimators_
            self._lent = trees, [_checksum(own.tree_) for own in trees.flat]
        return self._lent[0]

    @estimators_.setter
    def estimators_(self, trees: Any) -> None:
        plain = self._as_original()
        plain.estimators_ = trees
        self._become(plain)

    def _is_edited(self) -> bool:
        trees, checksums = vars(self).get("_lent", (np.empty(0), []))
        return bool([_checksum(own.tree_) for own in trees.flat] != checksums)

    def _exported(self) -> Any:
        plain = self.to_sklearn()
        if "_lent" in vars(self):
            plain.estimators_ = self._lent[0]
        return plain


def _is_edited(estimator: Any) -> bool:
    """Whether it is a stand-in whose nodes the program has changed."""
    return isinstance(estimator, StandIn) and estimator._is_edited()


def _checksum(tree: Any) -> int:
    nodes, values = _sklearn.arrays_of(tree)
    return zlib.crc32(values.data, zlib.crc32(nodes.view(np.uint8).data))


def _is_default(value: Any, default: Any) -> bool:
    return type(value) is type(default) and bool(value == default)


def _new(cls: type, state: dict[str, Any]) -> Any:
    return copyreg._reconstructor, (cls, object, None), state  # type: ignore[attr-defined]


@contextmanager
def _fitting() -> Iterator[None]:
    token = _is_in_fit.set(True)
    try:
        yield
    finally:
        _is_in_fit.reset(token)


@cache
def _check_exports(ours: Any) -> None:
    """A newer scikit-learn may be one for which woodlot cannot write pickles."""
    if _sklearn.IS_NEWER:
        ours(device="cpu").fit([[0], [1]], [0, 1]).to_sklearn()


def _init_of(ours: Any) -> Callable[..., None]:
    """It takes woodlot's parameters too, but its signature is the original's."""

    def __init__(self: StandIn, *args: Any, **parameters: Any) -> None:
        ours.__init__(self, *args, **parameters)

    vars(__init__).update(__signature__=inspect.signature(ours._original.__init__))
    return __init__


def _with_fallback(method: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(method)
    def fit(self: StandIn, X: Any, *args: Any, **kwargs: Any) -> Any:
        return self._fit_here_or_there(method.__name__, X, *args, **kwargs)

    return fit


def _following_edits(method: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(method)
    def read(self: StandIn, *args: Any, **kwargs: Any) -> Any:
        if not self._is_edited():
            return method(self, *args, **kwargs)
        self._become(self._as_original())
        return getattr(self, method.__name__)(*args, **kwargs)

    return read


def _give_subclasses(member: Any, original: Any) -> None:
    """A subclass of a forest runs its own code, and that grows `member`s, one at a time."""
    init = original.__init__

    @wraps(init)
    def __init__(self: Any, *args: Any, **kwargs: Any) -> None:
        init(self, *args, **kwargs)
        if type(self) is not original and not isinstance(self, Estimator):
            self.estimator = member()

    original.__init__ = __init__


def _note_fits_of(original: Any, method: Callable[..., Any]) -> None:
    """Adds to the summary the fits that no stand-in sees."""

    @wraps(method)
    def fit(self: Any, *args: Any, **kwargs: Any) -> Any:
        fitted = method(self, *args, **kwargs)
        if not _is_in_fit.get():
            reason = (
                "the estimator is its own: part of its ensemble, or from a pickle"
                if type(self) is original
                else "it is a subclass"
            )
            _summary.record(type(self).__name__, f"scikit-learn, as {reason}")
        return fitted

    original.fit = fit


def for_worker(estimator: Any, arrive: Callable[[str], Any]) -> Any:
    """Between processes an estimator stays woodlot's, where a pickle makes it scikit-learn's."""
    if not isinstance(estimator, StandIn) or estimator._is_edited():
        return estimator.__reduce_ex__(4)
    return arrive, (type(estimator).__name__,), estimator.__getstate__()


def stand_ins(modules: dict[Any, str]) -> dict[str, Any]:
    """By name, a stand-in for each of woodlot's classes, to be put in the module given for it."""
    made: dict[str, Any] = {}
    for original, fit in [(ours._original, ours._original.fit) for ours in modules]:
        _note_fits_of(original, fit)
    for ours in modules:
        ours.__class__ = Exact
    for ours, module in modules.items():
        body = {"__module__": module, "__doc__": ours.__doc__, "__init__": _init_of(ours)}
        entries = (name for name in _sklearn.FIT_METHODS if hasattr(ours, name))
        body |= {name: _with_fallback(getattr(ours, name)) for name in entries}
        body["_original"] = ours._original
        readers = (name for name in _READERS if hasattr(ours, name))
        body |= {name: _following_edits(getattr(ours, name)) for name in readers}
        kind = (
            _ForestStandIn
            if hasattr(ours, "_member")
            else _TreeStandIn
            if hasattr(ours, "tree_")
            else _BoosterStandIn
            if hasattr(ours, "init_")
            else StandIn
        )
        made[ours.__name__] = LikeOriginal(ours.__name__, (kind, ours), body)
    for cls in made.values():
        if member := getattr(cls, "_member", None):
            cls._member = made[member.__name__]
            _give_subclasses(cls._member, cls._original)
    return made
