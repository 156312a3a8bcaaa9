"""Date the changes in a finished series."""

from typing import Any

import numpy as np

from raostat.data.kinds import is_measured_reference
from raostat.data.measurements import Measurements
from raostat.data.records import Records
from raostat.data.tables import as_table
from raostat.monitoring.components import components
from raostat.monitoring.results import Changes, leading
from raostat.monitoring.segmentation import Series, shuffles_for
from raostat.procedures.results.explain import Driver
from raostat.runtime.arrays import TINY, Array
from raostat.runtime.errors import InputError
from raostat.runtime.limits import fraction
from raostat.runtime.parallel import serial_blas
from raostat.runtime.seeds import Seed, resolve_seed, stream
from raostat.spaces.records.space import RecordSpace
from raostat.spaces.views.base import Views
from raostat.spaces.views.choice import views_of

SHORTEST_SERIES = 8


def change_points(table: Any, *, alpha: float = 0.05, rng: Seed = None) -> Changes:
    """Find where a series of batches changes, with no penalty to tune.

    Variation between batches and autocorrelation are taken from the series itself.

    Args:
        table: Counts or shares, one batch to a row in time order; or `Measurements`, or `Records`.
            An array or series of one dimension has one measurement to a row.
        alpha: The chance of finding any change in a series that has none.
        rng: A seed or generator. The result reports the seed that repeats the run.

    Examples:
        >>> import numpy as np, raostat as rs
        >>> shares = np.repeat([[0.5, 0.3, 0.2], [0.3, 0.3, 0.4]], [30, 20], axis=0)
        >>> rs.change_points(np.random.default_rng(0).multinomial(100, shares), rng=1).positions
        array([30])
    """
    alpha, seed = fraction(alpha, "alpha"), resolve_seed(rng)
    given = _read(table)
    places = np.flatnonzero(given.sizes)
    if len(places) < SHORTEST_SERIES:
        raise InputError(
            f"A series needs at least {SHORTEST_SERIES} batches, one to a row. "
            f"There are {len(places)}."
        )
    views = views_of(given if len(places) == len(given) else given.take(places))
    with serial_blas():
        features = views.coordinates
        if views.are_shares:
            # Roots lie on a sphere. Along its radius they hold only the square of their noise.
            radius = np.ones(len(features)) @ features
            features = features - np.outer(features @ radius, radius / (radius @ radius))
        series = Series(*components(features, views.totals))
        cuts, pvalues = series.changes(alpha, stream(seed, 0))
    # A change may lie anywhere among the empty rows before the first row of its interval.
    intervals = places[series.intervals(cuts) - [1, 0]] + [1, 0]
    levels = views.levels
    drivers = _drivers(views, levels, cuts)
    if len(places) < len(given):
        levels = levels[(np.cumsum(given.sizes > 0) - 1).clip(0)]
    shuffles, gumbel = shuffles_for(len(places), alpha)
    method = "a Gumbel law fitted to shuffles" if gumbel else f"{shuffles:,} shuffles"
    found = places[cuts[1:-1]], pvalues, intervals, drivers
    notes = (*given.notes, *views.notes)
    return Changes(*found, given.rows, views.names, levels, alpha, method, seed, notes)


def _read(table: Any) -> Any:
    """The batches, of which only those of counts may be empty."""
    if isinstance(table, Records):
        return RecordSpace().samples(table, "the series")
    if getattr(table, "ndim", 0) == 1:  # one measurement at a time
        named = getattr(getattr(table, "index", None), "is_unique", False)
        values = np.asarray(table)[:, None]
        table = Measurements(dict(zip(table.index, values, strict=True)) if named else list(values))
    if is_measured_reference(table):
        return Measurements(table, name="the series")
    return as_table(table, "the series", empty_rows=True)


def _drivers(views: Views, levels: Array, cuts: list[int]) -> list[tuple[Driver, ...]]:
    """Of each change, by Welch's statistic between the regimes on either side."""
    counts, points = np.diff(cuts)[:, None], views.coordinates
    means, squares, shown = (
        np.add.reduceat(own, cuts[:-1]) / counts for own in (points, points**2, levels)
    )
    errors = (squares - means**2 + 1e-12 * squares) / (counts - 1) + TINY
    scores = np.diff(means, axis=0) / np.sqrt(errors[1:] + errors[:-1])
    return [leading(views.names, *own) for own in zip(shown[1:], shown[:-1], scores, strict=True)]
