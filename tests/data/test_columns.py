"""Every container gives the same typed columns."""

import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import raostat as rs
from raostat.data.columns import as_column, as_columns

DAY = datetime.datetime(1970, 1, 3)
DATA = {
    "n": [1, None, 3],
    "x": [0.5, 2.0, None],
    "t": ["b ", None, "a"],
    "b": [True, None, False],
    "d": [DAY, None, DAY],
    "s": [datetime.timedelta(hours=12), None, datetime.timedelta(0)],
}
FORMS = {
    "dict": dict,
    "rows": lambda d: [dict(zip(d, row, strict=True)) for row in zip(*d.values(), strict=True)],
    "pandas": pd.DataFrame,
    "objects": lambda d: pd.DataFrame(d, dtype=object),
    "nullable": lambda d: pd.DataFrame(d).convert_dtypes(),
    "arrow-backed": lambda d: pa.table(d).to_pandas(types_mapper=pd.ArrowDtype),
    "polars": pl.DataFrame,
    "arrow": pa.table,
    "structured": lambda d: pd.DataFrame(d).to_records(index=False),
}


@pytest.mark.parametrize("form", FORMS)
def test_types_and_missing_values(form):
    frame = as_columns(FORMS[form](DATA), "it")
    assert (frame.names, frame.length) == (tuple(DATA), 3)
    assert [c.kind for c in frame] == ["number", "number", "text", "boolean", "time", "duration"]
    gap = np.nan
    expected = [[1, gap, 3], [0.5, 2, gap], [1, gap, 0], [1, gap, 0], [2, gap, 2], [0.5, gap, 0]]
    np.testing.assert_array_equal([column.numbers() for column in frame], expected)
    np.testing.assert_array_equal([column.missing for column in frame], np.isnan(expected))
    assert frame[2].labels() == ("b", "<NA>", "a")
    assert frame[4].labels() == ("1970-01-03", "<NA>", "1970-01-03")


@pytest.mark.parametrize(
    "series",
    [
        pd.Categorical(["high", None, "low"], ["low", "high"], ordered=True),
        pl.Series(["high", None, "low"], dtype=pl.Enum(["low", "high"])),
        pa.DictionaryArray.from_arrays([1, None, 0], ["low", "high"], ordered=True),
    ],
)
def test_a_declared_order_is_kept(series):
    column = as_column(series, "it")
    assert (column.kind, column.levels) == ("ordered", ("low", "high"))
    assert column.values.tolist() == [1, -1, 0]


@pytest.mark.parametrize(
    "data",
    [
        np.ma.masked_equal([1, -9, 3], -9),
        np.ma.masked_equal([[1.0], [-9], [3]], -9),
        [np.ma.masked_equal([value], -9) for value in (1, -9, 3)],
        np.ma.array([(1,), (-9,), (3,)], [("h", int)], mask=[(0,), (1,), (0,)]),
        [Decimal(1), pd.NA, Decimal(3)],
        pl.Series([Decimal(1), None, Decimal(3)]),
        pa.array([1, None, 3]),
    ],
)
def test_masked_is_missing(data):
    np.testing.assert_array_equal(as_columns(data, "it")[0].numbers(), [1, np.nan, 3])


def test_time_zones_agree():
    times = pd.Series(pd.to_datetime(["1970-01-02 01:00"]).tz_localize("Europe/Paris"))
    for series in (times, pl.from_pandas(times), times.tolist()):
        assert as_column(series, "it").numbers().tolist() == [1]


def test_numbers_are_not_copied():
    frame = pd.DataFrame({"x": np.arange(9, dtype=np.float32), "t": "a"})
    assert np.shares_memory(as_columns(frame, "it")[0].values, frame["x"].to_numpy())


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), "'a' appears more than once"),
        ({"a": [1], "b": [1, 2]}, "one length"),
        ({"a": pd.Series([1, 2]), "b": pd.Series([1, 2], [1, 0])}, "different indexes"),
        (pl.LazyFrame({"a": [1]}), "collect"),
        ({"a": [{}, 1]}, "column 'a'"),
    ],
)
def test_what_is_not_columns_is_refused(data, message):
    with pytest.raises(rs.InputError, match=message):
        list(as_columns(data, "it"))
