"""Critical regions: the samples on which a test rejects."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from raostat.calibration.base import Calibration
from raostat.calibration.thresholds import Threshold
from raostat.calibration.trials import Trial
from raostat.models.base import Model
from raostat.planning.design import Design, design_of
from raostat.runtime.arrays import Array
from raostat.runtime.errors import InputError
from raostat.runtime.limits import MAX_DRAWS
from raostat.runtime.seeds import Seed
from raostat.runtime.ties import tie_ceiling, tie_floor
from raostat.statistics.base import Statistic


@dataclass(frozen=True, eq=False)
class CriticalRegion:
    """The test rejects above the critical value, and at it with probability ``gamma``.

    Attributes:
        critical_value: On the scale of the test's reported statistic.
        gamma: 0 unless the test is randomised.
        size: The probability of rejecting a true null.
        size_certain: The null probability of a statistic above the critical value.
        boundary_probability: That of a statistic equal to it.
        n_resamples: The draws behind those figures; 0 if they are exact.
        seed: Pass it as ``rng`` to repeat the run.
    """

    critical_value: float
    gamma: float
    size: float
    size_certain: float
    boundary_probability: float
    n_resamples: int
    seed: int
    trial: Trial = field(repr=False)
    threshold: Threshold = field(repr=False)

    def sides(self, values: Array) -> tuple[Array, Array]:
        """Which of the scorer's values are above the threshold, and which are tied with it."""
        return _sides(values, self.threshold.value, self.trial)

    def chances(self, values: Array) -> Array:
        """The probability of rejecting at each of the scorer's values."""
        above, tied = self.sides(values)
        return above + self.gamma * tied

    def rejects(self, samples: Any) -> Array:
        """The probability of rejecting each of a batch of samples, shape (count,)."""
        batch = np.ascontiguousarray(samples)
        impossible = self.trial.law.impossible(batch).any(axis=1)
        return np.where(impossible, 1, self.chances(self.trial.score(batch)))

    def outcomes(self) -> tuple[Array, Array]:
        """The samples that are certainly rejected, and those on the boundary, as rows."""
        if self.n_resamples:
            raise InputError("A simulated region cannot list its outcomes: use method=Exact().")
        batches = np.vstack([batch for batch, _ in self.trial.law.outcomes()])
        above, tied = self.sides(self.threshold.values)
        return batches[above], batches[tied]


def critical_region(
    null: Any,
    *,
    n: int,
    alpha: float = 0.05,
    within: Model | None = None,
    statistic: str | Statistic = "auto",
    method: Calibration | None = None,
    randomized: bool = False,
    rng: Seed = None,
) -> CriticalRegion:
    """The region ``T > c`` of `one_sample_test`, for the least c with ``P(T > c) <= alpha``.

    Args:
        null: As in `one_sample_test`.
        n: The size of the sample.
        alpha: The level.
        within: As in `one_sample_test`.
        statistic: As in `one_sample_test`.
        method: `Exact`, `MonteCarlo`, or None for the first if it is quick. With `Asymptotic`,
            c is the chi-squared quantile, and ``size`` tells how wrong that is.
        randomized: Whether to reject at ``T = c`` with the probability that makes the size alpha.
        rng: As in `one_sample_test`.

    Examples:
        >>> import raostat as rs
        >>> region = rs.critical_region(
        ...     [0.09, 0.42, 0.49], n=3, alpha=0.1, statistic="information", randomized=True
        ... )
        >>> round(region.gamma, 6), region.outcomes()[1]
        (0.026095, array([[0, 0, 3]]))
    """
    design = design_of(null, null, n, alpha, within, statistic, method, randomized, rng)[0]
    design = design.against(design.null, n)
    return region_at(design, design.trial(n), design.seed)


def region_at(design: Design, trial: Trial, seed: int, most: int = MAX_DRAWS) -> CriticalRegion:
    """The region of a design's level and calibration for any trial, by at most so many draws."""
    threshold = design.method.threshold(trial, design.alpha, seed, most)
    sides = _sides(threshold.values, threshold.value, trial)
    certain, boundary = (float(threshold.weights @ side) for side in sides)
    randomized = design.randomized and boundary and threshold.is_quantile
    gamma = max(design.alpha - certain, 0) / boundary if randomized else 0.0
    return CriticalRegion(
        critical_value=float(trial.scorer.reported(np.array(threshold.value))),
        gamma=gamma,
        size=certain + gamma * boundary,
        size_certain=certain,
        boundary_probability=boundary,
        n_resamples=threshold.draws,
        seed=seed,
        trial=trial,
        threshold=threshold,
    )


def _sides(values: Array, threshold: float, trial: Trial) -> tuple[Array, Array]:
    edge, tolerance = np.array(threshold), trial.scorer.tolerance
    above = values > tie_ceiling(edge, tolerance)
    return above, ~above & (values >= tie_floor(edge, tolerance))
