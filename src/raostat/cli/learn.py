"""``raostat learn``."""

from typing import Any

import click

from raostat.cli import options
from raostat.cli.output import check_targets, emit_columns, say
from raostat.runtime.files import STANDARD_OUTPUT
from raostat.runtime.lines import as_text


@click.command(short_help="Learn a reference table's family, and save it.")
@click.argument("reference")
@click.option("--output", "-o", metavar="FILE", help="Save the manifold there, for --manifold.")
@click.option(
    "--format",
    type=click.Choice(["table", "json", "csv"]),
    help="A summary [default], or each row's position on the map.",
)
@options.recipe
@options.tables
def learn(**flags: Any) -> None:
    """Learn the family behind the rows of REFERENCE.

    \b
    Examples:
      raostat learn past.csv -o past.npz
      raostat learn past.csv --dim 2 --neighbors 10 --centroid 3 --format csv
    """
    from raostat.cli.inputs import read_inputs

    check_targets(flags)
    manifold = read_inputs(flags).model
    say(*manifold.map.notes)
    if flags["output"]:
        manifold.save(flags["output"])
        if flags["output"] == STANDARD_OUTPUT:
            return
        say(f"Saved {flags['output']}.")
    names = manifold.reference.rows or range(len(manifold.reference))
    axes = {f"z{axis}": own for axis, own in enumerate(manifold.embedding.T.tolist(), 1)}
    emit_columns(
        flags | {"output": None},
        {"row": list(map(str, names)), **axes},
        table=as_text(line for line in manifold.summary() if line[0] != "Note"),
        dim=manifold.dim,
        stress=manifold.stress,
        graph=str(manifold.graph),
        placement=str(manifold.placement),
        notes=manifold.notes,
    )
