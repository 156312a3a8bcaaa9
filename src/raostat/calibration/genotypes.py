"""Exact tests of many samples of two alleles, which are too quick to take a group at a time."""

import numpy as np

from raostat.calibration.base import Tails
from raostat.runtime.arrays import TINY, Array, row_blocks
from raostat.runtime.parallel import map_threads


def exact_two_alleles(genotypes: Array) -> Tails:
    """What `Exact` gives for outcomes ordered by their probability, for shape (samples, 3)."""
    from raostat.laws.pairing_kernels import two_allele_tails

    batch, values = np.require(genotypes, np.int64, ["C", "W"]), np.empty(len(genotypes))
    tails = Tails.unfilled(values, values)
    map_threads(
        lambda rows: two_allele_tails(batch[rows], values[rows], tails.pvalue[rows]),
        row_blocks(len(batch), 1, 2**17),
    )
    values *= -2
    tails.pvalue.clip(TINY, 1, out=tails.pvalue)
    tails.method.fill("exact")
    return tails
