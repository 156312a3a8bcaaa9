"""Pictures and the report of a comparison of groups."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from raostat.display import outcomes
from raostat.display.maps import MOST_POINTS
from raostat.display.report import Report, pair_tables
from raostat.display.style import (
    BLUE,
    GREEN,
    GREY,
    LITERAL,
    ORANGE,
    PINK,
    SKY,
    legend,
    prepared,
    short,
)
from raostat.display.tables import cell_text
from raostat.procedures.groups.result import GroupResult
from raostat.procedures.groups.summary import shown_pairs

COLOURS, MARKERS = (BLUE, ORANGE, GREEN, PINK, SKY, GREY), "o^sDvPX"
NAMED_GROUPS = 12  # in a legend or a table's columns
PLOTTED_DRIVERS, LISTED_DRIVERS = 10, 200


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
    for group, (name, colour, marker) in zip(result.groups, _styled(result.groups), strict=True):
        code = design.groups.levels.index(group)
        x, y = points[codes == code].T
        ax.scatter(
            x[::step], y[::step], color=colour, marker=marker, alpha=0.65, label=name, **style
        )
        ax.scatter(x.mean(), y.mean(), s=130, color=colour, marker=marker, edgecolors="k", zorder=3)
    if len(design.groups.levels) <= NAMED_GROUPS:
        legend(ax)
    return ax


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
    for column, (name, colour, marker) in zip(means.T, _styled(result.groups), strict=True):
        ax.scatter(
            column, range(len(found)), color=colour, marker=marker, label=name, clip_on=False
        )
    if are_shares and (least := means[means > 0].min(initial=1)) < means.max(initial=0) / 20:
        ax.set_xscale(
            **{"value": "log"} if means.all() else {"value": "symlog", "linthresh": least}
        )
    ax.set_yticks(range(len(found)), [short(own.category) for own in found], **LITERAL)
    ax.set_ylim(max(len(found), 3) - 0.5, -0.5)
    ax.grid(axis="y", color="0.9")
    ax.set_axisbelow(True)
    if len(result.groups) <= NAMED_GROUPS:
        legend(ax)
    return ax


class GroupReport(Report):
    """The page of a `GroupResult`."""

    result: GroupResult

    @property
    def _manifold(self) -> None:
        return None  # it is one view of the rows here, and has no gain of its own

    def _figures(self) -> Iterator[tuple[Callable[..., Any], str]]:
        result = self.result
        yield partial(group_map, result), "Alike rows lie near each other. The test sees more axes."
        yield (
            partial(outcomes.null_distribution, result),
            "The p-value is the share of permutations at or beyond the observed value.",
        )
        if result.drivers_at(self.alpha):
            yield partial(group_drivers, result, alpha=self.alpha), "The strongest come first."

    def _tables(self) -> Iterator[tuple[str, list[str], list[list[str]]]]:
        result = self.result
        rows: list[Any] = [
            (name, size, result.spreads[name]) for name, size in result.groups.items()
        ]
        yield "Groups", ["Group", "Rows", "Relative spread"], _texts(rows)
        yield from pair_tables(shown_pairs(result))
        if drivers := result.drivers_at(self.alpha):
            names = list(result.groups)[:NAMED_GROUPS]
            rows = [(*own[:3], *map(own.means.get, names)) for own in drivers[:LISTED_DRIVERS]]
            title = "What differs" + f": the first of {len(drivers):,}" * (len(rows) < len(drivers))
            headings = ["Name", "Family-wise p", "Direction", *(f"Mean, {own}" for own in names)]
            yield title, headings, _texts(rows)


def _styled(names: Any) -> Iterator[tuple[str, str, str]]:
    # A legend drops a label that starts with an underscore, unless a space comes first.
    return zip((f" {short(name, 18)}" for name in names), cycle(COLOURS), cycle(MARKERS))


def _texts(rows: Any) -> list[list[str]]:
    return [list(map(cell_text, row)) for row in rows]
