"""Conformal p-values: a sample's rank among the controls, in which every unit counts once."""

from typing import Any, Protocol

import numpy as np

from raostat.runtime.arrays import Array, row_blocks
from raostat.runtime.ties import tie_floor
from raostat.statistics.controls.cohort import Cohort

BLOCK_ROWS = 1500  # scored at once: about as many as a fit holds


class Scores(Protocol):
    """Held-out scores of a cohort's rows. Row ``i`` meets the controls in ``columns[i]``."""

    columns: Array
    tolerance: float
    reported: Any

    def scores(self, rows: Array, columns: Array) -> Array:
        """Shape (rows, columns)."""


def ranked(scorer: Scores, cohort: Cohort, rows: Array) -> tuple[Array, Array, Array]:
    """Some rows' statistics and p-values, and the controls' statistics as the first meets them.

    A p-value is ``(1 + sum of the shares of each other unit's controls that score as high) /
    (1 + other units)``, as in hierarchical conformal prediction.
    """
    controls = cohort.controls
    columns, places = np.unique(scorer.columns[rows], return_inverse=True)
    theirs, values = _scored(scorer, controls, rows, columns, places)
    floors = tie_floor(values, scorer.tolerance)
    sizes = np.bincount(cohort.units[controls], minlength=cohort.units.max() + 1)
    weights, hits = 1 / sizes[cohort.units[controls]], np.zeros(len(rows))
    for block in row_blocks(len(rows), len(controls)):
        others = cohort.units[rows[block], None] != cohort.units[controls]
        hits[block] = ((theirs[places[block]] >= floors[block, None]) & others) @ weights
    # Thirds must add up to whole units, or a p-value of exactly 0.05 could miss it.
    pvalues = (1 + hits.round(9)) / (np.count_nonzero(sizes) + (sizes[cohort.units[rows]] == 0))
    return scorer.reported(values), pvalues, scorer.reported(theirs[places[0]])


def _scored(
    scorer: Scores, controls: Array, rows: Array, columns: Array, places: Array
) -> tuple[Array, Array]:
    """The controls in every column, shape (columns, controls), and each row in its own."""
    theirs, values = np.empty((len(columns), len(controls))), np.empty(len(rows))
    order = np.argsort(places, kind="stable")
    for block in row_blocks(len(controls) + len(rows), 1, BLOCK_ROWS):
        first = controls[block]
        own = order[max(block.start - len(controls), 0) : max(block.stop - len(controls), 0)]
        needed = np.arange(len(columns)) if len(first) else np.unique(places[own])
        found = scorer.scores(np.append(first, rows[own]), columns[needed])
        if len(first):
            theirs[:, block] = found[: len(first)].T
        values[own] = found[len(first) + np.arange(len(own)), needed.searchsorted(places[own])]
    return theirs, values
