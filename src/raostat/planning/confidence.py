"""Confidence regions, by inverting the test."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from raostat.calibration.base import Calibration
from raostat.calibration.methods import MonteCarlo
from raostat.calibration.sequential import choose_method
from raostat.data.measurements import Measurements
from raostat.hypotheses.simple import Simple
from raostat.models.base import CountModel, Model
from raostat.models.choice import choose_model
from raostat.models.families.family import Family
from raostat.planning.candidates import rays_around
from raostat.procedures.run import Test
from raostat.runtime.arrays import Array
from raostat.runtime.errors import InputError
from raostat.runtime.limits import fraction
from raostat.runtime.lines import as_text
from raostat.runtime.seeds import Seed, resolve_seed
from raostat.statistics.base import Statistic
from raostat.statistics.choice import choose_statistic

CANDIDATES = 320
WIDENINGS = 3


@dataclass(frozen=True, eq=False, repr=False)
class ConfidenceRegion:
    """The candidates that the test does not reject.

    Attributes:
        candidates: Those tested, as rows of probabilities, or of a family's flat parameters.
        pvalues: Of each, shape (count,).
        level: The confidence level.
        model: The model that they belong to.
        labels: The categories, if they have labels.
        seed: Pass it as ``rng`` to repeat the run.
    """

    candidates: Array
    pvalues: Array
    level: float
    model: Model
    labels: tuple[str, ...] | None
    seed: int

    @property
    def members(self) -> Array:
        """The candidates in the region. There are none if the sample lies off the model."""
        return self.candidates[self.pvalues > round(1 - self.level, 12)]

    @property
    def bounds(self) -> tuple[Any, Any]:
        """The least and greatest of the members' probabilities, or of a family's parameters."""
        if not len(self.members):
            raise InputError("The region is empty: the test rejects every candidate.")
        low, high = self.members.min(axis=0), self.members.max(axis=0)
        if not isinstance(self.model, Family):
            return low, high
        return self.model.parameters(low), self.model.parameters(high)

    def __repr__(self) -> str:
        found = f"{len(self.members):,} of {len(self.candidates):,} candidates"
        return as_text(
            [("Region", f"{found} at level {self.level:g}"), ("Within", self.model.description)]
        )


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
        candidates: The distributions to test, in the form of a null. By default, about 320
            members of the model on rays from the sample's fit, which trace the region's outline.
        statistic: As in `one_sample_test`.
        method: As in `one_sample_test`. By default, 100 simulated exceedances at the level.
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
    batch, size = samples.batch(np.zeros(1, np.intp)), int(samples.sizes[0])
    chosen, seed = choose_statistic(statistic, model), resolve_seed(rng)
    alpha = round(1 - fraction(level, "level"), 12)
    method = method or MonteCarlo(round(100 / alpha) - 1)

    def pvalues(nulls: Array) -> Array:
        copies = (
            Measurements([batch[0]] * len(nulls), samples.variables)
            if isinstance(samples, Measurements)
            else samples.take(np.zeros(len(nulls), np.intp))
        )
        test = Test(Simple(model.space, copies, nulls), chosen, [model], np.zeros(len(nulls), int))
        return test.tails(choose_method(method), seed).pvalue

    if given:
        nulls, found = given[0].values, pvalues(given[0].values)
    else:
        nulls, found = _explored(model, batch, size, alpha, pvalues)
    return ConfidenceRegion(nulls, found, level, model, samples.columns, seed)


def _explored(
    model: Model, batch: Array, size: int, alpha: float, pvalues: Any
) -> tuple[Array, Array]:
    """Walks out along the rays, and further along any whose end is still accepted."""
    radius = (2 + np.sqrt(-2 * np.log(alpha))) / np.sqrt(size)
    rays = rays_around(model, batch, radius)
    open_rays = np.ones(len(rays(np.zeros(1))), bool)
    count, nulls, found = max(CANDIDATES // len(open_rays), 12), [], []
    steps = np.linspace(0, radius, count)
    for _ in range(WIDENINGS + 1):
        members = rays(steps)[open_rays]
        nulls.append(members.reshape(-1, members.shape[-1]))
        found.append(pvalues(nulls[-1]))
        open_rays[open_rays] = found[-1][count - 1 :: count] > alpha
        if not open_rays.any():
            break
        steps = np.linspace(steps[-1], 2 * steps[-1], count)
    return np.concatenate(nulls), np.concatenate(found)
