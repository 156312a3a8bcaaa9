"""Raw observations of a parametric family."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Protocol

import numpy as np

from raostat.data.distributions import spreads_of
from raostat.data.labels import as_labels
from raostat.data.measurements import Measurements, as_measurements
from raostat.data.tables import Table
from raostat.laws.base import Law, Split
from raostat.laws.observations import Independent, Permutation
from raostat.runtime.arrays import Array
from raostat.runtime.errors import InputError
from raostat.runtime.lines import shown
from raostat.spaces.base import Null, SampleSpace
from raostat.spaces.rounding.imputation import Boxes, grids_of, in_order, rounding_notes
from raostat.spaces.rounding.inference import distinct_values
from raostat.spaces.rounding.matching import recorded_alike

# Rounding moves a test's noncentrality by a small part of n p², where p is the greatest probability
# of a recorded value. Below this the sample is left alone, and has the textbook statistic.
HARMLESS_ROUNDING = 0.25
DRAWS_EACH = 32  # or more for each observation, so that they add under 3% to its variance
DRAW_LIMITS = (2**12, 2**23)  # the least and the most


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
        return self._checked(self.read(data, name, vector), name)

    def against(self, observed: Any, null: Any) -> tuple[Measurements, Null]:
        vector = self.family.vector(null)
        recorded = self.read(observed, "the sample", vector)
        raw = Member(self.family, vector).unrounded(recorded)
        described = f"{self.family!r} at {shown(self.family.parameters(vector))}"
        return self._checked(raw, "the sample"), Null(vector, described, recorded=recorded)

    def law(self, distribution: Array, size: int) -> Law:
        draw = partial(self.family.draw, distribution)
        return Independent(draw, size, self.family.variables(distribution))

    def together(
        self, first: Any, second: Any, names: tuple[str, str]
    ) -> tuple[Measurements, Measurements]:
        firsts = self.samples(first, names[0])
        seconds = self.samples(second, names[1])
        given = firsts, as_measurements(seconds, firsts.variables, names[1], firsts.names)
        alike = recorded_alike(*given)
        # Rounding can carry a value out of the support, as to 0 for a positive family.
        faults = (self.family.fault(sample) for raw in alike for sample in raw.samples)
        return given if any(faults) else alike

    def split(self, first: Array, second: Array) -> tuple[Split, Array]:
        pool = np.concatenate([in_order(first), in_order(second)])
        return Permutation(pool, len(first)), pool[None]

    def distributions(self, **given: Any) -> list[Table]:
        tables = [self._points(data) for data in given.values()]
        if len({table.width for table in tables}) > 1:
            raise InputError("The points have different numbers of parameters.")
        return tables

    def read(self, data: Any, name: str, vector: Array | None = None) -> Measurements:
        """As `samples`, but values may be out of the support, where rounding can leave them."""
        variables = _last_axis(data) if self.family.takes_vectors else 1
        if vector is not None:
            variables = self.family.variables(vector)
        if self.family.takes_vectors and variables < 2:
            raise InputError(f"{self.family!r} takes two or more values in each observation.")
        return as_measurements(data, variables, name)

    def _checked(self, raw: Measurements, name: str) -> Measurements:
        for row, sample in enumerate(raw.samples):
            if fault := self.family.fault(sample):
                place = f"row {raw.rows[row] if raw.rows else row!r} of " * (not raw.single)
                raise InputError(
                    f"In {place}{name}, observation {fault[0]} is {sample[fault[0]]}, but for "
                    f"{self.family!r} it must be {fault[1]}."
                )
        return raw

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


@dataclass(frozen=True, eq=False)
class Member:
    """A family's null, as far as it takes to spread rounded values over their intervals.

    The alternative, rounding the simulated samples, leaves the statistic biased by Sheppard's
    ``step² / 12``, which costs power, and undefined where a value was rounded out of the support.
    """

    family: Sampled
    vector: Array
    drawn: dict[int, Array] = field(default_factory=dict)

    def unrounded(self, raw: Measurements) -> Measurements:
        """The samples, with values imputed wherever their rounding could move a test."""
        pilot = self._draws(1).reshape(-1, raw.variables)
        continuous = (np.diff(pilot, axis=0) > 0).mean(axis=0) > 0.9
        grids = grids_of(raw, spreads_of(pilot) * continuous, pilot[[0, -1]])
        samples, used = list(raw.samples), []
        for row, own in enumerate(grids):
            if any(own) and self._matters(samples[row], boxes := Boxes.of(samples[row], own)):
                filled = self._by_draws(boxes) if raw.variables == 1 else boxes.filled(self._logs)
                if not self.family.fault(filled):
                    samples[row] = filled
                    used.append(own)
        return raw.holding(samples, *rounding_notes(used, raw.names)) if used else raw

    def _matters(self, sample: Array, boxes: Boxes) -> bool:
        if self.family.fault(sample):
            return True
        pilot = self._draws(1).reshape(-1, len(boxes.grids))
        columns = zip(pilot.T, boxes.recorded.T, boxes.low.T, boxes.high.T, strict=True)
        for drawn, recorded, low, high in columns:
            share = (drawn.searchsorted(high) - drawn.searchsorted(low)).max() / len(drawn)
            shown = len(distinct_values(recorded)[0])
            if shown < len(sample) and (shown <= 2 or len(sample) * share**2 > HARMLESS_ROUNDING):
                return True
        return False

    def _by_draws(self, boxes: Boxes) -> Array:
        drawn, recorded = self._draws(len(boxes.low)), boxes.recorded[:, 0]
        start, stop = drawn.searchsorted([boxes.low[:, 0], boxes.high[:, 0]])
        places = (start + boxes.levels() * (stop - start)).astype(int)
        # An interval that no draw reached is so unlikely that any place in it will do.
        anywhere = (boxes.low + boxes.levels()[:, None] * (boxes.high - boxes.low))[:, 0]
        found = drawn[places.clip(max=len(drawn) - 1)]
        filled = np.where(stop > start, found, anywhere)
        return np.where(stop > start, found, recorded) if self.family.fault(filled) else filled

    def _logs(self, points: Array) -> Array:
        with np.errstate(all="ignore"):
            return self.family.log_densities(points[None], self.vector[None])[0]

    def _draws(self, size: int) -> Array:
        """Sorted along each variable, and enough to stand in for the null beside a sample."""
        count = int(np.clip(DRAWS_EACH << size.bit_length(), *DRAW_LIMITS))
        if count not in self.drawn:
            rng = np.random.default_rng(0)
            self.drawn[count] = np.sort(self.family.draw(self.vector, (count,), rng), axis=0)
        return self.drawn[count]


def _last_axis(data: Any) -> int:
    if isinstance(data, Measurements):
        return data.variables
    while isinstance(data, list | tuple | Mapping) and data:
        first = next(iter(data.values() if isinstance(data, Mapping) else data))
        if np.isscalar(first):
            return len(data)
        data = first
    return np.shape(data)[-1] if np.ndim(data) else 1
