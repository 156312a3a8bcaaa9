"""Keeping a row from being scored by a manifold that was learnt from it."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from raostat.data.tables import Table
from raostat.runtime.arrays import Array
from raostat.runtime.errors import InputError

HELD_OUT = (
    "{:,} tested rows are in the reference table too; each was scored by a manifold learnt "
    "without it."
)


def twins(model: Any, table: Any) -> Array:
    """For each row, a reference row with the same proportions, or -1.

    Exact reference rows were not sampled, so a sample that equals one has not been seen.
    """
    reference = getattr(model, "reference", None)
    if reference is None:
        return np.full(len(table), -1)
    known, marks = _fingerprints(reference), _fingerprints(table)
    order = np.argsort(known)
    found = order[np.searchsorted(known[order], marks - 1e-13).clip(max=len(known) - 1)]
    same = np.abs(known[found] - marks) < 1e-13
    return np.where(same if same.any() and model.denoised.noisy else False, found, -1)


def deal(count: int) -> Array:
    """A fold for each of ``count`` rows. Small tables cannot spare a fifth of their rows."""
    return np.random.default_rng(0).permutation(count) % (10 if count < 100 else 5)


def without(model: Any, rows: Array) -> Any:
    """The model learnt without some reference rows (-1 is none), or any copy of them."""
    rows = rows[rows >= 0]
    if not len(rows):
        return model
    marks = _fingerprints(model.reference).round(12)
    kept = np.flatnonzero(~np.isin(marks, marks[rows]))
    if not len(kept):
        raise InputError("The reference table holds nothing but the rows that are being tested.")
    return model.relearn(kept)


def blind_models(model: Any, seen: Sequence[Array]) -> tuple[Array, list[Any], tuple[str, ...]]:
    """Each test's fold, each fold's model and a note, given the `twins` of each test's rows."""
    matches = np.array(seen)
    affected: Any = (matches >= 0).any(axis=0)
    folds = np.zeros(len(affected), np.intp)
    if not affected.any():
        return folds, [model], ()
    folds[affected] = 1 + deal(int(affected.sum()))
    models = [without(model, matches[:, folds == fold].ravel()) for fold in range(folds.max() + 1)]
    return folds, models, (HELD_OUT.format(affected.sum()),)


def _fingerprints(table: Table) -> Array:
    return table.values @ np.random.default_rng(0).random(table.width) / table.sizes
