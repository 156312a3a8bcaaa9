"""A monitor's baseline and its batches, as totals over the fixed columns of a sample space."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from raostat.data.distributions import Distribution
from raostat.data.labels import comparable, positions
from raostat.data.measurements import Measurements, as_measurements
from raostat.data.records import Records
from raostat.data.tables import Table, as_counts
from raostat.laws.counts import Multinomial
from raostat.learning.alternatives import LEAST_GUARD, NONCENTRALITY
from raostat.models.base import Model
from raostat.models.families.family import Family
from raostat.monitoring.charts import Features
from raostat.monitoring.records import Scores
from raostat.runtime.arrays import Array, dense, normalised
from raostat.runtime.errors import InputError
from raostat.runtime.limits import MAX_VARIABLES
from raostat.runtime.lines import shown
from raostat.runtime.seeds import stream
from raostat.spaces.base import Alternatives, Null
from raostat.spaces.categories import Categories
from raostat.spaces.cells.edges import edges_of_samples
from raostat.spaces.cells.grid import Cells
from raostat.spaces.cells.masses import cell_of
from raostat.spaces.records.scoring import Scoring
from raostat.statistics.averaged.ratio import AveragedLikelihood
from raostat.statistics.averaged.rings import ring_members

NULL_DRAWS = 2**16  # from a null, to cut its cells, whose masses must serve so large a sample
CONTRAST_DEGREES = {1: 6, 2: 4, 3: 3}  # of the polynomials that are the features of measurements
ROUNDING_UNITS = 3e4  # of the decade of a null's spread: they hold decimals, thirds and sixtieths
NEW = "(new categories)"


class Baseline(NamedTuple):
    """What was read from a null. ``alternatives`` are those that a sample of a size can show."""

    space: Any
    null: Null
    alternatives: Callable[[float], Alternatives]
    continuous: bool


def of_null(model: Model, null: Any) -> Baseline:
    """A family's observations are counted in cells, like any other measurements."""
    if isinstance(model, Family):
        return _of_member(model, model.vector(null))
    if isinstance(null, Model):
        raise InputError("A monitor's null is one distribution. To estimate it, give `controls`.")
    space, continuous = model.space, False
    # A space reads a null beside a sample, for which something must stand in.
    if space.binned:
        law = Distribution(null, "the null")
        sample: Any = Measurements(law.draw(NULL_DRAWS, stream(0)), law.variables, resolution=0)
        continuous = not law.discrete
    else:
        own = space.distributions(**{"the null": null})[0]
        sample = Table(np.ones((1, own.width), int), columns=own.columns)
        space = Categories(own.width, own.columns)
    read = model.space.against(sample, null)[1]
    return Baseline(space, read, partial(_alternatives, model, read.distribution), continuous)


def _of_member(family: Family, point: Array) -> Baseline:
    draws = family.draw(point, (NULL_DRAWS * 16**family.takes_vectors,), stream(0))
    space = _cells(family, draws)
    if family.takes_vectors:
        masses = normalised(np.bincount(cell_of(space.edges, draws), None, space.width - 1) + 0.5)
    else:
        cuts = np.floor(space.edges[0]) if family.discrete else space.edges[0]
        masses = np.diff(family.cdf(cuts[None], point[None])[0], prepend=0, append=1)
    null = Null(np.append(masses, 0), f"{family!r} at {shown(family.parameters(point))}")
    alternatives = partial(_tilts, family, point, space, draws[:NULL_DRAWS], null.distribution)
    return Baseline(space, null, alternatives, not family.discrete)


def of_controls(model: Any, controls: Any) -> tuple[Any, Table, Features]:
    """Their space, their totals in it, and what is watched of those."""
    space, basis = model.space, np.empty((0, 0))
    if space.records:
        records = controls if isinstance(controls, Records) else Records(controls)
        known = space.scoring  # a manifold's
        scoring, notes = (known, ()) if known else Scoring.learnt({"the records": records})
        space = Scores(Scoring.of(scoring.variables))
        table = space.samples(records, "the controls").noting(*notes)
        return space, table, Features(basis, space.variances, space.shifts(model, _size(table)))
    table = totals(space, controls, "the controls")
    if isinstance(model, Family):
        pool = np.concatenate(table.samples)  # type: ignore[attr-defined]
        space = _cells(model, pool)
    elif table.columns and not space.width:  # no model fixes the categories, so more may come
        space = Categories(table.width + 1, (*table.columns, NEW))
    elif not space.binned:
        space = Categories(table.width, table.columns)
    table = totals(space, table, "the controls")
    centre = normalised(table.values.sum(axis=0) + 0.5)
    if isinstance(model, Family):
        point = model.maximum_likelihood(pool[None])[0]
        tilts, weights = _tilts(model, point, space, pool, centre, _size(table))
    else:
        tilts, weights = _alternatives(model, model.nearest_null(centre), _size(table))
    shifts = Alternatives(centre * np.expm1(Multinomial(centre, 1).log_ratios(tilts)), weights)
    if space.binned:
        # In a batch of one or two values, high degrees are noise that hides a shift.
        degree = min(CONTRAST_DEGREES[space.variables], 1 + int(np.median(table.sizes)))
        basis = space.contrasts(centre, degree, 2)[0].T
        return space, table, Features(basis, np.ones(basis.shape[1]), shifts)
    return space, table, Features(basis, centre * (1 - centre) + 1e-12, shifts)


