"""The distances of classical PERMANOVA."""

from collections.abc import Callable
from typing import Any

import numpy as np

from raostat.data.columns import index_labels
from raostat.data.labels import Labels, as_labels, positions
from raostat.data.measurements import Measurements
from raostat.data.tables import Table
from raostat.geometry.pairwise import pairwise
from raostat.runtime.arrays import Array, normalised
from raostat.runtime.errors import InputError

MATRIX_NAME = "the matrix of distances"
ASYMMETRY = 1e-6  # of the largest distance: what a matrix saved as text may have


def _log_ratios(values: Array) -> Array:
    # Shares have no count to add 1 to, so their least positive value stands for one observation.
    whole = np.array_equal(values, np.rint(values))
    logs = np.log(values + (1 if whole else 0 if values.all() else values[values > 0].min()))
    return logs - logs.mean(axis=1, keepdims=True)


def _chi_squared(values: Array) -> Array:
    masses = normalised(values.sum(axis=0))
    return normalised(values)[:, masses > 0] / np.sqrt(masses[masses > 0])


def _jaccard(values: Array) -> Array:
    present = (values > 0).astype(np.float32)  # whose sums of ones are exact
    richness = present.sum(axis=1, dtype=float)

    def fill(rows: slice, out: Array) -> None:
        out[:] = present[rows] @ present.T
        out[:] = 1 - out / (richness[rows, None] + richness - out)

    return pairwise(len(values), len(values), fill)


def _bray_curtis(values: Array) -> Array:
    from raostat.statistics.groups.overlap import bray_curtis

    return bray_curtis(normalised(values))


# Distances that are Euclidean between these features, and so need no matrix of pairs.
FEATURES: dict[str, Callable[[Array], Array]] = {
    "hellinger": lambda values: np.sqrt(normalised(values)),
    "aitchison": _log_ratios,
    "chi-squared": _chi_squared,
    "euclidean": lambda values: values.astype(float),
}
MATRICES: dict[str, Callable[[Array], Array]] = {"bray-curtis": _bray_curtis, "jaccard": _jaccard}
DISTANCES = (*MATRICES, *FEATURES, "information")


def histograms(samples: Measurements) -> Table:
    """Counts between the pooled quantiles, in as many cells as the root of a sample's size."""
    pooled = np.concatenate(samples.samples).reshape(-1, samples.variables)
    bins = max(2, round(np.median(samples.sizes) ** (0.5 / samples.variables)))
    cells = np.repeat(np.arange(len(samples)), samples.sizes)
    for values in pooled.T:
        cells = cells * bins + np.searchsorted(
            np.quantile(values, np.arange(1, bins) / bins), values
        )
    counts = np.bincount(cells, minlength=len(samples) * bins**samples.variables)
    return Table(counts.reshape(len(samples), -1))


def as_distances(data: Any) -> tuple[Array, Labels | None]:
    """A square matrix, and its rows' names, from a matrix, a frame or SciPy's condensed form."""
    names = as_labels(data.ids) if hasattr(data, "ids") else None
    if isinstance(data, Table):
        names = data.rows
        if names and data.columns and sorted(names) == sorted(data.columns):
            data = np.asarray(data)[:, positions(names, data.columns)]
    elif hasattr(data, "iloc") and data.ndim == 2:
        names = index_labels(data.index)
        if set(data.index) == set(data.columns) and data.index.is_unique:
            data = data[data.index]
    try:
        matrix = np.asarray(data.data if hasattr(data, "ids") else data, dtype=float)
        if matrix.ndim == 1:
            from scipy.spatial.distance import squareform

            matrix = squareform(matrix)
    except (TypeError, ValueError):
        raise InputError("distance= takes a name, or a square matrix of numbers.") from None
    if matrix.ndim != 2 or len(matrix) != matrix.shape[1]:
        raise InputError(f"Expected {MATRIX_NAME} to be square, not of shape {matrix.shape}.")

    def refuse(faulty: Array, fault: str) -> None:
        if faulty.any():
            row, column = (names[at] if names else int(at) for at in np.argwhere(faulty)[0])
            raise InputError(f"In {MATRIX_NAME}, that from row {row!r} to row {column!r} {fault}.")

    refuse(~((matrix >= 0) & (matrix < np.inf)), "is missing, infinite or negative")
    slack = ASYMMETRY * matrix.max()
    refuse(np.diag(matrix.diagonal() > slack), "is not 0, so it may hold similarities")
    refuse(np.abs(matrix - matrix.T) > slack, "differs from the distance back")
    return matrix, names
