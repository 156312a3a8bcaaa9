"""Whitened scores as a scikit-learn transformer."""

from typing import Any, Self

import numpy as np
from sklearn.base import OneToOneFeatureMixin, TransformerMixin

from raostat.individuals.columns import Population
from raostat.individuals.conventions import TableEstimator
from raostat.runtime.arrays import Array


class ScoreCoordinates(TransformerMixin, TableEstimator):
    """Maps individuals to ``G^(-1/2) s(x)``, between which Euclidean distance is score distance.

    X has shape (rows, columns), and the result (rows, parameters). A missing value, or a category
    that was not seen in fitting, gets coordinates 0.

    Args:
        within: A family of vectors, for whole rows; a family of one variable, for every column;
            or a dict from columns to families or to "category". Any other column is inferred:
            categorical for text, and otherwise normal with its sd held, which gives z-scores.
            Name ``Normal()`` for the paper's full form, which has the score of the sd too.
        at: The population's parameters, by column where columns have their own families. By
            default, the maximum likelihood estimate.

    Attributes:
        families_: The family of each column that is used.
        parameters_: Their parameters.
        notes_: What was inferred or set aside.

    Examples:
        >>> import raostat as rs
        >>> rs.ScoreCoordinates(rs.families.Poisson()).fit_transform([[2], [6]])
        array([[-1.],
               [ 1.]])
    """

    def __init__(self, within: Any = None, *, at: Any = None) -> None:
        self.within = within
        self.at = at

    def fit(self, X: Any, y: Any = None) -> Self:
        """Fit the population."""
        rows = self._read(X, fitting=True)
        self._population = Population.fit(rows, self.within, self.at)
        parts = self._population.parts
        self.families_ = {part.name: part.family for part in parts}
        self.parameters_ = {part.name: part.family.parameters(part.vector) for part in parts}
        self.notes_ = self._population.notes
        return self

    def transform(self, X: Any) -> Array:
        """The coordinates of each row."""
        rows = self._read(X)
        return self._population.coordinates(self._population.cells(rows))

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Such as "mass_0" and "mass_1", for the two parameters of a column "mass"."""
        given = OneToOneFeatureMixin.get_feature_names_out(self, input_features)
        names = []
        for part in self._population.parts:
            renamed = input_features is not None and not part.family.takes_vectors
            name = given[part.columns[0]] if renamed else part.name
            names += [f"{name}_{index}" for index in range(len(part.vector))]
        return np.array(names, dtype=object)
