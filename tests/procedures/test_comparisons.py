"""Two samples, and a sample among controls."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import raostat as rs
from tests.common import holds_level, wavy


@pytest.fixture(scope="module")
def manifold():
    return rs.learn_manifold(wavy(np.random.default_rng(0).uniform(size=(150, 2))))


def test_two_samples_match_scipy():
    pair = [16, 8, 6], [9, 12, 9]
    for name, power in (("pearson", 1), ("likelihood-ratio", 0)):
        ours = rs.two_sample_test(*pair, statistic=name, method=rs.Asymptotic())
        assert ours.pvalue == pytest.approx(stats.chi2_contingency(pair, lambda_=power).pvalue)
    fisher = rs.two_sample_test([8, 2], [3, 9], statistic="probability")
    assert fisher.pvalue == pytest.approx(stats.fisher_exact([[8, 2], [3, 9]]).pvalue)


@pytest.mark.parametrize("learnt", [False, True])
def test_two_samples_hold_the_level_even_off_the_family(manifold, learnt):
    rng = np.random.default_rng(1)
    shared = rng.dirichlet(np.ones(20), 300)
    pair = rng.multinomial(15, shared), rng.multinomial(200, shared)
    options = {"within": manifold if learnt else None, "method": rs.MonteCarlo(99), "rng": 0}
    assert holds_level(rs.two_sample_test(*pair, **options).pvalue)


def test_a_manifold_helps_two_samples(manifold):
    rng = np.random.default_rng(2)
    pair = [rng.multinomial(300, row, 200) for row in wavy(np.array([[0.3, 0.6], [0.7, 0.3]]))]
    ours, plain = (
        (
            rs.two_sample_test(*pair, within=within, method=rs.MonteCarlo(199), rng=0).pvalue
            <= 0.05
        ).mean()
        for within in (manifold, None)
    )
    assert ours > plain + 0.15


def test_tables_are_paired_by_name():
    table = pd.DataFrame([[30, 0], [0, 30]], ["x", "y"], ["a", "b"])
    assert rs.two_sample_test(table, table[::-1]).pvalue == pytest.approx([1, 1])


def population(rng, count, total, centre=0.5):
    profiles = wavy(rng.normal(centre, 0.2, (count, 2))) * rng.lognormal(0, 0.15, (count, 20))
    return rng.multinomial(
        rng.integers(total // 2, total, count), profiles / profiles.sum(axis=1)[:, None]
    )


@pytest.mark.parametrize(
    ("count", "their_total", "learnt"), [(19, 400, False), (40, 60, False), (30, 400, True)]
)
def test_controls_hold_the_level(count, their_total, learnt):
    rng, found = np.random.default_rng(3), []
    for _ in range(40):
        controls = population(rng, count, their_total)
        options = {
            "within": rs.learn_manifold(controls) if learnt else None,
            "method": rs.MonteCarlo(99),
        }
        found.append(rs.control_test(population(rng, 10, 300), controls, rng=0, **options).pvalue)
    assert (np.array(found) <= 0.05).mean() < 0.075
    assert (np.array(found) <= 0.2).mean() < 0.26


def test_known_cases_direct_the_control_test():
    rng = np.random.default_rng(4)
    controls, cases = population(rng, 200, 400), population(rng, 300, 400, centre=1.0)
    directed, pearson = (
        (rs.control_test(cases[:200], controls, rng=0, **options).pvalue <= 0.05).mean()
        for options in ({"within": rs.learn_manifold(cases[200:])}, {"statistic": "pearson"})
    )
    assert directed > pearson + 0.1


def test_too_few_controls_are_said_to_be():
    controls = population(np.random.default_rng(5), 8, 100)
    result = rs.control_test([100] + [0] * 19, controls, rng=0)
    assert result.pvalue == pytest.approx(1 / 9)
    assert "Too few controls" in result.notes[0]


def test_a_table_can_be_its_own_controls():
    table = pd.DataFrame(population(np.random.default_rng(6), 20, 400))
    table.iloc[3] = [300] + [0] * 19
    assert rs.control_test(table, table, rng=0).pvalue[3] == pytest.approx(0.05)
