"""How many observations a test needs."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from raostat.calibration.base import Calibration
from raostat.calibration.sequential import Automatic
from raostat.models.base import CountModel, Model
from raostat.planning.design import design_of
from raostat.planning.power import power_of, power_of_pairs
from raostat.runtime.errors import InputError
from raostat.runtime.limits import fraction
from raostat.runtime.seeds import Seed
from raostat.statistics.base import Statistic

# Raw observations cost their number to simulate; counts do not.
MOST_COUNTED, MOST_MEASURED = 10**10, 10**5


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
    from scipy.special import ndtri

    design, table = design_of(
        alternatives, null, 1, alpha, within, statistic, method, randomized, rng, versus
    )
    wanted, found, errors = fraction(power, "The power"), {}, dict[int, float]()
    counted = isinstance(design.model, CountModel)
    simulated = not counted and not design.is_at_limit(design.trial(MOST_MEASURED))
    most = MOST_MEASURED if simulated else MOST_COUNTED

    rough: set[int] = set()

    def enough(size: int, precisely: bool = False) -> bool:
        # Once sizes have to be simulated, few draws show most of them to be far from the aim.
        may = isinstance(design.method, Automatic) and versus is None and any(errors.values())
        if may and not precisely and not design.is_at_limit(design.trial(size)):
            result = power_of(design.rough(), table.values, size)
            found[size], errors[size] = float(result.power.mean()), result.standard_error.mean()
            if abs(found[size] - wanted) > 4 * errors[size] + 0.01:
                rough.add(size)
                return found[size] >= wanted
        if versus is None:
            result = power_of(design, table.values, size)
        else:
            result = power_of_pairs(design, table.values, (size, size), wanted)
        found[size], errors[size] = float(result.power.mean()), result.standard_error.mean()
        return found[size] >= wanted

    low = 0 if counted else table.width  # a family needs more observations than parameters
    high = low + 8
    if (table.values == design.null).all():
        raise InputError("The alternative is the null itself, so no sample is large enough.")
    while not enough(high):
        if high >= most:
            raise InputError(f"The power is only {found[high]:.3g} at the limit of n = {most:,}.")
        low, high = high, min(high * (8 if found[high] < 2 * alpha else 2), most)
    while high - low > max(1, high // 100):
        middle = (low + high) // 2
        if (versus is not None or errors[high]) and low in found:  # simulation is slow: interpolate
            if found[high] - wanted < errors[high]:
                break
            aim, scores = (
                wanted + errors[high] / 4,
                ndtri(np.clip([found[low], found[high]], 0.001, 0.999)),
            )
            middle = round(np.interp(ndtri(aim), scores, np.sqrt([low, high])) ** 2)
            middle = int(
                np.clip(middle, low + (margin := max((high - low) // 20, 1)), high - margin)
            )
        low, high = (low, middle) if enough(middle) else (middle, high)
    if high in rough:
        enough(high, precisely=True)
    return SampleSize(high, found[high], design.seed)
