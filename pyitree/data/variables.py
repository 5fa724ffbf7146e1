"""Describes the predictors and the response of a fit, and reads new data in the same way."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from pyitree.array_types import Bools, Floats
from pyitree.data.ambiguity import check_not_identifier, check_text_levels
from pyitree.data.column import (
    CALENDAR_KINDS,
    NUMBER_KINDS,
    SECONDS_PER_UNIT,
    Column,
    describe_contents,
    describe_kind,
)
from pyitree.data.evaluate import (
    evaluate_term,
    find_pinned_factors,
    match_arguments,
    serialize_term,
)
from pyitree.data.levels import (
    NA_STRINGS,
    as_factor,
    check_level_variants,
    drop_unused_levels,
    find_used_levels,
    match_levels,
    parse_number,
)
from pyitree.data.operators import to_datetimes
from pyitree.data.rows import raise_for_rows
from pyitree.data.schema import Predictor, Response, ResponseKind
from pyitree.data.syntax import (
    Call,
    Chain,
    Constant,
    Name,
    Node,
    deparse,
    get_column_names,
    get_term_label,
    parse,
    walk_nodes,
)
from pyitree.data.table import Table, format_row_count
from pyitree.validation import format_values, warn

# As days this is beyond any calendar, and as seconds it is within 12 days of the epoch.
_MIN_TIMESTAMP_SECONDS = 1e6
# Halfway, as a ratio, between a count of seconds and the same count of minutes.
_MAX_DURATION_RATIO = math.sqrt(60)
# Smaller cuts are what trees in minutes, hours and days have.
_MIN_CUT_IN_SECONDS = 1000


def create_predictor(text: str, term: Node, column: Column, table: Table) -> Predictor:
    """Describe a term, given its exact text and its values."""
    expression = text if isinstance(term, Name) else serialize_term(term, table)
    kind = "factor" if column.kind == "text" else column.kind
    return Predictor(get_term_label(term), expression, kind, column.levels, column.timezone)


def select_text_levels(
    term: Node, levels: tuple[str, ...], codes: Floats, *, from_dot: bool
) -> tuple[str, ...]:
    """Return and check the levels of the fitted rows of text. ``codes`` are renumbered in place."""
    indices = np.fmax(codes, 0).astype(np.intp) - 1
    column = drop_unused_levels(Column("text", indices, levels, levels))
    check_text_levels(column.levels, term, from_dot=from_dot)
    if from_dot:
        check_not_identifier(column.levels, int(np.count_nonzero(indices >= 0)), term)
    if len(column.levels) < len(levels):
        codes[:] = column.to_floats()
    return column.levels


def get_source_columns(predictor: Predictor) -> list[str]:
    """List the distinct columns from which a fitted term is computed."""
    return list(dict.fromkeys(get_column_names(parse(predictor.expression))))


def evaluate_stored_term(name: str, expression: str, table: Table) -> tuple[Node, Column]:
    """Evaluate a fitted term. A computed term that fails is read from the column ``name``.

    That is how the user supplies a term of an imported tree that only R can compute.
    """
    term = None
    try:
        term = parse(expression)
        return term, evaluate_term(term, table)
    except TypeError, ValueError:
        if isinstance(term, Name) or name not in table:
            raise
    return Name(name), evaluate_term(Name(name), table)


def read_predictor(predictor: Predictor, table: Table) -> Column:
    """Read a predictor from a table, in the fitted units. Its levels are still the table's."""
    term, column = evaluate_stored_term(predictor.name, predictor.expression, table)
    if predictor.has_untyped_columns and (problem := _describe_unknown_unit(term, table)):
        if predictor.name not in table:
            raise ValueError(
                f"The imported term {predictor.name} reads {problem}. Or supply the term as a "
                f"column of {table.argument} with that name, and the values that R gives it."
            )
        column = evaluate_term(Name(predictor.name), table)
    kind = predictor.kind
    if kind in NUMBER_KINDS and column.kind in NUMBER_KINDS:
        return column
    if predictor.has_levels and (column.has_levels or _can_match_levels(column, predictor)):
        return as_factor(column)
    if column.find_missing().all():
        all_missing = Column("numeric", np.full(table.row_count, np.nan))
        return as_factor(all_missing) if predictor.has_levels else all_missing
    prefix = f"Column {predictor.name!r} of {table.argument}"
    if predictor.time_scale is not None and not column.has_levels:
        return _read_imported_time(column, predictor.time_scale, prefix)
    if kind in CALENDAR_KINDS and column.kind in CALENDAR_KINDS:
        if (column.timezone is None) != (predictor.timezone is None):
            raise TypeError(
                f"{prefix} has the time zone {column.timezone}, but the tree was fitted with "
                f"{predictor.timezone}. Use .dt.tz_localize({predictor.timezone!r})."
            )
        return to_datetimes(column, kind)
    if column.kind == kind:
        return column
    fitted = describe_kind(kind)
    if predictor.has_levels:
        fitted = f"the levels {format_values(predictor.levels)}"
    raise TypeError(
        f"{prefix} holds {describe_contents(column)}, but the tree was fitted on {fitted}. "
        "Convert the column."
    )


