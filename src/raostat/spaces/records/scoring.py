"""From the rows of frames to sums of scores: Miñarro and Oller's coordinates, for mixed columns."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from itertools import compress
from typing import Any

import numpy as np

from raostat.data.records import Records
from raostat.runtime.arrays import Array, row_blocks
from raostat.runtime.caching import cached_property
from raostat.runtime.errors import InputError
from raostat.spaces.records.matching import kind_of, matched
from raostat.spaces.records.variables import Score, Variable

LINEAR = ("location", "label", "missing")  # the aspects among which relations are fitted
# Each column has four smooth scores, or in a wide frame its share of this many, but at least two.
SMOOTH_SCORES = 400
JOINT_LABELS = 1_000  # of all columns, in joint directions, which take cubic time
NULL_VARIANCE = 1e-6  # what rounding leaves along an exact relation
SCORE_RIDGE = 0.02  # added to variances near 1, so that a nearly exact relation counts finitely


@dataclass(frozen=True, eq=False)
class Scoring:
    """Some scores of each variable, in one vector. Codes are bytes, shape (variables, rows)."""

    variables: list[Variable]
    scores: list[Score]

    @classmethod
    def of(cls, variables: list[Variable]) -> Scoring:
        """Every score of these variables."""
        degree = int(np.clip(SMOOTH_SCORES // len(variables), 2, 4))
        joint = max(JOINT_LABELS // max(sum(own.kind == "labels" for own in variables), 1), 1)
        return cls(variables, [score for own in variables for score in own.scores(degree, joint)])

    @classmethod
    def learnt(cls, inputs: Mapping[str, Records]) -> tuple[Scoring, tuple[str, ...]]:
        """From the pool of the inputs, with notes on the columns that were set aside."""
        kinds, notes = matched(inputs)
        columns = ((name, [own.columns[name] for own in inputs.values()]) for name in kinds)
        return cls.of([Variable.of(name, kinds[name], own) for name, own in columns]), notes

    def header(self) -> list[dict[str, Any]]:
        """The variables as JSON."""
        fields = (asdict(own).items() for own in self.variables)
        return [{k: v.tolist() if hasattr(v, "tolist") else v for k, v in own} for own in fields]

    @classmethod
    def from_header(cls, header: list[dict[str, Any]]) -> Scoring:
        """The inverse of `header`. A damaged one raises ValueError or TypeError."""
        return cls.of([Variable.restored(**own) for own in header])

    def keeping(self, kept: Array) -> Scoring:
        """The scores that a mask marks."""
        return Scoring(self.variables, list(compress(self.scores, kept)))

    @cached_property
    def owners(self) -> Array:
        """The variable of each score."""
        places = {own: at for at, own in enumerate(self.variables)}
        return np.array([places[own.variable] for own in self.scores], np.intp)

    @cached_property
    def aspects(self) -> Array:
        """`Score.aspect` of each."""
        return np.array([own.aspect for own in self.scores], str)

    @cached_property
    def common(self) -> Array:
        """`Score.common` of each."""
        return np.array([own.common for own in self.scores], bool)

    @cached_property
    def varying(self) -> Array:
        """Whether each score varies among the rows that the variables were learnt from."""
        return np.array([np.ptp(own.values[own.variable.counts > 0]) > 0 for own in self.scores])

    def codes(self, records: Records, role: str) -> Array:
        """The bins of a frame's values. ``role`` is what messages call it."""
        codes = np.empty((len(self.variables), len(records.batches)), np.uint8)
        for at, own in enumerate(self.variables):
            if own.name not in records.columns:
                raise InputError(f"Column {own.name!r} of the reference is absent from {role}.")
            column = records.columns[own.name]
            if own.kind != "gaps":
                kind_of(own.name, {role: column}, own.kind if own.counts[:-1].any() else None)
            codes[at] = own.codes(column)
        return codes

    def sums(self, codes: Array, units: Array, count: int) -> Array:
        """Of the rows in each of ``count`` units, shape (count, scores)."""
        from raostat.spaces.records.kernels import add_scores

        sums = np.zeros((count, len(self.owners)))
        add_scores(np.ascontiguousarray(codes), units.astype(np.int32), *self._table, sums)
        return sums

    def rows(self, codes: Array) -> Iterator[tuple[slice, Array]]:
        """Each row's scores, less their pooled means, in blocks."""
        # Wide blocks keep a few hundred rows, or products with square matrices would crawl.
        for part in row_blocks(codes.shape[1], min(len(self.owners), 512), 2**16):
            count = part.stop - part.start
            yield part, self.sums(codes[:, part], np.arange(count), count) - self.mean

    def covariance(self, parts: list[Array]) -> Array:
        """Of the scores, among the rows of some codes."""
        total = sum(rows.T @ rows for codes in parts for _, rows in self.rows(codes))
        # Rounded, or the order of the rows would choose among axes of equal variance.
        return np.round(total / sum(codes.shape[1] for codes in parts), 9)

    @cached_property
    def mean(self) -> Array:
        """Among the rows that the variables were learnt from."""
        return np.array([own.values @ own.variable.shares for own in self.scores])

    @cached_property
    def _table(self) -> tuple[Array, tuple[Array, Array, Array]]:
        """Each variable's first bin, and the bins' scores as CSR."""
        firsts = np.cumsum([0, *(len(own.counts) for own in self.variables)])
        values = [own.values for own in self.scores]
        found = [np.flatnonzero(own) for own in values]
        places = np.arange(len(found)).repeat(list(map(len, found)))
        bins = np.concatenate([*found, np.zeros(0, int)]) + firsts[self.owners[places]]
        entries, order = np.concatenate([*values, []]), bins.argsort(kind="stable")
        starts = bins[order].searchsorted(np.arange(firsts[-1] + 1))
        return firsts, (starts, places[order], entries[entries != 0][order])


