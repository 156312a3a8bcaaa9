"""Records as a sample space: a sample is the sum of its individuals' features."""

from __future__ import annotations

import zlib
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, NoReturn

import numpy as np

from raostat.data.labels import Labels
from raostat.data.records import Records, as_records
from raostat.laws.subsets import Spread, Subset
from raostat.runtime.arrays import Array, normalised
from raostat.runtime.caching import cached_property
from raostat.runtime.errors import InputError
from raostat.runtime.seeds import stream
from raostat.spaces.base import SampleSpace
from raostat.spaces.records.neighborhoods import Neighborhoods
from raostat.spaces.records.scoring import SCORE_RIDGE, Features, Scoring

# Large samples are permuted in blocks of rows, of which the smaller has this many or up to twice
# as many: enough that the blocks' own variance is as good as known.
LEAST_BLOCKS = 128
MOST_BLOCKS = 4096  # of the larger sample. More would add under 6% to the information.
# Each aspect's share of its column's weight, up to a factor. Labels share theirs.
ASPECTS = {"location": 1, "label": 1, "missing": 0.5, "spread": 0.4, "relation": 0.15, "shape": 0.1}
TAIL_ASPECT = 0.15
SCALE_WEIGHT = 0.03  # of all columns' spreading together, against 1 for all else
FEW_COLUMNS = 12  # among so many, one is as likely to move alone as with others


