"""Telling totals and subtotals from data."""

from collections.abc import Callable, Sequence
from typing import NoReturn

import numpy as np

from raostat.io import words
from raostat.runtime.arrays import Array, dense

# A sum that holds against odds of e^7, about a thousand to one, is no coincidence.
_ODDS = 7
_STEMS = "tota", "sum", "gesamt", "mean", "average", "合", "итого"


def find_totals(
    values: Array,
    labels: Sequence[str] | None,
    refuse: Callable[[int, str], NoReturn],
    choice: str | None,
    known: Sequence[str] = (),
) -> Array:
    """Which rows of ``values`` are totals of other rows. Transpose it for columns.

    A total is named as one (or not named) and adds up. Either sign alone is ambiguous, except
    that a sum of a few small numbers is taken as chance.

    Args:
        values: Non-negative numbers.
        labels: The rows' names, if any.
        refuse: Raises the error for a row, given the problem.
        choice: The user's answer for the ambiguous: keep, drop or None.
        known: Categories of the other inputs, which may add up by design.
    """
    totals = np.zeros(values.shape[0], bool)
    if choice == "keep":
        return totals
    advice, categories = "Set the `totals` option to drop or keep", set(known)
    while not totals.all():
        rest = np.flatnonzero(~totals)
        part = values[rest] if totals.any() else values
        runs = _summed_runs(part)
        named, unnamed = [], []
        for at in np.flatnonzero(runs).tolist():
            label = None if labels is None else labels[rest[at]]
            plain = label is not None and bool(is_total(label))
            hinted = label is not None and (not label or words.PERHAPS_TOTAL.match(label))
            sure = runs[at] > 1 and _beyond_chance(dense(part[[at]]), len(rest))
            # The letter n and the word "all" may equal their two neighbours by chance.
            if plain or (hinted and (sure or runs[at] >= max(2, len(rest) / 3))):
                named.append(rest[at])
            elif sure and label not in categories:
                unnamed.append(rest[at])
        if not named and unnamed and choice is None:
            refuse(unnamed[0], f"equals the sum of its neighbours, so it may be a total. {advice}")
        if not (named or unnamed):
            break
        totals[named or unnamed] = True
    # One search of all the names spares a match for each of them.
    text = "\n".join(labels or ()).lower()
    if labels and any(stem in text for stem in _STEMS):
        for at, label in enumerate(labels):
            if not totals[at] and label not in categories and is_total(label):
                if choice is None:
                    refuse(at, f"is named as a total, but does not add up. {advice}")
                totals[at] = True
    return totals


def is_total(label: str) -> bool:
    """Whether a label says that it is a total."""
    return bool(words.TOTAL.match(label) or words.PART_TOTAL.match(label))


def _summed_runs(values: Array) -> Array:
    """For each row, the length of a run just before or after it that adds up to it, or 0."""
    rows, width = values.shape
    # Runs are found by the rows' sums, and confirmed by sums under unrelated weights.
    weights = np.ones(width), 1.5 + np.sin(np.arange(width) ** 1.5 + 1)
    sums, checks = np.array(weights) @ values.T
    running, checked = np.append(0, sums.cumsum()), np.append(0, checks.cumsum())
    slack = 1e-9 * sums + 1e-13 * running[-1]
    runs, index = np.zeros(rows, np.intp), np.arange(rows)
    for sign, edges in ((1, index + 1), (-1, index)):
        targets = running[edges] + sign * sums
        ends = np.minimum(np.searchsorted(running, targets - slack), rows)
        adds_up = (np.abs(running[ends] - targets) <= slack) & (sums > 0)
        adds_up &= np.abs(checked[ends] - checked[edges] - sign * checks) <= 3 * slack
        runs = np.maximum(runs, adds_up * np.abs(ends - edges))
    return runs


def _beyond_chance(cells: Array, tries: int) -> bool:
    """Whether so many, so large counts would hardly match by chance in this many tries."""
    if np.count_nonzero(cells) < 2 or (cells % 1).any():
        return False
    # Two counts near v agree with a probability of about 1 / sqrt(8 v).
    return bool(np.log1p(8 * cells).sum() / 2 > _ODDS + np.log(max(1, tries / 4)) * 1.5)
