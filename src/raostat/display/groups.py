"""Pictures of a comparison of groups."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes

from raostat.display.style import MOST_POINTS, label_rows, legend, prepared, series

if TYPE_CHECKING:
    from raostat.procedures.groups.result import GroupResult

MARKERS = "o^sDvPX"
NAMED_GROUPS = 12  # in a legend or a table's columns
PLOTTED_DRIVERS = 10


def group_map(result: GroupResult, *, ax: Axes | None = None) -> Axes:
    """The rows on their two principal coordinates, by group, with each group's centre.

    Examples:
        >>> import raostat as rs
        >>> result = rs.group_test([[9, 1, 2], [8, 3, 1], [2, 7, 3], [1, 9, 4]], list("aabb"))
        >>> rs.plots.group_map(result).get_title("left")
        'The rows by group'
    """
    study, points = result.comparison, result.embedding
    design, shares = study.design, np.mean(points**2, axis=0)
    codes = design.groups.codes if len(points) == result.size else design.labels
    title = "The rows" if len(points) == result.size else "The units' means"
    title += " by group" if design.values is None else " by value"
    nuisance = study.contrasts.nuisance
    title += ", after adjustment" * bool(nuisance.strata.any() or len(nuisance.basis))
    axes = (f"Coordinate {at + 1} ({share:.0%} of variation)" for at, share in enumerate(shares))
    ax = prepared(ax, title, *axes)
    ax.set_aspect("equal", adjustable="datalim")
    step = -(-len(points) // MOST_POINTS)
    style: dict[str, Any] = {"s": 28 if len(points) < 200 else 10, "linewidths": 0}
    if design.values is not None:
        x, y = points[::step].T
        drawn = ax.scatter(x, y, c=design.values[codes[::step]], **style)
        ax.figure.colorbar(drawn, ax=ax, label="The variable")
        return ax
    looks = series(result.groups, MARKERS)
    for group, (name, color, marker) in zip(result.groups, looks, strict=True):
        x, y = points[codes == design.groups.levels.index(group)].T
        ax.scatter(
            x[::step], y[::step], color=color, marker=marker, alpha=0.65, label=name, **style
        )
        ax.scatter(x.mean(), y.mean(), s=130, color=color, marker=marker, edgecolors="k", zorder=3)
    return legend(ax) if len(result.groups) <= NAMED_GROUPS else ax


def group_drivers(result: GroupResult, *, alpha: float = 0.05, ax: Axes | None = None) -> Axes:
    """Each group's mean of the categories that differ the most.

    Examples:
        >>> import raostat as rs
        >>> result = rs.group_test([[9, 1, 2], [8, 3, 1], [2, 7, 3], [1, 9, 4]], list("aabb"))
        >>> rs.plots.group_drivers(result, alpha=1).get_xlabel()
        'Mean share'
    """
    found = result.drivers_at(alpha)[:PLOTTED_DRIVERS]
    are_shares = result.comparison.samples is None or result.comparison.views.are_shares
    ax = prepared(ax, "What differs", "Mean share" if are_shares else "Mean")
    means = np.array([list(own.means.values()) for own in found]).reshape(-1, len(result.groups))
    for column, (name, color, marker) in zip(means.T, series(result.groups, MARKERS), strict=True):
        ax.scatter(column, range(len(found)), color=color, marker=marker, label=name, clip_on=False)
    if are_shares and (least := means[means > 0].min(initial=1)) < means.max(initial=0) / 20:
        scale: Any = {"value": "log"} if means.all() else {"value": "symlog", "linthresh": least}
        ax.set_xscale(**scale)
    label_rows(ax, [own.category for own in found])
    ax.grid(axis="y", color="0.9")
    ax.set_axisbelow(True)
    return legend(ax) if len(result.groups) <= NAMED_GROUPS else ax
