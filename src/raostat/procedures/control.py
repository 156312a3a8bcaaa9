"""Is a sample like these controls, which vary among themselves?"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from raostat.calibration.base import Calibration, Tails
from raostat.calibration.methods import MonteCarlo
from raostat.calibration.plans import Plan
from raostat.calibration.ranks import Scores, ranked
from raostat.hypotheses.rows.like_controls import LikeControls
from raostat.hypotheses.rows.pool import Pool
from raostat.hypotheses.rows.record_pool import RecordPool
from raostat.laws.thinning import thinned
from raostat.learning.manifold import Manifold
from raostat.models.base import CountModel, Model
from raostat.models.choice import choose_model
from raostat.models.simplex import Simplex
from raostat.procedures.results.choice import explanation_of
from raostat.procedures.results.columns import ColumnsAmongControls
from raostat.procedures.results.result import TestResult
from raostat.runtime.arrays import Array
from raostat.runtime.errors import InputError
from raostat.runtime.parallel import map_threads, serial_blas
from raostat.runtime.seeds import Seed, resolve_seed, stream
from raostat.statistics.averaged.ratio import AveragedLikelihood
from raostat.statistics.base import Statistic
from raostat.statistics.choice import choose_statistic
from raostat.statistics.controls.cohort import KNOWN, Cohort
from raostat.statistics.controls.from_centre import FromCentre
from raostat.statistics.controls.unlike import Unlike
from raostat.statistics.controls.views import CountViews, commonest, log_profiles

# From the cohort at one total, its counts and that total.
Fit = Callable[[Cohort, Any, int], Scores]


def control_test(
    observed: Any,
    controls: Any,
    *,
    within: Model | None = None,
    units: Any = None,
    statistic: str | Statistic = "auto",
    method: Calibration | None = None,
    rng: Seed = None,
) -> TestResult:
    """Test that a sample is one more draw from the population of the controls.

    The p-value is ``(1 + controls at least as unusual) / (1 + controls)``, so 19 controls are
    needed to reach 0.05. What is unusual is learnt from the known cases and from the other tested
    rows, with the sample counted as a control. A sample that is itself one of the controls is
    ranked among the others.

    Args:
        observed: Counts, shape (k,), or one sample per row, shape (m, k).
        controls: Counts, one control per row, with any totals.
        within: A manifold learnt from known cases directs the test at them.
        units: The subject or batch that each row replicates. A dict or series from row name to
            unit, for all the tables; a label for each control; or a list of labels for each table,
            as ``(of observed, of controls, of the reference)``. Then 19 units are needed.
        statistic: As in `one_sample_test`. A classical one is measured from the controls' mean.
        method: Ranks need no simulation, so `MonteCarlo` changes nothing. Others are refused.
        rng: As in `one_sample_test`. It decides how larger rows are subsampled.

    Examples:
        >>> import numpy as np, raostat as rs
        >>> rng = np.random.default_rng(1)
        >>> controls = rng.multinomial(200, rng.dirichlet([20, 20, 10], 99))
        >>> rs.control_test([20, 30, 150], controls, rng=1).pvalue
        0.01
        >>> rs.control_test([20, 30, 150], controls, units=np.arange(99) // 11, rng=1).pvalue
        0.1
    """
    model = choose_model(within, observed, controls)
    if not isinstance(model, CountModel):
        raise InputError(
            "control_test takes its null from the controls, not from a parametric family: "
            "leave out within=, or pass a manifold learnt from samples."
        )
    if method is not None and not isinstance(method, MonteCarlo):
        raise InputError("control_test ranks the sample among the controls: leave out the method.")
    hypothesis = LikeControls.among(model, observed, controls, units)
    plan, seed = Plan(hypothesis, model, _chosen(statistic, model)), resolve_seed(rng)
    tails, theirs = control_tails(hypothesis, model, plan.statistic, seed)
    explain = ColumnsAmongControls if model.space.records else explanation_of
    fields = {"explanation": explain(model, hypothesis), "simulate": lambda row, _: theirs[row]}
    return TestResult.of(plan, tails, seed, **fields)


def control_tails(
    hypothesis: LikeControls, model: CountModel, statistic: Any, seed: int, alone: bool = False
) -> tuple[Tails, list[Array]]:
    """The samples' tails, and the controls' statistics beside each. See `Cohort.alone`."""
    chosen = _chosen(statistic, model)
    prepare = _learnt if isinstance(chosen, AveragedLikelihood) else _classical
    with serial_blas():
        pool, counts, fit = prepare(hypothesis, model, chosen, seed, alone)
        tails, theirs = _at_every_total(pool, counts, fit)
    return replace(tails, notes=tuple(_reach_notes(hypothesis, pool))), theirs


def _chosen(statistic: Any, model: Model) -> Statistic:
    # With no model there are still the controls to average over.
    unrestricted = statistic == "auto" and isinstance(model, Simplex)
    return AveragedLikelihood() if unrestricted else choose_statistic(statistic, model)


def _learnt(
    hypothesis: LikeControls, model: CountModel, statistic: Any, seed: int, alone: bool
) -> tuple[Pool, Any, Fit]:
    from scipy import sparse

    blind: Any = None
    if isinstance(model, Manifold):
        # A reference row that was made from a control or a sample is no known case.
        seen = np.append(model.seen(hypothesis.samples), model.seen(hypothesis.controls))
        blind = own if isinstance(own := model.without(seen), Manifold) else None
        *units, theirs = hypothesis.units
        hypothesis = replace(hypothesis, units=[*units, theirs[model.unseen(seen)]])
    elif not isinstance(model, Simplex) or not (statistic.guard or hypothesis.in_order):
        raise InputError(
            "This statistic needs reference rows to average over: pass "
            "within=learn_manifold(cases), or choose another."
        )
    if model.space.records:
        pool = RecordPool.of(hypothesis, blind, seed, alone)
        parts = hypothesis.samples, hypothesis.controls, blind
        return pool, parts, lambda own, views, _: Unlike(own.symmetric(), views, statistic.guard)
    pool = Pool.of(hypothesis, blind, seed, alone)
    merge = sparse.eye_array(len(pool.ranks), dtype=int, format="csr")
    merge = merge if hypothesis.in_order else commonest(pool.counts)
    counts, cohort = (pool.counts @ merge).sorted_indices(), pool.cohort.symmetric()
    # Tested rows are denoised with the controls even when no fit sees them, to be treated alike.
    rows = replace(cohort, alone=False).fitted()
    cases = cohort.roles[rows] == KNOWN

    def exact() -> Array:
        roots = blind.denoised.roots(cohort.places[rows[cases]])
        return roots**2 @ merge[pool.ranks]

    profiles = log_profiles(thinned(counts[rows], pool.ceiling, stream(seed, 0)), cases, exact)
    profiles = profiles[np.isin(rows, cohort.fitted())]

    def fit(cohort: Cohort, counts: Any, total: int) -> Scores:
        cohort = cohort.symmetric()
        views = CountViews(model.space, cohort, counts, profiles, total)
        return Unlike(cohort, views, statistic.guard)

    return pool, counts, fit


def _classical(
    hypothesis: LikeControls, model: CountModel, statistic: Statistic, seed: int, alone: bool
) -> tuple[Pool, Any, Fit]:
    pool = Pool.of(hypothesis, None, seed, alone)
    seen, whole = np.empty(pool.cohort.size, int), pool.counts[:, pool.ranks]
    seen[pool.samples] = model.seen(hypothesis.samples)
    seen[pool.controls] = model.seen(hypothesis.controls)
    folds = partial(FromCentre, statistic, model, seen, whole, pool.ranks, {})
    return pool, pool.counts, folds


def _at_every_total(pool: Pool, counts: Any, fit: Fit) -> tuple[Tails, list[Array]]:
    """The samples' tails, and for each the controls' statistics at its total."""
    totals = pool.totals()

    def at_total(total: int) -> tuple[Array, Array]:
        cohort, thin, copies = pool.subsampled(counts, total, pool.samples[totals == total])
        rows, places = np.unique(copies, return_inverse=True)
        *found, theirs = ranked(fit(cohort, thin, total), cohort, rows)
        return np.median([own[places.reshape(copies.shape)] for own in found], axis=2), theirs

    distinct, places = np.unique(totals, return_inverse=True)
    parts, found = map_threads(at_total, distinct.tolist()), np.empty((2, len(totals)))
    for index, (own, _) in enumerate(parts):
        found[:, places == index] = own
    tails = Tails.unfilled(found[0], found[0])
    tails.pvalue, tails.method[:] = found[1], "rank among controls"
    return tails, [parts[index][1] for index in places]


def _reach_notes(hypothesis: LikeControls, pool: Pool) -> list[str]:
    samples, controls, units = hypothesis.samples, hypothesis.controls, pool.cohort.units
    theirs = np.unique(units[pool.controls])
    count = len(theirs) - int(np.isin(units[pool.samples], theirs).all())
    what = "controls" if len(theirs) == len(controls) else "units of controls"
    notes, least = [], 1 / (1 + count)
    if least > 0.05:
        notes.append(
            f"Too few {what}: with {count}, the p-value cannot fall below {least:.3g}, "
            "so the test cannot reject at 0.05. That takes at least 19."
        )
    elif least > 0.05 / len(samples):
        notes.append(
            f"With {count:,} {what} no p-value falls below {least:.3g}, so adjusting "
            f"for {len(samples):,} samples can leave even an extreme one short of a discovery."
        )
    if np.median(samples.sizes) > 2 * np.median(controls.sizes):
        notes.append("The controls are smaller than the sample, which was thinned to their totals.")
    return notes
