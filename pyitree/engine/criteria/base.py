"""The interface between the tree builder and a split criterion.

The builder is compiled once, and calls the entry points of ``Criterion`` through function
pointers, for a node or for one predictor in a node. The entry points, and every method that they
call, are compiled for each concrete subclass. In compiled code ``self`` has only its methods and
the arrays ``parameters`` and ``state``, of which each thread has a copy.
"""

import math
from abc import ABCMeta, abstractmethod
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from pyitree.engine.records import Node, Split
from pyitree.engine.runtime.jit import indirect, inline_llvm
from pyitree.engine.runtime.types import (
    ByteVector,
    Codes,
    CriterionHandle,
    FloatMatrix,
    FloatVector,
    Ids,
    IntVector,
    PredictorValues,
    Sides,
)
lazy from pyitree.engine.runtime import loader

# A segment covers a range of one predictor's cuts. Its columns are an upper bound on their gains,
# an estimate of the best gain, and the minimum row counts of their first and second sides.
UPPER_BOUND, ESTIMATE, FIRST_COUNT, SECOND_COUNT = range(4)
NO_BOUND = -1  # in place of a segment count


@inline_llvm
def store_segment(
    segment: FloatVector,
    upper_bound: float,
    estimate: float,
    first_count: float,
    second_count: float,
) -> None:
    segment[UPPER_BOUND], segment[ESTIMATE] = upper_bound, estimate
    segment[FIRST_COUNT], segment[SECOND_COUNT] = first_count, second_count


class SearchLimits(NamedTuple):
    min_first_count: int  # rows on the first side of a split
    min_second_count: int
    min_gain: float  # a split that gains less may be ignored
    tie_margin: float  # a later split must be better by more than this


class SortedRows(NamedTuple):
    """A node's rows that have a numeric predictor and a positive weight, by ascending value.

    The i-th has the predictor value ``x[rows[ids[i]]]`` and the response ``values[ids[i]]``.
    """

    x: PredictorValues
    rows: Ids
    ids: Ids
    values: FloatMatrix


class FactorRows(NamedTuple):
    """A node's rows that have an unordered factor and a positive weight, in data order.

    The i-th is row ``rows[ids[i]]`` of the table. It has the response ``values[ids[i]]``, and the
    level ``codes[ids[i] - node.start]``, counted from 0.
    """

    codes: Ids
    rows: Ids
    ids: Ids
    values: FloatMatrix
    max_subset_levels: int  # try every subset if no more levels than this are present
    sums: FloatMatrix  # scratch, with a row for each level
    levels: Ids  # scratch
    keys: FloatVector  # scratch


class OrderedBoundInput(NamedTuple):
    """A node's rows in a predictor's order. ``values`` and ``packed`` are indexed by id."""

    values: FloatMatrix
    packed: IntVector
    ids: Ids
    missing_ids: Ids
    minbucket: int
    sums: FloatMatrix  # scratch
    words: IntVector  # scratch


class CodedBoundInput(NamedTuple):
    """A node's rows in data order. The i-th has ``codes[rows[i]]`` and ``values[i]``."""

    values: FloatMatrix
    packed: IntVector
    codes: Codes
    rows: Ids
    code_count: int
    is_ordered: bool  # a split must keep the codes in order
    minbucket: int
    sums: FloatMatrix  # scratch
    words: IntVector  # scratch


class Criterion(metaclass=ABCMeta):
    """The order of arithmetic in the abstract methods decides ties, so it is part of the result.

    The bounds are optional, and only save time.
    """

    totals_width = 1  # values stored for each node, besides its prediction
    sums_width = 3  # sums for each factor level or block of rows
    supports_screening = False  # it implements sum_blocks and bound_blocks
    is_slow = False  # one node's search can take seconds, so it must be cancellable

    def __init__(self, parameters: ArrayLike = (), state: FloatMatrix | None = None) -> None:
        self.parameters: FloatVector = np.array(parameters, np.float64)
        self.state: FloatMatrix = np.empty((0, 0)) if state is None else state

    def create_handle(self) -> CriterionHandle:
        """Load the compiled entry points, and return an instance for one thread."""
        return CriterionHandle(
            self.parameters, self.state, loader.load_entry_points(type(self))
        ).copy()

    def bound_any_gain(self, risk: float, weight: float) -> float:
        """Return an upper bound on any gain in any subset of rows with this risk and weight.

        A finite bound lets folds skip nodes, which also requires that no risk is negative.
        """
        return math.inf

    @abstractmethod
    def evaluate_node(
        self, values: FloatMatrix, rows: Ids, ids: Ids, node: Node, totals: FloatVector
    ) -> None:
        """Set ``weight``, ``prediction``, ``risk`` and ``loss`` of ``node``, and fill ``totals``.

        The node's responses are ``values[ids]``, and its rows in the table are ``rows[ids]``.
        """

    @abstractmethod
    def find_cut(self, data: SortedRows, node: Node, limits: SearchLimits, split: Split) -> float:
        """Set ``cut`` and ``below`` of ``split`` to the first best cut. Return its gain, or 0."""

    @abstractmethod
    def find_level_split(
        self, data: FactorRows, node: Node, limits: SearchLimits, level_sides: Sides
    ) -> float:
        """Like ``find_cut``, writing LEFT, RIGHT or, for an absent level, NOWHERE."""

    @abstractmethod
    def compute_error(self, response: FloatMatrix, row: int, prediction: float) -> float:
        """Return the loss of a held-out row."""

    def compute_objective(self, values: FloatMatrix, ids: Ids) -> float:
        """Return what itree divides a node's gains by."""
        return 1.0

    def prepare_bounds(  # noqa: B027
        self,
        values: FloatMatrix,
        node: Node,
        totals: FloatVector,
        packed: IntVector,
        statistics: FloatVector,
    ) -> None:
        """Precompute ``packed``, by id, and ``statistics`` for a node's bounds."""

    def bound_ordered(
        self, data: OrderedBoundInput, statistics: FloatVector, segments: FloatMatrix
    ) -> int:
        """Cover a predictor's cuts with ``segments``. Return their count, or NO_BOUND."""
        return NO_BOUND

    def bound_coded(
        self, data: CodedBoundInput, statistics: FloatVector, segments: FloatMatrix
    ) -> int:
        """Like ``bound_ordered``, for a factor or a predictor with few distinct values."""
        return NO_BOUND

    def sum_blocks(  # noqa: B027
        self, values: FloatMatrix, rows: Ids, blocks: ByteVector, center: float, sums: FloatMatrix
    ) -> None:
        """Fill ``sums`` with running sums by block. ``values[i]`` is in ``blocks[rows[i]]``."""

    def bound_blocks(self, sums: FloatMatrix) -> float:
        """Return an upper bound on the gain of every cut, from the result of ``sum_blocks``."""
        return np.inf


evaluate_node = indirect(Criterion.evaluate_node)
find_cut = indirect(Criterion.find_cut)
find_level_split = indirect(Criterion.find_level_split)
compute_error = indirect(Criterion.compute_error)
compute_objective = indirect(Criterion.compute_objective)
prepare_bounds = indirect(Criterion.prepare_bounds)
bound_ordered = indirect(Criterion.bound_ordered)
bound_coded = indirect(Criterion.bound_coded)
sum_blocks = indirect(Criterion.sum_blocks)
bound_blocks = indirect(Criterion.bound_blocks)
