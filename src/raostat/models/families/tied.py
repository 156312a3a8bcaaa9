"""A smooth restriction of a family: some parameters are constants, or functions of the others."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from raostat.models.families import fitting
from raostat.models.families.family import Family
from raostat.models.families.named import Named
from raostat.models.submodels.batching import one_by_one, quickest_way
from raostat.runtime.arrays import Array
from raostat.runtime.errors import InputError, listed


def has_ties(null: Any) -> bool:
    """Whether a dict of parameters holds a function, or leaves a component free with None."""
    if isinstance(null, Mapping | list | tuple):
        return any(map(has_ties, null.values() if isinstance(null, Mapping) else null))
    return null is None or callable(null)


class Tied:
    """The members of ``whole`` that keep some ties. Points, and the rest, are those of ``whole``.

    Args:
        whole: The family.
        ties: Part of a point. Each entry is a number, a function of the point, or None if free.
        example: A point near which the functions are defined.
    """

    equivariant = False

    def __init__(self, whole: Family, ties: Mapping[Any, Any], example: Array) -> None:
        self.whole: Any = whole
        self._named = isinstance(whole, Named) and not whole.takes_vectors
        # Unpacking the positions themselves shows where each parameter lies in a vector.
        self.places = whole.parameters(np.arange(len(example), dtype=float))
        found = {place: rest for place, *rest in _entries(ties, self.places, "")}
        if not 0 < len(found) < len(example):
            raise InputError("The null must tie some of the parameters, and leave some free.")
        self.tied, self.rules = list(found), [rule for _, rule in found.values()]
        self.untied = np.setdiff1d(np.arange(len(example)), self.tied)
        self.ties = ", ".join(
            f"{name} tied to the other parameters" if callable(rule) else f"{name}={rule:.4g}"
            for name, rule in found.values()
        )
        trials = example * np.random.default_rng(0).uniform(0.99, 1.01, (11, len(example)))
        try:
            expected = one_by_one(self._values, trials)
        except (TypeError, ValueError, LookupError) as error:
            raise InputError(
                f"A tie must take a dict of {listed(self.places)} and return one number, but it "
                f"failed: {error!r}."
            ) from error
        self._way = quickest_way(self._values, trials, expected)
        if not np.allclose(self._kept(kept := self._kept(trials)), kept, 1e-9, 0, equal_nan=True):
            raise InputError("A tie may depend only on the parameters that are left free.")

    def __getattr__(self, name: str) -> Any:
        if "whole" not in vars(self):  # while it is being unpickled
            raise AttributeError(name)
        return getattr(self.whole, name)

    def __repr__(self) -> str:
        return f"{self.whole!r} with {self.ties}"

    def size(self, variables: int) -> int:
        """The number of parameters that are left free."""
        return len(self.untied)

    def to_free(self, points: Array) -> Array:
        """The parameters that are not tied, each on a line of its own."""
        return (Named.to_free(self.whole, points) if self._named else points)[..., self.untied]

    def from_free(self, free: Array) -> Array:
        """The inverse of `to_free`."""
        points = np.zeros((*free.shape[:-1], len(self.tied) + len(self.untied)))
        points[..., self.untied] = free
        return self._kept(Named.from_free(self.whole, points) if self._named else points)

    def free_scales(self, points: Array) -> tuple[Array, float]:
        """As in `Family`."""
        return np.abs(self.to_free(points)) / 10 + 1e-3, np.inf

    def maximum_likelihood(self, samples: Array) -> Array:
        """Each sample's most likely member."""
        start = self._kept(self.whole.maximum_likelihood(samples))
        return fitting.likeliest(self, samples, [start])

    def minimum_hellinger(self, samples: Array) -> Array:
        """Refused."""
        raise InputError("Tied parameters are fitted by likelihood: choose another statistic.")

    def _values(self, vector: Any) -> list[Any]:
        point = _picked(vector, self.places)
        return [rule(point) if callable(rule) else rule for rule in self.rules]

    def _kept(self, points: Array) -> Array:
        flat = points.reshape(-1, points.shape[-1]).copy()
        flat[:, self.tied] = self._way(self._values, flat)
        return flat.reshape(points.shape)


def _entries(given: Any, places: Any, name: str) -> Iterator[tuple[int, str, Any]]:
    """The place, name and rule of every number that is not free."""
    if given is None:
        return
    if isinstance(places, Mapping):
        if not isinstance(given, Mapping) or given.keys() - places.keys():
            raise InputError(f"The free parameters are {listed(places)}, unlike {given!r:.80}.")
        for key, own in given.items():
            yield from _entries(own, places[key], f"{name} {key}".strip())
    elif np.ndim(places):
        if not isinstance(given, list | tuple | np.ndarray) or len(given) != len(places):
            raise InputError(
                f"Give {name} as a list of {len(places)}: each a number, a function or None."
            )
        for index, own in enumerate(given):
            yield from _entries(own, places[index], f"{name}[{index}]")
    elif callable(given) or (isinstance(given, int | float | np.number) and np.isfinite(given)):
        yield int(places), name, given
    else:
        raise InputError(f"{name} must be a number, a function or None, not {given!r:.80}.")


def _picked(vector: Any, places: Any) -> Any:
    if isinstance(places, Mapping):
        return {name: _picked(vector, own) for name, own in places.items()}
    return vector[np.asarray(places, int)]
