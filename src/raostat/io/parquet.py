"""Parquet as a grid whose cells keep the types that they were stored with."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from raostat.io.grid import Grid, check_bytes, check_size
from raostat.io.numbers import BLANK, NUMBER, TEXT
from raostat.runtime.errors import InputError


def read_parquet(content: bytes, name: str) -> Grid:
    """The grid, with the column names as its first row and a pandas index as its first columns."""
    try:
        file = pq.ParquetFile(pa.BufferReader(content))
        check_size(file.metadata.num_rows, len(file.schema), name)
        stored = file.read()
        check_bytes(stored.nbytes, name)
        index = (stored.schema.pandas_metadata or {}).get("index_columns", [])
        names = stored.column_names
        stored = stored.select(sorted(range(len(names)), key=lambda at: names[at] not in index))
        names = ["" if own.startswith("__index_level_") else own for own in stored.column_names]
        parts = [pa.array(names, pa.large_string())]
        parts += [_spelt(column).combine_chunks() for column in stored.columns]
    except (pa.ArrowException, OSError, ValueError) as error:
        raise InputError(f"Cannot read {name} as Parquet ({error}).") from None
    _, offsets, data = pa.concat_arrays([*parts, pa.array([" "], pa.large_string())]).buffers()
    check_bytes(len(data), name)
    rows, width = len(stored) + 1, len(names)
    edges = np.frombuffer(offsets, np.int64, rows * width + 1).astype(np.int32)
    starts, lengths = (
        np.vstack([cells[:width], cells[width:].reshape(width, rows - 1).T])
        for cells in (edges[:-1], np.diff(edges))
    )
    kinds, values = np.where(lengths, np.uint8(TEXT), BLANK), np.zeros(starts.shape)
    for at, column in enumerate(stored.columns):
        if any(
            is_a(column.type)
            for is_a in (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal)
        ):
            numbers = column.cast(pa.float64(), safe=False).to_numpy()
            kinds[1:, at] = np.where(np.isnan(numbers), BLANK, NUMBER)
            values[1:, at] = np.where(np.isnan(numbers), 0, numbers)
    layout = np.frombuffer(data, np.uint8), starts, lengths, np.full(rows, width), np.arange(rows)
    return Grid(name, *layout, stored=stored, typed=(kinds, values))


def _spelt(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """A column as the labels that name its rows, should it be asked to."""
    if pa.types.is_nested(column.type):
        return pa.chunked_array([pa.repeat(pa.scalar("[...]", pa.large_string()), len(column))])
    texts = column.cast(pa.large_string())
    if pa.types.is_timestamp(column.type):
        texts = pc.replace_substring_regex(texts, r"( 00:00:00)?(\.0+)?$", "")
    return pc.replace_substring(texts, "\0", "").fill_null("")
