"""Shortest paths between members of a model."""

from collections.abc import Callable
from dataclasses import replace
from typing import Protocol

import numpy as np

from raostat.geometry.geodesics import MetricSpace, geodesic_lengths, geodesic_points, straight
from raostat.geometry.sphere import arc_length
from raostat.runtime.arrays import Array

MANY_PAIRS = 10  # from here a spline of a costly metric pays for its table
DEGREE = 7  # of that spline, which with these nodes usually meets the tolerance
NODES = {1: 200, 2: 48, 3: 20}  # along each axis, by the number of axes
TOLERANCE = 1e-7  # a tenth of a geodesic's
LINKS = 32  # of a path that stands in for a geodesic: each is short up to a length of about 15


class Charted(Protocol):
    """What a path needs of a model."""

    def to_free(self, points: Array) -> Array: ...
    def from_free(self, free: Array) -> Array: ...
    def hellinger_distance(self, first: Array, second: Array) -> Array: ...


def distances(space: MetricSpace, first: Array, second: Array) -> Array:
    """Geodesic distances, row by row."""
    starts, ends = space.places(first), space.places(second)
    if space.costly and len(starts) > MANY_PAIRS:
        space = replace(space, metric=_tabulated(space.metric, np.vstack([starts, ends])))
    links, found = _links(space, starts, ends), np.empty(len(starts))
    for count in np.unique(links).tolist():
        rows = links == count
        found[rows] = geodesic_lengths(space, straight(starts[rows], ends[rows], count))
    return found


def points_between(space: MetricSpace, start: Array, end: Array, times: Array) -> Array:
    """Members on one geodesic."""
    ends = space.places(start), space.places(end)
    chain = straight(*ends, int(_links(space, *ends)[0]))[0]
    return space.members(geodesic_points(space, chain, times))


def short_path_lengths(model: Charted, first: Array, second: Array) -> Array:
    """The lengths of paths that are straight in free coordinates.

    They need no solver. They exceed the information distance, but agree with it to second order.
    """
    chains = model.from_free(straight(model.to_free(first), model.to_free(second), LINKS))
    ends = (part.reshape(-1, chains.shape[2]) for part in (chains[:, :-1], chains[:, 1:]))
    return arc_length(model.hellinger_distance(*ends)).reshape(-1, LINKS).sum(axis=1)


def _links(space: MetricSpace, starts: Array, ends: Array) -> Array:
    """Enough for each to be short: a long one could hide behind its midpoint's metric."""
    lengths = space.lengths(straight(starts, ends, 8)).sum(axis=1)
    return 2 ** np.ceil(np.log2(np.nan_to_num(2 * lengths, nan=64).clip(2, 64))).astype(int)


def _tabulated(metric: Callable[[Array], Array], points: Array) -> Callable[[Array], Array]:
    """``metric``, interpolated around these points if that is as accurate, and itself elsewhere."""
    from scipy.interpolate import NdBSpline, make_interp_spline

    dim, margin = points.shape[1], np.ptp(points, axis=0) / 8
    if dim not in NODES or not margin.all():
        return metric
    low, high = points.min(axis=0) - margin, points.max(axis=0) + margin
    axes = np.linspace(low, high, NODES[dim]).T
    table = metric(np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1))
    knots: list[Array] = []
    for axis, nodes in enumerate(axes):
        along = make_interp_spline(nodes, table, DEGREE, axis=axis, check_finite=False)
        table, knots = np.moveaxis(along.c, 0, axis), [*knots, along.t]
    spline = NdBSpline(tuple(knots), table, DEGREE)
    trials = points[:: max(1, len(points) // 50)]
    exact = metric(trials)
    scales = np.sqrt(np.diagonal(exact, axis1=1, axis2=2))
    if not (
        np.abs(spline(trials) - exact) <= TOLERANCE * scales[:, None] * scales[..., None]
    ).all():
        return metric

    def interpolated(at: Array) -> Array:
        found, outside = spline(at), ((at < low) | (at > high)).any(axis=-1)
        if outside.any():
            found[outside] = metric(at[outside])
        return found

    return interpolated
