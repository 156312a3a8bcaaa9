"""``raostat changes``."""

import raostat as rs
from raostat.cli.flags import Flags
from raostat.cli.inputs import read_inputs
from raostat.cli.monitor import show_timeline


def run(flags: Flags) -> None:
    """Date the changes."""
    series = read_inputs(flags, "samples").given["samples"]
    found = rs.change_points(series, alpha=flags["alpha"], rng=flags["seed"])
    show_timeline(found, flags | {"seed": found.seed}, alpha=found.alpha, seed=found.seed)
