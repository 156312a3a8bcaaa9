"""Accuracy over ten shuffles of five-fold cross-validation, on scikit-learn's tables."""

import warnings
from collections.abc import Iterator
from typing import Any

from sklearn import datasets
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.model_selection import RepeatedStratifiedKFold, cross_val_score

import raostat as rs


def rows() -> Iterator[dict[str, Any]]:
    folds = RepeatedStratifiedKFold(n_repeats=10, random_state=1)
    for name in ("iris", "wine", "breast_cancer", "digits"):
        data = getattr(datasets, f"load_{name}")(return_X_y=True)
        classifiers = {
            "raostat": rs.ScoreDistanceClassifier(),
            "The paper's rule": rs.ScoreDistanceClassifier("expected", pooling=0, shrinkage=0),
            "LDA": LinearDiscriminantAnalysis(),
            # Digits have constant pixels, on which plain QDA fails.
            "QDA": QuadraticDiscriminantAnalysis(reg_param=0.1 * (name == "digits"), tol=1e-12),
        }
        with warnings.catch_warnings(action="ignore"):
            scores = {
                key: cross_val_score(own, *data, cv=folds).mean()
                for key, own in classifiers.items()
            }
        yield {"Data": name.replace("_", " "), **scores}
