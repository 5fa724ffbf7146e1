"""caret's ``train``, for trees."""

from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from pyitree.api.arguments import create_task, read_table
from pyitree.api.controls import rpart_control
from pyitree.api.fitting import rpart
from pyitree.api.tree import Tree
from pyitree.array_types import Floats, Ints
from pyitree.caret import metrics
from pyitree.caret.preprocessing import Preprocessor, parse_methods
from pyitree.caret.resampling import TrainControl, trainControl
from pyitree.caret.result import TrainResult
from pyitree.caret.tuning import TUNERS, Evaluator, Holdout, Scorer, Tuner, preprocess_columns
from pyitree.data.column import Column
from pyitree.data.design import build_design, rebuild_design
from pyitree.data.formula import Terms, read_terms
from pyitree.data.rows import raise_for_rows, read_weights
from pyitree.data.schema import Design, Response
from pyitree.data.syntax import get_column_names
from pyitree.data.table import Table
from pyitree.dialects import RPART
from pyitree.progress import track_progress
from pyitree.rng import RRandom, open_stream
from pyitree.training.task import Task
from pyitree.tree.predict import decode_classes
from pyitree.tree.prune import select_by_error
from pyitree.validation import check_integer, format_values, match_choice, warn

_OUTCOME = ".outcome"
_FORMULA = f"{_OUTCOME} ~ ."
_MAX_TUNE_LENGTH = 100_000


