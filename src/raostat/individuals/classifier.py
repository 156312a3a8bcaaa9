"""Discriminant analysis by score distance (Miñarro & Oller, section 4.3)."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from numbers import Real
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d

from raostat.individuals import tuning
from raostat.individuals.conventions import TableEstimator, input_errors
from raostat.individuals.individuals import Individuals, Levels
from raostat.individuals.normal_classes import Closeness, fit_moments
from raostat.individuals.standardise import Standardiser
from raostat.runtime.arrays import Array, normalised, row_blocks
from raostat.runtime.errors import InputError, listed
from raostat.runtime.limits import fraction
from raostat.runtime.parallel import map_threads

# Classes times rank cubed. Past it, choosing among separate covariances would take minutes.
MOST_SEPARATE_WORK = 1e10


class ScoreDistanceClassifier(ClassifierMixin, TableEstimator):
    """Assigns an individual to the class that it is nearest to in score distance.

    With S the squared norm of an individual's score in a class of k parameters, the paper's
    rules take the least ``S + k`` or the least ``S``. Both favour wide classes. The default holds
    each covariance at its estimate, so that S is the squared Mahalanobis distance, and takes the
    least ``(S + log det covariance) / temperature - 2 log prior``.

    X has shape (rows, columns): an array, or a pandas or polars data frame. Text, boolean and
    categorical columns enter as indicators. Missing values are integrated out, and a category
    that no class has seen counts as missing. Settings left at "auto" are chosen by
    cross-validation inside the training data, which involves no randomness.

    Args:
        rule: "posterior"; or the paper's "expected" (``S + k``) or "mean" (``S``).
        within: None, for one multivariate normal family over all columns. Otherwise a family,
            a dict of families by column, or "columns" to infer one for each: these are fitted
            to each class apart, without pooling or shrinkage.
        pooling: From 0, a covariance for each class, to 1, a common one.
        shrinkage: From 0 to 1: how far covariances move towards independent columns.
        temperature: Divides the discriminants, so that probabilities are not overconfident.
        priors: Class probabilities, in the order of ``classes_`` or as a dict. By default the
            training shares; the paper's rules use none unless they are given.

    Attributes:
        classes_: The labels, sorted.
        priors_: The priors in use.
        pooling_: The pooling in use.
        shrinkage_: The shrinkage in use.
        temperature_: The temperature in use.
        notes_: What was assumed or set aside.

    Examples:
        >>> import raostat as rs
        >>> from sklearn.datasets import load_iris
        >>> classifier = rs.ScoreDistanceClassifier().fit(*load_iris(return_X_y=True))
        >>> flowers = [[5.0, 3.4, 1.5, 0.2], [6.9, 3.1, float("nan"), 2.3], [5.0, 3.4, 6.0, 0.2]]
        >>> classifier.predict(flowers[:2])
        array([0, 2])
        >>> classifier.fits_no_class(flowers)
        array([False, False,  True])
    """

    _prepare: Callable[[Individuals], Array]
    _standardise: Callable[[Array], Array]
    _populations: Any

    def __init__(
        self,
        rule: str = "posterior",
        *,
        within: Any = None,
        pooling: float | str = "auto",
        shrinkage: float | str = "auto",
        temperature: float | str = "auto",
        priors: Any = None,
    ) -> None:
        self.rule = rule
        self.within = within
        self.pooling = pooling
        self.shrinkage = shrinkage
        self.temperature = temperature
        self.priors = priors

    def fit(self, X: Any, y: Any) -> Self:
        """Fit a population to each class, given one label for each row."""
        if self.rule not in tuple(tuning.RULES):
            raise InputError(f"rule must be one of {listed(tuning.RULES)}, not {self.rule!r}.")
        rows = self._read(X, fitting=True)
        self.classes_, labels = _coded_labels(y, len(rows.cells))
        shares = normalised(
            np.bincount(labels) if self.rule == "posterior" else np.ones(len(self.classes_))
        )
        self.priors_ = shares if self.priors is None else _priors(self.priors, self.classes_)
        if self.within is None:
            self._fit_normal(rows, labels, np.log(shares))
        else:
            self._fit_families(rows, labels)
        return self

    def predict(self, X: Any) -> Array:
        """The class of each row, shape (rows,)."""
        best = self._each_block(X, lambda closeness: self._log_weights(closeness).argmax(axis=0))
        return self.classes_[best]

    def predict_proba(self, X: Any) -> Array:
        """Class probabilities, shape (rows, classes)."""
        return self._each_block(X, lambda found: normalised(np.exp(self._log_weights(found).T)))

    def discriminants(self, X: Any) -> Array:
        """The rule's value for each class, before temperature and priors: (rows, classes)."""
        return self._each_block(X, lambda closeness: tuning.RULES[self.rule](closeness)[0].T)

    def typicality(self, X: Any) -> Array:
        """A p-value for each row, of the hypothesis that it belongs to one of the classes.

        It ranks the distance to the nearest class among those of held-out training rows, so it
        does not rely on the classes being normal.
        """
        strangeness = self._each_block(X, lambda found: tuning.strangeness(found, self._freedom))
        return self._usual.pvalues(strangeness)

    def fits_no_class(self, X: Any, alpha: float = 0.01) -> Array:
        """Whether each row fits no class. About ``alpha`` of true members are flagged, or fewer."""
        return self.typicality(X) <= fraction(alpha, "alpha")

    def _fit_normal(self, rows: Individuals, labels: Array, log_priors: Array) -> None:
        classes = len(self.classes_)
        standardise = Standardiser.of(rows)
        self._prepare, self._standardise = partial(_recoded, rows.levels), standardise
        values = standardise(rows.cells)
        self._freedom = values.shape[1]
        notes = []
        if unused := [n for c, n in enumerate(rows.labels) if c not in standardise.used]:
            notes.append(f"Set aside, as constant or as unique to each row: {listed(unused)}.")
        poolings = _choices(self.pooling, "pooling", tuning.POOLINGS, most=1)
        shrinkages = _choices(self.shrinkage, "shrinkage", tuning.SHRINKAGES, most=1)
        temperatures = _choices(self.temperature, "temperature", tuning.TEMPERATURES)
        if len(poolings) > 1 and classes * min(values.shape) ** 3 > MOST_SEPARATE_WORK:
            poolings = poolings[:1]
            notes.append("With so many columns and classes, the covariance is pooled.")
        moments, filled = fit_moments(values, labels, classes, separate=poolings.min() < 1)
        folds = tuning.held_out_folds(labels)
        trained = [(fold, moments.without(filled[fold], labels[fold])) for fold in folds]

        def loss(pooling: float) -> Array:
            total = np.zeros((len(temperatures), len(shrinkages)))
            for fold, rest in trained:
                closeness = rest.populations(pooling, shrinkages).closeness(values[fold])
                found = tuning.RULES[self.rule](closeness)
                total += tuning.brier_scores(found, labels[fold], temperatures, log_priors)
            # Neighboring amounts of shrinkage differ mostly by luck, which averaging removes.
            edged = np.pad(total, ((0, 0), (1, 1)), "edge")
            return (edged[:, :-2] + total + edged[:, 2:]) / 3

        # From the simplest model on, until the loss has risen by half a mistake's worth.
        tried = [loss(poolings[0])]
        while len(tried) < len(poolings) and tried[-1].min() <= np.min(tried) + 1:
            tried.append(loss(poolings[len(tried)]))
        losses = np.array(tried)
        pooling, temperature, shrinkage = np.unravel_index(losses.argmin(), losses.shape)
        self.pooling_, self.shrinkage_ = float(poolings[pooling]), float(shrinkages[shrinkage])
        self.temperature_, self.notes_ = float(temperatures[temperature]), tuple(notes)
        setting = self.pooling_, shrinkages[[shrinkage]]
        self._populations = moments.populations(*setting)
        usual = [
            tuning.strangeness(rest.populations(*setting).closeness(values[fold]), self._freedom)
            for fold, rest in trained
        ]
        self._usual = tuning.Usual(np.sort(np.concatenate([[], *usual])))

    def _fit_families(self, rows: Individuals, labels: Array) -> None:
        from raostat.individuals.columns import Population
        from raostat.individuals.family_classes import FamilyClasses

        whole = Population.fit(rows, self.within)
        cells = whole.cells(rows)
        self._prepare, self._standardise = whole.cells, np.asarray
        self._freedom = sum(len(part.vector) for part in whole.parts)
        self._populations = FamilyClasses.fit(whole, cells, labels)
        self.pooling_, self.shrinkage_, self.notes_ = 0.0, 0.0, whole.notes
        self.temperature_ = float(_choices(self.temperature, "temperature", [1])[0])
        usual = []
        for fold in tuning.held_out_folds(labels):
            rest = FamilyClasses.fit(whole, np.delete(cells, fold, 0), np.delete(labels, fold))
            usual.append(tuning.strangeness(rest.closeness(cells[fold]), self._freedom))
        self._usual = tuning.Usual(np.sort(np.concatenate([[], *usual])))

    def _log_weights(self, closeness: Closeness) -> Array:
        discriminants = tuning.RULES[self.rule](closeness)[0]
        with np.errstate(divide="ignore"):
            return tuning.log_weights(discriminants, self.temperature_, np.log(self.priors_))

    def _each_block(self, X: Any, summary: Callable[[Closeness], Array]) -> Array:
        rows = self._read(X)
        cells = self._prepare(rows)

        def work(block: slice) -> Array:
            return summary(self._populations.closeness(self._standardise(cells[block])))

        width = min(self._freedom + len(self.classes_), 1024)
        return np.concatenate(map_threads(work, row_blocks(len(cells), width, 2**17)))


