"""Learning the family behind a table."""

import os
from dataclasses import replace
from typing import Any

import numpy as np

from raostat.data.kinds import is_measured_reference
from raostat.data.labels import positions
from raostat.data.records import as_records, says_records
from raostat.data.tables import as_table
from raostat.learning.batches import BatchManifold
from raostat.learning.graph import Nearest, Radius
from raostat.learning.manifold import Manifold
from raostat.learning.mapping import Recipe, checked_pairs
from raostat.learning.placement import Placement
from raostat.learning.storage import load_parts
from raostat.runtime.errors import InputError
from raostat.spaces.base import SampleSpace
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
    chosen = (weights, None) if isinstance(weights, str) else ("given", checked_pairs(weights))
    recipe = Recipe(dim, graph, placement, *chosen)
    space: SampleSpace
    if says_records(reference):
        return BatchManifold.of(as_records({"the reference": reference})["the reference"], recipe)
    if is_measured_reference(reference):
        from raostat.learning.densities import tabulate

        space, table = tabulate(reference)
    else:
        table = as_table(reference, "the reference table")
        # The manifold goes on reading its rows, so the caller must be free to change theirs.
        table = replace(table, values=table.values.copy())
        space = Categories(table.width, table.columns)
    if len(table) < 2 or table.width < 2:
        raise InputError(
            f"The reference table has {len(table)} by {table.width} values, but a family takes "
            "at least two rows and two categories. Each row is one distribution."
        )
    if recipe.pairs is not None and table.rows and (names := _names(weights)):
        if ((order := positions(table.rows, names)) < 0).any():
            raise InputError(f"The weights do not name the row {table.rows[order.argmin()]!r}.")
        recipe = replace(recipe, pairs=checked_pairs(recipe.pairs[np.ix_(order, order)]))
    manifold = Manifold(table, space, recipe)
    # Do now what the caller is about to need; anything else is worked out on first use.
    _ = manifold.denoised if recipe == Recipe() else manifold.map
    return manifold


def _names(weights: Any) -> tuple[str, ...]:
    """Of a matrix's columns, unless they are only its positions."""
    columns = getattr(weights, "columns", None)
    names = () if columns is None else tuple(map(str, columns))
    return () if names == tuple(map(str, range(len(names)))) else names


def load_manifold(path: str | os.PathLike[str]) -> Manifold:
    """Read a file written by `Manifold.save`. Nothing in it is unpickled or run.

    Examples:
        >>> import pathlib, tempfile, raostat as rs
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     path = pathlib.Path(folder, "family.npz")
        ...     rs.learn_manifold(rs.spherical().sample(100, rng=0)).save(path)
        ...     rs.load_manifold(path).dim
        2
    """
    parts = load_parts(path)
    kind: Any = BatchManifold if parts.space.records else Manifold
    manifold: Manifold = kind(parts.reference, parts.space, parts.recipe)
    manifold.denoised, manifold.map = parts.denoised, parts.map
    return manifold
