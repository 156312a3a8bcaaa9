"""Delimited text, workbooks and Parquet, each turned into a grid."""

import csv
import datetime
import io
import json
import os
import re
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from raostat.io.grid import Grid, check_size, likely_separator, split
from raostat.runtime.errors import InputError, listed
from raostat.runtime.limits import MAX_FILE_BYTES

Source = str | os.PathLike[str]

# A workbook's cells pass through Python objects, at ten times the memory of a text file's.
MAX_SHEET_CELLS = 10_000_000


def load(source: Source, encoding: str | None, sheet: str | None, separator: str | None) -> Grid:
    """The cells of a local file, or of standard input for "-"."""
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"Expected the name of a file, not a {type(source).__name__}.")
    name = "standard input" if source == "-" else os.fspath(source)
    content = _content(source, name)
    if content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return _workbook(content, name, sheet)
    if content.startswith(b"PAR1\x15") or content[:4] == content[-4:] == b"PAR1":
        return _parquet(content, name)
    try:
        content = content.decode(encoding or "utf-8-sig").removeprefix("\ufeff").encode()
    except LookupError:
        raise InputError(f"The `encoding` option names no text encoding: {encoding!r}.") from None
    except UnicodeError as error:
        line = content.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise InputError(
            f"In {name}, line {line} is not {encoding or 'UTF-8'} text. Set the `encoding` option, "
            "for example to cp1252 or utf-16, or save the file as UTF-8."
        ) from None
    return _delimited(content, name, separator)


def _content(source: Source, name: str) -> bytes:
    chunks, size = [], 0
    try:
        with sys.stdin.buffer if source == "-" else open(source, "rb") as file:
            while size <= MAX_FILE_BYTES and (chunk := file.read(2**24)):
                chunks.append(chunk)
                size += len(chunk)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read {name}: {getattr(error, 'strerror', error)}.") from None
    _check_bytes(size, name)
    return b"".join(chunks)


def _check_bytes(size: int, name: str) -> None:
    if size > MAX_FILE_BYTES:
        raise InputError(f"The data in {name} is past the limit of {MAX_FILE_BYTES:,} bytes.")


def _delimited(text: bytes, name: str, separator: str | None) -> Grid:
    if b"\r" in text:
        text = text.replace(b"\r\r\n", b"\n").replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    if (nul := text.find(b"\0")) >= 0:
        line = text.count(b"\n", 0, nul) + 1
        raise InputError(
            f"In {name}, line {line} holds a NUL character. Expected CSV, TSV, xlsx or Parquet; "
            "for UTF-16 text, set the `encoding` option."
        )
    if declared := re.match(rb'"?sep=([ -~\t])"?[,;\t]*(?=\n)', text):
        separator, text = separator or declared[1].decode(), text[declared.end() :]
    separator = separator or likely_separator(text)
    separator = {"tab": "\t", "\\t": "\t", "space": " "}.get(separator, separator)
    if len(separator.encode()) != 1 or separator in '"\n':
        raise InputError(f"The `separator` option must be one character or tab, not {separator!r}.")
    grid = split(text if text.endswith(b"\n") else text + b"\n", separator, name)
    return replace(grid, separator=separator)


def _workbook(content: bytes, name: str, sheet: str | None) -> Grid:
    import zipfile
    import zlib

    import python_calamine as calamine

    try:
        _check_workbook(zipfile.ZipFile(io.BytesIO(content)), name)
        book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(content))
        sheets = [s for s in book.sheets_metadata if s.typ == calamine.SheetTypeEnum.WorkSheet]
        titles = [s.name for s in sheets if s.visible == calamine.SheetVisibleEnum.Visible]
        if sheet is not None:
            titles = [s.name for s in sheets if s.name.casefold() == str(sheet).casefold()]
        if not titles:
            raise InputError(f"There is no sheet {sheet!r} in {name}: {listed(book.sheet_names)}.")
        ranks: dict[str, int] = {}
        for title in titles:
            cells = book.get_sheet_by_name(title, load_merged_cells=False).to_python(
                skip_empty_area=False, preserve_errors=True
            )
            if (rank := _promise(cells)) > max(ranks.values(), default=-1):
                chosen, rows = title, cells
            ranks[title] = rank
    except (
        calamine.CalamineError,
        zipfile.BadZipFile,
        zlib.error,
        RuntimeError,
        EOFError,
    ) as error:
        raise InputError(
            f"Cannot read {name} as a workbook ({error}). Save it as xlsx, with no password."
        ) from None
    rivals = [title for title in titles if ranks[title] == ranks[chosen] > 0]
    if len(rivals) > 1:
        raise InputError(
            f"In {name}, the sheets {listed(rivals)} may each hold the table. "
            "Choose one with the `sheet` option."
        )
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(_spelt, row) for row in rows or [[]])
    several = len(sheets) > 1
    place = f"sheet {chosen!r} of {name}" if several else name
    grid = split(text.getvalue().replace("\0", "").encode(), ",", place)
    # Text such as 1.250 stays ambiguous unless true numbers show the mark.
    fractions = any(type(cell) is float and cell % 1 for row in rows for cell in row)
    return replace(
        grid,
        lines=np.arange(len(grid.lines)) + 1,
        lettered=True,
        decimal="." if fractions else None,
    )


