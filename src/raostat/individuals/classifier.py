"""Discriminant analysis by score distance (Miñarro & Oller, section 4.3)."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from numbers import Real
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d

from raostat.data.columns import as_array
from raostat.individuals import count_classes, tuning
from raostat.individuals.closeness import checked_priors, log_weights, rule_named
from raostat.individuals.conventions import TableEstimator, input_errors
from raostat.individuals.individuals import Individuals, Levels
from raostat.individuals.normal_classes import NormalClasses, fit_moments
from raostat.individuals.standardise import Standardiser
from raostat.individuals.typicality import CALIBRATION_ROWS, Conformal, nonconformity
from raostat.runtime.arrays import Array, normalised, row_blocks
from raostat.runtime.errors import InputError, listed
from raostat.runtime.limits import fraction
from raostat.runtime.parallel import map_threads

# Classes times rank cubed. Past it, choosing among separate covariances would take many seconds.
MOST_SEPARATE_WORK = 1e9
# Families have no formula for leaving one row out, so they are fitted again without each fold.
FAMILY_FOLDS = 5


class ScoreDistanceClassifier(ClassifierMixin, TableEstimator):
    """Assigns an individual to the class that it is nearest to in score distance.

    With S the squared norm of an individual's score in a class of k parameters, the paper's
    rules take the least ``S + k`` or the least ``S``. Both favour wide classes. The default holds
    each covariance at its estimate, so that S is the squared Mahalanobis distance, and takes the
    least ``(S + log det covariance) / temperature - 2 log prior``.

    X has shape (rows, columns): an array, or a pandas or polars data frame. Text, boolean and
    categorical columns enter as indicators. Missing values are integrated out, and a category
    that no class has seen counts as missing. Settings left at "auto" are those of linear
    discriminant analysis, unless leaving each training row out in turn shows that others do better.

    Args:
        rule: "posterior"; or the paper's "expected" (``S + k``) or "mean" (``S``).
        within: None, for one multivariate normal family over all columns. Otherwise a family,
            a dict of families by column, or "columns" to infer one for each (categorical, Poisson
            for small counts, or normal): these are fitted to each class apart,
            without pooling or shrinkage.
        pooling: The weight of other classes' rows in a class's covariance: 0 to 1, a common one.
        shrinkage: From 0 to 1: how far covariances move towards independent columns.
        temperature: Divides the discriminants, so that probabilities are not overconfident.
        priors: Class probabilities, in the order of ``classes_`` or as a dict; or "balanced".
            By default the training shares; the paper's rules use none unless they are given.
        counts: Whether the columns of whole numbers count the parts of one whole, such as the
            words of a text, so that shares decide and totals do not. "auto" decides from the table
            when the settings above are "auto" too.

    Attributes:
        classes_: The labels, sorted.
        priors_: The priors in use.
        pooling_: The pooling in use.
        shrinkage_: The shrinkage in use.
        temperature_: The temperature in use.
        counts_: Whether rows are taken as counts.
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
    notes_: tuple[str, ...]

    def __init__(
        self,
        rule: str = "posterior",
        *,
        within: Any = None,
        pooling: float | str = "auto",
        shrinkage: float | str = "auto",
        temperature: float | str = "auto",
        priors: Any = None,
        counts: bool | str = "auto",
    ) -> None:
        self.rule = rule
        self.within = within
        self.pooling = pooling
        self.shrinkage = shrinkage
        self.temperature = temperature
        self.priors = priors
        self.counts = counts

    def fit(self, X: Any, y: Any) -> Self:
        """Fit a population to each class, given one label for each row."""
        rule_named(self.rule)
        if self.counts not in (True, False, "auto"):
            raise InputError(f'counts must be True, False or "auto", not {self.counts!r}.')
        if self.counts is True and self.within is not None:
            raise InputError("Rows of counts have their own model: leave out within=.")
        rows = self._read(X, fitting=True)
        self.classes_, labels = _coded_labels(y, len(rows.cells))
        classes = self.classes_.tolist()
        shares = normalised(
            np.bincount(labels) if self.rule == "posterior" else np.ones(len(classes))
        )
        self.priors_ = shares if self.priors is None else checked_priors(self.priors, classes)
        self.counts_, held = False, tuning.held_out(labels, np.array(CALIBRATION_ROWS))
        if self.within is None:
            self._fit_table(rows, labels, shares)
            left_out = self._populations.closeness(
                self._standardise(rows.cells[held]), labels[held]
            )
            distances = nonconformity(left_out, self._freedom)
        else:
            distances = self._fit_families(rows, labels, held)
        self._conformal = Conformal.of(distances, labels[held])
        return self

    def predict(self, X: Any) -> Array:
        """The class of each row, shape (rows,)."""
        best = self._each_block(X, lambda values: self._log_weights(values).argmax(axis=0))
        return self.classes_[best]

    def predict_proba(self, X: Any) -> Array:
        """Class probabilities, shape (rows, classes)."""
        return self._each_block(X, lambda values: normalised(np.exp(self._log_weights(values).T)))

    def discriminants(self, X: Any) -> Array:
        """The rule's value for each class, before temperature and priors: (rows, classes)."""
        return self._each_block(X, lambda values: self._discriminants(values).T)

    def typicality(self, X: Any) -> Array:
        """A p-value for each row, of the hypothesis that it belongs to one of the classes.

        It ranks the distance to each class among those of that class's held-out members, and takes
        the largest p-value, so it does not rely on the classes being normal.
        """

        def pvalues(values: Array) -> Array:
            distances = nonconformity(self._populations.closeness(values), self._freedom)
            return self._conformal.pvalues(distances)

        return self._each_block(X, pvalues)

    def fits_no_class(self, X: Any, alpha: float = 0.01) -> Array:
        """Whether each row fits no class. At most about ``alpha`` of each class are flagged."""
        return self.typicality(X) <= fraction(alpha, "alpha")

    def _fit_table(self, rows: Individuals, labels: Array, shares: Array) -> None:
        self._prepare = partial(_recoded, rows.levels)
        grid = tuning.Grid(
            _choices(self.pooling, "pooling", tuning.POOLINGS, most=1),
            _choices(self.shrinkage, "shrinkage", tuning.SHRINKAGES, most=1),
            _choices(self.temperature, "temperature", [None])[0],
        )
        free = self.rule == "posterior" and self.pooling == self.shrinkage == "auto"
        stated, columns = self.counts != "auto", np.zeros(0, np.intp)
        if self.counts and (stated or free):
            columns = count_classes.count_columns(rows, stated)
        if not len(columns):
            self._fit_normal(rows, labels, shares, grid, may_skip=free)
            return
        shrinkages = count_classes.SHRINKAGES if self.shrinkage == "auto" else grid.shrinkages
        counted = count_classes.CountClasses.fit(
            rows, labels, columns, grid.poolings[0], shrinkages
        )
        if not stated:
            held = tuning.tuning_rows(labels)
            deviance = counted.closeness(rows.cells[held], labels[held]).deviance
            gains = self._fit_normal(rows, labels, shares, grid, may_skip=False)
            gains -= tuning.scored(deviance, 1, labels[held], shares)[0][0]
            errors = count_classes.evidence_needed(rows.cells[held][:, columns])
            if not tuning.significant(gains, errors):
                return
        self._populations, self._standardise = counted, np.asarray
        self._freedom, self.counts_ = counted.standardise.width, True
        self.pooling_, self.shrinkage_ = float(grid.poolings[0]), counted.shrinkage
        self.temperature_ = float(grid.temperature or 1)
        self.notes_ = (
            f"Each row is taken as counts in {len(columns):,} categories: its shares decide, "
            "not its total.",
        )

    def _fit_normal(
        self, rows: Individuals, labels: Array, shares: Array, grid: tuning.Grid, may_skip: bool
    ) -> Array:
        """Returns the Brier score of each row that was left out in choosing the settings."""
        self._standardise = standardise = Standardiser.of(rows)
        values, classes, used = standardise(rows.cells), len(shares), standardise.used
        self._freedom, self.notes_ = values.shape[1], ()
        if len(used) < rows.cells.shape[1]:
            unused = [name for column, name in enumerate(rows.labels) if column not in used]
            self.notes_ += (f"Set aside, as constant or as unique to each row: {listed(unused)}.",)
        if len(grid.poolings) > 1 and classes * min(values.shape) ** 3 > MOST_SEPARATE_WORK:
            grid, may_skip = grid._replace(poolings=grid.poolings[:1]), False
            self.notes_ += ("With so many columns and classes, the covariance is pooled.",)
        moments = fit_moments(values, labels, classes, separate=grid.poolings.min() < 1)
        if may_skip and tuning.linear_suffices(moments):
            choice = tuning.Choice(
                1.0, float(grid.shrinkages[0]), grid.temperature or 1.0, np.empty(0)
            )
        else:
            held, rule = tuning.tuning_rows(labels), rule_named(self.rule)
            choice = tuning.tuned(moments, values[held], labels[held], grid, rule, shares)
        self.pooling_, self.shrinkage_, self.temperature_, losses = choice
        self._populations = moments.populations(self.pooling_, np.array([self.shrinkage_]))
        return losses

    def _fit_families(self, rows: Individuals, labels: Array, held: Array) -> Array:
        """Returns the distances of the ``held`` rows to classes fitted without them."""
        from raostat.individuals.columns import Population
        from raostat.individuals.family_classes import FamilyClasses

        whole = Population.fit(rows, self.within, z_scores=False)
        cells = whole.cells(rows)
        self._prepare, self._standardise = whole.cells, np.asarray
        self._freedom = sum(len(part.vector) for part in whole.parts)
        self._populations = FamilyClasses.fit(whole, cells, labels)
        self.pooling_, self.shrinkage_, self.notes_ = 0.0, 0.0, whole.notes
        self.temperature_ = float(_choices(self.temperature, "temperature", [1])[0])
        distances = np.empty((len(self.classes_), len(held)))
        order = np.argsort(labels[held], kind="stable")  # so that no fold empties a class
        for start in range(min(FAMILY_FOLDS, len(held))):
            fold = held[places := order[start::FAMILY_FOLDS]]
            rest = FamilyClasses.fit(whole, np.delete(cells, fold, 0), np.delete(labels, fold))
            distances[:, places] = nonconformity(rest.closeness(cells[fold]), self._freedom)
        return distances

    def _discriminants(self, values: Array) -> Array:
        return rule_named(self.rule)(self._populations.closeness(values))[0]

    def _log_weights(self, values: Array) -> Array:
        classes = self._populations
        linear = isinstance(classes, NormalClasses) and classes.pooled
        found = classes.linear_deviance(values) if linear else None
        if found is None or np.isnan(found[0]).any():  # a value is missing
            found = self._discriminants(values)
        return log_weights(found, self.temperature_, self.priors_)

    def _each_block(self, X: Any, summary: Callable[[Array], Array]) -> Array:
        rows = self._read(X)
        cells = self._prepare(rows)
        blocks = row_blocks(len(cells), min(self._freedom + len(self.classes_), 1024), 2**17)
        return np.concatenate(map_threads(lambda b: summary(self._standardise(cells[b])), blocks))


