"""Figures from the papers, and small tools, that several test files share."""

from itertools import product

import numpy as np
from scipy import stats

import raostat as rs

NULL = np.array([0.09, 0.09, 0.09, 0.25, 0.16, 0.16, 0.16])
COUNTS = np.array([3, 5, 4, 6, 9, 2, 1])
GENOTYPES = np.array([0.09, 0.42, 0.49])
# The chance that one bound fails a right test. Hundreds are checked, anew with any new stream.
RISK = 1e-5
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


def holds_level(pvalues, shared=None):
    """Whether null p-values are neither smaller than chance allows, nor far larger.

    ``shared`` is the number of draws or controls that all the samples were ranked among, if it is
    small enough to matter: the rejections are then beta-binomial.
    """

    def rejections(rate):
        if shared is None:
            return stats.binom(len(pvalues), rate)
        return stats.betabinom(len(pvalues), rate * (shared + 1), (1 - rate) * (shared + 1))

    pvalues = np.asarray(pvalues)
    valid = all((pvalues <= x).sum() <= rejections(x).ppf(1 - RISK) for x in (0.05, 0.2, 0.5))
    # Ties make a discrete test conservative, so only 0.35 need fall in the lower half.
    return valid and (pvalues <= 0.5).sum() >= max(rejections(0.35).ppf(RISK), 1)


def rejected(result, level=0.05):
    """The share of a screen's samples that are rejected."""
    return np.mean(result.pvalue <= level)
