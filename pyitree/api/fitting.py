"""itree() and rpart()."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Unpack

import numpy as np
import pandas as pd

from pyitree.api.arguments import create_task, format_call, read_table
from pyitree.api.controls import ItreeControls, RpartControls, expose_controls, merge_controls
from pyitree.api.tree import Tree
from pyitree.data.schema import Design, Predictor, Response
from pyitree.data.table import Table
from pyitree.dialects import ITREE, RPART, Dialect
from pyitree.rng import RRandom, check_seed, open_stream
from pyitree.training.builder import finish_fit, fit_tree
from pyitree.training.cross_validation import draw_folds, parse_folds
from pyitree.training.task import Task


def _build_model_frame(design: Design, index: pd.Index) -> pd.DataFrame:
    columns: dict[str, Any] = {} if design.time is None else {"(time)": design.time}
    terms: list[Response | Predictor] = [design.schema.response, *design.schema.predictors]
    for term, values in zip(terms, (design.y, *design.x), strict=True):
        if term.kind == "matrix" and design.y_matrix is not None:
            columns |= {f"{term.name}[, {k}]": y for k, y in enumerate(design.y_matrix.T, start=1)}
            continue
        columns[term.name] = values
        if term.levels:
            codes = np.nan_to_num(values).astype(np.int64) - 1
            is_ordered = term.kind == "ordered"
            columns[term.name] = pd.Categorical.from_codes(codes, term.levels, is_ordered)
    for name, extra in (("(weights)", design.weights), ("(offset)", design.offset)):
        if extra is not None:
            columns[name] = extra
    return pd.DataFrame(columns, index)


def _fit_formula(
    dialect: Dialect, formula: str, data: Any, controls: Mapping[str, Any], **arguments: Any
) -> Tree:
    table = read_table(formula, data)
    merged = merge_controls(arguments["control"], controls, dialect)
    task = create_task(dialect, formula, table, merged, arguments)
    return fit_task(task, table, merged["xval"], {**arguments, **controls})


def fit_task(task: Task, table: Table, xval: Any, arguments: Mapping[str, Any]) -> Tree:
    """Draw the folds, grow the tree, and keep what the caller's ``arguments`` request."""
    get, design, settings, folds = arguments.get, task.design, task.settings, None
    seed = get("seed")
    recorded_seed = None if seed is None or isinstance(seed, RRandom) else check_seed(seed)
    if not settings.method.cross_validates:
        pass  # as in R, xval is ignored and no random number is drawn
    elif np.ndim(xval):
        folds = parse_folds(xval, design, by_label=table.has_index)
        task = task.with_controls(xval=int(folds.max()))
    elif settings.control.xval and (not settings.method.one_sided or isinstance(seed, RRandom)):
        stream, recorded_seed = open_stream(seed)
        folds = draw_folds(settings.control.xval, len(design.y), stream)
    tree_count = 1 if folds is None else 1 + task.settings.control.xval
    with task.create_workers(get("n_jobs"), tree_count) as workers:
        tree = fit_tree(task, folds, workers)
    call = format_call(settings.dialect, design.schema.formula, arguments)
    tree = finish_fit(tree, design, table, get("weights"), call)
    rows, names = tree.require_rows("A fit"), [term.name for term in design.schema.predictors]
    return Tree.wrap(
        tree,
        seed=recorded_seed,
        rows=rows if get("y", True) else replace(rows, y=None, exposure=None, time=None),
        x=pd.DataFrame(design.x.T, rows.fitted_index, names) if get("x") else None,
        model=_build_model_frame(design, rows.fitted_index) if get("model") else None,
    )


