"""``raostat learn``."""

from raostat.cli.flags import Flags
from raostat.cli.inputs import read_inputs
from raostat.cli.output import emit_columns, note, say
from raostat.runtime.files import STANDARD_OUTPUT
from raostat.runtime.lines import as_text


def run(flags: Flags) -> None:
    """Save the manifold, and show its summary or its map."""
    manifold = read_inputs(flags).model
    note(*manifold.map.notes, *manifold.notes)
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
    )
