"""Views of some samples: arrays of features, with a row for each sample.

No view looks at any label of the rows, and each has a mean that does not depend on a row's total.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator

import numpy as np

from raostat.data.labels import Labels
from raostat.runtime.arrays import TINY, Array

# From features of rows to a new, centred array, such as their residuals in a linear model.
Adjust = Callable[[Array], Array]
# From the rows' totals to the one at which they are compared.
Depth = Callable[[Array], float]


class Views(ABC):
    """All that a comparison of whole rows needs of them. `views_of` makes one.

    Attributes:
        names: Of the features, as a result names its drivers.
        features: Shape (rows, names): what is tested of each.
        coordinates: The same shape: the rows as points, whose noise is alike along every axis.
        totals: The observations in each row.
        depth: The total at which rows are compared.
        notes: What was set aside.
        are_shares: Whether `levels` are shares of a whole.
    """

    names: Labels
    features: Array
    coordinates: Array
    totals: Array
    depth: float
    notes: tuple[str, ...] = ()
    are_shares = False

    @property
    @abstractmethod
    def levels(self) -> Array:
        """Shape (rows, names): what is shown of each feature, such as a category's share."""

    @abstractmethod
    def equalised(self) -> Views:
        """Of rows subsampled to the depth, so that their noise does not depend on their totals.

        The subsample is the same in every call, so an exact p-value does not change with the seed.
        """

    def main(self, adjust: Adjust) -> list[Array]:
        """The views that are combined, with equal weight."""
        return [adjust(self.features), standardised(adjust(self.coordinates))]

    def scales(self, adjust: Adjust) -> Iterator[Array]:
        """Views on each of which a difference in location must show, if spreads differ."""
        yield adjust(self.features)
        yield standardised(adjust(self.levels), pooling=0)


def standardised(view: Array, pooling: float = 1) -> Array:
    """A centred view, divided in place by each feature's sd, moderated by the mean variance."""
    variances = np.einsum("ij,ij->j", view, view)
    view *= (variances + pooling * variances.sum() / max(len(variances), 1) + TINY) ** -0.5
    return view
