"""A model that is the null hypothesis, inside the model where the alternatives lie."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from raostat.geometry.differences import natural_units
from raostat.models.base import Model, Points
from raostat.models.families.family import Family
from raostat.models.families.tied import Tied, has_ties
from raostat.models.simplex import Simplex
from raostat.models.submodels.mixtures import Mixture
from raostat.models.submodels.submodel import Submodel
from raostat.runtime.arrays import Array
from raostat.runtime.caching import cached_property
from raostat.runtime.errors import InputError, listed
from raostat.runtime.lines import shown

LARGEST_ERROR = 0.3  # in free coordinates, where the likelihood is flat


@dataclass(frozen=True, eq=False)
class Nesting:
    """Points are those of ``null``, unless they are said to be widened into ``whole``."""

    null: Any
    whole: Model
    description: str  # completes "the sample comes from ..."

    @classmethod
    def of_counts(cls, null: Submodel, within: Any) -> "Nesting":
        """A submodel within a larger one, or among all distributions."""
        if within is None:
            return cls(null, Simplex(null.space), null.description)
        if not isinstance(within, Submodel):
            raise InputError(
                f"With a submodel as the null ({null.description}), within= is a larger submodel "
                "that contains it. Leave it out to ask whether the model fits at all."
            )
        labels = null.space.labels, within.space.labels
        if null.width != within.width or (all(labels) and labels[0] != labels[1]):
            raise InputError("The null and within= must list the same categories, in one order.")
        members = null.profiles if isinstance(null, Mixture) else null.sample(9, rng=0)
        try:
            within.locate(members)
        except InputError as error:
            raise InputError(f"within= must contain the whole of the null. {error}") from None
        nesting = cls(null, within, null.description)._checked(null.dim, within.dim)
        names = list(nesting.added.values())
        if len(names) == within.dim - null.dim and isinstance(names[0], str):
            return cls(null, within, f"{null.description}, without {listed(names)}")
        return nesting

    @classmethod
    def of_family(cls, null: Family | Mapping[Any, Any], whole: Family, batch: Array) -> "Nesting":
        """A subfamily, or a dict that fixes or ties parameters, for samples like these."""
        own: Any
        if isinstance(null, Family):
            own, description = null, null.description
            _check_contains(whole, own, batch)
        elif has_ties(null):
            own = Tied(whole, null, whole.maximum_likelihood(batch)[0])
            description = f"{whole!r} with {own.ties}"
        else:
            own, description = whole.fixing(null), f"{whole!r} with {shown(null)}"
        return cls(own, whole, description)

    @cached_property
    def added(self) -> dict[int, Any]:
        """Where both are mixtures, the names of the profiles that the null lacks, by position."""
        null, whole = self.null, self.whole
        if not (isinstance(null, Mixture) and isinstance(whole, Mixture)):
            return {}
        shared = np.isclose(whole.profiles[:, None], null.profiles).all(axis=2).any(axis=1)
        return {place: name for place, name in enumerate(whole.names) if not shared[place]}

    def sizes(self, batch: Array) -> tuple[int, int]:
        """The number of parameters in the whole model and in the null."""
        whole: Any = self.whole
        if isinstance(whole, Family):
            return whole.size(batch.shape[-1]), self.null.size(batch.shape[-1])
        return getattr(whole, "dim", self.null.width - 1), self.null.dim

    def checked(self, batch: Array) -> "Nesting":
        """Itself, if there is something left to test."""
        return self._checked(*self.sizes(batch)[::-1])

    def widened(self, points: Array) -> Points:
        """Members of the null, as points of the whole model."""
        if isinstance(self.whole, Family):
            return self.whole.widened(self.null, points)
        return self.whole.locate(self.null.probabilities(points))

    def estimator(self, estimate: Callable[[Array], Points]) -> Callable[[Array], Array]:
        """The null's fit by the same loss as one of the whole model's."""
        by_hellinger = estimate == self.whole.minimum_hellinger
        return self.null.minimum_hellinger if by_hellinger else self.null.maximum_likelihood

    @property
    def is_pivotal(self) -> bool:
        """Whether changes of units map the members onto each other, so that any one will do."""
        return getattr(self.null, "equivariant", False)

    def errors(self, batch: Array, fits: Array) -> Array:
        """Standard errors of each free coordinate with the others held, in the shape of fits."""
        null = self.null
        with np.errstate(all="ignore"):
            return natural_units(
                lambda free: -null.log_likelihood(batch, null.from_free(free)), null.to_free(fits)
            ).clip(max=LARGEST_ERROR)

    def plausible(self, batch: Array, fits: Array, reaches: tuple[float, ...]) -> Array:
        """The fits, and members so many errors to each side: shape (count, members, parameters)."""
        if not reaches:
            return fits[:, None]
        free = self.null.to_free(fits)
        axes = np.eye(free.shape[1])
        steps = np.vstack([sign * reach * axes for reach in reaches for sign in (1, -1)])
        moved = free[:, None] + steps * self.errors(batch, fits)[:, None]
        return np.concatenate([fits[:, None], self.null.from_free(moved)], axis=1)

    def _checked(self, own: int, whole: int) -> "Nesting":
        if own >= whole:
            raise InputError(
                f"The null ({self.description}) has as many parameters as the alternatives "
                f"({self.whole.description}), so there is nothing to test."
            )
        return self


def _check_contains(whole: Family, null: Family, batch: Array) -> None:
    fits = null.maximum_likelihood(batch)
    try:
        logs = whole.log_likelihood(batch, whole.widened(null, fits))
        same = np.allclose(logs, null.log_likelihood(batch, fits))
    except (KeyError, AttributeError):  # it has no parameter of that name
        same = False
    if not same:
        raise InputError(
            f"{null!r} is not {whole!r} with some parameters fixed. Leave out within= to ask "
            "whether it fits at all, or give the null as a dict of the parameters that it fixes."
        )
