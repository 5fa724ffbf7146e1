"""The memory in which trees grow, and the Python that drives the builder loop."""

import math
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from pyitree.constants import Stop
from pyitree.engine import tuning
from pyitree.engine.bounds.packed import STATISTIC_COUNT, WORD_BUFFER_LENGTH
from pyitree.engine.building.loop import (
    DONE,
    NEEDS_SHARDS,
    PAUSED,
    START_TREE,
    STEP_COUNT,
    TABLES_FULL,
    run_builder,
)
from pyitree.engine.criteria.base import Criterion
from pyitree.engine.dataset import Dataset
from pyitree.engine.records import (
    CURSOR,
    FOLD,
    NODE,
    PADDING,
    PREDICTOR_STATE,
    SPLIT,
    Cursors,
    FoldPlans,
    Folds,
    Nodes,
    Sample,
    SplitCandidates,
    ThreadBuffers,
    TreeTables,
)
from pyitree.engine.routing import route_through_builder_tree
from pyitree.engine.rules import GrowthRules
from pyitree.engine.runtime.threads import Pool, Workers
from pyitree.engine.runtime.types import CriterionHandle, IdMatrix, Ids
from pyitree.engine.search.predictors import MAX_SUBSET_LEVELS

NEVER_SHARD = 2**62
_NO_ROWS = np.empty(0, np.uint32)
_NO_FOLDS = Folds(np.empty(0, FOLD), _NO_ROWS, _NO_ROWS.reshape(0, 0), _NO_ROWS, _NO_ROWS)


def create_cursors(count: int, **fields: ArrayLike) -> Cursors:
    cursors = np.zeros(count, CURSOR)
    for name, value in (
        {"shard_from": NEVER_SHARD, "min_accepted_score": math.inf} | fields
    ).items():
        cursors[name] = value
    return cursors


