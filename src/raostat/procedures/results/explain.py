"""What a departure looks like: its size, its direction and the categories behind it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from raostat.runtime.arrays import TINY, Array
from raostat.runtime.caching import cached_property
from raostat.statistics.divergences import power_divergence

MOST_DRIVERS = 5


class Driver(NamedTuple):
    """A category behind a result. The residual is its signed root deviance."""

    category: str
    observed: int
    expected: float
    residual: float

    @property
    def brief(self) -> str:
        return f"{self.category} {'up' if self.residual > 0 else 'down'}"

    def __str__(self) -> str:
        expected = f"{self.expected:,.1f}" if self.expected >= 0.05 else f"{self.expected:.1g}"
        return f"{self.category} ({self.observed:,} seen, {expected} expected)"


class Reading(NamedTuple):
    """Of each sample.

    Attributes:
        effects: The effect size and its limits, shape (count, 3).
        off_model: Whether it, or the sample that it was compared with, is far off the model.
        mostly_off: Whether more of its departure is off the model than along it.
    """

    effects: Array
    off_model: Array
    mostly_off: Array

    @classmethod
    def empty(cls, count: int) -> Reading:
        """Nothing known."""
        return cls(np.full((count, 3), np.nan), *np.zeros((2, count), bool))


@dataclass(frozen=True, eq=False)
class Explanation:
    """Computed only when asked for, so that a screen does not pay for it. This one says nothing."""

    model: Any
    hypothesis: Any

    @property
    def samples(self) -> Any:
        return self.hypothesis.samples

    @cached_property
    def reading(self) -> Reading:
        """How large each departure is, and where it lies."""
        return Reading.empty(len(self.samples))

    @cached_property
    def drivers(self) -> list[Any]:
        """The categories, the ranges of measurements or the columns behind each result."""
        return [()] * len(self.samples)

    def evidence(self, rejected: Array) -> Array:
        """Whether each departure lies "along" the model or "off" it; None if that is unknown."""
        effects, off_model, mostly_off = self.reading
        known = (~np.isnan(effects[:, 0]) | off_model) & self.model.restricted
        places = np.array([None, "along", "off"])
        return places[known * (1 + (off_model | (mostly_off & rejected)))]


def ranked_drivers(
    counts: Array, expected: Array, fitted: Array, spread: Any, labels: tuple[str, ...]
) -> list[tuple[Driver, ...]]:
    """Each row's categories that depart most, given the variance over the mean, ``spread``."""
    residuals = _residuals(counts, expected, spread)
    # Along the family, a category drives the result only if the family moves it that way.
    with np.errstate(invalid="ignore"):
        weights = np.nan_to_num(residuals * _residuals(fitted * (expected > 0), expected, spread))
    weights = np.where(np.isinf(residuals), np.inf, weights)
    top = np.argsort(-weights, kind="stable")[:, :MOST_DRIVERS]
    best, *columns = (
        np.take_along_axis(own, top, axis=1) for own in (weights, counts, expected, residuals)
    )
    kept = ((best > 1e-9) & (best >= best[:, :1] / 10)).sum(axis=1)
    return [
        tuple(Driver(labels[j], round(x), e, r) for j, x, e, r in zip(*own, strict=True))[:count]
        for count, *own in zip(kept, *(part.tolist() for part in (top, *columns)), strict=True)
    ]


def _residuals(counts: Array, expected: Array, spread: Any) -> Array:
    deviances = np.abs(power_divergence(counts, expected, 0)) / np.maximum(spread, TINY)
    return np.sign(counts - expected) * np.sqrt(deviances)
