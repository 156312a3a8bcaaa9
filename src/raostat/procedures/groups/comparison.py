"""The tests that make up a comparison of groups. Each is run only when it is asked for."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from raostat.calibration.base import Calibration, Tails
from raostat.calibration.methods import FEWER_DRAWS
from raostat.calibration.plans import Plan
from raostat.calibration.sequential import Automatic
from raostat.geometry.gram import Features, Gram, gram_of, squared_lengths
from raostat.hypotheses.rows.design import Design
from raostat.hypotheses.rows.exchangeable import Exchangeable
from raostat.models.base import Model
from raostat.runtime.arrays import TINY, Array
from raostat.runtime.caching import cached_property
from raostat.runtime.parallel import serial_blas
from raostat.spaces.views.base import Views
from raostat.spaces.views.choice import views_of
from raostat.statistics.groups.contrasts import Contrasts
from raostat.statistics.groups.pseudo_f import LargestScore, PseudoF, Separation, StudentisedF

# A wider group has another mean on any curved scale. That shift is of second order, so where it
# could pass for a difference in location, the difference in spread is plain at this level.
PLAIN_SPREAD = 0.001
SPREAD_GAP = 0.02  # a relative difference that shifts no mean visibly, in under 10,000 rows
LASTING_SPREAD = 0.01  # the level at which it must still show once rarefying has added noise
PLAIN_SHIFT = 0.01  # the level past which groups are not measured from one centre as well
# Where caution costs little, totals or spreads are treated as unequal from this level on.
SUSPECT = 0.1
UNEQUAL_TOTALS = 2  # a ratio between groups from which their counting noise differs visibly
SHALLOW = 10  # times the depth: a median total from here up points to failed samples
SHALLOW_SHARE = 0.1  # of rows that may fall short of the depth, if they are spread over the groups
COSTLY_PRODUCTS = 2_000_000  # for each permutation: 9,999 would then take seconds
FEWEST_FOR_SPREAD = 3  # two rows are always equally far from their centre
LARGEST_LEVERAGE = 1 / 3  # of strata, past which their means would absorb the rows' spread


class Deviations(NamedTuple):
    """Each unit's distance from a centre."""

    scales: list[Array]  # its group's: in the combined views, and then in others
    common: Array  # that of all the groups, in the combined views


