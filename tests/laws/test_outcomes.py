import itertools
import math

import numpy as np
import pytest
from scipy import stats

from raostat.laws.outcomes import count_outcomes, hypergeometric_outcomes, multinomial_outcomes
from raostat.runtime.arrays import BLOCK_CELLS


def joined(blocks):
    return tuple(map(np.concatenate, zip(*blocks, strict=True)))


def brute_force(caps, total):
    return [x for x in itertools.product(*(range(cap + 1) for cap in caps)) if sum(x) == total]


@pytest.mark.parametrize("seed", range(20))
def test_capped_outcomes_are_those_of_brute_force(seed):
    rng = np.random.default_rng(seed)
    pool = rng.integers(0, 6, rng.integers(1, 6))
    pool[0] += 1
    for total in range(pool.sum() + 1):
        batch, logs = joined(hypergeometric_outcomes(pool, total))
        assert list(map(tuple, batch)) == brute_force(pool, total)
        assert count_outcomes(pool, total) == len(batch)
        ways = [math.prod(map(math.comb, pool, x)) for x in batch]
        assert np.exp(logs) == pytest.approx(np.array(ways) / sum(ways), rel=1e-12)


def test_multinomial_probabilities_are_scipys_and_empty_categories_stay_empty():
    null = np.array([0.2, 0, 0.5, 0.3, 0])
    batch, logs = joined(multinomial_outcomes(null, 12))
    assert len(batch) == math.comb(14, 2)
    assert not batch[:, null == 0].any()
    assert logs == pytest.approx(stats.multinomial.logpmf(batch, 12, null), abs=1e-12)


def test_blocks_are_bounded_and_cover_everything_once():
    blocks = list(multinomial_outcomes(np.full(6, 1 / 6), 25))
    batch, logs = joined(blocks)
    assert len(blocks) > 1
    assert max(block.size for block, _ in blocks) <= BLOCK_CELLS
    assert len(np.unique(batch @ 26 ** np.arange(6))) == len(batch) == math.comb(30, 5)
    assert np.exp(logs).sum() == pytest.approx(1, abs=1e-13)


def test_large_totals_lose_no_digits():
    batch, logs = joined(multinomial_outcomes(np.array([0.25, 0.75]), 2_000_000))
    near = np.abs(batch[:, 0] - 500_000) < 5_000
    expected = stats.binom.pmf(batch[near, 0], 2_000_000, 0.25)
    assert np.exp(logs[near]) == pytest.approx(expected, rel=1e-11, abs=0)


@pytest.mark.parametrize("seed", range(10))
def test_counts_are_polynomial_coefficients_or_bounds_on_large_ones(seed):
    rng = np.random.default_rng(seed)
    caps = rng.integers(1, 10 ** rng.integers(1, 4, rng.integers(3, 16)))
    coefficients = np.ones(1)
    for cap in caps:
        coefficients = np.convolve(coefficients, np.ones(cap + 1))
    for total in rng.integers(0, caps.sum(), 5):
        count, truth = count_outcomes(caps, total), coefficients[total]
        assert count == truth if truth <= 1e12 else count >= truth * (1 - 1e-9)


def test_counts_at_the_limits():
    assert count_outcomes(np.full(2, 10**13), 10**13) == pytest.approx(10**13)
    assert count_outcomes(np.array([10**13, 1, 1, 1]), 10**12) == 8
    assert count_outcomes(np.full(200_000, 2), 2) == math.comb(200_001, 2)
    assert count_outcomes(np.arange(200_000), 10**9) == np.inf
    assert count_outcomes(np.full(200_000, 10**13), 10**13) == np.inf
    assert count_outcomes(np.array([2, 3]), 6) == 0
