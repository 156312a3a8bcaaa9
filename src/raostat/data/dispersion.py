"""Whether lines that were summed into one sample could be draws from one distribution."""

import numpy as np

from raostat.runtime.arrays import Array

# Standard deviations above its mean at which Pearson's statistic shows more than counting noise.
OVERDISPERSED = 3.5


def is_overdispersed(sums: Array, lines: Array, categories: Array, counts: Array) -> bool:
    """Whether the lines of each sum differ beyond counting noise, by Pearson's statistic.

    The arguments list positive cells: the codes of each one's sum, line and category, and its
    count. Categories too rare to expect once in a line are left out, as they would only add noise.
    """
    lines = np.unique(sums * (lines.max(initial=0) + 1) + lines, return_inverse=True)[1]
    width = categories.max(initial=0) + 1
    cells, merged = np.unique(lines * width + categories, return_inverse=True)
    counts, line_totals = np.bincount(merged, counts), np.bincount(lines, counts)
    owners = np.zeros(len(line_totals), np.intp)
    owners[lines] = sums
    lines, categories = np.divmod(cells, width)
    pools, pool_of = np.unique(owners[lines] * width + categories, return_inverse=True)
    pooled, owner = np.bincount(pool_of, counts), pools // width
    shares, freedom = (
        pooled / np.bincount(owners, line_totals)[owner],
        np.bincount(owners)[owner] - 1,
    )
    pearson = np.bincount(pool_of, counts * counts / line_totals[lines]) / shares - pooled
    variance = 2 * freedom + np.bincount(owners, 1 / line_totals)[owner] / shares
    used = (freedom > 0) & (pooled > freedom)
    excess = (pearson - freedom * (1 - shares))[used].sum()
    return bool(excess > OVERDISPERSED * np.sqrt(variance[used].sum()))
