"""Polars frames, Arrow streams and R's column names."""

import datetime
import subprocess
import sys
from dataclasses import replace
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from pyitree import matlab, rpart
from pyitree.data.design import build_design, encode_predictors, select_schema_columns
from pyitree.data.table import Table
from pyitree.sklearn import ITreeRegressor


class ArrowStream:
    """A table that offers only the Arrow C stream protocol."""

    def __init__(self, data):
        self.table = pa.table(data)

    def __arrow_c_stream__(self, requested_schema=None):
        return self.table.__arrow_c_stream__(requested_schema)


@pytest.mark.parametrize("convert", [pl.DataFrame, pa.table, dict, ArrowStream])
def test_column_types_of_other_tables(convert):
    day, hour = datetime.date(2024, 1, 1), datetime.timedelta(hours=1)
    columns = {
        "y": [1.0, 2.0],
        "integer": [1, None],
        "factor": ["b", "a"],
        "logical": [None, True],
        "date": [day, None],
        "datetime": [datetime.datetime(1970, 1, 1, 2, tzinfo=datetime.UTC), None],
        "duration": [hour, None],
        "numeric": [Decimal("1.5"), None],
    }
    design = build_design("y ~ .", convert(columns))
    assert_array_equal(design.x[:, 0], [1, 2, np.nan, 19723, 7200, 3600, 1.5])
    assert_array_equal(design.x[:, 1], [np.nan, 1, 1, *[np.nan] * 4])
    assert all(term.kind == term.name for term in design.schema.predictors[1:])
    assert design.schema.predictors[4].timezone == "UTC"


def test_polars_enum_keeps_its_order_and_categorical_is_sorted():
    dtypes = {"y": pl.Int8, "c": pl.Categorical, "e": pl.Enum(["b", "a"])}
    data = pl.DataFrame({"y": [1, 2], "c": ["b", "a"], "e": ["b", "a"]}, schema=dtypes)
    predictors = build_design("y ~ .", data).schema.predictors
    assert [(term.kind, term.levels) for term in predictors] == [
        ("factor", ("a", "b")),
        ("ordered", ("b", "a")),
    ]


def test_polars_int128_and_nested_columns(base):
    data = pl.from_pandas(base).with_columns(
        big=pl.col("x").cast(pl.Int128) * 2**62, nested=pl.struct("x", "g")
    )
    for formula in ("y ~ x", "y ~ big", "y ~ . - nested"):
        assert rpart(formula, data).predict(data).tolist() == base["y"].tolist()
    with pytest.raises(TypeError, match="'nested' holds lists"):
        rpart("y ~ .", data)


@pytest.mark.parametrize("convert", [pl.from_pandas, pa.table])
def test_only_columns_in_use_are_converted(base, convert):
    table = Table(convert(base))
    build_design("y ~ g", table)
    assert table.select_read_columns().to_dict("list") == base[["y", "g"]].to_dict("list")


def test_refit_converts_only_columns_in_use(base):
    data = pl.from_pandas(base.assign(w=2.0, unused=1))
    fit = rpart("y ~ log(x) + g - k", data, weights="w")
    assert list(select_schema_columns(fit.schema, data, "w")) == ["x", "y", "k", "g", "w"]
    assert fit.xpred(4, data=data, seed=1).equals(fit.xpred(4, seed=1))


def test_arrow_stream_works_in_every_interface(base):
    expected, X = base["y"].tolist(), base[["x", "g"]]
    fit = rpart("y ~ x + g", pa.table(base).to_reader())
    assert fit.predict(ArrowStream(base)).tolist() == expected
    estimator = ITreeRegressor().fit(ArrowStream(X), expected)
    assert estimator.predict(ArrowStream(X)).tolist() == expected
    model = matlab.fitrtree(ArrowStream(base), "y ~ x")
    assert matlab.predict(model, ArrowStream(X)).tolist() == expected


@pytest.mark.parametrize("index", [pd.Index(["a", "b"], name="id"), pd.RangeIndex(5, 7)])
def test_arrow_table_keeps_its_pandas_index(index):
    table = Table(pa.table(pd.DataFrame({"x": [1, 2]}, index)))
    assert table.names == ["x"] and table.index.equals(index)


