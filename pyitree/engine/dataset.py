"""A fit's data in the form that the kernels take, sorted once."""

import math
from collections.abc import Sequence
from copy import copy

import numpy as np
from numpy.typing import NDArray

from pyitree.constants import NONE
from pyitree.engine import tuning
from pyitree.engine.records import COLUMN, MAX_CODED_LEVELS, WEIGHT, Columns, Table, Y
from pyitree.engine.runtime.threads import Workers
from pyitree.engine.runtime.types import CodeMatrix, FloatMatrix, IdMatrix, IntVector
from pyitree.engine.sorting.order import sort_table

MAX_ROWS = 2**31 - 16
# With three or more classes, a factor with more levels in the data is searched by a heuristic.
MAX_EXACT_LEVELS = 26


def estimate_level_cost(predictor_count: int, row_count: int) -> int:
    """Return the work of growing one level of a tree, in elements."""
    return row_count * (predictor_count + tuning.ROW_COST_IN_ELEMENTS)


def estimate_builder_bytes(predictor_count: int, row_count: int) -> int:
    """Return the approximate memory of one growing tree."""
    return row_count * (4 * predictor_count + 64)


def _describe_columns(
    level_counts: Sequence[int], ordered: Sequence[bool], cost: Sequence[float] | None
) -> Columns:
    columns, counts = np.zeros(len(level_counts), COLUMN), np.asarray(level_counts)
    columns["level_count"], columns["sides_offset"] = counts, counts.cumsum() - counts
    columns["code_count"] = counts * (counts <= MAX_CODED_LEVELS)
    columns["code_index"], columns["order_index"] = range(len(counts)), (counts == 0).cumsum() - 1
    columns["ordered"], columns["cost"] = ordered, 1.0 if cost is None else cost
    return columns


def _mask_infinities(x: FloatMatrix, columns: Columns) -> FloatMatrix:
    """Return a read-only ``x`` with NaN for each infinity, and flag the columns that have NaN."""
    masked = x
    with np.errstate(invalid="ignore", over="ignore"):
        nonfinite_columns = np.flatnonzero(~np.isfinite(np.einsum("ji->j", x)))  # the fastest sum
    for j in nonfinite_columns:
        if (is_infinite := np.isinf(x[j])).any():
            masked = x.copy() if masked is x else masked
            masked[j, is_infinite] = np.nan
        columns["has_missing"][j] = np.isnan(masked[j]).any()
    return _make_readonly(masked)


def _make_readonly(x: FloatMatrix) -> FloatMatrix:
    view = np.ascontiguousarray(x).view()
    view.flags.writeable = False
    return view


def _encode_factors(x: FloatMatrix, columns: Columns) -> CodeMatrix:
    """Sorting fills the rows of predictors with few values. The other rows stay untouched."""
    codes = np.empty(x.shape, np.uint16)
    for j in np.flatnonzero(columns["level_count"]):
        level_count = columns["level_count"][j]
        levels = np.fmin(x[j] - 1, level_count) if columns["has_missing"][j] else x[j] - 1
        if level_count <= MAX_CODED_LEVELS:
            codes[j] = levels
        if level_count > MAX_EXACT_LEVELS:
            present_count = np.count_nonzero(np.bincount(levels.astype(np.intp))[:level_count])
            columns["has_many_levels"][j] = present_count > MAX_EXACT_LEVELS
    return codes


class Dataset:
    """``x`` is predictors by rows. ``level_counts`` is 0 except for unordered factors."""

    def __init__(
        self,
        x: FloatMatrix,
        response: FloatMatrix,
        level_counts: Sequence[int],
        ordered: Sequence[bool],
        cost: Sequence[float] | None,
    ) -> None:
        self.row_count = n = len(response)
        if n > MAX_ROWS:
            raise ValueError(f"data has {n:,} rows; the limit is {MAX_ROWS:,}.")
        columns = _describe_columns(level_counts, ordered, cost)
        # Prediction compares infinities; fitting treats them as missing.
        self.unmasked_x = _make_readonly(x)
        x = _mask_infinities(self.unmasked_x, columns)

        self.sorted_predictors: IntVector = np.flatnonzero(columns["level_count"] == 0)
        self.order_count = len(self.sorted_predictors)
        sum_order_index = NONE if level_counts[0] else 0
        if sum_order_index != NONE and columns["has_missing"][0]:
            # R sums in the first predictor's order with the missing values sorted as 0.
            sum_order_index, self.order_count = self.order_count, self.order_count + 1

        self.weights = weights = response[:, WEIGHT] if response.shape[1] > WEIGHT else np.ones(n)
        min_weight = min_positive_weight = max_weight = 1.0
        has_integer_weights = True
        if response.shape[1] > WEIGHT:
            min_weight, max_weight = float(weights.min()), float(weights.max())
            min_positive_weight = min_weight or float(
                weights.min(where=weights > 0, initial=np.inf)
            )
            has_integer_weights = max_weight < 2**20 and bool((np.floor(weights) == weights).all())
        self.max_abs_y = float(max(response[:, Y].max(), -response[:, Y].min()))
        # An upper bound on what the exact scan's rounding adds to the square root of a gain.
        self.rounding_error = (
            1e-15 * n * n * self.max_abs_y * max_weight / math.sqrt(min_positive_weight)
        )
        self.table = Table(
            x,
            _encode_factors(x, columns),
            response,
            columns,
            np.arange(n, dtype=np.uint32),
            sum_order_index,
            max_weight,
            may_need_surrogates=bool(columns["has_missing"].any() or any(level_counts)),
            has_zero_weights=not min_weight,
            uniform_weight=max_weight if has_integer_weights and min_weight == max_weight else 0.0,
            has_integer_weights=has_integer_weights,
        )
        self._order: IdMatrix | None = None

    def get_order(self, workers: Workers) -> IdMatrix:
        """Return the rows in each predictor's order, sorting on the first call."""
        if self._order is None:
            order = np.empty((self.order_count, self.row_count), np.uint32)
            element_count = len(self.sorted_predictors) * self.row_count
            is_large = element_count >= tuning.MIN_ELEMENTS_FOR_PARALLEL_SORT
            batches = (workers if is_large else workers.create_serial()).split_batches(
                self.sorted_predictors, element_count, tuning.ELEMENTS_PER_SORT_BATCH
            )
            workers.run(lambda batch: sort_table(self.table, batch, order), batches)
            self._order = order
        return self._order

    def take_order(self, workers: Workers) -> IdMatrix:
        """Like ``get_order``, but transfer ownership, so that the caller may modify the array."""
        order, self._order = self.get_order(workers), None
        return order

    def select_predictors(self, included_mask: NDArray[np.bool_], workers: Workers) -> Dataset:
        """Return a sorted subset, which must include the first predictor and all factors."""
        columns = self.table.columns[included_mask]
        is_sorted, sum_order_index = columns["level_count"] == 0, self.table.sum_order_index
        sum_indices = [] if sum_order_index == NONE else [sum_order_index]
        order_indices = np.union1d(columns["order_index"][is_sorted], sum_indices).astype(int)
        columns["order_index"][is_sorted] = range(is_sorted.sum())
        subset = copy(self)
        subset.unmasked_x = _make_readonly(self.table.x[included_mask])
        subset._order = self.get_order(workers)[order_indices]
        subset.sorted_predictors, subset.order_count = np.flatnonzero(is_sorted), len(order_indices)
        subset.table = self.table._replace(
            x=subset.unmasked_x,
            columns=columns,
            sum_order_index=min(sum_order_index, len(order_indices) - 1),
        )
        return subset
