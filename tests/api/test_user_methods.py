"""User-written methods. The R callbacks here are the same methods, written for comparison."""

import _thread
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from pyitree import datasets, estNodeRisk, from_json, getOOBLoss, itree, rpart
from pyitree.r import session
from tests.r_reference.bridge import robjects


def initialize(y, offset, parms, wt):
    return {"y": y if offset is None else y - offset, "numy": 1, "numresp": 1, "parms": parms}


def evaluate(y, wt, parms):
    mean = np.average(y, weights=wt)
    return {"label": mean, "deviance": wt @ (y - mean) ** 2}


def score_splits(y, wt, x, parms, continuous):
    """Each split's fraction of the sum of squares; ``parms`` is the width of a running mean."""
    y = y - np.average(y, weights=wt)
    sums, total = wt * y, wt @ y**2
    if not continuous:
        levels, indices = np.unique(x, return_inverse=True)
        sums, wt = np.bincount(indices, sums), np.bincount(indices, wt)
        order = np.argsort(sums / wt, kind="stable")
        sums, wt = sums[order], wt[order]
    left, left_weight = sums.cumsum()[:-1], wt.cumsum()[:-1]
    goodness = left**2 * (1 / left_weight + 1 / (wt.sum() - left_weight)) / total
    if continuous and parms:
        goodness = np.convolve(goodness, np.ones(parms) / parms)[parms // 2 :][: len(goodness)]
    return {"goodness": goodness, "direction": np.sign(left) if continuous else levels[order]}


def fit_intercept(y, wt):
    """Return the intercept and the deviance of a logistic model with an offset, by Newton."""
    intercept = 0.0
    for _ in range(12):
        p = 1 / (1 + np.exp(-intercept - y[:, 1]))
        intercept += wt @ (y[:, 0] - p) / (wt @ (p * (1 - p)))
    return intercept, -2 * wt @ np.log(np.where(y[:, 0] == 1, p, 1 - p))


def evaluate_logistic(y, wt, parms):
    intercept, deviance = fit_intercept(y, wt)
    return {"label": [y[:, 0].sum(), intercept], "deviance": deviance}


def score_logistic_splits(y, wt, x, parms, continuous):
    goodness, direction, deviance = (
        np.zeros(len(x) - 1),
        np.ones(len(x) - 1),
        fit_intercept(y, wt)[1],
    )
    for i in np.flatnonzero(np.diff(x)) + 1:
        low, high = fit_intercept(y[:i], wt[:i]), fit_intercept(y[i:], wt[i:])
        goodness[i - 1], direction[i - 1] = deviance - low[1] - high[1], np.sign(high[0] - low[0])
    return {"goodness": goodness, "direction": direction}


ANOVA = {"init": initialize, "eval": evaluate, "split": score_splits}
LOGISTIC = {
    "init": lambda y, offset, parms, wt: {"y": np.column_stack([y, offset]), "numresp": 2},
    "eval": evaluate_logistic,
    "split": score_logistic_splits,
}
R_METHODS = """
minbucket <- 7
describe <- function(yval, dev, wt, ylevel, digits) rep("", length(dev))
anova_method <- list(
  init = function(y, offset, parms = 0, wt)
    list(y = c(y), parms = parms, numresp = 1, numy = 1, summary = describe),
  eval = function(y, wt, parms) {
    m <- weighted.mean(y, wt); list(label = m, deviance = sum(wt * (y - m)^2)) },
  split = function(y, wt, x, parms, continuous) {
    y <- y - weighted.mean(y, wt); s <- wt * y; total <- sum(wt * y^2)
    left_counts <- Inf
    if (!continuous) {
      s <- rowsum(s, x)[, 1]; wt <- rowsum(wt, x)[, 1]; o <- order(s / wt); s <- s[o]; wt <- wt[o]
      left_counts <- head(cumsum(table(x)[o]), -1) }
    l <- head(cumsum(s), -1); w <- head(cumsum(wt), -1)
    g <- l^2 * (1 / w + 1 / (sum(wt) - w)) / total
    g[left_counts < minbucket] <- 0  # which R omits for a factor: the defect user-minbucket
    if (continuous && parms > 0) g <- sapply(seq_along(g), function(i)
      sum(g[abs(seq_along(g) - i) <= parms %/% 2]) / parms)
    list(goodness = g, direction = if (continuous) sign(l) else sort(unique(x))[o]) })
model <- function(y, wt) suppressWarnings(glm.fit(matrix(1, nrow(y)), y[, 1], wt,
  offset = y[, 2], family = binomial(), control = list(epsilon = 1e-12)))
logistic_method <- list(
  init = function(y, offset, parms, wt)
    list(y = cbind(y, offset), parms = 0, numresp = 2, numy = 2, summary = describe),
  eval = function(y, wt, parms) {
    m <- model(y, wt); list(label = c(sum(y[, 1]), m$coefficients), deviance = m$deviance) },
  split = function(y, wt, x, parms, continuous) {
    g <- d <- numeric(length(x) - 1); parent <- model(y, wt)$deviance
    for (i in which(diff(x) > 0)) {
      a <- model(y[1:i, , drop = FALSE], wt[1:i]); b <- model(y[-(1:i), , drop = FALSE], wt[-(1:i)])
      g[i] <- parent - a$deviance - b$deviance; d[i] <- sign(b$coefficients - a$coefficients) }
    list(goodness = g, direction = d) })
"""


def simulate(seed, row_count=240):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame({"a": rng.random(row_count), "b": rng.integers(6, size=row_count) * 1.0})
    data["g"], data["w"] = rng.choice(list("pqrst"), row_count), rng.random(row_count) + 0.5
    data["y"] = 3 * data.a + data.b / 2 + data.g.isin(["p", "s"]) * 2 + rng.normal(size=row_count)
    data["event"] = (data.y + rng.normal(0, 3, row_count) > data.y.median()) * 1
    data["o"] = rng.normal(0, 0.5, row_count)
    return data.assign(a=data.a.mask(rng.random(row_count) < 0.1))


def fit_in_r(data, call, tmp_path):
    data.to_csv(path := tmp_path / "data.csv", index=False, float_format="%.17g")
    r = robjects().r
    r(f"{R_METHODS}\nd <- read.csv({str(path)!r}, stringsAsFactors = TRUE); fit <- {call}")
    return lambda code: np.array(r(code))


def assert_equals_r(fit, get_r_value, rtol=1e-9):
    assert fit.frame.index.tolist() == get_r_value("as.integer(rownames(fit$frame))").tolist()
    for name in ("n", "dev", "yval"):
        np.testing.assert_allclose(fit.frame[name], get_r_value(f"fit$frame${name}"), rtol)
    np.testing.assert_allclose(fit.splits, get_r_value("fit$splits"), rtol)
    np.testing.assert_allclose(fit.cptable, get_r_value("fit$cptable"), rtol)


@pytest.mark.parametrize("seed", range(3))
def test_anova_callbacks_give_the_builtin_tree(seed):
    # With missing values the two scale a predictor's gain by different sums of squares.
    data, options = simulate(seed).dropna(), {"weights": "w", "cp": 0.005, "xval": 0}
    fit = rpart("y ~ a + b + g + offset(o)", data, method=ANOVA, **options)
    expected = rpart("y ~ a + b + g + offset(o)", data, **options)
    assert len(fit.frame) > 9
    for name in ("frame", "splits", "cptable"):
        assert_frame_equal(getattr(fit, name), getattr(expected, name))
    assert np.array_equal(fit.csplit, expected.csplit)
    assert np.allclose(fit.residuals(), expected.residuals())
    assert np.allclose(fit.xpred(seed=1), expected.xpred(seed=1))


@pytest.mark.parametrize("width", [0, 9], ids=["anova", "smoothed"])
@pytest.mark.parametrize("seed", range(3))
def test_anova_equals_r(seed, width, tmp_path):
    data = simulate(seed)
    call = f"rpart(y ~ a + b + g, d, weights = w, method = anova_method, parms = {width})"
    get_r_value = fit_in_r(data, call, tmp_path)
    fit = rpart("y ~ a + b + g", data, weights="w", method=ANOVA, parms=width)
    assert_equals_r(fit, get_r_value)
    folds = np.arange(len(data)) % 4 + 1
    np.testing.assert_allclose(fit.xpred(folds), get_r_value("xpred.rpart(fit, 0:239 %% 4 + 1)"))


def test_minbucket_holds_on_both_sides_of_a_factor_split(tmp_path):
    data = pd.DataFrame({"g": list("aabbbbcccc"), "y": [0] * 2 + [9] * 4 + [10] * 4})
    fit = rpart("y ~ g", data, method=ANOVA, minsplit=7, minbucket=3)
    assert fit.frame["n"].tolist() == [10, 6, 4]
    call = "{ minbucket <- 0; rpart(y ~ g, d, method = anova_method, minsplit = 9, minbucket = 3) }"
    assert fit_in_r(data, call, tmp_path)("fit$frame$n").tolist() == [10, 2, 8]


def test_itree_with_a_penalty_equals_r(tmp_path):
    robjects()
    if not session.has_package("itree"):
        pytest.skip("R's itree is not installed")
    data, options = simulate(0), {"penalty": "newvar", "interp_param1": 0.0005}
    call = (
        "itree::itree(y ~ w + b + o, d, method=anova_method, penalty='newvar', interp_param1=5e-4)"
    )
    assert_equals_r(
        itree("y ~ w + b + o", data, method=ANOVA, **options), fit_in_r(data, call, tmp_path)
    )


def test_logistic_method_equals_r(tmp_path):
    data = simulate(0).assign(a=lambda d: (d.a * 5).round())
    call = "rpart(event ~ a + b + offset(o), d, method = logistic_method, maxdepth = 2)"
    get_r_value = fit_in_r(data, call, tmp_path)
    fit = rpart("event ~ a + b + offset(o)", data, method=LOGISTIC, maxdepth=2)
    assert len(fit.frame) > 3
    assert_equals_r(fit, get_r_value, 1e-7)
    np.testing.assert_allclose(fit.frame["label2"], get_r_value("fit$frame$yval2[, 2]"), 1e-7)


def test_matrix_response_and_text_callbacks():
    def evaluate_columns(y, wt, parms):
        return {"label": y.mean(axis=0), "deviance": y.var(axis=0).sum() * len(y)}

    method = {
        "init": lambda y, *_: {"y": y, "numresp": 3, "print": lambda v, *_: ["P"] * len(v)},
        "eval": evaluate_columns,
        "split": lambda y, *others: score_splits(y[:, 0], *others),
        "summary": lambda yval, *_: [f"  last={value:.1f}" for value in yval[:, 2]],
    }
    data = simulate(0)
    fit = rpart("cbind(y, o, w) ~ b", data, method=method, maxdepth=1, model=True)
    assert np.array_equal(fit.model, data[["y", "o", "w", "b"]])
    expected = data.groupby(fit.leaf)[["y", "o", "w"]].transform("mean")
    assert np.allclose(fit.predict(data, "matrix"), expected)
    assert str(fit).endswith(" P *") and "  last=1.0" in fit.summary()
    assert fit.xpred(3, [0.1], return_all=True, seed=1).shape == (240, 3)
    with pytest.raises(ValueError, match="the response has changed"):
        fit.xpred(data=data.assign(o=-data.o))
    for saved in (from_json(fit.to_json()), pickle.loads(pickle.dumps(fit))):
        assert saved.predict(data, "matrix").equals(fit.predict(data, "matrix"))
        assert "1) root 240" in str(saved) and "label=" in saved.summary()
        with pytest.raises(ValueError, match="has no callbacks"):
            saved.xpred(data=data)


def test_out_of_bag_loss_needs_a_loss_function():
    data = simulate(0).dropna()
    fit, builtin = (rpart("y ~ a + g", data, method=m, xval=0) for m in (ANOVA, "anova"))
    with pytest.raises(ValueError, match="lossfcn"):
        getOOBLoss(fit, nboot=3)
    with ThreadPoolExecutor(2) as executor:
        oob = getOOBLoss(
            fit, None, 20, lossfcn=lambda y, p: (y - p) ** 2, seed=1, executor=executor
        )
    expected = estNodeRisk(builtin, getOOBLoss(builtin, nboot=20, seed=1)).est_risk
    assert np.allclose(estNodeRisk(fit, oob).to_frame()["est_risk"], expected)


@pytest.mark.parametrize(
    ("name", "changes", "message"),
    [
        ("init", {"y": [1, 2]}, r"'y' from method\['init'\] has shape \(2,\); expected \(60,\)"),
        ("init", {"numresp": 0}, r"'numresp' from method\['init'\]"),
        ("eval", {"label": [1, 2]}, r"'label' from method\['eval'\] has length 2; expected 1"),
        ("eval", {"label": "a"}, r"'label' from method\['eval'\] must hold numbers"),
        ("eval", {"deviance": np.nan}, r"'deviance' from method\['eval'\] must be finite"),
        ("split", {"goodness": [1.0]}, r"'goodness' from method\['split'\] has length 1"),
        ("split", {"direction": np.full(6, 99)}, r"method\['split'\] must order the level codes"),
    ],
)
def test_wrong_return_value_names_the_callback(name, changes, message):
    method = ANOVA | {name: lambda *arguments: ANOVA[name](*arguments) | changes}
    with pytest.raises((TypeError, ValueError), match=message):
        rpart("Mileage ~ Type", datasets.load("car.test.frame"), method=method)


@pytest.mark.parametrize(("key", "value"), [("goodness", np.inf), ("direction", 0.0)])
def test_invalid_best_cut_names_the_callback(key, value, kyphosis):
    def score_wrongly(y, *arguments):
        return score_splits(y, *arguments) | {key: np.full(len(y) - 1, value)}

    with pytest.raises(ValueError, match=rf"method\['split'\] must give its best split.*{value}"):
        rpart("Age ~ Start", kyphosis, method=ANOVA | {"split": score_wrongly})


@pytest.mark.parametrize("name", ANOVA)
def test_exception_names_the_callback(name, kyphosis):
    with pytest.raises(RuntimeError, match=rf"method\['{name}'\] raised ZeroDivision") as caught:
        rpart("Age ~ Start", kyphosis, method=ANOVA | {name: lambda *_: 1 / 0})
    assert isinstance(caught.value.__cause__, ZeroDivisionError)
    with pytest.raises(TypeError, match=rf"method\['{name}'\] must return a dict"):
        rpart("Age ~ Start", kyphosis, method=ANOVA | {name: lambda *_: None})


def test_interrupt_stops_the_fit(kyphosis):
    def interrupt(*arguments):
        _thread.interrupt_main()
        return score_splits(*arguments)

    with pytest.raises(KeyboardInterrupt):
        rpart("Age ~ Start", kyphosis, method=ANOVA | {"split": interrupt})


@pytest.mark.parametrize(
    ("method", "message"),
    [({"init": initialize}, "lacks 'eval', 'split'"), (ANOVA | {"eval": 1}, "must be a function")],
)
def test_incomplete_method_is_rejected(kyphosis, method, message):
    with pytest.raises((TypeError, ValueError), match=message):
        rpart("Age ~ Start", kyphosis, method=method)
