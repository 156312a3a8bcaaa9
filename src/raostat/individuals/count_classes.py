"""Classes of rows that are counts of one whole, such as words in a text or taxa in a sample.

A row's total says how much was observed, not what, so only its shares count. Two discriminants
are averaged, each at its own temperature: the multinomial deviance, which is ruled by abundant
categories and suits sparse rows, and that of normal classes of centred log-ratios (Aitchison
1986), which weighs each direction against the variation among rows.
"""

from dataclasses import dataclass, replace

import numpy as np

from raostat.individuals import tuning
from raostat.individuals.closeness import Closeness, Fit
from raostat.individuals.individuals import Individuals
from raostat.individuals.normal_classes import NormalClasses, fit_moments
from raostat.individuals.standardise import Standardiser
from raostat.runtime.arrays import Array
from raostat.runtime.errors import InputError

# The share of a table's columns that must be counts. The others are covariates.
LEAST_COUNT_SHARE = 0.8
# Where this share of the columns reach one maximum, they are ratings, pixels or indicators.
BOUNDED_SHARE = 0.25
# So many columns of whole numbers are rarely anything but the categories of one whole.
MANY_CATEGORIES = 20
# Log-ratios are collinear, and there are often more of them than rows.
RATIO_SHRINKAGES = tuning.SHRINKAGES[2:]


def count_columns(rows: Individuals, stated: bool) -> Array:
    """The columns of whole numbers from 0; unless ``stated``, none if they are unlike counts."""
    columns = np.array([c for c in range(rows.cells.shape[1]) if c not in rows.levels], np.intp)
    least = 2 if stated else max(3, LEAST_COUNT_SHARE * rows.cells.shape[1])
    for cells in rows.cells[:8], rows.cells:  # a few rows dismiss most tables
        if len(columns) >= least:
            own = cells[:, columns]
            columns = columns[~((own < 0) | (own > np.floor(own))).any(axis=0)]
    if len(columns) >= least:
        highest = np.fmax.reduce(rows.cells[:, columns])
        at_bound = np.count_nonzero(highest == np.fmax.reduce(highest))
        if stated or at_bound < max(2, BOUNDED_SHARE * len(columns)):
            return columns
    if stated:
        raise InputError("Rows of counts need two or more columns of whole numbers from 0.")
    return columns[:0]


def evidence_needed(counts: Array) -> float:
    """Standard errors of the Brier score by which reading rows as counts must beat taking them
    as they are. It is negative where the table looks like counts, which then stands unless it is
    clearly worse."""
    if counts.shape[1] >= MANY_CATEGORIES:
        return -3
    # Counts rise and fall together with their total, as unrelated whole numbers do not.
    with np.errstate(all="ignore"):
        correlations = np.corrcoef(np.log1p(np.nan_to_num(counts)).T)
    return -1 if np.median(correlations[np.triu_indices(counts.shape[1], 1)]) > 0.3 else 3


def fit_counts(
    rows: Individuals,
    labels: Array,
    held: Array,
    columns: Array,
    pooling: float | None,
    shrinkage: float | None,
    temperature: float | None,
) -> Fit:
    """By default pooled, at the shrinkage that suits the ``held`` rows when each is left out."""
    pooling = 1.0 if pooling is None else pooling
    shrinkages = RATIO_SHRINKAGES if shrinkage is None else np.array([shrinkage])
    counts = np.nan_to_num(rows.cells[:, columns])
    total = max(float(np.median(counts.sum(axis=1))), 1)
    sums = np.array([counts[labels == own].sum(axis=0) for own in range(labels.max() + 1)]) + 1
    ratios = _log_ratios(rows.cells, columns, total)
    standardise = Standardiser.of(replace(rows, cells=ratios))
    # Log-ratios have one unit already; a rare category's small range must not magnify it.
    if (shared := np.isin(standardise.numeric, columns)).any():
        standardise.ranges[shared] = standardise.ranges[shared].mean()
    values = standardise(ratios)
    normal = fit_moments(values, labels, pooling < 1).populations(pooling, shrinkages)
    counts, labels = counts[held], labels[held]
    ratio = _predictive(normal.closeness(values[held], labels), normal.counts, labels)
    ratio *= _reliability(counts, total)
    # As in Platt's scaling, or rows that all fall right would ask for certainty.
    shares, smoothing = normal.counts / len(values), 2 / (len(labels) + 2)
    (setting, first), (_, second) = (
        tuning.tuned(own, labels, shares, None, cautious=False, smoothing=smoothing)
        for own in (ratio, _multinomial_deviance(counts, sums, total, labels))
    )
    normal = replace(normal, shrinkages=shrinkages[[setting]], units=standardise)
    closeness = _CountClasses(columns, total, sums, normal, (first, second)).closeness
    notes = (
        f"Each row is taken as counts in {len(columns):,} categories: its shares decide, "
        "not its total.",
    )
    chosen = pooling, shrinkages[setting], temperature or 1, notes
    return Fit(closeness, values.shape[1], held, closeness(rows.cells[held], labels), *chosen, True)


