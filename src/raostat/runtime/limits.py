"""The stated limits on input, and the checks of plain numeric settings."""

from numbers import Integral, Real

from raostat.runtime.errors import InputError

MAX_ROWS = 5_000_000
MAX_CATEGORIES = 200_000
MAX_VARIABLES = 3  # on a grid of cells. More are records.
MAX_COLUMNS = 4_096  # of records, whose relations take cubic time
MAX_LABELS = 100_000  # in one column of records
MAX_CELLS = 200_000_000  # stored cells: a sparse table's zeros are free
MAX_FILE_BYTES = 300_000_000
MAX_FILE_CELLS = 40_000_000  # blank ones included
MAX_TOTAL = 10**13
MAX_DRAWS = 10**9
MAX_WORK = 10**13  # values that are simulated or enumerated, by their cost: some hours of one core
MAX_PAIRS = 900_000_000  # in a distance matrix: 30,000 rows, 7 GB


def check_shape(rows: int, columns: int, cells: int, name: str) -> None:
    """Refuse a table that is past a limit."""
    for size, limit, unit in (
        (rows, MAX_ROWS, "rows"),
        (columns, MAX_CATEGORIES, "categories"),
        (cells, MAX_CELLS, "cells"),
    ):
        if size > limit:
            raise InputError(f"There are {size:,} {unit} in {name}; the limit is {limit:,}.")


def whole_number(value: object, name: str, least: int = 1, most: int = MAX_TOTAL) -> int:
    """``value`` as an int, if it is a whole number from ``least`` to ``most``."""
    whole = isinstance(value, Integral) or (isinstance(value, float) and value.is_integer())
    if isinstance(value, bool) or not whole or not least <= int(value) <= most:  # type: ignore[call-overload]
        raise InputError(f"{name} must be a whole number from {least} to {most:,}, not {value!r}.")
    return int(value)  # type: ignore[call-overload]


def fraction(value: object, name: str) -> float:
    """``value`` as a float, if it lies strictly between 0 and 1."""
    if not isinstance(value, Real) or not 0 < float(value) < 1:
        raise InputError(f"{name} must lie between 0 and 1, not {value!r}.")
    return float(value)
