"""What a monitor says of each batch, and the changes found in a series."""

from __future__ import annotations

from abc import ABC, abstractmethod
from copy import copy
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from raostat.data.labels import Labels, Numbered
from raostat.data.tables import Table
from raostat.procedures.results.explain import MOST_DRIVERS, Driver
from raostat.runtime.arrays import TINY, Array, dense
from raostat.runtime.caching import cached_property
from raostat.runtime.lines import as_html, as_text

if TYPE_CHECKING:
    import pandas

REMEMBERED, REMEMBERED_CELLS = 256, 2**17  # the batches that drivers and plots look back over
SHOWN_CHANGES = 8  # in a verdict
LEAST_SCORE = 2  # of a driver after the first


class Timeline(ABC):
    """A result over time, as the command, the report and a notebook show it."""

    notes: tuple[str, ...]

    @abstractmethod
    def columns(self) -> dict[str, list[Any]]:
        """Everything known, as columns of plain values."""

    @abstractmethod
    def verdict(self) -> str:
        """One or two sentences."""

    @abstractmethod
    def lines(self) -> list[tuple[str, str]]:
        """The settings: pairs of a label and its text."""

    def to_frame(self) -> pandas.DataFrame:
        """The columns as a pandas data frame."""
        import pandas

        return pandas.DataFrame(self.columns())

    def __repr__(self) -> str:
        return as_text(self._shown())

    def _repr_html_(self) -> str:
        return as_html(self._shown())

    def _shown(self) -> list[tuple[str, str]]:
        return [("Verdict", self.verdict()), *self.lines()]


@dataclass(frozen=True, eq=False)
class Window:
    """The last batches of a stream of ``count``. Before there are so many, it has empty ones."""

    rows: Array
    sizes: Array
    strata: Array
    evidence: Array
    names: list[str]
    count: int = 0

    @classmethod
    def empty(cls, width: int) -> Window:
        length = _remembered(width)
        blank = np.zeros(length, np.int64)
        return cls(np.zeros((length, width)), blank, blank, 1.0 * blank, [""] * length)

    def followed_by(self, table: Table, strata: Array, evidence: Array) -> Window:
        names = table.rows if table.rows and not isinstance(table.rows, Numbered) else None
        return Window(
            np.concatenate([self.rows, dense(table.values)]),
            np.append(self.sizes, table.sizes),
            np.append(self.strata, strata),
            np.append(self.evidence, evidence),
            [*self.names, *(names or [""] * len(table))],
            self.count + len(table),
        )

    def trimmed(self) -> Window:
        kept = slice(-_remembered(self.rows.shape[1]), None)
        return replace(self, **{k: copy(v[kept]) for k, v in vars(self).items() if k != "count"})

    def name(self, batch: int, now: int) -> str:
        """A batch's name, if it has one that is remembered at batch ``now``; else its number."""
        known = batch >= now - _remembered(self.rows.shape[1])
        return (known and self.names[batch - self.count]) or str(batch)


@dataclass(frozen=True, eq=False, repr=False)
class Status(Timeline):
    """What `Monitor.update` returns. Attributes are scalars for one batch, arrays for a table.

    Attributes:
        threshold: The evidence that raises an alarm.
        notes: What was assumed or set aside.
    """

    window: Window
    starts: Array
    single: bool
    threshold: float
    space: Any
    means: Array
    variances: Array
    setting: list[tuple[str, str]]
    notes: tuple[str, ...]

    @property
    def alarm(self) -> Any:
        """Whether the evidence has reached the threshold."""
        return self.evidence >= self.threshold

    @property
    def evidence(self) -> Any:
        """The sum of likelihood ratios since the last alarm. With ``alpha`` it is an e-value."""
        return self._shaped(self.window.evidence[-len(self.starts) :])

    @property
    def since(self) -> Any:
        """The batch at which a change most likely began, counting the whole stream from 0."""
        return self._shaped(self.starts)

    @property
    def drivers(self) -> Any:
        """Up to five categories that have departed most since then, with their counts."""
        return self._drivers[0] if self.single else self._drivers

    @property
    def batches(self) -> range:
        """The places of these batches in the stream."""
        return range(self.window.count - len(self.starts), self.window.count)

    def columns(self) -> dict[str, list[Any]]:
        name = self.window.name
        return {
            "batch": list(self.batches),
            "sample": [name(own, own) for own in self.batches],
            "n": self.window.sizes[-len(self.starts) :].tolist(),
            "alarm": np.atleast_1d(self.alarm).tolist(),
            "evidence": np.atleast_1d(self.evidence).tolist(),
            "since": list(map(name, self.starts.tolist(), self.batches)),
            "drivers": list(map(in_words, self._drivers)),
        }

    def verdict(self) -> str:
        alarms, name = np.flatnonzero(self.alarm), self.window.name
        if not len(alarms):
            evidence = self.window.evidence[-1]
            return f"No alarm. The evidence is {evidence:.3g}; {self.threshold:g} raises one."
        batch, start = self.batches[alarms[0]], int(self.starts[alarms[0]])
        more = f", the first of {len(alarms):,}" if len(alarms) > 1 else ""
        return (
            f"Alarm at batch {name(batch, batch)}{more}. The change probably began at "
            f"{name(start, batch)}: {in_words(self._explained(alarms[0]))}."
        )

    def lines(self) -> list[tuple[str, str]]:
        return [*self.setting, ("Batches", f"{len(self.starts):,} new, of {self.window.count:,}")]

    @cached_property
    def _drivers(self) -> list[tuple[Driver, ...]]:
        return list(map(self._explained, range(len(self.starts))))

    def _explained(self, row: int) -> tuple[Driver, ...]:
        window, remembered = self.window, len(self.window.rows) - len(self.starts)
        stop = remembered + row + 1
        span = slice(stop - min(self.batches[row] - self.starts[row], remembered) - 1, stop)
        seen, sizes = window.rows[span].sum(axis=0), window.sizes[span]
        expected = np.bincount(window.strata[span], sizes, len(self.means)) @ self.means
        variances = sizes.sum() * self.variances
        labels = self.space.labels or tuple(map(str, range(len(seen))))
        if self.space.binned:  # fine cells hold too few observations each to say anything
            ranges, labels = self.space.ranges(seen, expected)
            seen, expected, variances = ranges @ seen, ranges @ expected, ranges @ variances
        # With the variance of one count, so that a single rare observation does not lead.
        return leading(labels, seen, expected, (seen - expected) / np.sqrt(variances + 1))

    def _shaped(self, column: Array) -> Any:
        return column.item() if self.single else column


