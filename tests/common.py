"""Figures from the papers, and small tools, that several test files share."""

from itertools import product

import numpy as np
from scipy import stats

import raostat as rs

NULL = np.array([0.09, 0.09, 0.09, 0.25, 0.16, 0.16, 0.16])
COUNTS = np.array([3, 5, 4, 6, 9, 2, 1])
GENOTYPES = np.array([0.09, 0.42, 0.49])
STATISTICS = (
    "information",
    "hellinger",
    "wald",
    "likelihood-ratio",
    "hellinger-deviance",
    "pearson",
    "probability",
    "score",
    "averaged-likelihood",
)


def sphere(t):
    """Example 4's family, as a user would write it."""
    free = np.array([np.cos(t[0]) * np.sin(t[1]), np.sin(t[0]) * np.sin(t[1]), np.cos(t[1])])
    return np.concatenate([NULL[:4], 0.48 * free**2])


def recipe(rows, **changes):
    settings = {"dim": 2, "graph": rs.Nearest(10), "placement": rs.Centroid(3)}
    return rs.learn_manifold(rows, **settings | changes)


def wavy(points, width=20):
    """A curved family of any dimension."""
    rng = np.random.default_rng(width)
    weights = np.exp(
        np.sin(points @ rng.normal(size=(points.shape[1], width)) + rng.normal(size=width))
    )
    return weights / weights.sum(axis=1, keepdims=True)


def outcomes(total, width):
    heads = [head for head in product(range(total + 1), repeat=width - 1) if sum(head) <= total]
    return np.array([[*head, total - sum(head)] for head in heads])


def holds_level(pvalues):
    """Whether independent null p-values are no smaller than chance allows."""
    return all(
        (pvalues <= level).sum() <= stats.binom.ppf(0.9995, len(pvalues), level)
        for level in (0.05, 0.2)
    )
