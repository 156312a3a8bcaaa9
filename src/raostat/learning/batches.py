"""The family of past batches of records: where their mean scores lie, beyond sampling noise."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from raostat.data.records import Records
from raostat.data.tables import Table
from raostat.learning.alternatives import AVERAGED_ROWS, MOST_GUARD, ring_radius
from raostat.learning.denoise import noise_edge, spikes_of
from raostat.learning.denoised import Denoised
from raostat.learning.manifold import REFERENCE, Manifold
from raostat.learning.neighbors import nearest
from raostat.learning.ordering import evenly
from raostat.runtime.arrays import TINY, Array, normalised
from raostat.runtime.caching import cached_property
from raostat.runtime.errors import InputError
from raostat.spaces.base import Alternatives
from raostat.spaces.records.scoring import NULL_VARIANCE, SCORE_RIDGE, Scoring
from raostat.spaces.records.space import Batches, RecordSpace, known_hashes

# More than for counts, as frames break in ways that their past never showed.
LEAST_FRAME_GUARD = 0.1
MOSTLY = 0.8  # of the reference's rows
MATCH_CHANCE = 0.01  # of taking some batch for an independent sample's own


class BatchManifold(Manifold):
    """A manifold whose reference rows are batches: each one's size, then its mean whitened scores.

    Those are coordinates in the exponential family about the pooled reference, in which distance
    is, nearby, information distance.

    Attributes:
        records: The batches themselves. A file does not hold them.
    """

    space: RecordSpace
    records: Records | None = None

    def __init__(self, *parts: Any) -> None:
        super().__init__(*parts)
        self.sizes, self.means = self.reference.values[:, 0], self.reference.values[:, 1:]
        assert self.space.scoring
        self.scoring = self.space.scoring
        if self.space.mixture is None:
            centres = 2 * self.denoised.coordinates[evenly(self.copies.argsort(), AVERAGED_ROWS)]
            self.space = replace(self.space, mixture=(self.denoised.basis, centres))

    @classmethod
    def of(cls, records: Records) -> BatchManifold:
        """Learnt from some batches."""
        if len(records) < 2:
            raise InputError("A family takes at least two batches: name them with by= (--rows).")
        scoring, notes = Scoring.learnt({REFERENCE: records})
        scoring = scoring.keeping(scoring.common)
        codes = scoring.codes(records, REFERENCE)
        variances, axes = np.linalg.eigh(scoring.covariance([codes]))
        if not (kept := variances > NULL_VARIANCE).any():
            raise InputError("No column of the reference varies, so there is nothing to learn.")
        space = RecordSpace(scoring, axes[:, kept] / np.sqrt(variances[kept] + SCORE_RIDGE))
        means = space.coordinates(codes, records.batches, len(records)) / records.sizes[:, None]
        values = np.column_stack([records.sizes, means])
        manifold = cls(Table(values, records.rows, notes=records.notes + notes), space)
        manifold.records = records
        return manifold

    @property
    def description(self) -> str:  # type: ignore[override]
        return f"the family learnt from {len(self.reference):,} reference batches"

    @property
    def ranks(self) -> None:  # type: ignore[override]
        return None

    @cached_property
    def denoised(self) -> Denoised:
        """Each batch's posterior mean, in the components that stand above the noise."""
        sizes, (count, width) = self.sizes, self.means.shape
        # Not 0 once batches are held out, and then 0 would still tell of them.
        means = self.means - (centre := np.average(self.means, axis=0, weights=sizes))
        # Small batches weigh less, and no large one rules.
        weights = np.minimum(sizes, np.median(sizes))
        noise = (weights / sizes).mean()
        _, singular, axes = np.linalg.svd(means * np.sqrt(weights)[:, None], full_matrices=False)
        values = singular**2 / count / noise
        spikes, overlaps = spikes_of(values, noise_edge(count, width, margin=2), width / count)
        if not len(spikes):  # a map needs one axis, on which every batch is then at the centre
            spikes = overlaps = np.zeros(1)
        axes = axes[: len(spikes)]
        signal = spikes * noise / weights.mean()
        shrunk = means @ axes.T * signal / (signal + 1 / sizes[:, None]) + axes @ centre
        beyond_noise = max(values.sum() - width, spikes.sum(), TINY)
        missed = 1 - overlaps @ spikes / beyond_noise
        # Halved, as the map takes root densities.
        return Denoised(shrunk / 2, axes, 1 / sizes, np.eye(len(axes)), 0.0, float(missed))

    @property
    def mapped_rows(self) -> Array:
        return self.denoised.coordinates

    def fits(self, batches: Any) -> Array:
        """Some samples' coordinates along the family."""
        return batches.coordinates @ self.denoised.basis.T

    def place(self, samples: Any) -> Array:
        batches = self.space.samples(samples, "the sample")
        positions = self.map.place(self.fits(batches) / 2)
        return positions[0] if batches.single else positions

    def seen(self, samples: Any, null: Array | None = None) -> Array:
        """A sample that shares rows with a batch is nearer to it than sampling would leave it."""
        from scipy.special import chdtri

        sizes, means = self.sizes, self.means
        found = nearest(samples.coordinates, means, 1)[0][:, 0]
        squares = ((samples.coordinates - means[found]) ** 2).sum(axis=1)
        usual = (1 / samples.sizes + 1 / sizes[found]) * chdtri(
            max(self.space.freedom, 1), 1 - MATCH_CHANCE / len(means)
        )
        return np.where(squares < usual, self.copies[found], -1)

    def contained(self, samples: Any) -> Array:
        """The batches that are wholly in each of some larger samples."""
        sizes, found = self.sizes, [np.zeros(0, int)] * len(samples)
        # The mean of nearly all the reference says nothing of how its batches differ.
        pooled = (samples.sizes >= 1.5 * np.median(sizes)) & (samples.sizes < MOSTLY * sizes.sum())
        for row in np.flatnonzero(pooled) if self.records else ():
            hashes, batches = self._rows
            held = np.isin(hashes, known_hashes(samples.known[:, samples.records.members[row]]))
            found[row] = self.copies[np.bincount(batches, held) == sizes]
        most = max(map(len, found))
        return np.transpose([[*own, *[-1] * (most - len(own))] for own in found]).astype(int)

    @cached_property
    def _rows(self) -> tuple[Array, Array]:
        """A number for the contents of each row of the reference, and its batch."""
        assert self.records
        return known_hashes(self.scoring.codes(self.records, REFERENCE)), self.records.batches

    @cached_property
    def copies(self) -> Array:
        return np.unique(np.linalg.norm(self.means, axis=1).round(7), return_inverse=True)[1]

    @cached_property
    def batches(self) -> Batches:
        """`records` as samples."""
        return self.space.encode({REFERENCE: self.records})[0]

    def alternatives(self, centre: Array, size: float, share: float) -> Alternatives:
        """The steps from the pool to each batch, as they are and cut to what can just be seen."""
        mirrored = share > 0.25  # then either sample may be the one that has moved
        rows = evenly(self.copies.argsort(), AVERAGED_ROWS // (1 + mirrored))
        denoised = self.denoised
        pool = denoised.basis @ centre[1 : 1 + denoised.basis.shape[1]]
        steps = (2 * denoised.coordinates[rows] - pool) / (1 - share)
        lengths = np.linalg.norm(steps, axis=1, keepdims=True) + TINY
        cuts, steps = np.minimum(ring_radius(size) / lengths, 1), steps @ denoised.basis
        # The last tilt is of the space's offset, which grows as the square of the steps.
        tilts = np.block([[steps, -np.ones_like(cuts)], [steps * cuts, -(cuts**2)]])
        tilts = np.vstack([tilts, -tilts]) if mirrored else tilts
        weight = 1 - np.clip(denoised.dropped, LEAST_FRAME_GUARD, MOST_GUARD)
        return Alternatives(tilts[:, : len(centre) - 1], weight * normalised(np.ones(len(tilts))))

    def summary(self) -> list[tuple[str, str]]:
        rows, columns = int(self.sizes.sum()), len(self.scoring.variables)
        held = f"{len(self.reference):,} batches, with {rows:,} records of {columns:,} columns"
        return [("Reference", held), *super().summary()[2:]]
