"""Learning the family behind a table."""

from dataclasses import replace
from typing import Any

from raostat.data.kinds import is_measured_reference
from raostat.data.records import as_records, says_records
from raostat.data.tables import as_table
from raostat.learning.batches import BatchManifold
from raostat.learning.graph import Nearest, Radius
from raostat.learning.manifold import REFERENCE, Manifold
from raostat.learning.measured import MeasuredManifold
from raostat.learning.placement import Placement
from raostat.learning.recipe import Recipe, checked_pairs
from raostat.runtime.errors import InputError
from raostat.spaces.categories import Categories


def learn_manifold(
    reference: Any,
    *,
    dim: int | None = None,
    graph: Nearest | Radius | None = None,
    placement: Placement | None = None,
    weights: Any = "equal",
) -> Manifold:
    """Learn the low-dimensional family behind a table of distributions.

    The default test needs none of the options. They shape Trosset and Priebe's map, which
    minimises ``sum w (d - delta)²`` between its distances and the graph's path lengths, and on
    which ``statistic="information"`` and the effect size are measured.

    Args:
        reference: Rows of counts or probabilities, shape (m, k), dense or sparse. For
            measurements, a list of SciPy distributions or of raw samples; wrap samples of equal
            length in `Measurements`, or they are read as counts. For data
            frames, `Records` of past batches.
        dim: Dimensions of the map. By default, as many as each remove 0.0025 of stress.
        graph: `Nearest` or `Radius`, on the raw rows as in the paper. By default rows are
            denoised first, and joined to about ``1.5 log2(m)`` neighbors.
        placement: `Centroid` or `Projection`. By default, projection on ``4 (dim + 1)`` rows.
        weights: ``w`` in the stress: "equal", "sammon" (1 / delta) or "relative" (1 / delta²); or
            a symmetric matrix, shape (m, m), with the weight of each two rows, by name if both
            have names.

    Examples:
        >>> import raostat as rs
        >>> manifold = rs.learn_manifold(rs.spherical().sample(100, rng=0))
        >>> null = [0.09, 0.09, 0.09, 0.25, 0.16, 0.16, 0.16]
        >>> rs.one_sample_test([3, 5, 4, 6, 9, 2, 1], null, within=manifold, rng=1).pvalue < 0.05
        True
    """
    manifold: Manifold
    if says_records(reference):
        manifold = BatchManifold.of(as_records({REFERENCE: reference})[REFERENCE])
    elif is_measured_reference(reference):
        manifold = MeasuredManifold.of(reference)
    else:
        table = as_table(reference, "the reference table")
        # The manifold goes on reading its rows, so the caller must be free to change theirs.
        table = replace(table, values=table.values.copy())
        manifold = Manifold(table, Categories(table.width, table.columns))
    table = manifold.reference
    if len(table) < 2 or table.width < 2:
        raise InputError(
            f"The reference table has {len(table)} by {table.width} values, but a family takes "
            "at least two rows and two categories. Each row is one distribution."
        )
    pairs = None if isinstance(weights, str) else checked_pairs(weights, table)
    manifold.recipe = Recipe(dim, graph, placement, weights if pairs is None else "given", pairs)
    # Do now what the caller is about to need; anything else is worked out on first use.
    _ = manifold.denoised if manifold.recipe == Recipe() else manifold.map
    return manifold
