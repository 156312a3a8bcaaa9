"""Scores, information, distribution function and Hellinger distance from a log density alone."""

from typing import Any

import numpy as np

from raostat.geometry.differences import natural_units, slopes
from raostat.models.families.intervals import REAL
from raostat.models.families.quadrature import CDF_HALVINGS, STANDARD, Rule, rule_for
from raostat.runtime.arrays import Array, row_blocks
from raostat.runtime.errors import InputError
from raostat.runtime.lines import shown

CELLS = 2048  # of work for each point, roughly


def scores(family: Any, x: Array, points: Array) -> Array:
    """Shape (count, n, parameters)."""
    return _scores(family, x, points, _rule(family, points))


def information(family: Any, points: Array) -> Array:
    """``E[score score']``, shape (..., parameters, parameters)."""
    flat, parts = points.reshape(-1, points.shape[-1]), []
    for rows in row_blocks(len(flat), CELLS):
        rule = _rule(family, flat[rows])
        found = _scores(family, rule.nodes, flat[rows], rule)
        parts.append((found * rule.weights[..., None]).mT @ found)
    return np.concatenate(parts).reshape(*points.shape, -1)


def cdf(family: Any, x: Array, points: Array) -> Array:
    """Shape (count, n), to about 1e-6."""
    count = max(len(x), len(points))
    x, found = np.broadcast_to(x, (count, x.shape[1])), []
    for rows in row_blocks(len(points), CELLS * 2**CDF_HALVINGS // 8):
        rule = _rule(family, points[rows], CDF_HALVINGS)
        for row, nodes, weights in zip(range(len(points))[rows], *rule[:2], strict=True):
            nodes, weights = nodes[weights > 0], weights[weights > 0]
            below = weights.cumsum() - (0 if family.discrete else weights / 2)
            found.append(np.interp(x if len(points) == 1 else x[row], nodes, below, 0, 1))
    return np.reshape(found, x.shape).clip(0, 1)


def hellinger(family: Any, first: Array, second: Array) -> Array:
    """Row by row, on nodes that follow the geometric mean of the two densities."""

    def block(rows: slice) -> Array:
        def logs(x: Array) -> Array:
            return np.array([family.log_densities(x, own[rows]) for own in (first, second)])

        rule = rule_for(lambda x: logs(x).mean(axis=0), family.values, _guess(family, first[rows]))
        # Near 1 the affinity has lost the digits that the difference of the roots keeps.
        gaps = np.subtract(*logs(rule.nodes)).clip(-100, 100)
        near = 16 * np.exp(rule.log_total) * (rule.weights * np.sinh(gaps / 4) ** 2).sum(axis=1)
        return np.sqrt(np.where(rule.log_total > -1e-5, near, -8 * np.expm1(rule.log_total)))

    with np.errstate(all="ignore"):
        return np.concatenate([block(rows) for rows in row_blocks(len(first), CELLS)])


def _guess(family: Any, points: Array) -> Array:
    """Each member's location and scale, if it has them."""
    found = np.repeat(STANDARD, len(points), axis=0)
    if family.values == REAL:
        for column, name in enumerate(family.powers):
            found[:, column] = family.unpack(points)[name]
    return found


def _rule(family: Any, points: Array, halvings: int = 0) -> Rule:
    rule = rule_for(
        lambda x: family.log_densities(x, points), family.values, _guess(family, points), halvings
    )
    worst = np.abs(rule.log_total).argmax()
    if abs(rule.log_total[worst]) > 1e-3:
        raise InputError(
            f"The density of {family!r} at {shown(family.parameters(points[worst]))} integrates "
            f"to {np.exp(rule.log_total[worst]):.4g}, not 1."
        )
    kept = rule.weights.any(axis=0)
    return Rule(rule.nodes[:, kept], rule.weights[:, kept], rule.log_total)


def _scores(family: Any, x: Array, points: Array, rule: Rule) -> Array:
    def cross_entropy(at: Array) -> Array:
        return -(family.log_densities(rule.nodes, at) * rule.weights).sum(-1)

    low, high = np.transpose([(family.domains[n].low, family.domains[n].high) for n in family.free])
    room = np.minimum(points - low, high - points)
    guess = np.where(np.isinf(room), family.free_scales(points)[0], room)
    units = natural_units(cross_entropy, points, guess, room)
    return np.moveaxis(slopes(lambda at: family.log_densities(x, at), points, units), 0, -1)
