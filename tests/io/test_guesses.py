"""Each thing that the reader works out for itself, and each doubt that it refuses."""

import io
import sys

import numpy as np
import pytest

import raostat as rs

TWO = [[1, 2], [3, 4]]


def read(file, text, **options):
    return rs.read_table(file(text.replace("/", "\n")), **options)


@pytest.mark.parametrize(
    ("text", "options", "columns"),
    [
        ("3,9,4/5,2,8", {}, None),
        ("x,3,3,4/y,5,2,8", {}, None),
        ("x,3/y,5", {}, ("x", "y")),
        ("x,3,9/y,5,2", {"like": ["x", "y"]}, ("x", "y")),
        (",3,9,4/x,5,2,8", {}, ("3", "9", "4")),
        ("1,2,3,4,5/5,2,8,1,1/2,2,1,9,1", {}, ("1", "2", "3", "4", "5")),
        ("3,9,4/5,2,8", {"like": [4, 3, 9]}, ("3", "9", "4")),
        ("site,3,9,4/x,5,2,8", {}, ("3", "9", "4")),
        ("shop,2020,2021,2022/x,5,2,8", {}, ("2020", "2021", "2022")),
        ("0,1,2,more/5,2,8,1", {}, ("0", "1", "2", "more")),
        ("3,9,4/5,2,8", {"header": 1}, ("3", "9", "4")),
        ("0,1,2/5,2,8", {"header": "none"}, None),
        ("# a,b,c/1,2,9/3,4,1", {}, ("a", "b", "c")),
        ("site,old,,new/,a,b,a/x,1,2,4", {"header": "1-2"}, ("old a", "old b", "new a")),
        ("goals,count/2,5/0,9/1,3", {}, ("0", "1", "2")),
        ("count/5/9/3", {}, None),
        ("red/blue/red", {"like": ["red", "blue"]}, ("red", "blue")),
        ("colour/Red/blue/red", {}, ("Red", "blue")),
        ("colour,count,share/red,3,0.75/blue,1,0.25", {}, ("red", "blue")),
        ("l,m,n,o,p,q,r,s/1,2,3,9,1,5,2,20", {}, tuple("lmnopqrs")),
    ],
)
def test_the_categories(file, text, options, columns):
    assert read(file, text, **options).columns == columns


@pytest.mark.parametrize(
    ("text", "options", "values"),
    [
        ("site,a,b/x,1,2/site,a,b/y,3,4", {}, TWO),
        ("site,a,b/x,1,2/y,3,4/Mean,2,3", {}, TWO),
        ("site,a,b/,-,-/x,1,2/y,3,4", {}, TWO),
        ("site,a,b/Total,4,6/x,1,2/y,3,4", {}, TWO),
        ("site,plot,a,b/x,p,1,2/x,q,3,4/x,Total,4,6/y,p,9,1/y,Total,9,1", {}, [*TWO, [9, 1]]),
        ("site,a,b/x,1,2/y,3,4/All,4,6", {}, TWO),
        ("site,a,b/x,1,2/y,3,4/,4,6", {}, TWO),
        ("site,a,b/x,1,2,3/y,3,4,7", {}, TWO),
        ("site,a,b,n/x,1,2,3/y,3,4,7", {}, TWO),
        ("site,a,b/x,1,2/Total,1,2", {"totals": "keep"}, [[1, 2], [1, 2]]),
        ("site,a,b/x,1,2/z,NA,5/y,3,4", {"blank": "skip"}, TWO),
        ("site,a,b,notes/x,1,2,/y,3,4,7 lost", {}, TWO),
        ("site,plot,a,b/x,p,1,2/x,q,3,4", {}, TWO),
        ("day,a,b/1,1,2/2,3,4", {}, TWO),
        ("a,b,site/1,2,x/3,4,y", {}, TWO),
        ('site,a,b/ "x, ""1""",1,2/5" y,3,4', {}, TWO),
        ("site a b/x 1 2/y 3 4", {"separator": "space"}, TWO),
        ("site,kind,n/x,a,1/x,b,2/x,Total,3/y,a,3/y,b,4/y,Total,7", {}, TWO),
        ("site,kind,n/x,a,1/x,b,2/x total,,3/y,a,3/y,b,4", {}, TWO),
        ("site,kind,n/x,a,1/x,b,2/x,,9/y,a,3/y,b,4", {"blank": "skip"}, TWO),
        ("site,kind,n/x,a,1/x,b,2/y,a,3", {}, [[1, 2], [3, 0]]),
        ("site,tree,n/x,a,1/x,b,2/y,a,3/y,b,4", {}, TWO),
        ("p,q,n/x,a,1/x,b,2/y,a,3/y,b,4", {"like": ["a", "b"]}, TWO),
        ("site;a;b/x;1.000;2/y;3;4", {}, [[1000, 2], [3, 4]]),
        ("a,b/1.125,2.375", {}, [[1.125, 2.375]]),
        ("a;b/1,125;0,500", {}, [[1.125, 0.5]]),
        ("a,b/1e3,0.1234567890123456789", {}, [[1000, 0.1234567890123456789]]),
    ],
)
def test_the_values(file, text, options, values):
    assert read(file, text, **options).values.tolist() == values


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("0,1,2/5,2,8", {}, "name or data"),
        ("10,20,30,40/5,2,8,1", {}, "name or data"),
        ("x,3,9,4/y,5,2,8", {}, "name or data"),
        ("9,x,4/5,2,8", {}, "name or data"),
        ("a,b/1,2", {"header": "9"}, "`header` option is a line"),
        ("a,b", {}, "no rows of data"),
        ("site,a,b/x,1,2/y,3", {}, "line 3 has 2 cells"),
        ("site,a,b/x,1,-2", {}, "negative"),
        ("site,a,b/x,1,1e999", {}, "too large"),
        ("site,a,b/x,1,1e14", {}, "limit"),
        ("site,a,b/x,1,20%", {}, "percentage among"),
        ("site,a,b,c/x,1,3,<5/y,2,1,<5", {}, "not a number"),
        ("site;a;b/x;1.5;2,5", {}, "`decimal`"),
        ("site,a,a/x,1,2", {}, "repeats a name"),
        ("site,a,a/x,1,2", {"drop": "a"}, "#3 instead"),
        ("site,a,b/x,1,2/,5,4/y,1,1", {}, "no name"),
        ("name,Rank,Count/x,1,90/y,2,70", {}, "'Rank'"),
        ("site,k,a,b/x,1,5,2/y,2,3,9/z,3,4,1", {}, "counts up"),
        ("site,k,a,b/x,1.5,5,2/y,2,3,9/z,7,4,1", {}, "fractions"),
        ("k,a,b/40012,5,2/31907,3,9/50233,4,1", {}, "row numbers"),
        ("site,a,b,c/x,90,71,33/y,40,85,60/z,130,156,93", {}, "may be a total"),
        ("site,a,b/Mean,2,3/x,1,2/y,3,4", {}, "named as a total"),
        ("site,kind,n/x,a,1/x,,2", {}, "belongs nowhere"),
        ("p,q,n/x,a,1/x,b,2", {}, "`category`"),
        ("p,q,kind,n/x,x,a,1/x,y,b,2", {}, "`rows`"),
        ("site,z/x,1/y,2", {}, "`count`"),
        ("kind,z/a,1/a,2", {}, "counts or categories"),
        ("z/1/2", {}, "counts or categories"),
        ("a,b/1,2", {"drop": "a,b"}, "leave no column"),
        ("a,b/1,2", {"drop": "c"}, "names 'c'"),
        ("a,b/1,2", {"count": "a,b"}, "one column"),
        ("a,b/1,2", {"blank": "none"}, "'zero' or 'skip'"),
        ("a,b/1,2", {"colour": 1}, "no option"),
        ("a,b/1,2", {"encoding": "runic"}, "no text encoding"),
        ("a,b/1,2", {"separator": ";;"}, "one character"),
        pytest.param("a," * 300_000, {}, "300,001 columns", id="too wide"),
    ],
)
def test_refusals(file, text, options, message):
    with pytest.raises(rs.InputError, match=message):
        read(file, text, **options)


