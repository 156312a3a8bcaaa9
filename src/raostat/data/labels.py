"""Matching the categories of several inputs."""

from collections import Counter
from dataclasses import replace

import numpy as np

from raostat.data.tables import Labels, Table
from raostat.runtime.arrays import Array
from raostat.runtime.errors import InputError, listed


def label_key(label: str) -> str:
    """A label without the case and spacing that people vary."""
    return " ".join(label.split()).casefold()


def positions(labels: Labels, among: Labels) -> Array:
    """Each label's index in ``among``, or -1.

    Case is ignored only where that is unambiguous: genotypes AA, Aa and aa stay apart.
    """
    exact = {label.strip(): index for index, label in enumerate(among)}
    loose = {label_key(label): index for index, label in enumerate(among)}
    uses = Counter(map(label_key, labels)) | Counter(map(label_key, among))
    found = [
        exact.get(label.strip(), loose.get(key, -1) if uses[key] == 1 else -1)
        for label, key in zip(labels, map(label_key, labels), strict=True)
    ]
    return np.array(found, dtype=np.intp)


def union(first: Labels, second: Labels) -> Labels:
    """The first labels, then those of the second that match none of them."""
    return first + tuple(
        label for label, at in zip(second, positions(second, first), strict=True) if at < 0
    )


def comparable(first: Labels | None, second: Labels | None) -> bool:
    """Whether two inputs are matched by label, not by position."""
    if first is None or second is None:
        return False
    # A data frame made from a bare array is numbered 0, 1, 2..., which names nothing.
    numbered = any(side == tuple(map(str, range(len(side)))) for side in (first, second))
    return not numbered or bool((positions(first, second) >= 0).any())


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
        return replace(table, columns=labels or table.columns)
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
