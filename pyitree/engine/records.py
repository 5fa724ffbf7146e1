"""The data structures that kernels work on.

A node owns the positions ``start`` to ``start + row_count`` of every array in ``Sample``. A row's
id is its position, so each split renumbers its rows: they stay in data order, and a small node's
rows are adjacent in the cache.
"""

from typing import Annotated, Any, NamedTuple

import numpy as np

from pyitree.engine.runtime.jit import inline_llvm
from pyitree.engine.runtime.types import (
    ArrayType,
    CodeMatrix,
    CountMatrix,
    FloatMatrix,
    FloatVector,
    IdMatrix,
    Ids,
    IntVector,
    PredictorMatrix,
    Sides,
    create_record_dtype,
)

# The columns of a response array. Only rate trees have TIME. WEIGHT is omitted if it would be
# the last column and hold only ones.
Y, WEIGHT, TIME = 0, 1, 2
# The first id of a node's slice of a sort order that is no longer maintained.
INACTIVE = np.uint32(0xFFFFFFFF)
# A factor with more levels has no codes, since they would not fit in uint16.
MAX_CODED_LEVELS = 2**16 - 1
# Kernels write this far past the end of a sort order, to avoid a branch.
PADDING = 4


@inline_llvm
def get_weight(values: FloatMatrix, row_id: int) -> float:
    return values[row_id, WEIGHT] if values.shape[1] > WEIGHT else 1.0


COLUMN = create_record_dtype(
    cost="f8",
    sides_offset="i8",  # of its candidate split, in SplitCandidates.level_sides
    order_index="i4",  # its row of Sample.order
    code_index="i4",  # its row of Table.codes
    level_count="i4",  # of an unordered factor, else 0
    code_count="i4",  # its levels, or its distinct values if they are few; else 0
    ordered="?",
    has_missing="?",
    order_matters="?",  # the order among its equal values can change a sum
    has_many_levels="?",  # too many for a search of every subset
)

SPLIT = create_record_dtype(
    cut="f8",  # NaN for a split by levels
    improve="f8",  # for a surrogate, its agreement
    adj="f8",
    sides_offset="i8",  # of its first level's side
    predictor="i4",
    count="i4",
    first_count="i4",  # of a primary cut: the searched rows that precede it
    below="i1",  # the side of the values below the cut
    ordered="?",
)

# The search state of one predictor in one node.
PREDICTOR_STATE = create_record_dtype(
    penalty="f8",
    gain_upper_bound="f8",
    estimated_gain="f8",  # its best split very likely gains more
    min_first_count="i8",  # a cut with the estimated gain has at least these rows on its first side
    min_second_count="i8",  # and these on its second
    rank_upper_bound="f8",
    gain="f8",
    score="f8",  # the gain, scaled and penalized
    rank="f8",  # the score over the predictor's cost; 0 if it has no candidate
    present_count="i8",  # rows with a value; they come first in its sort order
    is_searched="?",
    is_inactive="?",  # nearly constant here, so unusable in the whole subtree
)

_ROUTING_FIELDS = {  # first in a node, so that most are in one cache line
    "cut": "f8",
    "predictor": "i4",
    "left": "i4",
    "right": "i4",
    "below": "i1",
    "stop": "i1",
    "majority": "i1",  # the side of rows that no surrogate routes
    "row_count": "i4",
    "first_split": "i4",
    "competitor_count": "i4",
    "surrogate_count": "i4",
}
# The part of a node that routing reads.
ROUTING_NODE = create_record_dtype(**_ROUTING_FIELDS)
# The part that a numeric split needs. A deep tree of these stays in the cache. The child above
# the cut follows first_child. Any other node has a NaN cut, and itself as first_child.
STEP = create_record_dtype(cut="f8", predictor="u4", first_child="u4")

NODE = create_record_dtype(
    **_ROUTING_FIELDS,
    parent="i4",
    depth="i4",
    start="i4",
    visit_count="i1",
    is_searched="?",
    no_split_reason="i1",
    is_pure="?",
    is_cancelled="?",  # set by another thread, to end a long search
    weight="f8",
    risk="f8",
    loss="f8",
    prediction="f8",
    scale="f8",  # gains are divided by this
    gain="f8",  # of the primary split, before any scale, penalty or cost
    max_score="f8",
    complexity_bound="f8",
    required_gain="f8",  # the net gain below which an ancestor is pruned at Cursor.min_alpha
    net_gain="f8",  # its subtree's largest gain, less Cursor.min_alpha for each split
    complexity="f8",
    subtree_risk="f8",
    subtree_splits="i8",
    number="i8",
)

