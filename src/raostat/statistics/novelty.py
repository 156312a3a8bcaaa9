"""The averaged likelihood ratio whose null is a population of controls."""

from collections.abc import Callable

import numpy as np

from raostat.laws.thinning import thinned
from raostat.learning.alternatives import AVERAGED_ROWS, LEAST_GUARD
from raostat.learning.denoised import Denoised
from raostat.learning.manifold import Manifold
from raostat.models.base import Model, needs
from raostat.models.simplex import Simplex
from raostat.runtime.arrays import Array, normalised, safe_log
from raostat.statistics.averaged import Mixture
from raostat.statistics.base import Scorer
from raostat.statistics.controls import Controls
from raostat.statistics.divergences import power_divergence

# The guard's alternative: a misfit this many of the controls' standard deviations too large.
DEVIATIONS = 2


def unlike_controls(model: Model, controls: Controls, size: int, guard: bool) -> Scorer:
    """Compares the likelihood averaged over the reference rows with that over the controls.

    The guard, which is all there is without a manifold, is how badly the controls fit.
    """
    rows = _some_rows(controls.denoised)
    floor = 0.5 / controls.reference.sizes.sum()
    like_controls = _log_profiles(controls.denoised, rows, floor)
    weights = np.full(len(rows), 1 / len(rows))
    nearest = Mixture(like_controls.T, weights)
    own = _at_most(controls.reference.batch(rows), size)
    usual = _usual_misfits(own, like_controls)
    usual_remoteness = _remoteness(own, controls.centre)

    def misfit(counts: Array) -> Array:
        # A sample may lie in a gap among the controls, or beyond them beside a stray one.
        alone = _surprise(2 * (_saturated(counts) - nearest(counts)), usual)
        remote = _surprise(_remoteness(counts, controls.centre), usual_remoteness)
        return np.logaddexp(alone, remote) - np.log(2)

    if guard and isinstance(model, Simplex):
        return Scorer(misfit)
    # Rows that differ by more than sampling noise make each count worth less.
    dispersion = max(1.0, float(np.median(usual)) / controls.reference.width)
    denoised = needs(model, Manifold, "reference rows to average over").denoised
    like_cases = _log_profiles(denoised, _some_rows(denoised), floor)
    cases = Mixture(
        like_cases.T / dispersion, np.full(like_cases.shape[1], 1 / like_cases.shape[1])
    )
    others = Mixture(like_controls.T / dispersion, weights)

    def directed(counts: Array) -> Array:
        return cases(counts) - others(counts)

    return Scorer(guarded(directed, misfit, LEAST_GUARD) if guard else directed)


def _some_rows(denoised: Denoised) -> Array:
    return np.random.default_rng(0).permutation(len(denoised.coordinates))[:AVERAGED_ROWS]


def _log_profiles(denoised: Denoised, rows: Array, floor: float) -> Array:
    return np.log(normalised(denoised.roots(rows) ** 2 + floor)).T


def _saturated(counts: Array) -> Array:
    return np.einsum("ij,ij->i", counts, safe_log(normalised(counts)))


def _remoteness(counts: Array, centre: Array) -> Array:
    return power_divergence(counts, counts.sum(axis=1, keepdims=True) * centre, 1).sum(axis=1)


def _surprise(misfits: Array, usual: Array) -> Array:
    """The log likelihood ratio of a shift, on the cube root scale where misfits are near normal."""
    low, middle, high = np.cbrt(np.quantile(usual, [0.16, 0.5, 0.84]))
    return DEVIATIONS * ((np.cbrt(misfits) - middle) / max((high - low) / 2, 0.1) - DEVIATIONS / 2)


def _at_most(counts: Array, size: int) -> Array:
    """Controls at the sample's total, or as near as they have."""
    larger = counts.sum(axis=1) > size
    if larger.any():
        counts[larger] = thinned(counts[larger], size, np.random.default_rng(0))
    return counts


def _usual_misfits(counts: Array, log_profiles: Array) -> Array:
    """Each control's deviance from the others."""
    likelihoods = counts @ log_profiles
    if len(counts) > 1:
        np.fill_diagonal(likelihoods, -np.inf)
    top = likelihoods.max(axis=1)
    mean = np.exp((likelihoods - top[:, None]).clip(-50)).sum(axis=1) / max(len(counts) - 1, 1)
    return 2 * (_saturated(counts) - top - np.log(mean))


def guarded(
    along: Callable[[Array], Array], off: Callable[[Array], Array], weight: float
) -> Callable[[Array], Array]:
    """The average of two log likelihood ratios, with ``weight`` on the second."""
    return lambda counts: np.logaddexp(
        along(counts) + np.log1p(-weight), off(counts) + np.log(weight)
    )
