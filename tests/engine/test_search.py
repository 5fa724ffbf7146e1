"""The search against brute force, and its shortcuts and threads against fits without them."""

import itertools

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from pyitree import itree, rpart
from pyitree.engine import tuning
from pyitree.engine.criteria import base, packed_gini
from pyitree.engine.criteria.gini import Gini
from pyitree.engine.rules import GrowthRules
from pyitree.engine.runtime import loader
from pyitree.engine.runtime.jit import ENTRY_POINTS

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def compute_mean(y, w):
    return y @ w / w.sum()


def compute_variance(y, w):
    return compute_mean((y - compute_mean(y, w)) ** 2, w)


def compute_proportions(y, w):
    return np.bincount(y.astype(int), w, 5) / w.sum()


def compute_gini(y, w):
    return 1 - (compute_proportions(y, w) ** 2).sum()


def compute_entropy(y, w):
    return -sum(p * np.log(p) for p in compute_proportions(y, w) if p)


def create_weighted_score(impurity):
    return lambda y, w: -w.sum() * impurity(y, w)


# For each method: its arguments, the score of a set of rows, and how two sides combine.
SCORES = {
    "anova": ({}, create_weighted_score(compute_variance), sum),
    "gini": ({"method": "class"}, create_weighted_score(compute_gini), sum),
    "information": (
        {"method": "class", "parms": {"split": "info"}},
        create_weighted_score(compute_entropy),
        sum,
    ),
    "regression_purity": ({"method": "regression_p"}, lambda y, w: -compute_variance(y, w), max),
    "regression_extremes": (
        {"method": "regression_e", "parms": -1},
        lambda *a: -compute_mean(*a),
        max,
    ),
    "class_purity": ({"method": "class_p"}, lambda y, w: -compute_gini(y, w), max),
    "class_extremes": (
        {"method": "class_e", "parms": 2},
        lambda y, w: compute_proportions(y, w)[1],
        max,
    ),
}


@pytest.mark.parametrize("method", SCORES)
@pytest.mark.parametrize("classes", [3, 5])
def test_the_root_takes_the_best_of_all_cuts(method, classes):
    arguments, score, combine = SCORES[method]
    rng = np.random.default_rng(classes)
    x = rng.integers(12, size=(3, 200)).astype(float)
    y, w = (x[0] + x[1] + rng.integers(8, size=200)) * classes // 30, rng.uniform(0.5, 2, 200)
    best = max(
        combine(score(y[side], w[side]) for side in (column < cut, column >= cut)) - score(y, w)
        for column, cut in itertools.product(x, range(1, 12))
    )
    data = pd.DataFrame(x.T, columns=["a", "b", "c"]).assign(y=y)
    fit = itree("y ~ .", data, weights=w, minbucket=1, maxdepth=1, cp=0, **arguments)
    assert fit.nodes.gain[0] == pytest.approx(best, rel=1e-9)


def create_mixed_data(seed, n=6000):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(8, n))
    x[1], x[2], x[3] = x[1].round(1), x[2] > 0, x[0] + rng.normal(size=n) * 1e-3
    x[4, rng.random(n) < 0.3] = np.nan
    data = pd.DataFrame(x.T).add_prefix("x")
    data["f"] = pd.Categorical.from_codes(rng.integers(-1, 6, n), list("abcdef"))
    noise = rng.standard_cauchy(n) if seed % 3 == 0 else rng.normal(size=n)
    data["y"] = (seed % 2) * (x[0] * x[2] + data["f"].cat.codes % 2) + noise
    weights = [np.ones(n), rng.lognormal(0, 2, n), rng.integers(3, size=n), np.full(n, 0.1)]
    return data, weights[seed % 4]


def adapt_to_method(data, method):
    if method == "anova":
        return data, {}
    if method == "large mean":
        return data.assign(y=data["y"] + 1e9), {}
    if method == "poisson":
        return data.assign(y=data["y"].clip(0, 9).round()), {"method": "poisson"}
    count, split = method
    classes = pd.qcut(data["y"], count, labels=False)
    return data.assign(y=classes), {"method": "class", "parms": {"split": split}}


METHODS = ["anova", "large mean", "poisson", (2, "gini"), (3, "gini"), (5, "gini"), (3, "info")]