def encode_predictor(predictor: Predictor, table: Table, *, allow_unseen: bool) -> Floats:
    """Read a predictor from new data as numbers, with levels coded as they were fitted."""
    column = read_predictor(predictor, table)
    hint = 'Pass unseen="missing" to treat new levels as missing.'
    # Inside a term such as as.numeric(g), a new level would otherwise become missing unnoticed.
    if predictor.name != predictor.expression and predictor.name not in table:
        for term, levels in find_pinned_factors(predictor.name, predictor.expression):
            factor = as_factor(evaluate_term(term, table))
            encode_levels(get_term_label(term), levels, factor, allow_unseen, hint)
    if not predictor.has_levels:
        return column.to_floats()
    if not allow_unseen:
        _check_na_level(predictor, column, 'pass unseen="missing"')
    return encode_levels(predictor.name, predictor.levels, column, allow_unseen, hint)


def encode_levels(
    name: str, levels: tuple[str, ...], factor: Column, allow_unseen: bool, hint: str
) -> Floats:
    """Code each row of ``factor`` by the fitted ``levels``, matching them by label."""
    codes = match_levels(factor, levels)
    is_unseen = np.isnan(codes)
    if is_unseen.any() and (
        unseen := np.flatnonzero(is_unseen & find_used_levels(factor)).tolist()
    ):
        check_level_variants(name, [factor.labels[index] for index in unseen], levels)
        if not allow_unseen:
            raise ValueError(
                f"Column {name!r} has levels that the tree has not seen: "
                f"{format_values(factor.levels[index] for index in unseen)}. "
                f"The fitted levels are {format_values(levels)}. {hint}"
            )
    return factor.map_levels(codes)


def check_na_levels(predictors: Iterable[Predictor], newdata: object, argument: str) -> None:
    """Raise if a file reader may have turned a fitted level such as "None" into missing values.

    ``predict`` does this itself unless ``unseen="missing"``. This is for interfaces that treat new
    levels as missing by default.
    """
    if affected := [term for term in predictors if not NA_STRINGS.isdisjoint(term.levels)]:
        table = Table(newdata, argument, match_r_names=True)
        remedy = "pass a Categorical that has this level among its categories"
        for predictor in affected:
            _check_na_level(predictor, read_predictor(predictor, table), remedy)


def _check_na_level(predictor: Predictor, factor: Column, remedy: str) -> None:
    absent = NA_STRINGS.intersection(predictor.levels).difference(factor.levels)
    if absent and (missing_count := int(np.count_nonzero(factor.find_missing()))):
        raise ValueError(
            f"Column {predictor.name!r} is missing in {format_row_count(missing_count)} and lacks "
            f"the fitted level {format_values(sorted(absent))}, which pd.read_csv reads as "
            "missing. Read the file with keep_default_na=False, and list its real missing-value "
            f"markers in na_values=. If the values are really missing, {remedy}."
        )


def _can_match_levels(column: Column, predictor: Predictor) -> bool:
    """Return whether any fitted level could be a value of this non-text column."""
    if column.kind in CALENDAR_KINDS:
        return any(re.match(r"\d{4}-\d\d-\d\d", level) for level in predictor.levels)
    if column.kind == "logical":
        return any(level.upper() in ("TRUE", "FALSE") for level in predictor.levels)
    return not all(math.isnan(parse_number(level)) for level in predictor.levels)


