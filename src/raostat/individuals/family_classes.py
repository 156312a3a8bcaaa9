"""Classes as populations of any families, each fitted on its own."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from raostat.individuals.closeness import Closeness
from raostat.individuals.columns import Population
from raostat.runtime.arrays import Array


@dataclass(frozen=True, eq=False)
class FamilyClasses:
    """One population for each class."""

    populations: list[Population]

    @classmethod
    def fit(cls, whole: Population, cells: Array, labels: Array) -> FamilyClasses:
        """Refit the whole table's population to each class."""
        return cls([whole.of_class(cells[labels == label]) for label in range(labels.max() + 1)])

    def closeness(self, cells: Array) -> Closeness:
        """Of rows that may have missing values, whose parts are left out."""
        norm = np.array([(own.coordinates(cells) ** 2).sum(axis=1) for own in self.populations])
        deviance, parameters = np.zeros(norm.shape), np.zeros(len(cells))
        for parts in zip(*(own.parts for own in self.populations), strict=True):
            seen, vectors = parts[0].seen(cells), np.array([part.vector for part in parts])
            values = parts[0].values(cells)[seen]
            deviance[:, seen] -= 2 * parts[0].family.log_densities(values[None], vectors)
            parameters += seen * vectors.shape[1]
        return Closeness(norm[None], parameters, deviance[None], norm[None], parameters)
