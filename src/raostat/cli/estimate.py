"""``raostat estimate``."""

import numpy as np

import raostat as rs
from raostat.cli.flags import Flags
from raostat.cli.inputs import read_inputs
from raostat.cli.output import emit_columns


def run(flags: Flags) -> None:
    """Show each sample's weights, with their intervals."""
    given = read_inputs(flags | {"null": "mixture"}, "samples", "null").given
    fit = rs.estimate(given["samples"], within=given["null"], method="likelihood")
    frame = fit.to_frame(flags["confidence"]).reset_index()
    frame["misfit"] = np.repeat(fit.misfit, len(given["null"].names))
    emit_columns(flags, frame.to_dict("list"), confidence=flags["confidence"])
