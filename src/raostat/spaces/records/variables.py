"""One column as bins, and the scores of each bin.

The scores span the exponential family about the column's pooled distribution: smooth functions of
the rank, or an indicator of each label; and an indicator of a missing value.
"""

from __future__ import annotations

from dataclasses import dataclass
from datetime import timedelta
from typing import NamedTuple

import numpy as np

from raostat.data.columns import Column
from raostat.data.labels import Labels
from raostat.runtime.archives import require
from raostat.runtime.arrays import Array
from raostat.runtime.errors import listed
from raostat.spaces.records.matching import SECONDS, Kind, all_labels, pooled, read_as

RANKS = np.array([0.001, 0.003, 0.01, 0.02, *np.arange(1, 25) / 25, 0.98, 0.99, 0.997, 0.999])
# The tails begin at these ranks. Each step beyond doubles the squared distance from the centre.
TAIL_RANKS, TAIL_STEPS = (0.02, 0.98), 20
# Of the way between two values, and of a tail's step. Recorded values never fall on such an edge,
# so rounding in a change of unit moves none across it.
SKEW = 0.5 - 1e-3 / np.pi
TRIM = 0.03  # bounds the normal score at 1.9, and costs normal data under 1% of efficiency
MOST_LABELS = 200  # with a bin each. The rarer share bins by their frequency, so a code is a byte.
COMMON = 0.01  # a rarer indicator is judged alone, and plays no part in joint directions


class Score(NamedTuple):
    """A function of a variable's bin.

    Attributes:
        variable: Whose bins.
        aspect: "location", "spread", "shape", "high tail", "low tail", "label" or "missing".
        values: Shape (bins,).
        common: Whether enough rows move it for its relations with other scores to be known.
    """

    variable: Variable
    aspect: str
    values: Array
    common: bool = True

    @property
    def unit(self) -> float:
        """What an indicator gives one row, so that its sums over this are counts; otherwise 1."""
        return self.values.max() if self.aspect in ("label", "missing") else 1


@dataclass(frozen=True, eq=False)
class Variable:
    """A column's bins. The last is for missing values and, of labels, the one before for new ones.

    Attributes:
        name: The column's.
        kind: How it is read.
        edges: Between the bins of numbers; for labels, the bin of each of ``levels``.
        levels: The labels.
        reach: How many steps into a tail each bin lies: negative in the low tail.
        counts: The rows in each bin.
    """

    name: str
    kind: Kind
    edges: Array
    levels: Labels
    reach: Array
    counts: Array

    @classmethod
    def of(cls, name: str, kind: Kind, given: list[Column]) -> Variable:
        """From the pool of some inputs' columns, which is all that the bins depend on."""
        columns = [read_as(own, kind) for own in given]
        values, levels = np.concatenate(list(pooled(columns))), all_labels(columns)
        values.sort()
        known = values[: values.searchsorted(np.nan)]
        if kind.endswith("labels"):
            uses = np.diff(known.searchsorted(np.arange(len(levels) + 1)))
            kind = kind if len(levels) <= MOST_LABELS else "labels"
            levels, edges, counts = _label_bins(levels, uses, kind == "ordered labels")
            reach = np.zeros(len(counts))
        else:
            edges, reach = _edges(known[np.isfinite(known)] if np.isinf(known).any() else known)
            counts = np.diff([0, *known.searchsorted(edges), len(known)])
        return cls(name, kind, edges, levels, reach, np.append(counts, len(values) - len(known)))

    @classmethod
    def restored(cls, name: str, kind: Kind, levels: list[str], **lists: list[float]) -> Variable:
        """From a file, with the checks that keep compiled loops inside their arrays."""
        edges, reach, counts = (np.array(lists[key], float) for key in ("edges", "reach", "counts"))
        fits = len(edges) + 2 == len(counts) < 128
        if kind.endswith("labels"):
            edges = edges.astype(np.uint8)
            fits = len(edges) == len(levels) and edges.max(initial=0) < len(counts) <= 256
        require(fits and len(reach) + 1 == len(counts) and counts.min() >= 0 < counts.sum())
        return cls(name, kind, edges, tuple(levels), reach, counts)

    @property
    def shares(self) -> Array:
        """Of the rows in each bin."""
        return self.counts / self.counts.sum()

    def codes(self, column: Column) -> Array:
        """Each value's bin, as bytes."""
        from raostat.spaces.records.kernels import find_bins

        last = len(self.counts) - 1
        if not self.counts[:-1].any():  # of a column that was empty, any value is new
            return (last * column.missing).astype(np.uint8)
        column = read_as(column, self.kind)
        if column.levels is None:
            return find_bins(np.array(column.values), self.edges)
        bins = dict(zip(self.levels, self.edges.tolist(), strict=True))
        found = [bins.get(label, last - 1) for label in column.levels]
        return np.array([*found, last], np.uint8)[column.values]

    def labelled(self, score: Score) -> str:
        """The label that an indicator is of."""
        labels = np.array(self.levels, object)[score.values[self.edges] > 0]
        return listed(labels) if len(labels) == 1 else "rare values"

    def written(self, value: float, digits: int = 4) -> str:
        """One of the column's numbers, as its user would know it."""
        if self.kind == "ordered labels":
            return repr(self.levels[int(value)])
        if self.kind == "times":
            return str(np.datetime64(round(value * SECONDS), "s")).removesuffix("T00:00:00")
        if self.kind == "times of day":
            return f"{int(value):02}:{int(value % 1 * 60 + 1e-6):02}"
        if self.kind == "durations":
            return str(timedelta(value))
        return f"{float(f'{value:.{digits}g}'):.{digits + 2}g}"

    def scores(self, degree: int, joint: int) -> list[Score]:
        """Up to ``degree`` smooth ones and ``joint`` common labels, of variance about 1 or less."""
        shares, bins = self.shares, np.arange(len(self.counts))
        indicated = {"labels": bins, "ordered labels": bins[-2:]}.get(self.kind, bins[-1:])
        commonest = {*np.argsort(-shares[:-1], kind="stable")[:joint], bins[-1]}
        found = [
            Score(
                self,
                "missing" if at == bins[-1] else "label",
                (bins == at) / np.sqrt(max(shares[at], COMMON)),
                COMMON <= shares[at] < 1 and at in commonest,
            )
            for at in indicated
        ]
        if self.kind != "labels" and shares[:-1].any():
            aspects = ("location", "spread", "shape", "shape")
            smooth = zip(aspects, _polynomials(shares[:-1], degree), strict=False)
            found += [Score(self, aspect, np.append(own, 0)) for aspect, own in smooth]
        if self.reach.any() and self.kind != "gaps":
            for aspect, reach in (("high tail", self.reach), ("low tail", -self.reach)):
                found.append(Score(self, aspect, np.append(np.exp2(reach.clip(0)) - 1, 0), False))
        return found


