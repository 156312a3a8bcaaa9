"""The sheet of a workbook that holds the table, as a grid."""

import csv
import datetime
import io
import re
import zipfile
import zlib
from dataclasses import replace
from typing import Any
from xml.etree import ElementTree

import numpy as np
import python_calamine as calamine

from raostat.io.grid import Grid, check_bytes, split
from raostat.runtime.errors import InputError, listed

# A workbook's cells pass through Python objects, at ten times the memory of a text file's.
MAX_SHEET_CELLS = 10_000_000
_FILLED_CELL = re.compile(rb' r="([A-Z]+)(\d+)"[^<>]*(?<!/)>\s*<(?!/)')
_BROKEN = calamine.CalamineError, zipfile.BadZipFile, zlib.error, RuntimeError, EOFError, KeyError


def read_workbook(content: bytes, name: str, sheet: str | None) -> Grid:
    """The named sheet, or the only visible one that looks like a table."""
    try:
        archive = zipfile.ZipFile(io.BytesIO(content)) if content.startswith(b"PK") else None
        check_bytes(sum(part.file_size for part in archive.infolist()) if archive else 0, name)
        book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(content))
        sheets = [s for s in book.sheets_metadata if s.typ == calamine.SheetTypeEnum.WorkSheet]
        titles = [s.name for s in sheets if s.visible == calamine.SheetVisibleEnum.Visible]
        if sheet is not None:
            titles = [s.name for s in sheets if s.name.casefold() == str(sheet).casefold()]
        if not titles:
            raise InputError(f"There is no sheet {sheet!r} in {name}: {listed(book.sheet_names)}.")
        parts, ranks = _sheet_parts(archive), dict[str, int]()
        for title in titles:
            xml = archive.read(parts[title]) if archive and parts else b""
            (far, filled), merges = _far_cell(xml), archive is None or b"mergeCell " in xml
            own = None if far else book.get_sheet_by_name(title, load_merged_cells=merges)
            rank = _promise(own.to_python(nrows=200)) if own else 2 * (filled > 3)
            if rank > max(ranks.values(), default=-1):
                chosen, cells, stray = title, own, far
                merged = own.merged_cell_ranges if own and merges else []
            ranks[title] = rank
    except (*_BROKEN, ElementTree.ParseError) as error:
        raise InputError(
            f"Cannot read {name} as a workbook ({error}). Save it as xlsx, with no password."
        ) from None
    if len(rivals := [title for title in titles if ranks[title] == ranks[chosen] > 0]) > 1:
        raise InputError(
            f"In {name}, the sheets {listed(rivals)} may each hold the table. "
            "Choose one with the `sheet` option."
        )
    place = f"sheet {chosen!r} of {name}" if len(sheets) > 1 else name
    if cells is None or np.prod(cells.end or 0) > MAX_SHEET_CELLS:
        raise InputError(
            f"The data in {place} reaches {stray or 'too far'}; the limit is "
            f"{MAX_SHEET_CELLS:,} cells. Delete stray cells, or save it as CSV."
        )
    return _grid(cells, merged, place)


def _grid(sheet: Any, merged: list[Any], name: str) -> Grid:
    rows = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    for (top, left), (bottom, _) in merged:
        for row in rows[top + 1 : bottom + 1]:
            # A merged label stands on each of its rows, but a count must not be counted twice.
            if left < len(row) and (
                type(rows[top][left]) not in (int, float) or left == sheet.start[1]
            ):
                row[left] = rows[top][left]
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(_spelt, row) for row in rows or [[]])
    grid = split(text.getvalue().replace("\0", "").encode(), ",", name)
    # Text such as 1.250 stays ambiguous unless true numbers show the mark.
    fractions = any(type(cell) is float and cell % 1 for row in rows for cell in row)
    return replace(
        grid,
        lines=np.arange(len(grid.lines)) + 1,
        lettered=True,
        decimal="." if fractions else None,
        spanning=frozenset(top for (top, left), (_, right) in merged if right > left),
    )


def _sheet_parts(archive: Any) -> dict[str, str]:
    """Where in an xlsx archive each sheet is."""
    if archive is None or "xl/workbook.xml" not in archive.namelist():
        return {}
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    targets = {link.attrib["Id"]: link.attrib["Target"].split("xl/")[-1] for link in links}
    return {
        sheet.attrib["name"]: f"xl/{targets[value]}"
        for sheet in ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind("*/{*}sheet")
        for key, value in sheet.items()
        if key.endswith("}id")
    }


def _far_cell(xml: bytes) -> tuple[str, int]:
    """The corner of a sheet that is past the limit, if it is, and how many cells came before.

    A sheet is loaded as a full block, so this must be known first. The extent that it declares
    will not do: that counts cells with only a format, and may be absent.
    """
    last = re.compile(rb' r="[A-Z]*(\d+)').match(xml, max(xml.rfind(b' r="'), 0))
    # One search shows that most sheets stop short of the first letter that could be too far.
    letter = min(MAX_SHEET_CELLS // max(int(last[1]), 1) // 26, 26) if last else 0
    if letter and not re.search(rb' r="(?:[%c-Z]|[A-Z]{2})[A-Z]' % (64 + letter), xml):
        return "", 0
    widest, columns = b"", 0
    for filled, cell in enumerate(_FILLED_CELL.finditer(xml)):
        if (len(cell[1]), cell[1]) > (len(widest), widest):
            widest = cell[1]
            columns = sum(26**at * (char - 64) for at, char in enumerate(widest[::-1]))
        if columns * int(cell[2]) > MAX_SHEET_CELLS:
            return f"cell {(widest + cell[2]).decode()}", filled
    return "", 0


def _promise(rows: list[list[Any]]) -> int:
    """2 for a sheet that looks like a table, 1 for one that looks like notes, 0 if it is empty."""
    used = [row for row in rows if any(cell != "" for cell in row)]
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
