"""Pictures of a learnt manifold."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes

from raostat.data.tables import Table
from raostat.display.style import BLUE, GREEN, GREY, MOST_POINTS, ORANGE, SKY, legend, prepared
from raostat.learning.manifold import Manifold
from raostat.runtime.arrays import Array

if TYPE_CHECKING:
    from raostat.planning.confidence import ConfidenceRegion


def manifold_map(
    manifold: Manifold,
    *,
    null: Any = None,
    samples: Any = None,
    region: ConfidenceRegion | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The reference rows on the map, with a null, samples' fits and a confidence region.

    A map of one dimension gives each kind of point its own line. One of more than two is seen
    along the two axes on which the rows spread most. A region is flattened onto the map and
    widened by the map's own error, so it can cover a null that the test rejects.

    Examples:
        >>> import raostat as rs
        >>> manifold = rs.learn_manifold(rs.spherical().sample(100, rng=0))
        >>> rs.plots.manifold_map(manifold, samples=[3, 5, 4, 6, 9, 2, 1]).get_xlabel()
        'Map coordinate 1 (information distance)'
    """
    spread, flat = manifold.embedding.var(axis=0), manifold.dim == 1
    title = "The learnt family"
    if manifold.dim > 2:
        title += (
            f" (2 of {manifold.dim} dimensions, {spread[:2].sum() / spread.sum():.0%} of spread)"
        )
    ax = prepared(
        ax, title, "Map coordinate 1 (information distance)", "Map coordinate 2" * (not flat)
    )

    def draw(points: Array, line: int, **style: Any) -> None:
        points = np.atleast_2d(points)
        points = points[:: -(-len(points) // MOST_POINTS)]
        ax.scatter(points[:, 0], np.full(len(points), line) if flat else points[:, 1], **style)

    draw(manifold.embedding, 0, s=12, color=GREY, alpha=0.6, linewidths=0, label="reference rows")
    if region is not None and len(region.members):
        _outline(ax, manifold.locate(region.members).positions, f"{region.level:.0%} region")
    if samples is not None:
        if isinstance(samples, Table):  # thinned first, as it may be sparse
            samples = samples.take(np.arange(0, len(samples), -(-len(samples) // MOST_POINTS)))
        if manifold.space.records:
            fits = np.atleast_2d(manifold.place(samples))
        else:
            table = manifold.space.distributions(**{"the samples": samples})[0]
            fit = manifold.minimum_hellinger if manifold.recipe.graph else manifold.effect_estimate
            fits = fit(table.values[:: -(-len(table) // MOST_POINTS)]).positions
        size, label = (90, "sample") if len(fits) == 1 else (16, "samples")
        draw(fits, 2, s=size, color=ORANGE, marker="^", linewidths=0, label=label, zorder=3)
    if null is not None:
        place = manifold.place(null)
        draw(place, 1, s=130, color=GREEN, marker="P", edgecolors="k", label="null", zorder=4)
    if flat:
        ax.set(yticks=[], ylim=(-0.8, 2.8))
        ax.spines["left"].set_visible(False)
    else:
        ax.set_aspect("equal", adjustable="datalim")
    return legend(ax)


def stress_by_dimension(manifold: Manifold, *, ax: Axes | None = None) -> Axes:
    """How well path lengths fit in each dimension, with the manifold's own marked.

    Examples:
        >>> import raostat as rs
        >>> rs.plots.stress_by_dimension(
        ...     rs.learn_manifold(rs.spherical().sample(50, rng=0))
        ... ).get_ylabel()
        'Stress'
    """
    ax = prepared(ax, "Fit of the map", "Dimension", "Stress")
    stresses = manifold.stress_by_dimension()
    ax.plot(list(stresses), list(stresses.values()), "o-", color=BLUE, clip_on=False)
    ax.axvline(manifold.dim, color=ORANGE, linestyle="--", label="dimension in use")
    ax.set(xticks=list(stresses), ylim=(0, None))
    return legend(ax)


def _outline(ax: Axes, positions: Array, label: str) -> None:
    """The convex hull, as the furthest point in each direction."""
    style: dict[str, Any] = {"color": SKY, "alpha": 0.4, "label": label, "zorder": 0}
    if positions.shape[1] == 1:
        ax.axvspan(positions.min(), positions.max(), **style)
    else:
        angles, points = np.radians(np.arange(360)), positions[:, :2]
        ax.fill(*points[(points @ [np.cos(angles), np.sin(angles)]).argmax(axis=0)].T, **style)
