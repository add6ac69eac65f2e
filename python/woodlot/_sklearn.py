"""What differs between scikit-learn's releases, and every private name that woodlot takes from it.

A release is known by what it has, and not by its number, so that a newer one works as far as it
is alike. Nothing here changes a model: a seed gives the same one under every release.
"""

import inspect
import warnings
from collections.abc import Callable, Iterable
from functools import cache, wraps
from importlib import import_module
from itertools import groupby
from numbers import Integral, Real
from typing import Any, TypeAlias, TypeVar, cast

import numpy as np
import sklearn
from numpy.typing import NDArray
from scipy.sparse import csr_matrix
from sklearn.base import BaseEstimator
from sklearn.utils import _safe_indexing, check_array
from sklearn.utils._param_validation import Hidden, Interval, StrOptions
from sklearn.utils.validation import _check_monotonic_cst, validate_data

Categories: TypeAlias = dict[int, NDArray[np.float32]]
"""For each categorical feature, the rising values that the bits of a subset stand for."""
C = TypeVar("C", bound=type)
F = TypeVar("F", bound=Callable[..., Any])

_NEWEST = (1, 10)
_RELEASE = f"scikit-learn {sklearn.__version__}"
IS_NEWER = tuple(map(int, sklearn.__version__.split(".")[:2])) > _NEWEST


def _private(module: str, name: str, default: Any = None) -> Any:
    try:
        return getattr(import_module(f"sklearn.{module}"), name, default)
    except ImportError:
        return default


Tree: Any = _private("tree._tree", "Tree", object)
_NODE: Any = _private("tree._tree", "NODE_DTYPE", np.dtype([]))
HAS_BITSETS = "left_cat_bitset" in _NODE.names
BITS = 256
"""The most categories in a bitset."""
BITSET_ARRAY = "_left_cat_bitset"
_LEAF, _THRESHOLD, _BITSET, _HASHED = -1, 0, 1, 2

_VALIDATION = "model_selection._validation"
_HISTOGRAMS = "ensemble._hist_gradient_boosting"
_PREDICTOR_FIELDS = {
    *("value", "count", "feature_idx", "num_threshold", "missing_go_to_left", "left", "right"),
    *("gain", "depth", "is_leaf", "bin_threshold", "is_categorical", "bitset_idx"),
}

FIT_METHODS = ("fit", "_fit")
"""The second is the entry by which ensembles grow a tree."""
TAKES_ANY_TREE = ("sklearn.ensemble._bagging",)
"""The modules that use their default tree only as they would use the user's."""
SETTINGS = ("_metadata_request", "_sklearn_output_config")
"""What an estimator keeps of its `set_..._request` and `set_output`."""

# The names of the losses that a histogram booster also takes as objects.
_LOSSES = {
    "HalfSquaredError": "squared_error",
    "AbsoluteError": "absolute_error",
    "PinballLoss": "quantile",
    "HalfPoissonLoss": "poisson",
    "HalfGammaLoss": "gamma",
    "HalfBinomialLoss": "log_loss",
    "HalfMultinomialLoss": "log_loss",
    "ExponentialLoss": "exponential",
}

# The parameters that woodlot honours, each with the words that it may be.
PARAMETERS: dict[str, tuple[str, ...] | None] = {
    "alpha": (),
    "bootstrap": (),
    "categorical_features": ("from_dtype",),
    "ccp_alpha": (),
    "class_weight": ("balanced", "balanced_subsample"),
    "criterion": None,  # The core knows these.
    "early_stopping": ("auto",),
    "init": ("zero",),
    "interaction_cst": ("pairwise", "no_interactions"),
    "l2_regularization": (),
    "learning_rate": (),
    "loss": (*dict.fromkeys(_LOSSES.values()), "huber"),
    "max_bins": (),
    "max_depth": (),
    "max_features": ("sqrt", "log2"),
    "max_iter": (),
    "max_leaf_nodes": (),
    "max_samples": (),
    "min_impurity_decrease": (),
    "min_samples_leaf": (),
    "min_samples_split": (),
    "min_weight_fraction_leaf": (),
    "monotonic_cst": (),
    "n_estimators": (),
    "n_iter_no_change": (),
    "n_jobs": (),
    "oob_score": (),
    "quantile": (),
    "random_state": (),
    "scoring": None,  # scikit-learn runs these itself.
    "splitter": ("best", "random"),
    "subsample": (),
    "tol": (),
    "validation_fraction": (),
    "verbose": (),
    "warm_start": (),
}


