"""Finding the splits on other predictors that agree most with a node's primary split.

Rows carry a signed weight: negative if the primary split sends them left, positive if right,
and 0 if it does not route them.
"""

from typing import Any, NamedTuple

import numpy as np

from pyitree.constants import LEFT, NONE, NOWHERE, RIGHT
from pyitree.engine.records import (
    Cursor,
    Node,
    Sample,
    Split,
    SplitCandidates,
    Table,
    ThreadBuffers,
    TreeTables,
    get_weight,
)
from pyitree.engine.rules import NOISE_THRESHOLD, GrowthRules
from pyitree.engine.runtime.jit import inline_llvm, jitable
from pyitree.engine.runtime.types import FloatMatrix, FloatVector, Ids, PredictorValues, Sides
from pyitree.engine.search.cuts import compute_cut, find_run_end, gather_levels
from pyitree.engine.tuning import SURROGATE_BLOCK_ROWS

# A block of rows that holds no better cut can be summed at once, outside R's order. With integer
# weights that is exact. With others it only shows whether a sequential scan is needed.
_EXACT_BLOCKS, _APPROXIMATE_BLOCKS, _SEQUENTIAL = range(3)


class _SignedRows(NamedTuple):
    """A node's rows that have a predictor, in its order."""

    x: PredictorValues
    rows: Ids
    ids: Ids
    signed_weights: FloatVector
    sides: Sides
    max_weight: float
    uniform_weight: float


@jitable
def _can_level_reach(tree: TreeTables, node: Node, level: int) -> bool:
    """Return whether the ancestors' splits let this level of the node's predictor reach it."""
    child = node
    while child.parent != NONE:
        parent = tree.nodes[child.parent]
        if parent.predictor == node.predictor:
            side = tree.level_sides[tree.splits[parent.first_split].sides_offset + level]
            if side == (RIGHT if child.start == parent.start else LEFT):
                return False
        child = parent
    return True


@inline_llvm
def needs_surrogates(table: Table, rules: GrowthRules, tree: TreeTables, node: Node) -> bool:
    column = table.columns[node.predictor]
    if not rules.lazy_surrogates or column.has_missing:
        return True
    offset = tree.splits[node.first_split].sides_offset
    for level in range(column.level_count):
        if tree.level_sides[offset + level] == NOWHERE and _can_level_reach(tree, node, level):
            return True
    return False


@inline_llvm
def _split_weight(signed_weight: float) -> tuple[float, float]:
    """Return a row's left and right weight. Adding the 0 is exact, and avoids a branch."""
    right = signed_weight if signed_weight > 0 else 0.0
    return right - signed_weight, right


@inline_llvm
def _sum_side_weights(signed_weights: FloatVector, ids: Ids) -> tuple[float, float]:
    left = right = 0.0
    for row_id in ids:
        row_left, row_right = _split_weight(signed_weights[row_id])
        left += row_left
        right += row_right
    return left, right


@inline_llvm
def _sum_block(by_id: Any, ids: Ids, start: int) -> Any:
    total = by_id[ids[np.uint64(start)]]
    for i in range(1, SURROGATE_BLOCK_ROWS):
        total += by_id[ids[np.uint64(start + i)]]
    return total


@jitable
def sign_weights(
    table: Table, rules: GrowthRules, sample: Sample, node: Node, cursor: Cursor
) -> None:
    """Fill ``signed_weights``, and find the side of the primary split with more weight."""
    start, end, column = node.start, node.start + node.row_count, table.columns[node.predictor]
    ids = table.identity[start:end]
    for row_id in ids:
        sample.signed_weights[row_id] = sample.sides[row_id] * get_weight(sample.values, row_id)
    if not (column.level_count or table.has_integer_weights):
        ids = sample.order[column.order_index, start:end]
    cursor.left_weight, cursor.right_weight = left, right = _sum_side_weights(
        sample.signed_weights, ids
    )
    node.majority = LEFT if left > right else RIGHT if right > left else rules.majority_at_tie


@jitable
def _find_surrogate_cut(
    data: _SignedRows, left: float, right: float, best: float, mode: int, split: Split
) -> float:
    """Return the weight on which the best cut agrees, or 0 if it does not exceed ``best``.

    Inside a block, agreement <= the mean of that at its two ends + half of the block's weight.
    """
    x, rows, ids, signed_weights, sides, max_weight, uniform_weight = data
    # Each side of a cut needs two rows with a signed weight.
    first = seen = 0
    while first < len(ids) and seen < 2:
        seen += signed_weights[ids[first]] != 0
        first += 1
    last, seen = len(ids), 0
    while last > 0 and seen < 2:
        last -= 1
        seen += signed_weights[ids[last]] != 0
    best_count, left_below, right_below = 0, 0.0, 0.0
    half_block = max_weight * SURROGATE_BLOCK_ROWS / 2
    for start in range(0, last, SURROGATE_BLOCK_ROWS):
        end = start + SURROGATE_BLOCK_ROWS
        if mode != _SEQUENTIAL and end <= last:
            net = (
                uniform_weight * _sum_block(sides, ids, start)
                if uniform_weight
                else _sum_block(signed_weights, ids, start)
            )
            bound = max(left + right_below + net / 2, left_below + right - net / 2) + half_block
            if (bound <= best) | (end < first):
                left += net
                right -= net
                continue
        for i in range(start, min(end, last)):
            row_left, row_right = _split_weight(signed_weights[ids[np.uint64(i)]])
            left -= row_left
            left_below += row_left
            right -= row_right
            right_below += row_right
            if ((left + right_below > best) | (left_below + right > best)) and i + 1 >= first:
                value = x[rows[ids[i]]]
                if x[rows[ids[i + 1]]] == value:
                    first = find_run_end(x, rows, ids, i + 1, value)
                elif mode == _APPROXIMATE_BLOCKS:
                    return np.inf
                elif left + right_below > best:
                    best, best_count, split.below = left + right_below, i + 1, RIGHT
                else:
                    best, best_count, split.below = left_below + right, i + 1, LEFT
    if not best_count:
        return 0.0
    split.cut = compute_cut(x, rows, ids, best_count)
    return best


