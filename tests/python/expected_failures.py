"""The cases of scikit-learn's suite that woodlot fails, each for a difference that is on purpose.

docs/scikit-learn.md lists the differences. A listed case that passes fails the run.
"""

OTHER_DRAWS = "the same seed gives other random draws"
CLOSE_VALUES = "any two distinct float32 values can be split"
EXACT_MEANS = "a leaf's mean is exact where its targets cancel"
CRITERION_OBJECTS = "Cython Criterion objects are refused"
OWN_THREADS = "n_jobs counts woodlot's own threads"

# A name without brackets stands for every case of that test.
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
}


def reason_for(case):
    """Why `module::test[parameters]` fails, if it is meant to."""
    return EXPECTED.get(case) or EXPECTED.get(case.partition("[")[0])
