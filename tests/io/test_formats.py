"""Files as other programs write them."""

import datetime
import gzip
import json
import sys

import biom
import h5py
import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest
import xlwt
from openpyxl.styles import Font
from scipy import sparse

import raostat as rs

COUNTS = [[1, 5, 9], [4, 2, 7]]
CELLS = [["site", "a", "b", "c"], ["x", *COUNTS[0]], ["y", *COUNTS[1]]]


def contents(table):
    return table.rows, table.columns, np.asarray(table).tolist()


CLEAN = ("x", "y"), ("a", "b", "c"), COUNTS


@pytest.mark.parametrize(
    ("top", "lines"),
    [
        ("# Constructed from biom file\n#OTU ID", ["11", "12", "13"]),
        ("Feature ID", ["f1", "f2", "f3"]),
        ("MutationType", ["p", "q", "r"]),
        ("Type", ["A[C>A]A", "A[C>A]C", "A[C>A]G"]),
        ("", ["1:Del:C:0", "1:Del:C:1", "2:Ins:R:0"]),
        ("ID", ["k__A|p__a", "k__A|p__b", "k__B|p__c"]),
        (
            '# Program:featureCounts; Command:"featureCounts" "-p"\n'
            "Geneid\tChr\tStart\tEnd\tStrand\tLength",
            ["g\t1;1\t5;9\t7;12\t+;+\t70", "h\t1\t20\t30\t-\t11", "i\tX\t1\t9\t-\t9"],
        ),
    ],
)
def test_a_format_that_declares_a_sample_in_each_column(file, top, lines):
    body = [f"{line}\t{x}\t{y}\n" for line, x, y in zip(lines, *COUNTS, strict=True)]
    path = file("".join([f"{top}\tx\ty\n", *body]))
    labels = tuple(line.split("\t")[0] for line in lines)
    assert contents(rs.read_table(path)) == (("x", "y"), labels, COUNTS)
    assert rs.read_table(path, transpose=False).rows == labels
    assert np.asarray(rs.read_table(path, drop="x")).tolist() == COUNTS[1]


def test_only_the_finest_rank_is_kept(file):
    text = """#mpa_v4\nclade_name,NCBI_tax_id,x,y\nUNCLASSIFIED,-1,10,0\nk__B,2,90,100
    k__B|g__a,2|1,60,100\nk__B|g__b,2|2,30,0\nk__B|g__a|s__c,2|1|3,20,75
    k__B|g__a|s__d,2|1|4,40,25\nk__B|g__a|s__d|t__e,2|1|4|,40,20"""
    table = rs.read_table(file(text.replace(",", "\t")))
    assert table.values.tolist() == [[10, 30, 20, 40], [0, 0, 75, 25]]
    text = "# Pathway,x_Abundance,y_Abundance\nP1,5,6\nP1|g__a.s__b,4,1\nP2,1,2"
    assert rs.read_table(file(text.replace(",", "\t"))).values.tolist() == [[5, 1], [6, 2]]


@pytest.mark.parametrize(
    "text", ["gene,x,y\na,1,4\nb,5,2\nc,9,7", ",Sample1,Sample2\na,1,4\nb,5,2\nc,9,7"]
)
def test_a_layout_in_doubt_asks_for_the_flag(file, text):
    with pytest.raises(rs.InputError, match="`transpose`"):
        rs.read_table(file(text))
    for options in ({"transpose": True}, {"like": ["a", "b", "c"]}):
        assert rs.read_table(file(text), **options).values.tolist() == COUNTS
    for options in ({"transpose": False}, {"rows": "#1"}):
        assert rs.read_table(file(text), **options).values.T.tolist() == COUNTS


@pytest.mark.parametrize(
    "content",
    [
        '"a" "b" "c"\n"x" 1 5 9\n"y" 4 2 7\n',
        "a b c\nx 1 5 9\ny 4 2 7\n",
        "a\tb\tc\nx\t1\t5\t9\ny\t4\t2\t7\n",
        '"site" "a" "b" "c"\n"x" 1 5 9\n"y" 4 2 7\n',
        '"site" "kind" "n"\n"1" "x" "a" 1\n"2" "x" "b" 5\n"3" "x" "c" 9\n"4" "y" "a" 4\n'
        '"5" "y" "b" 2\n"7" "y" "c" 7\n',
        "label\tGroup\tnumOtus\ta\tb\tc\n0.03\tx\t3\t1\t5\t9\n0.03\ty\t3\t4\t2\t7\n",
        gzip.compress(b"site,a,b,c\nx,1,5,9\ny,4,2,7", mtime=0),
    ],
)
def test_r_mothur_and_gzip(file, content):
    assert contents(rs.read_table(file(content))) == CLEAN


def test_unpacking_stops_at_the_limit(file, monkeypatch):
    for module in ("sources", "grid"):
        monkeypatch.setattr(f"raostat.io.{module}.MAX_FILE_BYTES", 1000)
    with pytest.raises(rs.InputError, match="limit of 1,000 bytes"):
        rs.read_table(file(gzip.compress(b"1,2\n" * 10_000)))


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, (cells, *changes) in sheets.items():
        sheet = book.create_sheet(title)
        for row in cells:
            sheet.append(row)
        for change in changes:
            sheet.merge_cells(change) if isinstance(change, str) else change(sheet)
    book.save(path / "t.xlsx")
    return path / "t.xlsx"


def stray(sheet):
    sheet["Z1048576"] = "x"


def bold(sheet):
    sheet["Z1048576"].font = Font(bold=True)


