"""The default classes: normal over all of a table's columns, unless its rows are counts."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from raostat.individuals import count_classes, tuning
from raostat.individuals.closeness import Fit, Rule
from raostat.individuals.individuals import Individuals
from raostat.individuals.normal_classes import NormalClasses, fit_moments
from raostat.individuals.standardise import Standardiser
from raostat.individuals.typicality import CALIBRATION_ROWS
from raostat.runtime.arrays import TINY, Array
from raostat.runtime.errors import listed

# Classes times rank cubed. Past it, choosing among separate covariances would take many seconds.
MOST_SEPARATE_WORK = 1e9
# With so many rows in every class for each column, covariances need no shrinkage.
AMPLE_ROWS_PER_COLUMN = 10
FEW_ROWS_PER_COLUMN = 2  # with more, too few of a row's values are extremes to matter


class Settings(NamedTuple):
    """Those that are None are to be chosen. ``shares`` are the priors to choose them by."""

    rule: Rule
    shares: Array
    pooling: float | None
    shrinkage: float | None
    temperature: float | None


def fit_table(rows: Individuals, labels: Array, settings: Settings, counts: bool | None) -> Fit:
    """Whether the rows are ``counts`` is decided from the table, if that is None."""
    held = tuning.tuning_rows(labels)
    columns = held[:0] if counts is False else count_classes.count_columns(rows, bool(counts))
    if not len(columns):
        fit = _fit_normal(rows, labels, held, settings)
    else:
        fit = count_classes.fit_counts(rows, labels, held, columns, *settings[2:])
    if len(columns) and counts is None:
        normal = _fit_normal(rows, labels, held, settings)
        plain, counted = (
            tuning.scored(own.left_out.deviance, own.temperature, labels[held], settings.shares)[0]
            for own in (normal, fit)
        )
        needed = count_classes.evidence_needed(rows.cells[held][:, columns])
        fit = fit if tuning.significant(plain - counted, needed) else normal
    if len(labels) <= tuning.TUNING_ROWS:
        return fit
    # Tuning took the classes in proportion, but p-values need enough members of each.
    held = tuning.held_out(labels, CALIBRATION_ROWS)
    return fit._replace(held=held, left_out=fit.closeness(rows.cells[held], labels[held]))


def _fit_normal(rows: Individuals, labels: Array, held: Array, settings: Settings) -> Fit:
    standardise = Standardiser.of(rows)
    values, classes, notes = standardise(rows.cells), len(settings.shares), []
    used = {*standardise.numeric.tolist(), *standardise.indicators}
    if len(used) < rows.cells.shape[1]:
        unused = [name for column, name in enumerate(rows.labels) if column not in used]
        notes.append(f"Set aside, as constant or as unique to each row: {listed(unused)}.")
    poolings = tuning.POOLINGS if settings.pooling is None else (settings.pooling,)
    if len(poolings) > 1 and classes * min(values.shape) ** 3 > MOST_SEPARATE_WORK:
        poolings = poolings[:1]
        notes.append("With so many columns and classes, the covariance is pooled.")
    moments = fit_moments(values, labels, separate=min(poolings) < 1)
    rank = moments.means.shape[1]
    shrinkages = tuning.SHRINKAGES if settings.shrinkage is None else np.array([settings.shrinkage])
    ample = len(poolings) > 1 and moments.counts.min() >= AMPLE_ROWS_PER_COLUMN * rank
    shrinkages = shrinkages[:1] if ample else shrinkages
    tried = [moments.populations(pooling, shrinkages) for pooling in poolings]
    if ample and _akaike(tried[0]) <= _akaike(tried[1]):
        del tried[1]
    left, labels = values.take(held, axis=0), labels[held]
    found = [own.closeness(left, labels) for own in tried]
    setting, temperature = tuning.tuned(
        np.concatenate(list(map(settings.rule, found))),
        labels,
        settings.shares,
        settings.temperature,
        # With under two rows for each column, the default is all but undefined, and has no claim.
        cautious=len(values) >= 2 * rank,
    )
    at, shrunk = divmod(setting, len(shrinkages))
    best = replace(tried[at], shrinkages=shrinkages[[shrunk]], units=standardise)
    chosen = best.pooling, best.shrinkages[0], temperature, tuple(notes)
    linear = best.linear_deviance if best.pooling == 1 else None
    left_out = found[at].at(shrunk)
    if len(values) < FEW_ROWS_PER_COLUMN * values.shape[1]:
        stretch = _unseen_stretch(values, len(standardise.numeric))[held]
        left_out = left_out._replace(distance=left_out.distance * stretch)
    return Fit(best.closeness, values.shape[1], held, left_out, *chosen, linear=linear)


def _unseen_stretch(values: Array, numeric: int) -> Array:
    """How much further out each row would lie, had it not set some of the columns' ranges."""
    ordered = np.sort(numbers := values[:, :numeric], axis=0)  # with the missing last
    last = np.count_nonzero(ordered == ordered, axis=0) - 1
    places = np.array([0 * last, 0 * last + 1, last - 1, last])
    low, above, below, high = np.take_along_axis(ordered, places, axis=0)
    ranges = np.where(numbers == high, below - low, np.where(numbers == low, high - above, 1))
    gains = np.where(ranges > 0, ranges, 1) ** -2.0 - 1
    own = np.nan_to_num((values - np.nanmean(values, axis=0)) ** 2)
    # A narrower range widens the other rows too, which set the scale.
    theirs = own.sum(axis=0) - own
    row, rest = (1 + np.vecdot(x[:, :numeric], gains) / (x.sum(1) + TINY) for x in (own, theirs))
    return row / rest


def _akaike(normal: NormalClasses) -> float:
    """Akaike's criterion, less the terms that pooling does not change."""
    covariances, _, rank = normal.variances.shape
    volumes = np.log(normal.variances[:, 0]).sum(axis=1)
    return (normal.counts * volumes).sum() + covariances * rank * (rank + 1)
