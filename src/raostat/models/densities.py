"""What ``within=None`` means for measurements."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from raostat.data.columns import as_columns, is_frame
from raostat.data.distributions import as_distributions
from raostat.data.kinds import holds_distributions
from raostat.data.labels import Labels, Numbered
from raostat.data.measurements import Measurements, as_measurements
from raostat.models.simplex import Simplex
from raostat.runtime.errors import InputError
from raostat.spaces.cells.edges import (
    check_variables,
    edges_of_distributions,
    edges_of_samples,
    normal_cdf,
)
from raostat.spaces.cells.grid import Cells
from raostat.spaces.rounding.matching import recorded_alike


@dataclass(eq=False)
class AnyDensity(Simplex):
    """Any distribution of the measured variables."""

    space: Cells
    default_statistic = "averaged-likelihood"


def for_distances(inputs: Sequence[Any]) -> AnyDensity:
    """The model on cells so fine that distances between distributions keep about six digits."""
    if not all(map(holds_distributions, inputs)):
        raise InputError(
            "Distances between raw samples would mostly be sampling noise: pass a manifold "
            "learnt from them as within=, or compare the fits of a family."
        )
    members = [own for data in inputs for own in as_distributions(data, "the input")[0]]
    if any(own.variables > 1 for own in members):
        raise InputError("Distances between distributions of several variables need a family.")
    levels = normal_cdf(np.linspace(-7, 7, max(20_000 // len(members), 100)))
    cuts = np.concatenate([own.quantiles(levels) for own in members])
    return AnyDensity(Cells((np.unique(cuts[np.isfinite(cuts)]),)))


def any_density(inputs: Sequence[Any]) -> AnyDensity:
    """The model on cells cut from the last distribution given, or else from all the samples.

    Neither choice looks at which sample holds which value, so tests keep their level.
    """
    for data in reversed(inputs):
        if holds_distributions(data):
            name = "the null" if data is inputs[-1] else "the distribution"
            edges = edges_of_distributions(as_distributions(data, name)[0])
            return AnyDensity(Cells(edges, names=_names(inputs[0], len(edges))))
    given = next(data for data in inputs if isinstance(data, Measurements))
    check_variables(given.variables, "the samples")
    tables: Sequence[Measurements] = [
        as_measurements(data, given.variables, "the other sample", given.names) for data in inputs
    ]
    if len(tables) == 2:
        tables = recorded_alike(*tables)
    samples = [sample for table in tables for sample in table.samples]
    # Each pair of rows may have a range of its own.
    pairs = min(map(len, tables))
    return AnyDensity(Cells(edges_of_samples(samples, fineness=min(pairs, 12)), names=given.names))


def _names(data: Any, variables: int) -> Labels:
    names = as_columns(data, "the sample").names if is_frame(data) else ()
    names = data.names if isinstance(data, Measurements) else names
    return names if len(names) == variables and not isinstance(names, Numbered) else ()
