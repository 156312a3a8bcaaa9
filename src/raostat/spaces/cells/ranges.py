"""The few ranges of values in which one sample departs most from what was expected."""

from itertools import pairwise

import numpy as np

from raostat.runtime.arrays import TINY, Array, safe_log

# The log likelihood that one more range must gain. The best of many chance cuts gains about 2.
PRICE = 3.0


def telling_cuts(observed: Array, expected: Array) -> Array:
    """The cells at which new ranges start, for counts along one variable. There is at least one.

    Within a range, counts are one multiple of the expected. The partition of greatest penalised
    likelihood is found by dynamic programming, as in Scargle's Bayesian blocks.
    """
    seen, usual = np.append(0, observed.cumsum()), np.append(0, expected.cumsum())
    counts, means = seen[:, None] - seen, np.maximum(usual[:, None] - usual, 0)
    # With a trace added, a lone value where none was expected does not outweigh everything.
    gains = counts * (safe_log(counts) - np.log(means + 0.01)) - counts + means
    single = gains[1:-1, 0] + gains[-1, 1:-1]
    # A large departure is told in a few ranges too, though it would pay for many.
    price = max(PRICE, single.max() / 10)
    best, starts = np.zeros(len(seen)), np.zeros(len(seen), int)
    for end in range(1, len(seen)):
        totals = best[:end] + gains[end, :end]
        starts[end] = _last_best(totals)
        best[end] = totals[starts[end]] - price
    cuts = [starts[-1]]
    while cuts[-1]:
        cuts.append(starts[cuts[-1]])
    return np.array(cuts[-2::-1] or [1 + _last_best(single)])


def range_labels(cuts: Array, kept: Array | slice = slice(None)) -> list[str]:
    """Such as "up to 12.5", "12.5 to 14" and "over 14", for the ranges between the kept cuts."""
    gaps = np.minimum(np.diff(cuts, prepend=-np.inf), np.diff(cuts, append=np.inf))
    sizes = np.maximum(np.abs(cuts), TINY)
    # One digit more than tells an edge from its neighbors.
    digits = 2 + np.floor(np.log10(sizes)) - np.floor(np.log10(np.minimum(gaps, sizes)))
    shown = [
        f"{float(f'{cut:.{int(own)}g}'):.15g}" if own < 15 else repr(cut)
        for cut, own in zip(cuts[kept].tolist(), digits[kept], strict=True)
    ]
    return [f"up to {shown[0]}", *map(" to ".join, pairwise(shown)), f"over {shown[-1]}"]


def _last_best(values: Array) -> int:
    """Empty cells tie, and floating-point noise must not choose among them."""
    return int(np.flatnonzero(values >= values.max() - 1e-6)[-1])
