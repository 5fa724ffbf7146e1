"""Every kind of fit against rpart, at three sizes."""

import warnings

import numpy as np

from benchmarks.data import (
    add_missing_values,
    convert_to_classes,
    convert_to_factors,
    create_base_data,
    draw_weights,
)
from benchmarks.timing import compare_timings, create_r_call
from pyitree import itree, rpart
from tests.r_reference.bridge import assign

SIZES = (500, 10_000, 100_000)
INFORMATION = {"parms": {"split": "information"}}, "parms = list(split = 'information')"


def generate_cases(n):
    """Yield each case's name, data, our arguments, and those for R."""
    data, rng = create_base_data(n, seed=7), np.random.default_rng(7)
    names, binary = list(data.columns[:-1]), convert_to_classes(data, 2)
    yield "anova", data, {}, ""
    yield "a response of pure noise", data.assign(y=rng.normal(size=n)), {}, ""
    weak = data.assign(y=(data["x1"] > 0.5) / 2 + rng.normal(size=n))
    yield "one weak predictor", weak, {}, ""
    yield "every predictor matters", data.assign(y=data[names] @ np.linspace(1, 2, 20)), {}, ""
    yield "2 classes", binary, {}, ""
    rare = rng.random(n) < 0.03 + 0.8 * (data["y"] > 23)
    yield "a rare class", data.assign(y=np.where(rare, "yes", "no")), {}, ""
    yield "20 classes", convert_to_classes(data, 20), {}, ""
    yield "2 classes, information", binary, *INFORMATION
    yield "20 classes, information", convert_to_classes(data, 20), *INFORMATION
    counts = data.assign(y=rng.poisson(np.exp(data["y"] / 10 - 1)))
    yield "poisson", counts, {"method": "poisson"}, "method = 'poisson'"
    yield (
        "exp",
        data.assign(t=rng.exponential(np.exp(data["y"] / 5)), y=rng.random(n) < 0.7),
        {},
        "",
    )
    for method in ("purity", "extremes"):
        yield f"regression_{method}", data, {"method": method, "penalty": "none"}, ""
        yield f"class_{method}", binary, {"method": method, "penalty": "none"}, ""
    for penalty in ("newvar", "ema"):
        yield f"penalty {penalty}", data, {"penalty": penalty, "interp_param1": 0.05}, ""
    yield "2 predictors", data[["x1", "x4", "y"]], {}, ""
    yield "2 predictors, 2 classes", binary[["x1", "x4", "y"]], {}, ""
    yield "100 predictors", create_base_data(n, seed=7, predictors=100), {}, ""
    yield "mostly 0/1 columns", data.assign(**{j: (data[j] < 0.3) * 1 for j in names[1:]}), {}, ""
    for levels in (3, 30, 1000):
        yield (
            f"10 factors of {levels:,} levels",
            convert_to_factors(data, names[::2], levels),
            {},
            "",
        )
    yield (
        "10 factors of 12 levels, 3 classes",
        convert_to_classes(convert_to_factors(data, names[::2], 12), 3),
        {},
        "",
    )
    text = convert_to_factors(data, names[::2], 30)
    yield "10 text columns", text.astype(dict.fromkeys(names[::2], str)), {}, ""
    ordered = data.sort_values("x1").assign(x6=np.arange(n), x7=-np.arange(n), x8=1, x9=0.5)
    yield "sorted, reversed and constant columns", ordered, {}, ""
    yield "30% missing", add_missing_values(data, 0.3), {}, ""
    yield "weights", data, {"weights": draw_weights(n)}, "weights = w"
    yield "`xval=0`", data, {"xval": 0}, "xval = 0"
    yield "`cp=0` with surrogates", data, {"cp": 0}, "cp = 0"


def measure_ratio(data, arguments, r_arguments, budget=0.15):
    formula, fit = (
        "Surv(t, y) ~ ." if "t" in data else "y ~ .",
        itree if "penalty" in arguments else rpart,
    )
    assign("d", data)
    assign("w", arguments.get("weights", [1]))
    r_call = create_r_call(f"rpart({formula}, d{', ' * bool(r_arguments)}{r_arguments})")
    row = compare_timings("", lambda: fit(formula, data, **arguments), "rpart", r_call, budget)
    return row.peer_seconds / row.our_seconds


def main():
    warnings.simplefilter("ignore", UserWarning)
    print(f"| fit | {' | '.join(f'{n:,} rows' for n in SIZES)} |\n|---|{'--:|' * len(SIZES)}")
    for sized in zip(*map(generate_cases, SIZES), strict=True):
        ratios = [f"{measure_ratio(*case[1:]):.1f}" for case in sized]
        print(f"| {sized[0][0]} | {' | '.join(ratios)} |", flush=True)
