"""The builder loop: one kernel for every criterion, which splits one node after another.

The current step is stored in the cursor, so that the loop can return to Python between steps:
to enlarge the tables, to allow Ctrl-C, or to run a large node's step on several threads.
"""

from pyitree.constants import NONE, NOWHERE
from pyitree.engine.building.complexity import find_node_to_split, may_search_children
from pyitree.engine.building.partition import (
    assign_missing_sides,
    assign_sides,
    gather_values,
    partition_order,
    partition_orders,
    renumber_rows,
)
from pyitree.engine.criteria.base import compute_objective, evaluate_node, prepare_bounds
from pyitree.engine.records import (
    TIME,
    Cursor,
    Cursors,
    Folds,
    Node,
    Sample,
    SplitCandidates,
    Table,
    ThreadBuffers,
    TreeTables,
    Y,
    get_weight,
)
from pyitree.engine.resampling.folds import finish_fold, start_fold
from pyitree.engine.rules import (
    PENALTY_NONE,
    SCALE_BY_OBJECTIVE,
    SCALE_BY_RISK,
    SCALE_NONE,
    GrowthRules,
)
from pyitree.engine.runtime.jit import inline_ir, inline_llvm, jitable, kernel
from pyitree.engine.runtime.types import CriterionHandle, FloatMatrix, Ids
from pyitree.engine.search.predictors import bound_predictors, search_predictors
from pyitree.engine.search.selection import (
    find_kth_best_rank,
    reject_noise,
    set_penalties,
    store_best_splits,
)
from pyitree.engine.search.surrogates import needs_surrogates, search_surrogates, sign_weights

# The steps of splitting a node, in order. The odd ones loop over predictors, and can be sharded.
START_NODE, SEARCH, SELECT_PRIMARY, SEARCH_SURROGATES, CREATE_CHILDREN, PARTITION = range(6)
STEP_COUNT = 6
START_TREE = STEP_COUNT  # precedes a tree's first node
# Why the kernel returned.
DONE, PAUSED, TABLES_FULL, NEEDS_SHARDS = range(4)


@inline_ir
def _get_summation_ids(table: Table, sample: Sample, node: Node, in_data_order: bool) -> Ids:
    uses_identity = in_data_order or table.sum_order_index == NONE
    order = table.identity if uses_identity else sample.order[table.sum_order_index]
    return order[node.start : node.start + node.row_count]


@inline_llvm
def _is_pure(values: FloatMatrix) -> bool:
    """Return whether all rows of positive weight have the same response."""
    first, last_column = NONE, TIME if values.shape[1] > TIME else Y
    for i in range(len(values)):
        if get_weight(values, i) > 0:
            if first == NONE:
                first = i
            if (
                values[i, Y] != values[first, Y]
                or values[i, last_column] != values[first, last_column]
            ):
                return False
    return True


@jitable
def _initialize_node(
    criterion: CriterionHandle,
    table: Table,
    rules: GrowthRules,
    sample: Sample,
    tree: TreeTables,
    index: int,
    parent: int,
) -> None:
    node = tree.nodes[index]
    node.parent, node.left, node.is_searched, node.visit_count = parent, NONE, False, 0
    node.depth = 0 if parent == NONE else tree.nodes[parent].depth + 1
    ids = _get_summation_ids(table, sample, node, rules.risk_in_data_order or parent == NONE)
    evaluate_node(criterion, sample.values, sample.rows, ids, node, tree.totals[index])
    node.is_pure = _is_pure(sample.values[node.start : node.start + node.row_count])
    node.complexity_bound = node.risk


@inline_llvm
def _start_tree(
    criterion: CriterionHandle,
    table: Table,
    rules: GrowthRules,
    sample: Sample,
    tree: TreeTables,
    cursor: Cursor,
) -> None:
    gather_values(table.response, sample.rows[: tree.nodes[cursor.root].row_count], sample.values)
    _initialize_node(criterion, table, rules, sample, tree, cursor.root, NONE)


@inline_llvm
def _start_node(
    criterion: CriterionHandle,
    table: Table,
    rules: GrowthRules,
    sample: Sample,
    candidates: SplitCandidates,
    tree: TreeTables,
    cursor: Cursor,
) -> None:
    """Compute what all predictors' searches share: the gain scale, penalties and packed rows."""
    node, totals = tree.nodes[cursor.node_index], tree.totals[cursor.node_index]
    cursor.row_budget -= node.row_count
    cursor.is_exhaustive = False
    if rules.gain_scale == SCALE_NONE:
        node.scale = 1.0
    elif rules.gain_scale == SCALE_BY_RISK:
        node.scale = node.risk
    elif rules.gain_scale == SCALE_BY_OBJECTIVE or node.depth == 0:
        ids = _get_summation_ids(table, sample, node, rules.gain_scale != SCALE_BY_OBJECTIVE)
        node.scale = compute_objective(criterion, sample.values, ids)
    else:
        node.scale = tree.nodes[node.parent].scale
    if rules.penalty != PENALTY_NONE:
        set_penalties(tree.nodes, node, rules, candidates.states)
    prepare_bounds(
        criterion, sample.values, node, totals, sample.packed, candidates.node_statistics
    )