@dataclass(frozen=True, eq=False, repr=False)
class Changes(Timeline):
    """What `change_points` returns, in time order.

    Attributes:
        positions: The first row of each new regime.
        pvalues: Of each change given the others, allowing for the search of the whole series.
        intervals: Shape (changes, 2): the first and last position of a 95% interval.
        drivers: For each change, up to five features, with their mean after (``observed``) and
            before (``expected``): a category's share, or a moment of measurements.
        features: The features' names.
        levels: Shape (rows, features). An empty row repeats the one before it.
        alpha: The level.
        method: Where the p-values come from.
        seed: Pass it as ``rng`` to repeat the run.
        notes: What was assumed or set aside.
    """

    positions: Array
    pvalues: Array
    intervals: Array
    drivers: list[tuple[Driver, ...]]
    rows: Labels | None
    features: Labels
    levels: Array
    alpha: float
    method: str
    seed: int
    notes: tuple[str, ...]

    @cached_property
    def samples(self) -> Labels:
        """The rows' names, or their numbers."""
        return self.rows or tuple(map(str, range(len(self.levels))))

    def columns(self) -> dict[str, list[Any]]:
        places = np.column_stack([self.positions, self.intervals]).T
        names = [[self.samples[row] for row in own] for own in places]
        return {
            "position": self.positions.tolist(),
            **dict(zip(("sample", "earliest", "latest"), names, strict=True)),
            "pvalue": self.pvalues.tolist(),
            "drivers": list(map(in_words, self.drivers)),
        }

    def verdict(self) -> str:
        count, level = len(self.positions), f"at level {self.alpha:g}"
        if not count:
            return (
                f"There is not enough evidence, {level}, of any change. That does not rule one out."
            )
        shown = ", ".join(self.samples[row] for row in self.positions[:SHOWN_CHANGES])
        shown += f" and {count - SHOWN_CHANGES:,} more" * (count > SHOWN_CHANGES)
        return f"There is evidence, {level}, of {count:,} change{'s' * (count > 1)}: at {shown}."

    def lines(self) -> list[tuple[str, str]]:
        return [
            ("Series", f"{len(self.samples):,} rows, from {self.samples[0]} to {self.samples[-1]}"),
            ("p-values", f"from {self.method}, seed {self.seed}"),
        ]

    def _shown(self) -> list[tuple[str, str]]:
        text = "at {sample} (p = {pvalue:.2g}; 95% interval {earliest} to {latest}): {drivers}"
        columns, (verdict, *rest) = self.columns(), super()._shown()
        places = range(min(len(self.positions), SHOWN_CHANGES))
        changes = ({name: own[at] for name, own in columns.items()} for at in places)
        return [verdict, *(("Change", text.format(**own)) for own in changes), *rest]


def leading(labels: Labels, seen: Array, expected: Array, scores: Array) -> tuple[Driver, ...]:
    """The features with the largest standard scores."""
    top = np.argsort(-np.abs(scores), kind="stable")[:MOST_DRIVERS]
    least = min(max(abs(scores[top[0]]), TINY), LEAST_SCORE)
    return tuple(
        Driver(labels[at], seen[at].item(), expected[at].item(), scores[at].item())
        for at in top
        if abs(scores[at]) >= least
    )


def in_words(drivers: tuple[Driver, ...]) -> str:
    """Such as "VX up, US down"."""
    return ", ".join(dict.fromkeys(own.brief for own in drivers))


def _remembered(width: int) -> int:
    return int(np.clip(REMEMBERED_CELLS // width, 16, REMEMBERED))
