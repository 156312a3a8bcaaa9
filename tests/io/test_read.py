import csv
import io

import numpy as np
import openpyxl
import pandas as pd
import pytest

import raostat as rs

WORDS = ["oak", "Ash", "red fir", "élm", "yew, old", "box", "fig"]


def random_cells(rng, counts, labels):
    """The table as rows of cells in a random layout, and the options that it then needs."""
    names = [f"site {chr(97 + row)}" for row in range(len(counts))]
    layout = rng.choice(["wide", "transposed", "long", "events"])
    if layout in ("long", "events"):
        cells = [[names[i], labels[j], int(n)] for (i, j), n in np.ndenumerate(counts)]
        if layout == "events":
            return [["site", "species"], *(row[:2] for row in cells for _ in range(row[2]))], {}
        halves = [[*row[:2], part] for row in cells for part in (row[2] // 2, row[2] - row[2] // 2)]
        return [["site", "species", "count"], *halves], {}
    rows, columns, body = (names, labels, counts) if layout == "wide" else (labels, names, counts.T)
    if rng.random() < 0.4:
        columns, body = [*columns, "Total"], np.column_stack([body, body.sum(axis=1)])
    if rng.random() < 0.4:
        rows, body = [*rows, "Total"], np.vstack([body, body.sum(axis=0)])
    cells = [["", *columns], *([name, *row] for name, row in zip(rows, body.tolist(), strict=True))]
    if rng.random() < 0.3:
        cells = [[*row, "wet" if at else "weather"] for at, row in enumerate(cells)]
    return cells, {"like": labels}


def save(rng, cells, path):
    if rng.random() < 0.4:
        cells = [["Tree survey"], [], *cells[:2], [], *cells[2:], [], ["Source: the field book"]]
    if rng.random() < 0.2:
        book = openpyxl.Workbook()
        for row in cells:
            book.active.append(row)
        return book.save(path)
    separator, grouping = [(",", ","), (";", "."), ("\t", " "), ("|", "")][rng.integers(4)]
    grouping, padding = grouping * rng.integers(2), " " * rng.integers(2)
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, lineterminator=rng.choice(["\n", "\r\n", "\r"]))
    for row in cells:
        writer.writerow(
            f"{c:,}".replace(",", grouping) if isinstance(c, int) else c + padding for c in row
        )
    return path.write_bytes(text.getvalue().encode(rng.choice(["utf-8", "utf-8-sig"])))


@pytest.mark.parametrize("seed", range(100))
def test_a_random_table_in_a_random_form_reads_back(seed, tmp_path):
    rng = np.random.default_rng(seed)
    labels = rng.permutation(WORDS)[: rng.integers(3, 8)].tolist()
    counts = rng.integers(1, rng.choice([20, 1500]), (rng.integers(2, 7), len(labels)))
    counts[0, 0] = 7
    cells, options = random_cells(rng, counts, labels)
    save(rng, cells, tmp_path / "table")
    table = rs.read_table(tmp_path / "table", **options)
    assert list(table.columns) == labels
    assert table.values.tolist() == counts.tolist()


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("row,a,b\nnull,0.25,0.75", [[0.25, 0.75]]),
        ("a;b\n0,25;0,75", [[0.25, 0.75]]),
        ("a,b\n25%,75%", [[0.25, 0.75]]),
        ("category,null\na,0.25\nb,0.75", [[0.25, 0.75]]),
        ("sep=;\nid;a;b\n17;1;2\n23;3;4", [[1, 2], [3, 4]]),
    ],
)
def test_everyday_forms(file, text, values):
    table = rs.read_table(file(text))
    assert (table.columns, table.values.tolist()) == (("a", "b"), values)


@pytest.mark.parametrize(
    ("text", "message", "options", "values"),
    [
        ("site,a,b\nx,1,\ny,3,4", "line 2, column 3.*`blank`", {"blank": "zero"}, [[1, 0], [3, 4]]),
        (
            "site,year,a,b\nx,2020,1,2\ny,2021,3,4",
            "column 2.*`drop`",
            {"drop": "year"},
            [[1, 2], [3, 4]],
        ),
        ("site,old,new\n,a,b\nx,1,2\ny,3,4", "`header`", {"header": "1-2"}, [[1, 2], [3, 4]]),
        ("site\ta\tb\nx\t1.250\t2.500", "`decimal`", {"decimal": ","}, [[1250, 2500]]),
        (
            "site,é,b\nx,1,2".encode("cp1252"),
            "line 1.*`encoding`",
            {"encoding": "cp1252"},
            [[1, 2]],
        ),
        ("site,a,b\nx,1,2\nx,3,4", "repeats.*`rows`", {"rows": "site"}, [[4, 6]]),
        (
            "site,a,b\nx,1,2\nTotal,9,9\ny,3,5\nz total,1,1",
            "`totals`",
            {"totals": "drop"},
            [[1, 2], [3, 5]],
        ),
    ],
)
def test_what_is_ambiguous_names_the_cell_and_the_option(file, text, message, options, values):
    with pytest.raises(rs.InputError, match=message):
        rs.read_table(file(text))
    assert rs.read_table(file(text), **options).values.tolist() == values


def test_inputs_of_different_layouts_are_read_together(file):
    sources = {
        "samples": file(
            "day,hour,n,kind\nmon,am,1,x\nmon,pm,2,x\ntue,am,3,y\ntue,pm,4,y", "long.csv"
        ),
        "reference": file(",r1,r2,r3\nPM,5,6,9\nAM,7,8,1", "transposed.csv"),
    }
    tables = rs.read_tables(
        sources, each={"samples": {"where": "kind=y"}}, rows="day", category="hour", count="n"
    )
    assert tables["samples"].values.tolist() == [[3, 4]]
    assert tables["reference"].values.tolist() == [[5, 7], [6, 8], [9, 1]]


def test_columns_by_range_and_pattern(file):
    path = file("site,n_a,x,n_b,y\ns,1,2,3,4")
    assert rs.read_table(path, columns="n_*").values.tolist() == [[1, 3]]
    assert rs.read_table(path, columns="x:y").values.tolist() == [[2, 3, 4]]


def test_measurements_and_records(file):
    path = file("plot;height\na;1,5\nb;2\na;NA\na;3")
    assert [own.tolist() for own in rs.read_measurements(path).samples] == [[1.5, 3], [2]]
    expected = pd.read_csv(path, sep=";", decimal=",")
    pd.testing.assert_frame_equal(rs.read_records(path).data, expected, check_dtype=False)


@pytest.mark.parametrize(
    "content",
    [b"", b"PK\x03\x04junk", b"PAR1junkPAR1", b"a,b\n\x00", b'a,b\n"1,2', b"a,b\n1,2,3,4\n1,2"],
)
def test_broken_files_are_refused(file, content):
    with pytest.raises(rs.InputError, match=r"t\.csv"):
        rs.read_table(file(content))
