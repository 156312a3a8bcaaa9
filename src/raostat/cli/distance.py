"""``raostat distance``."""

from typing import Any

import raostat as rs
from raostat.cli.files import file_options
from raostat.cli.flags import Flags
from raostat.cli.inputs import read_inputs
from raostat.cli.named import family_named
from raostat.cli.options import FAMILIES
from raostat.cli.output import emit, note
from raostat.display import matrices
from raostat.runtime.errors import InputError

MOST_MATRIX_ROWS = 10_000  # the matrix takes 0.8 GB of memory, and 1.9 GB as text


def run(flags: Flags) -> None:
    """Write the matrix."""
    names, matrix = _matrix(flags)
    names = list(map(str, range(len(matrix)) if names is None else names))
    emit(
        flags,
        table=lambda: matrices.aligned_lines(names, matrix),
        csv=lambda: matrices.csv_lines(names, matrix),
        json=lambda: matrices.json_pieces({"metric": flags["metric"], "rows": names}, matrix),
    )


def _matrix(flags: Flags) -> tuple[Any, Any]:
    family = family_named(flags["model"]) if flags["model"] in FAMILIES else None
    if flags["metric"] != "score" and flags["correlated"]:
        raise InputError("--correlated goes with --metric score.")
    if flags["metric"] != "score" and not family:
        inputs = read_inputs(flags, "table")
        table = _few_enough(inputs.given["table"])
        return table.rows, rs.pairwise_distances(table, within=inputs.model, metric=flags["metric"])
    if flags["reference"] or flags["manifold"] or (flags["model"] and not family):
        raise InputError("The score distance is within a family, not a model of counts.")
    frame, notes = rs.read_records(
        flags["table"], rows=flags["rows"], **file_options(flags, "table")
    )
    note(*notes)
    _few_enough(frame)
    if flags["metric"] != "score":
        return frame.index, rs.pairwise_distances(frame, within=family, metric=flags["metric"])
    from raostat.individuals.columns import Population
    from raostat.individuals.individuals import read_individuals

    within = rs.families.MultivariateNormal() if flags["correlated"] else family
    note(*Population.fit(read_individuals(frame, flags["table"]), within).notes)
    return frame.index, rs.pairwise_score_distances(frame, within=within)


def _few_enough(table: Any) -> Any:
    if len(table) > MOST_MATRIX_ROWS:
        raise InputError(
            f"There are {len(table):,} rows, and the command writes distances for at most "
            f"{MOST_MATRIX_ROWS:,}. Choose rows with --where, or use the library."
        )
    return table
