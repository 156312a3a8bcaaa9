"""Raw observations of a parametric family."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

import numpy as np

from raostat.data.measurements import Measurements, as_measurements
from raostat.data.tables import Table, as_labels
from raostat.laws.samples import Independent, Law, Permutation, Split
from raostat.runtime.arrays import Array
from raostat.runtime.errors import InputError
from raostat.runtime.lines import shown
from raostat.spaces.base import Null, SampleSpace


class Sampled(Protocol):
    """What this space needs of a family, whose points are flat vectors here."""

    takes_vectors: bool

    def vector(self, at: Mapping[Any, Any]) -> Array: ...
    def parameters(self, vector: Array) -> Any: ...
    def variables(self, vector: Array) -> int: ...
    def fault(self, x: Array) -> tuple[int, str] | None: ...
    def log_densities(self, x: Array, points: Array) -> Array: ...
    def draw(self, vector: Array, shape: tuple[int, ...], rng: np.random.Generator) -> Array: ...


@dataclass(frozen=True)
class Observations(SampleSpace):
    """Raw observations, which a family takes as they are."""

    family: Sampled

    def samples(self, data: Any, name: str, vector: Array | None = None) -> Measurements:
        variables = _last_axis(data) if self.family.takes_vectors else 1
        if vector is not None:
            variables = self.family.variables(vector)
        if self.family.takes_vectors and variables < 2:
            raise InputError(f"{self.family!r} takes two or more values in each observation.")
        found = as_measurements(data, variables, name)
        for row, sample in enumerate(found.samples):
            if fault := self.family.fault(sample):
                place = f"row {found.rows[row] if found.rows else row!r} of " * (not found.single)
                raise InputError(
                    f"In {place}{name}, observation {fault[0]} is {sample[fault[0]]}, but for "
                    f"{self.family!r} it must be {fault[1]}."
                )
        return found

    def against(self, observed: Any, null: Any) -> tuple[Measurements, Null]:
        vector = self.family.vector(null)
        samples = self.samples(observed, "the sample", vector)
        return samples, Null(vector, f"{self.family!r} at {shown(self.family.parameters(vector))}")

    def law(self, distribution: Array, size: int) -> Law:
        draw = partial(self.family.draw, distribution)
        return Independent(draw, size, self.family.variables(distribution))

    def together(
        self, first: Any, second: Any, names: tuple[str, str]
    ) -> tuple[Measurements, Measurements]:
        firsts = self.samples(first, names[0])
        return firsts, as_measurements(self.samples(second, names[1]), firsts.variables, names[1])

    def split(self, first: Array, second: Array) -> tuple[Split, Array]:
        pool = np.concatenate([first, second])
        return Permutation(pool, len(first)), pool[None]

    def distributions(self, **given: Any) -> list[Table]:
        tables = [self._points(data) for data in given.values()]
        if len({table.width for table in tables}) > 1:
            raise InputError("The points have different numbers of parameters.")
        return tables

    def _points(self, data: Any) -> Table:
        if isinstance(data, Mapping):
            return Table(self.family.vector(data)[None], single=True)
        rows = as_labels(data.index) if hasattr(data, "iloc") else None
        points = data.to_dict("records") if hasattr(data, "iloc") else data
        if not isinstance(points, list | tuple):
            points = [points]
        vectors = [self.family.vector(point) for point in points]
        if len({len(vector) for vector in vectors}) != 1:
            raise InputError("Expected one or more points, with the same number of parameters.")
        return Table(np.array(vectors), rows)


def _last_axis(data: Any) -> int:
    if isinstance(data, Measurements):
        return data.variables
    while isinstance(data, list | tuple | Mapping) and data:
        first = next(iter(data.values() if isinstance(data, Mapping) else data))
        if np.isscalar(first):
            return len(data)
        data = first
    return np.shape(data)[-1] if np.ndim(data) else 1
