"""Confidence regions, by inverting the test."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

import numpy as np

from raostat.calibration.base import Calibration, Tails
from raostat.calibration.methods import Asymptotic, MonteCarlo
from raostat.calibration.plans import Plan
from raostat.calibration.sequential import choose_method
from raostat.calibration.trials import Trial
from raostat.hypotheses.simple import Simple
from raostat.learning.manifold import Manifold
from raostat.models.base import Model
from raostat.models.choice import choose_model
from raostat.models.families.family import Family
from raostat.models.submodels.mixtures import Mixture
from raostat.planning.paths import NearManifold, Unrestricted
from raostat.planning.profiles import Mixed, Profiled
from raostat.planning.tracing import Paths, traced
from raostat.runtime.arrays import Array
from raostat.runtime.errors import InputError
from raostat.runtime.limits import fraction
from raostat.runtime.lines import as_text, shown
from raostat.runtime.parallel import serial_blas
from raostat.runtime.progress import progress, tracked
from raostat.runtime.seeds import Seed, resolve_seed
from raostat.spaces.observations import Member
from raostat.statistics.base import Statistic
from raostat.statistics.choice import choose_statistic
from raostat.statistics.classical import LikelihoodRatio

MOST_SHOWN = 6  # categories in a printed region
# Hits expected at the level in one test. It makes the fewest that keep all of a region's tests
# within about half a second, in the units of `Trial.cost`.
LEAST_HITS, MOST_HITS, REGION_WORK = 25, 100, 5e7
ONLY = np.zeros(1, np.intp)  # the rows of a lone sample


@dataclass(frozen=True, eq=False, repr=False)
class ConfidenceRegion:
    """The distributions that the test does not reject.

    Attributes:
        candidates: Those tested, as rows of probabilities, or of a family's flat parameters.
        pvalues: Of each, shape (count,).
        members: The candidates in the region and, if none were given, the points of its outline
            at which the bounds are reached. There are none if the sample lies off the model.
        level: The confidence level.
        model: The model that they belong to.
        labels: The categories, if they have labels.
        seed: Pass it as ``rng`` to repeat the run.
    """

    candidates: Array
    pvalues: Array
    members: Array
    level: float
    model: Model
    labels: tuple[str, ...] | None
    seed: int
    _bounds: tuple[Any, Any] | None = None

    @property
    def bounds(self) -> tuple[Any, Any]:
        """The least and greatest of the region's probabilities, or of a family's parameters."""
        if self._bounds is None:
            raise InputError("The region is empty: the test rejects every candidate.")
        return self._bounds

    def __repr__(self) -> str:
        lines = [("Region", f"{self.level * 100:g}% confidence, within {self.model.description}")]
        if self._bounds is None:
            return as_text([*lines, ("Bounds", "none: the test rejects every candidate")])
        low, high = self.bounds
        if isinstance(low, dict):
            return as_text([*lines, ("At least", shown(low)), ("At most", shown(high))])
        ranges = zip(self.labels or range(len(low)), low, high, strict=True)
        texts = [f"{name} ({a:.3g} to {b:.3g})" for name, a, b in islice(ranges, MOST_SHOWN)]
        more = f" and {len(low) - MOST_SHOWN:,} more" * (len(low) > MOST_SHOWN)
        return as_text([*lines, ("Bounds", ", ".join(texts) + more)])


@progress("Confidence region")
def confidence_region(
    sample: Any,
    *,
    within: Model | None = None,
    level: float = 0.95,
    candidates: Any = None,
    statistic: str | Statistic = "auto",
    method: Calibration | None = None,
    rng: Seed = None,
) -> ConfidenceRegion:
    """The distributions that, as the null of `one_sample_test`, have ``p > 1 - level``.

    Args:
        sample: One sample.
        within: As in `one_sample_test`.
        level: The confidence level.
        candidates: The distributions to test, in the form of a null. By default, the region is
            traced to its extent in every probability or parameter. Within a learnt manifold, it
            reaches off the manifold by that one's own error.
        statistic: As in `one_sample_test`.
        method: As in `one_sample_test`. By default, 100 simulated exceedances at the level
            (down to 25 where tests are costly or many), or chi-squared where that is nearer.
        rng: As in `one_sample_test`.

    Examples:
        >>> import raostat as rs
        >>> low, high = rs.confidence_region(
        ...     [4, 6, 5, 3, 7], within=rs.families.Poisson(), rng=1
        ... ).bounds
        >>> round(low["mean"]), round(high["mean"])
        (3, 7)
    """
    model: Any = choose_model(within, sample)
    space, is_family = model.space, isinstance(model, Family)
    if space.records:
        space.distributions()  # which refuses
    given = [] if candidates is None else space.distributions(**{"the candidates": candidates})
    samples: Any = space.samples(sample, "the sample")
    if len(samples) > 1:
        raise InputError(f"A confidence region is for one sample, not {len(samples):,}.")
    if given and not is_family:  # labels are matched, and either may add categories
        own, *given = space.distributions(**{"the sample": samples, "the candidates": candidates})
        samples = replace(own, values=np.rint(own.values * samples.sizes).astype(np.int64))
    model = model.without(model.seen(samples))
    chosen, seed = choose_statistic(statistic, model), resolve_seed(rng)
    may_count = is_family and not given and chosen.name == LikelihoodRatio.name
    if may_count and (found := _by_total_counts(model, samples, level, method, seed)):
        return found
    alpha = round(1 - fraction(level, "level"), 12)
    inversion = _Inversion(model, samples, chosen, method and choose_method(method), alpha, seed)
    outline, extremes = list[Array](), list[Array]()
    with serial_blas():
        if given:
            for null in tracked(given[0].values, len(given[0])):
                inversion.test(null, len(given[0]))
        else:
            paths = inversion.paths()
            radii = traced(paths, lambda null: inversion.test(null, paths.tested), alpha)
            outline, extremes = paths.outline(radii)
    nulls, pvalues = np.array(inversion.nulls), np.array(inversion.pvalues)
    members, bounds = np.vstack([nulls[pvalues > alpha], *outline]), None
    if len(rows := np.vstack([members, *extremes])):
        points = model.published(rows) if is_family else rows
        bounds = _over(points, np.min), _over(points, np.max)
    return ConfidenceRegion(nulls, pvalues, members, level, model, samples.columns, seed, bounds)


def _by_total_counts(
    family: Any, samples: Any, level: float, method: Calibration | None, seed: int
) -> ConfidenceRegion | None:
    """A multinomial family's likelihood ratio is that of its total counts, and far quicker."""
    if (shares := family.as_shares(family.maximum_likelihood(samples.batch(ONLY)))) is None:
        return None
    counts, name = np.rint(shares[0][0] * shares[1] * samples.sizes), LikelihoodRatio.name
    found = confidence_region(counts, level=level, statistic=name, method=method, rng=seed)
    nulls, members = found.candidates[:, :-1], found.members[:, :-1]
    low, high = (dict.fromkeys(family.free, end) for end in found.bounds)
    return replace(found, candidates=nulls, members=members, model=family, _bounds=(low, high))