@dataclass(frozen=True, eq=False)
class _CountClasses:
    """Fitted classes.

    Attributes:
        columns: Those that hold counts.
        total: The median total of a training row.
        sums: Each class's counts, plus 1 (Laplace's rule), shape (classes, categories).
        temperatures: Of the log-ratios' deviance and of the multinomial one.
    """

    columns: Array
    total: float
    sums: Array
    normal: NormalClasses
    temperatures: tuple[float, float]

    def closeness(self, cells: Array, labels: Array | None = None) -> Closeness:
        """Of new rows, or with ``labels`` of training rows, each left out in turn."""
        counts = np.nan_to_num(cells[:, self.columns])
        if counts.min(initial=0) < 0:
            raise InputError(f"The classes are of rows of counts, but X holds {counts.min():g}.")
        found = self.normal.closeness(_log_ratios(cells, self.columns, self.total), labels)
        first = _predictive(found, self.normal.counts, labels) / self.temperatures[0]
        first *= _reliability(counts, self.total)
        second = _multinomial_deviance(counts, self.sums, self.total, labels) / self.temperatures[1]
        return found._replace(deviance=(first + second) / 2)


def _log_ratios(cells: Array, columns: Array, total: float) -> Array:
    """Half a count is added at the typical total, so that rows in proportion come out alike."""
    counts, ratios = cells[:, columns], cells.copy()
    logs = np.log(counts / np.maximum(np.nansum(counts, axis=1), 1)[:, None] + 0.5 / total)
    seen = np.maximum((logs == logs).sum(axis=1), 1)
    ratios[:, columns] = logs - (np.nansum(logs, axis=1) / seen)[:, None]
    return ratios


def _predictive(found: Closeness, sizes: Array, labels: Array | None) -> Array:
    """The deviance, less what the error of a class's mean adds: much, for a rare class."""
    others = sizes[:, None] - (0 if labels is None else np.arange(len(sizes))[:, None] == labels)
    return found.deviance - found.distance / (others + 1)


def _reliability(counts: Array, total: float) -> Array:
    """A row's weight of evidence: 0 if empty, 1 at the typical total, and at most 2.

    Rows of one class differ by more than sampling, so evidence levels off as under a
    Dirichlet-multinomial law.
    """
    totals = counts.sum(axis=1)
    return 2 * totals / (totals + total)


def _multinomial_deviance(counts: Array, sums: Array, total: float, labels: Array | None) -> Array:
    """Shape (1, classes, rows), with each row's total scaled to its weight of evidence."""
    totals = counts.sum(axis=1)
    likelihood = np.log(sums / sums.sum(axis=1, keepdims=True)) @ counts.T
    if labels is not None:
        rest = sums[labels] - counts
        logs = np.log(rest / rest.sum(axis=1, keepdims=True))
        likelihood[labels, np.arange(len(labels))] = np.einsum("rk,rk->r", counts, logs)
    return -2 * likelihood[None] * (total * _reliability(counts, total) / np.maximum(totals, 1))
