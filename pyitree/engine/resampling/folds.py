"""Compiled steps of cross-validation. Folds start and finish inside the builder loop."""

import numpy as np

from pyitree.engine.records import Cursor, Folds, Nodes, Sample, TreeTables, get_weight
from pyitree.engine.routing import descend
from pyitree.engine.runtime.jit import jitable, kernel
from pyitree.engine.runtime.types import FloatMatrix, FloatVector, Ids, PredictorMatrix

_HELD_OUT = np.uint32(0xFFFFFFFF)


@jitable
def start_fold(folds: Folds, sample: Sample, nodes: Nodes, cursor: Cursor) -> None:
    """Load the rows, sort orders and cp of the cursor's fold. A later root takes a branch slot."""
    plan, numbers = folds.plans[cursor.fold_index], folds.numbers
    if cursor.fold_index:
        cursor.root = cursor.node_index = 2 * cursor.next_branch + 1
        cursor.next_branch += 1
    nodes[cursor.root].row_count = len(numbers) - plan.held_out_count
    cursor.alpha, cursor.min_alpha = plan.alpha, plan.min_alpha

    rows, new_ids, held_out = sample.rows, sample.new_ids, folds.held_out[cursor.held_out_offset :]
    fold, included_count = plan.number, np.uint64(0)
    for i in range(len(numbers)):
        is_included = numbers[i] != fold
        rows[included_count] = held_out[np.uint64(i) - included_count] = i
        new_ids[i] = np.uint32(included_count) | _HELD_OUT * np.uint32(not is_included)
        included_count += np.uint64(is_included)
    for order_index in range(len(folds.full_order)):
        source, target, length = (
            folds.full_order[order_index],
            sample.order[order_index],
            np.uint64(0),
        )
        for i in range(len(source)):
            target[length] = new_id = new_ids[source[i]]
            length += np.uint64(new_id != _HELD_OUT)


@jitable
def finish_fold(
    folds: Folds,
    x: PredictorMatrix,
    usesurrogate: int,
    tree: TreeTables,
    cursor: Cursor,
) -> None:
    """Route the fold's held-out rows through its tree, and advance to the next fold."""
    start = cursor.held_out_offset
    end = start + folds.plans[cursor.fold_index].held_out_count
    rows, result = folds.held_out[start:end], folds.terminal_nodes[start:end]
    descend(
        tree.nodes,
        cursor.root,
        tree.splits,
        tree.level_sides,
        x,
        rows,
        usesurrogate,
        False,
        result,
    )
    cursor.fold_index, cursor.held_out_offset = cursor.fold_index + 1, end


@kernel
def sum_training_weights(
    response: FloatMatrix, folds: Ids, allows_any_order: bool, totals: FloatVector
) -> None:
    """Sum the weights outside each fold. No row is in fold 0."""
    if allows_any_order:
        total = 0.0
        for i in range(len(folds)):
            total += get_weight(response, i)
            totals[folds[i]] -= get_weight(response, i)
        for fold in range(len(totals)):
            totals[fold] += total
        return
    for i in range(len(folds)):
        weight, row_fold = get_weight(response, i), folds[i]
        for fold in range(len(totals)):
            totals[fold] += weight * (fold != row_fold)