@inline_llvm
def _select_primary(
    table: Table,
    rules: GrowthRules,
    sample: Sample,
    candidates: SplitCandidates,
    buffers: ThreadBuffers,
    tree: TreeTables,
    cursor: Cursor,
    tie_margin: float,
) -> int:
    """Store the primary split and its competitors, assign the rows, and return the next step."""
    node, states, top_ranks = tree.nodes[cursor.node_index], candidates.states, candidates.top_ranks
    shard_count = len(top_ranks) if node.row_count >= cursor.shard_from else 1
    min_rank = find_kth_best_rank(top_ranks, shard_count, rules.ranked_count, buffers.shard_offsets)
    for shard in range(shard_count):
        for index in range(rules.ranked_count):
            top_ranks[shard, index] = 0.0
    if not reject_noise(states, node, cursor, min_rank):
        cursor.is_exhaustive = True
        return SEARCH
    branch = cursor.next_branch if node.left == NONE else node.left // 2
    node.is_searched, node.first_split = True, branch * tree.splits_per_branch
    count = store_best_splits(
        table.columns, candidates, tree, node, 0, rules.ranked_count, tie_margin
    )
    if count == 0:
        return START_NODE
    for index in range(node.first_split, node.first_split + count):
        score = states[tree.splits[index].predictor].score
        cursor.min_accepted_score = min(cursor.min_accepted_score, score)
    primary = tree.splits[node.first_split]
    node.predictor, node.cut, node.below = primary.predictor, primary.cut, primary.below
    node.gain, node.majority = states[node.predictor].gain, NOWHERE
    node.competitor_count, node.surrogate_count = count - 1, 0
    assign_sides(table, sample, tree, node, states[node.predictor].present_count, buffers.codes)
    if rules.finds_majority and needs_surrogates(table, rules, tree, node):
        sign_weights(table, rules, sample, node, cursor)
        node.surrogate_count = rules.surrogate_count
    return SEARCH_SURROGATES if node.surrogate_count else CREATE_CHILDREN


@inline_llvm
def _create_children(
    criterion: CriterionHandle,
    table: Table,
    rules: GrowthRules,
    sample: Sample,
    candidates: SplitCandidates,
    buffers: ThreadBuffers,
    tree: TreeTables,
    cursor: Cursor,
) -> int:
    """Store the surrogates, move the rows to the children, and return the next step."""
    node = tree.nodes[cursor.node_index]
    stored_count, max_count = (
        1 + node.competitor_count,
        rules.surrogate_count * (node.surrogate_count > 0),
    )
    node.surrogate_count = store_best_splits(
        table.columns, candidates, tree, node, stored_count, max_count, 0.0
    )
    if rules.usesurrogate and table.columns[node.predictor].has_missing:
        assign_missing_sides(table.x, rules.usesurrogate, sample, tree, node)
    is_first_split = node.left == NONE  # a node that is split again keeps its subtree
    if is_first_split:
        node.left, node.right = 2 * cursor.next_branch + 1, 2 * cursor.next_branch + 2
        cursor.next_branch += 1
    right = tree.nodes[node.right]
    renumber_rows(sample, buffers, node, tree.nodes[node.left], right)
    if table.sum_order_index != NONE:
        ids = sample.order[table.sum_order_index, node.start : node.start + node.row_count]
        partition_order(ids, sample.new_ids, buffers.ids, right)
    if is_first_split:
        for child in range(node.left, node.right + 1):
            _initialize_node(criterion, table, rules, sample, tree, child, cursor.node_index)
    return PARTITION if may_search_children(tree.nodes, node, rules, cursor) else START_NODE


@kernel
def run_builder(
    criterion: CriterionHandle,
    table: Table,
    rules: GrowthRules,
    sample: Sample,
    candidates: SplitCandidates,
    buffers: ThreadBuffers,
    tree: TreeTables,
    folds: Folds,
    cursors: Cursors,
    shard: int,
    shard_count: int,
) -> int:
    """Run steps from ``cursors[0]`` until there is a reason to return.

    If ``shard_count`` exceeds 1, run only that shard of the current step.
    """
    cursor = cursors[0]
    while True:
        step, index = cursor.step, cursor.node_index
        node, tie_margin = tree.nodes[index], rules.tie_fraction * tree.nodes[0].risk
        if step % 2 and shard_count == 1 and node.row_count >= cursor.shard_from:
            return NEEDS_SHARDS
        next_step = (step + 1) % STEP_COUNT

        if step == START_TREE:
            if len(folds.plans):
                if cursor.next_branch == cursor.end_branch:
                    return TABLES_FULL
                start_fold(folds, sample, tree.nodes, cursor)
            _start_tree(criterion, table, rules, sample, tree, cursor)
            next_step = START_NODE
        elif step == START_NODE:
            if cursor.row_budget <= 0:
                return PAUSED
            if find_node_to_split(tree.nodes, rules, cursor):
                if cursor.next_branch == cursor.end_branch:
                    return TABLES_FULL
                _start_node(criterion, table, rules, sample, candidates, tree, cursor)
            else:
                if len(folds.plans):
                    finish_fold(folds, table.x, rules.usesurrogate, tree, cursor)
                if cursor.fold_index == len(folds.plans):
                    return DONE
                next_step = START_TREE
        elif step == SEARCH:
            counts = tree.missing_counts
            bound_predictors(
                criterion,
                table,
                rules,
                sample,
                candidates,
                buffers,
                counts,
                node,
                index,
                shard,
                shard_count,
            )
            search_predictors(
                criterion,
                table,
                rules,
                sample,
                candidates,
                buffers,
                node,
                cursor,
                tie_margin,
                shard,
                shard_count,
            )
        elif step == SELECT_PRIMARY:
            next_step = _select_primary(
                table, rules, sample, candidates, buffers, tree, cursor, tie_margin
            )
        elif step == SEARCH_SURROGATES:
            search_surrogates(
                table, rules, sample, candidates, buffers, node, cursor, shard, shard_count
            )
        elif step == CREATE_CHILDREN:
            next_step = _create_children(
                criterion, table, rules, sample, candidates, buffers, tree, cursor
            )
        else:
            partition_orders(table, sample, candidates, buffers.ids, tree, node, shard, shard_count)

        if shard_count > 1:
            return DONE
        cursor.step = next_step
