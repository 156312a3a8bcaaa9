"""A spline that stands in for a costly metric."""

from collections.abc import Callable

import numpy as np

from raostat.runtime.arrays import Array

DEGREE = 7
NODES = {1: 200, 2: 48, 3: 20}  # along each axis, by the number of axes
TOLERANCE = 1e-7


def tabulated(metric: Callable[[Array], Array], points: Array) -> Callable[[Array], Array]:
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