@dataclass(frozen=True, eq=False)
class Batches:
    """Records with their bins: the samples of this space.

    Attributes:
        records: As given.
        features: Learnt from all the inputs of a call, blind to which sample each row is in.
        neighborhoods: Learnt likewise, for tests of two samples.
        codes: The bins of those.
        space: With the scores of a reference, if any.
        known: The bins of those.
        units: The batch of each row.
        salts: A number for each variable, from which rows are put in an order of their own.
        notes: What was read or set aside.
    """

    records: Records
    features: Features
    neighborhoods: Neighborhoods
    codes: Array
    space: RecordSpace
    known: Array | None
    units: Array
    salts: Array
    notes: tuple[str, ...]
    _blocks: dict[tuple[int, int], Array] = field(default_factory=dict, init=False)
    _thinned: dict[int, Batches] = field(default_factory=dict, init=False)
    heading = "category"

    def __len__(self) -> int:
        return len(self.records)

    @property
    def rows(self) -> Labels | None:
        return self.records.rows

    @property
    def sizes(self) -> Array:
        return self.records.sizes

    @property
    def single(self) -> bool:
        return self.records.single

    @property
    def description(self) -> str:
        return f"records of {len(self.codes):,} column{'s' * (len(self.codes) > 1)}"

    @cached_property
    def means(self) -> Array:
        """Each batch's mean features."""
        return self.features.sums(self.codes, self.units, len(self)) / self._counts

    @cached_property
    def coordinates(self) -> Array:
        """Each batch's mean scores in the reference's space."""
        return self.space.coordinates(self.known, self.units, len(self)) / self._counts

    @property
    def _counts(self) -> Array:
        return np.bincount(self.units)[:, None]

    @cached_property
    def hashes(self) -> Array:
        """A number for the contents of each row."""
        from raostat.spaces.records.kernels import row_hashes

        hashes = row_hashes(self.codes, self.salts)
        if self.known is not None:
            hashes += known_hashes(self.known)
        return hashes

    @cached_property
    def contents(self) -> Array:
        """And of each batch."""
        sums = np.zeros(len(self), np.uint64)
        np.add.at(sums, self.units, self.hashes)
        return (sums >> 12).astype(np.int64)

    def batch(self, rows: Array) -> Any:
        """Some samples, as `RecordSpace.split` takes them."""
        return [Batch(self, int(row)) for row in rows]

    def take(self, rows: Array) -> Batches:
        """Some of the batches, as if they alone had been given."""
        return self.space.encode({"the table": self.records.take(rows)})[0]

    def thinned(self, total: int) -> Batches:
        """Good only for its means, which are of at most ``total`` rows from each batch."""
        if total >= self.sizes.max():
            return self
        if total not in self._thinned:
            chosen = np.concatenate([self.chosen(row, total) for row in range(len(self))])
            self._thinned[total] = self._of(chosen, self.units[chosen])
        return self._thinned[total]

    def blocks(self, row: int, size: int) -> Array:
        """One sample's sums over blocks of ``size`` rows, in the form of `Subset`."""
        if (found := self._blocks.get((row, size))) is None:
            count = min(self.sizes[row] // size, MOST_BLOCKS)
            own = self._of(self.chosen(row, count * size), np.arange(count).repeat(size))
            parts = [np.full(count, size), self.features.sums(own.codes, own.units, count)]
            parts.append(self.neighborhoods.sums(own.codes, size))
            if own.known is not None:
                places = self.space.coordinates(own.known, own.units, count)
                # Samples that are large enough for blocks are told apart by their means alone.
                parts[1:1] = places, self.space.offsets(places) if size == 1 else np.zeros(count)
            if len(self._blocks) >= 8:  # a baseline meets samples of a few sizes
                self._blocks.clear()
            found = self._blocks[row, size] = np.column_stack(parts)
        return found

    def chosen(self, row: int, count: float = np.inf) -> Array:
        """Rows of one batch as if drawn at random, but by their contents and not their order."""
        members, rng = self.records.members[row], stream(int(self.contents[row]))
        places = rng.choice(len(members), int(min(count, len(members))), replace=False)
        return members[self.hashes[members].argsort()[places]]

    def _of(self, chosen: Array, units: Array) -> Batches:
        known = None if self.known is None else self.known.take(chosen, axis=1)
        return replace(self, codes=self.codes.take(chosen, axis=1), known=known, units=units)

    @cached_property
    def spread(self) -> Spread:
        """How the guard spreads its prior over the features."""
        owners, aspects = self.features.owners, self.features.aspects
        weights = np.array([ASPECTS.get(own, TAIL_ASPECT) for own in aspects]) * (owners >= 0)
        labels = aspects == "label"
        weights[labels] /= np.bincount(owners[labels])[owners[labels]]
        # The more columns, the likelier that many move; and one that breaks outweighs any prior.
        alone = 1 / (1 + len(self.codes) / FEW_COLUMNS)
        weights *= alone / max(weights.sum(), 1)
        weights[aspects == "scale"] = SCALE_WEIGHT
        # A shift like the individuals' own differences, as in the energy test; and, given rows
        # enough, one that is as likely in any direction, as in Hotelling's.
        variances, rows = self.features.variances, self.features.rows
        crowding, shapes = variances.sum() / rows, np.zeros((2, len(owners)))
        shapes[:, aspects == "component"] = (
            variances,
            variances / (variances + 5 * SCORE_RIDGE + crowding),
        )
        chances = (1 - alone) * normalised(np.array([1 + 10 * crowding, 1]))
        return Spread.of(weights, chances, shapes, rows)

    @cached_property
    def pair_spread(self) -> Spread:
        """And over the neighborhoods too, which take half the chance of the energy test's way."""
        singles, (energy, other), shapes, _ = self.spread
        if not (count := len(variances := self.neighborhoods.variances)):
            return self.spread
        shapes = np.pad(shapes, ((0, 1), (0, count)))
        shapes[-1, -count:] = variances
        chances = np.array([energy / 2, other, energy / 2])
        return Spread.of(np.pad(singles, (0, count)), chances, shapes, self.features.rows)


def known_hashes(codes: Array) -> Array:
    """A number for each row's bins in a reference's space."""
    from raostat.spaces.records.kernels import row_hashes

    return row_hashes(np.ascontiguousarray(codes), np.arange(len(codes), dtype=np.uint64) << 8)


class Batch(NamedTuple):
    """One sample."""

    among: Batches
    row: int

    @property
    def key(self) -> tuple[int, int]:
        """Its size, and the number for its contents."""
        return int(self.among.sizes[self.row]), int(self.among.contents[self.row])


@dataclass(frozen=True, eq=False)
class RecordSpace(SampleSpace):
    """Of any columns; or of a reference's, whose common scores ``whitening`` makes orthonormal.

    ``mixture`` is some axes of those scores, and the reference's batches along them.
    """

    scoring: Scoring | None = None
    whitening: Array = field(default_factory=lambda: np.zeros((0, 0)))
    mixture: tuple[Array, Array] | None = None
    records = True

    @cached_property
    def freedom(self) -> float:
        """The total variance of the whitened scores, each of which the ridge leaves under 1."""
        return float((1 - SCORE_RIDGE * (self.whitening**2).sum(axis=0)).sum())

    def header(self) -> dict[str, Any]:
        assert self.scoring
        return {"kind": "records", "variables": self.scoring.header()}

    def coordinates(self, codes: Any, units: Array, count: int) -> Array:
        """The sums of the reference's whitened scores in each unit, about their mean there."""
        assert self.scoring
        sizes = np.bincount(units, minlength=count)[:, None]
        return (self.scoring.sums(codes, units, count) - sizes * self.scoring.mean) @ self.whitening

    def offsets(self, rows: Array) -> Array:
        """The log density of the mixture of the batches at some rows, over one normal law's.

        Under the null, rows come each from any batch. So a row that is typical of some batch is no
        evidence, and only rows that are typical of the same one are.
        """
        assert self.mixture
        axes, centres = self.mixture
        logs = rows @ axes.T @ centres.T - (centres**2).sum(axis=1) / 2
        top = logs.max(axis=1)
        # Few batches on many axes leave gaps, so a row typical of none is still some evidence.
        covered = 1 - len(axes) / len(centres)
        return max(covered, 0) * (top + np.log(np.exp(logs - top[:, None]).mean(axis=1)))

    def _as_mixed(self, pool: Array, first: int) -> list[Array]:
        """Two samples' rows, with offsets scaled by how far their pool is a mixture of batches.

        A pool that is no wider than one batch, as when the baseline is yesterday, has none.
        """
        assert self.mixture
        (axes, centres), width = self.mixture, self.whitening.shape[1]
        between = centres.var(axis=0)
        whole = 1 - SCORE_RIDGE * ((self.whitening @ axes.T) ** 2).sum(axis=0)
        lacking = whole - (pool[:, 1 : 1 + width] @ axes.T).var(axis=0)
        pool[:, 1 + width] *= np.clip(1 - lacking @ between / (between @ between + 1e-12), 0, 1)
        return np.split(pool, [first])

    def encode(self, given: dict[str, Any]) -> list[Batches]:
        """Named inputs, with features from the pool of them all."""
        wrapped = as_records(given)
        # One input in two roles is in the pool once.
        inputs = {role: own for own, role in {own: role for role, own in wrapped.items()}.items()}
        scoring, notes = Scoring.learnt(inputs)
        scoring = scoring.keeping(scoring.varying)
        codes = [scoring.codes(own, role) for role, own in inputs.items()]
        features = Features.of(scoring, codes)
        salts = np.array([zlib.crc32(own.name.encode()) for own in scoring.variables], np.uint64)
        if all(own.numbered for own in inputs.values()):  # then only contents tell columns apart
            salts = sum(own.sum(axis=1, dtype=np.uint64) ** 3 for own in codes)  # type: ignore[assignment]
        found, salts = {}, np.left_shift(salts, np.uint64(8))
        nearness = Neighborhoods(features.linear, codes, salts)
        for (role, own), bins in zip(inputs.items(), codes, strict=True):
            known = self.scoring.codes(own, role) if self.scoring else None
            found[own] = Batches(
                own, features, nearness, bins, self, known, own.batches, salts, own.notes + notes
            )
        return [found[own] for own in wrapped.values()]

    def samples(self, data: Any, name: str) -> Any:
        return self.encode({name: data})[0]

    def together(self, first: Any, second: Any, names: tuple[str, str]) -> Any:
        return tuple(self.encode(dict(zip(names, (first, second), strict=True))))

    def split(self, first: Any, second: Any) -> tuple[Subset, Array]:
        # The smaller sample comes first, so that it does not matter which was given first.
        pair = sorted((first, second), key=lambda own: own.key)
        size = max(pair[0].key[0] // LEAST_BLOCKS, 1)
        few, many = (own.among.blocks(own.row, size) for own in pair)
        if self.mixture and size == 1:
            few, many = self._as_mixed(np.vstack([few, many]), len(few))
        law = Subset((few, many), first.among.pair_spread, first.key[1] ^ second.key[1])
        return law, few.sum(axis=0)[None]

    def against(self, observed: Any, null: Any) -> NoReturn:
        self.distributions()

    def distributions(self, **given: Any) -> NoReturn:
        raise InputError(
            "Records have no stated distribution. Compare them with a baseline's records by "
            "two_sample_test (--versus), or with past batches by control_test (--controls)."
        )
