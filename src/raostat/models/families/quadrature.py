"""Integrals and sums over one variable, for a batch of densities at once.

On the line, ``centre + scale sinh(t)`` makes light and heavy tails alike die off quickly in t,
where the trapezoid rule then converges geometrically. SciPy's rules would choose nodes anew for
each integrand, and could not find a narrow density far from 0.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from raostat.models.families.intervals import LOG_RANGE, Interval
from raostat.runtime.arrays import Array, normalised
from raostat.runtime.errors import ConvergenceError

# From values, shape (count, nodes), to their log densities.
LogDensity = Callable[[Array], Array]

T_REACH, T_STEP = 24, 0.2  # in t: out to 1e10 spreads, at a step that gives a normal ten digits
MOST_HALVINGS = 9  # enough for a density with a kink
MOST_ZOOMS = 40  # each narrows the spread about threefold, or widens it by up to 1e10
CDF_HALVINGS = (
    6  # halvings after which lines between the nodes give the distribution function to 1e-6
)
MOST_TERMS = 2**12  # of a sum, beyond which only some whole numbers are nodes
STANDARD = np.array([[0.0, 1.0]])


class Rule(NamedTuple):
    """``∫ f g = exp(log_total) sum(weights g(nodes))``. Nodes and weights are (count, nodes)."""

    nodes: Array
    weights: Array
    log_total: Array


def rule_for(
    log_density: LogDensity, values: Interval, guess: Array = STANDARD, halvings: int = 0
) -> Rule:
    """For densities that need not be normalised, from rough centres and scales, (count, 2)."""
    with np.errstate(all="ignore"):
        centre, scale = _bulk(log_density, values, guess)
        if values.whole:
            return _summed(log_density, values, centre, scale)
        coarser = _trapezoid(log_density, values, centre, scale, 2 * T_STEP)[1]
        for halving in range(halvings, MOST_HALVINGS + 1):
            rule = _trapezoid(log_density, values, centre, scale, T_STEP / 2**halving)[1]
            # A smooth density gains many digits with each halving, but a kink slows that.
            change = np.abs(rule.log_total - coarser.log_total).max()
            if change < (1e-5 if halving == 0 else 1e-7 if halving < 8 else 1e-4):
                return rule
            coarser = rule
    raise ConvergenceError("A density is too rough to integrate: check its support and parameters.")


def _bulk(log_density: LogDensity, values: Interval, guess: Array) -> tuple[Array, Array]:
    """Medians and spreads on the line, found by zooming in."""
    centre, scale = guess[:, :1], guess[:, 1:]
    for _ in range(MOST_ZOOMS):
        line, rule = _trapezoid(log_density, values, centre, scale, 2 * T_STEP)
        passed = rule.weights.cumsum(axis=1)
        ranks = [(passed < share).sum(axis=1) for share in (0.2, 0.5, 0.8)]
        picks = np.clip([ranks[0] - 1, ranks[1], ranks[2] + 1], 0, line.shape[1] - 1)
        low, middle, high = np.take_along_axis(line, picks.T, axis=1).T[..., None]
        spread = np.maximum((high - low) / 2.5, 1 if values.whole else 0)
        found = (np.abs(middle - centre) <= scale) & (np.abs(np.log(spread / scale)) < 0.5)
        if found.all():
            break
        centre, scale = np.where(found, centre, middle), np.where(found, scale, spread)
    return centre, scale


def _trapezoid(
    log_density: LogDensity, values: Interval, centre: Array, scale: Array, step: float
) -> tuple[Array, Rule]:
    times = step * np.arange(-round(T_REACH / step), round(T_REACH / step) + 1)
    line = centre + scale * np.sinh(times)
    log_widths = np.log(step * scale * np.cosh(times))
    if values.whole:
        nodes = np.rint(line)
    else:
        nodes, log_widths = values.from_line(line), log_widths + values.log_slope(line)
        log_widths[(np.abs(line) > LOG_RANGE) & (nodes != line)] = -np.inf
    return line, _weighed(log_density, values, nodes, log_widths)


def _summed(log_density: LogDensity, values: Interval, centre: Array, scale: Array) -> Rule:
    reach = int(12 * scale.max()) + 20
    while reach < MOST_TERMS:
        first = np.maximum(np.rint(centre) - reach, values.low)
        rule = _weighed(log_density, values, first + np.arange(2 * reach), 0.0)
        ends = np.where(first[:, 0] > values.low, rule.weights[:, 0], 0) + rule.weights[:, -1]
        if ends.max() < 1e-17:
            return rule
        reach *= 3
    # Every whole number near the centre, and ever fewer in the tails, by the trapezoid rule.
    times = np.arange(-4 * T_REACH, 4 * T_REACH, T_STEP / 16)
    nodes = np.rint(centre + scale * np.sinh(times)).clip(values.low - 1, values.high + 1)
    return _weighed(log_density, values, nodes, np.log(np.gradient(nodes, axis=1)))


def _weighed(
    log_density: LogDensity, values: Interval, nodes: Array, log_widths: Array | float
) -> Rule:
    logs = log_density(nodes) + log_widths
    logs[~(values.holds(nodes) & np.isfinite(logs))] = -np.inf
    top = logs.max(axis=1, keepdims=True)
    weights = np.exp(logs - top)
    # Nodes of no weight move to the peak, so that integrands need not be defined out there.
    weights[weights < 1e-40] = 0
    peak = np.take_along_axis(nodes, logs.argmax(axis=1)[:, None], axis=1)
    total = top[:, 0] + np.log(weights.sum(axis=1))
    return Rule(np.where(weights > 0, nodes, peak), normalised(weights), total)


def rough_quantiles(log_density: LogDensity, values: Interval, count: int, levels: Array) -> Array:
    """Of continuous densities, shape (count, levels). NaN for one that cannot be integrated."""
    with np.errstate(all="ignore"):
        centre, scale = _bulk(log_density, values, np.repeat(STANDARD, count, axis=0))
        line, rule = _trapezoid(log_density, values, centre, scale, T_STEP)
    below = rule.weights.cumsum(axis=1) - rule.weights / 2
    found = np.array([np.interp(levels, *own) for own in zip(below, line, strict=True)])
    return np.where(np.abs(rule.log_total)[:, None] < 0.1, values.from_line(found), np.nan)


def draw(
    log_density: LogDensity, values: Interval, shape: tuple[int, ...], rng: np.random.Generator
) -> Array:
    """Draws from one density, by inverting its distribution function on a fine rule."""
    rule = rule_for(log_density, values, halvings=CDF_HALVINGS)
    nodes, weights = (part[0, rule.weights[0] > 0] for part in (rule.nodes, rule.weights))
    if values.whole:
        return rng.choice(nodes, shape, p=weights)
    return np.interp(rng.random(shape), weights.cumsum() - weights / 2, nodes)
