"""Draws jobs: an estimator, its parameters, and the kind of table that it is fitted to."""

import math
from dataclasses import dataclass
from random import Random
from typing import Any

FAMILIES = {
    "RandomForest": 8,
    "ExtraTrees": 4,
    "DecisionTree": 4,
    "ExtraTree": 1,
    "GradientBoosting": 2,
    "HistGradientBoosting": 2,
}
MAX_CELLS = 50_000_000
#: Roughly what scikit-learn takes for a row and a feature at one level of one tree, by family.
SECONDS = {"Extra": 2e-8, "Hist": 1e-9, "": 6e-8}
#: Jobs take between this share of the time that is asked for, and all of it.
LEAST_SHARE = 0.02


@dataclass(frozen=True)
class Shape:
    """A kind of table."""

    rows: int
    features: int
    #: The most distinct values in a column; 0 for no limit.
    distinct: int
    #: 0 for regression.
    classes: int
    outputs: int
    #: The share of cells that a sparse matrix stores; 0 for a dense one.
    filled: float
    missing: float
    #: "whole", "fractional" or "".
    weights: str

    def __str__(self) -> str:
        parts = {
            f"{self.rows:,} x {self.features:,}": True,
            f"{self.distinct} values": self.distinct,
            f"{self.classes} classes": self.classes,
            f"{self.outputs} outputs": self.outputs > 1,
            f"{self.filled:.1%} filled": self.filled,
            "NaN": self.missing,
            f"{self.weights} weights": self.weights,
        }
        return ", ".join(text for text, applies in parts.items() if applies)


@dataclass(frozen=True)
class Job:
    number: int
    family: str
    parameters: dict[str, Any]
    shape: Shape

    @property
    def estimator(self) -> str:
        return self.family + ("Classifier" if self.shape.classes else "Regressor")

    def __str__(self) -> str:
        given = ", ".join(f"{name}={value}" for name, value in self.parameters.items())
        return f"{self.estimator}({given}) on {self.shape}"


def _spread(random: Random, low: float, high: float) -> int:
    """A number whose logarithm is even between those of the two, to two digits."""
    return int(float(f"{math.exp(random.uniform(math.log(low), math.log(high))):.2g}"))


def _draw_kind(random: Random, family: str) -> dict[str, Any]:
    """All of a shape but its size."""
    boosts = "Boosting" in family
    is_sparse = random.random() < 0.12 and family != "HistGradientBoosting"
    takes_nan = not is_sparse and family != "GradientBoosting"
    return {
        "distinct": random.choice([0, 0, 0, 2, 10, 200]),
        "classes": random.choice([0, 0, 0, 0, 2, 2, 2, 3, 5, 10, 3 if boosts else 100]),
        "outputs": 1 if boosts or random.random() < 0.88 else _spread(random, 2, 200),
        "filled": random.choice([0.002, 0.02, 0.2]) if is_sparse else 0,
        "missing": 0.1 if takes_nan and random.random() < 0.15 else 0,
        "weights": random.choice(["", "", "", "", "whole", "fractional"]),
    }


def _draw_parameters(random: Random, family: str, classifies: bool) -> dict[str, Any]:
    trees = _spread(random, 10, 200)
    limits: list[dict[str, Any]] = [
        {"max_depth": _spread(random, 2, 16)},
        {"max_leaf_nodes": _spread(random, 4, 1000)},
        {"min_samples_leaf": _spread(random, 2, 100)},
    ]
    parameters = random.choice([{}, {}, {}, limits[0], *limits])
    if family == "HistGradientBoosting":
        return parameters | {"max_iter": trees, "early_stopping": False}
    if random.random() < 0.25:
        parameters["max_features"] = random.choice([1, "log2", "sqrt", 0.3, 1.0])
    if family == "GradientBoosting":
        return parameters | {"n_estimators": trees, "subsample": random.choice([1.0, 1.0, 0.5])}
    if random.random() < 0.3:
        others = ["entropy"] if classifies else ["poisson", "absolute_error"]
        parameters["criterion"] = random.choice(others)
    if not family.endswith("Tree"):
        parameters["n_estimators"] = trees
        if random.random() < 0.15:
            parameters |= {"bootstrap": True, "max_samples": random.choice([500, 0.1, 0.5])}
    return parameters


def expected_seconds(job: Job) -> float:
    """A guess at scikit-learn's time on one thread. It sizes the jobs, and is never reported."""
    given, shape = job.parameters, job.shape
    sample = given.get("max_samples", 1.0)
    rows = max(sample * shape.rows if isinstance(sample, float) else sample, 2)
    few = job.family == "ExtraTree" or (shape.classes and job.family.endswith(("Forest", "Trees")))
    drawn = given.get("max_features", "sqrt" if few else 1.0)
    by_name = {"sqrt": math.sqrt(shape.features), "log2": math.log2(shape.features), 1: 1}
    features = drawn * shape.features if isinstance(drawn, float) else by_name[drawn]
    depth = given.get("max_depth", 3 if job.family == "GradientBoosting" else math.inf)
    levels = min(depth, 1.3 * math.log2(min(rows, given.get("max_leaf_nodes", rows))))
    trees = given.get("n_estimators", given.get("max_iter", 1))
    if "Boosting" in job.family and shape.classes > 2:
        trees *= shape.classes
    seconds = next(own for start, own in SECONDS.items() if job.family.startswith(start))
    seconds *= 1 + shape.outputs * max(shape.classes, 1) / 20
    seconds *= 8 if given.get("criterion") == "absolute_error" else 1
    a_level = rows * (features * min(10 * shape.filled or 1, 1) + 1) * seconds
    return float(trees * (levels * a_level + shape.rows * 1e-8))


def draw_job(seed: int, number: int, seconds: float) -> Job:
    """The size is drawn again until it fits, so that every other choice keeps its chance."""
    random = Random(f"{seed}/{number}")
    while True:
        [family] = random.choices(list(FAMILIES), list(FAMILIES.values()))
        kind = _draw_kind(random, family)
        parameters = _draw_parameters(random, family, kind["classes"] > 0)
        widest = 200_000 if kind["filled"] or random.random() < 0.2 else 300
        for _ in range(1000):
            rows, features = _spread(random, 100, 2_000_000), _spread(random, 2, widest)
            job = Job(number, family, parameters, Shape(rows, features, **kind))
            cells = rows * (features * (kind["filled"] or 1) + kind["outputs"])
            has_rows = rows >= max(parameters.get("max_samples", 0), 5 * kind["classes"])
            has_cells = features * (kind["filled"] or 1) >= 2
            takes = expected_seconds(job) / seconds
            if cells <= MAX_CELLS and has_rows and has_cells and LEAST_SHARE <= takes <= 1:
                return job
