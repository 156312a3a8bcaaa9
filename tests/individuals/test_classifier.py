import numpy as np
import pandas as pd
import pytest
from sklearn import datasets
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis as LDA
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis as QDA
from sklearn.model_selection import RepeatedStratifiedKFold, cross_val_score
from sklearn.utils.estimator_checks import parametrize_with_checks

import raostat as rs

Classifier = rs.ScoreDistanceClassifier


@parametrize_with_checks([Classifier(), Classifier(within="columns"), rs.ScoreCoordinates()])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@pytest.mark.parametrize("name", ["iris", "wine", "breast_cancer", "digits"])
def test_accuracy_is_near_the_better_of_lda_and_qda(name):
    data = getattr(datasets, f"load_{name}")(return_X_y=True)
    folds = RepeatedStratifiedKFold(n_repeats=1 if name == "digits" else 4, random_state=0)
    rivals = LDA(), QDA(reg_param=0.1 * (name == "digits"), tol=1e-12)
    ours, *theirs = (
        cross_val_score(own, *data, cv=folds).mean() for own in (Classifier(), *rivals)
    )
    assert ours > max(theirs) - 0.01


def test_pooled_it_is_lda():
    X, y = datasets.load_wine(return_X_y=True)
    ours = Classifier(pooling=1, shrinkage=0, temperature=1).fit(X, y)
    assert ours.predict_proba(X) == pytest.approx(
        LDA(solver="lsqr").fit(X, y).predict_proba(X), abs=1e-6
    )


@pytest.mark.parametrize(
    "options", [{"pooling": 0, "shrinkage": 0}, {"within": rs.families.MultivariateNormal()}]
)
@pytest.mark.parametrize(("rule", "added"), [("mean", 0), ("expected", 5)])
def test_the_papers_rules_favour_the_wide_class(options, rule, added):
    square = np.array([[1, 1], [1, -1], [-1, 1], [-1, -1]] * 2)
    classes = ([0, 0], [[1, 0.2], [0.2, 1]]), ([2, 1], [[9, -1], [-1, 6]])
    X = np.vstack([mean + square @ np.linalg.cholesky(cov).T for mean, cov in classes])
    fitted = Classifier(rule, **options).fit(X, np.repeat([0, 1], 8))
    assert fitted.discriminants([[1.2, 0.3]])[0] - added == pytest.approx(
        [2.04221, 1.01563], abs=1e-5
    )
    assert fitted.predict([[1.2, 0.3]]) == [1]


@pytest.mark.parametrize("within", [None, "columns"])
def test_an_untidy_frame(within):
    rng, y = np.random.default_rng(0), np.repeat(["a", "b"], 60)
    size = rng.normal(3 * (y == "b"))
    frame = pd.DataFrame(
        {
            "size": size,
            "twice": 2 * size,
            "same": 1,
            "isle": np.where(y == "a", "x", rng.choice(["x", "z"], 120)),
        }
    )
    frame.loc[::7, "size"] = np.nan
    fitted = Classifier(within=within).fit(frame, y)
    assert fitted.score(frame, y) > 0.9
    new = pd.DataFrame(
        {"size": [-1, np.nan], "twice": [-2, 8], "same": 5, "isle": ["never seen", None]}
    )
    assert fitted.predict(new).tolist() == ["a", "b"]


def test_more_columns_than_rows():
    rng, y = np.random.default_rng(1), np.arange(240) % 2
    X = rng.normal(0.4 * y[:, None], size=(240, 400))
    assert Classifier().fit(X[:40], y[:40]).score(X[40:], y[40:]) > 0.95


def test_strangers_are_flagged_and_members_rarely():
    rng, y = np.random.default_rng(2), np.arange(4000) % 2
    X = rng.standard_t(5, (4000, 4)) + 4 * y[:, None]
    fitted = Classifier().fit(X[:1000], y[:1000])
    assert 0.03 < fitted.fits_no_class(X[1000:], 0.05).mean() < 0.07
    assert fitted.fits_no_class([[30, -30, 0, 0]]).all()
