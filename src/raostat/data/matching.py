"""Putting tables over the same categories: by label, or by position only where that is plain."""

from dataclasses import replace

import numpy as np

from raostat.data.labels import Labels, Numbered, Tallied, comparable, is_numeral, positions
from raostat.data.tables import Table
from raostat.runtime.errors import InputError, listed


def aligned(table: Table, name: str, labels: Labels | None, width: int, owner: str) -> Table:
    """``table`` over the ``width`` categories of ``owner``, in their order.

    A category that the table omits holds 0, with a note. One that ``owner`` lacks is an error,
    unless nothing was seen in it.
    """
    if table.columns == labels and table.width == width:
        return table
    if table.columns is None or labels is None or not comparable(table.columns, labels):
        if table.width != width:
            raise InputError(
                f"There are {table.width} categories in {name}, but {width} in {owner}."
            )
        if labels is None or isinstance(labels, Numbered):
            labels = table.columns or labels
        return replace(table, columns=labels)
    found = positions(table.columns, labels)
    known = found >= 0
    absent = [labels[index] for index in np.setdiff1d(np.arange(width), found)]
    strays = np.flatnonzero(~known & (np.asarray(table.values.sum(axis=0)) > 0))
    if len(strays):
        other = f", and only {owner} has {listed(absent)}" if absent else ""
        raise InputError(
            f"Categories cannot be matched: only {name} has "
            f"{listed(table.columns[index] for index in strays)}{other}."
        )
    if len(set(found[known])) < known.sum():
        raise InputError(f"Two categories of {name} differ only in surrounding space.")
    kept = table.values[:, known]
    if isinstance(kept, np.ndarray):
        values = np.zeros((len(table), width), kept.dtype)
        values[:, found[known]] = kept
    else:
        parts = (kept.data, found[known][kept.indices], kept.indptr)
        values = type(kept)(parts, shape=(len(table), width)).sorted_indices()
    notes = [f"Taken as 0 in {name}, which does not list them: {listed(absent)}."] if absent else []
    return replace(table, values=values, columns=labels).noting(*notes)


def check_matchable(first: Table, second: Table, names: tuple[str, str]) -> None:
    """Refuse two inputs whose categories could be paired in more than one way."""
    if first.width != second.width:
        return
    for own, other, (name, rival) in ((first, second, names), (second, first, names[::-1])):
        labels = own.columns
        if labels is None or isinstance(labels, Numbered):
            continue
        if comparable(labels, other.columns):
            if isinstance(other.columns, Numbered) and positions(labels, other.columns).min() < 0:
                raise InputError(
                    f"The categories of {name} are {listed(labels)}, and those of {rival} are "
                    "only numbered from 0, which may be labels or positions. Label them."
                )
        elif _is_shuffled(own, labels) and not _is_flat(other):
            raise InputError(
                f"The categories of {name} may be just in the order in which they were counted "
                f"({listed(labels)}), and {rival} has no labels. Label it, or sort them."
            )


def _is_shuffled(table: Table, labels: Labels) -> bool:
    """Whether labels are unsorted, and were either tallied or could themselves be positions."""
    numerals = all(map(is_numeral, labels))
    tallied = isinstance(labels, Tallied) or set(labels) == set(map(str, range(len(labels))))
    if numerals and not tallied and len(table) == 1 and table.is_counts:
        # A tally that was renamed, or made a dict, shows only by its order.
        steps = np.diff(table.batch(slice(1)))
        tallied = bool((steps <= 0).all() or (steps >= 0).all())
    return tallied and list(labels) != sorted(labels, key=float if numerals else str)


def _is_flat(table: Table) -> bool:
    """Whether every order of the categories gives the same table."""
    return len(table) == 1 and np.ptp(table.batch(slice(1))) == 0
