"""Finding the reference rows that were made from tested samples.

A manifold that has seen a sample's noise takes it for a direction of the family, and rejects. The
row may hold the sample as counts, proportions or percentages, rounded or with pseudocounts. All
those keep it nearly linear in the sample, far more nearly than an independent row could be.
"""

import numpy as np

from raostat.data.tables import Table
from raostat.learning.neighbors import nearest
from raostat.runtime.arrays import TINY, Array, row_blocks

# At most 256 rows are averaged over, so past this many a sample's own row adds under 0.005 to the
# size, while the search for it would outlast the test.
MOST_SEARCHED_ROWS = 50_000
PROJECTED_AXES = 64
CHANCE = 1e-3  # of taking some row for an independent sample's own


def matching_rows(reference: Table, samples: Table, ranks: Array) -> Array:
    """For each sample, a reference row that could have been made from it, or -1."""
    if len(reference) > MOST_SEARCHED_ROWS:
        return np.full(len(samples), -1)
    axes = None
    if reference.width > PROJECTED_AXES:
        axes = np.random.default_rng(0).standard_normal((reference.width, PROJECTED_AXES))[ranks]
    found = nearest(_standardised(samples, axes), _standardised(reference, axes), 1)[0][:, 0]
    rounding, chance = _rounding(reference), CHANCE / len(reference)
    usual = (1 / reference.sizes) @ reference.values
    for rows in row_blocks(len(samples), samples.width):
        counts, own = samples.batch(rows), reference.batch(found[rows])
        same = _is_linear(counts, own, chance)
        if not reference.is_counts:
            same |= _has_same_ties(counts, own) | _is_linear(counts, own, chance, usual)
        if rounding:
            total, step = rounding
            gaps = np.abs(total * counts / samples.sizes[rows, None] - own)
            same |= gaps.max(axis=1) <= step * (0.5 + 1e-6)
        found[rows] = np.where(same, found[rows], -1)
    return found


def _standardised(table: Table, axes: Array | None) -> Array:
    """Rows of mean 0 and length 1, so that the nearest is the most correlated."""
    means = table.sizes[:, None] / table.width
    centred = (
        table.batch(slice(None)) - means
        if axes is None
        else table.values @ axes - means * axes.sum(0)
    )
    return centred / np.sqrt(np.einsum("ij,ij->i", centred, centred) + TINY)[:, None]


def _is_linear(counts: Array, rows: Array, chance: float, prior: Array | None = None) -> Array:
    """Whether counts are more nearly linear in their row than sampling would leave them.

    Pseudocounts may be even, or also follow a ``prior``, as when rows are shrunk to their mean.
    """
    weights = 1 / (counts + 1.0)

    def without(own: Array, term: Array) -> Array:
        cross, square = (np.einsum("ij,ij,ij->i", weights, term, a) for a in (own, term))
        return own - (cross / (square + TINY))[:, None] * term

    even = np.ones(counts.shape)
    x, y = without(rows, even), without(counts, even)
    if prior is not None:
        x, y = (without(own, without(even * prior, even)) for own in (x, y))
    terms = 3 if prior is None else 4
    xx, xy, yy = (np.einsum("ij,ij,ij->i", weights, a, b) for a, b in ((x, x), (x, y), (y, y)))
    left = np.maximum(yy - np.maximum(xy, 0) ** 2 / (xx + TINY), 0)
    # Chernoff's bound on the lower tail of chi-squared. Rare counts vary less than it supposes.
    freedom = np.minimum(counts / 3, 1).sum(axis=1) - terms
    ratio = np.clip(left / np.maximum(freedom, 1), TINY, 1)
    unlikely = freedom / 2 * (np.log(ratio) + 1 - ratio) < np.log(chance)
    # In a few categories a line fits anything, so there only the same proportions count.
    gaps = counts / counts.sum(axis=1, keepdims=True) - rows / rows.sum(axis=1, keepdims=True)
    exact = (left < 1e-9 * yy) & (counts.shape[1] > terms + 1)
    return (unlikely & (left < yy / 2)) | exact | (np.abs(gaps).max(axis=1) < 1e-7)


def _has_same_ties(counts: Array, rows: Array) -> Array:
    """Whether a row rises with small counts and ties where they do, as when zeros are replaced."""
    order = counts.argsort(axis=1)
    steps, own = (np.sign(np.diff(np.take_along_axis(x, order, axis=1))) for x in (counts, rows))
    return (steps == own).all(axis=1) & ((steps == 0).sum(axis=1) >= 3) & steps.any(axis=1)


def _rounding(reference: Table) -> tuple[float, float] | None:
    """The nominal total and the step, if the rows look like rounded proportions or percentages."""
    total, cells = 10 ** np.rint(np.log10(reference.sizes[0])), reference.stored.ravel()[:10_000]
    for step in total / 10.0 ** np.arange(2, 6):
        if np.abs(cells / step - np.rint(cells / step)).max() < 0.01:
            near = np.abs(reference.sizes - total).max() <= step * 2 * np.sqrt(reference.width)
            return (total, step) if near else None
    return None
