"""The exact search that the built-in criteria share: move rows across the cut, and score it."""

from abc import abstractmethod
from typing import NamedTuple

import numpy as np

from pyitree.constants import LEFT, NOWHERE, RIGHT
from pyitree.engine.criteria.base import Criterion, FactorRows, SearchLimits, SortedRows
from pyitree.engine.records import Node, Split
from pyitree.engine.runtime.jit import inline_llvm
from pyitree.engine.runtime.types import FloatMatrix, FloatVector, Ids, Sides
from pyitree.engine.search.cuts import compute_cut, find_run_end
from pyitree.engine.sorting.heap_sort import heap_sort


class ScanState(NamedTuple):
    """Running sums on both sides of a cut. Rows move from the second side to the first."""

    weight1: float
    sum1: float
    squares1: float
    weight2: float
    sum2: float
    squares2: float
    center: float  # a statistic of all the rows, chosen by the criterion
    tolerance: float  # the rounding error that may_gain allows for
    baseline: float  # the proxy improvement of not splitting
    is_factor: bool


@inline_llvm
def shift_sums(scan: ScanState, weight: float, total: float, squares: float) -> ScanState:
    """Move these amounts from the second side to the first."""
    return ScanState(
        scan.weight1 + weight,
        scan.sum1 + total,
        scan.squares1 + squares,
        scan.weight2 - weight,
        scan.sum2 - total,
        scan.squares2 - squares,
        scan.center,
        scan.tolerance,
        scan.baseline,
        scan.is_factor,
    )


class ScanCriterion(Criterion):
    """A criterion that scores a split from running sums."""

    @abstractmethod
    def start_scan(self, values: FloatMatrix, ids: Ids, node: Node, is_factor: bool) -> ScanState:
        """Return the state with all of ``ids`` on the second side."""

    @abstractmethod
    def move_row(self, scan: ScanState, values: FloatMatrix, row_id: int) -> ScanState:
        """Move a row to the first side."""

    @abstractmethod
    def accumulate_level(
        self, scan: ScanState, values: FloatMatrix, row_id: int, sums: FloatVector
    ) -> None:
        """Add a row to its level's ``sums``."""

    @abstractmethod
    def rank_levels(self, sums: FloatMatrix, levels: Ids, keys: FloatVector) -> None:
        """Write the ``keys`` by which ``levels`` move to the first side, in ascending order."""

    @abstractmethod
    def move_level(self, scan: ScanState, sums: FloatVector, sign: float) -> ScanState:
        """Move a level to the first side, or back if ``sign`` is -1."""

    @abstractmethod
    def compute_proxy_improvement(self, scan: ScanState) -> float:
        """Return a score that increases with the cut's gain."""

    @abstractmethod
    def first_goes_left(self, scan: ScanState) -> bool:
        """Called only directly after ``compute_proxy_improvement``, with the same state."""

    def compute_gain(self, scan: ScanState, proxy_improvement: float) -> float:
        return proxy_improvement - scan.baseline

    def may_gain(self, scan: ScanState, gain: float) -> bool:
        """Return False only if the cut's gain is certainly below ``gain``."""
        return True

    def find_cut(self, data: SortedRows, node: Node, limits: SearchLimits, split: Split) -> float:
        x, rows, ids, values = data
        next_cut, min_second_count, min_gain, tie_margin = limits
        scan = self.start_scan(values, ids, node, False)
        best, best_count, gain, last_cut = scan.baseline, 0, 0.0, len(ids) - min_second_count
        for i in range(last_cut):
            scan = self.move_row(scan, values, ids[i])
            if i + 1 >= next_cut and self.may_gain(scan, min_gain):
                if node.is_cancelled:
                    break
                value = x[rows[ids[i]]]
                if x[rows[ids[i + 1]]] == value:
                    next_cut = find_run_end(x, rows, ids, i + 1, value)
                    if next_cut > last_cut:
                        break
                    continue
                proxy = self.compute_proxy_improvement(scan)
                if proxy > best + tie_margin:
                    best, best_count = proxy, i + 1
                    split.below = LEFT if self.first_goes_left(scan) else RIGHT
                    gain = self.compute_gain(scan, proxy)
                    min_gain = max(min_gain, gain)
        if best_count:
            split.cut, split.first_count = compute_cut(x, rows, ids, best_count), best_count
        return gain

    def find_level_split(
        self, data: FactorRows, node: Node, limits: SearchLimits, level_sides: Sides
    ) -> float:
        min_first_count, min_second_count, min_gain, tie_margin = limits
        values, ids, sums, start = data.values, data.ids, data.sums, node.start
        scan, count_column = self.start_scan(values, ids, node, True), sums.shape[1] - 1
        for level in range(len(level_sides)):
            level_sides[level] = NOWHERE
            for k in range(count_column + 1):
                sums[level, k] = 0.0
        for row_id in ids:
            level_sums = sums[data.codes[np.uint32(row_id - start)]]
            self.accumulate_level(scan, values, row_id, level_sums)
            level_sums[count_column] += 1
        present_count = 0
        for level in range(len(level_sides)):
            data.levels[present_count] = level
            present_count += sums[level, count_column] > 0
        levels = data.levels[:present_count]

        by_subsets = present_count <= data.max_subset_levels
        if by_subsets:  # in Gray-code order, and the factor's last level never moves
            has_last_level = levels[present_count - 1] == len(level_sides) - 1
            move_count = (1 << (present_count - has_last_level)) - 1
        else:
            move_count = present_count - 1
            self.rank_levels(sums, levels, data.keys)
            heap_sort(data.keys[:present_count], levels, True)

        best, best_move, gain, first_side = scan.baseline, 0, 0.0, LEFT
        first_count, max_first_count = 0.0, len(ids) - min_second_count
        for move in range(1, move_count + 1):
            if node.is_cancelled:
                break
            index, sign = move - 1, 1.0
            if by_subsets:
                index = 0
                while not (move >> index) & 1:
                    index += 1
                sign = 1.0 - 2 * ((move >> (index + 1)) & 1)
            level_sums = sums[levels[index]]
            scan = self.move_level(scan, level_sums, sign)
            first_count += sign * level_sums[count_column]
            if self.may_gain(scan, min_gain) and min_first_count <= first_count <= max_first_count:
                proxy = self.compute_proxy_improvement(scan)
                if proxy > best + tie_margin:
                    best, best_move = proxy, move
                    first_side = LEFT if self.first_goes_left(scan) else RIGHT
                    gain = self.compute_gain(scan, proxy)
                    min_gain = max(min_gain, gain)
        gray_code = best_move ^ (best_move >> 1)
        for index in range(present_count):
            is_first = (gray_code >> index) & 1 if by_subsets else index < best_move
            level_sides[levels[index]] = first_side if is_first else -first_side
        return gain
