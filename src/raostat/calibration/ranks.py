"""Conformal p-values: a sample's rank among the controls, in which every unit counts once."""

from functools import partial
from typing import Any

import numpy as np

from raostat.calibration.base import Calibration, Tails
from raostat.calibration.plans import Plan
from raostat.hypotheses.rows.count_pool import FoldPool, ProfilePool
from raostat.hypotheses.rows.pool import Pool, tested_totals
from raostat.hypotheses.rows.record_pool import RecordPool
from raostat.runtime.arrays import Array, row_blocks
from raostat.runtime.parallel import map_threads, serial_blas
from raostat.runtime.ties import tie_floor
from raostat.statistics.averaged.ratio import AveragedLikelihood
from raostat.statistics.controls.cohort import Scores

SCORED_ROWS = 1500  # at once: about as many as a fit holds


class Ranks(Calibration):
    """For a plan whose hypothesis is `LikeControls`. Samples at one total share a fit.

    A p-value is ``(1 + sum of the shares of each other unit's controls that score as high) /
    (1 + other units)``, as in hierarchical conformal prediction.
    """

    def calibrate(self, plan: Plan, seed: int) -> Tails:
        hypothesis: Any = plan.hypothesis
        with serial_blas():
            pool = _pool(hypothesis, plan.model, plan.statistic, seed)
            totals = tested_totals(hypothesis, pool.is_slow)
            distinct, places = np.unique(totals, return_inverse=True)
            parts = map_threads(partial(_at_total, pool, totals), distinct.tolist())
        found = np.empty((2, len(totals)))
        for index, (own, _) in enumerate(parts):
            found[:, places == index] = own
        tails = Tails.unfilled(found[0], found[0])
        tails.pvalue, tails.method[:] = found[1], "rank among controls"
        tails.controls = [parts[index][1] for index in places]
        tails.notes = _reach_notes(pool)
        return tails


def _pool(hypothesis: Any, model: Any, statistic: Any, seed: int) -> Pool:
    if not isinstance(statistic, AveragedLikelihood):
        return FoldPool(hypothesis, model, statistic, seed)
    kind = RecordPool if model.space.records else ProfilePool
    return kind(hypothesis.with_cases(model, statistic.guard), statistic.guard, seed)


def _at_total(pool: Pool, totals: Array, total: int) -> tuple[Array, Array]:
    """Its samples' statistics and p-values, and the controls' statistics beside the first."""
    cohort, copies = pool.at(total, pool.samples[totals == total])
    rows, places = np.unique(copies, return_inverse=True)
    scorer, controls, units = pool.fit(cohort), np.sort(pool.controls), cohort.units
    theirs, values, columns = _scored(scorer, controls, rows)
    floors = tie_floor(values, scorer.tolerance)
    sizes, hits = np.bincount(units[controls], minlength=units.max() + 1), np.zeros(len(rows))
    for block in row_blocks(len(rows), len(controls)):
        above = theirs[columns[block]] >= floors[block, None]
        above &= units[rows[block], None] != units[controls]
        hits[block] = above @ (1 / sizes[units[controls]])
    # Thirds must add up to whole units, or a p-value of exactly 0.05 could miss it.
    pvalues = (1 + hits.round(9)) / (np.count_nonzero(sizes) + (sizes[units[rows]] == 0))
    found = np.array([scorer.reported(values), pvalues])[:, places.reshape(copies.shape)]
    return np.median(found, axis=2), scorer.reported(theirs[columns[0]])


def _scored(scorer: Scores, controls: Array, rows: Array) -> tuple[Array, Array, Array]:
    """The controls in every column, shape (columns, controls); each row in its own; and which."""
    columns, places = np.unique(scorer.columns[rows], return_inverse=True)
    theirs, values = np.empty((len(columns), len(controls))), np.empty(len(rows))
    # Most rows of a large screen share one column, so their blocks need no other.
    order = np.argsort(places, kind="stable")
    for block in row_blocks(len(controls) + len(rows), 1, SCORED_ROWS):
        first = controls[block]
        own = order[max(block.start - len(controls), 0) : max(block.stop - len(controls), 0)]
        needed = np.arange(len(columns)) if len(first) else np.unique(places[own])
        found = scorer.scores(np.append(first, rows[own]), columns[needed])
        if len(first):
            theirs[:, block] = found[: len(first)].T
        values[own] = found[len(first) + np.arange(len(own)), needed.searchsorted(places[own])]
    return theirs, values, places


def _reach_notes(pool: Pool) -> tuple[str, ...]:
    units, sizes, tested = pool.cohort.units, pool.cohort.sizes, len(pool.samples)
    theirs = np.unique(units[pool.controls])
    count = len(theirs) - int(np.isin(units[pool.samples], theirs).all())
    what = "controls" if len(theirs) == len(pool.controls) else "units of controls"
    notes, least = [], 1 / (1 + count)
    if least > 0.05:
        notes.append(
            f"Too few {what}: with {count}, the p-value cannot fall below {least:.3g}, "
            "so the test cannot reject at 0.05. That takes at least 19."
        )
    elif least > 0.05 / tested:
        notes.append(
            f"With {count:,} {what} no p-value falls below {least:.3g}, so adjusting "
            f"for {tested:,} samples can leave even an extreme one short of a discovery."
        )
    if np.median(sizes[pool.samples]) > 2 * np.median(sizes[pool.controls]):
        notes.append("The controls are smaller than the sample, which was thinned to their totals.")
    return tuple(notes)
