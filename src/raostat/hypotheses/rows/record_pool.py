"""The batches of a control test of records, in one pool."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from raostat.hypotheses.rows.like_controls import LikeControls
from raostat.hypotheses.rows.pool import Pool, arranged
from raostat.runtime.arrays import Array
from raostat.runtime.seeds import stream
from raostat.statistics.controls.cohort import KNOWN, TESTED, Cohort
from raostat.statistics.controls.record_views import RecordViews

MANY_ROWS = 20  # two samples with so many distinct rows are not equal by chance


@dataclass(frozen=True, eq=False)
class RecordPool(Pool):
    """Its counts are the batches' sizes."""

    @classmethod
    def of(cls, hypothesis: LikeControls, cases: Any, seed: int, alone: bool) -> Pool:
        samples, controls = hypothesis.samples, hypothesis.controls
        reference = cases.reference.values if cases else np.empty((0, 1))
        places = {key: row for row, key in enumerate(controls.contents.tolist())}
        as_control = np.array([places.get(key, -1) for key in samples.contents.tolist()])
        for row in np.flatnonzero(as_control >= 0):
            named = samples.rows and samples.rows[row] == controls.rows[as_control[row]]
            if not named and len(set(samples.hashes[samples.records.members[row]])) < MANY_ROWS:
                as_control[row] = -1
        sizes = np.concatenate([samples.sizes[as_control < 0], controls.sizes, reference[:, 0]])
        marks = np.concatenate(
            [samples.contents[as_control < 0], controls.contents, cases.marks if cases else []]
        )
        order = stream(seed).permutation(marks.argsort(kind="stable"))
        cohort, own, theirs = arranged(
            hypothesis, as_control, np.arange(len(reference)), order, alone
        )
        counts = sizes.astype(np.int64)[order, None]
        ceiling = int(np.quantile(controls.sizes, 0.5, method="higher"))
        return cls(cohort, counts, np.zeros(1), own, theirs, ceiling, seed)

    def subsampled(self, counts: Any, total: int, rows: Array) -> tuple[Cohort, Any, Array]:
        """``counts`` is the samples, the controls and the known cases, which are kept whole."""
        (samples, controls, cases), cohort = counts, self.cohort
        reference = cases.reference.values if cases else np.empty((0, 1))
        tested, known = cohort.roles == TESTED, cohort.roles == KNOWN
        means = np.zeros((cohort.size, len(controls.features.owners)))
        coordinates = np.zeros((cohort.size, reference.shape[1] - 1))
        coordinates[known] = reference[cohort.places[known], 1:]
        for own, batches in ((tested, samples), (~tested & ~known, controls)):
            if own.any():
                means[own] = batches.thinned(total).means[cohort.places[own]]
            if own.any() and known.any():
                coordinates[own] = batches.thinned(total).coordinates[cohort.places[own]]
        sizes = np.minimum(self.counts[:, 0], total)
        views = RecordViews(controls, cohort.symmetric(), means, coordinates, sizes)
        return cohort, views, rows[:, None]
