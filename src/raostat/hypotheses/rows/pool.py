"""The counts of a control test in one table, and the totals at which they are compared.

A row with fewer observations is noisier, so rows are exchangeable only at equal totals. Each sample
is tested at one total, to which every larger row is subsampled.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from raostat.data.tables import Table
from raostat.hypotheses.rows.like_controls import LikeControls
from raostat.laws.thinning import thinned
from raostat.learning.manifold import Manifold
from raostat.learning.ordering import category_ranks, fingerprints, row_order
from raostat.runtime.arrays import TINY, Array, normalised, row_blocks
from raostat.runtime.seeds import stream
from raostat.statistics.controls.cohort import CONTROL, KNOWN, MOST_FITTED, TESTED, Cohort

# Each total costs a fit. They are added until subsampling raises the samples' counting variance by
# no more than these factors, on average and at worst.
MEAN_LOSS, WORST_LOSS = 1.15, 3.0
# In a table of more cells than this, where a fit is slow, three will do unless one loses tenfold.
LARGE_CELLS, FEW_TOTALS, GRAVE_LOSS = 200_000, 3, 10.0
# A sample with over twice the total gets the median of several subsamples, to use what it holds.
SUBSAMPLES = 5
COINCIDENCE = 1e-4  # below this chance, a sample with a control's counts is that control


@dataclass(frozen=True, eq=False)
class Pool:
    """Rows and categories are in an order that their contents and the seed decide.

    Attributes:
        counts: A CSR array, with a row for each of the cohort's.
        ranks: Where each of the user's categories is among its columns.
        samples: The row of each tested sample. One that is a control has that row.
        controls: The row of each control.
        ceiling: The controls' median total. No test is made at a greater one.
    """

    cohort: Cohort
    counts: Any
    ranks: Array
    samples: Array
    controls: Array
    ceiling: int
    seed: int

    @classmethod
    def of(cls, hypothesis: LikeControls, cases: Manifold | None, seed: int, alone: bool) -> Pool:
        """``cases`` must not have been learnt from any sample or control."""
        from scipy import sparse

        samples, controls, rng = hypothesis.samples, hypothesis.controls, stream(seed)
        ceiling = int(np.quantile(controls.sizes, 0.5, method="higher"))
        both = sparse.vstack([sparse.csr_array(t.values) for t in (samples, controls)], "csr")
        ranks = np.arange(samples.width)
        if not hypothesis.in_order:
            ranks = category_ranks(Table(both, columns=samples.columns))
        both = _reordered(both, ranks)
        marks = fingerprints(Table(both), np.arange(samples.width))
        as_control = _as_controls(both, marks, samples, controls)
        rows, known = [both[np.flatnonzero(as_control < 0)], both[len(samples) :]], np.empty(0, int)
        if cases is not None:
            known = _shuffled(cases.reference, ranks, rng)[:MOST_FITTED]
            rows.append(_as_samples(cases, known, ranks, ceiling, rng))
        counts = sparse.vstack(rows, "csr")
        order = _shuffled(Table(counts), np.arange(samples.width), rng)
        cohort, own, theirs = arranged(hypothesis, as_control, known, order, alone)
        return cls(cohort, counts[order], ranks, own, theirs, ceiling, seed)

    @property
    def large(self) -> bool:
        """Whether a fit is slow enough that only a grave loss is worth another."""
        return self.counts.shape[1] * min(self.cohort.size, 3 * MOST_FITTED) > LARGE_CELLS

    def totals(self) -> Array:
        """The total at which each sample is tested: its own, or the next of a few below it."""
        sizes = np.minimum(self.counts.sum(axis=1)[self.samples], self.ceiling)
        distinct, places, uses = np.unique(sizes, return_inverse=True, return_counts=True)
        # The least of each run of totals within 5% of each other.
        options = distinct[np.unique(np.log(distinct) // 0.05, return_index=True)[1], None]
        chosen = np.full(len(distinct), distinct[0])
        while (loss := distinct / chosen).max() > WORST_LOSS or loss @ uses > MEAN_LOSS * len(
            sizes
        ):
            if self.large and len(np.unique(chosen)) >= FEW_TOTALS and loss.max() < GRAVE_LOSS:
                break
            tried = np.maximum(chosen, options * (options <= distinct))
            chosen = tried[(distinct / tried @ uses).argmin()]
        return chosen[places]

    def subsampled(self, counts: Any, total: int, rows: Array) -> tuple[Cohort, Any, Array]:
        """``counts`` at one total; and for some rows, theirs there, shape (rows, `SUBSAMPLES`)."""
        from scipy import sparse

        deep = counts.sum(axis=1)[rows] > (GRAVE_LOSS if self.large else 2) * total
        again = rows[deep].repeat(SUBSAMPLES - 1)
        copies = np.tile(rows[:, None], SUBSAMPLES)
        copies[deep, 1:] = self.cohort.size + np.arange(len(again)).reshape(-1, SUBSAMPLES - 1)
        counts = sparse.vstack([counts, counts[again]], "csr")
        return (
            self.cohort.repeating(again),
            thinned(counts, total, stream(self.seed, total)),
            copies,
        )


def arranged(
    hypothesis: LikeControls, as_control: Array, known: Array, order: Array, alone: bool
) -> tuple[Cohort, Array, Array]:
    """The cohort of the new samples, controls and known cases, and the first two's rows in it."""
    new, count = np.flatnonzero(as_control < 0), len(hypothesis.controls)
    places = [new, np.arange(count), known]
    roles = np.repeat([TESTED, CONTROL, KNOWN], list(map(len, places)))
    units = np.concatenate([own[at] for own, at in zip(hypothesis.units, places, strict=False)])
    _, first, units = np.unique(units[order], return_index=True, return_inverse=True)
    cohort = Cohort(roles[order], first[units], np.concatenate(places)[order], len(order), alone)
    where = order.argsort()
    own = where[np.where(as_control < 0, (as_control < 0).cumsum() - 1, len(new) + as_control)]
    return cohort, own, where[len(new) :][:count]


