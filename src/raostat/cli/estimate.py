"""``raostat estimate``."""

from typing import Any

import click

import raostat as rs
from raostat.cli import options
from raostat.cli.output import check_targets, emit_columns


@click.command(short_help="The weights of known profiles in each sample, with intervals.")
@click.argument("samples")
@click.option("--profiles", metavar="FILE", required=True, help="The rows that are mixed.")
@click.option("--mix", metavar="NAMES", help="The profiles to use. [default: all]")
@click.option(
    "--confidence", type=float, default=0.95, metavar="LEVEL", help="Of intervals. [default: 0.95]"
)
@options.output
@options.tables
def estimate(**flags: Any) -> None:
    """Fit each row of SAMPLES as a mixture of profiles, by maximum likelihood.

    A sample's misfit is its Hellinger distance from that mixture.

    \b
    Example:
      raostat estimate tumours.txt --profiles cosmic.txt --mix SBS1,SBS3,SBS5 -o weights.csv
    """
    import numpy as np

    from raostat.cli.inputs import read_inputs

    check_targets(flags)
    given = read_inputs(flags | {"null": "mixture"}, "samples", "null").given
    fit = rs.estimate(given["samples"], within=given["null"], method="likelihood")
    frame = fit.to_frame(flags["confidence"]).reset_index()
    frame["misfit"] = np.repeat(fit.misfit, len(given["null"].names))
    emit_columns(flags, frame.to_dict("list"), confidence=flags["confidence"])
