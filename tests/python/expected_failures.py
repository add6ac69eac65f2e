"""The cases of scikit-learn's suite that woodlot fails, each for a difference that is on purpose.

docs/scikit-learn.md lists the differences. A listed case that passes fails the run.
"""

import sklearn

OTHER_DRAWS = "the same seed gives other random draws"
CLOSE_VALUES = "any two distinct float32 values can be split"
EXACT_MEANS = "a leaf's mean is exact where its targets cancel"
CRITERION_OBJECTS = "Cython Criterion objects are refused"
OWN_THREADS = "n_jobs counts woodlot's own threads"
FEWER_LIMITS = "woodlot takes what this release refuses"
OWN_CODES = "woodlot has its own codes for categories, and no private encoder of scikit-learn's"
LISTED_SUBSETS = "a random subset is a list of categories of any length, and not a hash"
OTHER_WORDS = "the same error has other words"
OWN_BAR = "verbose draws a bar on stderr"
OWN_PARTS = "it reads or replaces a private part of scikit-learn's trainer"
SMALL_CHANCES = "a chance near 1 does not lose its distance from 1"

# A name without brackets stands for every case of that test, and one with a first parameter only
# for every case that has it.
EXPECTED = {
    # Two features split the toy data equally well, and the expected text names one of them.
    "test_export::test_graphviz_toy": OTHER_DRAWS,
    "test_export::test_graphviz_feature_class_names_array_support": OTHER_DRAWS,
    "test_export::test_plot_tree_entropy": OTHER_DRAWS,
    "test_export::test_plot_tree_gini": OTHER_DRAWS,
    # The score must reach 0.65, which scikit-learn's own forest misses on about one seed in six.
    **{
        f"test_forest::test_forest_classifier_oob[True-X1-y1-0.65-{form}-ExtraTreesClassifier]": (
            OTHER_DRAWS
        )
        for form in ("array", "sparse_csr", "sparse_csc")
    },
    # It wants 0 for targets whose true mean is -9e-17.
    "test_monotonic_tree::test_1d_opposite_monotonicity_cst_data": EXACT_MEANS,
    "test_tree::test_almost_constant_feature": CLOSE_VALUES,
    "test_forest::test_mse_criterion_object_segfault_smoke_test": CRITERION_OBJECTS,
    # It counts the calls that a fit makes to joblib's backend.
    "test_forest::test_backend_respected": OWN_THREADS,
    **{
        f"test_gradient_boosting::test_{name}": reason
        for name, reason in {
            "oob_improvement": OTHER_DRAWS,
            "X_val_in_fit": OTHER_DRAWS,
            # Its symmetric targets make cuts tie.
            "squared_error_exact_backward_compat": OTHER_DRAWS,
            "multinomial_error_exact_backward_compat": SMALL_CHANCES,
            "verbose_output": OWN_BAR,
            "more_verbose_output": OWN_BAR,
            "early_stopping_stratified": FEWER_LIMITS,
            "early_stopping_n_classes": FEWER_LIMITS,
            "dataframe_categorical_errors": FEWER_LIMITS,
            **{f"categorical_spec_errors[categorical_features{at}": OTHER_WORDS for at in range(4)},
            "categorical_spec_errors_with_feature_names": OTHER_WORDS,
            "consistent_lengths": OTHER_WORDS,
            "dataframe_categorical_results_same_as_ndarray": OWN_CODES,
            "categorical_different_order_same_model": OWN_CODES,
            "categorical_encoding_strategies": OWN_CODES,
            "binning_train_validation_are_separated": OWN_PARTS,
            "check_inputs_predict_stages": OWN_PARTS,
            "early_stopping_with_sample_weights": OWN_PARTS,
            "huber_overfit": OWN_PARTS,
            "raw_predict_is_called_with_custom_scorer": OWN_PARTS,
            "warm_start_max_depth": "every tree in estimators_ shows the last fit's parameters",
        }.items()
    },
    "test_warm_start::test_random_seeds_warm_start": OWN_PARTS,
    "test_warm_start::test_warm_start_early_stopping[None-HistGradientBoostingClassifier-X0-y0]": (
        OTHER_DRAWS
    ),
}

# What else fails under the oldest and the newest release.
BY_RELEASE = {
    "1.6": {
        "test_tree::test_missing_value_errors[tree0-None]": FEWER_LIMITS,
        "test_tree::test_missing_value_errors[tree1-None]": FEWER_LIMITS,
        "test_monotonic_tree::test_missing_values_raises": FEWER_LIMITS,
        "test_forest::test_non_supported_criterion_raises_error_with_missing_values": FEWER_LIMITS,
        "test_forest::test_large_max_samples_exception": FEWER_LIMITS,
        "test_export::test_friedman_mse_in_graphviz": "friedman_mse means squared_error",
        "test_gradient_boosting::test_huber_exact_backward_compat": OWN_PARTS,
        # Later releases have those bins too, and test with twice the rows.
        "test_gradient_boosting::test_interaction_cst_numerically": "bins are those of 1.9",
        # These hold for some seeds only, and later releases test something else.
        **{
            f"test_tree::test_diabetes_underfit[{criterion}-mean_squared_error-60-{tree}-{tree}]": (
                OTHER_DRAWS
            )
            for criterion, tree in [
                ("squared_error-15", "ExtraTreeRegressor"),
                ("friedman_mse-15", "ExtraTreeRegressor"),
                ("absolute_error-20", "DecisionTreeRegressor"),
            ]
        },
        **{
            f"test_tree::test_regression_tree_missing_values_toy[{own}-X{at}-ExtraTreeRegressor]": (
                OTHER_DRAWS
            )
            for own in ("squared_error", "friedman_mse")
            for at in range(4)
        },
    },
    "1.10": {
        "test_tree::test_error": FEWER_LIMITS,
        "test_tree::test_predict_sparse_int64_indices_raises": FEWER_LIMITS,
        "test_tree::test_decision_tree_best_splitter_rejects_categorical_limits": FEWER_LIMITS,
        "test_forest::test_extratrees_high_cardinality_categorical": FEWER_LIMITS,
        "test_forest::test_warm_start_with_categorical_features_raises": FEWER_LIMITS,
        "test_tree::test_fit_categorical_raw_labels_are_reencoded": OWN_CODES,
        "test_forest::test_fit_categorical_raw_labels_are_reencoded": OWN_CODES,
        "test_forest::test_categorical_from_dtype_propagated_to_trees": OWN_CODES,
        **{
            f"test_tree::test_fit_categorical_missing_values[X0-X_missing0-X_unknown0-{tree}]": (
                OWN_CODES
            )
            for tree in ("DecisionTreeClassifier", "DecisionTreeRegressor")
        },
        "test_tree::test_random_splitter_categorical": LISTED_SUBSETS,
        "test_tree::test_random_splitter_high_cardinality_categorical": LISTED_SUBSETS,
    },
}
EXPECTED |= BY_RELEASE.get(".".join(sklearn.__version__.split(".")[:2]), {})

# It would draw a billion rows for each tree.
TOO_SLOW = {
    "test_large_max_samples_exception",
}


def reason_for(case):
    """Why `module::test[parameters]` fails, if it is meant to."""
    return next(filter(None, (EXPECTED.get(case.partition(end)[0]) for end in "\n-[")), None)