@dataclass(frozen=True, eq=False)
class Comparison:
    """A study, and how to test it: here by the default statistic, on views of the rows.

    Attributes:
        samples: The rows, of any kind; None if only their distances are known.
        fits: A further view of them: their estimates within the model.
        method: None for the default.
    """

    samples: Any
    fits: Array | None
    design: Design
    model: Model
    method: Calibration | None
    seed: int
    is_classical = False

    def take(self, rows: Array, design: Design) -> Self:
        """Of some rows, under a design for them."""
        fits = None if self.fits is None else self.fits[rows]
        samples = self.samples and self.samples.take(rows)
        return replace(self, samples=samples, fits=fits, design=design)

    @cached_property
    def views(self) -> Views:
        """Of the rows."""
        return views_of(self.samples, self._depth)

    @property
    def contrasts(self) -> Contrasts:
        """Those of the test of location."""
        return self.design.contrasts

    @cached_property
    def variation(self) -> PseudoF:
        """The plain sums of squares, from which effect sizes and the map come."""
        with serial_blas():
            return PseudoF(self._gram(self.contrasts), self.contrasts)

    @cached_property
    def location(self) -> tuple[Plan, Tails]:
        """Of the statistics that must all show a difference, the one with the largest p-value."""
        with serial_blas():
            plans = (self._plan(own, self.contrasts) for own in self._statistics())
            found = ((plan, self._calibration.calibrate(plan, self.seed)) for plan in plans)
            return max(found, key=lambda pair: pair[1].pvalue[0])

    @property
    def least_pvalue(self) -> float:
        """The smallest p-value that the design and the number of permutations allow."""
        draws = self.location[1].draws.item()
        return max(self.design.least_pvalue, 1 / (1 + draws) if draws else 0)

    @cached_property
    def deviations(self) -> Deviations:
        """At one depth, and from one row each, so that their noise does not go with the groups."""
        design = self.design
        if design.members is not None:
            _, rows, sizes = np.unique(design.members, return_index=True, return_counts=True)
            groups = replace(design.groups, codes=design.labels)
            single = replace(design.take(rows), groups=groups, values=design.values)
            if design.contrasts.association(1 / sizes) <= SUSPECT and not single.obstacle:
                return self.take(rows, single).deviations
        views = self._equalised
        return self._plain_deviations if views is self.views else self._deviations(views)

    @cached_property
    def spread_pvalue(self) -> float:
        """That of Levene's test, studentised and by permutation. NaN for a group of under three."""
        contrasts = self.design.contrasts
        if self.design.values is None and self.design.smallest < FEWEST_FOR_SPREAD:
            return np.nan
        # One far row moves its group's centre away from all the others, which then seem to vary.
        # Distances from the common centre are exchangeable, but a shift can hide a spread in them.
        scales, common = self.deviations
        shifted = self.location[1].pvalue.item() <= PLAIN_SHIFT
        tested = [scales[0]] if shifted else [scales[0], common]
        grams = (gram_of(contrasts.nuisance.cleared(own[:, None])) for own in tested)
        plans = (self._plan(StudentisedF(gram, contrasts), contrasts) for gram in grams)
        return max(self._calibration.calibrate(plan, self.seed).pvalue.item() for plan in plans)

    @cached_property
    def feature_tests(self) -> tuple[Array, Array]:
        """Each named feature's score, and its p-value adjusted for all of them.

        One rare category is far from normal, so studentising would not make up for unequal totals.
        Nor would it for unequal spread, where a feature must differ on its plain scale as well.
        """
        with serial_blas():
            views, evidence = self._equalised, self._spread_evidence
            scores, pvalues = self._largest_scores(views.features)
            if evidence <= SUSPECT:
                levels, by_mean = views.levels, views.are_shares and evidence <= PLAIN_SPREAD
                # A rare share's variance goes with its mean, which is the better known.
                usual = levels.mean(axis=0) if by_mean else levels.var(axis=0)
                pvalues = np.maximum(pvalues, self._largest_scores(levels, usual)[1])
        return scores, pvalues

    def remarks(self) -> Iterator[str]:
        """What a reader should know of how the rows were compared."""
        yield from (views := self.views).notes
        if views.are_shares and self._is_shallow:
            yield (
                f"Rows were compared at a depth of {views.depth:,.0f}, though their median total "
                f"is {np.median(views.totals):,.0f}. Without the shallowest, rare categories "
                "weigh more."
            )
        if self._is_spread_unequal:
            yield (
                "The spreads differ on the plain or the log scale, so a difference in location had "
                "to show on both. The test of spread combines them, and may not show it."
            )

    def _statistics(self) -> Iterator[PseudoF]:
        contrasts = self.contrasts
        if self._is_spread_unequal:
            for view in self.views.scales(partial(self._adjusted, contrasts)):
                yield StudentisedF(gram_of(view), contrasts)
            return
        yield StudentisedF(self.variation.gram.compact().flattened(), contrasts)
        if self._is_noise_unequal or self._are_totals_unequal:
            # Flattening and standardising shrink noisier rows more, which sets their group apart.
            yield StudentisedF(self._gram(contrasts, self._equalised).compact(), contrasts)

    def _largest_scores(self, features: Array, usual: Array | None = None) -> tuple[Array, Array]:
        contrasts = self.design.contrasts
        statistic = LargestScore(self._adjusted(contrasts, features), usual)
        scores = statistic.scores(contrasts.observed[:, None])[0]
        plan, tails = self._plan(statistic, contrasts), Tails.unfilled(scores, scores)
        self._calibration.fill(tails, plan.trial(plan.groups[0]), plan, self.seed)
        return scores - 1, np.minimum(tails.pvalue, 1)

    @cached_property
    def _calibration(self) -> Calibration:
        costly = self.contrasts.observed.size * self.variation.gram.rank > COSTLY_PRODUCTS
        return self.method or (Automatic(max_resamples=FEWER_DRAWS) if costly else Automatic())

    def _plan(self, statistic: Separation, contrasts: Contrasts) -> Plan:
        return Plan(Exchangeable(self.design, contrasts), self.model, statistic)

    def _adjusted(self, contrasts: Contrasts, features: Array) -> Array:
        return contrasts.nuisance.cleared(self.design.averaged(features))

    def _gram(self, contrasts: Contrasts, views: Views | None = None) -> Gram:
        """Of the main views and the fits, each scaled to a total variance of 1."""
        adjust = partial(self._adjusted, contrasts)
        parts = (views or self.views).main(adjust)
        parts += [] if self.fits is None else [adjust(self.fits)]
        for part in parts:
            part *= 1 / np.sqrt(squared_lengths(part).sum() + TINY)
        return Features.of(*parts)

    @property
    def _are_totals_unequal(self) -> bool:
        """With few rows and features, totals show unequal noise where distances cannot."""
        logs = self.design.averaged(np.log(self.views.totals))
        return self._differ(logs, np.log(UNEQUAL_TOTALS), LASTING_SPREAD)

    @cached_property
    def _is_noise_unequal(self) -> bool:
        """Whether the groups' spreads, counting noise included, are far from equal."""
        design, scales = self.design, self._plain_deviations.scales
        if design.values is None and np.bincount(design.labels).max() < FEWEST_FOR_SPREAD:
            return False
        return any(self._differ(own, SPREAD_GAP * own.mean(), PLAIN_SPREAD) for own in scales)

    @property
    def _is_spread_unequal(self) -> bool:
        """Whether they still are at one depth."""
        return self._is_noise_unequal and self._spread_evidence <= LASTING_SPREAD

    def _differ(self, values: Array, gap: float, level: float) -> bool:
        fitted = self.contrasts.fitted(values)
        return bool(np.ptp(fitted) > gap and self.contrasts.association(values) <= level)

    @property
    def _spread_evidence(self) -> float:
        """The least p-value on any scale, by the F test."""
        return min(map(self.design.contrasts.association, self.deviations.scales))

    @cached_property
    def _plain_deviations(self) -> Deviations:
        return self._deviations(self.views)

    def _deviations(self, views: Views) -> Deviations:
        contrasts, strata = self.contrasts, self.contrasts.nuisance.strata
        if strata.any() and (strata.max() + 1) / len(strata) > LARGEST_LEVERAGE:
            contrasts = self.design.model(by_rows=False, strata=False)
        known = views is self.views and contrasts is self.contrasts
        with serial_blas():
            combined = self.variation.gram if known else self._gram(contrasts, views)
            # Sparse rows that vary more have more zeros, and so logarithms that vary less.
            plain = Features.of(self._adjusted(contrasts, views.coordinates))
            scales = [contrasts.deviations(combined), contrasts.deviations(plain)]
        return Deviations(scales, np.sqrt(combined.diagonal))

    @cached_property
    def _equalised(self) -> Views:
        unequal = self._is_shallow or self._goes_with_groups(np.log(self.views.totals))
        return self.views.equalised() if unequal else self.views

    @property
    def _is_shallow(self) -> bool:
        return bool(SHALLOW * self.views.depth <= np.median(self.views.totals))

    def _depth(self, totals: Array) -> float:
        """As deep as can be without the shallower rows' bias passing for a difference.

        The statistic sums over pairs of rows, so about the root of a group's size may be biased.
        """
        ordered = np.sort(totals)
        safe = ordered[int(np.sqrt(self.design.smallest) / 2)]
        deep = ordered[int(SHALLOW_SHARE * len(totals))]
        if deep <= safe or self._goes_with_groups(np.log(np.minimum(totals, deep))):
            return float(safe)
        return float(deep)

    def _goes_with_groups(self, values: Array) -> bool:
        return self.design.contrasts.association(self.design.averaged(values)) <= SUSPECT