@expose_controls(RPART)
def rpart(
    formula: str,
    data: Any,
    *,
    weights: Any = None,
    subset: Any = None,
    na_action: str = "rpart",
    method: str | Mapping[str, Any] | None = None,
    model: bool = False,
    x: bool = False,
    y: bool = True,
    parms: Any = None,
    control: Mapping[str, Any] | None = None,
    cost: Any = None,
    seed: int | RRandom | None = None,
    n_jobs: int | None = None,
    **controls: Unpack[RpartControls],
) -> Tree:
    """Fit a tree as R's ``rpart`` does.

    Parameters
    ----------
    formula : str
        Such as ``"medv ~ ."`` or ``"Surv(time, status) ~ age + log(size)"``.
    data : DataFrame, Polars or Arrow table, or dict of columns
    weights : column name or array, optional
        A Series is matched to the rows by its index, as are ``subset`` and ``xval``.
    subset : boolean mask, optional
    na_action : {"rpart", "omit", "exclude", "fail"}
        "rpart" drops only rows that lack the response, or lack every predictor.
    method : {"anova", "class", "poisson", "exp"} or dict, optional
        By default it follows from the response. A dict of the functions ``init``, ``eval`` and
        ``split`` is a user-written method.
    model, x, y : bool
        Keep the fitted rows' terms, their coded predictors, and their response on the tree.
    parms : dict, optional
        For "class": ``prior``, ``loss`` (a row for each true class) and ``split`` ("gini" or
        "information"). For "poisson" and "exp": ``shrink`` and ``method`` ("deviance" or "sqrt").
    control : mapping, optional
        From ``rpart_control``, or a dict of its arguments.
    cost : array in the order of the terms, or dict, optional
        Each predictor's improvements are divided by its cost.
    seed : int or RRandom, optional
        ``seed=k`` draws the folds that R draws after ``set.seed(k)``.
    n_jobs : int, optional
        Threads; by default every core. No result depends on it.
    minsplit, minbucket, cp, maxcompete, maxsurrogate, usesurrogate, xval, surrogatestyle, maxdepth
        See ``rpart_control``.

    Returns
    -------
    Tree

    Examples
    --------
    >>> from pyitree import datasets, rpart
    >>> rpart("Kyphosis ~ .", datasets.load("kyphosis"), cp=0.05)
    n= 81
    <BLANKLINE>
    node), split, n, loss, yval, (yprob)
          * denotes terminal node
    <BLANKLINE>
    1) root 81 17 absent (0.79012346 0.20987654)
      2) Start>=8.5 62  6 absent (0.90322581 0.09677419) *
      3) Start< 8.5 19  8 present (0.42105263 0.57894737) *
    """
    return _fit_formula(RPART, **locals())


@expose_controls(ITREE)
def itree(
    formula: str,
    data: Any,
    *,
    weights: Any = None,
    subset: Any = None,
    na_action: str = "rpart",
    method: str | Mapping[str, Any] | None = None,
    penalty: str = "none",
    model: bool = False,
    x: bool = False,
    y: bool = True,
    parms: Any = None,
    control: Mapping[str, Any] | None = None,
    cost: Any = None,
    seed: int | RRandom | None = None,
    n_jobs: int | None = None,
    **controls: Unpack[ItreeControls],
) -> Tree:
    """Fit a tree as R's ``itree`` does. The arguments not listed here are those of ``rpart``.

    Parameters
    ----------
    method : str, optional
        "anova" or "class", or one-sided: "regression_purity", "regression_extremes",
        "class_purity" or "class_extremes". "purity" and "extremes" follow the response.
    penalty : {"none", "newvar", "ema"}
        Favour the predictors already used on the way from the root: all alike ("newvar"), or
        the latest most ("ema"). The strength is the control ``interp_param1``.
    parms : dict or number, optional
        For "class" and "class_purity", as in ``rpart``. For "regression_extremes", 1 for high
        means or -1 for low. For "class_extremes": ``classOfInterest``, a class's name or its
        number from 1, and ``prior``.
    impscale, interp_param1, interp_param2
        See ``itree_control``.

    Returns
    -------
    Tree

    Examples
    --------
    >>> from pyitree import datasets, itree
    >>> boston = datasets.load("BostonHousing")
    >>> fit = itree("medv ~ .", boston, penalty="newvar", interp_param1=0.2)
    >>> sorted(set(fit.frame["var"]))
    ['<leaf>', 'lstat', ...]
    """
    return _fit_formula(ITREE, **locals())