@dataclass(eq=False)
class _Inversion:
    """One sample's test at one null after another, and a record of them."""

    model: Any
    samples: Any
    statistic: Statistic
    method: Calibration | None
    alpha: float
    seed: int
    nulls: list[Array] = field(default_factory=list)
    pvalues: list[float] = field(default_factory=list)

    def test(self, null: Array, among: int) -> tuple[float, float]:
        """The p-value and its standard error, in one of about so many tests."""
        hypothesis = Simple(self.model.space, self._read_at(null), null[None])
        plan = Plan(hypothesis, self.model, self.statistic)
        tails = (self.method or _Thrifty(self.alpha, among)).calibrate(plan, self.seed)
        self.nulls.append(null)
        self.pvalues.append(tails.pvalue[0])
        return tails.pvalue[0], tails.standard_error[0]

    def paths(self) -> Paths:
        """Those that suit the model."""
        model, batch = self.model, self.samples.batch(ONLY)
        if isinstance(model, Manifold):
            return NearManifold(model, batch[0], self.alpha)
        if isinstance(model, Mixture):
            return Mixed(model, batch)
        if not model.restricted:
            return Unrestricted(model, self.statistic, batch[0], self.alpha)
        if isinstance(model, Family):
            model.check_spread(batch[0])
            batch = self._read_at(model.maximum_likelihood(batch)[0]).batch(ONLY)
        return Profiled(model, batch, self.alpha)

    def _read_at(self, null: Array) -> Any:
        """The sample as the test reads it, which for rounded measurements depends on the null."""
        if isinstance(self.model, Family) and not self.model.discrete:
            return Member(self.model, null).unrounded(self.samples)
        return self.samples


@dataclass(frozen=True)
class _Thrifty(Calibration):
    """Like the test's default, but with no exact sums or stages, which many tests cannot afford."""

    alpha: float
    tests: int

    def fill(self, tails: Tails, trial: Trial, plan: Plan, seed: int) -> None:
        if trial.scorer.at_limit:
            return Asymptotic().fill(tails, trial, plan, seed)
        hits = np.clip(REGION_WORK * self.alpha // (trial.cost * self.tests), LEAST_HITS, MOST_HITS)
        draws = round(hits / self.alpha) - 1
        trial.check_work(draws * self.tests)
        MonteCarlo(draws).fill(tails, trial, plan, seed)


def _over(points: Any, extreme: Callable[..., Any]) -> Any:
    if isinstance(points[0], dict):
        return {name: _over([point[name] for point in points], extreme) for name in points[0]}
    found = extreme(points, axis=0)
    return found if found.ndim else float(found)
