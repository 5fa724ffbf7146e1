"""A criterion that calls Python functions, for user-written methods.

The response of each row is its index in the table, by which the functions look up their own data.
Arguments and results pass through ``state``, and the search for the best split stays compiled,
since a small node's time is all in the Python around its callback.
"""

import ctypes
from collections.abc import Callable
from typing import Any

import numpy as np

from pyitree.constants import LEFT, NOWHERE, RIGHT
from pyitree.engine.criteria.base import Criterion, FactorRows, SearchLimits, SortedRows
from pyitree.engine.records import Node, Split, Y, get_weight
from pyitree.engine.runtime.jit import invoke_callback
from pyitree.engine.runtime.types import FloatMatrix, FloatVector, Ids, Sides
from pyitree.engine.search.cuts import compute_cut

_EVALUATE, _SCORE, _REJECT, _INTERRUPT = range(4)  # the requests to Python
_HEADER, _ROWS, _X, _GOODNESS, _DIRECTION = range(5)  # the rows of ``state``
_STATUS, _DEVIANCE, _LABELS = range(3)  # the columns of its header
_PENDING, _SUCCEEDED, _FAILED = range(3)


class CallbackCriterion(Criterion):
    """An exception cannot cross compiled code, so it goes to ``errors`` and ends all splitting.

    ``evaluate(rows)`` returns a node's labels and deviance. ``score(rows, x, level_count)`` returns
    the goodness and direction of each split, with ``level_count`` 0 for a sorted predictor. Both
    must check the lengths of their results, and that a factor's direction orders its codes.
    """

    def __init__(
        self,
        evaluate: Callable[[Any], tuple[FloatVector, float]],
        score: Callable[[Any, FloatVector, int], tuple[FloatVector, FloatVector]],
        row_count: int,
        label_count: int,
        errors: list[BaseException],
    ) -> None:
        shape = _DIRECTION + 1, max(row_count, _LABELS + label_count)
        views: dict[int, list[FloatVector]] = {}  # of each copy of ``state``, by address

        def handle_request(address: int, request: int, count: int, level_count: int) -> None:
            if address not in views:
                memory = ctypes.memoryview_at(address, 8 * shape[0] * shape[1])
                views[address] = list(np.frombuffer(memory).reshape(shape))
            header, rows, x, goodness, direction = views[address]
            try:
                if errors:
                    header[_STATUS] = _FAILED
                    return
                if request == _SCORE:
                    scores, sides = score(rows[:count].astype(np.intp), x[:count], level_count)
                    goodness[: len(scores)], direction[: len(sides)] = scores, sides
                elif request == _EVALUATE:
                    labels, header[_DEVIANCE] = evaluate(rows[:count].astype(np.intp))
                    header[_LABELS : _LABELS + label_count] = labels
                elif request == _REJECT:
                    raise ValueError(
                        "method['split'] must give its best split a finite 'goodness' and a "
                        f"'direction' of -1 or 1; got {goodness[count]} and {direction[count]}."
                    )
                else:
                    raise KeyboardInterrupt
                header[_STATUS] = _SUCCEEDED
            except BaseException as error:
                errors.append(error)
                header[_STATUS] = _FAILED

        self.totals_width = label_count - 1
        self._c_function = ctypes.CFUNCTYPE(None, *[ctypes.c_int64] * 4)(handle_request)
        address = ctypes.cast(self._c_function, ctypes.c_void_p).value or 0
        super().__init__([address], np.zeros(shape))

    def send_request(self, request: int, count: int, level_count: int) -> bool:
        """Return whether Python handled the request without an error."""
        address, state = np.int64(self.parameters[0]), self.state
        state[_HEADER, _STATUS] = _PENDING
        invoke_callback(address, state, np.int64(request), np.int64(count), np.int64(level_count))
        if state[_HEADER, _STATUS] == _PENDING:  # Ctrl-C ended the call before its try block
            invoke_callback(address, state, np.int64(_INTERRUPT), np.int64(0), np.int64(0))
        return state[_HEADER, _STATUS] == _SUCCEEDED

    def store_rows(self, values: FloatMatrix, ids: Ids) -> None:
        for i in range(len(ids)):
            self.state[_ROWS, i] = values[ids[i], Y]

    def compute_objective(self, values: FloatMatrix, ids: Ids) -> float:
        self.store_rows(values, ids)
        return self.state[_HEADER, _DEVIANCE] if self.send_request(_EVALUATE, len(ids), 0) else 0.0

    def evaluate_node(
        self, values: FloatMatrix, rows: Ids, ids: Ids, node: Node, totals: FloatVector
    ) -> None:
        node.risk = node.loss = self.compute_objective(values, ids)
        node.weight = 0.0
        for row_id in ids:
            node.weight += get_weight(values, row_id)
        node.prediction = self.state[_HEADER, _LABELS]
        for index in range(len(totals)):
            totals[index] = self.state[_HEADER, _LABELS + 1 + index]

    def find_cut(self, data: SortedRows, node: Node, limits: SearchLimits, split: Split) -> float:
        state, count = self.state, len(data.ids)
        self.store_rows(data.values, data.ids)
        for i in range(count):
            state[_X, i] = data.x[data.rows[data.ids[i]]]
        if not self.send_request(_SCORE, count, 0):
            return 0.0
        gain, best = 0.0, 0
        for i in range(max(limits.min_first_count, 1) - 1, count - max(limits.min_second_count, 1)):
            if state[_X, i] < state[_X, i + 1] and state[_GOODNESS, i] > gain:
                gain, best = state[_GOODNESS, i], i
        if gain > 0:
            if gain == np.inf or abs(state[_DIRECTION, best]) != 1:
                self.send_request(_REJECT, best, 0)
                return 0.0
            split.cut = compute_cut(data.x, data.rows, data.ids, best + 1)
            split.below, split.first_count = int(state[_DIRECTION, best]), best + 1
        return gain

    def find_level_split(
        self, data: FactorRows, node: Node, limits: SearchLimits, level_sides: Sides
    ) -> float:
        state, count, sums, present_count = self.state, len(data.ids), data.sums, 0
        self.store_rows(data.values, data.ids)
        for level in range(len(level_sides)):
            level_sides[level], sums[level, 0] = NOWHERE, 0.0
        for i in range(count):
            code = data.codes[np.uint32(data.ids[i] - node.start)]
            present_count += sums[code, 0] == 0
            state[_X, i] = code + 1
            sums[code, 0] += 1
        if present_count < 2 or not self.send_request(_SCORE, count, present_count):
            return 0.0
        gain, best, left_count = 0.0, 0, 0.0
        for i in range(present_count - 1):
            left_count += sums[int(state[_DIRECTION, i]) - 1, 0]
            is_allowed = min(left_count, count - left_count) >= limits.min_first_count
            if is_allowed and state[_GOODNESS, i] > gain:
                gain, best = state[_GOODNESS, i], i
        if gain == np.inf:
            self.send_request(_REJECT, best, 0)
            return 0.0
        for i in range(present_count):
            level_sides[int(state[_DIRECTION, i]) - 1] = LEFT if i <= best else RIGHT
        return gain

    def compute_error(self, response: FloatMatrix, row: int, prediction: float) -> float:
        return np.nan  # the callbacks define no error, so a fit does not cross-validate
