import itertools

import numpy as np
import pytest
from scipy import stats

import raostat as rs
from raostat.calibration.convolution.tail import sum_tail, sum_tail_seconds
from raostat.runtime.ties import tie_floor
from raostat.statistics.divergences import improbability, power_divergence


def term_of(power, expected):
    if power is None:
        return lambda counts, columns: improbability(counts, expected[columns])
    return lambda counts, columns: power_divergence(counts, expected[columns], power)


def brute_force(term, null, total, floors=None):
    bars = np.array(list(itertools.combinations(range(total + len(null) - 1), len(null) - 1)))
    counts = np.diff(bars, prepend=-1, append=total + len(null) - 1) - 1
    values = term(counts.astype(float), np.arange(len(null))).sum(axis=1)
    chances = stats.multinomial.pmf(counts, total, null)
    if floors is None:
        floors = tie_floor(
            np.append(values[:: len(values) // 60 + 1], [values.min(), values.max()])
        )
    return floors, np.array([chances[values >= floor].sum() for floor in floors])


@pytest.mark.parametrize("power", [1, 0, -0.5, 2 / 3, -1, -2, 5, None])
@pytest.mark.parametrize(("width", "total"), [(1, 5), (2, 300), (3, 90), (4, 25), (7, 9), (18, 3)])
@pytest.mark.parametrize("spread", [0.3, 5, None])
def test_tails_are_those_of_brute_force(power, width, total, spread):
    rng = np.random.default_rng(width)
    null = rng.dirichlet(np.full(width, spread)) if spread else np.full(width, 1 / width)
    term = term_of(power, total * null)
    floors, expected = brute_force(term, null, total)
    assert sum_tail(term, null, total, floors) == pytest.approx(expected, rel=1e-9, abs=1e-290)
    alone = [sum_tail(term, null, total, floors[[index]])[0] for index in range(0, len(floors), 7)]
    assert alone == pytest.approx(expected[::7], rel=1e-9, abs=1e-290)


def test_a_tail_far_below_the_chi_squared_guess_keeps_its_digits():
    null = np.array([0.2, 0.3, 0.5])

    def term(counts, columns):
        return power_divergence(counts, 400 * null[columns], 1) / 100

    floors, expected = brute_force(term, null, 400, np.array([3.0001]))
    assert expected < 1e-40
    assert sum_tail(term, null, 400, floors) == pytest.approx(expected, rel=1e-9, abs=0)


def test_a_tiny_pvalue_keeps_its_digits():
    null = [0.1, 0.15, 0.2, 0.25, 0.3]
    test = rs.one_sample_test([40, 15, 15, 15, 15], null, statistic="pearson", method=rs.Exact())
    assert test.pvalue == pytest.approx(1.18033992517e-15, rel=1e-10, abs=0)


@pytest.mark.parametrize("gap", [3_000, 30_000])
def test_a_total_in_the_millions_gives_the_binomial_tails(gap):
    total, null = 8_000_000, np.array([0.25, 0.75])
    floor = np.array([(gap - 0.5) ** 2 / (total * null.prod())])
    law = stats.binom(total, 0.25)
    expected = law.cdf(2_000_000 - gap) + law.sf(2_000_000 + gap - 1)
    tail = sum_tail(term_of(1, total * null), null, total, floor)
    assert tail == pytest.approx(expected, rel=1e-9, abs=0)


def test_three_categories_at_a_large_total_are_near_chi_squared():
    null = np.array([0.2, 0.3, 0.5])
    tail = sum_tail(term_of(0, 10**6 * null), null, 10**6, np.array([6.0]))
    assert tail == pytest.approx(np.exp(-3), rel=1e-3)


def test_pooled_ties_let_a_uniform_null_have_many_categories():
    null = np.full(25, 1 / 25)
    term, floor = term_of(1, 100 * null), np.array([36.1])
    draws = np.random.default_rng(0).multinomial(100, null, 40_000)
    simulated = (((draws - 4) ** 2).sum(axis=1) / 4 >= floor).mean()
    assert sum_tail_seconds(term, null, 100, floor) < 1
    assert sum_tail(term, null, 100, floor) == pytest.approx(simulated, abs=0.004)


@pytest.mark.parametrize(("width", "total"), [(40, 200), (200_000, 50), (2, 10**13), (14, 10**4)])
def test_a_hopeless_problem_is_recognised(width, total):
    null = np.random.default_rng(0).dirichlet(np.full(width, 20))
    seconds = sum_tail_seconds(term_of(1, total * null), null, total, np.array([1.5 * width]))
    assert seconds == np.inf
