"""Programs that were written for scikit-learn, run unedited. Each needs a process of its own."""

import os
import re
import subprocess
import sys
import textwrap

import pytest

from support import need, run_python

DATA = """
import numpy as np
X = np.random.default_rng(0).normal(size=(120, 4))
y = (X[:, 0] + X[:, 1] > 0.8).astype(int)
"""


def run(folder, source, *arguments, status=0):
    """The output of a script under `python -m woodlot`, and the fits in its summary."""
    (folder / "script.py").write_text(textwrap.dedent(source).replace("DATA\n", DATA))
    line = [sys.executable, "-m", "woodlot", "script.py", *arguments]
    done = subprocess.run(line, cwd=folder, capture_output=True, text=True, timeout=300)
    assert done.returncode == status, done.stderr
    return done, fits_in(done.stderr)


def fits_in(summary):
    rows = re.findall(r"^  (\w+) +(\d+) fits? +(.*)$", summary, re.MULTILINE)
    return {(name, where.replace(", on cpu", "")): int(count) for name, count, where in rows}


def test_a_script_runs_as_under_python_itself(tmp_path):
    (tmp_path / "beside.py").write_text("")
    source = """
        import beside, sys
        print(__name__, sys.argv[1:], "numpy" in sys.modules, "sklearn" in sys.modules)
        sys.exit(3) if sys.argv[1:] else 1 / 0
    """
    done, _ = run(tmp_path, source, "fit", "--help", status=3)
    assert done.stdout == "__main__ ['fit', '--help'] False False\n"
    assert "none of the estimators" in done.stderr
    done, _ = run(tmp_path, source, status=1)
    assert re.findall(r'File ".*?(\w+.py)"', done.stderr) == ["script.py"]
    for arguments, status in (["-m", "script", "x"], 3), (["absent.py"], 2), (["--version"], 0):
        line = [sys.executable, "-m", "woodlot", *arguments]
        assert subprocess.run(line, cwd=tmp_path, capture_output=True).returncode == status


def test_workers_are_patched_and_pickles_need_no_woodlot(tmp_path):
    source = """
        DATA
        import copy, pickle, joblib, pandas as pd
        from sklearn.ensemble import RandomForestClassifier
        from sklearn.model_selection import GridSearchCV

        def in_worker():
            from sklearn.tree import DecisionTreeRegressor
            return DecisionTreeRegressor().fit(X, y)

        # float32 merges these ids, and a pickle must still give the answers that the script got.
        frame = pd.DataFrame({"a": X[:, 0], "b": X[:, 1].astype(str), "id": 2**26 + np.arange(120)})
        forest = RandomForestClassifier(5, random_state=0)
        search = GridSearchCV(forest, {"max_depth": [7, 8]}, cv=2, n_jobs=2).fit(frame, y)
        best, [tree] = search.best_estimator_, joblib.Parallel(2)([joblib.delayed(in_worker)()])
        best.note = "kept"
        assert tree.fingerprint() and copy.deepcopy(best).fingerprint() == best.fingerprint()
        assert type(pickle.loads(pickle.dumps(forest))) is RandomForestClassifier
        assert isinstance(pickle.loads(pickle.dumps(best)), RandomForestClassifier)
        joblib.dump((search, best[0], forest, frame, best.predict_proba(frame)), "saved")
    """
    assert run(tmp_path, source)[1] == {
        ("DecisionTreeRegressor", "woodlot"): 1,
        ("RandomForestClassifier", "woodlot"): 5,
    }
    assert b"woodlot" not in (tmp_path / "saved").read_bytes()
    without = """
        import sys, warnings, joblib, numpy as np
        sys.modules["woodlot"] = None
        warnings.simplefilter("error")
        search, member, unfitted, frame, expected = joblib.load(sys.argv[1])
        np.testing.assert_allclose(search.predict_proba(frame), expected)
        assert member.tree_.node_count > 1 and search.best_estimator_.note == "kept"
        print(type(unfitted.fit(frame, expected[:, 0] > 0.5)).__module__)
    """
    assert run_python(without, tmp_path / "saved") == "sklearn.ensemble._forest\n"


def test_what_woodlot_does_not_support_runs_as_before(tmp_path):
    source = """
        DATA
        import pytest, woodlot
        ours = woodlot.RandomForestClassifier
        from sklearn.base import clone
        from sklearn.ensemble import AdaBoostClassifier, RandomForestClassifier
        from sklearn.tree import DecisionTreeRegressor
        from sklearn.tree._criterion import MSE

        class Mine(RandomForestClassifier):
            def __init__(self):
                RandomForestClassifier.__init__(self, 3, random_state=0)

        mine, forest = Mine().fit(X, y), RandomForestClassifier(3).fit(X, y)
        assert isinstance(mine, RandomForestClassifier) and issubclass(Mine, RandomForestClassifier)
        assert isinstance(forest, ours) and not isinstance(mine, ours)
        assert forest.get_params().keys() == mine.__class__.__base__().get_params().keys()
        assert {RandomForestClassifier: 1}[Mine.__base__]
        AdaBoostClassifier(n_estimators=4).fit(X, np.arange(120) % 2)
        tree = DecisionTreeRegressor(criterion=MSE(1, len(y)))
        assert tree.fit(X, y) is tree and tree.score(X, y) == 1
        assert DecisionTreeRegressor().fit(X, y, np.r_[-0.5, np.ones(119)]).score(X, y) > 0.5
        with pytest.raises(ValueError, match="could not convert"):
            forest.fit([["a"], ["b"]], [0, 1])
        assert forest.set_params(device="cpu").fit(X, y).get_params()["device"] == "cpu"
        assert "cpu" in repr(clone(forest)) and "cpu" in forest._repr_html_()
        with pytest.raises(ValueError, match="tpu"):
            forest.set_params(device="tpu").fit(X, y)
        print([hasattr(own, "fingerprint") for own in (forest, mine, mine[0], tree)])
    """
    done, fits = run(tmp_path, source)
    assert done.stdout == "[True, False, True, False]\n"
    assert fits.pop(("RandomForestClassifier", "woodlot")) == 2
    assert fits.pop(("Mine", "scikit-learn, as it is a subclass")) == 1
    assert fits.pop(("DecisionTreeClassifier", "woodlot")) == 3
    for cause, count in ("is its own", 4), ("criterion", 1), ("weight", 1):
        assert [own for (_, where), own in fits.items() if cause in where] == [count], fits


