"""How far along each path a test goes on accepting.

A confidence region's bounds are where its test starts to reject, on paths from the sample's fit
that take each probability or parameter furthest. A point on a path is named by its radius: the root
of its distance from the fit, on the scale of chi-squared.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np

from raostat.runtime.arrays import Array
from raostat.runtime.progress import tracked

BOLDEST = 1.3  # the ratio up to which the least step grows
MOST_TESTS = 14  # on one path
# Of a radius, where p-values are exact and where they are simulated.
EXACT_PRECISION, SIMULATED_PRECISION = 1e-3, 0.02
NEAREST, FURTHEST = 0.05, 100  # radii, in units of the first guess
KEY_GAP = 0.2  # the gap between keys within which a path needs no test of its own
CLOSE = 1.5  # standard errors from the level, within which one step places the crossing

Tester = Callable[[Array], tuple[float, float]]  # from a null to its p-value and that one's error


class Paths(ABC):
    """Paths up and down for each quantity that has bounds.

    Attributes:
        keys: One row for each path. A test stops at about the same radius where they are close.
        freedom: Of the chi-squared distribution that a radius roughly has.
        slack: The ratio to the level within which a p-value places the crossing in one step.
        stops: The shares of each path's radius at which the outline has points.
    """

    slack = 1.0
    stops: tuple[float, ...] = (1,)
    tested = 8  # critical values change slowly, so a few paths stand for their neighbors
    keys: Array
    freedom: int

    @abstractmethod
    def at(self, paths: Array, radii: Array) -> Array:
        """Rows in the form of the null. A path stays at its end, if it has one."""

    def outline(self, radii: Array) -> tuple[list[Array], list[Array]]:
        """The points at each path's radius; or, if they are too many to keep, only their bounds."""
        if not len(reached := np.flatnonzero(~np.isnan(radii))):
            return [], []
        # The fit is a member too, and on an edge it is a bound.
        points = self.at(*self.stopping(reached, radii[reached]))
        return [self.at(reached[:1], np.zeros(1)), points], []

    def stopping(self, paths: Array, radii: Array) -> tuple[Array, Array]:
        """The path and the radius of every stop."""
        return np.tile(paths, len(self.stops)), np.outer(self.stops, radii).ravel()


def reach(square: Callable[[Array], Array], radii: Array, digits: int = 50) -> Array:
    """For each path, the last time in [0, 1) at which ``square`` is within its radius squared."""
    times = np.zeros(len(radii))
    for step in 0.5 ** np.arange(1, digits + 1):
        times += step * (square(times + step) <= radii**2)
    return times


def chi_radius(freedom: int, pvalue: float) -> float:
    """The root of the chi-squared quantile."""
    from scipy.special import chdtri

    return float(np.sqrt(chdtri(freedom, pvalue)))


def traced(paths: Paths, test: Tester, alpha: float) -> Array:
    """Each path's greatest accepted radius; NaN if the test rejects even its start."""
    guess = chi_radius(paths.freedom, alpha)
    radii = np.full(len(paths.keys), guess)
    gaps, path = np.full(len(radii), np.inf), 0
    for _ in tracked(range(paths.tested), paths.tested):
        found, ended = _crossing(paths, path, radii[path], test, alpha)
        if np.isnan(found) and np.isinf(gaps[0]):
            return np.full(len(radii), np.nan)
        if ended or np.isnan(found):  # which tells its neighbors nothing
            radii[path], gaps[path] = found, 0
        else:
            own = np.linalg.norm(paths.keys - paths.keys[path], axis=1)
            radii[own < gaps], gaps = found, np.minimum(gaps, own)
        # Next is the path least like any so far.
        if gaps[path := int(gaps.round(6).argmax())] < KEY_GAP:
            break
    return radii


def _crossing(
    paths: Paths, path: int, start: float, test: Tester, alpha: float
) -> tuple[float, bool]:
    """The radius, and whether the path ended before the test rejected.

    It steps as if the radius had a chi distribution, and bisects where that fails.
    """
    accepted, rejected, radius, last = 0.0, np.inf, start, np.array(np.inf)
    for tried in range(MOST_TESTS):
        origin, null = paths.at(np.array([path, path]), np.array([0, radius]))
        stuck = np.abs(null - last).max() <= EXACT_PRECISION * np.abs(null - origin).max()
        if stuck and rejected == np.inf and radius > 1.1 * accepted:
            return radius, True
        (pvalue, error), last = test(null), null
        shown = chi_radius(paths.freedom, np.clip(pvalue, alpha / 100, (1 + alpha) / 2))
        aim = radius * chi_radius(paths.freedom, alpha) / shown
        if abs(pvalue - alpha) < CLOSE * error or 1 / paths.slack < pvalue / alpha < paths.slack:
            return aim, False
        accepted, rejected = (radius, rejected) if pvalue > alpha else (accepted, radius)
        precision = SIMULATED_PRECISION if error else EXACT_PRECISION
        if rejected < accepted * (1 + precision) or not NEAREST < radius / start < FURTHEST:
            break
        # A step is at least a little, which grows where the aim keeps falling short.
        least = min(1 + 0.8 * precision * 4**tried, BOLDEST)
        radius = max(aim, radius * least) if pvalue > alpha else min(aim, radius / least)
        if not accepted < radius < rejected:
            radius = (accepted + rejected) / 2
    return accepted or np.nan, False
