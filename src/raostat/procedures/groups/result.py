"""What a comparison of groups found."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from raostat.calibration.adjust import adjusted
from raostat.data.labels import is_numeral, label_key
from raostat.procedures.groups.comparison import Comparison
from raostat.procedures.groups.summary import group_lines
from raostat.procedures.results.explain import MOST_DRIVERS
from raostat.procedures.results.result import TestResult
from raostat.runtime.arrays import Array
from raostat.runtime.caching import cached_property
from raostat.runtime.parallel import serial_blas
from raostat.statistics.groups.contrasts import level_means

MAP_PASSES = 8  # of the subspace iteration: a picture needs the axes themselves, not their span


class Pair(NamedTuple):
    """Two groups, tested on their own rows. The numbers are NaN if they cannot be compared."""

    first: str
    second: str
    statistic: float
    pvalue: float
    pvalue_holm: float
    effect_size: float


class GroupDriver(NamedTuple):
    """A category that differs. Its p-value is adjusted for all the categories.

    ``direction`` is such as "highest in ill" or "rises". ``means`` has its mean share in each
    group, or in the lower and upper halves of a numeric variable.
    """

    category: str
    pvalue: float
    direction: str
    means: dict[str, float]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class GroupResult(TestResult):
    """The result of `group_test`. ``pvalue`` is for location, and ``size`` counts the rows.

    All else is computed when it is first asked for, with the same method and seed.

    Examples:
        >>> import raostat as rs
        >>> well = [[50, 30, 20], [46, 35, 19], [55, 26, 19], [48, 30, 22], [52, 31, 17]]
        >>> ill = [[40, 25, 35], [37, 28, 35], [44, 22, 34], [38, 24, 38], [42, 26, 32]]
        >>> result = rs.group_test(well + ill, ["well"] * 5 + ["ill"] * 5)
        >>> result.differs_in(), result.drivers[0].category, result.drivers[0].direction
        ('location', '2', 'highest in ill')
    """

    comparison: Comparison

    @property
    def groups(self) -> dict[str, int]:
        """The rows in each group, or in each half of a numeric variable."""
        names, codes = self._classes
        return dict(zip(names, np.bincount(codes).tolist(), strict=True))

    @property
    def effect_size(self) -> float:
        """The share of variation that the groups explain, less what chance alone would.

        Its mean is 0 when they do not differ, so it can be negative. The variation is what the
        covariates leave, and for the default statistic, what the strata leave.
        """
        return self.comparison.variation.effect_size

    @property
    def r_squared(self) -> float:
        """That share with no correction."""
        return self.comparison.variation.r_squared

    @property
    def least_pvalue(self) -> float:
        """The smallest p-value that the design and the number of permutations allow."""
        return self.comparison.least_pvalue

    @property
    def spread_pvalue(self) -> float:
        """For the hypothesis of equal spread. NaN if a group has fewer than three units."""
        return self.comparison.spread_pvalue

    @property
    def spreads(self) -> dict[str, float]:
        """Each group's mean distance from its centre, as a multiple of that of all rows."""
        (names, codes), deviations = self._classes, self.comparison.deviations.scales[0]
        members = self.comparison.design.members
        deviations = deviations if members is None else deviations[members]
        means = level_means(deviations, codes) / (deviations.mean() or 1)
        return dict(zip(names, means.tolist(), strict=True))

    def differs_in(self, alpha: float = 0.05) -> str:
        """ "location", "spread", "both" or "neither", with each tested at level ``alpha``."""
        found = (self.pvalue <= alpha) + 2 * (self.spread_pvalue <= alpha)
        return ("neither", "location", "spread", "both")[found]

    @cached_property
    def pairwise(self) -> tuple[Pair, ...]:
        """Every pair of groups, with Holm's adjustment. None for a numeric variable."""
        design = self.comparison.design
        levels, codes = self._classes
        pairs = [] if design.values is not None else list(combinations(range(len(levels)), 2))
        found = np.full((len(pairs), 4), np.nan)
        for numbers, pair in zip(found, pairs, strict=True):
            own = self.comparison
            if len(pairs) > 1:
                rows = np.flatnonzero(np.isin(codes, pair))
                own = own.take(rows, design.take(rows))
            if not own.design.obstacle:
                tails = own.location[1]
                numbers[[0, 1, 3]] = *tails.statistic, *tails.pvalue, own.variation.effect_size
        tested = ~np.isnan(found[:, 1])
        found[tested, 2] = adjusted(found[tested, 1], "holm")
        return tuple(
            Pair(levels[a], levels[b], *numbers)
            for (a, b), numbers in zip(pairs, found.tolist(), strict=True)
        )

    @property
    def drivers(self) -> tuple[GroupDriver, ...]:
        """`drivers_at` level 0.05."""
        return self.drivers_at(0.05)

    def drivers_at(self, alpha: float) -> tuple[GroupDriver, ...]:
        """The categories that differ, strongest first, with family-wise error ``alpha``.

        There are none unless the groups differ in location. At level 1, all are listed.
        """
        study = self.comparison
        if self.pvalue > alpha or study.samples is None:
            return ()
        (scores, pvalues), views, design = study.feature_tests, study.views, study.design
        order = np.argsort(-scores.round(9), kind="stable")
        order = order[pvalues[order] <= alpha]
        names, codes = self._classes
        fitted = design.contrasts.fitted(design.averaged(views.features[:, order]))
        if design.values is None:
            highest = level_means(fitted, design.labels).argmax(axis=0)
            ways = [f"highest in {design.groups.levels[at]}" for at in highest]
        else:
            ways = np.where(design.values[design.labels] @ fitted > 0, "rises", "falls").tolist()
        means = level_means(views.levels[:, order], codes).T.tolist()
        return tuple(
            GroupDriver(
                views.names[at], float(pvalues[at]), way, dict(zip(names, own, strict=True))
            )
            for at, way, own in zip(order, ways, means, strict=True)
        )

    @cached_property
    def embedding(self) -> Array:
        """Principal coordinates of the units after adjustment, shape (units, 2).

        They are scaled so that each axis's mean square is its share of the variation. With
        ``distance=`` there is a row for each row.
        """
        gram = self.comparison.variation.gram
        with serial_blas():
            values, vectors = gram.principal(MAP_PASSES)
        points = np.zeros((len(gram.diagonal), 2))
        scales = np.sqrt(values[:2] * len(points) / (gram.diagonal.sum() or 1))
        points[:, : len(scales)] = vectors[:2].T * scales
        return points * np.where((points**3).sum(axis=0) < 0, -1, 1)

    def columns(self) -> dict[str, list[Any]]:
        """Everything known of the study, as one row of plain values."""
        strongest = self.drivers[:MOST_DRIVERS]
        found = {
            "sample": self.samples[0],
            "n": self.size,
            "statistic": self.statistic,
            "pvalue": self.pvalue,
            "standard_error": self.standard_error,
            "n_resamples": self.n_resamples,
            "effect_size": self.effect_size,
            "r_squared": self.r_squared,
            "spread_pvalue": self.spread_pvalue,
            "drivers": ", ".join(f"{own.category} {own.direction}" for own in strongest),
        }
        return {name: [value] for name, value in found.items()}

    def lines(self, alpha: float = 0.05, adjust: str = "holm") -> list[tuple[str, str]]:
        return group_lines(self, alpha)

    @cached_property
    def _classes(self) -> tuple[tuple[str, ...], Array]:
        """The groups' names in sorted order, and the code of each row."""
        design = self.comparison.design
        if design.values is None:
            levels = design.groups.levels
            names = tuple(sorted(levels, key=float if all(map(is_numeral, levels)) else label_key))
            return names, np.array([names.index(level) for level in levels])[design.groups.codes]
        values = design.values[design.groups.codes]
        cut = min(np.quantile(values, 0.5, method="lower"), np.sort(design.values)[-2])
        return (f"up to {cut:.4g}", f"above {cut:.4g}"), (values > cut).astype(np.intp)
