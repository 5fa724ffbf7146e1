"""Routing rows down a tree."""

import numpy as np

from pyitree.constants import LEFT, NONE, NOWHERE, RIGHT
from pyitree.engine.records import Node, Nodes, RoutingNodes, Split, Splits, Steps
from pyitree.engine.runtime.jit import inline_llvm, jitable, kernel
from pyitree.engine.runtime.types import ByteVector, Ids, PredictorMatrix, Sides
from pyitree.engine.tuning import ROUTING_BLOCK_ROWS

BUFFER_LENGTH = 2 * ROUTING_BLOCK_ROWS


@inline_llvm
def _get_side(split: Split, level_sides: Sides, value: float) -> int:
    if value != value:
        return NOWHERE
    if split.cut != split.cut:
        return level_sides[split.sides_offset + int(value) - 1]
    return split.below if value < split.cut else -split.below


@inline_llvm
def apply_first_usable_split(
    splits: Splits, level_sides: Sides, x: PredictorMatrix, row: int, is_new_data: bool
) -> tuple[int, int]:
    """Return the index of the first split that routes ``row``, or NONE, and the side."""
    for i in range(len(splits)):
        value = x[splits[i].predictor, row]
        if is_new_data and splits[i].ordered:
            value -= 0.25  # a finished tree counts an ordered level on the cut as below it
        side = _get_side(splits[i], level_sides, value)
        if side != NOWHERE:
            return i, side
    return NONE, NOWHERE


@inline_llvm
def _find_child(
    nodes: Nodes,
    node: Node,
    splits: Splits,
    level_sides: Sides,
    x: PredictorMatrix,
    row: int,
    usesurrogate: int,
    is_new_data: bool,
) -> int:
    """Return the child of ``node`` that ``row`` goes to, or NONE if the row stops there.

    A row that no split routes follows the child with more rows if it is new data, and the side
    with more weight if it is held out by cross-validation.
    """
    first = node.first_split
    side = apply_first_usable_split(splits[first : first + 1], level_sides, x, row, is_new_data)[1]
    if side == NOWHERE and usesurrogate > 0:
        first += 1 + node.competitor_count
        surrogates = splits[first : first + node.surrogate_count]
        side = apply_first_usable_split(surrogates, level_sides, x, row, is_new_data)[1]
    if side == NOWHERE and usesurrogate == 2:
        difference = nodes[node.right].row_count - nodes[node.left].row_count
        if not is_new_data:
            side = LEFT if node.majority == LEFT else RIGHT
        elif difference:
            side = RIGHT if difference > 0 else LEFT
    return NONE if side == NOWHERE else node.right if side == RIGHT else node.left


@jitable
def descend(
    nodes: Nodes,
    root: int,
    splits: Splits,
    level_sides: Sides,
    x: PredictorMatrix,
    rows: Ids,
    usesurrogate: int,
    is_new_data: bool,
    terminal_nodes: Ids,
) -> None:
    """Find the node of a builder's tree at which each of ``rows`` stops."""
    for i in range(len(rows)):
        index = root
        while not nodes[index].stop:
            child = _find_child(
                nodes, nodes[index], splits, level_sides, x, rows[i], usesurrogate, is_new_data
            )
            if child == NONE:
                break
            index = child
        terminal_nodes[i] = index


@kernel
def route_through_builder_tree(
    nodes: Nodes,
    splits: Splits,
    level_sides: Sides,
    x: PredictorMatrix,
    rows: Ids,
    usesurrogate: int,
    terminal_nodes: Ids,
) -> None:
    descend(nodes, 0, splits, level_sides, x, rows, usesurrogate, True, terminal_nodes)


@inline_llvm
def _take_step(steps: Steps, x: PredictorMatrix, slot: int, row: int) -> int:
    """Return the next slot, which is ``slot`` itself at a leaf, a factor or a missing value."""
    step = steps[slot]
    value = x[step.predictor, row]
    child = np.uint32(step.first_child + np.uint32(value >= step.cut))
    return child if value == value else slot  # type: ignore[return-value]


@kernel
def route_through_fitted_tree(
    steps: Steps,
    node_indices: Ids,
    is_branch: ByteVector,
    nodes: RoutingNodes,
    splits: Splits,
    level_sides: Sides,
    x: PredictorMatrix,
    usesurrogate: int,
    unchecked_count: int,
    buffer: Ids,
    result: Ids,
) -> None:
    """Find the node at which each of the first ``len(result)`` rows of ``x`` stops.

    Rows take ``unchecked_count`` branch-free steps, then one that handles factors and missing
    values. After that the finished rows are dropped.
    """
    rows, current = buffer[:ROUTING_BLOCK_ROWS], buffer[ROUTING_BLOCK_ROWS:]
    last_leaf = len(steps) - 1  # a row that stops at a branch is parked there, to be dropped
    for start in range(0, len(result), ROUTING_BLOCK_ROWS):
        active_count = min(ROUTING_BLOCK_ROWS, len(result) - start)
        for i in range(active_count):
            rows[i], current[i] = start + i, 0
        while active_count > 0:
            for _ in range(unchecked_count):
                for i in range(active_count):
                    current[i] = _take_step(steps, x, current[i], rows[i])
            for i in range(active_count):
                slot, row = current[i], rows[i]
                result[row] = current[i] = _take_step(steps, x, slot, row)
                if (current[i] == slot) & (is_branch[slot]):
                    child = _find_child(
                        nodes, nodes[slot], splits, level_sides, x, row, usesurrogate, True
                    )
                    result[row], current[i] = (slot, last_leaf) if child == NONE else (child, child)
            remaining_count = np.uint64(0)
            for i in range(active_count):
                rows[remaining_count], current[remaining_count] = rows[i], current[i]
                remaining_count += np.uint64(is_branch[current[remaining_count]])
            active_count = np.int64(remaining_count)
        block = result[start : start + ROUTING_BLOCK_ROWS]
        for i in range(len(block)):
            block[i] = node_indices[block[i]]
