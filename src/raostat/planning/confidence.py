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
from raostat.data.tables import Table
from raostat.hypotheses.simple import Simple
from raostat.learning.manifold import Manifold
from raostat.models.base import CountModel, Model
from raostat.models.choice import choose_model
from raostat.models.families.family import Family
from raostat.models.ordinal import Ordinal
from raostat.models.simplex import Simplex
from raostat.planning.paths import NearManifold, Paths, Profiled, Unrestricted
from raostat.planning.tracing import chi_radius, traced
from raostat.runtime.arrays import Array, normalised, row_blocks
from raostat.runtime.errors import InputError
from raostat.runtime.limits import fraction
from raostat.runtime.lines import as_text, shown
from raostat.runtime.parallel import serial_blas
from raostat.runtime.seeds import Seed, resolve_seed
from raostat.spaces.observations import Member
from raostat.statistics.averaged.ratio import WIDE, AveragedLikelihood
from raostat.statistics.base import Statistic
from raostat.statistics.choice import choose_statistic
from raostat.statistics.classical import LikelihoodRatio

MOST_OUTLINE_CELLS = 2**22
MOST_SHOWN = 6  # categories in a printed region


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
    # Rows with the bounds of an outline that is too large to keep.
    extremes: list[Array] = field(default_factory=list)

    @property
    def bounds(self) -> tuple[Any, Any]:
        """The least and greatest of the members' probabilities, or of a family's parameters."""
        if not len(rows := np.vstack([self.members, *self.extremes])):
            raise InputError("The region is empty: the test rejects every candidate.")
        if not isinstance(self.model, Family):
            return rows.min(axis=0), rows.max(axis=0)
        points = self.model.published(rows)
        return _over(points, np.min), _over(points, np.max)

    def __repr__(self) -> str:
        lines = [("Region", f"{self.level * 100:g}% confidence, within {self.model.description}")]
        if not len(self.members):
            return as_text([*lines, ("Bounds", "none: the test rejects every candidate")])
        low, high = self.bounds
        if isinstance(low, dict):
            return as_text([*lines, ("At least", shown(low)), ("At most", shown(high))])
        ranges = zip(self.labels or range(len(low)), low, high, strict=True)
        texts = [f"{name} ({a:.3g} to {b:.3g})" for name, a, b in islice(ranges, MOST_SHOWN)]
        more = f" and {len(low) - MOST_SHOWN:,} more" * (len(low) > MOST_SHOWN)
        return as_text([*lines, ("Bounds", ", ".join(texts) + more)])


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
            (25 where draws are costly), or chi-squared where that is nearer.
        rng: As in `one_sample_test`.

    Examples:
        >>> import raostat as rs
        >>> low, high = rs.confidence_region(
        ...     [4, 6, 5, 3, 7], within=rs.families.Poisson(), rng=1
        ... ).bounds
        >>> round(low["mean"]), round(high["mean"])
        (3, 7)
    """
    model = choose_model(within, sample)
    if model.space.records:
        model.space.distributions()  # which refuses
    samples = model.space.samples(sample, "the sample")
    if len(samples) > 1:
        raise InputError(f"A confidence region is for one sample, not {len(samples):,}.")
    given = None
    if candidates is not None:
        given, own = model.space.distributions(**{"the candidates": candidates}), samples
        if isinstance(model, CountModel):
            inputs = {"the sample": samples, "the candidates": candidates}
            own, *given = model.space.distributions(**inputs)
            samples = replace(own, values=np.rint(own.values * samples.sizes).astype(np.int64))
    model = model.without(model.seen(samples))
    chosen, seed = choose_statistic(statistic, model), resolve_seed(rng)
    alpha = round(1 - fraction(level, "level"), 12)
    costly = getattr(samples, "width", 0) > WIDE or model.costly
    method = choose_method(method or _SimulatedOrLimit(round((25 if costly else 100) / alpha) - 1))
    inversion = _Inversion(model, samples, chosen, method, seed)
    with serial_blas():
        outline, extremes = ([], []) if given else inversion.outline(alpha)
        for null in given[0].values if given else ():
            inversion.test(null)
    nulls, pvalues = np.array(inversion.nulls), np.array(inversion.pvalues)
    members = np.vstack([nulls[pvalues > alpha], *outline])
    return ConfidenceRegion(nulls, pvalues, members, level, model, samples.columns, seed, extremes)


class _SimulatedOrLimit(MonteCarlo):
    """Like the test's default, but with no exact sums or stages, which many tests cannot afford."""

    def fill(self, tails: Tails, trial: Trial, plan: Plan, seed: int) -> None:
        method = Asymptotic() if trial.scorer.at_limit else MonteCarlo(self.n_resamples)
        method.fill(tails, trial, plan, seed)


