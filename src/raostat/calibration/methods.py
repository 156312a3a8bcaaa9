"""From a statistic to a p-value: enumeration, simulation or chi-squared."""

from dataclasses import dataclass, replace

import numpy as np

from raostat.calibration.base import Calibration, Tails
from raostat.calibration.exact import exact_tail
from raostat.calibration.plans import Plan
from raostat.calibration.thresholds import Threshold
from raostat.calibration.trials import Trial
from raostat.runtime.arrays import Array
from raostat.runtime.errors import InputError
from raostat.runtime.limits import MAX_DRAWS, whole_number

DEFAULT_DRAWS = 9_999
FEWER_DRAWS = 999  # where those would take over a second
THRESHOLD_HITS = 50  # draws expected beyond a critical value, so that its size is known to 14%
# Outcomes that are enumerated for a critical value, in about a second: in general, and where the
# statistic needs no solver.
ENUMERATED_FITS, ENUMERATED_SUMS = 50_000, 3_000_000
OUTCOMES_PER_DRAW = ENUMERATED_FITS // DEFAULT_DRAWS  # that are worth it, where draws are rationed


@dataclass(frozen=True)
class Exact(Calibration):
    """The null probability of every outcome at least as extreme, ties included.

    Examples:
        >>> import raostat as rs
        >>> round(rs.one_sample_test([4, 1, 1], [1 / 3] * 3, method=rs.Exact()).pvalue, 3)
        0.383
    """

    def calibrate(self, plan: Plan, seed: int) -> Tails:
        # One exact test uses no BLAS, and takes little longer than limiting its threads would.
        lone = plan.hypothesis.n_laws == 1
        return self.under_one_law(plan, seed) if lone else super().calibrate(plan, seed)

    def fill(self, tails: Tails, trial: Trial, plan: Plan, seed: int) -> None:
        tails.pvalue[:] = exact_tail(trial, trial.floors(tails.values), len(plan.groups))
        tails.method[:] = "exact"

    def threshold(self, trial: Trial, alpha: float, seed: int, most: int = MAX_DRAWS) -> Threshold:
        return Threshold.enumerated(trial, alpha)


@dataclass(frozen=True)
class Asymptotic(Calibration):
    """The chi-squared limit. It rejects far too often in small samples.

    Examples:
        >>> import raostat as rs
        >>> test = rs.one_sample_test(
        ...     [11, 9], [0.5, 0.5], statistic="pearson", method=rs.Asymptotic()
        ... )
        >>> round(test.pvalue, 3)
        0.655
    """

    def fill(self, tails: Tails, trial: Trial, plan: Plan, seed: int) -> None:
        from scipy.special import chdtrc

        freedom = _freedom(trial)
        scaled = np.maximum(trial.scorer.chi_squared(tails.values), 0)
        tails.pvalue[:] = chdtrc(freedom, scaled) if freedom else 1
        tails.method[:] = "chi-squared"

    def takes_limit(self, trial: Trial) -> bool:
        return trial.scorer.at_limit

    def threshold(self, trial: Trial, alpha: float, seed: int, most: int = MAX_DRAWS) -> Threshold:
        from scipy.optimize import brentq
        from scipy.special import chdtri

        quantile = chdtri(max(_freedom(trial), 1), alpha)

        def gap(value: float) -> float:
            return float(trial.scorer.chi_squared(np.array(value))) - quantile

        value = brentq(gap, 0, 2 * quantile, xtol=1e-14) if gap(2 * quantile) > 0 else 2 * quantile
        # The point of asking for chi-squared is to learn its true size, which is worth some time.
        known = quickest_threshold(trial, alpha, seed, most, cheap=trial.scorer.tolerance < 1e-6)
        return replace(known, value=value, spread=(value, value), is_quantile=False)


@dataclass(frozen=True)
class MonteCarlo(Calibration):
    """``(1 + hits) / (1 + n_resamples)``, where a hit is a null draw at least as extreme.

    Examples:
        >>> import raostat as rs
        >>> rs.one_sample_test([30, 0, 0], [1 / 3] * 3, method=rs.MonteCarlo(999), rng=1).pvalue
        0.001
    """

    n_resamples: int = DEFAULT_DRAWS

    def __post_init__(self) -> None:
        draws = whole_number(self.n_resamples, "The number of draws", most=MAX_DRAWS)
        object.__setattr__(self, "n_resamples", draws)

    def fill(self, tails: Tails, trial: Trial, plan: Plan, seed: int) -> None:
        trial.check_work(self.n_resamples * len(plan.groups))
        hits = trial.hits(trial.floors(tails.values), self.n_resamples, seed)
        tails.pvalue[:], tails.standard_error[:] = simulated_pvalues(hits, self.n_resamples)
        tails.hits[:], tails.draws[:], tails.method[:] = hits, self.n_resamples, "Monte Carlo"

    def threshold(self, trial: Trial, alpha: float, seed: int, most: int = MAX_DRAWS) -> Threshold:
        return Threshold.simulated(trial, alpha, min(self.n_resamples, most), seed)


def simulated_pvalues(hits: Array, draws: int) -> tuple[Array, Array]:
    """With their standard errors. The sample counts as one more draw, and as a hit."""
    pvalues = (1 + hits) / (1 + draws)
    return pvalues, np.sqrt(pvalues * (1 - pvalues) / draws)


def threshold_draws(alpha: float) -> int:
    """Enough draws to place the critical value of this level."""
    return max(DEFAULT_DRAWS, round(THRESHOLD_HITS / alpha))


def quickest_threshold(
    trial: Trial, alpha: float, seed: int, most: int, cheap: bool = False
) -> Threshold:
    """The exact critical value if that is quick, and otherwise a simulated one."""
    if trial.scorer.at_limit and not trial.scorer.term:  # counts are as quick to simulate
        return Threshold.of_limit(_freedom(trial), alpha)
    quick = ENUMERATED_SUMS if cheap or trial.scorer.term else ENUMERATED_FITS
    if trial.law.n_outcomes <= min(quick, OUTCOMES_PER_DRAW * most):
        return Threshold.enumerated(trial, alpha)
    return Threshold.simulated(trial, alpha, min(threshold_draws(alpha), most), seed)


def _freedom(trial: Trial) -> int:
    if trial.scorer.freedom is None:
        raise InputError("This statistic has no chi-squared limit: use MonteCarlo() or Exact().")
    return trial.scorer.freedom