def _describe_unknown_unit(term: Node, table: Table) -> str | None:
    """Describe an operand of an imported term whose unit or time zone R does not save."""
    kinds = {evaluate_term(Name(name), table).kind for name in get_column_names(term)}
    if kinds.isdisjoint((*CALENDAR_KINDS, "duration")):
        return None
    for node, _ in walk_nodes(term):
        if not isinstance(node, Call | Chain) or not get_column_names(node):
            continue
        function = node.function if isinstance(node, Call) else ""
        if function in ("(", "is.na") or (isinstance(node, Call) and "units" in node.keywords):
            continue
        for operand in filter(get_column_names, node.operands):
            column = evaluate_term(operand, table)
            if column.kind == "duration":
                return (
                    f"the duration {deparse(operand)} in a unit that R does not save. Pass its "
                    "columns as numbers in R's unit"
                )
            is_naive = column.kind == "datetime" and column.timezone is None
            if is_naive and function in ("as.numeric", "as.integer"):
                return (
                    f"the timestamps {deparse(operand)}, which have no time zone. Use "
                    ".dt.tz_localize() with the time zone of the R session"
                )
    return None


def _read_imported_time(column: Column, largest_cut: float, prefix: str) -> Column:
    """Convert dates or durations for a tree from R, which records neither their class nor unit."""
    if column.kind == "duration":
        hint = f"import the tree with column_types= set to {format_values(SECONDS_PER_UNIT)}."
        largest = np.nanmax(np.abs(column.values))
        if largest_cut < _MIN_CUT_IN_SECONDS or largest >= _MAX_DURATION_RATIO * largest_cut:
            raise ValueError(
                f"{prefix} holds durations of up to {largest:g} seconds, and the tree's largest "
                f"cut is {largest_cut:g} in a unit that R does not save. Pass numbers in R's unit, "
                f"or {hint}"
            )
        # Short durations and a tree of a thousand minutes look exactly like a tree in seconds.
        warn(f"{prefix} is read in seconds, since R does not save its unit. To state it, {hint}")
        return column
    is_near_epoch = np.nanmax(np.abs(column.values)) < _MIN_TIMESTAMP_SECONDS
    if largest_cut < _MIN_TIMESTAMP_SECONDS and not (column.kind == "datetime" and is_near_epoch):
        return to_datetimes(column, "date")
    if column.timezone is None:
        raise TypeError(
            f"{prefix} has no time zone, but the tree was fitted on R's timestamps. "
            "Use .dt.tz_localize() with the time zone of the R session."
        )
    return column


@dataclass
class Outcome:
    """A response over the whole table, before any row is dropped."""

    term: Node
    expression: str
    y: Column
    multi_column_kind: ResponseKind | None = None  # "rate", "survival" or "matrix"
    time: Floats | None = None
    part_names: tuple[str, str] = ("", "")  # of the time and the events
    matrix: Floats | None = None  # rows by columns; y is the first column

    def find_missing(self) -> Bools:
        if self.matrix is not None:
            return np.isnan(self.matrix).any(axis=1)
        return (
            self.y.find_missing()
            if self.time is None
            else self.y.find_missing() | np.isnan(self.time)
        )


def read_outcome(term: Node, table: Table, *, as_matrix: bool = False) -> Outcome:
    """Evaluate the left-hand side of a formula."""
    if as_matrix and isinstance(term, Call) and term.function == "cbind" and term.operands:
        return _read_matrix_outcome(term, table)
    if isinstance(term, Call) and term.function in ("cbind", "Surv"):
        return _read_timed_outcome(term, table)
    y = evaluate_term(term, table)
    is_bare_name = isinstance(term, Name) and y.kind not in CALENDAR_KINDS
    return Outcome(term, deparse(term) if is_bare_name else serialize_term(term, table), y)


def create_response(
    outcome: Outcome, rows: Bools | None, as_classes: bool
) -> tuple[Response, Floats]:
    """Describe and encode the fitted rows. As in R, only a factor keeps classes that they lack."""
    name, y = get_term_label(outcome.term), outcome.y.select_rows(rows)
    if as_classes and outcome.multi_column_kind:
        raise ValueError(f"The response {name} has several columns, but classes need one.")
    if y.kind == "text":
        y = drop_unused_levels(y)
        check_text_levels(y.levels, outcome.term, as_classes=as_classes)
    if not (as_classes or y.has_levels):
        return Response(
            name, outcome.expression, outcome.multi_column_kind or "numeric"
        ), y.to_floats().copy()
    y = as_factor(y)
    return Response(name, outcome.expression, "class", y.levels, y.labels), y.to_floats()


