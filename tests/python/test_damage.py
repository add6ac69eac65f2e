"""Saves that are cut short, and files whose Python parts have been altered."""

import json
import os
import pickle
import random
import signal
import sys

import numpy as np
import pytest

import woodlot
from support import fitted, run_python, values

ROUNDS = int(os.environ.get("WOODLOT_FUZZ_ROUNDS", 300))

ODD_VALUES = [
    *[None, True, -1, 0, 1, 2**31, 10**30, 0.5, 1e308, [], [[]], {}, [2**40, 2**40], [-1]],
    *["", "nan", "str", "bool", "object", "f2", "M8[D]", "U99999999", "i4,(2", "save", "dask"],
    *["RandomForestRegressor", "DecisionTreeClassifier", {"pairs": [[[], 1]]}],
]


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork and a limit on the size of files")
def test_a_full_disk_or_a_kill_during_a_save_leaves_the_earlier_file(tmp_path):
    path = tmp_path / "model.woodlot"
    woodlot.save(fitted("DecisionTreeRegressor")[0], path)
    earlier = path.read_bytes()
    # A write past the limit fails as on a full disk or, if the signal is let through, kills.
    source = """
        import os, resource, signal, sys, woodlot
        rows = [[row] for row in range(5000)]
        model = woodlot.DecisionTreeRegressor().fit(rows, range(5000))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))
        try:
            woodlot.save(model, sys.argv[1])
        except OSError as error:
            print(error.filename == sys.argv[1], len(os.listdir(os.path.dirname(sys.argv[1]))))
        if os.fork() == 0:
            signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
            woodlot.save(model, sys.argv[1])
            os._exit(0)
        print(os.waitstatus_to_exitcode(os.wait()[1]))
    """
    assert run_python(source, path).split() == ["True", "1", str(-signal.SIGXFSZ)]
    assert path.read_bytes() == earlier


def altered(value, rng):
    """`value` with one part of it replaced or removed."""
    if not value or not isinstance(value, (dict, list)) or rng.random() < 0.1:
        return rng.choice(ODD_VALUES)
    key = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
    value = value.copy()
    if rng.random() < 0.15:
        del value[key]
    else:
        value[key] = altered(value[key], rng)
    return value


@pytest.mark.filterwarnings("ignore")
def test_altered_python_sections_are_refused_or_give_a_model_that_works(tmp_path):
    rng, path, cores = random.Random(0), tmp_path / "model.woodlot", []
    for name, parameters in [
        ("RandomForestClassifier", {"oob_score": True, "class_weight": {0: 2}}),
        ("RandomForestRegressor", {"oob_score": True}),
        ("ExtraTreeClassifier", {}),
    ]:
        model, X, _ = fitted(name, max_depth=2, **parameters)
        woodlot.save(model, path)
        cores.append(woodlot.load(path)._model)
    refusals = []
    for _ in range(ROUNDS):
        core = rng.choice(cores)
        notes, names = json.loads(core.section("python")), json.loads(core.names)
        for _ in range(rng.randrange(3)):
            notes = altered(notes, rng)
        sections = {"python": json.dumps(notes).encode()}
        if rng.random() < 0.2:
            name = rng.choice(["python", "python.weights", "python.out_of_bag"])
            sections[name] = rng.choice([None, b"[" * 9999, rng.randbytes(rng.randrange(25))])
        if names["class_names"] and rng.random() < 0.3:
            names["class_names"][0][0] = str(rng.choice(ODD_VALUES))
        path.unlink()
        core.save(path, json.dumps(names), list(sections.items()))
        try:
            model = woodlot.load(path)
        except ValueError as error:
            refusals.append(str(error))
            continue
        assert model.predict(X).shape == (len(X),)
        assert np.isfinite(values(pickle.loads(pickle.dumps(model)), X)).all()
    assert ROUNDS / 5 < len(refusals) < ROUNDS * 4 / 5
    assert all(refusal.startswith("not a usable woodlot model") for refusal in refusals)


def test_one_long_label_does_not_make_every_label_long(tmp_path):
    y, path = np.arange(4000) // 2, tmp_path / "model.woodlot"
    woodlot.save(woodlot.DecisionTreeClassifier().fit(y[:, None], y.astype(str)), path)
    core = woodlot.load(path)._model
    names = json.loads(core.names)
    names["class_names"][0][0] = "0" * 20_000
    core.save(path, json.dumps(names), [])
    assert woodlot.load(path).classes_.nbytes < path.stat().st_size


def test_column_encodings_pass_through_python_and_damaged_ones_are_refused(tmp_path):
    core, path = fitted("RandomForestClassifier")[0]._model, tmp_path / "model.woodlot"
    features = [{"type": "text", "values": ["z", "é"]}, {"type": "date", "values": [2**63 - 1]}]
    columns = {"features": features + [{"type": "number"}] * 3, "na": ["-999"]}

    def save(columns):
        core.save(path, json.dumps(json.loads(core.names) | {"columns": columns}), [])

    save({"features": features})
    with pytest.raises(ValueError, match=r"model\.woodlot: its column encodings are damaged"):
        woodlot.load(path)
    save(columns)
    model = pickle.loads(pickle.dumps(woodlot.load(path)))
    model.estimators_.pop()
    woodlot.save(model, path)
    assert json.loads(woodlot.load(path)._model.names)["columns"] == columns