DATED = "site,date,year,a,b/x,2020-01-05,2020,1,2/y,2020-02-01,2021,3,4/z,2021-01-01,2022,5,6"


@pytest.mark.parametrize(
    ("where", "rows"),
    [
        ("site=x,Y", "xy"),
        ("site!=x", "yz"),
        ("site!=w", "xyz"),
        ("year=2021.0", "y"),
        ("year>=2021", "yz"),
        ("date<=2020-02", "xy"),
        (["year>2020", "date<2021-01-01"], "y"),
    ],
)
def test_filters(file, where, rows):
    assert read(file, DATED, where=where, rows="site", columns="a,b").rows == tuple(rows)


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("site", "such as"),
        ("site=w", "has no 'w'"),
        ("year>2030", "No row"),
        ("year>x", "number or a date"),
        ("site>2020-01", "only dates"),
    ],
)
def test_filters_that_cannot_be_met(file, where, message):
    with pytest.raises(rs.InputError, match=message):
        read(file, DATED, where=where)


def test_a_large_long_table_is_sparse(file):
    table = read(file, "site,kind,n/" + "/".join(f"s{i},k{i},{i + 1}" for i in range(1100)))
    assert table.stored.size == 1100
    assert np.array_equal(table, np.diag(np.arange(1100) + 1))


def test_standard_input_serves_two_roles(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"site,a,b\nx,1,2\ny,3,4")))
    tables = rs.read_tables({"one": "-", "two": "-"}, each={"two": {"where": "site=y"}})
    assert (tables["one"].values.tolist(), tables["two"].values.tolist()) == (TWO, TWO[1:])


def test_records_take_their_names_from_an_identifier(file):
    frame = rs.read_records(file("x,id,kind\n1,7,a\n,9,b")).data
    assert (frame.index.tolist(), frame["x"].isna().tolist()) == (["7", "9"], [False, True])


@pytest.mark.parametrize(
    ("read_as", "text", "message"),
    [
        (rs.read_measurements, "x,y\n1,2\n3,4", "`value`"),
        (rs.read_measurements, "p,q,x\na,b,1\na,c,2", "`rows`"),
        (rs.read_records, "x,x\n1,2", "repeats a name"),
        (rs.read_records, "x,kind\n1,a\n2,#REF!", "spreadsheet error"),
        (rs.read_table, b"\x1f\x8b\x08cut short", "Cannot read"),
    ],
)
def test_refusals_of_the_other_readers(file, read_as, text, message):
    with pytest.raises(rs.InputError, match=message):
        read_as(file(text))