@cache
def defaults(cls: Any) -> dict[str, Any]:
    """The parameters of a class."""
    return {name: own.default for name, own in inspect.signature(cls).parameters.items()}


def unhonoured(estimator: Any, original: Any) -> str | None:
    """A parameter that only a newer `original` knows, or knows with this value, if one is set."""
    for name, default in defaults(original).items():
        value, words = getattr(estimator, name, default), PARAMETERS.get(name)
        if name not in PARAMETERS:
            is_known = value is default or (type(value) is type(default) and value == default)
        else:
            is_known = words is None or not isinstance(value, str) or value in words
        if not is_known:
            return f"{name}={value!r}"
    return None


def check_parameters(estimator: Any) -> None:
    """Raises scikit-learn's errors for bad values, and refuses what woodlot would ignore."""
    if not sklearn.get_config().get("skip_parameter_validation"):
        estimator._validate_params()
    if given := unhonoured(estimator, estimator._original):
        raise ValueError(
            f"woodlot cannot honour {given} of {_RELEASE}; leave it out, or use scikit-learn's "
            f"own {estimator._original.__name__}"
        )


def checks_parameters(fit: F) -> F:
    """Has `fit` begin with `check_parameters`."""

    @wraps(fit)
    def checked(self: Any, *args: Any, **kwargs: Any) -> Any:
        check_parameters(self)
        return fit(self, *args, **kwargs)

    return cast(F, checked)


def constrain(cls: Any, original: Any, criteria: Iterable[str]) -> None:
    """Gives `cls` checks under which what one release takes, every release takes."""
    criteria = {*criteria, "log_loss" if hasattr(original, "predict_proba") else "friedman_mse"}
    if "learning_rate" in defaults(original):
        criteria = {"squared_error", "friedman_mse", "deprecated"}
    ours = {
        "criterion": [StrOptions(criteria)],
        "subsample": [Interval(Real, 0, 1, closed="right")],
        "categorical_features": ["array-like", StrOptions({"from_dtype"}), None],
        "random_state": ["random_state", Hidden(Interval(Integral, 0, 2**64, closed="left"))],
        "device": [str],
        "launch": [StrOptions({"auto", "host", "device"})],
        "memory_limit": [Interval(Real, 1, None, closed="left"), str, None],
        "skip_constant_features": ["boolean"],
        "na_values": [str, Real, list, tuple, set, np.ndarray, None],
        "decimal": [StrOptions({"point", "comma"}), dict, None],
        "date_order": [StrOptions({"day-first", "month-first", "year-first"}), dict, None],
        "first_year": [Interval(Integral, 1000, 9900, closed="both"), dict, None],
        "column_types": [dict, None],
        "max_samples": [Interval(Real, 0, None, closed="neither"), None],
    }
    names = inspect.signature(cls).parameters
    cls._parameter_constraints = getattr(original, "_parameter_constraints", {}) | {
        name: own for name, own in ours.items() if name in names
    }


def warn_of_criterion(booster: Any) -> None:
    """From 1.9 on, scikit-learn does."""
    if defaults(booster._original).get("criterion") == "deprecated" != booster.criterion:
        warnings.warn(
            "The parameter `criterion` is deprecated and has no effect; leave it out",
            FutureWarning,
            stacklevel=4,
        )


def name_of_loss(loss: Any) -> tuple[str, float | None]:
    """The name of one of scikit-learn's loss objects, and its quantile if it has one."""
    kind = type(loss).__name__
    if kind not in _LOSSES or type(loss) is not _private("_loss.loss", kind):
        raise ValueError(f"woodlot has no loss like {kind}; it has {', '.join(_LOSSES)}")
    return _LOSSES[kind], loss.closs.quantile if kind == "PinballLoss" else None


def monotonic_array(booster: Any, columns: int, names: Any) -> Any:
    """`monotonic_cst`, which may be a dict by name, as an array or `None`."""
    if booster.monotonic_cst is None:
        return None
    named = {} if names is None else {"feature_names_in_": names}
    as_fitted = type(type(booster).__name__, (), {"n_features_in_": columns, **named})
    return _check_monotonic_cst(as_fitted(), booster.monotonic_cst)


