"""Telling identifiers and measurements from categories, in files and in memory.

Nothing proves that a column of whole numbers is a category, so these are signs that it is not. A
column that shows them is refused until the user says which it is.
"""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from raostat.data import words
from raostat.runtime.arrays import Array

EXAMINED_ROWS, COMPARED_COLUMNS = 500, 40  # enough to tell, and quick on any table
LEAST_ROWS = 10  # for the signs that rest on how a column varies
NEAR_AN_END = 10  # columns. Further in, a name such as "age" or "year" is a word that was counted
# Standard errors by which a column must depart from what counts do: chance gives 1 in 30,000.
BEYOND_CHANCE = 4


def is_identifier(name: str, values: Array) -> bool:
    """Whether a column's name says that its numbers name the rows."""
    if words.SERIAL.match(name):
        return len(values) > 1 and (np.diff(values) == 1).mean() > 0.5
    return bool(words.IDENTIFIER.match(name))


def suspects(
    names: Sequence[str], values: Array, has_row_names: bool, least: int = 1
) -> dict[int, str] | None:
    """The columns with at ``least`` so many signs, each with a phrase that completes "since it".

    None says that every column is a category, as it takes all of them to make equal totals.
    """
    head = values[:EXAMINED_ROWS].astype(float)
    (rows, width), sizes = head.shape, head.sum(axis=1)
    if rows > 1 and np.allclose(sizes, sizes[0], rtol=1e-5):
        return None
    at, steps = np.arange(width), np.diff(head, axis=0)
    whole = (head == np.floor(head)).all(axis=0)
    monotone = np.abs(np.sign(steps).sum(axis=0)) == len(steps)
    # Among many columns and few rows, some count up by chance.
    counting = whole & (steps == 1).all(axis=0) & ((at < 3) | (rows > 8))
    by_design = counting.all() or (has_row_names and monotone.all())
    counting &= rows > 2 and not by_design
    years = whole & ((head >= 1900) & (head <= 2100)).all(axis=0)
    lone_year = years.sum() == 1 and (rows > 4 or (rows > 1 and np.median(head) < 1000))
    few_fractions = rows > 2 and (~whole).sum() < (whole & (head > 1).any(axis=0)).sum()
    named, prefixes = np.zeros(width, bool), Counter(name.partition("_")[0] for name in names)
    for own in np.flatnonzero(_near_an_end(width)).tolist():
        # Past the first, one that shares its prefix with very many, as w_no does, is one of them.
        if not own or prefixes[names[own].partition("_")[0]] < 2 * NEAR_AN_END:
            unlike = words.METADATA.match(names[own]) or words.SHARE.match(names[own])
            named[own] = bool(unlike) or is_identifier(names[own], head[:, own])
    numbered = whole[0] and not has_row_names and _numbers_rows(head, monotone)
    runs = rows > 2 * LEAST_ROWS and np.isin(steps[:, 0], (0, 1)).all() and steps[:, 0].sum() > 1
    signs = {
        "counts up by 1": counting,
        "holds years": years & lone_year,
        "has fractions among counts": ~whole & few_fractions,
        "looks like row numbers": (at == 0) & numbered,
        "is not named like a category": named,
        "numbers runs of rows": (at == 0) & runs,
    }
    if rows >= LEAST_ROWS and width > 2 and whole.all():
        # From the whole table, as a column that it is sorted by hardly varies in its first rows.
        signs |= _unlike_counts(values[:: 1 + len(values) // EXAMINED_ROWS].astype(float))
    weights = sum(signs.values()) + counting  # which chance all but never gives
    found: dict[int, str] = {}
    for sign, marked in signs.items():
        columns = np.flatnonzero(marked & (weights >= least)).tolist()
        found |= {own: sign for own in columns if own not in found}
    return found


def _numbers_rows(head: Array, monotone: Array) -> bool:
    """Whether the first column alone rises, or holds distinct, long codes of one length."""
    first = head[:, 0]
    if len(first) < 3 or len(set(first.tolist())) < len(first):
        return False
    if len(first) > 7 and monotone[0] and monotone.sum() == 1 and first[0] < first[1]:
        return True
    large = first.min() > max(999, 20 * head[:, 1:].max(initial=0))
    return bool(large and np.ptp(np.floor(np.log10(first))) == 0)


def _outside_a_total(head: Array) -> Array:
    """The columns at one end, if most of the others have the same sum in every row."""
    outside = np.zeros(head.shape[1], bool)
    for way in (1, -1):
        sums = head[:, ::way].cumsum(axis=1)
        even = np.flatnonzero((sums == sums[0]).all(axis=0) & (sums[0] > 0))
        if len(even) and even[-1] >= len(outside) // 2:
            outside[::way][even[-1] + 1 :] = True
    return outside


def _unlike_counts(head: Array) -> dict[str, Array]:
    """The signs in how whole numbers vary, for a few columns at the table's ends.

    Where the columns between show a sign too, as in some kinds of data, it tells nothing.
    """
    width, sizes = head.shape[1], head.sum(axis=1, keepdims=True)
    signs = {"is left over from columns with one total": _outside_a_total(head)}
    if np.ptp(sizes) < 0.1 * sizes.mean():  # they may be rounded percentages
        return signs
    spread = np.arange(width) % (1 + width // COMPARED_COLUMNS) == 0
    examined = np.flatnonzero(_near_an_end(width) | spread)
    found = {"varies less than counts can": _is_too_steady(head[:, examined], sizes)}
    odd, even = (np.log1p(head[:, start::2].sum(axis=1)) for start in (0, 1))
    if np.std(odd - even) < 0.75 * np.std(odd + even):  # the columns grow and shrink together
        found["does not grow with the rows' totals"] = _ignores_totals(head[:, examined], sizes)
    for sign, marked in found.items():
        ends = np.logical_and.accumulate(marked) | np.logical_and.accumulate(marked[::-1])[::-1]
        if (marked == ends).all() and 2 * ends.sum() < width:
            signs[sign] = np.isin(np.arange(width), examined[ends])
    return signs


def _near_an_end(width: int) -> Array:
    return np.minimum(np.arange(width), np.arange(width)[::-1]) < NEAR_AN_END


def _is_too_steady(columns: Array, sizes: Array) -> Array:
    """Counts vary at least as a binomial does. A flag, a grade or a year varies less."""
    least = columns.mean(axis=0) * (1 - columns.sum(axis=0) / sizes.sum())
    spread = 2 / (9 * (len(columns) - 1))  # of the cube root of a variance (Wilson and Hilferty)
    return columns.var(axis=0, ddof=1) < least * (1 - spread - BEYOND_CHANCE * spread**0.5) ** 3


def _ignores_totals(columns: Array, sizes: Array) -> Array:
    """Counts are larger where more was counted. An age is the same in both halves of the rows."""
    own, others = np.log(columns + 0.5), np.log(sizes - columns + 0.5)
    halves = np.where(others > np.median(others, axis=0), 2, -2)
    rise, expected = ((halves * (logs - logs.mean(axis=0))).mean(axis=0) for logs in (own, others))
    error = 2 * own.std(axis=0) / np.sqrt(len(own))
    # Totals must differ by a quarter, and a column be mostly over 1, for its counts to show it.
    telling = (expected > np.log(1.25)) & (np.median(columns, axis=0) > 1)
    return telling & (np.abs(rise) < 2.5 * error) & (rise + BEYOND_CHANCE * error < 0.7 * expected)
