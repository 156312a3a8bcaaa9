"""Critical values, from the whole null distribution of a statistic."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from raostat.calibration.exact import too_large
from raostat.calibration.trials import Trial
from raostat.runtime.arrays import Array
from raostat.runtime.errors import InputError

# Unlike a p-value, a quantile needs all of the null distribution in memory.
MOST_VALUES = 30_000_000


@dataclass(frozen=True, eq=False)
class Threshold:
    """A test rejects above ``value``, on the scorer's scale.

    Attributes:
        value: The critical value.
        values: The statistic of every outcome in order, or of the draws.
        weights: The null probability of each.
        draws: How many were simulated; 0 if they were enumerated.
        spread: The critical values one standard error of that simulation to either side.
        is_quantile: Whether the value is one of ``values``, so that ties with it can be randomised.
    """

    value: float
    values: Array
    weights: Array
    draws: int
    spread: tuple[float, float]
    is_quantile: bool = True

    @classmethod
    def enumerated(cls, trial: Trial, alpha: float) -> Threshold:
        """The least value that is exceeded with probability at most ``alpha``."""
        if trial.law.n_outcomes > MOST_VALUES:
            raise too_large(trial)
        values, weights = map(np.concatenate, zip(*trial.enumerate(), strict=True))
        (value,) = _upper_quantiles(values, weights, np.array([alpha]))
        return cls(value, values, weights, 0, (value, value))

    @classmethod
    def of_limit(cls, freedom: int, alpha: float) -> Threshold:
        """The chi-squared quantile, for a statistic that has that distribution."""
        from scipy.special import chdtri

        value = chdtri(freedom, alpha)
        return cls(value, np.array([0, np.inf]), np.array([1 - alpha, alpha]), 0, (value, value))

    @classmethod
    def simulated(cls, trial: Trial, alpha: float, draws: int, seed: int) -> Threshold:
        """The same among draws. As in a Monte Carlo p-value, the sample counts as one more."""
        if draws > MOST_VALUES:
            raise InputError(
                f"A critical region takes at most {MOST_VALUES:,} draws, not {draws:,}."
            )
        values = np.concatenate([*trial.simulate(draws, seed), [np.inf]])
        weights = np.full(draws + 1, 1 / (draws + 1))
        # In whole draws, as rounding down on both sides would widen the spread.
        error = np.rint(np.sqrt(alpha * (1 - alpha) * draws)) * weights[0] * (alpha >= weights[0])
        tails = np.array([alpha, alpha + error, max(alpha - error, min(alpha, weights[0]))])
        value, low, high = _upper_quantiles(values, weights, tails)
        return cls(value, values, weights, draws, (low, high))


def _upper_quantiles(values: Array, weights: Array, tails: Array) -> list[float]:
    order = np.argsort(-values)
    passed = np.searchsorted(weights[order].cumsum(), tails * (1 + 1e-12), "right")
    return values[order[passed.clip(max=len(order) - 1)]].tolist()
