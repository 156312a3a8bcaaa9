"""Settings of the classifier, chosen by leave-one-out cross-validation.

Linear discriminant analysis is the default, and is left only on evidence: the best of many
settings on a small table is mostly the luckiest.
"""

from typing import Any

import numpy as np

from raostat.individuals.closeness import log_weights
from raostat.runtime.arrays import Array
from raostat.runtime.seeds import stream

# Rows that are left out in turn. They measure an error rate to about 0.01, and a difference finer.
TUNING_ROWS = 2_000
# From the default on. On over 80 real tables, four poolings between these two gained nothing.
POOLINGS: tuple[float, ...] = (1.0, 0.0)
SHRINKAGES = np.array([1e-9, 1e-3, 0.03, 0.1, 0.4, 1])
# To replace the default, a setting must gain this many standard errors: in mistakes (McNemar's
# test), or in a Brier score cut to this share. On some thirty real tables, laxer rules gained 0.003
# of accuracy on average, but lost 0.02 on some.
STANDARD_ERRORS, CLEAR_GAIN = 2, 0.8


def held_out(labels: Array, most: Array | int) -> Array:
    """Up to ``most[c]`` rows of each class c that would not be emptied, spread over the table."""
    counts = np.bincount(labels)
    wanted = np.where(counts > 1, most, 0)
    if (wanted >= counts).all():
        return np.arange(len(labels))
    return np.flatnonzero(stream(0).random(len(labels)) < (wanted / counts)[labels])


def tuning_rows(labels: Array) -> Array:
    """The rows to leave out, with the classes in proportion."""
    return held_out(labels, np.bincount(labels) * (TUNING_ROWS / len(labels)))


def tuned(
    discriminants: Array,
    labels: Array,
    priors: Array,
    temperature: float | None,
    cautious: bool,
    smoothing: float = 0,
) -> tuple[int, float]:
    """The setting, and then the temperature unless it is given, with the least Brier score.

    ``discriminants`` are of left-out rows, shape (settings, classes, rows). If ``cautious``, the
    first setting stands unless another clearly beats it.
    """
    losses, errors = scored(discriminants, temperature or 1.0, labels, priors, smoothing)
    default_losses, default_errors = losses[0], errors[0].astype(float)

    def best(losses: Array, errors: Array) -> int:
        totals = losses.sum(axis=1)
        fewer = significant(default_errors - errors, STANDARD_ERRORS)
        surer = significant(default_losses - losses, STANDARD_ERRORS)
        surer &= totals < CLEAR_GAIN * default_losses.sum()
        return int(np.where(fewer | surer | (not cautious), totals, np.inf).argmin())

    setting = best(losses, errors)
    if temperature is None:
        # Powers of 2 from 1, until the typical row is in doubt between all classes.
        spreads = np.sort(np.ptp(discriminants[setting], axis=0))
        spread = spreads[len(spreads) // 2] if len(spreads) else 1
        tried = 2.0 ** np.arange(np.log2(min(max(spread, 2), 1e12)) + 2)
        heat = best(
            *scored(discriminants[setting], tried[:, None, None], labels, priors, smoothing)
        )
        temperature = float(tried[heat])
    return setting, temperature


def significant(gains: Array, standard_errors: float) -> Array:
    """Whether paired differences along the last axis sum to more than so many standard errors."""
    return gains.sum(axis=-1) > standard_errors * np.sqrt(np.vecdot(gains, gains))


def scored(
    discriminants: Array, temperature: Any, labels: Array, priors: Array, smoothing: float = 0
) -> tuple[Array, Array]:
    """Each row's Brier score, shape (settings, rows), and whether it is misclassified.

    It is smoother than the count of errors, and unlike log loss it is not ruled by one outlier.
    """
    weights = log_weights(discriminants, temperature, priors)
    truth = np.arange(len(priors))[:, None] == labels
    errors = ((weights < 0) & truth).any(axis=1)
    chances = np.exp(np.maximum(weights, -50, out=weights), out=weights)  # underflow is slow
    chances /= chances.sum(axis=1, keepdims=True)
    chances -= (1 - smoothing) * truth + smoothing / len(priors)
    return np.einsum("scr,scr->sr", chances, chances), errors
