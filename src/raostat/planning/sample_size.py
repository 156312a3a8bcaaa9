"""How many observations a test needs."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from raostat.calibration.base import Calibration
from raostat.calibration.noncentral import normal_score
from raostat.geometry.sphere import hellinger
from raostat.models.base import CountModel, Model
from raostat.planning.design import Design, design_of
from raostat.planning.power import power_of, power_of_pairs
from raostat.runtime.arrays import Array
from raostat.runtime.errors import InputError
from raostat.runtime.limits import fraction
from raostat.runtime.progress import progress
from raostat.runtime.seeds import Seed
from raostat.statistics.base import Statistic

# Raw observations cost their number to simulate; counts do not.
MOST_COUNTED, MOST_MEASURED = 10**10, 10**5
MOST_LEAP = 8  # the ratio of one size that is tried to the last
# A simulated power is carried along the curve by up to so many of its standard errors, which
# adds little to them even where the curve's slope is wrong by a fifth.
CARRIED_ERRORS = 3
AVERAGED_FREEDOM = 3  # an averaged likelihood is about as strong as chi-squared on so many


@dataclass(frozen=True)
class SampleSize:
    """The result of `sample_size`: the size, the power there, and the seed of the search."""

    n: int
    power: float
    seed: int


def sample_size(
    alternatives: Any,
    null: Any = None,
    *,
    versus: Any = None,
    power: float = 0.8,
    alpha: float = 0.05,
    within: Model | None = None,
    statistic: str | Statistic = "auto",
    method: Calibration | None = None,
    randomized: bool = False,
    rng: Seed = None,
) -> SampleSize:
    """The size at which the power, averaged over the alternatives, reaches ``power``.

    Found to within 1%, or the error of the simulation. Unless the test is randomised, power is a
    sawtooth in n, so a slightly larger sample can have slightly less. With ``versus``, it is the
    size of each of two samples. Other arguments are those of `power`.

    Examples:
        >>> import raostat as rs
        >>> rs.sample_size([0.25, 0.5, 0.25], [0.09, 0.42, 0.49], within=rs.hardy_weinberg()).n
        25
    """
    design, table = design_of(
        alternatives, null, 1, alpha, within, statistic, method, randomized, rng, versus
    )
    wanted, others = fraction(power, "The power"), table.values
    if (others == design.null).all():
        raise InputError("The alternative is the null itself, so no sample is large enough.")
    if isinstance(design.model, CountModel):
        distances, least, most = hellinger(others, design.null), 1, MOST_COUNTED
    else:  # a family needs more observations than parameters
        distances, least = (
            design.model.hellinger_distance(others, design.null[None]),
            table.width + 1,
        )
        most = MOST_COUNTED if design.is_at_limit(MOST_MEASURED) else MOST_MEASURED
    curve = _Curve(design, distances / np.sqrt(1 if versus is None else 2))
    if (guess := curve.size_at(wanted)) > 2 * most:
        raise InputError(
            f"A power of {wanted:g} would take more than the limit of n = {most:,}, where it is "
            f"about {curve.power_at(most):.2g}. Plan for alternatives further from the null."
        )
    # The answer is above ``low`` and at most ``high``.
    low, high, reached, size = least - 1, np.inf, 0.0, int(np.clip(np.ceil(guess), least, most))
    tried = 0
    with progress("Sample size") as line:
        while True:
            line.label = f"Trying n = {size:,}"
            found = (
                power_of(design, others, size)
                if versus is None
                else power_of_pairs(design, others, (size, size))
            )
            own, error = float(found.power.mean()), float(found.standard_error.mean())
            low, high, reached = (low, size, own) if own >= wanted else (size, high, reached)
            if high - low <= max(1, low // 100):
                return SampleSize(int(high), reached, design.seed)
            if low == most:
                raise InputError(f"The power is only {own:.3g} at the limit of n = {most:,}.")
            # The curve is stretched to pass through what was found.
            stretch = np.clip(guess / curve.size_at(own), 1 / MOST_LEAP, MOST_LEAP)
            aim = int(np.ceil(size * stretch))
            carried = curve.power_at(guess * aim / (size * stretch))
            is_smooth = not found.region or found.region.boundary_probability < alpha / 20
            if is_smooth and low < aim <= high and abs(carried - own) < CARRIED_ERRORS * error:
                return SampleSize(aim, max(carried, wanted), design.seed)
            # Steps must grow where the curve misleads, as on a sawtooth, up to bisection.
            step = max(1, size // 100) << max((tried := tried + 1) - 3, 0)
            step = min(step, (high - low) // 2) if high < np.inf else step
            size = int(min(np.clip(aim, low + step, high - step), most))


class _Curve:
    """The mean power by the noncentral chi-squared, which guides the search."""

    def __init__(self, design: Design, distances: Array) -> None:
        from scipy.special import chdtri, ndtr

        model, estimates = design.model, design.statistic.estimates
        freedom = max(model.degrees_of_freedom(design.null), 1) if estimates else AVERAGED_FREEDOM
        squares = np.quantile(distances, (np.arange(16) + 0.5) / 16, method="nearest") ** 2
        self.logs = np.arange(-5, np.log(10 * MOST_COUNTED), 0.05)
        shifts = np.exp(self.logs)[:, None] * squares
        scores = normal_score(chdtri(freedom, design.alpha), freedom, shifts)
        self.powers = np.maximum.accumulate(ndtr(-scores).mean(axis=1))

    def power_at(self, size: float) -> float:
        return float(np.interp(np.log(size), self.logs, self.powers))

    def size_at(self, power: float) -> float:
        return float(np.exp(np.interp(min(power, 1 - 1e-9), self.powers, self.logs)))