def totals(space: Any, data: Any, name: str = "the batch") -> Table:
    """Batches in a monitor's space, whose `NEW` takes any other categories. Counts may be all 0."""
    if not isinstance(space, Categories):
        return space.samples(data, name)
    if not space.labels or space.labels[-1] != NEW:
        return space.samples(data, name, empty_rows=True)
    table, labels = as_counts(data, name, empty_rows=True), space.labels[:-1]
    # Several categories, none of them known, are likelier to be mislabelled than new.
    if not comparable(table.columns, labels) or (
        table.width > 1 and positions(table.columns, labels).max() < 0  # type: ignore[arg-type]
    ):
        table = totals(Categories(len(labels), labels), table, name)
    values = np.zeros((len(table), len(labels) + 1), np.int64)
    np.add.at(values.T, positions(table.columns, labels), dense(table.values).T)  # type: ignore[arg-type]
    return replace(table, values=values, columns=space.labels)


@dataclass(eq=False)
class Rounding:
    """Spreads recorded values over their intervals as a continuous null would.

    One observation cannot show its rounding, so the step is the greatest common divisor of the
    whole stream so far.

    Attributes:
        divisors: Of each variable, in units far below the null's spread; 0 before any value.
        count: The observations so far.
    """

    divisors: Array
    count: int = 0

    def counted(self, space: Cells, null: Array, data: Any, seed: int) -> Table:
        """The batches' counts in the cells."""
        from scipy.special import ndtr, ndtri

        raw = as_measurements(data, space.variables, "the batch", space.names)
        values, rng = np.concatenate(raw.samples).reshape(-1, space.variables), stream(seed, 0)
        rng.bit_generator.advance(self.count * space.variables)  # type: ignore[attr-defined]
        levels, divisors = rng.random(values.shape), self.divisors.copy()
        for axis, (cuts, margin) in enumerate(zip(space.edges, space.margins(null), strict=True)):
            x, scores = values[:, axis], ndtri(margin.cumsum()[:-1].clip(1e-15, 1 - 1e-15))
            spread = np.ptp(np.interp([-1, 1], scores, cuts)) or 1
            coarsest = 10 ** np.floor(np.log10(spread))
            units = np.rint((ROUNDING_UNITS * x / coarsest).clip(-1e18, 1e18)).astype(np.int64)
            steps = np.gcd.accumulate(np.append(divisors[axis], units))[1:]
            divisors[axis], steps = steps[-1], steps * coarsest / ROUNDING_UNITS
            steps = np.where((steps > 2 * spread) | (steps == 0), coarsest, steps)
            half = (steps if (stated := raw.resolution[axis]) is None else stated) / 2
            low, high = ndtr(np.interp([x - half, x + half], cuts, scores, -np.inf, np.inf))
            cells = ndtr(scores).searchsorted(low + levels[:, axis] * (high - low))
            cells = cells.clip(cuts.searchsorted(x - half), cuts.searchsorted(x + half))
            values[:, axis] = np.append(cuts, np.nextafter(cuts[-1], np.inf))[cells]
        table = space.samples(raw.holding(np.split(values, raw.sizes.cumsum()[:-1])), "the batch")
        self.divisors, self.count = divisors, self.count + len(values)
        return table


def _size(table: Table) -> float:
    """Of a sample that just shows what moves one batch by a standard deviation."""
    return float(NONCENTRALITY * np.median(table.sizes.clip(1)))


def _alternatives(model: Model, centre: Array, size: float) -> Alternatives:
    return AveragedLikelihood().alternatives(model, Multinomial(centre, round(size)))


def _cells(family: Family, values: Array) -> Cells:
    if values[0].size > MAX_VARIABLES:
        raise InputError(
            f"Within {family!r}, a monitor takes at most {MAX_VARIABLES} variables. "
            "For more, give the controls as Records."
        )
    return Cells(edges_of_samples([values], fineness=1))


def _tilts(
    family: Family, point: Array, space: Cells, values: Array, centre: Array, size: float
) -> Alternatives:
    """The rings' log density ratios, at one value in each cell."""
    cells, first = np.unique(cell_of(space.edges, values), return_index=True)
    points = np.vstack([point, *ring_members(family, point, size)])
    with np.errstate(all="ignore"):
        logs = family.log_densities(np.repeat(values[None, first], len(points), axis=0), points)
        tilts = np.zeros((len(points) - 1, space.width))
        tilts[:, cells] = np.nan_to_num(logs[1:] - logs[0]).clip(-8, 8)
    own = Alternatives(tilts, np.full(len(tilts), (1 - LEAST_GUARD) / len(tilts)))
    return own.followed_by(space.alternatives(centre, size))