def assert_same_tree(first, second):
    columns = first.frame.columns.drop("ncompete")
    assert_frame_equal(first.frame[columns], second.frame[columns], check_exact=True)
    assert (first.where == second.where).all()


@pytest.mark.parametrize("method", METHODS, ids=str)
@pytest.mark.parametrize("seed", range(6))
def test_skipping_predictors_changes_nothing(method, seed):
    """With maxcompete covering every predictor, no predictor's search is skipped."""
    data, weights = create_mixed_data(seed)
    data, arguments = adapt_to_method(data, method)
    arguments |= {"weights": weights, "cp": -1, "maxdepth": 6, "xval": 0, "maxsurrogate": 0}
    every, two = (rpart("y ~ .", data, maxcompete=k, **arguments) for k in (9, 1))
    assert_same_tree(every, two)
    branches = ~every.nodes.is_leaf
    for index in (0, 1):
        first, second = (
            fit.splits.iloc[fit.nodes.first_split[branches] + index] for fit in (every, two)
        )
        assert_frame_equal(
            first.drop(columns="index"), second.drop(columns="index"), check_exact=True
        )


def create_coded_data(seed, n=3000):
    """Columns of few values and factors, some with a rare value, missing values, or a duplicate."""
    rng = np.random.default_rng(seed)
    x = np.array([rng.geometric(p, n) for p in (0.98, 0.8, 0.5, 0.5, 0.2, 0.05)], float)
    x[3], x[4, rng.random(n) < 0.1] = -x[2], np.nan
    data = pd.DataFrame(x.T).add_prefix("x")
    for name, min_code in (("f", 0), ("g", -1)):
        data[name] = pd.Categorical.from_codes(rng.integers(min_code, 6, n), list("abcdef"))
    data["y"] = (x[1] > 1) + data["f"].cat.codes % 3 + rng.standard_t(2, n)
    weights = [np.ones(n), rng.lognormal(0, 3, n), rng.integers(3, size=n), rng.uniform(1, 2, n)]
    return data, weights[seed % 4]