def _recoded(levels: Levels, rows: Individuals) -> Array:
    return rows.recoded(levels).cells


def _coded_labels(y: Any, rows: int) -> tuple[Array, Array]:
    import pandas

    if y is None:
        raise InputError("The classifier requires y to be passed, but the target y is None.")
    if not (type(y) is np.ndarray and y.ndim == 1):
        with input_errors():
            y = column_or_1d(as_array(y, "y") if np.ma.is_masked(y) else y, warn=True)
    if len(y) != rows:
        raise InputError(f"There are {rows:,} rows in X, but {len(y):,} labels in y.")
    labels, classes = pandas.factorize(y, sort=True)
    if labels.min() < 0:
        raise InputError(f"In y, the label of row {labels.argmin()} is missing.")
    if classes.dtype.kind == "f" and np.isinf(classes).any():
        raise InputError("In y, a label is infinite.")
    if classes.dtype.kind not in "iubU":
        with input_errors():
            # Repeated, or scikit-learn warns that labels which all differ may be measurements.
            check_classification_targets(np.tile(classes, 3))
    return classes.astype(y.dtype), labels


def _choices(given: Any, name: str, automatic: Any, most: float = np.inf) -> Array:
    """The values to try. Shares may be 0, but a setting with no upper limit must be positive."""
    if isinstance(given, str) and given == "auto":
        return np.asarray(automatic)
    if not isinstance(given, Real) or not 0 <= float(given) <= most or (given == 0 and most > 1):
        wanted = "a number from 0 to 1" if most == 1 else "a positive number"
        raise InputError(f'{name} must be "auto" or {wanted}, not {given!r}.')
    return np.array([float(given)])
