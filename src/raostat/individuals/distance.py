"""Miñarro and Oller's distance between individuals (their equation 1.2)."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from raostat.geometry.pairwise import euclidean
from raostat.individuals.columns import Population
from raostat.individuals.individuals import read_individuals
from raostat.models.base import Regular
from raostat.models.choice import choose_model
from raostat.models.families.family import Family, Point
from raostat.runtime.arrays import Array, dense, row_blocks
from raostat.runtime.errors import InputError


def regular_model(within: Any) -> Regular:
    """The family or submodel that ``within=`` names."""
    model = None if within is None else choose_model(within)
    if not isinstance(model, Regular):
        raise InputError("within= must be a family, such as families.Normal(), or a submodel.")
    return model


@dataclass(frozen=True, eq=False)
class Observed:
    """One sample of ``size`` observations, and a member of a model. A submodel's is counts."""

    model: Regular
    vector: Array
    sample: Array
    size: int

    def whitened_score(self) -> Array:
        """``G^(-1/2) s`` of the whole sample, shape (parameters,)."""
        model, vector = self.model, self.vector
        if isinstance(model, Family):
            blocks = row_blocks(self.size, len(vector), 2**22)
            scores = sum(model.whitened_scores(self.sample[b], vector).sum(axis=0) for b in blocks)
            return scores / np.sqrt(self.size)
        information = self.size * model.fisher_information(vector[None])[0]
        if not np.isfinite(information).all() or np.linalg.matrix_rank(information) < len(vector):
            raise InputError(
                f"The Fisher information is infinite or singular at {vector.tolist()}, as on a "
                "bound, so there is no score distance."
            )
        score = model.total_score(self.sample[None], vector[None])[0]
        return np.linalg.solve(np.linalg.cholesky(information), score)

    def log_likelihood(self) -> float:
        """Of the whole sample."""
        return float(self.model.log_likelihood(self.sample[None], self.vector[None])[0])


def observed_in(model: Regular, at: Any, x: Any, name: str) -> Observed:
    """A user's sample and population, checked."""
    if isinstance(model, Family):
        sample = model.observations(x, vector := model.vector(at), name)
        return Observed(model, vector, sample, len(sample))
    counts: Any = model.space.samples(x, name)
    if len(counts) != 1:
        raise InputError(f"Expected one sample of counts as {name}, not {len(counts)}.")
    sample = dense(counts.values)[0]
    if isinstance(at, Mapping) or np.size(at) == len(sample):
        vector = model.locate(model.space.distributions(at=at)[0].values)[0]
    elif (vector := np.atleast_1d(at)).dtype.kind not in "iuf" or vector.ndim > 1:
        raise InputError(f"Expected a vector of parameters or of probabilities, not {at!r}.")
    return Observed(model, vector.astype(float), sample, int(sample.sum()))


def score_distance(x: Any, y: Any, *, within: Any, at: Any) -> float:
    """The distance ``sqrt((s(x) - s(y))' G⁻¹ (s(x) - s(y)))`` between two samples of one size.

    Here s is a whole sample's score and G its Fisher information, both at the population ``at``.
    Samples with equal scores are at distance 0.

    Args:
        x: One observation, or a sample of shape (n,) or (n, variables). Within a submodel,
            counts of shape (k,).
        y: The same.
        within: A family or a submodel.
        at: A dict of the family's free parameters; or the submodel's parameter vector, or the
            probabilities of one of its members.

    Examples:
        >>> import raostat as rs
        >>> rs.score_distance(7, 1, within=rs.families.Poisson(), at={"mean": 4})
        3.0
    """
    model = regular_model(within)
    first, second = observed_in(model, at, x, "x"), observed_in(model, at, y, "y")
    if first.size != second.size:
        raise InputError(
            f"x has {first.size} observations and y has {second.size}, but the score distance "
            "is between samples of one size."
        )
    return float(np.linalg.norm(first.whitened_score() - second.whitened_score()))


def pairwise_score_distances(
    X: Any, Y: Any = None, *, within: Any = None, at: Point | None = None
) -> Array:
    """Score distances between all rows, shape (len(X), len(Y)).

    Without ``Y`` the matrix is exactly symmetric with a zero diagonal, as scikit-learn's
    ``metric="precomputed"`` and SciPy's ``squareform`` require.

    Args:
        X: One individual per row: an array or a data frame, whose columns may be mixed.
        Y: Other individuals. By default, ``X`` again.
        within: As in `ScoreCoordinates`. By default each column's family is inferred.
        at: The population. By default it is fitted to ``X``.

    Examples:
        >>> import raostat as rs
        >>> family = rs.families.MultivariateNormal(cov=[[4, 0], [0, 1]])
        >>> rs.pairwise_score_distances([[0, 0], [6, 4]], within=family)
        array([[0., 5.],
               [5., 0.]])
    """
    rows = read_individuals(X, "X")
    population = Population.fit(rows, within, at)
    first = population.cells(rows)
    second = first if Y is None else population.cells(read_individuals(Y, "Y"))
    if len(population.parts) == 1 and not np.isnan(first.sum() + second.sum()):
        part = population.parts[0]
        return part.family.score_distances(part.values(first), part.values(second), part.vector)
    return euclidean(population.coordinates(first), population.coordinates(second))
