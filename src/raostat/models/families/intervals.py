"""The ranges of parameters and of observations, and their maps onto the whole line."""

from dataclasses import dataclass

import numpy as np

from raostat.runtime.arrays import TINY, Array

EDGE_MARGIN = 1e-6  # how far inside its range a search starts, when an estimate is on an end
LOG_RANGE = -np.log(TINY)


@dataclass(frozen=True)
class Interval:
    """Real numbers strictly between two ends, or whole numbers from one to the other."""

    low: float = -np.inf
    high: float = np.inf
    whole: bool = False
    unitless: bool = False  # for the whole line: far from 0, only ratios of a value matter

    def __str__(self) -> str:
        if self.whole:
            return f"a whole number from {self.low:g}" + f" to {self.high:g}" * (self.high < np.inf)
        ends = [f"{word} {end:g}" for word, end in self._ends if np.isfinite(end)]
        return " and ".join(ends) or "a finite number"

    @property
    def _ends(self) -> tuple[tuple[str, float], ...]:
        return ("above", self.low), ("below", self.high)

    def holds(self, values: Array) -> Array:
        """Elementwise."""
        if self.whole:
            return (values >= self.low) & (values <= self.high) & (values == np.floor(values))
        return (values > self.low) & (values < self.high)

    def clipped(self, values: Array) -> Array:
        """With values that rounding has put on an end moved just inside it."""
        if self.whole:
            return values
        low, high = np.nextafter([self.low + TINY, self.high - TINY], [self.high, self.low])
        return np.clip(values, low, high)

    def to_line(self, values: Array) -> Array:
        """The identity, an inverse sinh, a logarithm or a logit."""
        if self.low == -np.inf and self.high == np.inf:
            return np.arcsinh(values) if self.unitless else values
        gaps = (values - self.low, self.high - values)
        up, down = (
            np.log(np.where(gap > 0, gap, EDGE_MARGIN)) if np.isfinite(end) else 0
            for gap, end in zip(gaps, (self.low, self.high), strict=True)
        )
        return np.subtract(up, down)

    def from_line(self, line: Array) -> Array:
        """The inverse of `to_line`."""
        if self.unitless:
            return np.sinh(np.clip(line, -LOG_RANGE, LOG_RANGE))
        if self.high == np.inf:
            return line if self.low == -np.inf else self.low + np.exp(np.minimum(line, LOG_RANGE))
        fall = np.exp(-line.clip(-LOG_RANGE, LOG_RANGE))
        if self.low == -np.inf:
            return self.high - fall
        return self.low + (self.high - self.low) / (1 + fall)

    def log_slope(self, line: Array) -> Array:
        """The log derivative of `from_line`."""
        if self.unitless:
            return np.logaddexp(line, -line) - np.log(2)
        if self.high == np.inf:
            return np.zeros_like(line) if self.low == -np.inf else line
        if self.low == -np.inf:
            return -line
        return np.log(self.high - self.low) - np.logaddexp(0, line) - np.logaddexp(0, -line)


REAL, POSITIVE, UNIT, COUNT = Interval(), Interval(0), Interval(0, 1), Interval(0, whole=True)