class Workspace:
    """What one thread needs to split nodes of up to ``capacity`` rows."""

    def __init__(self, dataset: Dataset, sums_width: int, capacity: int, shard_count: int) -> None:
        self.capacity, columns = capacity, dataset.table.columns
        level_counts, predictor_count = columns["level_count"], len(columns)
        splits = np.zeros(predictor_count, SPLIT)
        splits["predictor"], splits["ordered"], splits["cut"] = (
            range(predictor_count),
            columns["ordered"],
            np.nan,
        )
        self.candidates = SplitCandidates(
            predictors=(np.sign(columns["code_count"]) + np.sign(level_counts)).argsort(
                kind="stable"
            ),
            states=np.zeros(predictor_count, PREDICTOR_STATE),
            splits=splits,
            level_sides=np.empty(level_counts.sum(), np.int8),
            top_ranks=np.zeros((shard_count, predictor_count)),
            node_statistics=np.zeros(STATISTIC_COUNT),
        )
        max_levels = level_counts.max()
        max_bins = max(max_levels, tuning.MAX_CODED_VALUES, tuning.MAX_BLOCKS)
        self.buffers = ThreadBuffers(
            ids=np.empty(capacity, np.uint32),
            codes=np.empty(capacity if max_levels else 0, np.uint32),
            values=np.empty((capacity, dataset.table.response.shape[1])),
            shard_offsets=np.empty(shard_count, np.uint32),
            sums=np.empty((max_bins + 2, max(4, sums_width + 1))),
            words=np.empty(WORD_BUFFER_LENGTH, np.int64),
            levels=np.empty(3 * max_levels + 3, np.uint32),
            keys=np.empty(max_levels),
            segments=np.empty((tuning.MAX_BLOCKS + capacity // tuning.CUTS_PER_SEGMENT, 4)),
        )


class TreeBuilder:
    """Grows one tree after another on samples of up to ``capacity`` rows.

    Fill ``sample.rows`` and ``sample.order``, then call ``initialize_root`` and ``grow``. For
    cross-validation, call only ``grow_folds``.
    """

    handle: CriterionHandle
    rules: GrowthRules
    tree: TreeTables
    cursor: Cursors
    folds: Folds
    criterion: Criterion

    def __init__(
        self,
        dataset: Dataset,
        workers: Workers,
        sums_width: int,
        capacity: int,
        order: IdMatrix | None = None,
    ) -> None:
        self.dataset, self.workers, self._sums_width = dataset, workers, sums_width
        self.table, self.capacity = dataset.table, capacity
        if capacity > dataset.row_count:
            self.table = self.table._replace(identity=np.arange(capacity, dtype=np.uint32))
        packed = np.empty(capacity, np.int64)
        self.sample = Sample(
            rows=np.empty(capacity, np.uint32),
            values=np.empty((capacity, self.table.response.shape[1])),
            order=np.empty((dataset.order_count, capacity + PADDING), np.uint32)
            if order is None
            else order,
            new_ids=np.empty(capacity, np.uint32),
            sides=np.empty(capacity, np.int8),
            packed=packed,
            signed_weights=packed.view(np.float64),
        )
        self.workspace = self.create_workspace(capacity)
        columns = self.table.columns
        self._missing_width = len(columns) * bool(columns["has_missing"].any())
        self._level_counts = sorted(columns["level_count"].tolist(), reverse=True)
        self._branches_per_tree = tuning.INITIAL_BRANCH_CAPACITY  # rises as trees need more

    def create_workspace(self, capacity: int) -> Workspace:
        return Workspace(self.dataset, self._sums_width, capacity, self.workers.count)

    def load_full_order(self) -> None:
        source = self.dataset.get_order(self.workers)
        target = self.sample.order[:, : self.dataset.row_count]
        step = 1 + tuning.ELEMENTS_PER_COPY // self.dataset.row_count
        chunks = [slice(first, first + step) for first in range(0, len(source), step)]
        self.workers.run(lambda chunk: np.copyto(target[chunk], source[chunk]), chunks)

    def _allocate_trees(
        self, criterion: Criterion, rules: GrowthRules, row_count: int, cp: float, tree_count: int
    ) -> int:
        """Allocate tables for ``tree_count`` trees, and return their capacity in branches."""
        if criterion is not getattr(self, "criterion", None):
            self.criterion, self.handle = criterion, criterion.create_handle()
        self.rules, self.cp = rules, cp
        self._splits_per_branch = rules.ranked_count + rules.surrogate_count
        self._sides_per_branch = sum(
            self._level_counts[: rules.ranked_count] + self._level_counts[: rules.surrogate_count]
        )
        self._estimated_branches = self.estimate_branch_count(
            row_count * tree_count, 1.0, cp / tree_count
        )
        capacity = min(self._estimated_branches, self._branches_per_tree * tree_count)
        self.tree = self._create_tables(capacity)
        return capacity

    def initialize_root(
        self, criterion: Criterion, rules: GrowthRules, row_count: int, cp: float
    ) -> float:
        """Start a tree on the sample's first ``row_count`` rows. Return cp in units of risk."""
        capacity = self._allocate_trees(criterion, rules, row_count, cp, 1)
        self.tree.nodes["row_count"][0] = row_count
        self.folds, self.cursor = _NO_FOLDS, create_cursors(1, step=START_TREE, end_branch=capacity)
        self._run_kernel(
            self.handle, self.workspace.candidates, self.workspace.buffers, self.cursor
        )
        alpha = cp * float(self.tree.nodes["risk"][0])  # a numpy float would warn on overflow
        self.cursor["alpha"] = alpha
        return alpha

    def grow_folds(
        self,
        criterion: Criterion,
        rules: GrowthRules,
        cp: float,
        plans: FoldPlans,
        numbers: Ids,
        max_score: float,
    ) -> None:
        """Grow the trees of ``plans``, and route their held-out rows."""
        capacity = self._allocate_trees(criterion, rules, len(numbers), cp, len(plans))
        held_out, terminal_nodes = np.empty(
            (2, 1 + sum(plans["held_out_count"].tolist())), np.uint32
        )
        self.folds = Folds(
            plans, numbers, self.dataset.get_order(self.workers), held_out, terminal_nodes
        )
        self.cursor = create_cursors(1, step=START_TREE, end_branch=capacity, max_score=max_score)
        self.grow()

    def estimate_branch_count(self, row_count: int, row_fraction: float, cp: float) -> int:
        """Overestimate the branches of a subtree. ``cp`` is relative to the subtree's root."""
        node_bytes = NODE.itemsize + 8 * self.criterion.totals_width + 4 * self._missing_width
        branch_bytes = (
            2 * node_bytes + SPLIT.itemsize * self._splits_per_branch + self._sides_per_branch
        )
        estimate = min(
            row_count / max(self.rules.minbucket, self.rules.minsplit / 3),
            row_fraction * tuning.MAX_PREALLOCATED_BYTES / branch_bytes,
        )
        return 8 + int(min(estimate, 2 / cp) if cp > 0 else estimate)

    def _create_tables(self, branch_count: int) -> TreeTables:
        node_count = 2 * branch_count + 1
        return TreeTables(
            np.zeros(node_count, NODE),
            np.zeros((node_count, self.criterion.totals_width)),
            np.empty((node_count, self._missing_width), np.int32),
            np.empty(branch_count * self._splits_per_branch, SPLIT),
            np.empty(branch_count * self._sides_per_branch, np.int8),
            self._splits_per_branch,
            self._sides_per_branch,
        )

    def reserve_capacity(self, branch_count: int) -> None:
        if len(self.tree.nodes) <= 2 * branch_count:
            previous, self.tree = self.tree, self._create_tables(branch_count)
            for name in ("nodes", "totals", "missing_counts", "splits", "level_sides"):
                source = getattr(previous, name).view(np.uint8)
                getattr(self.tree, name).view(np.uint8)[: len(source)] = source

    def grow(self, defer_below: int = 0) -> None:
        """Traverse the tree from its root, splitting the nodes that still need it."""
        self.cursor["defer_below"], self.tree.nodes["visit_count"][0] = defer_below, 0
        while not self.grow_subtree(self.handle, self.workspace, self.cursor):
            previous = int(self.cursor["end_branch"][0])
            self.cursor["end_branch"] = capacity = max(
                2 * previous, min(8 * previous, self._estimated_branches)
            )
            self._branches_per_tree = 1 + capacity // max(len(self.folds.plans), 1)
            self.reserve_capacity(capacity)
        if self.rules.max_splits >= 0 and not defer_below:
            self._prune_to_max_splits()

    def _prune_to_max_splits(self) -> None:
        nodes = self.tree.nodes
        branches = np.flatnonzero(nodes["is_searched"] & (nodes["stop"] == Stop.BRANCH))
        depth, gain, start = (nodes[name][branches] for name in ("depth", "gain", "start"))
        nodes["stop"][branches[np.lexsort((start, -gain, depth))[self.rules.max_splits :]]] = (
            Stop.PRUNED
        )

    def grow_subtree(self, handle: CriterionHandle, workspace: Workspace, cursor: Cursors) -> bool:
        """Grow the cursor's subtree. Return False if its slots of the tables fill up first."""
        predictor_count = len(self.table.columns)
        shards, shard_count = (
            [(handle, workspace.buffers)],
            min(self.workers.count, predictor_count),
        )

        def run_shard(shard: int) -> None:
            local_handle, buffers = shards[shard]
            self._run_kernel(
                local_handle, workspace.candidates, buffers, cursor, shard, shard_count
            )

        status, row_budget = PAUSED, 1 + tuning.ELEMENTS_PER_CALL // predictor_count
        while status not in (DONE, TABLES_FULL):
            self.workers.raise_if_cancelled()
            if status == NEEDS_SHARDS:
                while len(shards) < shard_count:
                    shards.append((handle.copy(), self.create_workspace(self.capacity).buffers))
                self.workers.run(run_shard, range(shard_count))
                cursor["step"] = (cursor["step"][0] + 1) % STEP_COUNT
            cursor["row_budget"] = row_budget
            status = self._run_kernel(handle, workspace.candidates, workspace.buffers, cursor)
        return status == DONE

    def _run_kernel(
        self,
        handle: CriterionHandle,
        candidates: SplitCandidates,
        buffers: ThreadBuffers,
        cursor: Cursors,
        shard: int = 0,
        shard_count: int = 1,
    ) -> int:
        arguments = self.table, self.rules, self.sample, candidates, buffers, self.tree, self.folds
        run = partial(run_builder, handle, *arguments, cursor, shard, shard_count)
        has_many_subsets = self.rules.searches_subsets and self._level_counts[0] > MAX_SUBSET_LEVELS
        if not (self.criterion.is_slow or has_many_subsets):
            return run()

        def cancel_search() -> None:
            self.tree.nodes["is_cancelled"], cursor["row_budget"] = True, 0

        return self.workers.run_cancellably(run, cancel_search)

    def get_used_nodes(self) -> Nodes:
        return self.tree.nodes[: 2 * self.cursor["next_branch"][0] + 1]

    def route(self, rows: Ids) -> Ids:
        """Return the node at which each of the table's ``rows`` stops, treated as new data."""
        tree, result = self.tree, np.empty(len(rows), np.uint32)
        x, usesurrogate = self.dataset.unmasked_x, self.rules.usesurrogate
        route_through_builder_tree(
            tree.nodes, tree.splits, tree.level_sides, x, rows, usesurrogate, result
        )
        return result


def create_builder_pool(dataset: Dataset, workers: Workers, sums_width: int) -> Pool[TreeBuilder]:
    """Each builder has a capacity of at least the data set's rows."""
    return Pool(
        lambda capacity: TreeBuilder(dataset, workers, sums_width, max(capacity, dataset.row_count))
    )
