"""Paths of greatest profile likelihood, for a region within a family or a submodel."""

from collections.abc import Callable
from typing import Any

import numpy as np

from raostat.geometry.differences import natural_units
from raostat.geometry.optimise import minimise
from raostat.models.families.family import Family
from raostat.models.submodels.mixtures import Mixture
from raostat.planning.tracing import Paths, chi_radius, reach
from raostat.runtime.arrays import TINY, Array, normalised, safe_log
from raostat.runtime.errors import ConvergenceError
from raostat.runtime.limits import whole_number

MOST_BOUNDED = 30  # parameters: Newton steps cost the square of this
NODE_RATIO = 1.5  # of the radius, from one node of a path to the next
MOST_SCALES = 15  # how far a path takes a free coordinate, where the data set no limit
FOLDED_SCALES = 0.1, 0.3  # as `Family.free_scales`, where free coordinates fold at the bounds


class Profiled(Paths):
    """Each path moves one output, a parameter or a probability, at the least cost in likelihood.

    It is a chain of nodes, which grows as radii are asked for.
    """

    def __init__(self, model: Any, batch: Array, alpha: float) -> None:
        self.model, self.batch, self.fit = model, batch, model.maximum_likelihood(batch)
        self.freedom = whole_number(self.fit.size, "A region's parameters", most=MOST_BOUNDED)
        self.best, self.centre = model.log_likelihood(batch, self.fit), model.to_free(self.fit)
        self.most: Any
        if isinstance(model, Family):
            self.outputs, self.nulls = _published(model, self.freedom), np.asarray
            guess, self.most = model.free_scales(self.fit)
        else:
            self.outputs = self.nulls = model.probabilities
            guess, self.most = FOLDED_SCALES
        self.units = natural_units(self._free_deviance, self.centre, guess, self.most)
        self._start()
        # Two nodes bracket the likely radius, as a chord from the fit can leave a bent valley.
        self.radius = 0.85 * chi_radius(self.freedom, alpha) / NODE_RATIO
        self.nodes = [self.fit.repeat(len(self.free), axis=0)]
        self._extend()
        ways = (model.to_free(self.nodes[1]) - self.centre) / self.units
        self.keys = ways / np.maximum(np.linalg.norm(ways, axis=1, keepdims=True), TINY)

    def _start(self) -> None:
        """A path for each output that can rise or fall, from the best of some small steps."""
        axes = np.vstack([np.eye(self.freedom), -np.eye(self.freedom)])
        # They are skewed, so that none lies on a fold.
        steps = self.centre + self.units * (axes + 0.01 * np.sqrt(2 + np.arange(self.freedom)))
        middle = self.outputs(self.fit)[0]
        gaps = self.outputs(self.model.from_free(steps)) - middle
        gaps = np.hstack([gaps, -gaps]) * np.isfinite(self._free_deviance(steps))[:, None]
        moving = gaps.max(axis=0) > 1e-14 * np.abs(np.tile(middle, 2))
        falls, self.columns = np.divmod(np.flatnonzero(moving), len(middle))
        self.free, self.signs = steps[gaps.argmax(axis=0)[moving]], 1 - 2 * falls
        self.middles = middle[self.columns]
        # A positive parameter falls by ratios, or one fitted near infinity would never get far.
        far = self.centre - np.where(np.isinf(self.most), 0, 4 * MOST_SCALES)
        lowest = self.outputs(self.model.from_free(far))[0, self.columns]
        self.by_ratio = (falls > 0) & (lowest >= 0) & (lowest < 1e-9 * self.middles)

    def at(self, paths: Array, radii: Array) -> Array:
        while self.radius < 1.1 * radii.max() or len(self.nodes) < 3:
            self._extend()
        nodes, rows = np.array(self.nodes)[:, paths], np.arange(len(paths))
        within = np.array([self._deviance(own) <= radii**2 for own in nodes[1:-1]], bool)
        legs = (within * np.arange(1, len(nodes) - 1)[:, None]).max(axis=0)
        start, end = nodes[legs, rows], nodes[legs + 1, rows]
        # A parameter that runs off to infinity, as Student's df can, goes by its reciprocal.
        away = np.isfinite(self.most) & (start > 0) & (end > 1e6 * (1 + start))
        ratios = np.divide(start, end, np.ones(end.shape), where=away)

        def points(times: Array) -> Array:
            parts = times[:, None]
            return start + parts * ratios / (1 - parts + parts * ratios) * (end - start)

        return self.nulls(points(reach(lambda times: self._deviance(points(times)), radii)))

    def _extend(self) -> None:
        """One more node. At the least of this loss, a quadratic deviance is the radius squared.

        The high power keeps it near that where the deviance grows only as a logarithm.
        """
        self.radius *= NODE_RATIO

        def loss(free: Array, rows: Array) -> Array:
            points = self.model.from_free(free)
            own = self.outputs(points)[..., range(len(rows)), self.columns[rows]]
            gaps = (own - self.middles[rows]) * self.signs[rows]
            gaps = np.where(self.by_ratio[rows], np.log1p(gaps / own), gaps)
            stray = (((free - self.centre) / (MOST_SCALES * self.most)) ** 8).sum(axis=-1)
            return (self._deviance(points) / self.radius**2) ** 6 / 12 - np.log(gaps) + stray

        units = np.minimum(self.units * self.radius, self.most)
        self.free = minimise(loss, self.free, self.batch.size, units, noise=1e-3)[0]
        self.nodes.append(self.model.from_free(self.free))

    def _deviance(self, points: Array) -> Array:
        with np.errstate(all="ignore"):
            return 2 * (self.best - self.model.log_likelihood(self.batch, points))

    def _free_deviance(self, free: Array) -> Array:
        return self._deviance(self.model.from_free(free))