# The state of one traversal of a subtree, so that it can pause and resume.
CURSOR = create_record_dtype(
    root="i8",
    node_index="i8",
    step="i8",
    is_exhaustive="i8",  # search the current node again, skipping no predictor
    next_branch="i8",  # the traversal may fill the branch slots from here
    end_branch="i8",  # to here
    row_budget="i8",  # the rows that it may search before it returns to Python
    defer_from="i8",  # nodes with row counts in this range are left to another traversal
    defer_below="i8",
    shard_from="i8",  # the predictors of nodes with this many rows are sharded among threads
    fold_index="i8",  # in Folds.plans
    held_out_offset="i8",  # in Folds.held_out
    alpha="f8",  # cp, in units of risk
    min_alpha="f8",  # if positive, the tree is evaluated only at larger values of alpha
    max_score="f8",  # so far in the fit
    min_accepted_score="f8",
    max_rejected_score="f8",
    left_weight="f8",  # that the current node's primary split sends each way
    right_weight="f8",
)

FOLD = create_record_dtype(
    number="i8",
    held_out_count="i8",
    weight_ratio="f8",  # R scales each fold's thresholds by this from those of the previous fold
    alpha="f8",
    min_alpha="f8",
)

Column = Annotated[Any, COLUMN]
Columns = Annotated[Any, ArrayType(COLUMN)]
Split = Annotated[Any, SPLIT]
Splits = Annotated[Any, ArrayType(SPLIT)]
PredictorState = Annotated[Any, PREDICTOR_STATE]
PredictorStates = Annotated[Any, ArrayType(PREDICTOR_STATE)]
Node = Annotated[Any, NODE]
Nodes = Annotated[Any, ArrayType(NODE)]
RoutingNodes = Annotated[Any, ArrayType(ROUTING_NODE)]
Steps = Annotated[Any, ArrayType(STEP)]
Cursor = Annotated[Any, CURSOR]
Cursors = Annotated[Any, ArrayType(CURSOR)]
FoldPlans = Annotated[Any, ArrayType(FOLD)]


class Table(NamedTuple):
    """The data of a fit. No kernel changes it after sorting."""

    x: PredictorMatrix
    codes: CodeMatrix  # levels or ranks from 0; a missing value has the code after the last
    response: FloatMatrix
    columns: Columns
    identity: Ids  # 0, 1, 2, ...
    sum_order_index: int  # the sort order in which a node is summed; NONE for data order
    max_weight: float
    may_need_surrogates: bool  # it has missing values or factors
    has_zero_weights: bool
    uniform_weight: float  # the weight of every row, if that is one integer; else 0
    has_integer_weights: bool  # so their sums are exact in any order


class Sample(NamedTuple):
    """The rows of one growing tree, by position."""

    rows: Ids  # in the table
    values: FloatMatrix  # their responses
    order: IdMatrix  # ids by ascending value of each predictor, missing values last
    new_ids: Ids
    sides: Sides
    packed: IntVector  # written by the criterion for its gain bounds
    signed_weights: FloatVector  # the same memory, once the primary split is selected


class SplitCandidates(NamedTuple):
    """Each predictor's best split in the current node."""

    predictors: IntVector  # grouped by kind, so that strided shards get equal work
    states: PredictorStates
    splits: Splits
    level_sides: Sides
    top_ranks: FloatMatrix  # for each shard, its best ranks so far, descending
    node_statistics: FloatVector  # written by the criterion for its gain bounds


class ThreadBuffers(NamedTuple):
    """One thread's scratch space."""

    ids: Ids
    codes: Ids  # one factor's level for each row of the node
    values: FloatMatrix  # the node's responses while they are moved
    shard_offsets: Ids  # for merging top_ranks
    sums: FloatMatrix  # by level, code or block
    words: IntVector  # running sums of packed rows
    levels: Ids  # those present in the node, or three counts for each
    keys: FloatVector
    segments: FloatMatrix  # one predictor's gain bounds


class TreeTables(NamedTuple):
    """A growing tree. Branch b owns nodes 2b + 1 and 2b + 2, and the b-th block of splits."""

    nodes: Nodes
    totals: FloatMatrix  # by node: class weights, or events
    missing_counts: CountMatrix  # by node and predictor; no columns if the data are complete
    splits: Splits
    level_sides: Sides
    splits_per_branch: int
    sides_per_branch: int


class Folds(NamedTuple):
    """Folds whose trees grow one after another in the same tables."""

    plans: FoldPlans  # empty outside cross-validation
    numbers: Ids  # each row's fold
    full_order: IdMatrix  # the sort orders of all rows
    held_out: Ids  # the rows of each fold in turn, and one entry of padding
    terminal_nodes: Ids  # the node at which each of those rows stops
