import numpy as np
import pandas as pd
import pytest
from scipy.stats import multivariate_normal
from sklearn import datasets
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis as LDA
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis as QDA
from sklearn.metrics import brier_score_loss
from sklearn.model_selection import RepeatedStratifiedKFold, cross_val_score
from sklearn.naive_bayes import MultinomialNB
from sklearn.utils.estimator_checks import parametrize_with_checks

import raostat as rs
from raostat.individuals.normal_classes import fit_moments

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


@pytest.mark.parametrize("width", [4, 40])
@pytest.mark.parametrize("pooling", [1, 0.3, 0])
def test_leaving_a_row_out_agrees_with_fitting_without_it(pooling, width):
    rng, y = np.random.default_rng(3), np.arange(24) % 3
    X = rng.normal(y[:, None], size=(24, width))
    classes = fit_moments(X, y, separate=True).populations(pooling, np.array([0.1]))
    asked = X.copy()
    asked[1, 0] = asked[2, 1:3] = np.nan
    found = classes.closeness(asked, y).deviance[0]
    for row in range(4):
        kept, seen = np.arange(24) != row, ~np.isnan(asked[row])
        means = np.array([X[kept & (y == c)].mean(axis=0) for c in range(3)])
        residuals, expected = (X - means[y])[kept], []
        for c in range(3):
            weights = np.where(y == c, 1, pooling)
            cov = 0.9 * (residuals.T * weights[kept]) @ residuals / weights.sum()
            cov = (cov + classes.floors[0] * np.eye(width))[np.ix_(seen, seen)]
            expected.append(-2 * multivariate_normal(means[c, seen], cov).logpdf(X[row, seen]))
        assert np.diff(found[:, row]) == pytest.approx(np.diff(expected))


@pytest.mark.parametrize("options", [{}, {"pooling": 1}, {"within": "columns"}])
def test_the_level_holds_in_a_rare_wide_class(options):
    rng, y = np.random.default_rng(4), np.repeat([0, 1, 2], [150, 138, 12])
    spreads, centres, rates = np.array([1, 1, 1.7]), 2 * np.eye(3, 8), []
    for _ in range(12 if "within" in options else 60):
        X = rng.normal(centres[y], spreads[y, None])
        new = rng.normal(centres[:, None], spreads[:, None, None], (3, 200, 8)).reshape(-1, 8)
        pvalues = Classifier(**options).fit(X, y).typicality(np.vstack([new, new[:200] + 15]))
        rates.append([(pvalues.reshape(4, -1) <= alpha).mean(axis=1) for alpha in (0.01, 0.1)])
    strict, lax = np.mean(rates, axis=0)
    assert strict[:3].max() < 0.02 and lax[:3].max() < 0.13
    assert strict[3] > 0.9


def test_a_class_of_one_row_does_not_shelter_strangers():
    X, y = datasets.load_iris(return_X_y=True)
    fitted = Classifier().fit(X[:101], y[:101])
    assert fitted.fits_no_class([X[100], [50, 0, 50, 0]], 0.05).tolist() == [False, True]


def test_weak_evidence_does_not_move_it_from_lda():
    gaps = []
    for seed in range(30):
        rng, y = np.random.default_rng(seed), np.tile(np.repeat(range(4), [40, 40, 8, 8]), 6)
        X = rng.standard_t(4, (len(y), 6)) + rng.normal(0, 0.6, (4, 6))[y]
        scores = [c.fit(X[:96], y[:96]).score(X[96:], y[96:]) for c in (Classifier(), LDA())]
        gaps.append(scores[0] - scores[1])
    assert np.mean(gaps) > -0.005


def texts(rng, totals, y, categories):
    shares = np.random.default_rng(0).dirichlet(np.full(categories, 3))
    styles = shares * np.exp(np.random.default_rng(1).normal(0, 0.4, (2, categories)))
    return rng.multinomial(totals, [rng.dirichlet(150 * styles[own]) for own in y])


@pytest.mark.parametrize("categories", [6, 120])
def test_rows_of_counts_do_as_well_as_multinomial_naive_bayes(categories):
    rng, y = np.random.default_rng(5), np.arange(1080) % 2
    X = texts(rng, rng.lognormal(4.5, 1, 1080).astype(int) + 1, y, categories)
    ours, theirs = (own.fit(X[:80], y[:80]) for own in (Classifier(), MultinomialNB()))
    assert ours.counts_
    assert ours.score(X[80:], y[80:]) > theirs.score(X[80:], y[80:]) - 0.015
    losses = [brier_score_loss(y[80:], own.predict_proba(X[80:])[:, 1]) for own in (ours, theirs)]
    assert losses[0] < losses[1] + 0.005


