"""Telling a file's format from its first bytes, and loading it."""

import gzip
import io
import os
import re
import sys
import zlib
from dataclasses import replace

from raostat.data.labels import as_labels
from raostat.data.tables import Table
from raostat.io.grid import Grid, check_bytes, likely_separator, split
from raostat.io.options import FileOptions
from raostat.runtime.errors import InputError
from raostat.runtime.limits import MAX_FILE_BYTES

Source = str | os.PathLike[str]


def load_lines(source: Source, options: FileOptions) -> Grid:
    """As `load`, for a file that must have a line for each individual or sample."""
    if isinstance(grid := load(source, options), Table):
        raise InputError(f"{source} is a BIOM table of counts, not a file of lines and columns.")
    return grid


def load(source: Source, options: FileOptions) -> Grid | Table:
    """The cells of a local file, or of standard input for "-".

    A BIOM file is already a table, whose one note is the file's name.
    """
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"Expected the name of a file, not a {type(source).__name__}.")
    name = "standard input" if source == "-" else os.fspath(source)
    content = _content(source, name)
    if content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        from raostat.io.workbooks import read_workbook

        return read_workbook(content, name, options.get("sheet"))
    try:
        if content.startswith(b"PAR1\x15") or content[:4] == content[-4:] == b"PAR1":
            extra = "parquet"
            from raostat.io.parquet import read_parquet

            return read_parquet(content, name)
        if re.match(rb'\x89HDF|\s*\{\s*"', content):
            extra = "biom"
            return _biom(content, name)
    except ImportError:
        raise InputError(f"To read {name}, run: pip install 'raostat[{extra}]'") from None
    encoding = options.get("encoding")
    try:
        if encoding or not content.isascii():
            content = content.decode(encoding or "utf-8").removeprefix("\ufeff").encode()
    except LookupError:
        raise InputError(f"The `encoding` option names no text encoding: {encoding!r}.") from None
    except UnicodeError as error:
        line = content.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise InputError(
            f"In {name}, line {line} is not {encoding or 'UTF-8'} text. Set the `encoding` option, "
            "for example to cp1252 or utf-16, or save the file as UTF-8."
        ) from None
    return _delimited(content, name, options.get("separator"))


def _content(source: Source, name: str) -> bytes:
    try:
        # Room is made for all that is asked for, so the limit is asked only of a pipe.
        size = os.path.getsize(source) if source != "-" and os.path.isfile(source) else 0
        with sys.stdin.buffer if source == "-" else open(source, "rb") as file:
            content = file.read(min(size or MAX_FILE_BYTES, MAX_FILE_BYTES) + 1)
        if content.startswith(b"\x1f\x8b"):
            content = gzip.GzipFile(fileobj=io.BytesIO(content)).read(MAX_FILE_BYTES + 1)
    except (OSError, ValueError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"Cannot read {name}: {cause}.") from None
    check_bytes(len(content), name)
    return content


def _delimited(text: bytes, name: str, separator: str | None) -> Grid:
    if b"\r" in text:
        text = text.replace(b"\r\r\n", b"\n").replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    if (nul := text.find(b"\0")) >= 0:
        line = text.count(b"\n", 0, nul) + 1
        raise InputError(
            f"In {name}, line {line} holds a NUL character. Expected a table; "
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


def _biom(content: bytes, name: str) -> Table:
    import json

    import biom
    import h5py
    from scipy.sparse import csr_array

    try:
        if content.startswith(b"\x89HDF"):
            found = biom.Table.from_hdf5(h5py.File(io.BytesIO(content)))
        else:
            found = biom.Table.from_json(json.loads(content))
    except (OSError, ValueError, LookupError, TypeError, biom.exception.BiomException) as error:
        raise InputError(f"Cannot read {name} as a BIOM table ({error}).") from None
    rows, columns = (as_labels(found.ids(axis)) for axis in ("sample", "observation"))
    return Table(
        csr_array(found.matrix_data.T), rows, columns, single=len(rows) == 1, notes=(name,)
    )