def core_criterion(criterion: str) -> str:
    """From 1.9 on, scikit-learn itself reads "friedman_mse" so."""
    return "squared_error" if criterion == "friedman_mse" else criterion


def opened(state: dict[str, Any], original: Any) -> dict[str, Any]:
    """A pickle's `state`, with the parameters that this release's constructor would have set."""
    checks = getattr(original, "_parameter_constraints", {}).get("criterion", ())
    keeps_name = any("friedman_mse" in getattr(own, "options", ()) for own in checks)
    if state.get("criterion") == "friedman_mse" and not keeps_name:
        state = state | {"criterion": "squared_error"}
    return defaults(original) | state


def take_version(state: dict[str, Any]) -> bool:
    """Whether scikit-learn's own class gave this `state`. It takes the mark of that out."""
    return state.pop("_sklearn_version", None) is not None


def without_requests(cls: C) -> C:
    """Drops what a mixin declared about metadata, once that has kept it from getting setters.

    scikit-learn's own classes declare the same, and in 1.6 a second time is an error.
    """
    for name in [name for name in vars(cls) if "__metadata_request__" in name]:
        delattr(cls, name)
    return cls


def requests_of(state: dict[str, Any]) -> dict[str, Any] | None:
    """Takes an estimator's requests for metadata out of its `state`, as plain dicts."""
    routing = state.pop("_metadata_request", None)
    return routing._serialize() if routing else None


def restore_requests(estimator: Any, requests: dict[str, Any]) -> None:
    """Undoes `requests_of`."""
    estimator._metadata_request = estimator._get_metadata_request()
    for method, aliases in requests.items():
        getattr(estimator._metadata_request, method).requests.update(aliases)


def feature_names(X: Any) -> Any:
    """What scikit-learn would make `feature_names_in_`, or `None`."""
    if type(X) is np.ndarray:
        return None
    validate_data(holder := BaseEstimator(), X, skip_check_array=True, ensure_2d=False)
    return getattr(holder, "feature_names_in_", None)


def check_feature_names(estimator: Any, X: Any) -> None:
    """scikit-learn's own errors and warnings for columns other than those of the fit."""
    validate_data(estimator, X, reset=False, skip_check_array=True, ensure_2d=False)


def column_of(X: Any, feature: int) -> NDArray[Any]:
    """One column of an array or a frame."""
    return np.asarray(_safe_indexing(X, feature, axis=1))


def rows_of(given: Any, rows: NDArray[Any]) -> Any:
    """Some rows of an array, a frame or a list, or `None` of `None`."""
    return None if given is None else _safe_indexing(given, rows)


def as_configured_sparse(array: Any) -> Any:
    """A CSR array, or the matrix that scikit-learn gives unless it is told otherwise."""
    return array if sklearn.get_config().get("sparse_interface") == "sparray" else csr_matrix(array)


def _cannot_export(what: str, cause: str) -> ValueError:
    return ValueError(
        f"woodlot cannot make {what} for {_RELEASE}, as {cause}; it knows the releases up to "
        f"{_NEWEST[0]}.{_NEWEST[1]}. The estimator itself still fits, predicts, saves and loads"
    )


def new_tree(
    kind: Any,
    fields: dict[str, Any],
    values: NDArray[np.float64],
    depth: int,
    widths: NDArray[np.intp],
    counts: NDArray[np.intp],
    bitsets: dict[int, NDArray[np.bool_]],
) -> Any:
    """A `Tree` of this `kind`. A node whose threshold is NaN is a subset split.

    `widths` are each output's classes, and `counts` each feature's categories or -1. `bitsets`
    marks, for the subset splits that it has, the categories that go left.
    """
    what, nodes = "tree_ or to_sklearn()", np.zeros(len(values), _NODE)
    if HAS_BITSETS:
        splits = np.where(np.isnan(fields["threshold"]), _BITSET, _THRESHOLD)
        fields = fields | {"split_kind": np.where(fields["left_child"] < 0, _LEAF, splits)}
    if odd := (set(_NODE.names) ^ set(fields)) - {"left_cat_bitset"}:
        raise _cannot_export(what, f"its nodes differ in the fields {sorted(odd)}")
    try:
        for name, column in fields.items():
            nodes[name] = column
        for node, goes_left in bitsets.items():
            bits = np.packbits(np.pad(goes_left, (0, BITS - len(goes_left))), bitorder="little")
            nodes["left_cat_bitset"][node] = bits.view("<u4")
        tree = kind(len(counts), widths, len(widths), *[counts] * HAS_BITSETS)
        state = {"max_depth": depth, "node_count": len(nodes), "nodes": nodes, "values": values}
        Tree.__setstate__(tree, state)
    except (TypeError, ValueError, KeyError) as error:
        raise _cannot_export(what, f"its Tree is made in another way ({error!r})") from error
    return tree


