"""A pytest plugin that runs scikit-learn's own tree, forest and boosting tests
against woodlot's classes.

scripts/test-python gives the command. With `--force-gpu`, every fit and prediction that a GPU
supports runs on one.
"""

from collections import Counter

import pytest
import sklearn.ensemble
import sklearn.tree
from sklearn.ensemble._forest import BaseForest

import woodlot
from expected_failures import TOO_SLOW, reason_for
from support import BOOSTERS, FORESTS, NAMES
from woodlot import _core
from woodlot._estimator import Estimator

counts = Counter()
trespasses = []


def pytest_addoption(parser):
    parser.addoption("--force-gpu", action="store_true", help="take the GPU wherever supported")


def pytest_configure(config):
    for name in NAMES:
        setattr(sklearn.ensemble if name in FORESTS else sklearn.tree, name, getattr(woodlot, name))
    for name in BOOSTERS:
        setattr(sklearn.ensemble, name, getattr(woodlot, name))
        guard(getattr(woodlot, name)._original, "fit")
    guard(sklearn.tree.BaseDecisionTree, "_fit")
    guard(BaseForest, "fit")
    if config.getoption("force_gpu"):
        _core.fit, _core.predict = on_gpu(_core.fit), on_gpu(_core.predict)
        _core.predict_classes = on_gpu(_core.predict_classes)
        _core.boost = on_gpu(_core.boost)
    _core.fit, _core.boost = counted(_core.fit), counted(_core.boost)


def guard(cls, name):
    """Notes any call of scikit-learn's own builder for one of our classes."""
    method = getattr(cls, name)

    def guarded(self, *args, **kwargs):
        if isinstance(self, Estimator):
            trespasses.append(type(self).__name__)
            raise AssertionError("scikit-learn's builder ran for one of woodlot's classes")
        return method(self, *args, **kwargs)

    guarded.__wrapped__ = method
    setattr(cls, name, guarded)


def on_gpu(call):
    def forced(*arguments):
        try:
            return call(*arguments[:-1], _core.Options("cuda", "auto", None, None, None))
        except ValueError as error:
            if "runs on the CPU only" not in str(error):
                raise
        return call(*arguments)

    return forced


def counted(fit):
    def counting(*arguments):
        result = fit(*arguments)
        counts["CPU" if result[1] == "cpu" else "GPU"] += 1
        return result

    return counting


@pytest.fixture(autouse=True)
def no_trespass():
    """Fails in teardown, where neither `pytest.raises` nor an expected failure can hide it."""
    yield
    counts["trespasses"] += len(trespasses)
    seen, trespasses[:] = list(trespasses), []
    assert not seen, f"scikit-learn's builder ran for {seen}"


def pytest_collection_modifyitems(items):
    for item in items:
        if reason := reason_for(f"{item.path.stem}::{item.name}"):
            run = item.originalname not in TOO_SLOW
            item.add_marker(pytest.mark.xfail(reason=reason, strict=True, run=run))


def pytest_sessionfinish(session):
    if hasattr(session.config, "workeroutput"):
        session.config.workeroutput["woodlot"] = dict(counts)
    elif counts["trespasses"]:
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


@pytest.hookimpl(optionalhook=True)
def pytest_testnodedown(node):
    counts.update(getattr(node, "workeroutput", {}).get("woodlot", {}))


def pytest_terminal_summary(terminalreporter):
    terminalreporter.write_line(
        f"woodlot ran {counts['GPU']} fits on the GPU and {counts['CPU']} on the CPU; "
        f"scikit-learn's builder ran {counts['trespasses']} times for its classes"
    )