class Mixed(Paths):
    """The same paths within a mixture, where each point is one fit.

    The weights that maximise ``log likelihood + multiplier * p[j]`` are, once scaled back, the most
    likely ones of the profiles ``P[c] / (1 - s P[c, j])``, for an s of the multiplier's sign.
    """

    def __init__(self, model: Mixture, batch: Array) -> None:
        self.profiles, self.batch, self.freedom = model.profiles, batch.astype(float), model.dim
        self.fit = model.probabilities(model.maximum_likelihood(batch))
        every = np.arange(2 * model.width)
        ways = np.sqrt(self._pulled(every, np.full(len(every), 0.5))) - np.sqrt(self.fit)
        self.keys = ways / np.maximum(np.linalg.norm(ways, axis=1, keepdims=True), TINY)

    def at(self, paths: Array, radii: Array) -> Array:
        def deviance(times: Array) -> Array:
            return 2 * (safe_log(self.fit) - safe_log(self._pulled(paths, times))) @ self.batch[0]

        return self._pulled(paths, reach(deviance, radii, digits=12))

    def _pulled(self, paths: Array, times: Array) -> Array:
        """Times from 0 to 1 cover every size of multiplier, on a log scale."""
        from raostat.models.submodels.mixture_kernels import fit_weights

        falls, columns = np.divmod(paths, self.profiles.shape[1])
        shares, odds = self.profiles.T[columns], np.exp(30 * (times - 0.5))
        pulls = np.where(falls, -odds, odds / (1 + odds)) / shares.max(axis=1).clip(1e-100)
        scaled = (self.profiles / own[:, None] for own in 1 - pulls[:, None] * shares)
        found = np.vstack([fit_weights(own, self.batch, True) @ own for own in scaled])
        if np.isnan(found).any():
            raise ConvergenceError("The weights of a mixture had not settled.")
        return normalised(found)


def _published(family: Family, width: int) -> Callable[[Array], Array]:
    """From flat points to the distinct numbers that users see, such as an implied last share."""
    table = np.array([_flat(point) for point in family.published(np.eye(width + 1, width, -1))])
    table[1:] -= table[0]
    table = np.unique(table, axis=1)
    return lambda points: table[0] + points @ table[1:]


def _flat(point: Any) -> Array:
    return (
        np.hstack(list(map(_flat, point.values()))) if isinstance(point, dict) else np.ravel(point)
    )
