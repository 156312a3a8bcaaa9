"""Exact tail probabilities: by the fast route for sums over categories, or by enumeration."""

from typing import Any

import numpy as np

from raostat.calibration.trials import Trial
from raostat.laws.counts import Multinomial
from raostat.runtime.arrays import Array
from raostat.runtime.errors import InputError

MOST_OUTCOMES = 10**8
MOST_SECONDS, SCREEN_SECONDS = 120, 20_000  # estimated by counting: for one trial, and for all
# Work that costs about as much as the default simulation.
QUICK_OUTCOMES = 20_000
QUICK_SECONDS = 0.02
# With so many categories that expect so many, half of them have millions of likely counts, unless
# all are alike. Seeing that spares a screen an estimate for each total.
BUSY_CATEGORIES, BUSY_COUNT = 12, 3


def is_quick(trial: Trial, floors: Array) -> bool:
    """Whether exact p-values cost about as little as simulated ones."""
    if not _is_sum(trial):
        return trial.law.n_outcomes <= QUICK_OUTCOMES
    _, shares, total = problem = _sum_problem(trial)
    if np.count_nonzero(total * shares >= BUSY_COUNT) >= BUSY_CATEGORIES and np.ptp(shares):
        return False
    from raostat.calibration.convolution.tail import sum_tail_seconds

    # Judged at a fixed far tail too, so that the choice does not turn on a borderline sample.
    freedom = trial.scorer.freedom or 1
    far = freedom + 4 * np.sqrt(2 * freedom)
    return sum_tail_seconds(*problem, np.maximum(floors, far)) <= QUICK_SECONDS


def exact_tail(trial: Trial, floors: Array, trials: int = 1) -> Array:
    """The probability that the statistic reaches each floor, in one of so many such trials."""
    if _is_sum(trial):
        from raostat.calibration.convolution.tail import sum_tail, sum_tail_seconds

        problem = _sum_problem(trial)
        if sum_tail_seconds(*problem, floors) > min(MOST_SECONDS, SCREEN_SECONDS / trials):
            raise too_large(trial)
        return sum_tail(*problem, floors)
    if (count := trial.law.n_outcomes) > MOST_OUTCOMES:
        raise too_large(trial)
    trial.check_work(count * trials)
    order = np.argsort(floors)
    masses = np.zeros(len(floors) + 1)
    for values, probabilities in trial.enumerate():
        reached = np.searchsorted(floors[order], values, side="right")
        masses += np.bincount(reached, probabilities, len(masses))
    # Summed from the far end, so that small p-values keep their relative accuracy.
    tails = np.cumsum(masses[::-1])
    return tails[-2::-1][np.argsort(order)] / tails[-1]


def too_large(trial: Trial) -> InputError:
    """The refusal of an exact calculation."""
    outcomes = trial.law.n_outcomes
    size = f"{outcomes:.3g} possible outcomes" if outcomes < np.inf else "countless outcomes"
    return InputError(
        f"An exact test would have to cover {size}, which is too many. "
        "Use MonteCarlo(), which is as valid, or leave the method to raostat."
    )


def _is_sum(trial: Trial) -> bool:
    return trial.scorer.term is not None and isinstance(trial.law, Multinomial)


def _sum_problem(trial: Any) -> tuple[Any, Array, int]:
    possible = np.flatnonzero(trial.law.probabilities)
    return (
        lambda counts, columns: trial.scorer.term(counts, possible[columns]),
        trial.law.probabilities[possible],
        trial.law.total,
    )
