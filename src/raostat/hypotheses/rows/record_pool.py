"""A control test's pool of batches of records."""

from typing import Any

import numpy as np

from raostat.hypotheses.rows.like_controls import LikeControls
from raostat.hypotheses.rows.pool import Pool, as_controls
from raostat.runtime.seeds import stream
from raostat.statistics.controls.cohort import Cohort
from raostat.statistics.controls.record_traits import RecordTraits
from raostat.statistics.controls.unlike import Unlike

MANY_RECORDS = 20  # two samples with so many distinct rows are not equal by chance


class RecordPool(Pool):
    """A manifold keeps only the size and coordinates of each known case, so those stay whole."""

    def __init__(self, hypothesis: LikeControls, guard: bool, seed: int) -> None:
        samples, controls, cases = hypothesis.samples, hypothesis.controls, hypothesis.cases

        def is_telling(row: int) -> bool:
            return len(set(samples.hashes[samples.records.members[row]])) >= MANY_RECORDS

        as_control = as_controls(hypothesis, [*samples.contents, *controls.contents], is_telling)
        self.hypothesis, self.guard, self.new = hypothesis, guard, as_control < 0
        self.known = cases.reference.values if cases else np.empty((0, 1))
        marks: Any = [samples.contents[self.new], controls.contents, cases.copies if cases else []]
        self.order = stream(seed).permutation(np.concatenate(marks).argsort(kind="stable"))
        sizes = np.concatenate([samples.sizes[self.new], controls.sizes, self.known[:, 0]])
        known = np.arange(len(self.known))
        super().__init__(hypothesis, as_control, known, sizes.astype(np.int64), self.order)

    def fit(self, cohort: Cohort) -> Unlike:
        hypothesis, new, places = self.hypothesis, self.new, None
        samples, controls = (
            own.thinned(cohort.total) for own in (hypothesis.samples, hypothesis.controls)
        )
        unknown = np.zeros((len(self.known), controls.means.shape[1]))
        means = np.vstack([samples.means[new], controls.means, unknown])[self.order]
        if hypothesis.cases:
            parts = [samples.coordinates[new], controls.coordinates, self.known[:, 1:]]
            places = np.vstack(parts)[self.order]
        traits = RecordTraits(hypothesis.controls, cohort, means, places)
        return Unlike(cohort, traits, self.guard, hypothesis.alone)
