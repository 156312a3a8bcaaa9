"""A family or a restriction of it, and the least score norm there (the paper's section 4.1)."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from raostat.geometry.differences import natural_units
from raostat.geometry.optimise import minimise
from raostat.individuals.distance import as_family
from raostat.laws.base import Law
from raostat.models.base import Model
from raostat.models.families.family import Family
from raostat.models.families.intervals import LARGEST_LOG
from raostat.models.families.location import LocationScale
from raostat.models.families.multinormal import MultivariateNormal
from raostat.models.simplex import Simplex
from raostat.models.submodels.submodel import Submodel
from raostat.runtime.arrays import Array
from raostat.runtime.errors import InputError
from raostat.runtime.lines import shown
from raostat.spaces.base import Samples
from raostat.statistics.divergences import power_divergence

# S can vanish at infinity. A search keeps within this much log likelihood per observation of the
# restricted estimate, which is far enough for a normal mean that is wrong by 20 deviations.
REACH = 3.0


class Restriction(ABC):
    """Points are the restriction's own parameters; S is the score norm in the whole model."""

    whole: Model
    own: Family | Submodel
    description: str
    reaches: tuple[float, ...] = (2,)

    @abstractmethod
    def samples(self, data: Any) -> Samples:
        """The user's input, checked."""

    @abstractmethod
    def sizes(self, batch: Array) -> tuple[int, int]:
        """The number of parameters in the whole model and in the restriction."""

    @abstractmethod
    def norm(self, batch: Array, points: Array) -> Array:
        """``S = s' G⁻¹ s``, shape (..., count)."""

    @abstractmethod
    def least_norm(self, batch: Array, starts: Array | None = None) -> tuple[Array, Array]:
        """Where S is least near each start (by default the likeliest point), and S there."""

    @abstractmethod
    def law(self, point: Array, size: int) -> Law:
        """Of samples from one member."""

    def plausible(self, batch: Array) -> Array:
        """One sample's most likely point, and others some standard errors to each side."""
        there, back = self.own.to_free, self.own.from_free
        with np.errstate(all="ignore"):
            fit = self.own.maximum_likelihood(batch)
            errors = natural_units(lambda at: -self.own.log_likelihood(batch, back(at)), there(fit))
        axes = np.diag(errors[0].clip(max=0.3))  # the cap is for a flat likelihood
        steps = np.vstack([reach * axes for reach in self.reaches])
        return np.vstack([fit, back(there(fit) + np.vstack([steps, -steps]))])

    def least_anywhere(self, batch: Array) -> Array:
        """The least S in the whole model."""
        return np.zeros(len(batch))