def encode_response(outcome: Outcome, fitted: Response) -> tuple[Response, Floats]:
    """Encode every row as a fitted response was encoded. New classes follow the fitted ones."""
    if fitted.kind != "class":
        return fitted, require_numbers(outcome.y, f"The response {fitted.name}").copy()
    y = drop_unused_levels(as_factor(outcome.y))
    codes = match_levels(y, fitted.levels)
    new_indices = np.flatnonzero(np.isnan(codes)).tolist()
    check_level_variants(fitted.name, [y.labels[index] for index in new_indices], fitted.levels)
    codes[new_indices] = len(fitted.levels) + 1 + np.arange(len(new_indices))
    levels = fitted.levels + tuple(y.levels[index] for index in new_indices)
    labels = (fitted.labels or fitted.levels) + tuple(y.labels[index] for index in new_indices)
    return replace(fitted, levels=levels, labels=labels), y.map_levels(codes)


def check_outcome(outcome: Outcome, rows: Bools) -> None:
    """Raise if the response has a value in ``rows`` that no tree can be fitted to."""
    if outcome.y.has_levels:
        return
    name, y = get_term_label(outcome.term), outcome.y.values
    is_infinite = np.isinf(y) if outcome.matrix is None else np.isinf(outcome.matrix).any(axis=1)
    raise_for_rows(is_infinite & rows, f"The response {name} is infinite")
    if outcome.time is not None:
        time, events = outcome.part_names
        raise_for_rows((outcome.time <= 0) & rows, f"The time {time} in {name} is not positive")
        raise_for_rows(np.isinf(outcome.time) & rows, f"The time {time} in {name} is infinite")
        raise_for_rows((y < 0) & rows, f"The count {events} in {name} is negative")


def require_numbers(column: Column, description: str) -> Floats:
    """Return a column's numbers, or raise if it has levels."""
    if column.has_levels and not column.find_missing().all():
        raise TypeError(
            f"{description} must hold numbers, but holds {describe_kind(column.kind)}: "
            f"{format_values(column.levels[::-1], 3)}. Convert it with pd.to_numeric."
        )
    return column.to_floats()


def _read_matrix_outcome(call: Call, table: Table) -> Outcome:
    columns = [
        require_numbers(
            evaluate_term(part, table), f"Column {get_term_label(part)} in {deparse(call)}"
        )
        for part in call.operands
    ]
    expression, y = serialize_term(call, table), Column("numeric", columns[0])
    return Outcome(call, expression, y, "matrix", matrix=np.column_stack(columns))


def _read_timed_outcome(call: Call, table: Table) -> Outcome:
    text = deparse(call)
    is_survival = call.function == "Surv"
    parts = _get_survival_arguments(call) if is_survival else call.operands
    if len(parts) != 2 and not is_survival:
        raise ValueError(f"The response {text} needs two columns: cbind(time, events).")
    names = (get_term_label(parts[0]), get_term_label(parts[-1]))
    time = require_numbers(evaluate_term(parts[0], table), f"The time {names[0]} in {text}")
    events = np.ones(table.row_count)
    if len(parts) == 2:
        column = evaluate_term(parts[1], table)
        if is_survival:
            events = _read_status(column, parts[1])
        else:
            events = require_numbers(column, f"The count {names[1]} in {text}")
    expression = serialize_term(call, table)
    kind: ResponseKind = "survival" if is_survival else "rate"
    return Outcome(call, expression, Column("numeric", events), kind, time, names)


def _get_survival_arguments(call: Call) -> tuple[Node, ...]:
    arguments = match_arguments(call, ("time", "time2", "event", "type"))
    if "time2" in arguments and "event" in arguments:
        raise ValueError(
            f"The response {deparse(call)} has the start-stop form, which trees do not support. "
            "Write Surv(time, status)."
        )
    if arguments.pop("type", Constant("right")) != Constant("right"):
        raise ValueError(
            f"The response {deparse(call)} must be right-censored: Surv(time, status)."
        )
    return (arguments.pop("time"), *arguments.values())


def _read_status(column: Column, term: Node) -> Floats:
    values = column.to_floats()
    present = set(np.unique(values[~np.isnan(values)]).tolist())
    if not column.has_levels and present <= {0, 1}:
        return values
    if not column.has_levels and present <= {1, 2}:
        return values - 1
    raise ValueError(
        f"The status {get_term_label(term)} in Surv() must be 0 and 1, 1 and 2, or boolean, "
        f"but holds {format_values(column.levels or sorted(present), 5)}. "
        f"Specify the event value, as in Surv(time, {deparse(term)} == 1)."
    )
