"""Moving a node's rows to its children."""

import numpy as np

from pyitree.constants import LEFT, NONE, NOWHERE, RIGHT
from pyitree.engine.records import (
    INACTIVE,
    Node,
    Sample,
    SplitCandidates,
    Table,
    ThreadBuffers,
    TreeTables,
)
from pyitree.engine.routing import apply_first_usable_split
from pyitree.engine.runtime.jit import inline_llvm, jitable
from pyitree.engine.runtime.types import FloatMatrix, Ids, PredictorMatrix, Sides
from pyitree.engine.search.cuts import find_run_end, gather_levels


@jitable
def gather_values(source: FloatMatrix, ids: Ids, target: FloatMatrix) -> None:
    for column in range(source.shape[1]):
        for i in range(len(ids)):
            target[i, column] = source[ids[i], column]


@jitable
def assign_sides(
    table: Table, sample: Sample, tree: TreeTables, node: Node, present_count: int, levels: Ids
) -> None:
    """Give each row the side of the primary split. A cut needs only its index in the order."""
    x, column = table.x[node.predictor], table.columns[node.predictor]
    start, end = node.start, node.start + node.row_count
    sides, node_sides = sample.sides, sample.sides[start:end]
    if column.level_count:
        level_count = column.level_count
        level_sides = tree.level_sides[tree.splits[node.first_split].sides_offset :]
        gather_levels(table, np.int64(node.predictor), sample.rows[start:end], levels)
        for i in range(len(node_sides)):
            node_sides[i] = level_sides[levels[i]] if levels[i] < level_count else NOWHERE
        return
    ids, below = sample.order[column.order_index, start:end], node.below
    last_searched = tree.splits[node.first_split].first_count - 1  # rows of weight 0 may follow
    below_count = find_run_end(x, sample.rows, ids, last_searched, node.cut)
    while x[sample.rows[ids[below_count - 1]]] == node.cut:
        below_count -= 1
    for i in range(len(node_sides)):
        node_sides[i] = -below
    for row_id in ids[:below_count]:
        sides[row_id] = below
    for row_id in ids[present_count:]:
        sides[row_id] = NOWHERE


@jitable
def assign_missing_sides(
    x: PredictorMatrix, usesurrogate: int, sample: Sample, tree: TreeTables, node: Node
) -> None:
    """Route the rows whose primary predictor is missing, as far as ``usesurrogate`` allows."""
    first = node.first_split + 1 + node.competitor_count
    surrogates = tree.splits[first : first + node.surrogate_count]
    sides, rows, values = sample.sides, sample.rows, x[node.predictor]
    for row_id in range(np.uint64(node.start), np.uint64(node.start + node.row_count)):
        if sides[row_id] == NOWHERE and np.isnan(values[rows[row_id]]):
            used, sides[row_id] = apply_first_usable_split(
                surrogates, tree.level_sides, x, rows[row_id], False
            )
            if used != NONE:
                surrogates[used].count += 1
            elif usesurrogate == 2:
                sides[row_id] = node.majority


@inline_llvm
def _compute_destinations(sides: Sides, destinations: Ids) -> tuple[int, int]:
    """Index the rows that go left, then right, then nowhere. Return the first two counts."""
    left_count = right_count = unrouted_count = 0
    for i in range(len(sides)):
        destinations[i] = left_count
        left_count += sides[i] == LEFT
    for i in range(len(sides)):  # as if all the others went right, which vectorizes
        left_rank = np.int64(destinations[i])
        destinations[i] = left_rank if sides[i] == LEFT else left_count + i - left_rank
        right_count += sides[i] == RIGHT
    if left_count + right_count < len(sides):
        for i in range(len(sides)):
            if sides[i] == NOWHERE:
                destinations[i] = left_count + right_count + unrouted_count
                unrouted_count += 1
            else:
                destinations[i] -= unrouted_count * (sides[i] == RIGHT)
    return left_count, right_count


@jitable
def renumber_rows(
    sample: Sample, buffers: ThreadBuffers, node: Node, left: Node, right: Node
) -> None:
    """Put the left child's rows first, then the right child's, then those that stay in the node."""
    start, end = node.start, node.start + node.row_count
    sides, rows, new_ids = (
        sample.sides[start:end],
        sample.rows[start:end],
        sample.new_ids[start:end],
    )
    values, (left.row_count, right.row_count) = (
        sample.values[start:end],
        _compute_destinations(sides, new_ids),
    )
    left.start, right.start = start, start + left.row_count
    for i in range(len(rows)):
        buffers.ids[new_ids[i]] = rows[i]
    for column in range(values.shape[1]):
        for i in range(len(rows)):
            buffers.values[new_ids[i], column] = values[i, column]
    for i in range(len(rows)):
        rows[i] = buffers.ids[i]
        new_ids[i] += start
    source, target = buffers.values.flat, values.flat
    for i in range(values.size):
        target[i] = source[i]


@jitable
def partition_order(ids: Ids, new_ids: Ids, buffer: Ids, right: Node) -> None:
    """Renumber a node's slice of one sort order, and divide it stably between the children."""
    boundary, end = np.uint32(right.start), np.uint32(right.start + right.row_count)
    left_count = np.uint64(0)
    # Writing to both destinations costs less than a branch on the side.
    for i in range(len(ids)):
        ids[left_count] = buffer[np.uint64(i) - left_count] = new_id = new_ids[ids[i]]
        left_count += np.uint64(new_id < boundary)
    tail = ids[left_count:]
    if len(tail) == right.row_count:
        for i in range(len(tail)):
            tail[i] = buffer[i]
    else:
        right_count = 0
        for new_id in buffer[: len(tail)]:
            tail[right_count] = new_id
            right_count += new_id < end


@jitable
def partition_orders(
    table: Table,
    sample: Sample,
    candidates: SplitCandidates,
    buffer: Ids,
    tree: TreeTables,
    node: Node,
    shard: int,
    shard_count: int,
) -> None:
    """Partition the sort orders of a shard, except the one in which nodes are summed."""
    right = tree.nodes[node.right]
    for index in range(shard, len(table.columns), shard_count):
        j = candidates.predictors[index]
        column, state = table.columns[j], candidates.states[j]
        if column.level_count or column.order_index == table.sum_order_index:
            continue
        order = sample.order[column.order_index]
        if state.is_inactive:
            order[node.start] = order[right.start] = INACTIVE
            continue
        ids = order[node.start : node.start + node.row_count]
        if column.has_missing:
            left_count = right_count = 0
            for row_id in ids[state.present_count :]:
                left_count += sample.sides[row_id] == LEFT
                right_count += sample.sides[row_id] == RIGHT
            tree.missing_counts[node.left, j], tree.missing_counts[node.right, j] = (
                left_count,
                right_count,
            )
        partition_order(ids, sample.new_ids, buffer, right)
