"""The one way from a hypothesis, a model, a statistic and a calibration to a result."""

from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from raostat.calibration.base import Calibration, Tails
from raostat.calibration.exact import is_quick
from raostat.calibration.methods import FEWER_DRAWS, Exact
from raostat.calibration.sequential import Automatic, Sequential, choose_method
from raostat.calibration.trials import Plan, Trial, group_equal
from raostat.hypotheses.base import Hypothesis
from raostat.hypotheses.shared_totals import FINE_STEP, MOST_TOTALS, TOTAL_STEP, with_shared_totals
from raostat.hypotheses.simple import Simple
from raostat.models.base import Model
from raostat.procedures.results.columns import ColumnsExplanation
from raostat.procedures.results.explain import Explanation
from raostat.procedures.results.result import TestResult
from raostat.runtime.arrays import Array
from raostat.runtime.parallel import serial_blas
from raostat.runtime.seeds import Seed, resolve_seed
from raostat.statistics.averaged.ratio import AveragedLikelihood
from raostat.statistics.base import Statistic
from raostat.statistics.choice import choose_statistic


def run_test(
    hypothesis: Hypothesis,
    model: Model,
    statistic: Any,
    method: Any,
    rng: Seed,
    kind: "type[Test] | None" = None,
) -> TestResult:
    """Test every sample of a hypothesis. The statistic, method and seed are as users give them.

    A hypothesis with no law to draw from brings its own ``kind`` of test.
    """
    test = (kind or Test).of(hypothesis, model, choose_statistic(statistic, model))
    calibration, seed = choose_method(method), resolve_seed(rng)
    if method is None and model.costly and test.statistic.estimates and len(test.folds) == 1:
        calibration = Automatic(max_resamples=FEWER_DRAWS)
    shared, averaged = test, isinstance(test.statistic, AveragedLikelihood)
    if isinstance(calibration, Sequential) and (averaged or test.mostly_simulated()):
        thinned = with_shared_totals(hypothesis, seed, TOTAL_STEP if averaged else FINE_STEP)
        shared = replace(test, hypothesis=thinned)
    tails = shared.tails(calibration, seed)
    if shared.hypothesis is not hypothesis and not averaged:  # users may check its value
        tails.statistic = test.observed()
    return shared.result(tails, seed, hypothesis, model)


@dataclass(frozen=True, eq=False)
class Test:
    """Sample ``i`` is tested within ``models[folds[i]]``, which has not seen it."""

    __test__ = False  # for pytest
    explains_records = ColumnsExplanation

    hypothesis: Hypothesis
    statistic: Statistic
    models: list[Model]
    folds: Array

    @classmethod
    def of(cls, hypothesis: Hypothesis, model: Model, statistic: Statistic) -> "Test":
        """Samples that the model was learnt from are held out of it, a fold at a time."""
        seen = np.array(hypothesis.seen(model))
        # A baseline that every sample shares must not put them all in one fold.
        last = np.where(seen[0] >= 0, seen[0], seen.max(axis=0))
        folds = np.zeros(len(last), np.intp)
        if last.max() < 0:
            return cls(hypothesis, statistic, [model], folds)
        distinct, places = np.unique(last[last >= 0], return_inverse=True)
        # A small table cannot spare a fifth of its rows.
        folds[last >= 0] = 1 + places % (10 if len(distinct) < 100 else 5)
        models = [model.without(seen[:, folds == own].ravel()) for own in range(folds.max() + 1)]
        return cls(hypothesis, statistic, models, folds)

    @property
    def notes(self) -> tuple[str, ...]:
        """What was held out."""
        count = int(np.count_nonzero(self.folds))
        which = "A tested row matches a row" if count == 1 else f"{count:,} tested rows match rows"
        note = f"{which} of the reference; each was scored by a manifold learnt without it."
        return (note,) if count else ()

    def plan(self, index: int) -> Plan:
        """Every sample under one of the hypothesis's laws."""
        groups = group_equal(*self.hypothesis.keys(), self.folds)
        return Plan(
            groups, partial(self._trial, index), self.hypothesis.batch, self.hypothesis.effort
        )

    def tails(self, method: Calibration, seed: int) -> Tails:
        """Each sample's statistic, and the largest of its p-values."""
        # One exact test uses no BLAS, and takes little longer than setting the limit would.
        with nullcontext() if isinstance(method, Exact) else serial_blas():
            tails = method.calibrate(self.plan(0), seed)
            for index in range(1, self.hypothesis.n_laws):
                other = method.calibrate(self.plan(index), seed)
                tails.pvalue = np.maximum(tails.pvalue, other.pvalue)
        return tails

    def mostly_simulated(self) -> bool:
        """Whether this is a large screen whose middling sample has no quicker calibration."""
        if len(self.folds) <= MOST_TOTALS or not isinstance(self.hypothesis, Simple):
            return False
        sizes = self.hypothesis.samples.sizes
        trial = self._trial(0, sizes.argsort()[[len(sizes) // 2]])
        return not (trial.scorer.at_limit or is_quick(trial, np.zeros(1)))

    def observed(self) -> Array:
        """Each sample's statistic, as users see it."""
        plan, found = self.plan(0), np.empty(len(self.folds))
        with serial_blas():
            for rows in plan.groups:
                trial = plan.trial(rows)
                found[rows] = trial.scorer.reported(trial.observe(plan.fetch, rows))
        return found

    def result(self, tails: Tails, seed: int, asked: Hypothesis, model: Model) -> TestResult:
        """What users see: of the hypothesis and the model as they gave them."""
        notes = (*self.hypothesis.notes, *self.notes, *tails.notes)
        if tails.impossible.any():
            notes += asked.impossible_notes(np.flatnonzero(tails.impossible))
        explain = self.explains_records if model.space.records else Explanation
        return TestResult.of(
            tails,
            asked.samples,
            hypothesis=asked.description,
            model=model,
            statistic_name=self.statistic.name,
            seed=seed,
            notes=notes,
            explanation=explain(model, asked),
            simulate=partial(self.null_statistics, seed=seed),
        )

    def null_statistics(self, row: int, draws: int, seed: int) -> Array:
        """Those among which one sample's statistic is ranked."""
        trial = self._trial(0, np.array([row]))
        return trial.scorer.reported(np.concatenate(list(trial.simulate(draws, seed))))

    def _trial(self, index: int, rows: Array) -> Trial:
        law, baseline = self.hypothesis.law(rows, index), self.hypothesis.baseline(rows)
        return Trial.of(self.statistic, self.models[self.folds[rows[0]]], law, baseline)
