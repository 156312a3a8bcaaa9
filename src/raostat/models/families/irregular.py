"""SciPy's distributions whose support moves with their parameters, as nulls of a test of fit."""

from typing import Any

import numpy as np

from raostat.models.families.from_scipy import FromSciPy, check_usable, shape_domains
from raostat.models.families.intervals import POSITIVE, REAL
from raostat.models.families.named import Values
from raostat.models.families.parametric import Parametric
from raostat.runtime.arrays import Array, safe_log
from raostat.runtime.errors import InputError
from raostat.runtime.lines import shown


def family_of(distribution: Any) -> Parametric:
    """With every parameter unknown that the distribution is usually fitted with."""
    if hasattr(distribution, "pmf"):
        return FromSciPy(distribution)
    check_usable(distribution)
    try:
        regular = FromSciPy(distribution)
    except InputError:
        return Irregular(distribution)
    if not regular.free:
        return Irregular(distribution)
    # A lone end away from 0, as Pareto's is, lies at the scale.
    at_scale = "scale" in regular.fixed and np.isinf(regular.values.high - regular.values.low)
    return Irregular(distribution, loc=0) if at_scale else regular


class Irregular(Parametric):
    """Fitted by the maximum product of spacings (Cheng and Amin 1983).

    That has a peak where the likelihood is unbounded or greatest on an end of the support, and it
    is as efficient elsewhere. So it takes the likelihood's place throughout.
    """

    powers = {"loc": 1, "scale": 1}
    costly, regular = True, False

    def __init__(self, distribution: Any, **fixed: float) -> None:
        self.distribution = distribution
        self.shape_domains = shape_domains(distribution, {})
        self.domains = self.shape_domains | {"loc": REAL, "scale": POSITIVE}
        self.solved = not self.shape_domains
        super().__init__(**fixed)
        self.values = POSITIVE if fixed else REAL

    def __repr__(self) -> str:
        return f"{self.distribution.name}({shown(self.fixed)})"

    def log_likelihood(self, samples: Array, points: Array) -> Array:
        with np.errstate(all="ignore"):
            levels = self.cdf(np.sort(samples, axis=1), points)
        inside = (levels[..., 0] > 0) & (levels[..., -1] < 1)
        return np.where(
            inside, safe_log(np.diff(levels, prepend=0, append=1)).sum(axis=-1), -np.inf
        )

    def _starts(self, samples: Array) -> list[Values]:
        """Members with the extremes at their expected levels. That is a uniform's exact fit."""
        shapes = {name: own.from_line(np.array(0.1)) for name, own in self.shape_domains.items()}
        level, least = 1 / (samples.shape[1] + 1), samples.min(axis=1)
        low, high = self.distribution.ppf([level, 1 - level], **shapes)
        scale = least / low if self.fixed else np.ptp(samples, axis=1) / (high - low)
        return [shapes | {"loc": least - scale * low, "scale": scale}]

    def _cdf(self, x: Array, **values: Any) -> Array:
        return self.distribution.cdf(x, **values)

    def _draw(self, rng: np.random.Generator, size: Any, /, **values: Any) -> Array:
        return self.distribution.rvs(size=size, random_state=rng, **values)