def _label_bins(levels: Labels, uses: Array, ordered: bool) -> tuple[Labels, Array, Array]:
    """The labels that are kept, the bin of each, and the bins' counts, with 0 for new labels."""
    too_rare = np.sort(np.append(uses, np.ones(MOST_LABELS + 1)))[-MOST_LABELS - 1]
    alone = ordered | (uses > too_rare)
    kept = alone | (uses > 0)
    # The rest share a bin with those whose frequency has the same power of 2.
    keys = np.where(alone, np.arange(len(uses)), -np.frexp(uses)[1])
    bins = np.unique(keys[kept], return_inverse=True)[1]
    return tuple(np.array(levels, object)[kept]), bins, np.append(np.bincount(bins, uses[kept]), 0)


def _edges(values: Array) -> tuple[Array, Array]:
    """Of sorted finite values: edges that part no ties, then those of the tails; and the reach."""
    values = values if len(values) else np.zeros(1)

    def ranked(ranks: Array) -> Array:
        return values[np.rint(ranks * (len(values) - 1)).astype(np.intp)]

    # Both sides of a tied value are cut, so that a spike has a bin to itself.
    starts, ends = (values.searchsorted(ranked(RANKS), side) for side in ("left", "right"))
    cuts = np.union1d(starts, ends[ends - starts > 1])
    cuts = cuts[(cuts > 0) & (cuts < len(values))]
    inner = (1 - SKEW) * values[cuts - 1] + SKEW * values[cuts]
    low, high = ranked(np.array(TAIL_RANKS))
    with np.errstate(over="ignore"):
        half = (high / 2 - low / 2) or (values[-1] / 2 - values[0] / 2) or abs(high) / 100 or 1
        steps = half * (np.exp2(SKEW * np.arange(1, TAIL_STEPS + 1)) - 1)
        below, above = np.nan_to_num([low - steps[::-1], high + steps])
    edges = np.unique(np.concatenate([inner, below, above]))
    floors = np.append(-np.inf, edges)
    reach = above.searchsorted(floors, "right") + below.searchsorted(floors, "right") - TAIL_STEPS
    return edges, reach


def _polynomials(shares: Array, degree: int) -> Array:
    """Orthonormal: the normal score of the mid-rank, and then powers of the mid-rank."""
    from scipy.special import ndtri

    weights = shares / shares.sum()
    ranks = weights.cumsum() - weights / 2
    powers = (2 * ranks[:, None] - 1) ** np.arange(min(degree + 1, int((weights > 0).sum())))
    powers[:, 1:2] = ndtri(TRIM + (1 - 2 * TRIM) * ranks)[:, None]
    triangle = np.linalg.qr(powers * np.sqrt(weights)[:, None]).R
    return (powers @ np.linalg.inv(triangle) * np.sign(triangle.diagonal())).T[1:]
