"""A matrix of distances as text, a row at a time, since the text is larger than the matrix."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import orjson

from raostat.display.tables import as_csv, as_json
from raostat.runtime.arrays import Array
from raostat.runtime.lines import printable


def aligned_lines(names: list[str], matrix: Array) -> Iterator[bytes]:
    """For reading, to four significant digits."""
    labels = list(map(printable, names))
    extremes = matrix.min(axis=1, where=matrix > 0, initial=1), matrix.max(axis=1)
    widths = [
        max(len(label), len(f"{low:#.4g}"), len(f"{high:#.4g}")) + 2
        for label, low, high in zip(labels, *extremes, strict=True)
    ]
    margin, cells = max(map(len, labels)), b"".join(b"%%%d.4g" % width for width in widths) + b"\n"
    yield _encoded(" " * margin + "".join(map(str.rjust, labels, widths)) + "\n")
    for label, row in zip(labels, matrix, strict=True):
        yield _encoded(label.ljust(margin)) + cells % tuple(row.tolist())


def csv_lines(names: list[str], matrix: Array) -> Iterator[bytes]:
    """With every digit."""
    yield _encoded(as_csv([["", *names]]) + "\n")
    for name, row in zip(names, matrix, strict=True):
        numbers = _listed(row)[1:-1] if np.isfinite(row).all() else ",".join(map(str, row)).encode()
        yield _encoded(as_csv([[name, ""]])) + numbers + b"\n"


def json_pieces(about: dict[str, Any], matrix: Array) -> Iterator[bytes]:
    """``about``, and the matrix under "distances"."""
    yield as_json(about).removesuffix("}").encode() + b', "distances": ['
    for index, row in enumerate(matrix):
        yield b", " * bool(index) + _listed(row)
    yield b"]}\n"


def _listed(row: Array) -> bytes:
    # Python's own repr of a float takes ten times as long.
    return orjson.dumps(np.ascontiguousarray(row), option=orjson.OPT_SERIALIZE_NUMPY)


def _encoded(text: str) -> bytes:
    return text.encode(errors="replace")
