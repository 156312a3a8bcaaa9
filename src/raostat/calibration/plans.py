"""What a calibration works on: all the samples of a call, grouped by their null distribution."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from raostat.calibration.trials import Trial
from raostat.hypotheses.base import Hypothesis
from raostat.models.base import Model
from raostat.runtime.arrays import Array, group_equal
from raostat.runtime.caching import cached_property
from raostat.runtime.parallel import serial_blas
from raostat.statistics.base import Statistic


@dataclass(frozen=True, eq=False)
class Plan:
    """A hypothesis, a model and a statistic. Trials are built when needed: a screen has thousands.

    Attributes:
        index: Which of the hypothesis's laws.
        blind: Models that were learnt without some of the samples.
        folds: For each sample, which of those tests it, counted from 1; 0 for the model itself.
    """

    hypothesis: Hypothesis
    model: Model
    statistic: Statistic
    index: int = 0
    blind: tuple[Model, ...] = ()
    folds: Array | None = None

    def held_out(self) -> Plan:
        """Samples that the model was learnt from are held out of it, a fold at a time."""
        seen = np.array(self.hypothesis.seen(self.model))
        # A baseline that every sample shares must not put them all in one fold.
        last = np.where(seen[0] >= 0, seen[0], seen.max(axis=0))
        if last.max() < 0:
            return self
        folds = np.zeros(len(last), np.intp)
        distinct, places = np.unique(last[last >= 0], return_inverse=True)
        # A small table cannot spare a fifth of its rows.
        folds[last >= 0] = 1 + places % (10 if len(distinct) < 100 else 5)
        left_out = (seen[:, folds == own].ravel() for own in range(1, folds.max() + 1))
        return replace(self, blind=tuple(map(self.model.without, left_out)), folds=folds)

    @property
    def notes(self) -> tuple[str, ...]:
        """What was held out."""
        count = 0 if self.folds is None else int(np.count_nonzero(self.folds))
        which = "A tested row matches a row" if count == 1 else f"{count:,} tested rows match rows"
        note = f"{which} of the reference; each was scored by a manifold learnt without it."
        return (note,) if count else ()

    @property
    def is_costly(self) -> bool:
        """Whether one sample's default draws would take over a second."""
        return self.hypothesis.costly or (self.statistic.estimates and self.model.costly)

    @cached_property
    def groups(self) -> list[Array]:
        """Indices of the samples that share each trial."""
        return group_equal(*self.hypothesis.keys(), *([] if self.folds is None else [self.folds]))

    def trial(self, rows: Array) -> Trial:
        """That of a group."""
        law = self.hypothesis.law(rows, self.index)
        model = (self.model, *self.blind)[0 if self.folds is None else self.folds[rows[0]]]
        return Trial.of(self.statistic, model, law, self.hypothesis.baseline(rows, law))

    def observed(self) -> Array:
        """Each sample's statistic, as users see it."""
        found = np.empty(len(self.hypothesis.samples))
        with serial_blas():
            for rows in self.groups:
                trial = self.trial(rows)
                found[rows] = trial.scorer.reported(trial.observe(self.hypothesis.batch, rows))
        return found

    def null_statistics(self, row: int, draws: int, seed: int) -> Array:
        """Draws of one sample's statistic under the null."""
        trial = self.trial(np.array([row]))
        return trial.scorer.reported(np.concatenate(list(trial.simulate(draws, seed))))