def arrays_of(tree: Any) -> tuple[NDArray[Any], NDArray[np.float64]]:
    """The nodes and the values of a `Tree`, not copied."""
    state = tree.__getstate__()
    return state["nodes"], state["values"]


def tree_recipe(tree: Any) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """The arguments and the state from which a `Tree` with bitsets is made again."""
    arguments = (tree.n_features, tree.n_classes, tree.n_outputs, tree._n_categories)
    return arguments, Tree.__getstate__(tree)


def category_counts(features: int, categories: Categories) -> NDArray[np.intp]:
    """For each feature its number of categories, or -1."""
    counts = np.full(features, -1, np.intp)
    counts[list(categories)] = list(map(len, categories.values()))
    return counts


def check_holds(categories: Categories) -> None:
    """Refuses to export subset splits that this release would get wrong."""
    if categories and not HAS_BITSETS:
        raise ValueError(
            f"this model has subset splits, which {_RELEASE} cannot hold; install scikit-learn "
            "1.10, or fit without categorical_features"
        )
    for feature, values in categories.items():
        if len(values) > BITS:
            raise ValueError(
                f"this model's subset splits name {len(values)} categories of feature {feature}, "
                f"and scikit-learn holds at most {BITS}; fit without categorical_features"
            )


def complete(plain: Any, categories: Categories, is_member: bool) -> None:
    """Gives an exported estimator the rest of what this release's own `fit` would have.

    A forest turns categories into the codes of bitsets, and so its members do not.
    """
    del plain.is_categorical_
    if HAS_BITSETS:
        counts = category_counts(plain.n_features_in_, categories)
        plain.is_categorical_ = counts >= 0 if categories else None
        plain._categorical_counts = counts if categories else None
        plain._preprocessor = plain._categorical_encoder = None
        if categories and not is_member:
            plain._preprocessor = _preprocessor(categories, plain.is_categorical_)
            plain._categorical_encoder = plain._preprocessor.named_transformers_["categorical"][-1]
    if IS_NEWER and (lacking := _fitted_attributes(plain.__class__) - set(vars(plain))):
        raise _cannot_export("to_sklearn()", f"its estimators also have {sorted(lacking)}")


def _preprocessor(categories: Categories, is_categorical: NDArray[np.bool_]) -> Any:
    codes = _codes([categories[feature] for feature in sorted(categories)])
    steps = [("categorical", codes, is_categorical), ("numerical", _numbers(), ~is_categorical)]
    return _by_column(steps, len(is_categorical))


def in_place_codes(categories: Categories, features: int) -> Any:
    """A histogram booster's preprocessor, if it needs one. No column changes its place."""
    steps = []
    for is_category, run in groupby(range(features), categories.__contains__):
        columns = list(run)
        known = [categories[at] for at in columns if is_category]
        step = _codes(known, np.float64) if is_category else _numbers(np.float64)
        steps.append((str(columns[0]), step, columns))
    return _by_column(steps, features) if categories else None


def _numbers(dtype: Any = np.float32) -> Any:
    from sklearn.preprocessing import FunctionTransformer

    return FunctionTransformer(check_array, kw_args={"dtype": dtype, "ensure_all_finite": False})


def _codes(categories: list[NDArray[np.float32]], dtype: Any = np.float32) -> Any:
    """Takes numbers only. A value that no split names becomes NaN, and goes where it should."""
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OrdinalEncoder

    unknown = {"handle_unknown": "use_encoded_value", "unknown_value": np.nan}
    codes = OrdinalEncoder(categories=categories, dtype=dtype, **unknown)
    return make_pipeline(_numbers(), codes)


def _by_column(steps: list[Any], features: int) -> Any:
    from sklearn.compose import ColumnTransformer

    row = np.zeros((1, features), np.float32)
    return ColumnTransformer(steps).set_output(transform="default").fit(row)


