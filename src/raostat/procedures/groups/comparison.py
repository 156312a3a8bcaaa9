"""The tests that make up a comparison of groups. Each is run only when it is asked for."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from raostat.calibration.base import Calibration, Tails
from raostat.calibration.methods import FEWER_DRAWS
from raostat.calibration.plans import Plan
from raostat.calibration.sequential import Automatic
from raostat.geometry.gram import NEGLIGIBLE, Features, Gram, Matrix, gram_of, squared_lengths
from raostat.hypotheses.rows.design import Design
from raostat.hypotheses.rows.exchangeable import Exchangeable
from raostat.models.base import Model
from raostat.runtime.arrays import Array
from raostat.runtime.caching import cached_property
from raostat.runtime.parallel import serial_blas
from raostat.spaces.base import Samples
from raostat.spaces.records.space import Batches
from raostat.spaces.views.base import Views
from raostat.spaces.views.choice import views_of
from raostat.statistics.groups.contrasts import Contrasts
from raostat.statistics.groups.pseudo_f import (
    LargestScore,
    PseudoF,
    Separation,
    StudentisedF,
    combined,
)

# A wider group has another mean on any curved scale. That shift is of second order, so where it
# could pass for a difference in location, the difference in spread is plain at this level.
PLAIN_SPREAD = 0.001
LEAST_SPREAD = 0.02  # a relative difference that shifts no mean visibly, in under 10,000 rows
LASTING_SPREAD = 0.01  # the level at which it must still show once rarefying has added noise
# Where caution costs little, totals or spreads are treated as unequal from this level on.
SUSPECT = 0.1
SHALLOW = 10  # times the depth: a median total from here up points to failed samples
SHALLOW_SHARE = 0.1  # of rows that may fall short of the depth, if they are spread over the groups
# Past this many products for each permutation, the default is 999 permutations and not 9,999.
COSTLY_PRODUCTS = 2_000_000
FEWEST_FOR_SPREAD = 3  # two rows are always equally far from their centre
LARGEST_LEVERAGE = 1 / 3  # of strata, past which their means would absorb the rows' spread


@dataclass(frozen=True, eq=False)
class Distance:
    """A classical distance between rows: as their matrix, or as Euclidean features."""

    name: str
    values: Array
    is_matrix: bool

    def take(self, rows: Array) -> Distance:
        """Between some rows."""
        return replace(self, values=self.values[np.ix_(rows, rows) if self.is_matrix else rows])


@dataclass(frozen=True, eq=False)
class Comparison:
    """A study, and how to test it.

    Attributes:
        samples: The rows, unless only their distances are known.
        fits: A further view of them: their estimates within the model.
        distance: What replaces the views, for classical PERMANOVA.
        method: None for the default.
    """

    samples: Samples | None
    fits: Array | None
    distance: Distance | None
    design: Design
    model: Model
    method: Calibration | None
    seed: int

    def take(self, rows: Array, design: Design) -> Comparison:
        """Of some rows, under a design for them."""
        return replace(
            self,
            samples=self.samples and self.samples.take(rows),
            fits=None if self.fits is None else self.fits[rows],
            distance=self.distance and self.distance.take(rows),
            design=design,
        )

    @cached_property
    def views(self) -> Views:
        """Of the rows."""
        return views_of(self.samples, self._depth)

    @property
    def is_shallow(self) -> bool:
        """Whether a few rows hold the depth far under the usual total."""
        return bool(SHALLOW * self.views.depth <= np.median(self.views.totals))

    @cached_property
    def contrasts(self) -> Contrasts:
        """PERMANOVA keeps every row, and lets strata restrict only the permutations."""
        design = self.design
        if self.distance and (design.blocks.any() or design.members is not None):
            return design.model(by_rows=True, strata=False)
        return design.contrasts

    @cached_property
    def variation(self) -> PseudoF:
        """The plain sums of squares, from which effect sizes and the map come."""
        with serial_blas():
            gram = self._gram(self.contrasts)
        name = f"pseudo-F, {self.distance.name}" if self.distance else "pseudo-F"
        return PseudoF(gram, self.contrasts, name)

    @cached_property
    def location(self) -> tuple[Plan, Tails]:
        """Of the statistics that must all show a difference, the one with the largest p-value."""
        with serial_blas():
            tests = (self._test(own, own.contrasts) for own in self._statistics())
            found = ((test, self.calibration.calibrate(test, self.seed)) for test in tests)
            return max(found, key=lambda pair: pair[1].pvalue[0])

    @cached_property
    def is_noise_unequal(self) -> bool:
        """Whether the groups' spreads, counting noise included, are far from equal."""
        design = self.design
        if design.values is None and np.bincount(design.labels).max() < FEWEST_FOR_SPREAD:
            return False
        basis = design.contrasts.observed
        return any(
            np.ptp(basis @ own @ basis) > LEAST_SPREAD * own.mean()
            and design.contrasts.association(own) <= PLAIN_SPREAD
            for own in self._plain_deviations
        )

    @property
    def is_spread_unequal(self) -> bool:
        """Whether they still are at one depth."""
        return self.is_noise_unequal and self._spread_evidence <= LASTING_SPREAD

    @property
    def deviations(self) -> Array:
        """Each unit's distance from its group's centre, in the views that shifts distort least."""
        return self._equal_deviations[0]

    @cached_property
    def spread_pvalue(self) -> float:
        """That of Levene's test, studentised and by permutation. NaN for a group of under three."""
        contrasts, deviations = self.design.contrasts, self.deviations
        if self.design.values is None and self.design.smallest < FEWEST_FOR_SPREAD:
            return np.nan
        left = _without_rounding(contrasts.nuisance.residuals(deviations[:, None]), deviations)
        test = self._test(StudentisedF(gram_of(left), contrasts), contrasts)
        return self.calibration.calibrate(test, self.seed).pvalue.item()

    @cached_property
    def feature_tests(self) -> tuple[Array, Array]:
        """Each named feature's score, and its p-value adjusted for all of them.

        One rare category is far from normal, so studentising would not make up for unequal totals.
        Nor would it for unequal spread, where a feature must differ on its plain scale as well.
        """
        views = self._equalised
        with serial_blas():
            scores, pvalues = self._largest_scores(views.features)
            if self._spread_evidence <= SUSPECT:
                pvalues = np.maximum(pvalues, self._largest_scores(views.levels)[1])
        return scores, pvalues

    @cached_property
    def calibration(self) -> Calibration:
        """The user's method, or the default for a study of this size."""
        products = self.contrasts.observed.size * self.variation.gram.rank
        default = (
            Automatic(max_resamples=FEWER_DRAWS) if products > COSTLY_PRODUCTS else Automatic()
        )
        return self.method or default

    def _statistics(self) -> Iterator[PseudoF]:
        if self.distance:
            yield self.variation
            return
        yield StudentisedF(self.variation.gram.flattened(), self.contrasts)
        if self.is_spread_unequal:
            for view in self.views.scales(partial(self._adjusted, self.contrasts)):
                yield StudentisedF(gram_of(view), self.contrasts)
        elif self.is_noise_unequal or (
            isinstance(self.samples, Batches) and self._equalised is not self.views
        ):
            # Flattening and standardising shrink noisier rows more, which sets their group apart.
            yield StudentisedF(self._gram(self.contrasts, self._equalised), self.contrasts)

    @cached_property
    def _equalised(self) -> Views:
        views = self.views
        unequal = self.is_shallow or self._goes_with_groups(np.log(views.totals))
        return views.equalised() if unequal else views

    def _largest_scores(self, features: Array) -> tuple[Array, Array]:
        contrasts = self.design.contrasts
        statistic = LargestScore(self._adjusted(contrasts, features))
        scores = statistic.scores(contrasts.observed[:, None])[0]
        plan, tails = self._test(statistic, contrasts), Tails.unfilled(scores, scores)
        self.calibration.fill(tails, plan.trial(plan.groups[0]), plan, self.seed)
        return scores - 1, np.minimum(tails.pvalue, 1)

    def _test(self, statistic: Separation, contrasts: Contrasts) -> Plan:
        return Plan(Exchangeable(contrasts, self.design.blocks), self.model, statistic)

    def _adjusted(self, contrasts: Contrasts, features: Array) -> Array:
        left = contrasts.nuisance.residuals(self.design.averaged(features))
        return _without_rounding(left, features)

    def _gram(self, contrasts: Contrasts, views: Views | None = None) -> Gram:
        if self.distance:
            residuals, values = contrasts.nuisance.residuals, self.distance.values
            if self.distance.is_matrix:
                return Matrix.of_distances(values, contrasts.nuisance.basis)
            return gram_of(_without_rounding(residuals(values), values))
        adjust = partial(self._adjusted, contrasts)
        fits = [] if self.fits is None else [adjust(self.fits)]
        return combined([*(views or self.views).main(adjust), *fits])

    @property
    def _spread_evidence(self) -> float:
        """The least p-value on any scale, by the F test."""
        return min(map(self.design.contrasts.association, self._equal_deviations))

    @cached_property
    def _plain_deviations(self) -> list[Array]:
        return self._deviations()

    @cached_property
    def _equal_deviations(self) -> list[Array]:
        """Of units whose noise does not go with the groups: at one depth, and from one row each."""
        design = self.design
        if self.distance:
            return self._plain_deviations
        if design.members is not None:
            _, rows, sizes = np.unique(design.members, return_index=True, return_counts=True)
            groups = replace(design.groups, codes=design.labels)
            single = replace(design.take(rows), groups=groups, values=design.values)
            if design.contrasts.association(1 / sizes) <= SUSPECT and not single.obstacle:
                return self.take(rows, single)._equal_deviations
        views = self._equalised
        return self._plain_deviations if views is self.views else self._deviations(views)

    def _deviations(self, views: Views | None = None) -> list[Array]:
        """In the combined views and then, for counts, in their plain roots."""
        contrasts, strata = self.contrasts, self.contrasts.nuisance.strata
        if strata.any() and (strata.max() + 1) / len(strata) > LARGEST_LEVERAGE:
            contrasts = self.design.model(by_rows=False, strata=False)
        known = views is None and contrasts is self.contrasts
        with serial_blas():
            grams = [self.variation.gram if known else self._gram(contrasts, views)]
            if not self.distance and (views := views or self.views).are_shares:
                # Sparse rows that vary more have more zeros, and so logarithms that vary less.
                grams.append(Features(((1, self._adjusted(contrasts, views.coordinates)),)))
            found = map(contrasts.deviations, grams)
            return list(found if contrasts.members is None else map(self.design.averaged, found))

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


def _without_rounding(residuals: Array, values: Array) -> Array:
    """Zeros, if the residuals are only what rounding left of identical rows."""
    if squared_lengths(residuals.ravel()) <= NEGLIGIBLE**2 * squared_lengths(
        values[0].ravel()
    ) * len(values):
        residuals[:] = 0
    return residuals
