"""The score distance and its classifier."""

import tracemalloc

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

import raostat as rs
from benchmarks.harness import Comparison, compare, timed


def classify(rows, rng, spreads=(1, 1, 1)):
    labels = rng.integers(3, size=rows)
    noise = rng.normal(size=(rows, 20)) * np.array(spreads)[labels, None]
    X = (noise + rng.normal(size=(3, 20))[labels] / 2) @ rng.normal(size=(20, 20))
    seconds, ours = timed(lambda: rs.ScoreDistanceClassifier().fit(X, labels).predict(X))
    took, theirs = timed(lambda: LinearDiscriminantAnalysis().fit(X, labels).predict(X))
    tracemalloc.start()
    rs.ScoreDistanceClassifier().fit(X, labels).predict(X)
    remark = f"peak memory {tracemalloc.get_traced_memory()[1] / X.nbytes:.1f} times the data"
    tracemalloc.stop()
    agrees = (ours == labels).mean() > (theirs == labels).mean() - 0.01
    work = f"Fit and predict {rows:,} rows by 20" + ", unequal spreads" * (len(set(spreads)) > 1)
    target = 2 if rows >= 100_000 else 1
    return Comparison(work, "scikit-learn's LDA", seconds, took, target, agrees, remark)


def comparisons():
    rng = np.random.default_rng(4)
    for rows in (200, 5000):
        X = rng.normal(size=(rows, 20)) @ rng.normal(size=(20, 20))
        family, precision = (
            rs.families.MultivariateNormal(cov=np.cov(X.T)),
            np.linalg.inv(np.cov(X.T)),
        )
        yield compare(
            f"Pairwise distances of {rows:,} rows by 20",
            "SciPy's Mahalanobis cdist",
            lambda X=X, family=family: rs.pairwise_score_distances(X, within=family),
            lambda X=X, precision=precision: cdist(X, X, "mahalanobis", VI=precision),
            np.allclose,
            10 if rows > 1000 else 2,
        )
    for rows in (1000, 100_000, 1_000_000):
        yield classify(rows, rng)
    for rows in (1000, 100_000):  # here the settings must be searched for
        yield classify(rows, rng, spreads=(1, 1.3, 1.6))