def test_edited_nodes_are_followed(tmp_path):
    source = """
        DATA
        import copy, pickle
        from sklearn.ensemble import RandomForestRegressor
        from sklearn.tree import DecisionTreeRegressor

        tree, forest = DecisionTreeRegressor().fit(X, y), RandomForestRegressor(2).fit(X, y)
        other = RandomForestRegressor(1).fit(X, np.ones(120))
        assert tree.tree_.node_count > 1 and tree.score(X, y) == 1 and tree.fingerprint()
        for own in tree, *forest:
            own.tree_.children_left[0], own.tree_.value[0] = -1, 7
        other.estimators_.append(pickle.loads(pickle.dumps(tree)))
        for own in tree, forest, other:
            copies = pickle.loads(pickle.dumps(own)), copy.deepcopy(own), own
            print(*{float(value) for each in copies for value in each.predict(X)})
    """
    assert run(tmp_path, source)[0].stdout == "7.0\n7.0\n4.0\n"


def test_patch_reaches_earlier_imports_and_workers_and_keeps_a_sitecustomize(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("MARK = 7")
    source = """
        import joblib, woodlot
        from sklearn.tree import DecisionTreeClassifier

        def look():
            import sitecustomize, sklearn.tree
            return sitecustomize.MARK, hasattr(sklearn.tree.ExtraTreeRegressor, "fingerprint")

        for _ in range(2):
            print(*joblib.Parallel(2)([joblib.delayed(look)()]))
            woodlot.patch()
        DecisionTreeClassifier().fit([[0], [1]], [0, 1])
        print(woodlot.patch_summary())
    """
    path = os.pathsep.join(filter(None, [str(tmp_path), os.environ.get("PYTHONPATH")]))
    output = run_python(source, PYTHONPATH=path)
    assert output.startswith("(7, False)\n(7, True)\n")
    assert fits_in(output) == {("DecisionTreeClassifier", "woodlot"): 1}


def test_the_extension_of_a_notebook(tmp_path):
    need("IPython")
    source = """
        from IPython.core.interactiveshell import InteractiveShell
        cells = "%load_ext woodlot", "from sklearn.tree import ExtraTreeRegressor as Tree"
        for cell in *cells, "Tree().fit([[0], [1]], [0, 1])", "%woodlot":
            InteractiveShell.instance().run_cell(cell).raise_error()
    """
    output = run_python(source, IPYTHONDIR=str(tmp_path))
    assert fits_in(output) == {("ExtraTreeRegressor", "woodlot"): 1}


@pytest.mark.exhaustive
def test_boruta_and_imbalanced_learn_unedited(tmp_path):
    need("boruta"), need("imblearn")
    source = """
        DATA
        import pickle
        from boruta import BorutaPy
        from imblearn.ensemble import BalancedBaggingClassifier, BalancedRandomForestClassifier
        from sklearn.ensemble import RandomForestClassifier

        forest = RandomForestClassifier(max_depth=4)
        boruta = BorutaPy(forest, n_estimators=30, max_iter=12, random_state=0)
        assert boruta.fit(X, y).support_.tolist() == [True, True, False, False]
        for kind in BalancedRandomForestClassifier, BalancedBaggingClassifier:
            model = kind(n_estimators=10, random_state=0).fit(X, y)
            assert model.score(X, y) > 0.9 and b"woodlot" not in (saved := pickle.dumps(model))
            np.testing.assert_allclose(pickle.loads(saved).predict_proba(X), model.predict_proba(X))
    """
    fits = run(tmp_path, source)[1]
    assert fits.pop(("RandomForestClassifier", "woodlot")) > 5
    assert fits == {("DecisionTreeClassifier", "woodlot"): 20}


def test_a_script_stays_main_for_its_exit_handlers_and_keeps_its_name(tmp_path):
    (tmp_path / "a.py").write_text(
        "import atexit, pickle, sys\n"
        "class K: pass\n"
        "atexit.register(lambda: print(type(pickle.loads(pickle.dumps(K()))).__name__))\n"
        "print(sys.argv[0])\n"
        "raise KeyboardInterrupt\n"
    )
    command = [sys.executable, "-m", "woodlot", "a.py"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr.count("File ")) == (130, "a.py\nK\n", 1)
