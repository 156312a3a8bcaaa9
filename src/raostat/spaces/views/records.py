"""Batches of records, as the means of their individuals' features."""

import numpy as np

from raostat.runtime.arrays import Array
from raostat.spaces.records.space import Batches
from raostat.spaces.views.base import Depth, Views


class RecordViews(Views):
    """Of each column's bounded features, weighted by the chance that each moves."""

    def __init__(self, batches: Batches, depth: Depth) -> None:
        self.batches, self.totals = batches, np.bincount(batches.units)
        self.depth, features = depth(self.totals), batches.features
        self.kept = (features.owners >= 0) & ~np.char.endswith(features.aspects, "tail")
        scores, names = features.scoring.scores, []
        for at in np.flatnonzero(self.kept):
            variable, aspect = features.scoring.variables[features.owners[at]], features.aspects[at]
            aspect = variable.labelled(scores[at]) if aspect == "label" else aspect
            names.append(f"{variable.name}: {aspect}")
        self.names = tuple(names)
        weighted = batches.means * np.sqrt(batches.spread.singles)
        self.features = self.coordinates = weighted[:, self.kept]

    @property
    def levels(self) -> Array:
        units = np.ones(len(self.kept))  # so that a label's level is its share
        scores = self.batches.features.scoring.scores
        units[: len(scores)] = [own.unit for own in scores]
        return (self.batches.means / units)[:, self.kept]

    def equalised(self) -> Views:
        return RecordViews(self.batches.thinned(int(self.depth)), np.max)
