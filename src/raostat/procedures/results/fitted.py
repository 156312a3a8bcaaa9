"""The result of a test whose null is a model: with the fit, and how the data depart from it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from raostat.models.families.location import LogNormal
from raostat.procedures.results.explain import Driver, Explanation, ranked_drivers
from raostat.procedures.results.result import TestResult
from raostat.runtime.arrays import TINY, Array
from raostat.runtime.caching import cached_property
from raostat.runtime.lines import shown

# Shares of a sample at which it is cut into ranges, besides next to its extremes.
CUT_AT = np.array([0.02, 0.1, 0.3, 0.5, 0.7, 0.9, 0.98])
MOST_IN_LINE = 8  # parameters in a line of text


@dataclass(frozen=True, eq=False, repr=False)
class FitResult(TestResult):
    """A `TestResult` that also has ``fit`` and ``departure``; for a table, a list of each.

    Examples:
        >>> import raostat as rs
        >>> test = rs.one_sample_test([9800, 190, 10], rs.hardy_weinberg())
        >>> test.fit, test.departure
        (array([0.9895]), 'too few heterozygotes (F = 0.0856)')
    """

    @property
    def fit(self) -> Any:
        """The null's likeliest member: a family's dict, a mixture's named weights, or a vector."""
        return self._shaped(self._fits)

    @property
    def departure(self) -> Any:
        """How the sample differs from that, in words; None where `drivers` says all there is."""
        return self._shaped(self._departures)

    def columns(self) -> dict[str, list[Any]]:
        more: dict[str, list[Any]] = {"fit": list(map(self._fit_text, self._fits))}
        if self._departures[0] is not None:
            more["departure"] = self._departures
        return super().columns() | more

    def lines(self, alpha: float = 0.05, adjust: str = "bh") -> list[tuple[str, str]]:
        lines = super().lines(alpha, adjust)
        if self.single:
            labels = [label for label, _ in lines]
            if self.pvalue <= alpha and self.departure:
                lines.insert(labels.index("p-value") + 1, ("Departure", self.departure))
            lines.insert(labels.index("Null") + 1, ("Fit", self._fit_text(self.fit, MOST_IN_LINE)))
        return lines

    def _fit_text(self, fit: Any, most: int | None = None) -> str:
        logged = isinstance(self._composite.nesting.null, LogNormal)
        return _text(fit, most) + " (of the logarithm)" * logged

    @property
    def _composite(self) -> Any:
        return self.explanation.hypothesis  # type: ignore[union-attr]

    @cached_property
    def _fits(self) -> list[Any]:
        return self._composite.parameters()

    @cached_property
    def _departures(self) -> list[Any]:
        return self._composite.departures(np.atleast_1d(self.pvalue))


class Ranges(Explanation):
    """Measurements have no categories, so their drivers are ranges of values."""

    @cached_property
    def drivers(self) -> list[tuple[Driver, ...]]:
        shaped = self.hypothesis
        pairs = zip(shaped.samples.samples, shaped.fits, strict=True)
        return [_ranges(shaped.nesting.null, np.sort(sample), fit) for sample, fit in pairs]


def _ranges(family: Any, ordered: Array, fit: Array) -> tuple[Driver, ...]:
    size = len(ordered)
    places = np.unique(np.r_[1, np.rint(CUT_AT * size), size - 1].clip(1, size - 1)).astype(int)
    edges = (ordered[places - 1] + ordered[places]) / 2
    edges = np.unique(np.floor(edges) if family.discrete else edges)
    seen = np.diff(ordered.searchsorted(edges, side="right"), prepend=0, append=size)[None]
    expected = size * np.diff(family.cdf(edges[None], fit[None]), prepend=0, append=1)
    # Enough digits to tell the edges apart.
    digits = next((d for d in range(3, 16) if len({f"{e:.{d}g}" for e in edges}) == len(edges)), 16)
    digits = 16 if family.discrete else digits
    ends = [f"{float(f'{edge:.{digits}g}'):.15g}" for edge in edges]
    starts = [f"{edge + 1:.15g}" for edge in edges] if family.discrete else ends
    inner = (a if a == b else f"{a} to {b}" for a, b in zip(starts, ends[1:], strict=False))
    labels = (f"up to {ends[0]}", *inner, f"over {ends[-1]}")
    return ranked_drivers(seen, np.maximum(expected, TINY**0.5), seen, 1, labels)[0]


def _text(fit: Any, most: int | None = None) -> str:
    more = ", ..." * bool(most and len(fit) > most)
    if not isinstance(fit, Mapping):
        return ", ".join(f"{own:.4g}" for own in fit[:most]) + more
    # Of a mixture's many weights, the largest.
    names = sorted(fit, key=lambda name: -fit[name])[:most] if more else fit
    return shown({name: fit[name] for name in names}) + more