@inline_llvm
def _sum_by_level(
    signed_weights: FloatVector, codes: Ids, uniform_weight: float, counts: Ids, sums: FloatMatrix
) -> None:
    """For each level, write the left and right weights, then the left and right row counts."""
    for index in range(3 * len(sums)):
        counts[index] = 0
    for i in range(len(signed_weights)):
        counts[
            np.uint32(3 * codes[i] + (signed_weights[i] > 0) + 2 * (signed_weights[i] == 0))
        ] += 1
    for level in range(len(sums)):
        for side in range(2):
            count = counts[3 * level + side]
            sums[level, side], sums[level, 2 + side] = count * uniform_weight, count
    for i in range(0 if uniform_weight else len(signed_weights)):
        sums[codes[i], np.uint32(signed_weights[i] > 0)] += abs(signed_weights[i])


@inline_llvm
def _find_surrogate_levels(
    sums: FloatMatrix, must_err: bool, level_sides: Sides
) -> tuple[float, float, float]:
    """Send each level to its majority side. Return the agreeing, left and right weights."""
    left = right = 0.0
    for level in range(len(level_sides)):
        left += sums[level, 0]
        right += sums[level, 1]
    agreement = agreeing_count = disagreeing_count = 0.0
    for level in range(len(level_sides)):
        row = sums[level]
        goes_right = row[0] < row[1] or (row[0] == row[1] and not left > right)
        level_sides[level] = NOWHERE if row[2] + row[3] == 0 else RIGHT if goes_right else LEFT
        agreement += row[np.int64(goes_right)]
        agreeing_count += row[2 + goes_right]
        disagreeing_count += row[3 - goes_right]
    if must_err and (agreeing_count < 1.5 or disagreeing_count < 1.5):
        agreement = 0.0
    return agreement, left, right


@jitable
def search_surrogates(
    table: Table,
    rules: GrowthRules,
    sample: Sample,
    candidates: SplitCandidates,
    buffers: ThreadBuffers,
    node: Node,
    cursor: Cursor,
    shard: int,
    shard_count: int,
) -> None:
    """Rank the predictors of a shard by their agreement with the primary split."""
    signed_weights, start, end = sample.signed_weights, node.start, node.start + node.row_count
    node_left, node_right = cursor.left_weight, cursor.right_weight
    for index in range(shard, len(table.columns), shard_count):
        j = candidates.predictors[index]
        column, split, state = table.columns[j], candidates.splits[j], candidates.states[j]
        state.rank = 0.0
        if j == node.predictor or state.is_inactive:
            continue
        if column.level_count:
            sums, offset = buffers.sums[: column.level_count + 1], column.sides_offset
            gather_levels(table, j, sample.rows[start:end], buffers.codes)
            _sum_by_level(
                signed_weights[start:end], buffers.codes, table.uniform_weight, buffers.levels, sums
            )
            level_sides = candidates.level_sides[offset : offset + column.level_count]
            agreement, left, right = _find_surrogate_levels(
                sums, rules.factor_surrogates_must_err, level_sides
            )
        else:
            order = sample.order[column.order_index, start:end]
            ids, missing_ids = order[: state.present_count], order[state.present_count :]
            data = _SignedRows(
                table.x[j],
                sample.rows,
                ids,
                signed_weights,
                sample.sides,
                table.max_weight,
                table.uniform_weight,
            )
            left, right = _sum_side_weights(signed_weights, missing_ids)
            left, right = node_left - left, node_right - right
            required = 0.0 if rules.agreement_among_present else max(node_left, node_right)
            mode = _EXACT_BLOCKS if table.has_integer_weights else _APPROXIMATE_BLOCKS
            tolerance = (mode == _APPROXIMATE_BLOCKS) * 1e-7 * (node_left + node_right)
            agreement = _find_surrogate_cut(
                data, left, right, max(left, right, required) - tolerance, mode, split
            )
            if mode == _APPROXIMATE_BLOCKS and agreement != 0:
                left, right = _sum_side_weights(signed_weights, ids[::-1])
                agreement = _find_surrogate_cut(
                    data, left, right, max(left, right, required), _SEQUENTIAL, split
                )
        if agreement > 0:
            if not rules.agreement_among_present:
                left, right = node_left, node_right
            majority = max(left, right) / (left + right)
            split.improve, split.count = agreement / (left + right), 0
            split.adj = (split.improve - majority) / (1 - majority)
            if split.adj > NOISE_THRESHOLD:
                state.rank = split.improve
