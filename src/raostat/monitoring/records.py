"""Batches of records as totals of scores that stay fixed while a stream goes on."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from raostat.data.labels import Labels
from raostat.data.records import Records
from raostat.data.tables import Table
from raostat.runtime.arrays import Array
from raostat.runtime.caching import cached_property
from raostat.spaces.base import Alternatives
from raostat.spaces.records.scoring import Scoring
from raostat.spaces.records.variables import Score


class Totals(Table):
    """Sums of scores, of which the last is 1 for every record."""

    @cached_property
    def sizes(self) -> Array:
        return self.values[:, -1].astype(np.int64)


@dataclass(frozen=True, eq=False)
class Scores:
    """Every score of some variables. Those of labels and of missing values are counts."""

    scoring: Scoring
    binned, records = False, True

    @property
    def width(self) -> int:
        return len(self.scoring.owners) + 1

    @cached_property
    def labels(self) -> Labels:
        """Such as "delay location" and "carrier 'VX'"."""
        return (*(f"{own.variable.name} {_name(own)}" for own in self.scoring.scores), "records")

    @cached_property
    def variances(self) -> Array:
        """Of one observation's scores. What was never seen is taken to be as rare as once."""
        squares = [
            (own.values**2 @ own.variable.counts + own.unit**2) / own.variable.counts.sum()
            for own in self.scoring.scores
        ]
        return np.append((squares - self.scoring.mean**2) / self._units**2, 1)

    def samples(self, data: Any, name: str) -> Totals:
        if isinstance(data, Totals):
            return data
        records = data if isinstance(data, Records) else Records(data)
        sums = self.scoring.sums(self.scoring.codes(records, name), records.batches, len(records))
        values = np.column_stack([sums / self._units, records.sizes])
        return Totals(values, records.rows, self.labels, records.single, records.notes)

    def shifts(self, model: Any, size: float) -> Alternatives:
        """The model's alternatives, as shifts of the mean scores."""
        if not model.space.scoring:
            return Alternatives.none(self.width)
        whitening = model.space.whitening
        tilts, weights = model.alternatives(np.zeros(1 + whitening.shape[1]), size, 0)
        shifts = np.zeros((len(tilts), self.width))
        shifts[:, np.flatnonzero(self.scoring.common)] = (
            tilts @ np.linalg.pinv(whitening) / self._units[self.scoring.common]
        )
        return Alternatives(shifts, weights)

    def header(self) -> dict[str, Any]:
        return {"kind": "records", "variables": self.scoring.header()}

    @cached_property
    def _units(self) -> Array:
        return np.array([own.unit for own in self.scoring.scores])


def _name(score: Score) -> str:
    if score.aspect != "label":
        return score.aspect
    held = np.array(score.variable.levels, object)[score.variable.edges == score.values.argmax()]
    return repr(held[0]) if len(held) == 1 else "rare labels" if len(held) else "new labels"
