"""Discriminant analysis by score distance (Miñarro & Oller, section 4.3)."""

from collections.abc import Callable
from functools import partial
from numbers import Real
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d

from raostat.data.columns import as_array
from raostat.individuals.closeness import checked_priors, log_weights, rule_named
from raostat.individuals.conventions import TableEstimator, input_errors
from raostat.individuals.individuals import Individuals
from raostat.individuals.table_classes import Settings, fit_table
from raostat.individuals.typicality import conformal_pvalues, usual_distances
from raostat.runtime.arrays import Array, normalised, row_blocks
from raostat.runtime.errors import InputError
from raostat.runtime.limits import fraction
from raostat.runtime.parallel import map_threads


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

    _cells: Callable[[Individuals], Array]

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
        if self.counts not in (True, False, "auto"):
            raise InputError(f'counts must be True, False or "auto", not {self.counts!r}.')
        if self.counts is True and self.within is not None:
            raise InputError("Rows of counts have their own model: leave out within=.")
        rows = self._read(X, fitting=True)
        self.classes_, labels = _coded_labels(y, len(rows.cells))
        classes, posterior = self.classes_.tolist(), self.rule == "posterior"
        shares = normalised(np.bincount(labels) if posterior else np.ones(len(classes)))
        self.priors_ = shares if self.priors is None else checked_priors(self.priors, classes)
        settings = Settings(
            rule_named(self.rule),
            shares,
            _setting(self.pooling, "pooling", most=1),
            _setting(self.shrinkage, "shrinkage", most=1),
            _setting(self.temperature, "temperature"),
        )
        if self.within is None:
            free = posterior and self.pooling == self.shrinkage == self.counts == "auto"
            counts = None if free else self.counts not in (False, "auto")
            self._cells = partial(Individuals.recoded, levels=rows.levels)
            fit = fit_table(rows, labels, settings, counts)
        else:  # the families take long to import
            from raostat.individuals.columns import Population
            from raostat.individuals.family_classes import fit_families

            whole = Population.fit(rows, self.within, z_scores=False)
            self._cells = whole.cells
            fit = fit_families(whole, whole.cells(rows), labels, settings.temperature or 1)
        self._fit, self._usual = fit, usual_distances(fit.left_out, labels[fit.held], fit.freedom)
        self.pooling_, self.shrinkage_ = float(fit.pooling), float(fit.shrinkage)
        self.temperature_, self.counts_, self.notes_ = float(fit.temperature), fit.counts, fit.notes
        return self

    def predict(self, X: Any) -> Array:
        """The class of each row, shape (rows,)."""
        best = self._each_block(X, lambda cells: self._log_weights(cells).argmax(axis=0))
        return self.classes_[best]

    def predict_proba(self, X: Any) -> Array:
        """Class probabilities, shape (rows, classes)."""
        return self._each_block(X, lambda cells: normalised(np.exp(self._log_weights(cells).T)))

    def discriminants(self, X: Any) -> Array:
        """The rule's value for each class, before temperature and priors: (rows, classes)."""
        return self._each_block(X, lambda cells: self._discriminants(cells).T)

    def typicality(self, X: Any) -> Array:
        """A p-value for each row, of the hypothesis that it belongs to one of the classes.

        It ranks the distance to each class among those of that class's held-out members, and takes
        the largest p-value, so it does not rely on the classes being normal.
        """
        return self._each_block(X, self._typicality)

    def fits_no_class(self, X: Any, alpha: float = 0.01) -> Array:
        """Whether each row fits no class. At most about ``alpha`` of each class are flagged."""
        return self.typicality(X) <= fraction(alpha, "alpha")

    def _typicality(self, cells: Array) -> Array:
        return conformal_pvalues(self._fit.closeness(cells), self._usual, self._fit.freedom)

    def _discriminants(self, cells: Array) -> Array:
        return rule_named(self.rule)(self._fit.closeness(cells))[0]

    def _log_weights(self, cells: Array) -> Array:
        found = self._fit.linear(cells) if self._fit.linear else None
        if found is None or np.isnan(found[0]).any():  # a value is missing
            found = self._discriminants(cells)
        return log_weights(found, self.temperature_, self.priors_)

    def _each_block(self, X: Any, summary: Callable[[Array], Array]) -> Array:
        rows = self._read(X)
        cells = self._cells(rows)
        blocks = row_blocks(len(cells), min(self._fit.freedom + len(self.classes_), 1024), 2**17)
        return np.concatenate(map_threads(summary, (cells[block] for block in blocks)))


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


def _setting(given: Any, name: str, most: float = np.inf) -> float | None:
    """None for "auto". Shares may be 0, but a setting with no upper limit must be positive."""
    if isinstance(given, str) and given == "auto":
        return None
    if not isinstance(given, Real) or not 0 <= float(given) <= most or (given == 0 and most > 1):
        wanted = "a number from 0 to 1" if most == 1 else "a positive number"
        raise InputError(f'{name} must be "auto" or {wanted}, not {given!r}.')
    return float(given)
