"""Compares R's predictions from a saved model with those of the imported model."""

import os
import warnings
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pyitree.array_types import Floats, Ints
from pyitree.data.syntax import Name, get_column_names
from pyitree.data.table import Table
from pyitree.r import session
from pyitree.r.comparison import (
    TOLERANCE,
    escape_unprintable_characters,
    find_differing_rows,
    format_preformatted_html,
    format_versions,
)
from pyitree.r.csv import read_csv, read_csv2
from pyitree.r.export_data import export_columns, resolve_term
from pyitree.r.importing import FoundObjects, Model, import_models, search_file
from pyitree.r.model import ImportedModel
from pyitree.r.objects import RObject, to_data_frame
from pyitree.r.rds import MAX_BYTES
from pyitree.r.validation import read_versions
from pyitree.validation import check_number, format_values, match_choice

_READERS = frozendict({"read.csv": read_csv, "read.csv2": read_csv2})
_MAX_LISTED_ROWS = 10


@dataclass(frozen=True, eq=False, repr=False)
class PredictionComparison:
    """The report of ``validate_predictions``. It prints itself, and is true if ``equal``.

    Attributes
    ----------
    row_count : int
        The rows that were compared.
    differing_count : int
    max_difference : float
        The largest absolute difference between two predicted numbers or probabilities.
    differences : DataFrame
        The first ten rows that differ, with the predictions of ``pyitree`` and of ``R``.
    versions : dict
        Of R and the packages that predicted.
    failure : str or None
        Why nothing could be compared: R crashed or raised an error.

    Examples
    --------
    >>> PredictionComparison(row_count=81, tolerance=1e-9)
    The predictions are equal.
    Compared 81 rows within 1e-09; the largest difference is 0.
    """

    row_count: int = 0
    differing_count: int = 0
    max_difference: float = 0.0
    differences: pd.DataFrame = field(default_factory=pd.DataFrame)
    tolerance: float = 0.0
    versions: dict[str, str] = field(default_factory=dict)
    failure: str | None = None
    notes: tuple[str, ...] = ()

    @property
    def equal(self) -> bool:
        """Whether rows were compared, and all of them agree."""
        return self.failure is None and not self.differing_count

    def __bool__(self) -> bool:
        return self.equal

    def _format_summary(self) -> str:
        if self.failure is not None:
            return escape_unprintable_characters(f"Not compared: {self.failure}")
        outcome = "are equal" if self.equal else f"differ in {self.differing_count:,} rows"
        lines = [
            f"The predictions {outcome}.",
            format_versions(self.versions),
            f"Compared {self.row_count:,} rows within {self.tolerance:g}; "
            f"the largest difference is {self.max_difference:.3g}.",
            *self.notes,
        ]
        return "\n".join(escape_unprintable_characters(line) for line in lines if line)

    def __repr__(self) -> str:
        if not self.differing_count:
            return self._format_summary()
        rows = map(escape_unprintable_characters, self.differences.to_string().split("\n"))
        return "\n".join([self._format_summary(), "", *rows])

    def _repr_html_(self) -> str:
        classes = "tex2jax_ignore mathjax_ignore"
        table = self.differences.to_html(classes=classes) if self.differing_count else ""
        return format_preformatted_html(self._format_summary()) + table


def validate_predictions(
    path: str | os.PathLike[str],
    newdata: Any,
    *,
    name: str | None = None,
    reader: str = "read.csv",
    na_action: str | None = None,
    tolerance: float = TOLERANCE,
    encoding: str | None = None,
    column_types: Any = None,
    max_bytes: int = MAX_BYTES,
) -> PredictionComparison:
    """Have R predict from a saved model in a child process, and compare every prediction.

    It needs ``Rscript`` and the model's packages, but not rpy2. R runs any code that the file
    contains, so use it only on files that you trust.

    Parameters
    ----------
    path : path
        A file that ``read_rds`` reads.
    newdata : table, or the path of a CSV file
        Each language reads a CSV file itself, so the comparison covers the reading too.
    name : str, optional
        The model's path in a file that contains several, such as ``"models$cart"``.
    reader : {"read.csv", "read.csv2"}
    na_action : {"omit", "pass"}, optional
        As for ``ImportedModel.predict``.
    tolerance : float
        The relative difference up to which numbers agree.
    encoding, column_types, max_bytes
        As for ``read_rds``. ``encoding`` is also that of a CSV file.

    Returns
    -------
    PredictionComparison
        Of the predicted numbers, or of both the classes and their probabilities.

    Examples
    --------
    >>> from pyitree import datasets
    >>> from rpy2.robjects import r
    >>> (path,) = r("tempfile(fileext = '.rds')")
    >>> _ = r["saveRDS"](r("rpart::rpart(Kyphosis ~ ., rpart::kyphosis)"), path)
    >>> validate_predictions(path, datasets.load("kyphosis"))
    The predictions are equal.
    R 4..., rpart 4...
    Compared 81 rows within 1e-09; the largest difference is 0.
    """
    tolerance = check_number("tolerance", tolerance, 0)
    reader = match_choice("reader", reader, [*_READERS])
    found, is_workspace = search_file(path, encoding, max_bytes)
    location, item = found[_select_name(found, name)]
    model: Any = import_models({"": (None, item)}, repr(os.fspath(path)), None, None, column_types)
    is_csv = isinstance(newdata, str | os.PathLike)
    data = _READERS[reader](newdata, encoding=encoding) if is_csv else newdata
    table = Table(data, "newdata", match_r_names=True)
    if not table.row_count:
        raise ValueError("newdata has no rows, so there are no predictions to compare.")
    predictions = _predict_by_position(model, table, na_action)
    try:
        response = session.call_r_in_child(
            "predict_saved_model",
            path=str(Path(path).absolute()),
            is_workspace=is_workspace,
            subscripts=tuple(step.subscript for step in location.get_chain()) if location else (),
            packages=_get_packages(model),
            newdata=str(Path(newdata).absolute()) if is_csv else _export_table(model, table),
            reader=reader,
            encoding=encoding or "",
            omit_rows=isinstance(model, ImportedModel) and (na_action or model.na_action) == "omit",
            levels=[*model.schema.response.levels],
        )
    except session.RCrash as crash:
        return PredictionComparison(failure=f"R crashed, with {crash}")
    except session.RError as error:
        return PredictionComparison(failure=f"R stopped with the error: {error}")
    if (r_row_count := int(response.get("row_count").to_float("nrow"))) != table.row_count:
        return PredictionComparison(
            failure=f"R read {r_row_count:,} rows from newdata, and pyitree {table.row_count:,}."
        )
    report = _compare_predictions(model, predictions, response, table.index, tolerance)
    return replace(report, versions=read_versions(response.get("versions")))


