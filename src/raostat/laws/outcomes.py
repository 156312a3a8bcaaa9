"""Every count vector of one total: how many there are, and each with its probability.

Independent Poisson counts are multinomial given their sum, and independent binomial counts are
hypergeometric given theirs. So one enumerator serves both, and no factorial is ever formed.
"""

import math
from collections import Counter
from collections.abc import Iterator

import numpy as np

from raostat.runtime.arrays import BLOCK_CELLS, Array

COUNTED_EXACTLY = 10**12


def count_outcomes(caps: Array, total: int) -> float:
    """How many vectors with ``0 <= x <= caps`` sum to ``total``; past 1e12, an upper bound."""
    caps = np.minimum(caps, total)
    caps = caps[caps > 0]
    total = min(int(total), int(caps.sum()) - int(total))
    if total <= 0:
        return float(total == 0)
    # The count grows with the total up to half of the caps' sum, so a small total, which is
    # quick to count, tells whether the real one is worth counting.
    count = _by_inclusion_exclusion(caps, min(total, 64))
    if count <= COUNTED_EXACTLY:
        return float(count if total <= 64 else _by_inclusion_exclusion(caps, total))
    uncapped = np.log1p(total / np.arange(1, len(caps))).sum()
    box = np.log1p(caps).sum() - np.log1p(caps.max())
    with np.errstate(over="ignore"):
        return float(np.exp(min(uncapped, box)))


def multinomial_outcomes(probabilities: Array, total: int) -> Iterator[tuple[Array, Array]]:
    """Batches of counts, shape (count, k), and their log probabilities (-inf on underflow)."""
    caps = np.where(probabilities > 0, total, 0)
    return _outcomes(caps, total, max(total, 1) * probabilities, 0.0)


def hypergeometric_outcomes(pool: Array, total: int) -> Iterator[tuple[Array, Array]]:
    """The same for ``total`` observations taken from ``pool`` without replacement."""
    odds = (total + 0.5) / (int(pool.sum()) - total + 0.5)
    return _outcomes(pool, total, pool * odds, odds)


def _by_inclusion_exclusion(caps: Array, total: int) -> int:
    # The coefficient of z^total in prod(1 - z^(cap + 1)) / (1 - z)^k.
    signs = {0: 1}
    for cap, copies in Counter(caps[caps < total].tolist()).items():
        product: Counter[int] = Counter()
        for broken in range(min(copies, total // (cap + 1)) + 1):
            ways, shift = (-1) ** broken * math.comb(copies, broken), broken * (cap + 1)
            for excess, sign in signs.items():
                if excess + shift <= total:
                    product[excess + shift] += ways * sign
        signs = product
    bars = len(caps) - 1
    return sum(sign * math.comb(total - excess + bars, bars) for excess, sign in signs.items())


def _outcomes(caps: Array, total: int, rates: Array, odds: float) -> Iterator[tuple[Array, Array]]:
    from raostat.laws.outcome_kernels import count_weights, fill_outcomes

    caps = np.array(caps, np.int64)
    rates = np.append(rates, rates.sum())  # the sum's own law is the normalising constant
    means = rates / (1 + odds)
    reach = 40 * np.sqrt(means) + 250  # probabilities underflow beyond
    lows = np.maximum(means - reach, 0).astype(np.int64)
    highs = (means + reach).astype(np.int64)
    if odds:
        highs = np.minimum(highs, np.append(caps, caps.sum()))
    starts = np.append(0, np.cumsum(highs - lows + 1))
    with np.errstate(divide="ignore"):
        logs = np.log(count_weights(rates, odds, lows, starts))
    constant = logs[starts[-2] + total - lows[-1]]

    later = np.cumsum(caps[::-1])[::-1] - caps
    counts = np.clip(total - later, 0, caps)
    rows, more = max(1, BLOCK_CELLS // len(caps)), True
    while more:
        batch, log_weights = np.empty((rows, len(caps)), np.int64), np.empty(rows)
        filled, more = fill_outcomes(counts, caps, lows, starts, logs, batch, log_weights)
        yield batch[:filled], log_weights[:filled] - constant