def train(
    formula: str,
    data: Any,
    method: str = "rpart",
    *,
    preProcess: Any = None,
    weights: Any = None,
    metric: str | None = None,
    maximize: bool | None = None,
    trControl: TrainControl | None = None,
    tuneGrid: Any = None,
    tuneLength: int = 3,
    na_action: str = "fail",
    parms: Any = None,
    control: Mapping[str, Any] | None = None,
    seed: int | RRandom | None = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> TrainResult:
    """Tune a tree by resampling, and fit it to all the rows, as caret's ``train``.

    Factors become indicator columns, as in caret's formula interface.

    Parameters
    ----------
    formula : str
    data : DataFrame, Polars or Arrow table, or dict of columns
    method : {"rpart", "rpart2", "rpart1SE"}
        They tune ``cp``, ``maxdepth`` and nothing.
    preProcess : list of {"center", "scale", "range", "medianImpute"}, optional
        Estimated again within each resample.
    weights : column name or array, optional
        They weight the fits, not the measures.
    metric : str, optional
        The measure to select by; by default the first of the ``summaryFunction``.
    maximize : bool, optional
        By default, true except for RMSE and MAE.
    trControl : from ``trainControl``, optional
    tuneGrid : dict or DataFrame, optional
        Such as ``{"cp": [0.01, 0.05]}``.
    tuneLength : int
        Without ``tuneGrid``, the number of values to take from an unpruned tree.
    na_action : {"fail", "omit", "pass"}
        "pass" leaves missing predictors to "medianImpute", or to surrogate splits.
    parms, control : optional
        As in ``rpart``.
    seed : int or RRandom, optional
        An ``RRandom`` is left where caret leaves R's stream.
    n_jobs : int, optional
        Threads; by default every core. No result depends on it.
    progress : bool, optional
        By default a progress bar appears after two seconds.

    Returns
    -------
    TrainResult

    Examples
    --------
    >>> from pyitree import datasets
    >>> model = train("Species ~ .", datasets.load("iris"), trControl=trainControl("cv"), seed=1)
    >>> model.bestTune
        cp
    1  0.0
    """
    if not isinstance(method, str) or method not in TUNERS:
        raise ValueError(f"method must be one of {format_values(TUNERS)}; got {method!r}.")
    if not isinstance(options := trControl or trainControl(), TrainControl):
        raise TypeError(
            f"trControl must come from trainControl, not be a {type(options).__name__}."
        )
    tuner, source, methods = (
        TUNERS[method],
        read_table(formula, data),
        parse_methods(preProcess),
    )
    design = _read_design(formula, source, weights, na_action)
    terms, response = read_terms(formula, source), design.schema.response
    preprocessor = Preprocessor.from_schema(design.schema, terms.has_intercept)
    if not preprocessor.features:
        raise ValueError(f"formula {formula!r} gives no columns: each factor has only one level.")
    scorer = Scorer(_get_metric_names(options, response), design.y, len(response.levels))
    metric = _resolve_metric(metric, scorer.names)
    maximize = metric not in ("RMSE", "MAE") if maximize is None else bool(maximize)

    features = preprocessor.features
    x = np.array(
        [feature.compute_values(design.x[feature.predictor_index]) for feature in features]
    )
    processed_x, steps = preprocess_columns(x, methods)
    table = _build_table(preprocessor, processed_x, design)
    fit = _Fitter(table, design.weights, parms, _parse_control(control), n_jobs)

    # The draws follow caret's: a seed for the resamples, the folds of the grid's tree, and a seed
    # for each fit, of which only the final fit's has an effect.
    stream, recorded_seed = open_stream(seed)
    resample_stream = RRandom(stream.sample(2**31 - 1, 1)[0], stream.sample_kind)
    names, samples = options.draw_resamples(_get_outcome(design), resample_stream)
    grid = _read_grid(tuneGrid, tuner)
    if grid is None and tuner.label:
        grid_table = _build_table(preprocessor, x, design) if methods else table
        grid = _create_grid(tuner, grid_table, tuneLength, stream, n_jobs)
    candidates = tuner.parse_candidates(grid)
    stream.set_seed(stream.sample(1_000_000, len(names) + 1)[-1])

    task = fit.create_resample_task(tuner.get_controls(candidates[-1]))
    evaluator = Evaluator(task, x, design.y, design.weights, methods, tuner, candidates)
    resamples = _run_resamples(evaluator, scorer, options, samples, len(names), n_jobs, progress)
    results = _summarize_scores(resamples.scores, scorer.names, options)
    best = _select_candidate(results, metric, maximize, options, len(names))
    results.insert(0, tuner.parameter, candidates)
    results = results.sort_values(tuner.parameter)
    best_number = results.index.get_loc(best) + 1
    results.index = pd.RangeIndex(1, len(results) + 1)

    by_resample = None
    if not options.pools_predictions:
        by_resample = pd.DataFrame(resamples.scores[:, best], columns=scorer.names)
        by_resample["Resample"] = names
    saved = slice(best, best + 1) if options.savePredictions == "final" else slice(None)
    predictions = [
        _tabulate_predictions(holdout, name, evaluator, saved, options.classProbs)
        for holdout, name in zip(resamples.holdouts, names, strict=False)
    ]
    features = tuple(replace(f, steps=f.steps + s) for f, s in zip(features, steps, strict=True))
    return TrainResult(
        method=method,
        metric=metric,
        maximize=maximize,
        control=options,
        results=results,
        bestTune=results.loc[[best_number], [tuner.parameter]],
        resample=by_resample,
        pred=pd.concat(predictions, ignore_index=True) if predictions else None,
        finalModel=tuner.fit_final(fit, candidates[best], stream),
        preProcess=methods,
        seed=recorded_seed,
        _preprocessor=replace(preprocessor, features=features),
        _data_shape=(source.row_count, _count_variables(terms)),
        _sample_sizes=tuple(resamples.sample_sizes),
    )


def _read_design(formula: str, source: Table, weights: Any, na_action: str) -> Design:
    na_action = match_choice("na_action", na_action, ("fail", "omit", "pass"))
    design = build_design(formula, source, weights=weights, na_action="rpart")
    response = design.schema.response
    if response.kind not in ("numeric", "class") or design.offset is not None:
        raise ValueError(
            f"train takes a numeric or categorical response, and no offset; got {formula!r}."
        )
    if na_action != "pass" and (np.isnan(design.x).any() or not design.kept.all()):
        if na_action == "fail":
            raise ValueError(
                f"data has missing values in the variables of {formula!r}. Pass na_action="
                '"omit" to drop those rows, or "pass" to keep the rows that have a response.'
            )
        design = build_design(formula, source, weights=weights, na_action="omit")
    elif not design.kept.all():  # caret resamples the rows that lack every predictor too
        design, _ = rebuild_design(
            design.schema, source.frame, weights=read_weights(weights, source)
        )
        raise_for_rows(np.isnan(design.y), f"The response {response.name} is missing")
    _check_response(design)
    return design


def _check_response(design: Design) -> None:
    response = design.schema.response
    if not np.ptp(design.y):
        raise ValueError(f"The response {response.name} is constant, so there is nothing to tune.")
    if not response.levels:
        if len(np.unique(design.y)) == 2:
            warn(
                f"The response {response.name} has two numeric values, and is fitted by "
                f"regression. For classification, write factor({response.name})."
            )
        return
    counts = np.bincount(design.y.astype(np.intp), minlength=len(response.levels) + 1)[1:]
    if not counts.all():
        unused = format_values(response.levels[index] for index in np.flatnonzero(counts == 0))
        raise ValueError(
            f"The response {response.name} has no rows of the classes {unused}. Write "
            f"factor({response.name}) to drop them."
        )


def _get_outcome(design: Design) -> Column:
    response = design.schema.response
    if response.levels:
        return Column("factor", design.y.astype(np.intp) - 1, response.levels, response.labels)
    return Column("numeric", design.y)


def _count_variables(terms: Terms) -> int:
    """Count the columns that caret reports as predictors, which include removed terms."""
    nodes = [terms.response, *terms.predictors.values(), *terms.removed.values()]
    return len({name for node in nodes for name in get_column_names(node)}) - 1


def _get_metric_names(options: TrainControl, response: Response) -> tuple[str, ...]:
    if options.summaryFunction is metrics.twoClassSummary:
        metrics.check_two_classes(response.levels)
        return metrics.TWO_CLASS_METRICS
    return metrics.CLASS_METRICS if response.levels else metrics.REGRESSION_METRICS


def _resolve_metric(metric: str | None, names: tuple[str, ...]) -> str:
    if metric in metrics.TWO_CLASS_METRICS and metric not in names:
        raise ValueError(f"metric={metric!r} needs trainControl(summaryFunction=twoClassSummary).")
    return names[0] if metric is None else match_choice("metric", metric, names)


def _parse_control(control: Mapping[str, Any] | None) -> dict[str, Any]:
    if not isinstance(control, Mapping | None):
        raise TypeError(f"control must come from rpart_control, or be a dict; got {control!r}.")
    return dict(getattr(control, "given", control) or {})


def _decode_response(response: Response, values: Floats) -> Any:
    return decode_classes(response, values) if response.levels else values


def _build_table(preprocessor: Preprocessor, x: Floats, design: Design) -> pd.DataFrame:
    names = [feature.name for feature in preprocessor.features]
    if _OUTCOME in names:
        raise ValueError(f"data has a predictor named {_OUTCOME!r}, which caret reserves.")
    table = pd.DataFrame(x.T, design.index[design.kept], names, copy=False)
    table[_OUTCOME] = _decode_response(design.schema.response, design.y)
    return table


@dataclass(frozen=True)
class _Fitter:
    """Fits the features of all the rows."""

    table: pd.DataFrame
    weights: Floats | None
    parms: Any
    controls: dict[str, Any]
    n_jobs: int | None

    def __call__(self, seed: RRandom | None = None, **controls: Any) -> Tree:
        arguments = {"weights": self.weights, "parms": self.parms, **self.controls, **controls}
        return rpart(_FORMULA, self.table, seed=seed, n_jobs=self.n_jobs, **arguments)

    def create_resample_task(self, controls: dict[str, Any]) -> Task:
        """Check the arguments, for trees that only need to predict."""
        controls = {**self.controls, **controls, **_get_minimal_controls(self.table)}
        arguments = {"weights": self.weights, "parms": self.parms}
        return create_task(RPART, _FORMULA, Table(self.table), rpart_control(**controls), arguments)


def _get_minimal_controls(table: pd.DataFrame) -> dict[str, int]:
    """Return the controls that skip all work with no effect on a tree's predictions."""
    is_complete = np.isfinite(table.iloc[:, :-1].to_numpy()).all()
    return {"xval": 0, "maxcompete": 0} | ({"maxsurrogate": 0} if is_complete else {})


def _read_grid(grid: Any, tuner: Tuner) -> Any:
    """Return the values of the one column of ``tuneGrid``, or None."""
    if grid is None:
        return None
    if not isinstance(grid, Mapping | pd.DataFrame):
        raise TypeError(
            f"tuneGrid must be a dict or DataFrame such as {{{tuner.parameter!r}: [...]}}, not a "
            f"{type(grid).__name__}."
        )
    names = list(grid)
    if names not in ([tuner.parameter], [f".{tuner.parameter}"]) or not np.size(grid[names[0]]):
        raise ValueError(
            f"tuneGrid must have one column, {tuner.parameter!r}, with at least one value; its "
            f"columns are {format_values(names)}."
        )
    return grid[names[0]]


def _create_grid(
    tuner: Tuner, table: pd.DataFrame, length: int, stream: RRandom, n_jobs: int | None
) -> Any:
    """caret reads the grid from a tree with default controls, no weights and no preprocessing."""
    length = check_integer("tuneLength", length, 1, _MAX_TUNE_LENGTH)
    tree = _Fitter(table, None, None, _get_minimal_controls(table), n_jobs)(cp=0)
    stream.sample(tree.nodes.n[0])  # R cross-validates this tree, to no effect but the draws
    assert tree.cp_list is not None
    return tuner.create_grid(tree.cp_list, length)


@dataclass(frozen=True)
class _Resamples:
    scores: Floats  # by resample, candidate and measure; pooled predictions are one resample
    sample_sizes: list[int]
    holdouts: list[Holdout]  # empty unless predictions are saved


def _run_resamples(
    evaluator: Evaluator,
    scorer: Scorer,
    options: TrainControl,
    samples: Iterator[Ints],
    count: int,
    n_jobs: int | None,
    progress: bool | None,
) -> _Resamples:
    is_pooled = options.pools_predictions
    outputs, sizes, holdouts = [], [], []
    results = evaluator.map_resamples(samples, count, None if is_pooled else scorer, n_jobs)
    with closing(results), closing(track_progress(results, count, progress)) as tracked:
        for holdout, scores in tracked:
            if scores is None:
                scores = scorer.get_node_values(holdout.nodes)[:, holdout.find_pruned_nodes()]
            outputs.append(scores)
            sizes.append(holdout.sample_size)
            if options.savePredictions != "none":
                holdouts.append(holdout)
    if is_pooled:
        outputs = [scorer.score_values(np.concatenate(outputs, axis=-1), np.arange(count))]
    return _Resamples(np.array(outputs), sizes, holdouts)


@np.errstate(invalid="ignore", divide="ignore")
def _summarize_scores(
    scores: Floats, names: tuple[str, ...], options: TrainControl
) -> pd.DataFrame:
    """Return each candidate's means and standard deviations over the defined scores."""
    if options.pools_predictions:
        return pd.DataFrame(scores[0], columns=names)
    counts = (~np.isnan(scores)).sum(axis=0)
    # Summed as R sums, since the last bit decides between candidates of equal accuracy.
    means = (np.nancumsum(scores, axis=0, dtype=np.longdouble)[-1] / counts).astype(float)
    variances = np.nansum((scores - means) ** 2, axis=0) / np.maximum(counts - 1, 0)
    columns = [*names, *(f"{name}SD" for name in names)]
    return pd.DataFrame(np.hstack([means, np.sqrt(variances)]), columns=columns)


def _select_candidate(
    results: pd.DataFrame, metric: str, maximize: bool, options: TrainControl, resample_count: int
) -> int:
    errors = results[metric].to_numpy() * (-1 if maximize else 1)
    if np.isnan(errors).all():
        raise ValueError(
            f"metric={metric!r} is undefined in every resample, for every candidate. Choose "
            "another metric, or hold out more rows."
        )
    if options.selectionFunction == "best":
        return select_by_error(errors)
    return select_by_error(errors, results[f"{metric}SD"].to_numpy() / np.sqrt(resample_count))


def _tabulate_predictions(
    holdout: Holdout, name: str, evaluator: Evaluator, candidates: slice, has_probabilities: bool
) -> pd.DataFrame:
    nodes, values = holdout.nodes, evaluator.candidates[candidates]
    response = evaluator.task.design.schema.response
    node_indices: Ints = holdout.find_pruned_nodes(candidates).ravel()
    rows = np.tile(holdout.rows, len(values))
    columns: dict[Any, Any] = {
        "pred": _decode_response(response, nodes.prediction[node_indices]),
        "obs": _decode_response(response, evaluator.y[rows]),
        "rowIndex": rows + 1,
    }
    if has_probabilities and nodes.class_probs is not None:
        absent = np.zeros(len(nodes))  # a resample may lack the last classes
        for index, label in enumerate(response.labels):
            is_fitted = index < nodes.class_probs.shape[1]
            columns[label] = (nodes.class_probs[:, index] if is_fitted else absent)[node_indices]
    columns |= {evaluator.tuner.parameter: values.repeat(len(holdout.rows)), "Resample": name}
    return pd.DataFrame(columns)
