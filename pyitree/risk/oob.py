"""getOOBLoss: each row's loss under trees that did not see it."""

from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from pyitree.array_types import Floats, Ints
from pyitree.data.schema import Response
from pyitree.engine.runtime.types import Ids
from pyitree.progress import track_progress
from pyitree.risk.losses import (
    LossArgument,
    align_to_fitted_rows,
    compute_scored_target,
    decode_response,
    find_complete_rows,
    get_loss_name,
    record_origin,
    resolve_loss,
    select_rows,
)
from pyitree.risk.replicates import Replicate, ReplicateBuilder
from pyitree.rng import RRandom, open_stream
from pyitree.training.refit import read_bootstrap_design
from pyitree.tree.model import FittedTree, check_tree
from pyitree.validation import check_integer, check_number, check_output_size


class _RowMeans:
    """Accumulates each row's mean; NaN for a row without values."""

    def __init__(self, row_count: int) -> None:
        self._sums, self._counts = np.zeros(row_count), np.zeros(row_count, np.int32)

    def add_values(self, rows: Ints, values: Floats) -> None:
        self._sums[rows] += values
        self._counts[rows] += 1

    def compute_result(self) -> Floats:
        with np.errstate(invalid="ignore"):
            return self._sums / self._counts


class _RowVotes:
    """Accumulates each row's most frequent class. A tie goes to the class that was added first."""

    def __init__(self, row_count: int, class_count: int, replicate_count: int) -> None:
        # A score is votes * vote_weight + tie_breaker, and a tie breaker is less than one vote.
        self._vote_weight, self._tie_breaker = replicate_count + 1, replicate_count
        self._scores = np.zeros((row_count, class_count), np.min_scalar_type(self._vote_weight**2))

    def add_values(self, rows: Ints, values: Floats) -> None:
        indices = rows, values.astype(np.intp) - 1
        scores = self._scores[indices]
        self._scores[indices] = np.where(scores, scores, self._tie_breaker) + self._vote_weight
        self._tie_breaker -= 1

    def compute_result(self) -> Floats:
        return np.where(self._scores.any(axis=1), self._scores.argmax(axis=1) + 1, np.nan)


@dataclass(frozen=True, eq=False, repr=False)
class OOBLoss:
    """The result of ``getOOBLoss``. A row that was never out of bag has missing values.

    Attributes
    ----------
    bagpred : Series
        Each row's mean prediction, or its most frequent class.
    avgOOBloss : Series
        Each row's mean loss.
    holdout_predictions : DataFrame
        A column for each replicate, missing where the row was drawn. It is made on first use.
    seed : int or None
        The seed that repeats the run.

    Examples
    --------
    >>> from pyitree import datasets, getOOBLoss, itree
    >>> cars = datasets.load("car.test.frame")
    >>> getOOBLoss(itree("Mileage ~ Weight", cars), cars, 5, seed=1).holdout_predictions.shape
    (60, 5)
    """

    bagpred: pd.Series
    avgOOBloss: pd.Series
    seed: int | None
    _response: Response = field(repr=False)
    _replicates: list[Replicate] = field(repr=False)

    @property
    def loss_name(self) -> str:
        """The name of the loss in ``avgOOBloss``, such as "squared error"."""
        return get_loss_name(self.avgOOBloss)

    def _iterate_predictions(self) -> Iterator[tuple[Ints, Floats]]:
        """Yield each replicate's out-of-bag row indices, and its predictions of those rows."""
        for replicate in self._replicates:
            yield replicate.get_row_indices(len(self.bagpred)), replicate.get_predictions()

    @cached_property
    def holdout_predictions(self) -> pd.DataFrame:
        check_output_size(
            "holdout_predictions", len(self.bagpred), len(self._replicates), "Reduce nboot."
        )
        columns = {}
        for number, (rows, predictions) in enumerate(self._iterate_predictions(), start=1):
            values = np.full(len(self.bagpred), np.nan)
            values[rows] = predictions
            columns[f"xval{number}"] = decode_response(self._response, values)
        return pd.DataFrame(columns, index=self.bagpred.index, copy=False)

    def __repr__(self) -> str:
        return (
            f"Out-of-bag loss of {len(self.bagpred)} rows under {len(self._replicates)} trees: "
            f"mean {self.avgOOBloss.mean():.6g} ({self.loss_name})"
        )


def _resolve_node_size(name: str, requested: Any, default: int, row_count: int) -> int:
    if requested is None:
        return default
    if callable(requested):
        return int(check_number(f"{name}(N)", requested(row_count), 0))
    size = check_number(name, requested, 0)
    return round(row_count * size if size < 1 else size)


def _draw_samples(
    sampleFcn: Callable[[Ints], Any] | None, row_count: int, sample_count: int, stream: RRandom
) -> Iterator[Ids]:
    for _ in range(sample_count):
        if sampleFcn is None:
            numbers = stream.sample(row_count, replace=True)
        else:
            numbers = np.asarray(sampleFcn(np.arange(1, row_count + 1)))
            is_vector = numbers.ndim == 1 and numbers.size and numbers.dtype.kind in "iuf"
            if not (
                is_vector and ((numbers >= 1) & (numbers <= row_count) & (numbers % 1 == 0)).all()
            ):
                raise ValueError(
                    f"sampleFcn must return row numbers from 1 to {row_count}, as R's does; it "
                    f"returned {np.array2string(numbers, threshold=6)}."
                )
        yield (numbers - 1).astype(np.uint32)


