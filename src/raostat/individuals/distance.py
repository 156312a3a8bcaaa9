"""Miñarro and Oller's distance between individuals (their equation 1.2)."""

from typing import Any

import numpy as np

from raostat.geometry.pairwise import euclidean
from raostat.individuals.columns import Population
from raostat.individuals.individuals import read_individuals
from raostat.models.choice import choose_model
from raostat.models.families.family import Family, Point
from raostat.runtime.arrays import Array, row_blocks
from raostat.runtime.errors import InputError


def as_family(within: Any) -> Family:
    """The family that ``within=`` names."""
    family = choose_model(within)
    if not isinstance(family, Family):
        raise InputError("within= must be a family, such as raostat.families.Normal().")
    return family


def score_distance(x: Any, y: Any, *, within: Family, at: Point) -> float:
    """The distance ``sqrt((s(x) - s(y))' G⁻¹ (s(x) - s(y)))`` between two samples of one size.

    Here s is a whole sample's score and G its Fisher information, both at the population ``at``.
    Samples with equal scores are at distance 0.

    Args:
        x: One observation, or a sample of shape (n,) or (n, variables).
        y: The same.
        within: A family.
        at: Its free parameters.

    Examples:
        >>> import raostat as rs
        >>> rs.score_distance(7, 1, within=rs.families.Poisson(), at={"mean": 4})
        3.0
    """
    family = as_family(within)
    vector = family.vector(at)
    first, second = family.observations(x, vector, "x"), family.observations(y, vector, "y")
    if len(first) != len(second):
        raise InputError(
            f"x has {len(first)} observations and y has {len(second)}, but the score distance "
            "is between samples of one size."
        )
    gap = sum(
        (
            family.whitened_scores(first[rows], vector)
            - family.whitened_scores(second[rows], vector)
        ).sum(axis=0)
        for rows in row_blocks(len(first), len(vector), 2**22)
    )
    return float(np.linalg.norm(gap) / np.sqrt(len(first)))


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