@pytest.mark.parametrize("method", METHODS, ids=str)
@pytest.mark.parametrize("seed", range(8))
def test_codes_give_the_tree_that_orders_give(monkeypatch, method, seed):
    """Without codes a column is bounded from its order, and is never inactive."""
    data, weights = create_coded_data(seed)
    data, arguments = adapt_to_method(data, method)
    arguments |= {"weights": weights, "cp": 0.0002, "xval": 3, "seed": 1}
    arguments |= {"minbucket": [1, 7, 40][seed % 3], "maxsurrogate": [0, 5][seed // 4]}
    by_codes = rpart("y ~ .", data, **arguments)
    monkeypatch.setattr(tuning, "MAX_CODED_VALUES", 0)
    assert by_codes.to_json(rows=True) == rpart("y ~ .", data, **arguments).to_json(rows=True)


@pytest.mark.parametrize("seed", range(8))
def test_packed_gini_gives_the_tree_of_the_general_criterion(monkeypatch, seed):
    data, weights = (create_coded_data if seed < 4 else create_mixed_data)(seed)
    data["y"] = data["y"] > data["y"].quantile([0.5, 0.95][seed % 2])
    parms = [{}, {"prior": [0.3, 0.7]}, {"loss": [[0, 1], [7, 0]]}][seed % 3]
    arguments = {"method": "class", "parms": parms, "weights": weights, "cp": 0, "seed": 1}
    special = rpart("y ~ .", data, **arguments)
    monkeypatch.setattr(packed_gini, "PackedGini", Gini)
    assert special.to_json(rows=True) == rpart("y ~ .", data, **arguments).to_json(rows=True)


@pytest.mark.parametrize("seed", range(6))
def test_folds_find_every_surrogate_that_a_held_out_row_needs(monkeypatch, seed):
    """Rare levels are absent from a fold's nodes, some by chance and some by an earlier split."""
    rng = np.random.default_rng(seed)
    levels = rng.geometric(0.15, 400)
    data = pd.DataFrame({"f": pd.Categorical(levels), "near": levels + rng.normal(size=400)})
    data["y"] = np.sin(levels) + np.sqrt(levels) + rng.normal(size=400) / 9
    fit = rpart("y ~ .", data, cp=0, minsplit=4, xval=0)
    lazily = fit.xpred(seed=1)
    monkeypatch.setattr(GrowthRules, "restrict_to_prediction", lambda rules: rules)
    assert_frame_equal(lazily, fit.xpred(seed=1), check_exact=True)


@pytest.mark.parametrize(
    "arguments",
    [
        {"cp": 0, "xval": 0},
        {"cp": 0.0002, "xval": 0, "usesurrogate": 0, "minsplit": 2},
        {"cp": 0.001, "xval": 4, "seed": 1},
        {"cp": 0, "xval": 0, "cost": np.arange(1, 10)},
        {"cp": 0, "xval": 0, "penalty": "ema", "interp_param1": 0.01},
        {"method": "purity", "penalty": "none", "maxdepth": 8},
    ],
    ids=str,
)
@pytest.mark.parametrize("classes", [0, 3])
def test_no_result_depends_on_the_threads(arguments, classes):
    data, weights = create_mixed_data(1, n=30_000)
    if classes:
        data["y"] = pd.qcut(data["y"], classes, ["a", "b", "c"])
    fit = itree if "penalty" in arguments else rpart
    first, *others = (fit("y ~ .", data, weights=weights, n_jobs=k, **arguments) for k in (1, 2, 5))
    for second in others:
        assert second.to_json(rows=True) == first.to_json(rows=True)


def test_scores_near_the_noise_threshold_give_one_tree_on_any_threads():
    """One half's gains are 1e-10 of the other's, so R's order of visits decides which count."""
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.random((30_000, 4))).add_prefix("x")
    data["y"] = (data["x0"] + data["x1"] + rng.normal(size=len(data)) > 1).map({0: "a", 1: "b"}.get)
    weights = np.where(data["x2"] < 0.5, 1, 3e-9)
    first, two = (
        rpart("y ~ .", data, weights=weights, cp=-1, xval=0, maxdepth=12, n_jobs=k) for k in (1, 2)
    )
    assert_same_tree(first, two)


def test_a_factor_with_many_levels_is_still_split_well():
    levels = np.random.default_rng(0).permutation(60).repeat(5)
    data = pd.DataFrame({"g": levels.astype(str), "y": np.array(["a", "b", "c"])[levels % 3]})
    fit = rpart("y ~ factor(g)", data, xval=0)
    assert fit.approximated == ("factor(g)",)
    assert len(fit.frame) == 5
    assert (fit.predict(type="class") == data["y"]).all()


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("method", [None, "purity", "extremes"])
@pytest.mark.parametrize("classes", [0, 2, 3, 5])
def test_bounds_exclude_no_best_cut(monkeypatch, classes, method, seed):
    data, weights = create_mixed_data(seed, 1701)
    if classes:
        data = data.assign(y=pd.qcut(data["y"], classes, list("abcde")[:classes]))
    arguments = {"method": method, "cp": 0, "maxcompete": 1, "minbucket": [7, 1, 20, 3][seed]}
    arguments |= {"weights": weights if seed else None, "xval": 0, "maxdepth": 6}
    if method == "extremes":
        arguments["parms"] = 2 if classes else (-1) ** seed
    bounded = itree("y ~ .", data, **arguments)
    load_entry_points = loader.load_entry_points

    def load_without_bounds(criterion_class):
        addresses = load_entry_points(criterion_class).copy()
        for method in (base.bound_ordered, base.bound_coded):
            address = loader.load_unit(loader.Unit(method, base.Criterion))
            addresses[ENTRY_POINTS.index(method)] = address
        return addresses

    monkeypatch.setattr(loader, "load_entry_points", load_without_bounds)
    assert bounded.to_json() == itree("y ~ .", data, **arguments).to_json()


def test_a_factor_may_have_more_levels_than_fit_in_two_bytes():
    codes = np.arange(70_000).repeat(2)
    y = codes // 2**16
    data = {"f": pd.Categorical.from_codes(np.r_[-1, codes[1:]], range(70_000)), "y": y}
    fit = rpart("y ~ f + g", data | {"g": pd.Categorical(np.r_[codes[:-4], [5] * 4])}, xval=0)
    assert fit.frame["n"].tolist() == [140_000, 2**17, 140_000 - 2**17]
    assert fit.frame["nsurrogate"].tolist() == [1, 0, 0]
