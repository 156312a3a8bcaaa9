"""Batches of records at one size, as a control test sees them."""

import numpy as np

from raostat.runtime.arrays import Array, normalised, safe_log
from raostat.spaces.records.space import Batches
from raostat.statistics.controls.cohort import CONTROL, KNOWN, LEAST_VARIANCE, Cohort, Traits

RAREST = 0.2  # of the least variance: a new label then surprises about as its Poisson chance does
FREEDOM = 8  # of the t law of a batch's z-scores, since real batches have storms and holidays


def steadied(batches: Batches, means: Array, total: int) -> Array:
    """Means of ``total`` rows, on scales where sampling gives them a variance of 1 or less."""
    scores = batches.features.scoring.scores
    found, heights = means * np.sqrt(total), np.array([one.values.max() for one in scores])
    aspects = batches.features.scoring.aspects
    at = np.flatnonzero(np.isin(aspects, ("label", "missing")))
    found[:, at] = 2 * np.sqrt(means[:, at] * total / heights[at] + 3 / 8)  # Anscombe's root
    at = np.flatnonzero(np.char.endswith(aspects, "tail"))
    found[:, at] = np.cbrt(1 + means[:, at] * total)  # a sum of squares, by Wilson and Hilferty
    return found


def evidence(batches: Batches, values: Array, controls: Array, units: Array) -> Array:
    """For each of some rows' steadied features, the log of its Bayes factor times its chance.

    A row is measured against the mean and spread of the controls that are not of its own unit.
    """
    gaps, own = values - values[controls].mean(axis=0), np.unique(units, return_inverse=True)[1]
    sums = np.zeros((own.max() + 1, 3, values.shape[1]))
    np.add.at(sums, own[controls], np.stack([gaps**0, gaps, gaps**2], axis=1)[controls])
    count, total, squares = (sums.sum(axis=0) - sums[own]).transpose(1, 0, 2)
    mean = total / np.maximum(count, 1)
    # The root of a count has a variance of 1 or, if it is mostly 0, about its excess over that.
    excess = mean + values[controls].mean(axis=0) - 2 * np.sqrt(3 / 8)
    counted = np.isin(batches.features.aspects, ("label", "missing"))
    least = LEAST_VARIANCE * np.where(counted, excess.clip(RAREST, 1), 1)
    variance = (squares - total * mean) / np.maximum(count - 1, 1) + least
    factors = (FREEDOM + 1) / 2 * np.log1p((gaps - mean) ** 2 / variance / FREEDOM)
    return factors + safe_log(normalised(batches.spread.singles))


class RecordTraits:
    """From rows of a cohort to their `Traits`. Each is judged by controls other than itself.

    Args:
        batches: Any of them, for what the features are.
        means: Shape (rows, features). Those of known cases are not read.
        places: Every row in the space of the known cases, if there are any.
    """

    def __init__(
        self, batches: Batches, cohort: Cohort, means: Array, places: Array | None
    ) -> None:
        given, chances = cohort.roles != KNOWN, batches.spread.singles
        values = steadied(batches, means, cohort.total)
        values[~given] = values[given].mean(axis=0)
        logs = evidence(batches, values, cohort.roles == CONTROL, cohort.units)
        self.alarm = np.logaddexp.reduce(logs, axis=1)
        values -= values[given].mean(axis=0)
        values *= np.sqrt(chances / (values[given].var(axis=0) + LEAST_VARIANCE))
        self.values = values[:, chances > 0]
        self.features = self.values if places is None else places
        self.fitted = self.features[cohort.fitted]

    def __call__(self, rows: Array) -> Traits:
        own, fitted, alarm = self.features[rows], self.fitted, self.alarm[rows]
        squares = (own**2).sum(axis=1)[:, None] + (fitted**2).sum(axis=1) - 2 * own @ fitted.T
        # A normal likelihood, scaled so that two usual rows are several units apart.
        likelihoods = -2 * squares / (self.features.var(axis=0).sum() + 1e-12)
        return Traits((own,), self.values[rows], likelihoods, alarm, alarm)
