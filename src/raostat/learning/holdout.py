"""Finding the reference rows that were made from tested samples.

A manifold that has seen a sample's noise takes it for a direction of the family, and rejects. The
row may hold the sample as counts or shares: rounded, with pseudocounts, weighted by category or
subsampled. All those leave it nearer to the sample than sampling would leave any independent row.
"""

import numpy as np

from raostat.data.tables import Table
from raostat.learning.neighbors import nearest
from raostat.runtime.arrays import TINY, Array, normalised, row_blocks

# At most 256 rows are averaged over, so past this many a sample's own row adds under 0.005 to the
# size, while the search for it would outlast the test.
MOST_SEARCHED_ROWS = 50_000
PROJECTED_AXES = 64
COPY_CHANCE = 3e-3  # of taking some row for an independent sample's own
LEAST_POOLED = 10  # samples, whose pool then shows what they have in common better than a null
# The chi-squared that a row must explain, or else half. A sample that only fits the table's mean
# too well has no row of its own.
LEAST_EXPLAINED = 15


def matching_rows(reference: Table, samples: Table, ranks: Array, null: Array | None) -> Array:
    """For each sample, a reference row that could have been made from it, or -1.

    Any row is some weighting of any sample. So the weights that are tried are those which take the
    table's mean to the samples' own, or to their ``null`` if they are few.
    """
    if len(reference) > MOST_SEARCHED_ROWS:
        return np.full(len(samples), -1)
    even, usual = np.ones(reference.width), normalised((1 / reference.sizes) @ reference.values)
    centre, own_noise = usual if null is None else null, np.zeros(len(samples))
    if len(samples) >= LEAST_POOLED:
        centre, own_noise = normalised(samples.values.sum(axis=0)), normalised(samples.sizes)
    weights = centre / (usual + TINY) * (usual > 0)
    if reference.width > PROJECTED_AXES:
        axes = np.random.default_rng(0).standard_normal((reference.width, PROJECTED_AXES))[ranks]
    else:
        axes = np.eye(reference.width)
    axes -= axes.mean(axis=0)
    queries, found = _standardised(samples, even, axes), np.empty(len(samples), int)
    plain, weighted = (
        nearest(queries, _standardised(reference, own, axes), 1)[0][:, 0] for own in (even, weights)
    )
    rounding, chance = _rounding(reference), COPY_CHANCE / len(reference)
    for rows in row_blocks(len(samples), samples.width, 2**14):
        counts, own = samples.batch(rows), reference.batch(plain[rows])
        gaps = np.abs(normalised(counts) - normalised(own))
        freedom = _freedom(counts) * (1 - own_noise[rows])
        same = gaps.max(axis=1) < 1e-7
        same |= _is_linear(counts, own, [even, usual, centre], freedom, chance)
        if reference.is_counts:
            same |= _is_part(counts, own, usual, chance)
        else:
            same |= _has_same_ties(counts, own)
        if rounding:
            total, step = rounding
            same |= np.abs(total * normalised(counts) - own).max(axis=1) <= step * (0.5 + 1e-6)
        own = reference.batch(weighted[rows]) * weights
        scaled = _is_linear(counts, own, [centre], freedom, chance)
        found[rows] = np.where(same, plain[rows], np.where(scaled, weighted[rows], -1))
    return found


def _standardised(table: Table, weights: Array, axes: Array) -> Array:
    """Weighted rows of mean 0 and length 1, so that the nearest is the most correlated."""
    centred = table.values @ (weights[:, None] * axes)
    return centred / np.sqrt(_dot(centred, centred) + TINY)[:, None]


def _is_linear(
    counts: Array, rows: Array, terms: list[Array], freedom: Array, chance: float
) -> Array:
    """Whether counts are more nearly linear in their row than sampling would leave them.

    The ``terms`` are what pseudocounts may follow. They join the regression one at a time, as few
    categories have no freedom to spare.
    """
    scales, found = 1 / np.sqrt(counts + 1.0), np.zeros(len(counts), bool)
    parts = [scales * own for own in (*terms, rows, counts)]
    for fitted in range(2, 2 + len(terms)):
        # The floors drop a term or a row that repeats the earlier terms.
        term = parts.pop(0)
        unit = term / np.sqrt(_dot(term, term) + 1e-16 * _dot(scales, scales))[:, None]
        *_, x, y = parts = [own - _dot(own, unit)[:, None] * unit for own in parts]
        whole, floor = _dot(y, y), 1e-18 * _dot(rows, rows) + TINY
        explained = _dot(x, y).clip(0) ** 2 / (_dot(x, x) + floor)
        left, telling = whole - explained, explained > np.minimum(whole / 2, LEAST_EXPLAINED)
        exact = (left < 1e-9 * whole) & (np.count_nonzero(rows, axis=1) > fitted + 2)
        found |= exact | (telling & _is_too_small(left, freedom - fitted - 1, chance))
    return found


def _is_part(counts: Array, rows: Array, usual: Array, chance: float) -> Array:
    """Whether two sets of counts agree too well to be independent, as when one holds the other."""
    sizes, pool = np.stack([counts.sum(axis=1), rows.sum(axis=1)]), normalised(counts + rows)
    gaps, offsets = (normalised(rows) - own for own in (normalised(counts), usual))
    freedom = _freedom(sizes.min(axis=0)[:, None] * pool) - 1
    # Whole percentages look like counts, but lack their noise.
    noisy = sizes[1] * _dot(offsets, offsets / (usual + TINY)) > freedom / 2
    pearson = _dot(gaps, gaps / (pool + TINY)) / (1 / sizes).sum(axis=0)
    return noisy & _is_too_small(pearson, freedom, chance)


def _freedom(counts: Array) -> Array:
    """Rare counts vary less than chi-squared supposes, so they count for less."""
    return np.minimum(counts / 3, 1).sum(axis=1)


def _is_too_small(squares: Array, freedom: Array, chance: float) -> Array:
    """By a close upper bound on chi-squared's lower tail: its series, summed as if geometric."""
    halves = freedom.clip(1) / 2
    ratio = np.clip(squares / halves / 2, TINY, 1)
    first = (ratio * np.exp(1 - ratio)) ** halves / np.sqrt(2 * np.pi * halves)
    return (freedom >= 1) & (first / (1 - ratio * halves / (halves + 1)) < chance)


def _dot(first: Array, second: Array) -> Array:
    return np.einsum("ij,ij->i", first, second)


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
