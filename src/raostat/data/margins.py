"""Telling totals and subtotals from data, in files and in memory."""

from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import NoReturn

import numpy as np

from raostat.data import words
from raostat.runtime.arrays import Array, dense

# A sum that holds against odds of e^7, about a thousand to one, is no coincidence.
_ODDS = 7
_STEMS = "tota", "sum", "gesamt", "mean", "average", "合", "итого"


def find_margins(
    values: Array,
    labels: Sequence[Sequence[str] | None],
    choice: str | None = None,
    refuse: Callable[[int, int, str], NoReturn] | None = None,
    known: Collection[str] = (),
) -> list[Array]:
    """Which rows are totals of other rows, and which columns of other columns.

    A total is named as one (or not named) and adds up. Either sign alone leaves a doubt, except
    that a sum of a few small numbers is taken as chance.

    Args:
        values: Non-negative numbers.
        labels: The rows' names and then the columns', or None for those that have none. With one
            entry, only the rows are searched.
        choice: "keep" everything, or "drop" the doubtful too.
        refuse: Raises the error for a doubt, given its axis, index and problem. With neither this
            nor a choice, the doubtful are data.
        known: Categories of the other inputs, which may add up by design.
    """
    margins = [np.zeros(size, bool) for size in values.shape]

    def is_dropped(axis: int, at: int, doubt: str) -> bool:
        if refuse and not choice:
            refuse(axis, at, f"{doubt}. Set the `totals` option to drop or keep")
        return choice == "drop"

    for axis, names in enumerate(labels if choice != "keep" else ()):
        lines = values[~margins[0]] if margins[0].any() else values
        margins[axis] = _totals(lines.T if axis else lines, names, partial(is_dropped, axis), known)
    return margins


def _totals(
    lines: Array,
    labels: Sequence[str] | None,
    is_dropped: Callable[[int, str], bool],
    known: Collection[str],
) -> Array:
    totals, categories = np.zeros(lines.shape[0], bool), set(known)
    for at in (len(totals) - 1, 0) if labels and len(labels) > 1 else ():
        if labels and words.END_TOTAL.match(labels[at]) and not totals.any():
            totals[at] = _is_margin(lines, at)
    while not totals.all():  # with subtotals gone, the total of the rest may show
        rest = np.flatnonzero(~totals)
        part = lines[rest] if totals.any() else lines
        runs, named, unnamed = _summed_runs(part), [], []
        for at in np.flatnonzero(runs).tolist():
            label = None if labels is None else labels[rest[at]]
            plain = label is not None and words.ANY_TOTAL.match(label)
            hinted = label is not None and (not label or words.PERHAPS_TOTAL.match(label))
            sure = runs[at] > 1 and _beyond_chance(dense(part[[at]]), len(rest))
            # The letter n and the word "all" may equal their two neighbours by chance.
            if plain or (hinted and (sure or runs[at] >= max(2, len(rest) / 3))):
                named.append(rest[at])
            elif sure and label not in categories:
                unnamed.append(rest[at])
        doubt = "equals the sum of its neighbours, so it may be a total"
        if not (found := named or [at for at in unnamed if is_dropped(at, doubt)]):
            break
        totals[found] = True
    # One search of all the names spares a match for each of them.
    text = "\n".join(labels or ()).lower()
    if labels and any(stem in text for stem in _STEMS):
        for at, label in enumerate(labels):
            if not totals[at] and label not in categories and words.ANY_TOTAL.match(label):
                totals[at] = is_dropped(at, "is named as a total, but does not add up")
    return totals


def _is_margin(lines: Array, at: int) -> bool:
    """Whether a line is the sum of all the others or, as the last of some shares, their mean."""
    sums = lines.sum(axis=1)
    pooled = at > 1 and lines.shape[1] > 1 and np.allclose(sums, sums[0], rtol=0.01, atol=0)
    return pooled or np.allclose(2 * dense(lines[[at]])[0], lines.sum(axis=0), rtol=1e-9, atol=0)


def _summed_runs(values: Array) -> Array:
    """For each row, the length of a run just before or after it that adds up to it, or 0."""
    rows, width = values.shape
    # Runs are found by the rows' sums, and confirmed by sums under unrelated weights.
    weights = np.ones(width), 1.5 + np.sin(np.arange(width) ** 1.5 + 1)
    sums, checks = np.array(weights) @ values.T
    running, checked = np.append(0, sums.cumsum()), np.append(0, checks.cumsum())
    runs, slack = np.zeros(rows, np.intp), 1e-9 * sums + 1e-13 * running[-1]
    padded = np.pad(sums, 2)
    for sign, near, far in ((1, padded[3:-1], padded[4:]), (-1, padded[1:-3], padded[:-4])):
        # Only the few rows that equal their neighbour, or reach the sum of two, need a search.
        tried = np.flatnonzero((np.abs(sums - near) <= slack) | (sums + slack >= near + far))
        edges, room = tried + (sign > 0), slack[tried]
        targets = running[edges] + sign * sums[tried]
        ends = np.minimum(np.searchsorted(running, targets - room), rows)
        adds_up = (np.abs(running[ends] - targets) <= room) & (sums[tried] > 0)
        adds_up &= np.abs(checked[ends] - checked[edges] - sign * checks[tried]) <= 3 * room
        runs[tried] = np.maximum(runs[tried], adds_up * np.abs(ends - edges))
    return runs


def _beyond_chance(cells: Array, tries: int) -> bool:
    """Whether so many, so large counts would hardly match by chance in this many tries."""
    if np.count_nonzero(cells) < 2 or (cells % 1).any():
        return False
    # Two counts near v agree with a probability of about 1 / sqrt(8 v).
    return bool(np.log1p(8 * cells).sum() / 2 > _ODDS + np.log(max(1, tries / 4)) * 1.5)
