"""The averaged likelihood ratio whose null is a population of controls."""

import numpy as np

from raostat.core.arrays import Array, normalised, safe_log
from raostat.core.thinning import thinned
from raostat.inference.averaged import GUARD_SHARE, MOST_ROWS, Mixture, cloud_of, guarded
from raostat.inference.controls import Controls
from raostat.inference.scoring import Scorer
from raostat.learning.cloud import Cloud
from raostat.models.base import Model
from raostat.models.simplex import Simplex

# The guard's alternative: a misfit this many of the controls' standard deviations too large.
DEVIATIONS = 2


def unlike_controls(model: Model, controls: Controls, size: int, guard: bool) -> Scorer:
    """Compares the likelihood averaged over the reference rows with that over the controls.

    The guard, which is all there is without a manifold, is how badly the controls fit.
    """
    rows = _some_rows(controls.cloud)
    floor = 0.5 / controls.reference.sizes.sum()
    like_controls = _log_profiles(controls.cloud, rows, floor)
    weights = np.full(len(rows), 1 / len(rows))
    nearest = Mixture(like_controls, weights)
    usual = _usual_misfits(controls.reference.batch(rows), like_controls, size)
    # Cube roots of deviances are near normal.
    middle, spread = np.cbrt(usual).mean(), max(np.cbrt(usual).std(), 0.1)

    def misfit(counts: Array) -> Array:
        deviations = (np.cbrt(2 * (_saturated(counts) - nearest(counts))) - middle) / spread
        return DEVIATIONS * deviations - DEVIATIONS**2 / 2

    if guard and isinstance(model, Simplex):
        return Scorer(misfit)
    # Rows that differ by more than sampling noise make each count worth less.
    dispersion = max(1.0, float(np.median(usual)) / controls.reference.width)
    cloud = cloud_of(model)
    like_cases = _log_profiles(cloud, _some_rows(cloud), floor)
    cases = Mixture(like_cases / dispersion, np.full(like_cases.shape[1], 1 / like_cases.shape[1]))
    others = Mixture(like_controls / dispersion, weights)

    def directed(counts: Array) -> Array:
        return cases(counts) - others(counts)

    return Scorer(guarded(directed, misfit, GUARD_SHARE) if guard else directed)


def _some_rows(cloud: Cloud) -> Array:
    return np.random.default_rng(0).permutation(len(cloud.coordinates))[:MOST_ROWS]


def _log_profiles(cloud: Cloud, rows: Array, floor: float) -> Array:
    return np.log(normalised(cloud.roots(rows) ** 2 + floor)).T


def _saturated(counts: Array) -> Array:
    return np.einsum("ij,ij->i", counts, safe_log(normalised(counts)))


def _usual_misfits(counts: Array, log_profiles: Array, size: int) -> Array:
    """Each control's deviance from the others, at the sample's total or as near as it has."""
    from scipy.special import logsumexp

    larger = counts.sum(axis=1) > size
    if larger.any():
        counts[larger] = thinned(counts[larger], size, np.random.default_rng(0))
    likelihoods = counts @ log_profiles
    if len(counts) > 1:
        np.fill_diagonal(likelihoods, -np.inf)
    return 2 * (_saturated(counts) - logsumexp(likelihoods, axis=1, b=1 / max(len(counts) - 1, 1)))