def _select_name(found: FoundObjects, name: str | None) -> str:
    if name is None and len(found) == 1:
        return next(iter(found))
    if name is None or name not in found:
        expected = "omitted" if "" in found else f"one of {format_values(found, 30)}"
        raise ValueError(f"name must be {expected}; got {name!r}.")
    return name


def _get_packages(model: Model) -> list[str]:
    if isinstance(model, ImportedModel):
        ensemble = ["ipred"] * (model.is_ensemble and model.wrapper != "ipred")
        return [model.wrapper, *ensemble, "rpart"]
    return [model.settings.dialect.name]


def _predict_by_position(model: Model, table: Table, na_action: str | None) -> list[Any]:
    """Return the numbers, or the probabilities and the classes, indexed by row position."""
    if na_action is not None and not isinstance(model, ImportedModel):
        raise ValueError(f"na_action={na_action!r} applies to a caret model, not to a plain tree.")
    options: dict[str, Any] = {} if na_action is None else {"na_action": na_action}
    frame = table.frame.reset_index(drop=True)
    types = ("prob", "class") if model.schema.response.kind == "class" else ("vector",)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".* are omitted, as in caret")  # the report says so
        return [model.predict(frame, type=type, **options) for type in types]


def _export_table(model: Model, table: Table) -> RObject:
    """Convert the model's columns, with its levels, and any others that its wrapper may want."""
    terms = [
        predictor
        for predictor in model.schema.predictors
        if all(name in table for name in get_column_names(resolve_term(predictor, table)))
    ]
    names = table.names if isinstance(model, ImportedModel) else []
    columns = export_columns(terms, map(Name, names), table)
    return to_data_frame(columns, np.arange(1, table.row_count + 1))


def _scatter_rows(values: Any, row_indices: Ints, row_count: int) -> Floats:
    """Return a matrix with one row for each row of the data; NaN where there is no prediction."""
    values = np.asarray(values, float)
    matrix = np.full((row_count, *values.shape[1:]), np.nan)
    matrix[row_indices] = values
    return matrix.reshape(row_count, -1)


def _compare_predictions(
    model: Model, predictions: list[Any], response: RObject, index: pd.Index, tolerance: float
) -> PredictionComparison:
    row_count, levels, notes = len(index), model.schema.response.levels, []
    rows, r_rows = predictions[0].index.to_numpy(), response.get("rows").to_integers("rows") - 1
    if not len(rows) and not len(r_rows):
        return PredictionComparison(failure="every row is omitted for its missing values.")
    values = _scatter_rows(predictions[0], rows, row_count)
    r_values = response.get("values").to_matrix("R's predictions", len(r_rows), values.shape[1])
    r_values = _scatter_rows(r_values, r_rows, row_count)
    differing = find_differing_rows(values, r_values, tolerance)
    columns = {"pyitree": values[:, 0], "R": r_values[:, 0]}
    if levels:
        codes, r_codes = np.full((2, row_count), -1)
        codes[rows] = predictions[1].cat.codes
        r_codes[r_rows] = np.nan_to_num(response.get("classes").to_floats("classes")) - 1
        is_different = codes != r_codes
        if isinstance(model, ImportedModel) and (model.is_ensemble or model.wrapper == "mlr3"):
            is_tie = is_different & (values[np.arange(row_count), r_codes] == values.max(axis=1))
            is_different &= ~is_tie
            if is_tie.any():
                notes.append(f"R broke ties at random, for another class in {is_tie.sum():,} rows.")
        differing = np.union1d(differing, np.flatnonzero(is_different))
        largest = np.nan_to_num(abs(values - r_values)).argmax(axis=1)[:, None]
        columns = {
            "pyitree": pd.Categorical.from_codes(codes, levels),
            "R": pd.Categorical.from_codes(r_codes, levels),
            "probability of": pd.Categorical.from_codes(largest[:, 0], levels),
            "in pyitree": np.take_along_axis(values, largest, 1)[:, 0],
            "in R": np.take_along_axis(r_values, largest, 1)[:, 0],
        }
    omitted_count = row_count - len(np.union1d(rows, r_rows))
    if omitted_count:
        notes.append(
            f'Both omit {omitted_count:,} incomplete rows; na_action="pass" compares them.'
        )
    return PredictionComparison(
        row_count=row_count - omitted_count,
        differing_count=len(differing),
        max_difference=float(np.nan_to_num(abs(values - r_values)).max()),
        differences=pd.DataFrame(columns, index).iloc[differing[:_MAX_LISTED_ROWS]],
        tolerance=tolerance,
        notes=tuple(notes),
    )
