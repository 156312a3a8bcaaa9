"""Is a sample like these controls, which vary among themselves?"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from raostat.calibration.base import Calibration, Tails
from raostat.calibration.methods import DEFAULT_DRAWS, MonteCarlo
from raostat.data.tables import Table
from raostat.hypotheses.simple import Simple
from raostat.laws.thinning import thinned
from raostat.learning.holdout import matching_rows
from raostat.learning.ordering import category_ranks
from raostat.models.base import CountModel, Model
from raostat.models.choice import choose_model
from raostat.models.simplex import Simplex
from raostat.procedures.explain import Explanation
from raostat.procedures.results import TestResult
from raostat.runtime.arrays import Array, row_blocks
from raostat.runtime.errors import InputError
from raostat.runtime.parallel import map_tasks, serial_blas
from raostat.runtime.seeds import Seed, resolve_seed, stream
from raostat.runtime.ties import count_at_least, tie_floor
from raostat.statistics.averaged import AveragedLikelihood
from raostat.statistics.base import Known, Scorer, Statistic
from raostat.statistics.choice import choose_statistic
from raostat.statistics.controls import Controls
from raostat.statistics.novelty import unlike_controls
from raostat.statistics.ordered import smoothly_unlike

LEVEL_STEP = 1.25  # totals within this ratio are compared at the smaller
SAMPLE_THINNINGS = 9


def control_test(
    observed: Any,
    controls: Any,
    *,
    within: Model | None = None,
    statistic: str | Statistic = "auto",
    method: Calibration | None = None,
    rng: Seed = None,
) -> TestResult:
    """Test that a sample is one more draw from the population of the controls.

    The p-value is ``(1 + controls at least as unusual) / (1 + controls)``, so 19 controls are
    needed to reach 0.05. The sample meets each control at the smaller of their totals, and both
    are scored by a fit that has seen neither. A control with the sample's name and counts is the
    sample itself, and is left out.

    Args:
        observed: Counts, shape (k,), or one sample per row, shape (m, k).
        controls: Counts, one control per row, with any totals.
        within: A manifold learnt from known cases directs the test at them.
        statistic: As in `one_sample_test`. A classical one is measured from the controls' mean.
        method: None, or `MonteCarlo` for the number of times in all that controls are thinned.
        rng: As in `one_sample_test`.

    Examples:
        >>> import numpy as np, raostat as rs
        >>> rng = np.random.default_rng(1)
        >>> controls = rng.multinomial(200, rng.dirichlet([20, 20, 10], 99))
        >>> rs.control_test([20, 30, 150], controls, rng=1).pvalue
        0.01
    """
    model = choose_model(within, observed, controls)
    if not isinstance(model, CountModel):
        raise InputError(
            "control_test takes its null from the controls, not from a parametric family: "
            "leave out within=, or pass a manifold learnt from samples."
        )
    if method is not None and not isinstance(method, MonteCarlo):
        raise InputError("control_test ranks the sample among the controls: leave out the method.")
    tables: Any = model.space.together(observed, controls, ("the sample", "the controls"))
    samples, others = tables
    if len(others) < 2:
        raise InputError("One control shows no variation: use two_sample_test (--versus).")
    unrestricted = statistic == "auto" and isinstance(model, Simplex)
    chosen = AveragedLikelihood() if unrestricted else choose_statistic(statistic, model)
    seed, draws = resolve_seed(rng), method.n_resamples if method else DEFAULT_DRAWS
    with serial_blas():
        ranking = _Ranking.of(model, chosen, samples, others, seed, draws)
        hits, statistics = ranking.run()
    tails = Tails.unfilled(statistics, statistics)
    pvalues = (1 + hits) / (len(others) + (ranking.selves < 0))
    tails = replace(
        tails, pvalue=pvalues.clip(max=1), method=np.full(len(hits), "rank among controls")
    )
    return TestResult.of(
        tails,
        samples,
        hypothesis=f"the sample is like the {len(others):,} controls",
        model=model,
        statistic_name=chosen.name,
        seed=seed,
        notes=(*others.notes, *_reach_notes(samples, others, ranking.selves)),
        explanation=Explanation(
            model, Simple(model.space, samples, model.nearest_null(Controls(others).centre)[None])
        ),
        simulate=ranking.control_statistics,
    )


@dataclass(frozen=True, eq=False)
class _Ranking:
    """Cross-validated ranks, as in Barber, Candès, Ramdas and Tibshirani's CV+ (2021)."""

    statistic: Statistic
    samples: Table
    controls: Table
    fits: list[tuple[CountModel, Controls]]  # each without one fold
    sample_folds: Array  # -1 for a sample that no fit has seen
    control_folds: Array
    sample_levels: Array  # the total at which each row stands
    control_levels: Array
    selves: Array  # the control that is the sample itself, or -1
    seed: int
    draws: int

    @classmethod
    def of(
        cls,
        model: Any,
        statistic: Statistic,
        samples: Table,
        controls: Table,
        seed: int,
        draws: int,
    ) -> "_Ranking":
        control_folds = np.random.default_rng(0).permutation(len(controls)) % (
            10 if len(controls) < 100 else 5
        )
        control_twins, sample_twins = model.seen(controls), model.seen(samples)
        sample_folds = np.where(sample_twins < 0, -1, sample_twins % (control_folds.max() + 1))
        as_control = matching_rows(controls, samples, category_ranks(controls))
        sample_folds = np.where(as_control < 0, sample_folds, control_folds[as_control])
        fits = []
        for fold in range(control_folds.max() + 1):
            held = np.append(
                control_twins[control_folds == fold], sample_twins[sample_folds == fold]
            )
            rest = Controls(controls.take(np.flatnonzero(control_folds != fold)))
            fits.append((model.without(held), rest))
        levels = *_levels(samples.sizes, controls.sizes), _selves(samples, controls)
        return cls(
            statistic, samples, controls, fits, sample_folds, control_folds, *levels, seed, draws
        )

    def run(self) -> tuple[Array, Array]:
        """For each sample, the controls at least as unusual, and its own statistic."""
        hits, statistics = np.zeros(len(self.samples)), np.zeros(len(self.samples))
        levels = np.union1d(self.sample_levels, self.control_levels)
        levels = levels[levels <= self.sample_levels.max()].tolist()
        for rows, found, values in map_tasks(_Ranking.at_level, self, levels):
            hits[rows] += found
            statistics[rows] = values  # the last is at the sample's own level
        return hits, statistics

    def at_level(self, level: int) -> tuple[Array, Array, Array]:
        """The meetings at one total: of rows that stand there with rows there or above."""
        rows = np.flatnonzero(self.sample_levels >= level)
        here = self.sample_levels[rows] == level
        scorers = self.scorers(level)
        scores = self.sample_scores(rows, level, scorers)
        hits = np.zeros(len(rows))
        above = self.control_levels > level
        for chosen, meets in (
            (self.control_levels == level, slice(None)),
            (above & here.any(), here),
        ):
            for fold, values in self.control_scores(chosen, level, scorers).items():
                floors = tie_floor(scores[fold, meets], scorers[fold].tolerance)
                counts = count_at_least(values.ravel(), floors)
                members = np.flatnonzero(chosen & (self.control_folds == fold))
                selves = self.selves[rows[meets]]
                if (own := np.isin(selves, members)).any():
                    places = np.searchsorted(members, selves[own])
                    counts[own] -= (values[places] >= floors[own, None]).sum(axis=1)
                hits[meets] += counts / values.shape[1]
        return rows, hits, scorers[0].reported(scores.mean(axis=0))

    def scorers(self, level: int) -> list[Scorer]:
        return [self.scorer(model, rest, level) for model, rest in self.fits]

    def scorer(self, model: CountModel, rest: Controls, size: int) -> Scorer:
        if isinstance(self.statistic, AveragedLikelihood):
            unlike = smoothly_unlike if model.space.ordered else unlike_controls
            return unlike(model, rest, size, self.statistic.guard)
        null = model.nearest_null(rest.centre)
        return self.statistic.bind(model, model.space.law(null, size), Known(null))

    def sample_scores(self, rows: Array, level: int, scorers: list[Scorer]) -> Array:
        """Shape (folds, rows). A larger sample scores the median of its thinnings."""
        repeats = SAMPLE_THINNINGS if (self.samples.sizes[rows] > level).any() else 1

        def by_every_fit(batch: Array) -> Array:
            return np.stack([scorer.evaluate(batch) for scorer in scorers], axis=1)

        rng = stream(self.seed, level)
        scores = np.median(_scores(self.samples, rows, level, repeats, by_every_fit, rng), axis=1).T
        own = self.sample_folds[rows]
        return np.where(own < 0, scores, scores[own, np.arange(len(rows))])

    def control_scores(self, chosen: Array, level: int, scorers: list[Scorer]) -> dict[int, Array]:
        """By fold, the scores of the chosen controls: shape (controls, thinnings)."""
        scores = {}
        for fold in np.unique(self.control_folds[chosen]).tolist():
            rows = np.flatnonzero(chosen & (self.control_folds == fold))
            larger = (self.controls.sizes[rows] > level).any()
            repeats = -(-self.draws // len(self.controls)) if larger else 1
            rng = stream(self.seed, level, fold, int(rows[0]))
            scores[fold] = _scores(self.controls, rows, level, repeats, scorers[fold].evaluate, rng)
        return scores

    def control_statistics(self, row: int, draws: int) -> Array:
        """The statistics of the controls that are large enough, at one sample's total."""
        level = int(self.sample_levels[row])
        scorers = self.scorers(level)
        scores = self.control_scores(self.control_levels >= level, level, scorers)
        return scorers[0].reported(np.concatenate([part.ravel() for part in scores.values()]))


def _scores(
    table: Table,
    rows: Array,
    total: int,
    repeats: int,
    evaluate: Callable[[Array], Array],
    rng: np.random.Generator,
) -> Array:
    copies = np.repeat(rows, repeats)
    blocks = row_blocks(len(copies), table.width)
    scores = np.concatenate([evaluate(thinned(table.batch(copies[b]), total, rng)) for b in blocks])
    return scores.reshape(len(rows), repeats, *scores.shape[1:])


def _selves(samples: Table, controls: Table) -> Array:
    """Equal counts alone may be a tie, so the name must be the same too."""
    found = np.full(len(samples), -1)
    places = {name: row for row, name in enumerate(controls.rows or ())}
    for row, name in enumerate(samples.rows or ()):
        if (
            name in places
            and (samples.batch(np.array([row])) == controls.batch(np.array([places[name]]))).all()
        ):
            found[row] = places[name]
    return found


def _levels(sample_sizes: Array, control_sizes: Array) -> tuple[Array, Array]:
    """Every total rounded down to a short ladder, on which a few samples' totals stand exactly."""
    sample_sizes = np.minimum(sample_sizes, control_sizes.max())
    own = set(sample_sizes.tolist())
    ladder = [0]
    for total in np.union1d(sample_sizes, control_sizes).tolist():
        if total > LEVEL_STEP * ladder[-1] or (len(own) <= 8 and total in own):
            ladder.append(total)
    rungs = np.array(ladder)
    samples, controls = (
        rungs[rungs.searchsorted(s, "right") - 1] for s in (sample_sizes, control_sizes)
    )
    return samples, controls


def _reach_notes(samples: Table, controls: Table, selves: Array) -> list[str]:
    count = len(controls) - int((selves >= 0).all())
    notes, least = [], 1 / (1 + count)
    if least > 0.05:
        notes.append(
            f"Too few controls: with {count}, the p-value cannot fall below {least:.3g}, "
            "so the test cannot reject at 0.05. That takes at least 19."
        )
    elif least > 0.05 / len(samples):
        notes.append(
            f"With {count:,} controls no p-value falls below {least:.3g}, so adjusting "
            f"for {len(samples):,} samples can leave even an extreme one short of a discovery."
        )
    if np.median(samples.sizes) > 2 * np.median(controls.sizes):
        notes.append("The controls are smaller than the sample, which was thinned to their totals.")
    return notes
