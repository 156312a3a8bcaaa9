"""``raostat distance``."""

from typing import Any

import click

import raostat as rs
from raostat.cli import options
from raostat.cli.output import Flags, check_targets, emit, say
from raostat.runtime.errors import InputError

MOST_MATRIX_ROWS = 10_000  # the matrix takes 0.8 GB of memory, and 1.9 GB as text


@click.command(short_help="The matrix of distances between a table's rows.")
@click.argument("table")
@click.option(
    "--metric",
    type=click.Choice(["information", "hellinger", "score"]),
    default="information",
    help="Between distributions [default: information]; or score, between individuals.",
)
@click.option("--correlated", is_flag=True, help="With score: one multivariate normal family.")
@options.models
@options.output
@options.tables
@options.recipe
def distance(**flags: Any) -> None:
    """Distances between the rows of TABLE.

    Rows are counts or probabilities; a family's parameters, with --model; or, with --metric
    score, individuals with mixed columns.

    \b
    Examples:
      raostat distance sites.csv -o distances.csv
      raostat distance fits.csv --model gamma
      raostat distance penguins.csv --metric score --drop species
    """
    from raostat.display import matrices

    check_targets(flags)
    names, matrix = _matrix(flags)
    names = list(map(str, range(len(matrix)) if names is None else names))
    emit(
        flags,
        table=lambda: matrices.aligned_lines(names, matrix),
        csv=lambda: matrices.csv_lines(names, matrix),
        json=lambda: matrices.json_pieces({"metric": flags["metric"], "rows": names}, matrix),
    )


def _matrix(flags: Flags) -> tuple[Any, Any]:
    from raostat.cli.inputs import family_named, file_options, read_inputs

    family = family_named(flags["model"]) if flags["model"] in options.FAMILIES else None
    if flags["metric"] != "score" and (flags["correlated"] or not family):
        if flags["correlated"]:
            raise InputError("--correlated goes with --metric score.")
        inputs = read_inputs(flags, "table")
        table = _few_enough(inputs.given["table"])
        return table.rows, rs.pairwise_distances(table, within=inputs.model, metric=flags["metric"])
    if flags["reference"] or flags["manifold"] or (flags["model"] and not family):
        raise InputError("The score distance is within a family, not a model of counts.")
    frame, notes = rs.read_records(flags["table"], rows=flags["rows"], **file_options(flags))
    say(*notes)
    _few_enough(frame)
    if flags["metric"] != "score":
        return frame.index, rs.pairwise_distances(frame, within=family, metric=flags["metric"])
    from raostat.individuals.columns import Population
    from raostat.individuals.individuals import read_individuals

    within = rs.families.MultivariateNormal() if flags["correlated"] else family
    say(*Population.fit(read_individuals(frame, flags["table"]), within).notes)
    return frame.index, rs.pairwise_score_distances(frame, within=within)


def _few_enough(table: Any) -> Any:
    if len(table) > MOST_MATRIX_ROWS:
        raise InputError(
            f"There are {len(table):,} rows, and the command writes distances for at most "
            f"{MOST_MATRIX_ROWS:,}. Choose rows with --where, or use the library."
        )
    return table