def _check_workbook(archive: Any, name: str) -> None:
    """Refuse from the sizes that the archive declares, since a sheet is loaded as a full block."""
    _check_bytes(sum(member.file_size for member in archive.infolist()), name)
    for member in archive.namelist():
        if "worksheets/" not in member:
            continue
        with archive.open(member) as file:
            extent = re.search(rb'dimension ref="(?:\w+:)?([A-Z]+)(\d+)"', file.read(4096))
        if extent:
            columns = sum(26**at * (char - 64) for at, char in enumerate(extent[1][::-1]))
            if columns * int(extent[2]) > MAX_SHEET_CELLS:
                raise InputError(
                    f"A sheet of {name} reaches cell {(extent[1] + extent[2]).decode()}; the limit "
                    f"is {MAX_SHEET_CELLS:,} cells. Delete stray cells, or save it as CSV."
                )


def _promise(rows: list[list[Any]]) -> int:
    """2 for a sheet that looks like a table, 1 for one that looks like notes, 0 if it is empty."""
    used = [row for row in rows[:200] if any(cell != "" for cell in row)]
    numbers = sum(type(cell) in (int, float) or str(cell).isdigit() for row in used for cell in row)
    return 2 if numbers > 1 or len(used) > 20 else int(bool(used))


def _spelt(cell: Any) -> Any:
    if type(cell) is float and cell.is_integer():
        return int(cell)
    if type(cell).__name__ == "CellError":
        return cell.value
    if isinstance(cell, datetime.datetime) and cell.time() == datetime.time():
        return cell.date()
    return cell


def _parquet(content: bytes, name: str) -> Grid:
    import tempfile

    import duckdb

    # DuckDB expands patterns and fetches URLs, so it sees only a copy under a name of ours.
    with tempfile.TemporaryDirectory() as folder:
        copy, text = Path(folder, "table.parquet"), Path(folder, "table.csv")
        copy.write_bytes(content)
        settings: dict[str, Any] = {
            "autoinstall_known_extensions": False,
            "memory_limit": "500MB",
            "temp_directory": folder,
            "threads": 1,
        }
        try:
            with duckdb.connect(config=settings) as database:
                table = database.read_parquet(str(copy), hive_partitioning=False)
                check_size(len(table), len(table) * len(table.columns), name)
                query = "select value from parquet_kv_metadata(?) where key = 'pandas'"
                found = database.execute(query, [str(copy)]).fetchone()
                index = json.loads(found[0]).get("index_columns", []) if found else []
                names = sorted(table.columns, key=lambda column: column not in index)
                table = table.project(", ".join('"' + n.replace('"', '""') + '"' for n in names))
                size = table.aggregate("sum(strlen(columns(*)::varchar))").fetchall()[0]
                _check_bytes(sum(filter(None, size)), name)
                table.write_csv(str(text), header=True)
        except (duckdb.Error, json.JSONDecodeError) as error:
            cause = str(error).splitlines()[0].replace(str(copy), name)
            raise InputError(f"Cannot read {name} as Parquet ({cause}).") from None
        cells = re.sub(rb"^__index_level_0__", b"", text.read_bytes().replace(b"\0", b""))
    grid = split(cells.replace(b" 00:00:00", b""), ",", name)
    return replace(grid, decimal=".", header=0, lines=np.arange(len(grid.lines)))
