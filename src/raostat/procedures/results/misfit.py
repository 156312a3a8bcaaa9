"""Whether samples lie off the model that they were tested within.

A test within a model looks along it, and so can give p = 1 to a sample that no member could give.
"""

from functools import cache
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from raostat.calibration.noncentral import normal_score
from raostat.data.measurements import Measurements
from raostat.models.base import CountModel
from raostat.models.families.family import Family
from raostat.procedures.results.effects import poisson_chances
from raostat.runtime.arrays import TINY, Array
from raostat.spaces.observations import Member
from raostat.statistics.divergences import power_divergence

NEYMAN_DEGREE = 4  # of Neyman's smooth test: location, spread, skewness and tails
# Real measurements are never exactly of a family: a smaller distance than this is no news.
USUAL_MISFIT = 0.1
REFITS = 2  # of rounded values: each takes away most of what rounding added to the spread
RANKING_DRAWS = 16  # from a fit, for each observation, where they stand in for its distribution


class Misfit(NamedTuple):
    """For each sample, what its fit leaves unexplained.

    Attributes:
        score: On the scale of a standard normal, if the sample is from a member.
        excess: On the scale of chi-squared, less what noise and the model's own error explain.
    """

    score: Array
    excess: Array


def misfit_of_counts(model: CountModel, counts: Array, fitted: Array, spread: Any) -> Misfit:
    """By the deviance from the fitted probabilities: in all, or in the worst category."""
    sizes, error, width = counts.sum(axis=1), model.tolerance, counts.shape[1]
    # A learnt family cannot show that a category is rarer than its error.
    means = sizes[:, None] * np.maximum(fitted, max(error.overall**2 / (4 * width), 1e-12))
    deviances = power_divergence(counts, means, 0) / spread
    worst = (np.sqrt(deviances.max(axis=1).clip(0)) - np.sqrt(sizes) * error.single).clip(0) ** 2
    counts, means, variances = model.space.merged(fitted, sizes, counts, means, means * spread)
    deviances = power_divergence(counts, means, 0) * means / np.maximum(variances, TINY)
    roots = np.sqrt(means)
    mean, variance = (np.interp(roots, *table).sum(axis=1) for table in _deviance_moments())
    unit = np.maximum(variance / (2 * mean), 1)
    noise, allowed, left = (mean - 1).clip(1), sizes * error.overall**2, deviances.sum(axis=1)
    overall = normal_score(left / unit, noise / unit, allowed / unit)
    # Bonferroni's bound, through a normal tail of about exp(-z² / 2).
    single = np.sqrt((worst - 2 * np.log(2 * width)).clip(0))
    excess = np.maximum(left - noise - allowed, single**2)
    return Misfit(np.maximum(overall, single), excess)


@cache
def _deviance_moments() -> tuple[tuple[Array, Array], ...]:
    """The mean and the variance of a Poisson count's deviance, by the root of its mean."""
    roots, counts = np.linspace(1e-3, 2.5, 200) ** 2, np.arange(120)
    chances = poisson_chances(roots**2, counts)
    deviances = power_divergence(counts, roots[:, None] ** 2, 0)
    mean, square = ((chances * deviances**power).sum(axis=1) for power in (1, 2))
    return (roots, mean), (roots, square - mean**2)


def misfit_of_observations(family: Family, samples: Array, fits: Array) -> Misfit:
    """By Neyman's smooth test of each variable's ranks under the fit, which makes it cautious."""
    levels = _levels(family, *_unrounded(family, samples, fits))
    means = np.polynomial.legendre.legvander(2 * levels - 1, NEYMAN_DEGREE).mean(axis=1)[..., 1:]
    size, freedom = samples.shape[1], np.full(len(samples), NEYMAN_DEGREE)
    squares = np.nan_to_num(size * means**2 @ (2 * np.arange(1, NEYMAN_DEGREE + 1) + 1)).max(axis=1)
    allowed = np.full(len(samples), size * USUAL_MISFIT**2)
    score = normal_score(squares, freedom, allowed)
    # Bonferroni's bound over the variables, near the tail that matters.
    score -= NormalDist().inv_cdf(1 - 1e-3 / levels.shape[2]) - NormalDist().inv_cdf(1 - 1e-3)
    return Misfit(score, squares - freedom - allowed)


def _unrounded(family: Family, samples: Array, fits: Array) -> tuple[Array, Array]:
    """Rounding is no misfit, so tied values are spread as the fit has it, and fitted again."""
    ties = np.diff(np.sort(samples, axis=1), axis=1) == 0
    rows = np.flatnonzero(ties.reshape(len(ties), -1).sum(axis=1) > len(samples[0]) / 2)
    if family.discrete or not len(rows):
        return samples, fits
    filled, fits = samples.copy(), fits.copy()
    for _ in range(REFITS):
        for row in rows:
            raw = Measurements(samples[row], samples[0, 0].size)
            filled[row] = Member(family, fits[row]).unrounded(raw).samples[0]
        fits[rows] = family.maximum_likelihood(filled[rows])
    return filled, fits


def _levels(family: Family, samples: Array, fits: Array) -> Array:
    """Uniform if each sample is from its fit, shape (count, n, variables). Ties are spread."""
    count, size = samples.shape[:2]
    # The golden ratio's multiples spread every run of ties evenly.
    spread = (np.arange(size)[:, None] * (5**0.5 - 1) / 2 + 0.5) % 1
    values = np.sort(samples.reshape(count, size, -1), axis=1)
    with np.errstate(all="ignore"):
        if samples.ndim == 2:
            above = below = family.cdf(values[..., 0], fits)[..., None]
            if family.discrete:
                below = np.nan_to_num(family.cdf(values[..., 0] - 1, fits))[..., None]
            return below + spread * (above - below)
    levels = np.empty(values.shape)
    for row, fit in enumerate(fits):
        drawn = family.draw(fit, (RANKING_DRAWS * min(size, 1000),), np.random.default_rng(0))
        for axis, own in enumerate(np.sort(drawn, axis=0).T):
            below, above = (own.searchsorted(values[row, :, axis], s) for s in ("left", "right"))
            levels[row, :, axis] = (below + spread[:, 0] * (above - below)) / len(own)
    return levels
