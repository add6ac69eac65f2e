"""Every private name of scikit-learn's that woodlot uses, so that a new release is one edit."""

from typing import Any

from sklearn.base import _fit_context as fit_context
from sklearn.ensemble._bootstrap import _get_n_samples_bootstrap as bootstrap_size
from sklearn.tree._tree import NODE_DTYPE, Tree
from sklearn.utils import _align_api_if_sparse as as_configured_sparse
from sklearn.utils import _safe_indexing as safe_indexing
from sklearn.utils._param_validation import Hidden, Interval, StrOptions
from sklearn.utils.validation import _check_feature_names as check_feature_names
from sklearn.utils.validation import _check_sample_weight as check_sample_weight
from sklearn.utils.validation import _get_feature_names as get_feature_names

__all__ = [
    "NODE_DTYPE",
    "Hidden",
    "Interval",
    "StrOptions",
    "Tree",
    "as_configured_sparse",
    "bootstrap_size",
    "check_feature_names",
    "check_sample_weight",
    "fit_context",
    "get_feature_names",
    "partial_dependence_modules",
    "safe_indexing",
]


def partial_dependence_modules() -> tuple[Any, Any]:
    """The one that makes its grid, and the one that plots it."""
    from sklearn.inspection import _partial_dependence
    from sklearn.inspection._plot import partial_dependence

    return _partial_dependence, partial_dependence