def parts_of_histogram_booster(plain: Any) -> tuple[list[float], list[tuple[Any, Any]]]:
    """The baseline of scikit-learn's own, and the nodes and bitsets of each of its trees."""
    # An export of woodlot's hides its subset splits from tools that read only thresholds.
    bare = [getattr(own, "_plain", own) for trees in plain._predictors for own in trees]
    trees = [(own.nodes, own.raw_left_cat_bitsets) for own in bare]
    return plain._baseline_prediction.ravel().tolist(), trees


def features_of(plain: Any, X: Any) -> Any:
    """`X` with the codes that scikit-learn's own model has for its categories."""
    if not np.any(getattr(plain, "is_categorical_", None)):
        check_feature_names(plain, X)
        return X
    return plain._preprocess_X(X, reset=False)[:, np.argsort(columns_of(plain))]


def columns_of(plain: Any) -> NDArray[np.intp]:
    """The column of each of its features. A histogram booster moves the categorical ones."""
    columns = np.arange(plain.n_features_in_)
    if hasattr(plain, "_bin_mapper") and plain.is_categorical_ is not None:
        moved = np.argsort(plain._bin_mapper.is_categorical_, kind="stable")
        columns[moved] = np.argsort(plain.is_categorical_, kind="stable")
    return columns


def left_codes(tree: Any, plain: Any) -> dict[int, NDArray[np.bool_]]:
    """For each subset split of a `Tree` of the estimator `plain`, whether each code goes left."""
    if not HAS_BITSETS:
        return {}
    nodes, found = Tree.__getstate__(tree)["nodes"], {}
    for at in np.flatnonzero(nodes["split_kind"] > _THRESHOLD).tolist():
        kind, words = nodes["split_kind"][at], nodes["left_cat_bitset"][at]
        if kind == _BITSET:
            found[at] = bits_of(words)
        elif kind == _HASHED:
            # The lowest bit of Wellons' lowbias32 mix, of the code and the node's seed.
            mixed = np.arange(plain._categorical_counts[nodes["feature"][at]], dtype=np.uint32)
            mixed ^= words[0]
            for shift, factor in (16, 0x7FEB352D), (15, 0x846CA68B), (16, 1):
                mixed = (mixed ^ mixed >> shift) * np.uint32(factor)
            found[at] = mixed % 2 == 1
        else:
            raise ValueError(f"woodlot does not know the kind {kind} of split of {_RELEASE}")
    return found


def bits_of(words: NDArray[np.uint32]) -> NDArray[np.bool_]:
    """Whether a bitset has each code."""
    return np.unpackbits(words.astype("<u4").view(np.uint8), bitorder="little").view(np.bool_)


def first_scores(plain: Any) -> list[float]:
    """Those of scikit-learn's own exact booster, whose `init_` gives all rows the same."""
    row = np.zeros((1, plain.n_features_in_), np.float32)
    with warnings.catch_warnings(action="ignore"):  # The row has no names.
        return list(map(float, plain._raw_predict_init(row).ravel()))


def new_predictor_nodes(count: int) -> NDArray[Any]:
    """Zeroed nodes of a histogram booster's tree."""
    dtype = _private(f"{_HISTOGRAMS}.common", "PREDICTOR_RECORD_DTYPE", np.dtype([]))
    if odd := set(dtype.names) ^ _PREDICTOR_FIELDS:
        raise _cannot_export("a booster's trees", f"its nodes differ in the fields {sorted(odd)}")
    return np.zeros(count, dtype)


def new_predictor(nodes: NDArray[Any], bitsets: NDArray[np.uint32]) -> Any:
    """A histogram booster's tree, in which a category's bin is its code."""
    return _private(f"{_HISTOGRAMS}.predictor", "TreePredictor")(nodes, bitsets, bitsets)


def new_bin_mapper(thresholds: list[NDArray[np.float64]], categorical: list[int]) -> Any:
    """A fitted one. The `thresholds` of a categorical feature are its codes."""
    mapper = _private(f"{_HISTOGRAMS}.binning", "_BinMapper")(n_bins=BITS)
    mapper.is_categorical_ = np.isin(np.arange(len(thresholds)), categorical).astype(np.uint8)
    mapper.bin_thresholds_, mapper.missing_values_bin_idx_ = thresholds, BITS - 1
    counts = np.array(list(map(len, thresholds)), np.uint32)
    mapper.n_bins_non_missing_ = counts + 1 - mapper.is_categorical_
    return mapper


