"""Which columns of records have moved, and how, with the family-wise error held."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from raostat.calibration.methods import simulated_pvalues
from raostat.data.columns import Column
from raostat.hypotheses.rows.pool import tested_totals
from raostat.procedures.results.explain import Explanation
from raostat.runtime.arrays import Array, row_blocks
from raostat.runtime.caching import cached_property
from raostat.runtime.errors import listed
from raostat.runtime.parallel import serial_blas
from raostat.runtime.seeds import stream
from raostat.runtime.ties import count_at_least, tie_floor
from raostat.spaces.records.matching import read_as
from raostat.spaces.records.variables import Score, Variable
from raostat.statistics.averaged.guard import SumGuard
from raostat.statistics.controls.record_traits import evidence, steadied

MOVED_LEVEL = 0.05
PLAIN_EVIDENCE = 5.0  # a log Bayes factor, with its prior, that no chance finding has
NOTABLE_MISSING = 0.05  # a moved column's share is told if it doubles and gains this much more
SHARED_DRAWS, OWN_DRAWS = 1_999, 199  # shared among a call's samples, and for each


class Moved(NamedTuple):
    """A column that moved. Its p-value is adjusted for all the columns."""

    column: str
    change: str
    pvalue: float

    @property
    def brief(self) -> str:
        return self.column

    def __str__(self) -> str:
        return f"{self.column}: {self.change}"


@dataclass(frozen=True, eq=False)
class ColumnsExplanation(Explanation):
    """Each feature's evidence is ranked among the null's greatest (Westfall and Young's max-T)."""

    @cached_property
    def drivers(self) -> list[Any]:
        with serial_blas():
            return [self._moved(row) for row in range(len(self.samples))]

    def compared(self, row: int, variable: Variable) -> tuple[Column, Column]:
        """One column of a sample, and of its baseline."""
        own = self.samples.records.column(variable.name, row)
        return read_as(own, variable.kind), read_as(self._baseline(row, variable), variable.kind)

    def _baseline(self, row: int, variable: Variable) -> Column:
        return self.hypothesis.others.records.column(variable.name, self.hypothesis.partners[row])

    def evidence_of(self, row: int) -> tuple[Array, Array, Array]:
        """For each feature, and whether it rose; and the greatest evidence in null samples."""
        rows, hypothesis = np.array([row]), self.hypothesis
        law, sums = hypothesis.law(rows), hypothesis.batch(rows)
        guard, rng = SumGuard(law, 1), stream(law.key)
        count = max((SHARED_DRAWS + 1) // len(self.samples) - 1, OWN_DRAWS)
        draws = (law.draw(part.stop - part.start, rng) for part in row_blocks(count, law.width))
        tops = [guard.singles(guard.deviances(own)).max(axis=1) for own in draws]
        rises = self.samples.means[row] > hypothesis.others.means[hypothesis.partners[row]]
        return guard.singles(guard.deviances(sums))[0, : len(rises)], rises, np.concatenate(tops)

    def _moved(self, row: int) -> tuple[Moved, ...]:
        features, (logs, rises, tops) = self.samples.features, self.evidence_of(row)
        pvalues = simulated_pvalues(count_at_least(tops, tie_floor(logs)), len(tops))[0]
        shown, aspects = (pvalues <= MOVED_LEVEL) & (features.owners >= 0), features.aspects
        # A column that moves by itself disturbs its relation with every other.
        alone = shown & (aspects != "relation")
        if alone.any() and logs[alone].max() >= min(logs[shown].max() / 2, PLAIN_EVIDENCE):
            shown = alone
        order = np.flatnonzero(shown)[np.argsort(-logs[shown].round(9), kind="stable")]
        scores, found = features.scoring.scores, []
        for owner in dict.fromkeys(features.owners[order].tolist()):
            own = order[features.owners[order] == owner]
            variable = features.scoring.variables[owner]
            # A shift is the plainest account of what moves the spread and the tails too.
            at = next((at for at in own if aspects[at] in ("location", "missing")), own[0])
            change = "its relation to the other columns has changed"
            if aspects[at] != "relation":
                columns = self.compared(row, variable)
                change = _change(variable, scores[at], rises[at], *columns)
                fewer, more = sorted(column.missing.mean() for column in columns)
                if more > 2 * fewer + NOTABLE_MISSING and aspects[at] != "missing":
                    change += f"; missing, {_shares([column.missing for column in columns])}"
            found.append(Moved(variable.name, change, float(pvalues[own[0]])))
        return tuple(found)


@dataclass(frozen=True, eq=False)
class ColumnsAmongControls(ColumnsExplanation):
    """The null samples are the controls, each measured with the sample among the others."""

    def _baseline(self, row: int, variable: Variable) -> Column:
        return self.hypothesis.controls.records.column(variable.name)

    def evidence_of(self, row: int) -> tuple[Array, Array, Array]:
        samples, controls, total = self.samples, self.hypothesis.controls, self.totals[row]
        units = self.hypothesis.units
        others = (controls.contents != samples.contents[row]) & (units[1] != units[0][row])
        others |= others.sum() < 2
        means = [samples.thinned(total).means[[row]], controls.thinned(total).means[others]]
        values = steadied(controls, np.vstack(means), total)
        compared = np.append(units[0][row], units[1][others])
        logs = evidence(controls, values, np.ones(len(values), bool), compared)
        # Each unit counts once, by its most unusual batch.
        tops = np.full(units[1].max() + 1, -np.inf)
        np.maximum.at(tops, units[1][others], logs[1:].max(axis=1))
        return logs[0], values[0] > values.mean(axis=0), tops[tops > -np.inf]

    @cached_property
    def totals(self) -> Array:
        """The size to which batches were thinned for each sample."""
        return tested_totals(self.hypothesis)


def _change(variable: Variable, score: Score, rises: bool, *columns: Column) -> str:
    """In words, with the sample's figure against the baseline's."""
    if score.aspect in ("missing", "label"):
        counted = [score.values[variable.codes(own)] > 0 for own in columns]
        shares = _shares(counted)
        if score.aspect == "missing":
            return f"missing, {shares}"
        if not counted[1].any():
            found = np.unique(columns[0].values[score.values[variable.codes(columns[0])] > 0])
            new = np.array(columns[0].levels, object)[found]
            return f"new value{'s' * (len(new) > 1)} {listed(new, 3)}"
        return f"{variable.labelled(score)} in {shares}"
    values = [own.numbers()[~own.missing] for own in columns]
    if not all(map(len, values)):
        return "has values in only one of the two"

    def against(*ranks: float) -> list[str]:
        return _apart(variable, [np.quantile(own, ranks, method="inverted_cdf") for own in values])

    if score.aspect == "location":
        name, figures = "median", against(0.5)
        if figures[0] == figures[1] and variable.kind == "numbers":
            name, figures = "mean", _apart(variable, [own.mean(keepdims=True) for own in values])
        word = f"{'higher' if rises else 'lower'}, {name}"
    elif score.aspect.endswith("tail"):
        high = score.aspect == "high tail"
        word = f"{'extreme' if rises else 'fewer extreme'} values, {'up' if high else 'down'} to"
        figures = against(float(high))
    else:
        word = "another shape" if score.aspect == "shape" else "wider" if rises else "narrower"
        word, figures = f"{word}, middle 80%", against(0.1, 0.9)
        if figures[0] == figures[1]:  # most rows are tied, and the change is among the rest
            word, figures = "another shape, range", against(0, 1)
    return f"{word} {' against '.join(figures)}"


def _shares(masks: list[Array]) -> str:
    return " against ".join(f"{100 * own.mean():.3g}%" for own in masks)


def _apart(variable: Variable, numbers: list[Array]) -> list[str]:
    """Each side's numbers, with digits enough to tell the sides apart."""
    tries = [
        [" to ".join(variable.written(x, digits) for x in own) for own in numbers]
        for digits in (4, 7, 10, 13)
    ]
    return next((own for own in tries if own[0] != own[1]), tries[0])
