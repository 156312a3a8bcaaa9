"""Geodesics of a metric that is given in coordinates."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from raostat.geometry.differences import expansion
from raostat.geometry.geodesics import straight
from raostat.geometry.springs import SmoothSpace
from raostat.runtime.arrays import TINY, Array

MANY_PAIRS = 10  # from here a spline of a costly metric pays for its table
SPLINE_DEGREE = 7  # of that spline, which with these nodes usually meets the tolerance
NODES = {1: 200, 2: 48, 3: 20}  # along each axis, by the number of axes


@dataclass(frozen=True)
class MetricSpace(SmoothSpace):
    """``metric`` takes coordinates of shape (..., d) to (..., d, d)."""

    metric: Callable[[Array], Array]
    width: int = 128  # allows for a metric that is a short sum
    logarithmic: bool = False  # then the metric changes over steps of about 1
    costly: bool = False  # then many paths share a spline of the metric
    slack = 1e-4  # the Hessian is exact, so the last step squares this

    def distances(self, starts: Array, ends: Array) -> Array:
        if not self.costly or len(starts) <= MANY_PAIRS:
            return super().distances(starts, ends)
        metric = _tabulated(self.metric, np.vstack([starts, ends]))
        return replace(self, metric=metric, costly=False).distances(starts, ends)

    def links(self, starts: Array, ends: Array) -> Array:
        """Enough for each to be short: a long one could hide behind its midpoint's metric."""
        lengths = self.lengths(straight(starts, ends, 8)).sum(axis=1)
        return 2 ** np.ceil(np.log2(np.nan_to_num(2 * lengths, nan=64).clip(2, 64))).astype(int)

    def squares(self, chains: Array) -> Array:
        links = chains[:, 1:] - chains[:, :-1]
        found = np.einsum("cni,cnij,cnj->cn", links, self.metric(chains[:, 1:] - links / 2), links)
        return np.where(found >= 0, found, np.nan)

    def lengths(self, chains: Array) -> Array:
        return np.sqrt(self.squares(chains))

    def springs(self, chains: Array) -> tuple[Array, Array, Array]:
        links = chains[:, 1:] - chains[:, :-1]
        middles = chains[:, 1:] - links / 2
        units = 1.0 if self.logarithmic else self.metric(middles).diagonal(0, 2, 3) ** -0.5
        metric, slopes, bends = expansion(self.metric, middles, units)
        cross = np.einsum("kcnij,cnj->cnki", slopes, links)
        stretch = 2 * np.einsum("cnij,cnj->cni", metric, links)
        drift = np.einsum("cnki,cni->cnk", cross, links) / 2
        bend = np.einsum("klcnij,cnij->cnkl", bends, links[..., None] * links[:, :, None]) / 4
        both, either = 2 * metric + bend, cross + cross.mT
        gradient = (drift + stretch)[:, :-1] + (drift - stretch)[:, 1:]
        # Less its Christoffel term, which is 0 at a solution, the Hessian always leads downhill.
        at_nodes, turning = metric[:, 1:] + metric[:, :-1], slopes[:, :, 1:] + slopes[:, :, :-1]
        uphill = np.linalg.solve(at_nodes + TINY * np.eye(len(slopes)), gradient[..., None])[..., 0]
        twist = np.einsum("icnjl,cnl->cnij", turning, uphill)
        christoffel = (twist + twist.mT - np.einsum("lcnij,cnl->cnij", turning, uphill)) / 2
        diagonal = (both + either)[:, :-1] + (both - either)[:, 1:] - christoffel
        return gradient, diagonal, (bend - 2 * metric + cross - cross.mT)[:, 1:-1]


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
        along = make_interp_spline(nodes, table, SPLINE_DEGREE, axis=axis, check_finite=False)
        table, knots = np.moveaxis(along.c, 0, axis), [*knots, along.t]
    spline = NdBSpline(tuple(knots), table, SPLINE_DEGREE)
    trials = points[:: max(1, len(points) // 50)]
    exact = metric(trials)
    scales = np.sqrt(np.diagonal(exact, axis1=1, axis2=2))
    if not (
        np.abs(spline(trials) - exact)
        <= SmoothSpace.tolerance / 10 * scales[:, None] * scales[..., None]
    ).all():
        return metric

    def interpolated(at: Array) -> Array:
        found, outside = spline(at), ((at < low) | (at > high)).any(axis=-1)
        if outside.any():
            found[outside] = metric(at[outside])
        return found

    return interpolated