@dataclass(eq=False)
class OfFamily(Restriction):
    """A family with some parameters fixed, or none."""

    whole: Family
    own: Family
    description: str

    def samples(self, data: Any) -> Samples:
        found = self.whole.space.samples(data, "the sample")
        size = np.abs(found.batch(np.zeros(1, np.intp))).max()
        if size and abs(np.log(size)) > LARGEST_LOG / 2:
            raise InputError(f"The information in values of size {size:.0e} overflows: rescale.")
        return found

    def sizes(self, batch: Array) -> tuple[int, int]:
        return self.whole.size(batch.shape[-1]), self.own.size(batch.shape[-1])

    def norm(self, batch: Array, points: Array) -> Array:
        wide = self.whole.widened(self.own, points)
        with np.errstate(all="ignore"):
            scores = [
                self.whole.total_score(batch, own) for own in wide.reshape(-1, *wide.shape[-2:])
            ]
            information = self.whole.fisher_information(wide)
            # On a common scale, so that one small ridge can stand for a direction that is lost.
            units = np.diagonal(information, axis1=-2, axis2=-1) ** -0.5
            scaled = np.reshape(scores, (*wide.shape[:-2], len(batch), -1)) * units
            matrix = information * units[..., None] * units[..., None, :]
            solved = np.linalg.solve(matrix + 1e-14 * np.eye(wide.shape[-1]), scaled[..., None])
            return (solved[..., 0] * scaled).sum(axis=-1) / batch.shape[1]

    def least_norm(self, batch: Array, starts: Array | None = None) -> tuple[Array, Array]:
        starts = self.own.maximum_likelihood(batch) if starts is None else starts
        size, floors = (
            batch.shape[1],
            self.own.log_likelihood(batch, starts) - REACH * batch.shape[1],
        )

        def loss(free: Array, rows: Any) -> Array:
            points = self.own.from_free(free)
            near = self.own.log_likelihood(batch[rows], points) >= floors[rows]
            return np.where(near, self.norm(batch[rows], points) / size, np.nan)

        with np.errstate(all="ignore"):
            free = self.own.to_free(starts)
            units = natural_units(
                lambda at: -self.own.log_likelihood(batch, self.own.from_free(at)) / size, free
            )
        found, losses = minimise(loss, free, batch[0].size, units.clip(max=10 * batch.std() + 2))
        # S is undefined on the edge of a family, but tends to 0 where the likelihood peaks there.
        return self.own.from_free(found), size * np.where(np.isfinite(losses), losses, 0)

    def plausible(self, batch: Array) -> Array:
        # In these families the statistic's law is the same at every member.
        pivotal = isinstance(self.own, LocationScale | MultivariateNormal)
        return self.own.maximum_likelihood(batch) if pivotal else super().plausible(batch)

    def law(self, point: Array, size: int) -> Law:
        return self.own.space.law(point, size)

    def least_anywhere(self, batch: Array) -> Array:
        everywhere = OfFamily(self.whole, self.whole, "")
        fits = self.whole.maximum_likelihood(batch)
        least, rootless = np.zeros(len(batch)), everywhere.norm(batch, fits) > 1e-8
        if rootless.any():
            least[rootless] = everywhere.least_norm(batch[rootless], fits[rootless])[1]
        return least


class OfCounts(Restriction):
    """A submodel of the multinomial family, in which S is Pearson's statistic."""

    own: Submodel
    reaches = (0.7, 1.4, 2.1, 3, 4)  # a tail of counts is jagged in the parameter

    def __init__(self, submodel: Submodel) -> None:
        self.whole, self.own = Simplex(submodel.space), submodel
        self.description = submodel.description

    def samples(self, data: Any) -> Samples:
        return self.own.space.samples(data, "the sample")

    def sizes(self, batch: Array) -> tuple[int, int]:
        return batch.shape[1] - 1, self.own.dim

    def norm(self, batch: Array, points: Array) -> Array:
        expected = batch.sum(axis=1, keepdims=True) * self.own.probabilities(points)
        return power_divergence(batch, expected, 1).sum(axis=-1)

    def least_norm(self, batch: Array, starts: Array | None = None) -> tuple[Array, Array]:
        totals = batch.sum(axis=1)
        starts = self.own.maximum_likelihood(batch) if starts is None else starts

        def loss(free: Array, rows: Array) -> Array:
            return self.norm(batch[rows], self.own.from_free(free)) / totals[rows]

        found, losses = minimise(loss, self.own.to_free(starts), batch.shape[1])
        return self.own.from_free(found), totals * losses

    def law(self, point: Array, size: int) -> Law:
        return self.own.space.law(self.own.probabilities(point), size)


def restriction_of(within: Any, restriction: Any) -> Restriction:
    """What a family and a dict of fixed values, or a submodel alone, describe."""
    if isinstance(restriction, Submodel):
        if within is not None:
            raise InputError("A submodel restricts the multinomial family: leave out within=.")
        return OfCounts(restriction)
    family = as_family(within)
    if not isinstance(restriction, Mapping):
        raise InputError("A restriction is a dict of fixed parameters, or a submodel of counts.")
    description = f"{family!r} with {shown(restriction)}"
    return OfFamily(family, family.fixing(restriction), description)