def _as_samples(
    cases: Manifold, rows: Array, ranks: Array, total: int, rng: np.random.Generator
) -> Any:
    """Reference rows as counts. Proportions are drawn from, as are rows far below the total."""
    from scipy import sparse

    table, parts = cases.reference, []
    for block in row_blocks(len(rows), table.width):
        values = table.batch(rows[block]).astype(float)
        drawn = np.full(len(values), not table.is_counts)
        if table.is_counts and (drawn := 4 * table.sizes[rows[block]] < total).any():
            values[drawn] = cases.denoised.roots(rows[block][drawn]) ** 2 + TINY
        values = values[:, ranks.argsort()]
        values[drawn] = rng.multinomial(total, normalised(values[drawn]))
        parts.append(sparse.csr_array(np.rint(values).astype(np.int64)))
    return sparse.vstack(parts, "csr")


def _reordered(rows: Any, ranks: Array) -> Any:
    rows = type(rows)((rows.data.copy(), ranks[rows.indices], rows.indptr.copy()), rows.shape)
    rows.eliminate_zeros()
    rows.sort_indices()
    return rows


def _shuffled(table: Table, ranks: Array, rng: np.random.Generator) -> Array:
    """A random order of the rows, which is the same however they were listed."""
    return rng.permutation(row_order(table, ranks))


def _as_controls(both: Any, marks: Array, samples: Table, controls: Table) -> Array:
    """The control that each sample is, or -1. Equal counts may be a tie, unless a name says so."""
    count, sizes = len(samples), both.sum(axis=1)
    keys = list(zip(marks.tolist(), sizes.tolist(), strict=True))
    # Stirling's formula for the greatest multinomial probability that the counts could have.
    logs = np.add.reduceat(np.log(2 * np.pi * both.data), both.indptr[:-1])
    chances = np.exp((np.log(2 * np.pi * sizes) - logs) / 2) * count * len(controls)
    by_counts = {key: row for row, key in enumerate(keys[count:])}
    by_name = {
        own: row for row, own in enumerate(zip(controls.rows or (), keys[count:], strict=False))
    }
    return np.array(
        [
            by_name.get((name, key), by_counts.get(key, -1) if chance < COINCIDENCE else -1)
            for name, key, chance in zip(samples.rows or [""] * count, keys, chances, strict=False)
        ]
    )
