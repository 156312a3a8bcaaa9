"""A reference of distributions or raw samples, as a table over cells."""

from typing import Any

import numpy as np

from raostat.data.distributions import as_distributions
from raostat.data.kinds import entries, holds_distributions
from raostat.data.measurements import Measurements
from raostat.data.tables import Table
from raostat.spaces.cells.edges import check_variables, edges_of_distributions, edges_of_samples
from raostat.spaces.cells.grid import Cells

NAME = "the reference"


def tabulate(reference: Any) -> tuple[Cells, Table]:
    """Cells chosen from the reference, and its probabilities or counts over them."""
    if holds_distributions(reference):
        cells = Cells(edges_of_distributions(as_distributions(reference, NAME)[0], reference=True))
        table = cells.distributions(**{NAME: reference})[0]
    else:
        raw = reference if isinstance(reference, Measurements) else _by_shape(reference)
        check_variables(raw.variables, NAME)
        cells = Cells(edges_of_samples(raw.samples, reference=True), names=raw.names)
        table = cells.samples(raw, NAME)
    return cells.knowing(table), table


def _by_shape(reference: Any) -> Measurements:
    first = np.asarray(
        reference[0] if hasattr(reference, "ndim") else next(iter(entries(reference)))
    )
    variables = first.shape[1] if first.ndim == 2 else 1
    check_variables(variables, NAME)
    note = "The reference was read as raw samples of measurements, as its shape is not a table's."
    return Measurements(reference, variables, name=NAME, notes=(note,))
