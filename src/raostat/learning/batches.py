"""The family of past batches of records: where their mean scores lie, beyond sampling noise."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from raostat.data.records import Records
from raostat.data.tables import Table
from raostat.learning.alternatives import AVERAGED_ROWS, MOST_GUARD, ring_radius
from raostat.learning.denoised import Denoised
from raostat.learning.manifold import Manifold
from raostat.learning.mapping import Map, Recipe, draw_map
from raostat.learning.neighbors import nearest
from raostat.models.base import Model
from raostat.models.simplex import Simplex
from raostat.runtime.arrays import TINY, Array, normalised
from raostat.runtime.caching import cached_property
from raostat.runtime.errors import InputError
from raostat.spaces.base import Alternatives
from raostat.spaces.records.scoring import NULL_VARIANCE, RIDGE, Scoring
from raostat.spaces.records.space import Batches, RecordSpace, known_hashes

LEAST_GUARD = 0.1  # more than for counts, as frames break in ways that their past never showed
MOSTLY = 0.8  # of the reference's rows
CHANCE = 0.01  # of taking some batch for an independent sample's own


@dataclass(eq=False, repr=False)
class BatchManifold(Manifold):
    """A manifold whose reference rows are batches: each one's size, then its mean whitened scores.

    Those are coordinates in the exponential family about the pooled reference, in which distance
    is, nearby, information distance.

    Attributes:
        records: The batches themselves. A file does not hold them.
    """

    space: RecordSpace
    records: Records | None = None

    def __post_init__(self) -> None:
        if self.space.mixture is None:
            centres = 2 * self.denoised.coordinates[self._evenly(AVERAGED_ROWS)]
            self.space = replace(self.space, mixture=(self.denoised.basis, centres))

    @classmethod
    def of(cls, records: Records, recipe: Recipe) -> BatchManifold:
        """Learnt from some batches."""
        if len(records) < 2:
            raise InputError("A family takes at least two batches: name them with by= (--rows).")
        scoring, notes = Scoring.learnt({"the reference": records})
        scoring = scoring.keeping(scoring.common)
        codes = scoring.codes(records, "the reference")
        variances, axes = np.linalg.eigh(scoring.covariance([codes]))
        if not (kept := variances > NULL_VARIANCE).any():
            raise InputError("No column of the reference varies, so there is nothing to learn.")
        space = RecordSpace(scoring, axes[:, kept] / np.sqrt(variances[kept] + RIDGE))
        means = space.coordinates(codes, records.batches, len(records)) / records.sizes[:, None]
        values = np.column_stack([records.sizes, means])
        return cls(Table(values, records.rows, notes=records.notes + notes), space, recipe, records)

    @property
    def description(self) -> str:  # type: ignore[override]
        return f"the family learnt from {len(self.reference):,} reference batches"

    @property
    def ranks(self) -> None:  # type: ignore[override]
        return None

    @cached_property
    def denoised(self) -> Denoised:
        """Each batch's posterior mean, in the components that stand above the noise."""
        sizes, means = self.reference.values[:, 0], self.reference.values[:, 1:]
        # Not 0 once batches are held out, and then 0 would still tell of them.
        means = means - (centre := np.average(means, axis=0, weights=sizes))
        # Small batches weigh less, and no large one rules.
        weights = np.minimum(sizes, np.median(sizes))
        noise = (weights / sizes).mean()
        _, singular, axes = np.linalg.svd(means * np.sqrt(weights)[:, None], full_matrices=False)
        values, aspect = singular**2 / len(means) / noise, means.shape[1] / len(means)
        # Noise alone passes this edge once in 100 tables, by Johnstone's scaling.
        root, (count, width) = 1 + np.sqrt(aspect), means.shape
        edge = root**2 + 2 * root * (count**-0.5 + width**-0.5) ** (1 / 3) / np.sqrt(count)
        kept = max(int((values > edge).sum()), 1)
        # A spike s over noise 1 shows as (1 + s)(1 + aspect / s), by Baik and Silverstein.
        gaps = (values[:kept] - 1 - aspect) * (values[:kept] > edge)
        spikes = (gaps + np.sqrt(np.maximum(gaps**2 - 4 * aspect, 0))) / 2
        signal = spikes * noise / weights.mean()
        shrunk = means @ axes[:kept].T * signal / (signal + 1 / sizes[:, None])
        shrunk += axes[:kept] @ centre
        # The squared cosine between each component and the true one, by Paul.
        cosines = np.maximum(spikes**2 - aspect, 0) / (spikes**2 + aspect * spikes + TINY)
        beyond_noise = max(values.sum() - means.shape[1], spikes.sum(), TINY)
        missed = 1 - cosines @ spikes / beyond_noise
        # Halved, as the map takes root densities.
        return Denoised(shrunk / 2, axes[:kept], 1 / sizes, np.eye(kept), 0.0, float(missed))

    @cached_property
    def map(self) -> Map:
        points = self.denoised.coordinates
        return draw_map(points, np.arange(points.shape[1]), self.recipe)

    def fits(self, batches: Any) -> Array:
        """Some samples' coordinates along the family."""
        return batches.coordinates @ self.denoised.basis.T

    def place(self, samples: Any) -> Array:
        batches = self.space.samples(samples, "the sample")
        positions = self.map.place(self.fits(batches) / 2)
        return positions[0] if batches.single else positions

    def seen(self, samples: Any) -> Array:
        """A sample that shares rows with a batch is nearer to it than sampling would leave it."""
        from scipy.special import chdtri

        sizes, means = self.reference.values[:, 0], self.reference.values[:, 1:]
        found = nearest(samples.coordinates, means, 1)[0][:, 0]
        squares = ((samples.coordinates - means[found]) ** 2).sum(axis=1)
        usual = (1 / samples.sizes + 1 / sizes[found]) * chdtri(
            max(self.space.freedom, 1), 1 - CHANCE / len(means)
        )
        return np.where(squares < usual, self._copies[found], -1)

    def contained(self, samples: Any) -> Array:
        """The batches that are wholly in each of some larger samples."""
        sizes, found = self.reference.values[:, 0], [np.zeros(0, int)] * len(samples)
        # The mean of nearly all the reference says nothing of how its batches differ.
        pooled = (samples.sizes >= 1.5 * np.median(sizes)) & (samples.sizes < MOSTLY * sizes.sum())
        for row in np.flatnonzero(pooled) if self.records else ():
            hashes, batches = self._rows
            held = np.isin(hashes, known_hashes(samples.known[:, samples.records.members[row]]))
            found[row] = self._copies[np.bincount(batches, held) == sizes]
        most = max(map(len, found))
        return np.transpose([[*own, *[-1] * (most - len(own))] for own in found]).astype(int)

    @cached_property
    def _rows(self) -> tuple[Array, Array]:
        """A number for the contents of each row of the reference, and its batch."""
        assert self.records
        assert self.space.scoring
        codes = self.space.scoring.codes(self.records, "the reference")
        return known_hashes(codes), self.records.batches

    def without(self, seen: Array) -> Model:
        kept = self.unseen(seen)
        if len(kept) == len(self.reference):
            return self
        if len(kept) < 2:
            return Simplex(self.space)
        return BatchManifold(self.reference.take(kept), self.space, self.recipe.of_rows(kept))

    @property
    def marks(self) -> Array:
        return np.linalg.norm(self.reference.values[:, 1:], axis=1).round(7)

    @cached_property
    def batches(self) -> Batches:
        """`records` as samples."""
        return self.space.encode({"the reference": self.records})[0]

    def alternatives(self, centre: Array, size: float, share: float) -> Alternatives:
        """The steps from the pool to each batch, as they are and cut to what can just be seen."""
        mirrored = share > 0.25  # then either sample may be the one that has moved
        denoised, rows = self.denoised, self._evenly(AVERAGED_ROWS // (1 + mirrored))
        pool = denoised.basis @ centre[1 : 1 + denoised.basis.shape[1]]
        steps = (2 * denoised.coordinates[rows] - pool) / (1 - share)
        lengths = np.linalg.norm(steps, axis=1, keepdims=True) + TINY
        cuts, steps = np.minimum(ring_radius(size) / lengths, 1), steps @ denoised.basis
        # The last tilt is of the space's offset, which grows as the square of the steps.
        tilts = np.block([[steps, -np.ones_like(cuts)], [steps * cuts, -(cuts**2)]])
        tilts = np.vstack([tilts, -tilts]) if mirrored else tilts
        weight = 1 - np.clip(denoised.dropped, LEAST_GUARD, MOST_GUARD)
        return Alternatives(tilts[:, : len(centre) - 1], weight * normalised(np.ones(len(tilts))))

    def _evenly(self, most: int) -> Array:
        """Up to so many batches, the same in any order of the table."""
        count = min(len(self.reference), most)
        return self._copies.argsort()[(2 * np.arange(count) + 1) * len(self._copies) // (2 * count)]

    def summary(self) -> list[tuple[str, str]]:
        rows, columns = int(self.reference.values[:, 0].sum()), len(self.space.scoring.variables)  # type: ignore[union-attr]
        held = f"{len(self.reference):,} batches, with {rows:,} records of {columns:,} columns"
        return [("Reference", held), *super().summary()[2:]]
