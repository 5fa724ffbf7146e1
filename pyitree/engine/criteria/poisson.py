"""Event rates. A side's weight is its time at risk, and its sum is its events."""

import math

import numpy as np

from pyitree.engine.bounds.blocks import ImpurityBounds
from pyitree.engine.criteria.base import CodedBoundInput, store_segment
from pyitree.engine.criteria.scan import ScanState
from pyitree.engine.criteria.sums import SumsCriterion
from pyitree.engine.records import TIME, WEIGHT, Node, Y
from pyitree.engine.runtime.jit import inline_llvm
from pyitree.engine.runtime.types import FloatMatrix, FloatVector, Ids

# Entries of ``parameters``. The root sets the last two, the gamma prior on a node's rate.
_SHRINK, _USES_SQRT_ERROR, _PRIOR_EVENTS, _PRIOR_TIME = range(4)
_MAX_DOUBLED_LOG = 1500  # 2 |log(rate)| of any finite rate


@inline_llvm
def _weight_row(values: FloatMatrix, row_id: int) -> tuple[float, float]:
    """Return a row's weighted time and events."""
    return values[row_id, TIME] * values[row_id, WEIGHT], values[row_id, Y] * values[row_id, WEIGHT]


@inline_llvm
def _sum_time_and_events(values: FloatMatrix, ids: Ids) -> tuple[float, float]:
    time = events = 0.0
    for row_id in ids:
        row_time, row_events = _weight_row(values, row_id)
        time, events = time + row_time, events + row_events
    return time, events


@inline_llvm
def _compute_log_likelihood(events: float, time: float) -> float:
    rate = events / time
    return events * math.log(rate) if rate > 0 else 0.0


class Poisson(SumsCriterion, ImpurityBounds):
    """A cut is scored by its log likelihood. A node's one total is its events."""

    def __init__(self, shrink: float, uses_sqrt_error: bool) -> None:
        super().__init__([shrink, uses_sqrt_error, 0, 0])

    def evaluate_node(
        self, values: FloatMatrix, rows: Ids, ids: Ids, node: Node, totals: FloatVector
    ) -> None:
        (time, events), parameters = _sum_time_and_events(values, ids), self.parameters
        if node.depth == 0 and parameters[_SHRINK] > 0:
            parameters[_PRIOR_EVENTS] = prior = 1 / (parameters[_SHRINK] * parameters[_SHRINK])
            parameters[_PRIOR_TIME] = prior / (events / time) if events else np.inf
        rate = (events + parameters[_PRIOR_EVENTS]) / (time + parameters[_PRIOR_TIME])
        weight = log_ratio = 0.0
        for row_id in ids:
            y, w, expected = values[row_id, Y], values[row_id, WEIGHT], rate * values[row_id, TIME]
            weight += w
            log_ratio -= (expected - y) * w
            if y > 0 and w > 0:
                log_ratio += y * math.log(expected / y) * w
        node.weight, node.prediction, totals[0] = weight, rate, events
        node.risk = node.loss = -2 * log_ratio

    def compute_error(self, response: FloatMatrix, row: int, prediction: float) -> float:
        y, expected = response[row, Y], prediction * response[row, TIME]
        if self.parameters[_USES_SQRT_ERROR]:
            residual = math.sqrt(y) - math.sqrt(expected)
            return residual * residual
        log_ratio = y - expected
        if y > 0:
            log_ratio += y * math.log(expected / y)
        return -2 * log_ratio

    def start_scan(self, values: FloatMatrix, ids: Ids, node: Node, is_factor: bool) -> ScanState:
        time, events = _sum_time_and_events(values, ids)
        baseline = _compute_log_likelihood(events, time)
        rate, tolerance = events / time, 1e-9 * (abs(baseline) + events)
        return ScanState(0.0, 0.0, 0.0, time, events, 0.0, rate, tolerance, baseline, is_factor)

    def compute_terms(
        self, scan: ScanState, values: FloatMatrix, row_id: int
    ) -> tuple[float, float, float]:
        time, events = _weight_row(values, row_id)
        return time, events, 0.0

    def rank_levels(self, sums: FloatMatrix, levels: Ids, keys: FloatVector) -> None:
        for i in range(len(levels)):
            keys[i] = -sums[levels[i], 1] / sums[levels[i], 0]

    def compute_proxy_improvement(self, scan: ScanState) -> float:
        first = _compute_log_likelihood(scan.sum1, scan.weight1)
        return first + _compute_log_likelihood(scan.sum2, scan.weight2)

    def compute_gain(self, scan: ScanState, proxy_improvement: float) -> float:
        return 2 * (proxy_improvement - scan.baseline)

    def first_goes_left(self, scan: ScanState) -> bool:
        return scan.sum1 / scan.weight1 < scan.sum2 / scan.weight2

    def may_gain(self, scan: ScanState, gain: float) -> bool:
        """A side's deviance from the node's rate <= excess^2 / min(e, (e + events) / 2).

        Here e is the side's expected events. The test needs no logarithm.
        """
        expected1, expected2 = scan.center * scan.weight1, scan.center * scan.weight2
        excess = scan.sum1 - expected1
        low1 = min(expected1, 0.5 * (expected1 + scan.sum1))
        low2 = min(expected2, 0.5 * (expected2 + scan.sum2))
        return excess * excess * (low1 + low2) >= (gain - scan.tolerance) * low1 * low2

    def add_to_block(
        self, values: FloatMatrix, row_id: int, center: float, block: FloatVector
    ) -> None:
        time, events = _weight_row(values, row_id)
        block[0] += time
        block[1] += events

    def compute_range_impurity(self, end: FloatVector, start: FloatVector) -> float:
        """The term of pure rows is not subtracted, since it is the same for every split."""
        time = end[0] - start[0]
        return -2 * _compute_log_likelihood(end[1] - start[1], time) if time > 0 else 0.0

    def bound_coded(
        self, data: CodedBoundInput, statistics: FloatVector, segments: FloatMatrix
    ) -> int:
        """Add the rounding error to ``bound_gain_between_codes``: |impurity| <= 1500 events."""
        gain, error = self.bound_gain_between_codes(data)
        bound = gain + error * data.sums[data.code_count, 1] * _MAX_DOUBLED_LOG
        store_segment(segments[0], bound, gain, 0.0, 0.0)
        return 1