def test_a_rows_length_does_not_decide():
    rng, y = np.random.default_rng(6), np.arange(200) % 2
    fitted = Classifier().fit(texts(rng, np.where(y, 3000, 1000)[:60], y[:60], 100), y[:60])
    assert fitted.score(texts(rng, np.where(y, 1000, 3000), y, 100), y) > 0.95
    assert fitted.predict_proba(np.zeros((1, 100)))[0] == pytest.approx([0.5, 0.5])
    with pytest.raises(rs.InputError, match="rows of counts"):
        fitted.predict(-np.ones((1, 100)))


def test_ratings_are_not_counts_unless_said_to_be():
    rng, y = np.random.default_rng(7), np.arange(100) % 2
    X = rng.binomial(4, 0.4 + 0.1 * y[:, None], (100, 30))
    assert not Classifier().fit(X, y).counts_
    assert Classifier(counts=True).fit(X, y).counts_
    with pytest.raises(rs.InputError, match="whole numbers"):
        Classifier(counts=True).fit(X + 0.5, y)


def test_balanced_priors():
    X, y = datasets.load_breast_cancer(return_X_y=True)
    ours = Classifier(priors="balanced", pooling=1, shrinkage=0, temperature=1).fit(X[:, :3], y)
    usual = LDA(solver="lsqr").fit(X[:, :3], y)
    odds = usual.predict_proba(X[:, :3]) / usual.priors_
    assert ours.predict_proba(X[:, :3]) == pytest.approx(odds / odds.sum(axis=1)[:, None], abs=1e-6)
    with pytest.raises(rs.InputError, match='"balanced"'):
        Classifier(priors="even").fit(X, y)


def test_masked_is_missing():
    X, y = datasets.load_iris(return_X_y=True)
    X[::9, 2] = -9999
    masked = np.ma.masked_equal(X, -9999)
    for method in (
        lambda rows: Classifier().fit(rows, y).predict_proba(rows),
        rs.ScoreCoordinates().fit_transform,
        rs.pairwise_score_distances,
    ):
        assert np.array_equal(method(masked), method(masked.filled(np.nan)))


def test_a_class_of_two_rows_keeps_its_level():
    rng, labels = np.random.default_rng(0), np.repeat([0, 1], [100, 2])
    flagged = [
        rs.ScoreDistanceClassifier()
        .fit(rng.normal(40 * labels[:, None], 1 + 4 * labels[:, None], (102, 5)), labels)
        .fits_no_class(rng.normal(40, 5, (100, 5)), 0.05)
        for _ in range(100)
    ]
    assert np.mean(flagged) < 0.08


def test_declared_categories_that_training_lacks_are_missing():
    rng, y = np.random.default_rng(8), np.arange(60) % 2
    kinds = pd.Categorical(np.array(["a", "b"])[y ^ (rng.random(60) < 0.2)], list("abcd"))
    fitted = Classifier().fit(pd.DataFrame({"x": rng.normal(y), "kind": kinds}), y)
    new = pd.DataFrame({"x": 0.3, "kind": pd.Categorical(["c", "d", None], list("abcd"))})
    assert np.ptp(fitted.predict_proba(new), axis=0) == pytest.approx([0, 0])


@pytest.mark.parametrize("rows", [90, 900])
def test_separate_covariances_are_taken_where_they_help(rows):
    rng, y = np.random.default_rng(9), np.arange(rows) % 2
    noise = rng.normal(size=(rows, 5))
    assert Classifier().fit(noise + y[:, None], y).pooling_ == 1
    assert Classifier().fit(noise * (1 + y[:, None]), y).pooling_ == 0


def test_the_level_holds_with_many_missing_values():
    rng, y, flagged = np.random.default_rng(10), np.arange(300) % 3, []
    for _ in range(6):
        X = rng.normal(y[:, None], size=(300, 24))
        X[rng.random(X.shape) < 0.25] = np.nan
        flagged.append(Classifier().fit(X[:90], y[:90]).fits_no_class(X[90:], 0.1))
    assert np.mean(flagged) < 0.13


def test_typicality_holds_its_level_with_more_columns_than_rows():
    rng, labels, flagged = np.random.default_rng(0), np.arange(20) % 2, []
    for _ in range(40):
        model = rs.ScoreDistanceClassifier().fit(rng.normal(size=(20, 60)), labels)
        flagged.append(model.fits_no_class(rng.normal(size=(50, 60)), alpha=0.1).mean())
    assert 0.02 < np.mean(flagged) < 0.11
