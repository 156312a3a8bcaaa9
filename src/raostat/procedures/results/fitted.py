"""The result of a test whose null is a model: with the fit, and how the data depart from it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from raostat.calibration.sequential import PLAINLY_LARGE
from raostat.hypotheses.fit.shaped import Shaped
from raostat.models.families.location import LogNormal
from raostat.models.submodels.mixtures import Mixture
from raostat.procedures.results.explain import MOST_DRIVERS, Driver, Explanation
from raostat.procedures.results.result import TestResult
from raostat.runtime.arrays import TINY, Array
from raostat.runtime.caching import cached_property
from raostat.runtime.lines import shown
from raostat.statistics.divergences import power_divergence

# Shares of a sample at which it is cut into ranges, besides next to its extremes.
CUTS = np.array([0.02, 0.1, 0.3, 0.5, 0.7, 0.9, 0.98])
MOST_SHOWN = 8  # parameters in a line of text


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
            lines.insert(labels.index("Null") + 1, ("Fit", self._fit_text(self.fit, MOST_SHOWN)))
        return lines

    def _fit_text(self, fit: Any, most: int | None = None) -> str:
        logged = isinstance(self._composite.nesting.null, LogNormal)
        return _text(fit, most) + " (of the logarithm)" * logged

    @property
    def _composite(self) -> Any:
        return self.explanation.hypothesis  # type: ignore[union-attr]

    @cached_property
    def _fits(self) -> list[Any]:
        null, fits = self._composite.nesting.null, self._composite.fits
        if isinstance(null, Mixture):
            return [dict(zip(null.names, row, strict=True)) for row in null.weights(fits).tolist()]
        return [null.parameters(fit) for fit in fits]

    @cached_property
    def _departures(self) -> list[Any]:
        words = self._composite.departures() or [None] * len(self.samples)
        if isinstance(self._composite, Shaped):  # where words would otherwise describe only chance
            return np.where(np.atleast_1d(self.pvalue) <= PLAINLY_LARGE, words, "").tolist()
        return words


class Ranges(Explanation):
    """Measurements have no categories, so their drivers are ranges of values."""

    @cached_property
    def drivers(self) -> list[tuple[Driver, ...]]:
        shaped: Any = self.hypothesis
        pairs = zip(shaped.samples.samples, shaped.fits, strict=True)
        return [_ranges(shaped.nesting.null, np.sort(sample), fit) for sample, fit in pairs]


def _ranges(family: Any, ordered: Array, fit: Array) -> tuple[Driver, ...]:
    size = len(ordered)
    places = np.unique(np.r_[1, np.rint(CUTS * size), size - 1].clip(1, size - 1)).astype(int)
    edges = (ordered[places - 1] + ordered[places]) / 2
    edges = np.unique(np.floor(edges) if family.discrete else edges)
    seen = np.diff(ordered.searchsorted(edges, side="right"), prepend=0, append=size)
    expected = size * np.diff(family.cdf(edges[None], fit[None])[0], prepend=0, append=1)
    with np.errstate(all="ignore"):
        deviances = np.abs(power_divergence(seen, np.maximum(expected, TINY**0.5), 0))
    # Enough digits to tell the edges apart.
    digits = next((d for d in range(3, 16) if len({f"{e:.{d}g}" for e in edges}) == len(edges)), 16)
    ends = [f"{float(f'{edge:.{digits}g}'):.15g}" for edge in edges]
    inner = map("over {} to {}".format, ends, ends[1:])
    labels = [f"up to {ends[0]}", *inner, f"over {ends[-1]}"]
    residuals = np.sign(seen - expected) * np.sqrt(deviances)
    return tuple(
        Driver(labels[own], int(seen[own]), float(expected[own]), float(residuals[own]))
        for own in np.argsort(-deviances)[:MOST_DRIVERS]
        if deviances[own] > max(deviances.max() / 10, 1e-9)
    )


def _text(fit: Any, most: int | None = None) -> str:
    if not isinstance(fit, Mapping):
        return ", ".join(f"{own:.4g}" for own in fit[:most]) + ", ..." * (
            len(fit[:most]) < len(fit)
        )
    if most and len(fit) > most:  # of a mixture's many weights, the largest
        return (
            shown({name: fit[name] for name in sorted(fit, key=lambda n: -fit[n])[:most]}) + ", ..."
        )
    return shown(fit)