@dataclass(eq=False)
class _Inversion:
    """One sample's test at one null after another, and a record of them."""

    model: Any
    samples: Any
    statistic: Statistic
    method: Calibration
    seed: int
    nulls: list[Array] = field(default_factory=list)
    pvalues: list[float] = field(default_factory=list)

    def test(self, null: Array) -> tuple[float, float]:
        """The p-value, and its standard error."""
        hypothesis = Simple(self.model.space, self._read_at(null), null[None])
        tails = self.method.calibrate(Plan(hypothesis, self.model, self.statistic), self.seed)
        self.nulls.append(null)
        self.pvalues.append(tails.pvalue[0])
        return tails.pvalue[0], tails.standard_error[0]

    def outline(self, alpha: float) -> tuple[list[Array], list[Array]]:
        """Blocks of the points at which bounds are reached; or, if too many, of their extremes."""
        if (counted := self._as_counts()) is not None:
            found = counted.outline(alpha)
            self.nulls, self.pvalues = [null[:-1] for null in counted.nulls], counted.pvalues
            return [block[:, :-1] for block in found[0]], []
        paths = self._paths(alpha)
        radii, width = traced(paths, self.test, alpha), len(self.nulls[0])
        reached = np.flatnonzero(~np.isnan(radii))
        # The fit is a member too, and on an edge it is a bound.
        reached, radii = np.append(reached[:1], reached), np.append(0 * reached[:1], radii[reached])
        blocks = (paths.at(reached[b], radii[b]) for b in row_blocks(len(reached), width))
        if isinstance(paths, NearManifold):
            blocks = (paths.boxed(block, alpha) for block in blocks)
        if len(reached) * width <= MOST_OUTLINE_CELLS or isinstance(self.model, Family):
            return list(blocks), []
        return [], [np.array([block.min(axis=0), block.max(axis=0)]) for block in blocks]

    def _paths(self, alpha: float) -> Paths:
        model, batch = self.model, self.samples.batch(np.zeros(1, np.intp))
        if isinstance(model, Manifold):
            return NearManifold(model, batch[0])
        if not model.restricted:
            term = getattr(self.statistic, "term", LikelihoodRatio().term)
            rated = isinstance(model, Ordinal) and isinstance(self.statistic, AveragedLikelihood)
            scores = model.space.scores(normalised(batch[0])) if rated else None
            return Unrestricted(batch[0], term, alpha, scores)
        if isinstance(model, Family):
            model.check_spread(batch[0])
            batch = self._read_at(model.maximum_likelihood(batch)[0]).batch(np.zeros(1, np.intp))
        width = model.maximum_likelihood(batch).size
        outputs = _published(model, width) if isinstance(model, Family) else model.probabilities
        return Profiled(model, batch, outputs, 1.25 * chi_radius(width, alpha))

    def _read_at(self, null: Array) -> Any:
        """The sample as the test reads it, which for rounded measurements depends on the null."""
        if isinstance(self.model, Family) and not self.model.discrete:
            return Member(self.model, null).unrounded(self.samples)
        return self.samples

    def _as_counts(self) -> "_Inversion | None":
        """A multinomial family's likelihood ratio is that of its total counts, and far quicker."""
        if not isinstance(self.model, Family) or self.statistic.name != LikelihoodRatio.name:
            return None
        fit = self.model.maximum_likelihood(self.samples.batch(np.zeros(1, np.intp)))
        if (shares := self.model.as_shares(fit)) is None:
            return None
        counts = Table(np.rint(shares[0] * shares[1] * self.samples.sizes).astype(np.int64))
        return _Inversion(Simplex(), counts, self.statistic, self.method, self.seed)


def _published(family: Family, width: int) -> Callable[[Array], Array]:
    """From flat points to the distinct numbers that users see, such as an implied last share."""
    probes = family.published(np.eye(width + 1, width, -1))
    table = np.array([_flat(point) for point in probes])
    table[1:] -= table[0]
    table = np.unique(table, axis=1)
    return lambda points: table[0] + points @ table[1:]


def _flat(point: Any) -> Array:
    return (
        np.concatenate(list(map(_flat, point.values())))
        if isinstance(point, dict)
        else np.ravel(point)
    )


def _over(points: list[Any], extreme: Callable[..., Any]) -> Any:
    if isinstance(points[0], dict):
        return {name: _over([point[name] for point in points], extreme) for name in points[0]}
    found = extreme(points, axis=0)
    return found if found.ndim else float(found)