def test_polars_needs_no_pyarrow():
    script = """
import sys
sys.modules["pyarrow"] = None
import polars as pl
from pyitree import rpart

data = pl.DataFrame({"y": [0] * 20 + [10] * 20, "g": ["a"] * 20 + ["b"] * 20})
data = data.with_columns(c=pl.col("g").cast(pl.Categorical), d=pl.col("y").cast(pl.Date))
print(rpart("y ~ .", data).predict(data).tolist()[19:21])

class ArrowStream:
    __arrow_c_stream__ = data.__arrow_c_stream__
rpart("y ~ .", ArrowStream())
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.stdout == "[0.0, 10.0]\n", result.stderr
    assert result.stderr.endswith("pip install pyarrow\n")


@pytest.mark.parametrize(
    "data",
    [
        *(None, np.ones((2, 2)), pd.Series([1]), pl.Series([1]), "a.csv"),
        *(pl.LazyFrame({"y": [1]}), pa.chunked_array([[1]])),
    ],
)
def test_non_table_raises(data):
    with pytest.raises(TypeError, match="data must be"):
        build_design("y ~ .", data)


def test_new_data_may_have_the_headers_that_r_renamed(base):
    fit = rpart("y ~ log(Height..cm.)", base.rename(columns={"x": "Height..cm."}))
    assert fit.predict({"Height (cm)": [1, 40]}).tolist() == [0, 10]
    assert fit.predict({"Height (cm)": [1], "Height..cm.": [40]}).tolist() == [10]
    with pytest.raises(ValueError, match=r"each of 'Height \(cm\)', 'Height \[cm\]'"):
        fit.predict({"Height (cm)": [1], "Height [cm]": [40]})


def encode_imported_time(largest_cut, values):
    schema = build_design("y ~ x", {"y": [1], "x": [1.0]}).schema
    schema = replace(schema, predictors=(replace(schema.predictors[0], time_scale=largest_cut),))
    return encode_predictors(schema, {"x": values}, [0])[0][0].tolist()


@pytest.mark.parametrize(
    ("largest_cut", "values", "expected"),
    [
        (400, [365], 365),
        (400, pd.to_datetime(["1971-01-01"]), 365),
        (19000, pd.to_datetime(["2024-01-01 12:00"]), 19723.5),
        (1.7e9, pd.to_datetime(["2024-01-01"], utc=True), 19723 * 86400),
        (4000, pd.to_datetime(["1970-01-01 01:00"], utc=True), 3600),
    ],
)
def test_imported_time_takes_its_kind_from_new_data(largest_cut, values, expected):
    assert encode_imported_time(largest_cut, values) == [expected]


def test_imported_duration_is_never_read_in_seconds_silently():
    with pytest.warns(UserWarning, match="read in seconds.*column_types="):
        assert encode_imported_time(4000, pd.to_timedelta(["1h"])) == [3600]


def test_imported_time_of_unknown_unit_or_zone_raises():
    for largest_cut, duration in ((60, "1h"), (60, "3min"), (2000, "2D")):  # trees in minutes
        with pytest.raises(ValueError, match="column_types"):
            encode_imported_time(largest_cut, pd.to_timedelta([duration]))
    with pytest.raises(TypeError, match="tz_localize"):
        encode_imported_time(1.7e9, pd.to_datetime(["2024-01-01"]))


def test_duration_beside_a_difference_of_dates_needs_units():
    start = pd.Timestamp("2020-01-01")
    data = {"a": [start] * 2, "b": start + pd.to_timedelta([1, 9], "D"), "y": [0, 1]}
    data["limit"] = pd.to_timedelta([5, 5], "D")
    with pytest.raises(ValueError, match=r'as.numeric\(limit, units = "days"\)'):
        build_design("y ~ I(b - a > limit)", data)
    for term in ('b - a > as.numeric(limit, units = "days")', "b > a + limit"):
        design = build_design(f"y ~ I({term})", data)
        assert design.x[0].tolist() == [0, 1]
        assert encode_predictors(design.schema, data, [0])[0][0].tolist() == [0, 1]
