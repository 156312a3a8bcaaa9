"""How many observations a test needs."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from raostat.calibration.base import Calibration
from raostat.calibration.methods import FEWER_DRAWS
from raostat.calibration.noncentral import normal_score
from raostat.geometry.sphere import hellinger
from raostat.models.base import CountModel, Model
from raostat.planning.design import Design, design_of
from raostat.planning.power import Power, power_of, power_of_pairs
from raostat.runtime.arrays import Array
from raostat.runtime.errors import InputError
from raostat.runtime.limits import fraction
from raostat.runtime.progress import progress
from raostat.runtime.seeds import Seed
from raostat.statistics.base import Statistic

# Raw observations cost their number to simulate; counts do not.
MOST_COUNTED, MOST_MEASURED = 10**10, 10**5
MOST_LEAP = 8  # the ratio of one size that is tried to the last
# A simulated power is carried this far along the curve, or three of its standard errors. But power
# is a sawtooth at smaller sizes, or where the critical value has more than so much probability.
CARRIED, SMOOTH_SIZE, JAG = 0.03, 40, 0.003
AVERAGED_FREEDOM = 3  # an averaged likelihood is about as strong as chi-squared on so many


@dataclass(frozen=True)
class SampleSize:
    """The result of `sample_size`: the size, the power that is estimated there, and the seed."""

    n: int
    power: float
    seed: int

    def __repr__(self) -> str:
        return f"SampleSize(n={self.n}, power={self.power:.3g}, seed={self.seed})"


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
    if curve.size_at(wanted) > 2 * most:
        raise InputError(
            f"A power of {wanted:g} would take far more than the limit of n = {most:,}. "
            "Plan for alternatives that are further from the null."
        )
    with progress("Sample size") as line:

        def tried(design: Design, size: int) -> Power:
            line.label = f"Trying n = {size:,}"
            if versus is None:
                return power_of(design, others, size)
            return power_of_pairs(design, others, (size, size))

        size = int(np.clip(curve.aim(wanted, {}), least, most))
        # Where every draw is fitted, a tenth of them is worth spending on a better start.
        slow = design.statistic.estimates and design.model.restricted and design.draws > FEWER_DRAWS
        if method is None and slow and not design.is_at_limit(size):
            rough = tried(design.rough(), size)
            if abs(rough.power.mean() - wanted) > 2 * rough.standard_error.mean():
                size = int(np.clip(curve.aim(wanted, {size: rough.power.mean()}), least, most))
        return _searched(partial(tried, design), curve, wanted, size, range(least, most + 1))


class _Curve:
    """The mean power by the noncentral chi-squared, which guides the search."""

    def __init__(self, design: Design, distances: Array) -> None:
        from scipy.special import chdtri, ndtr

        model, estimates = design.model, design.statistic.estimates
        freedom = max(model.degrees_of_freedom(design.null), 1) if estimates else AVERAGED_FREEDOM
        squares = np.quantile(distances, np.arange(0.025, 1, 0.05), method="nearest") ** 2
        self.logs = np.arange(-5, np.log(10 * MOST_COUNTED), 0.05)
        shifts = np.exp(self.logs)[:, None] * squares
        scores = normal_score(chdtri(freedom, design.alpha), np.array(freedom), shifts)
        self.powers = np.maximum.accumulate(ndtr(-scores).mean(axis=1))

    def size_at(self, power: float) -> float:
        """Where the curve itself reaches this power."""
        return float(np.exp(np.interp(min(power, 1 - 1e-9), self.powers, self.logs)))

    def aim(self, power: float, found: dict[int, float]) -> int:
        """The same once it is stretched through the powers found at up to two sizes, in order."""
        own, places = self.size_at(power), np.log([self.size_at(p) for p in found.values()])
        if len(found) == 2:
            own = np.exp(np.interp(np.log(own), places, np.log(list(found))))
        elif found:
            own = min(found) * np.clip(own / np.exp(places[0]), 1 / MOST_LEAP, MOST_LEAP)
        return int(np.ceil(own))


def _searched(
    tried: Callable[[int], Power], curve: _Curve, wanted: float, size: int, sizes: range
) -> SampleSize:
    """From a first size, narrow a bracket: the answer is above ``low`` and at most ``high``."""
    low, high, found = sizes.start - 1, sizes.stop, {}
    while True:
        result = tried(size)
        found[size], error = float(result.power.mean()), result.standard_error.mean()
        low, high = (low, size) if found[size] >= wanted else (size, high)
        if low == sizes[-1]:
            raise InputError(f"The power is only {found[low]:.3g} at the limit of n = {low:,}.")
        if high in found and high - low <= max(1, low // 100):
            return SampleSize(high, found[high], result.seed)
        aim = curve.aim(wanted, {end: found[end] for end in (low, high) if end in found})
        jagged = size < SMOOTH_SIZE or (result.region and result.region.boundary_probability > JAG)
        if error and not jagged and abs(found[size] - wanted) < max(CARRIED, 3 * error):
            return SampleSize(min(aim, high), wanted, result.seed)
        # Steps grow, up to bisection, where the curve goes on misleading.
        step = min(max(1, size // 100) << max(len(found) - 3, 0), (high - low) // 2)
        size = int(np.clip(aim, low + step, high - step))
