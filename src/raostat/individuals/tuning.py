"""Pooling, shrinkage and temperature, chosen by leave-one-out cross-validation.

Linear discriminant analysis is the default, and is left only on evidence: the best of many
settings on a small table is mostly the luckiest.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from raostat.individuals.closeness import Rule, log_weights
from raostat.individuals.normal_classes import Moments
from raostat.runtime.arrays import Array, normalised
from raostat.runtime.seeds import stream

# Rows that are left out in turn. They measure an error rate to about 0.01, and a difference finer.
TUNING_ROWS = 2_000
# From the default on. Pooling weighs rows, so with several classes little of it goes far.
POOLINGS = np.array([1, 0.5, 0.2, 0.05, 0.01, 0])
SHRINKAGES = np.array([1e-9, 1e-3, 0.03, 0.1, 0.4, 1])
# To replace the default, a setting must gain this many standard errors: in mistakes (McNemar's
# test), or in a Brier score cut to this share. On some thirty real tables, laxer rules gained 0.003
# of accuracy on average, but lost 0.02 on some.
STANDARD_ERRORS, CLEAR_GAIN = 2, 0.8
# Estimating a covariance loses a share columns / rows of the squared distance between classes.
# With this many rows for each column, that is at most 0.003 of accuracy.
AMPLE_ROWS_PER_COLUMN = 40


class Grid(NamedTuple):
    """The settings to try. ``temperature`` is None where it is to be chosen."""

    poolings: Array
    shrinkages: Array
    temperature: float | None


class Choice(NamedTuple):
    """Settings, and the Brier score of each row that was left out."""

    pooling: float
    shrinkage: float
    temperature: float
    losses: Array


def held_out(labels: Array, most: Array) -> Array:
    """Up to ``most[c]`` rows of each class c that would not be emptied, spread over the table."""
    counts = np.bincount(labels)
    wanted = np.where(counts > 1, most, 0)
    if (wanted >= counts).all():
        return np.arange(len(labels))
    return np.flatnonzero(stream(0).random(len(labels)) < (wanted / counts)[labels])


def tuning_rows(labels: Array) -> Array:
    """The rows to leave out, with the classes in proportion."""
    return held_out(labels, np.bincount(labels) * (TUNING_ROWS / len(labels)))


def linear_suffices(moments: Moments) -> bool:
    """Whether rows are ample, and Box's M test at level 0.01 finds one covariance for all."""
    counts, (classes, width) = moments.counts - 1, moments.means.shape
    if counts.sum() < AMPLE_ROWS_PER_COLUMN * width or counts.min() < 2 * width or classes < 2:
        return False
    scatters = np.concatenate([moments.scatters, moments.scatters.sum(axis=0, keepdims=True)])
    signs, volumes = np.linalg.slogdet(scatters / np.append(counts, counts.sum())[:, None, None])
    if signs.min() <= 0 or not width:
        return False
    bias = (1 / counts).sum() - 1 / counts.sum()
    bias *= (2 * width**2 + 3 * width - 1) / (6 * (width + 1) * (classes - 1))
    freedom = (classes - 1) * width * (width + 1) / 2
    statistic = (1 - bias) * (counts @ (volumes[-1] - volumes[:-1]))
    return bool(statistic < freedom + 2.33 * np.sqrt(2 * freedom) + 3)  # Cornish and Fisher


def tuned(
    moments: Moments, rows: Array, labels: Array, grid: Grid, rule: Rule, priors: Array
) -> Choice:
    """The least Brier score among the settings that beat the first in the grid."""
    found = np.concatenate(
        [
            rule(moments.populations(pooling, grid.shrinkages).closeness(rows, labels))
            for pooling in grid.poolings
        ]
    )
    losses, errors = scored(found, grid.temperature or 1.0, labels, priors)
    # With under two rows for each column, the default is all but undefined, and has no claim.
    defined = moments.counts.sum() >= 2 * moments.means.shape[1]
    default_losses, default_errors = losses[0], errors[0]

    def best(losses: Array, errors: Array) -> int:
        totals, gains = losses.sum(axis=1), default_losses - losses
        fewer = significant(default_errors.astype(float) - errors, STANDARD_ERRORS)
        surer = significant(gains, STANDARD_ERRORS) & (totals < CLEAR_GAIN * default_losses.sum())
        return int(np.where(fewer | surer | (not defined), totals, np.inf).argmin())

    setting, temperatures = best(losses, errors), np.array([grid.temperature or 1.0])
    if grid.temperature is None:
        temperatures = temperatures_for(found[setting])
    losses, errors = scored(found[setting], temperatures[:, None, None], labels, priors)
    heat, (pooling, shrinkage) = best(losses, errors), divmod(setting, len(grid.shrinkages))
    return Choice(
        float(grid.poolings[pooling]),
        float(grid.shrinkages[shrinkage]),
        float(temperatures[heat]),
        losses[heat],
    )


def significant(gains: Array, standard_errors: float) -> Array:
    """Whether paired differences along the last axis sum to more than so many standard errors."""
    return gains.sum(axis=-1) > standard_errors * np.sqrt(np.einsum("...r,...r->...", gains, gains))


def temperatures_for(discriminants: Array) -> Array:
    """Powers of 2 from 1, until the typical row is in doubt between all classes."""
    spread = np.median(np.ptp(discriminants, axis=-2)) if discriminants.size else 1
    return 2.0 ** np.arange(np.log2(np.clip(spread, 2, 1e12)) + 2)


def scored(
    discriminants: Array,
    temperature: float | Array,
    labels: Array,
    priors: Array,
    smoothing: float = 0,
) -> tuple[Array, Array]:
    """Each row's Brier score, shape (settings, rows), and whether it is misclassified.

    It is smoother than the count of errors, and unlike log loss it is not ruled by one outlier.
    """
    weights = log_weights(discriminants, temperature, priors)
    rows = np.arange(len(labels))
    errors = weights[:, labels, rows] < 0
    chances = np.exp(np.maximum(weights, -50, out=weights), out=weights)  # underflow is slow
    chances /= chances.sum(axis=1, keepdims=True)
    chances -= smoothing / chances.shape[1]
    chances[:, labels, rows] -= 1 - smoothing
    return np.einsum("scr,scr->sr", chances, chances), errors


def calibrated(discriminants: Array, labels: Array) -> tuple[int, float]:
    """The setting and the temperature that together give the least Brier score.

    Labels are smoothed as in Platt's scaling, or rows that all fall right would ask for certainty.
    """
    smoothing = 2 / (len(labels) + 2)
    shares = normalised(np.bincount(labels, minlength=discriminants.shape[1]) + 1.0)
    temperatures = temperatures_for(discriminants)
    totals = [
        scored(discriminants, own, labels, shares, smoothing)[0].sum(axis=1) for own in temperatures
    ]
    heat, setting = np.unravel_index(np.argmin(totals), np.shape(totals))
    return int(setting), float(temperatures[heat])