def _recoded(levels: Levels, rows: Individuals) -> Array:
    return rows.recoded(levels).cells


def _coded_labels(y: Any, rows: int) -> tuple[Array, Array]:
    import pandas

    if y is None:
        raise InputError("The classifier requires y to be passed, but the target y is None.")
    with input_errors():
        y = column_or_1d(y, warn=True)
    if len(y) != rows:
        raise InputError(f"There are {rows:,} rows in X, but {len(y):,} labels in y.")
    labels, classes = pandas.factorize(y, sort=True)
    if labels.min() < 0:
        raise InputError(f"In y, the label of row {labels.argmin()} is missing.")
    if classes.dtype.kind == "f" and np.isinf(classes).any():
        raise InputError("In y, a label is infinite.")
    with input_errors():
        # Repeated, or scikit-learn warns that labels which are all distinct may be measurements.
        check_classification_targets(np.tile(classes, 3))
    return classes.astype(y.dtype), labels


def _priors(given: Any, classes: Array) -> Array:
    if isinstance(given, Mapping):
        given = [given.get(label, np.nan) for label in classes.tolist()]
    with input_errors():
        priors = np.asarray(given, dtype=float)
    if priors.shape != classes.shape or not (priors >= 0).all() or abs(priors.sum() - 1) > 0.02:
        raise InputError(f"priors must be probabilities of {listed(classes)} that sum to 1.")
    return normalised(priors)


def _choices(given: Any, name: str, automatic: Any, most: float = np.inf) -> Array:
    """The values to try. Shares may be 0, but a setting with no upper limit must be positive."""
    if isinstance(given, str) and given == "auto":
        return np.asarray(automatic)
    if not isinstance(given, Real) or not 0 <= float(given) <= most or (given == 0 and most > 1):
        wanted = "a number from 0 to 1" if most == 1 else "a positive number"
        raise InputError(f'{name} must be "auto" or {wanted}, not {given!r}.')
    return np.array([float(given)])