@cache
def _fitted_attributes(original: Any) -> set[str]:
    """Those that an export must have, found by a fit on two rows."""
    of_bootstrap = {"_n_samples", "_n_samples_bootstrap", "_sample_weight"}
    return set(vars(original().fit([[0], [1]], [0, 1]))) - of_bootstrap


def wrap_partial_dependence(
    wrap_grid: Callable[[Any], Any], deciles: Callable[[Any, Any], Any]
) -> None:
    """Wraps the steps that take a column's percentiles, as far as this release has them.

    `deciles` takes a column and the shares, and gives `None` to leave it to scikit-learn.
    """
    module, plot = "inspection._partial_dependence", "inspection._plot.partial_dependence"

    def wrap(module: str, name: str, wrapper: Callable[[Any], Any]) -> None:
        if original := _private(module, name):
            setattr(import_module(f"sklearn.{module}"), name, wraps(original)(wrapper(original)))

    def of_column(original: Any) -> Any:
        return lambda column, prob: _first(deciles(column, prob), lambda: original(column, prob))

    def of_table(original: Any) -> Any:
        return lambda X, feature, shares: _first(
            deciles(column_of(X, feature), shares), lambda: original(X, feature, shares)
        )

    known = ["X", "percentiles", "is_categorical", "grid_resolution", "custom_values"]
    if list(defaults(_private(module, "_grid_from_X", object))) in (known, known[:-1]):
        wrap(module, "_grid_from_X", wrap_grid)
        wrap(plot, "mquantiles", of_column)
        wrap(plot, "_nanquantile", of_table)


def _first(value: Any, otherwise: Callable[[], Any]) -> Any:
    return otherwise() if value is None else value


def is_made_scorer(scorer: Any) -> bool:
    """Whether it is from `make_scorer`, and so sees only predictions."""
    return type(scorer) is _private("metrics._scorer", "_Scorer")


def params_of_rows(X: Any, params: dict[str, Any], rows: NDArray[Any]) -> dict[str, Any]:
    """Arguments such as weights, for some of the rows of `X`."""
    return dict(_private("utils.validation", "_check_method_params")(X, params, rows))


def score(estimator: Any, X: Any, y: Any, scorer: Any, params: Any, error_score: Any) -> Any:
    """With the checks and warnings of scikit-learn's searches."""
    return _private(_VALIDATION, "_score")(estimator, X, y, scorer, params, error_score)


def report_failures(outcomes: list[dict[str, Any]], error_score: Any) -> None:
    """Warns of the fits that failed, or raises if all did, and gives them each of the scores."""
    _private(_VALIDATION, "_warn_or_raise_about_fit_failures")(outcomes, error_score)
    _private(_VALIDATION, "_insert_error_scores")(outcomes, error_score)


def routed_by_search(search: Any, params: dict[str, Any]) -> list[dict[str, Any]] | None:
    """The arguments of a search's fits, splitter and scorer; `None` if it has callbacks."""
    search._validate_params()
    routed = search._get_routed_params_for_fit(params)
    parts = [routed.estimator.fit, routed.splitter.split, routed.scorer.score]
    return None if getattr(search, "_skl_callbacks", None) else parts


def scorer_of_search(search: Any) -> Any:
    """One scorer, which gives a dict if there are several."""
    return search._get_scorers()[0]


def attributes_of_search(
    search: Any, scorer: Any, candidates: list[dict[str, Any]], outcomes: list[dict[str, Any]]
) -> dict[str, Any]:
    """What a search's `fit` sets before it refits."""
    splits, first = len(outcomes) // len(candidates), outcomes[0]["test_scores"]
    if has_several := isinstance(first, dict):
        search._check_refit_for_multimetric(first)
    results = search._format_results(candidates, splits, outcomes)
    found = {"cv_results_": results, "n_splits_": splits, "multimetric_": has_several}
    found["scorer_"] = getattr(scorer, "_scorers", scorer)
    if search.refit or not has_several:
        metric = search.refit if has_several else "score"
        best = search._select_best_index(search.refit, metric, results)
        found |= {"best_index_": best, "best_params_": candidates[best]}
        if not callable(search.refit):
            found["best_score_"] = results[f"mean_test_{metric}"][best]
    return found