def test_only_a_far_value_on_the_chosen_sheet_is_refused(tmp_path):
    assert contents(rs.read_table(workbook(tmp_path, data=(CELLS, bold)))) == CLEAN
    path = workbook(tmp_path, notes=([["Read me"]], stray), data=(CELLS,))
    assert contents(rs.read_table(path)) == CLEAN
    path = workbook(tmp_path, old=(CELLS, stray), data=(CELLS,))
    assert contents(rs.read_table(path, sheet="Data")) == CLEAN
    for sheet, message in (("old", "'old'.*Z1048576"), (None, "`sheet`"), ("new", "no sheet")):
        with pytest.raises(rs.InputError, match=message):
            rs.read_table(path, sheet=sheet)


def test_merged_cells(tmp_path):
    cells = [["Survey"], ["site", "old", None, "new"], [None, "a", "b", "a"], *CELLS[1:]]
    table = rs.read_table(workbook(tmp_path, s=(cells, "A1:D1", "A2:A3", "B2:C2")))
    assert contents(table) == (("x", "y"), ("old a", "old b", "new a"), COUNTS)
    cells = [["year", "kind", "n"], [2020, "a", 1], [None, "b", 5], [2021, "a", 4], [None, "b", 2]]
    table = rs.read_table(workbook(tmp_path, s=(cells, "A2:A3", "A4:A5")))
    assert contents(table) == (("2020", "2021"), ("a", "b"), [[1, 5], [4, 2]])
    with pytest.raises(rs.InputError, match=r"cell B3.*blank"):
        rs.read_table(workbook(tmp_path, s=(CELLS, "B2:B3")))


def test_dates_and_errors_in_a_sheet(tmp_path):
    cells = [["day", "a", "b"], [datetime.datetime(2020, 1, 2), 1, "#DIV/0!"], ["y", 3, 4]]
    path = workbook(tmp_path, s=(cells,))
    with pytest.raises(rs.InputError, match=r"cell C2.*DIV/0"):
        rs.read_table(path, blank="zero")
    assert rs.read_table(path, columns="a").rows == ("2020-01-02", "y")


def test_xls(tmp_path):
    book = xlwt.Workbook()
    sheet = book.add_sheet("s")
    for (row, column), cell in np.ndenumerate(np.array(CELLS, dtype=object)):
        sheet.write(row, column, cell)
    book.save(tmp_path / "t.xls")
    assert contents(rs.read_table(tmp_path / "t.xls")) == CLEAN


@pytest.mark.parametrize("rows", [("007", "07"), ("a 00:00:00", 'b""'), ("NA", "# 1.0")])
def test_parquet_keeps_names_and_labels(tmp_path, rows):
    data = {"AA": [1, 4], "aa": [5.0, 2.0], "Aa": [9, 7]}
    pl.DataFrame({"site": rows, **data, "tags": [["p"], []]}).write_parquet(tmp_path / "polars")
    pd.DataFrame(data, rows).to_parquet(tmp_path / "pandas")
    for name in ("polars", "pandas"):
        assert contents(rs.read_table(tmp_path / name)) == (rows, tuple(data), COUNTS)


def test_parquet_keeps_types(tmp_path):
    frame = pd.DataFrame(
        {
            "code": ["007", "07", "7"],
            "x": [0.1 + 0.2, np.nan, 1.25],
            "when": pd.to_datetime(["2020-01-01", "2020-01-02", "2020-01-02"]),
            "kind": pd.Categorical(["b", "a", "a"], ["b", "a"], ordered=True),
            "flag": [True, False, True],
        }
    )
    frame.to_parquet(path := tmp_path / "t")
    pd.testing.assert_frame_equal(rs.read_records(path, rows="none").data, frame)
    found = rs.read_measurements(path, value="x", rows="when")
    assert found.rows == ("2020-01-01", "2020-01-02")
    assert [own.tolist() for own in found.samples] == [[0.1 + 0.2], [1.25]]


@pytest.mark.parametrize("version", ["json", "hdf5"])
def test_biom(tmp_path, file, version):
    source, path = biom.Table(np.transpose(COUNTS), [*"abc"], [*"xy"]), tmp_path / "t.biom"
    if version == "json":
        path.write_text(source.to_json("a test"))
    else:
        with h5py.File(path, "w") as target:
            source.to_hdf5(target, "a test")
    assert contents(rs.read_table(path)) == CLEAN
    both = rs.read_tables({"one": path, "two": file("site,z,a,b,c\nx,1,2,3,4")}, drop="z")
    assert both["two"].columns == both["one"].columns
    for read, options in ((rs.read_table, {"where": "a=1"}), (rs.read_records, {})):
        with pytest.raises(rs.InputError, match="BIOM table"):
            read(path, **options)
    with pytest.raises(rs.InputError, match="as a BIOM table"):
        rs.read_table(file(json.dumps({"a": 1})))


@pytest.mark.parametrize(
    ("content", "module", "extra"),
    [(b"PAR1..PAR1", "raostat.io.parquet", "parquet"), (b"\x89HDF", "biom", "biom")],
)
def test_a_missing_extra_is_named(file, monkeypatch, content, module, extra):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(rs.InputError, match=rf"raostat\[{extra}\]"):
        rs.read_table(file(content))


def test_what_has_the_fields_of_an_anndata():
    class Annotated:
        X, isbacked = sparse.csr_matrix(np.float32(COUNTS)), False
        obs_names, var_names = pd.Index([*"xy"]), pd.Index([*"abc"])

    result = rs.one_sample_test(Annotated(), {"c": 0.6, "b": 1 / 3, "a": 1 / 15})
    assert tuple(result.samples) == ("x", "y")
    assert result.pvalue[0] == pytest.approx(1)
