"""The Gini index and entropy, for any number of classes."""

import math

import numpy as np

from pyitree.engine import tuning
from pyitree.engine.bounds.blocks import ScreeningBounds, accumulate_blocks, clear_blocks
from pyitree.engine.criteria.base import NO_BOUND, CodedBoundInput, OrderedBoundInput, store_segment
from pyitree.engine.criteria.counts import ALTERED, CountsCriterion
from pyitree.engine.criteria.scan import ScanState
from pyitree.engine.runtime.types import FloatMatrix, FloatVector

_USES_ITREE_FORMULA = 0  # the entry of ``parameters``


class Gini(CountsCriterion, ScreeningBounds):
    """A class adds p (1 - p) to the impurity, or 1 - p^2 by itree's formula."""

    def __init__(
        self,
        ratio: FloatVector,
        altered: FloatVector,
        loss: FloatMatrix,
        uses_itree_formula: bool = False,
    ) -> None:
        super().__init__(ratio, altered, loss, [uses_itree_formula])

    def compute_class_impurity(self, p: float) -> float:
        return 1 - p * p if self.parameters[_USES_ITREE_FORMULA] else p * (1 - p)

    def may_gain(self, scan: ScanState, gain: float) -> bool:
        """Test squares1 / weight1 + squares2 / weight2 - center >= gain without a division."""
        total = (scan.squares1 + scan.tolerance) * scan.weight2
        total += (scan.squares2 + scan.tolerance) * scan.weight1
        return total >= (gain + scan.center) * scan.weight1 * scan.weight2

    def compute_range_impurity(self, end: FloatVector, start: FloatVector) -> float:
        weight, class_count = self.compute_range_weight(end, start), self.state.shape[1]
        if weight <= 0:
            return 0.0
        inverse, total = 1 / weight, -self.compute_class_impurity(0.0) * (class_count - 1)
        for k in range(class_count):
            total += self.compute_class_impurity(
                self.state[ALTERED, k] * (end[k] - start[k]) * inverse
            )
        return weight * total

    def bound_ordered(
        self, data: OrderedBoundInput, statistics: FloatVector, segments: FloatMatrix
    ) -> int:
        """Apply ``bound_block`` to equal blocks of the order."""
        values, ids, n = data.values, data.ids, len(data.ids)
        if n < tuning.MIN_ROWS_FOR_BLOCK_BOUNDS:
            return NO_BOUND
        shift = tuning.MIN_BLOCK_SHIFT
        while n >> shift >= tuning.MAX_BLOCKS:
            shift += 1
        block_count = ((n - 1) >> shift) + 1
        sums = data.sums[: block_count + 1]
        clear_blocks(sums)
        for i in range(np.uint64(0), np.uint64(n)):
            self.add_to_block(values, ids[i], 0.0, sums[(i >> np.uint64(shift)) + np.uint64(1)])
        accumulate_blocks(sums)
        node_impurity = self.compute_range_impurity(sums[block_count], sums[0])
        for block in range(block_count):
            bound = self.bound_block(sums, block, node_impurity)
            estimate = tuning.BLOCK_ESTIMATE_FRACTION * (bound - 1.5 * node_impurity / block_count)
            store_segment(
                segments[block], bound, estimate, block << shift, n - ((block + 1) << shift)
            )
        return block_count

    def bound_coded(
        self, data: CodedBoundInput, statistics: FloatVector, segments: FloatMatrix
    ) -> int:
        """Add the rounding error to ``bound_gain_between_codes``: impurity <= weight * classes."""
        gain, error = self.bound_gain_between_codes(data)
        weight = self.compute_range_weight(data.sums[data.code_count], data.sums[0])
        store_segment(segments[0], gain + error * weight * self.state.shape[1], gain, 0.0, 0.0)
        return 1


class Information(Gini):
    """Entropy. With these factors ``may_gain`` tests chi-squared, and gain <= chi-squared."""

    def compute_class_impurity(self, p: float) -> float:
        return 0.0 if p == 0 else -p * math.log(p)

    def compute_square_factor(self, p: float) -> float:
        return 1 / p if p > 0 else 0.0