@dataclass(frozen=True, eq=False)
class Features:
    """A `Scoring`, then what the columns show only together.

    For each variable that is its *relation* to the others: the residual of its regression on them,
    times the fit and times itself. Those are the scores for the slope and for the variance. Then
    come the *scale* of all the variables, and the *components* of the linear scores.

    Attributes:
        scoring: The variables' own scores.
        covariance: Of the linear ones, over the rows that they were learnt from.
    """

    scoring: Scoring
    covariance: Array

    @classmethod
    def of(cls, scoring: Scoring, parts: list[Array]) -> Features:
        """From the codes of those rows."""
        return cls(scoring, scoring.keeping(_is_linear(scoring)).covariance(parts))

    @cached_property
    def owners(self) -> Array:
        """The variable of each feature; -1 for those of all."""
        shared = np.full(1 + len(self.variances), -1)
        return np.concatenate([self.scoring.owners, *[np.unique(self.linear.owners)] * 2, shared])

    @cached_property
    def aspects(self) -> Array:
        """What each feature measures."""
        counts = 2 * len(set(self.linear.owners)), 1, len(self.variances)
        return np.append(
            self.scoring.aspects, np.repeat(["relation", "scale", "component"], counts)
        )

    @property
    def rows(self) -> int:
        """How many they were learnt from."""
        return max(int(self.scoring.variables[0].counts.sum()), 2)

    @property
    def variances(self) -> Array:
        """Of the components."""
        return self._spectrum[0]

    def sums(self, codes: Array, units: Array, count: int) -> Array:
        """Of the rows in each of ``count`` units, shape (count, features)."""
        own, (precision, prediction) = self.scoring.sums(codes, units, count), self._regressions
        products = np.zeros((count, 2, len(precision)))
        for part, rows in self.linear.rows(codes):
            left, fits = rows @ precision, rows @ prediction
            starts = np.flatnonzero(np.diff(units[part], prepend=-1))
            for at, other in enumerate((fits, rows - fits)):
                other *= left
                np.add.at(products[:, at], units[part][starts], np.add.reduceat(other, starts))
        starts = np.flatnonzero(np.diff(self.linear.owners, prepend=-1))
        relations = np.add.reduceat(products, starts, axis=2).reshape(count, -1)
        scale = own @ (self.scoring.aspects == "spread")
        components = own[:, _is_linear(self.scoring)] @ self._spectrum[1]
        return np.column_stack([own, relations, scale, components])

    @cached_property
    def linear(self) -> Scoring:
        """The scores among which relations are fitted."""
        return self.scoring.keeping(_is_linear(self.scoring))

    @cached_property
    def _spectrum(self) -> tuple[Array, Array]:
        variances, axes = np.linalg.eigh(self.covariance)
        return variances[variances > NULL_VARIANCE], axes[:, variances > NULL_VARIANCE]

    @cached_property
    def _regressions(self) -> tuple[Array, Array]:
        """From linear scores to their scaled residuals, and to their fits by other variables."""
        owners, rows = self.linear.owners, self.rows
        identity = np.eye(len(owners))
        precision = np.linalg.inv(self.covariance + (SCORE_RIDGE + len(owners) / rows) * identity)
        prediction = np.zeros_like(precision)
        for own in np.unique(owners)[:, None] == owners:
            fits = -np.linalg.solve(precision[np.ix_(own, own)], precision[own] * ~own)
            prediction[:, own] = fits.T
        return precision, prediction


def _is_linear(scoring: Scoring) -> Array:
    return scoring.common & np.isin(scoring.aspects, LINEAR)
