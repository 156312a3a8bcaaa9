"""Scores, information and Hellinger distance from a log density alone, for one variable."""

from typing import Any

import numpy as np

from raostat.geometry.differences import natural_units, slopes
from raostat.models.families.quadrature import Rule, rule_for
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


def hellinger(family: Any, first: Array, second: Array) -> Array:
    """Row by row, on nodes that follow the geometric mean of the two densities."""

    def block(rows: slice) -> Array:
        def logs(x: Array) -> Array:
            return np.array([family.log_densities(x, own[rows]) for own in (first, second)])

        rule = rule_for(lambda x: logs(x).mean(axis=0), family.values, len(first[rows]))
        # Near 1 the affinity has lost the digits that the difference of the roots keeps.
        gaps = np.subtract(*logs(rule.nodes)).clip(-100, 100)
        near = 16 * np.exp(rule.log_total) * (rule.weights * np.sinh(gaps / 4) ** 2).sum(axis=1)
        return np.sqrt(np.where(rule.log_total > -1e-5, near, -8 * np.expm1(rule.log_total)))

    return np.concatenate([block(rows) for rows in row_blocks(len(first), CELLS)])


def _rule(family: Any, points: Array) -> Rule:
    rule = rule_for(lambda x: family.log_densities(x, points), family.values, len(points))
    worst = np.abs(rule.log_total).argmax()
    if abs(rule.log_total[worst]) > 1e-3:
        raise InputError(
            f"The density of {family!r} at {shown(family.parameters(points[worst]))} integrates "
            f"to {np.exp(rule.log_total[worst]):.4g}, not 1."
        )
    kept = rule.weights.any(axis=0)
    return Rule(rule.nodes[:, kept], rule.weights[:, kept], rule.log_total)


def _scores(family: Any, x: Array, points: Array, rule: Rule) -> Array:
    def cross_entropy(free: Array) -> Array:
        return -(family.log_densities(rule.nodes, family.from_free(free)) * rule.weights).sum(-1)

    free = family.to_free(points)
    units = family.capped(natural_units(cross_entropy, free))
    found = slopes(lambda at: family.log_densities(x, family.from_free(at)), free, units)
    return np.moveaxis(found, 0, -1) @ np.linalg.inv(family.free_slopes(free))