def _has_other_rows(tree: FittedTree, losses: pd.Series, y: Floats) -> bool:
    """Return whether the fitted rows' labels select a response other than the fitted one."""
    if tree.rows is None or tree.rows.y is None or not tree.settings.method.is_builtin:
        return False
    try:
        aligned = align_to_fitted_rows(tree.rows, losses, y)
    except ValueError:
        return False  # estNodeRisk reports the mismatched index
    return not np.allclose(aligned, tree.rows.y, rtol=1e-9, atol=0)


def getOOBLoss(
    model_tree_obj: FittedTree,
    data: Any = None,
    nboot: int = 100,
    sampleFcn: Callable[[Ints], Any] | None = None,
    minsplit: float | Callable[[int], float] | None = None,
    minbucket: float | Callable[[int], float] | None = None,
    lossfcn: LossArgument = None,
    *,
    seed: int | RRandom | None = None,
    n_jobs: int | None = None,
    executor: Executor | None = None,
    progress: bool | None = None,
) -> OOBLoss:
    """Refit a tree on bootstrap samples, and score each row on the trees that left it out.

    Parameters
    ----------
    model_tree_obj : Tree
        Every replicate is grown with its settings, and pruned as it was.
    data : table, optional
        All its rows are used, whatever the fit's ``subset``. By default, the fitted rows.
    nboot : int
        The number of replicates.
    sampleFcn : callable, optional
        Takes the array 1..N and returns the numbers of a learning sample. It is called once
        for each replicate, in order.
    minsplit, minbucket : number or callable, optional
        By default the tree's. A number below 1 is a fraction of N; a function is called with N.
    lossfcn : callable or "loss_matrix", optional
        ``lossfcn(truth, prediction)`` gives a loss for each row. Classes come as Categoricals,
        and the truth of a rate tree as columns of time and events. The default is squared error,
        misclassification, or the deviance. "loss_matrix" is a classification tree's own.
    seed : int or RRandom, optional
        ``seed=k`` draws the samples that R draws after ``set.seed(k)``.
    n_jobs : int, optional
        Threads; by default every core. No result depends on it.
    executor : concurrent.futures.Executor, optional
        Grow the trees there instead, in batches.
    progress : bool, optional
        By default a bar appears once the run has taken two seconds.

    Returns
    -------
    OOBLoss
        With ``bagpred``, ``holdout_predictions`` and ``avgOOBloss``.

    Examples
    --------
    >>> from pyitree import datasets, getOOBLoss, itree
    >>> boston = datasets.load("BostonHousing")
    >>> getOOBLoss(itree("medv ~ .", boston, maxdepth=1), boston, nboot=10, seed=1)
    Out-of-bag loss of 506 rows under 10 trees: mean 53.9...
    """
    check_tree("model_tree_obj", model_tree_obj)
    nboot = check_integer("nboot", nboot, 1, 10**7)
    if not (sampleFcn is None or callable(sampleFcn)):
        raise TypeError(f"sampleFcn must be a function, not {sampleFcn!r}.")
    if not (executor is None or hasattr(executor, "submit")):
        raise TypeError(f"executor must be a concurrent.futures.Executor, not {executor!r}.")
    design, fittable = read_bootstrap_design(model_tree_obj, data, "getOOBLoss")
    settings, row_count = model_tree_obj.settings, len(fittable)
    control = replace(
        settings.control,
        minsplit=_resolve_node_size("minsplit", minsplit, settings.control.minsplit, row_count),
        minbucket=_resolve_node_size("minbucket", minbucket, settings.control.minbucket, row_count),
    )
    response, target = compute_scored_target(settings.method, design, fittable)
    loss, is_complete = resolve_loss(model_tree_obj, lossfcn, response), find_complete_rows(target)

    stream, recorded_seed = open_stream(seed)
    samples = _draw_samples(sampleFcn, row_count, nboot, stream)
    # An executor's workers do not need the index, so it is not sent to them.
    builder = ReplicateBuilder(
        replace(design, index=pd.RangeIndex(row_count)),
        fittable,
        replace(settings, control=control),
    )
    if executor is None:
        pending = builder.grow(samples, nboot, n_jobs)
    else:
        pending = builder.grow_on_executor(executor, samples, nboot)
    is_class = settings.method.family == "class"
    bagged = _RowVotes(row_count, len(response.levels), nboot) if is_class else _RowMeans(row_count)
    losses, replicates = _RowMeans(row_count), []
    with closing(pending), closing(track_progress(pending, nboot, progress)) as tracked:
        for replicate in tracked:
            replicates.append(replicate)
            rows, predictions = replicate.get_row_indices(row_count), replicate.get_predictions()
            bagged.add_values(rows, predictions)
            has_response = is_complete[rows]
            if len(rows := rows[has_response]):
                losses.add_values(
                    rows, loss.compute(select_rows(target, rows), predictions[has_response])
                )
    bagpred = pd.Series(
        decode_response(response, bagged.compute_result()), design.index, name="bagpred"
    )
    mean_losses = pd.Series(losses.compute_result(), design.index, name="avgOOBloss")
    has_other_rows = data is not None and _has_other_rows(model_tree_obj, mean_losses, target.y)
    record_origin(mean_losses, loss.name, model_tree_obj, has_other_rows)
    return OOBLoss(bagpred, mean_losses, recorded_seed, response, replicates)
