"""A tested row is held out of the reference, in whatever form the reference has it."""

import numpy as np
import pytest

import raostat as rs
from tests.common import holds_level, wavy


def shares(counts):
    return counts / counts.sum(axis=1, keepdims=True)


FORMS = {
    "counts": lambda counts: counts,
    "proportions": shares,
    "single precision": lambda counts: shares(counts).astype(np.float32),
    "whole percentages": lambda counts: (100 * shares(counts)).round(),
    "pseudocounts": lambda counts: counts + 0.5,
    "pseudocounts, rounded": lambda counts: shares(counts + 1).round(3),
    "shrunk to the mean": lambda counts: shares(counts + counts.mean(axis=0)),
    "zeros replaced": lambda counts: np.where(counts == 0, 0.5, counts),
}


@pytest.mark.parametrize(("width", "total"), [(30, 137), (30, 3000), (12, 15), (200, 100)])
@pytest.mark.parametrize("form", FORMS)
def test_every_row_is_found(form, width, total):
    rng = np.random.default_rng(0)
    counts, fresh = rng.multinomial(total, rng.dirichlet(np.full(width, 3)), (2, 20))
    manifold = rs.learn_manifold(FORMS[form](counts))
    assert (manifold.seen(rs.Table(counts)) >= 0).all()
    assert (manifold.seen(rs.Table(fresh)) < 0).all()


@pytest.mark.parametrize("form", ["proportions", "whole percentages", "pseudocounts"])
def test_the_level_holds_for_a_table_tested_within_itself(form):
    rng, null = np.random.default_rng(1), np.full(30, 1 / 30)
    options = {"method": rs.MonteCarlo(199)}
    pvalues = [
        rs.one_sample_test(
            table, null, within=rs.learn_manifold(FORMS[form](table)), rng=seed, **options
        ).pvalue
        for seed, table in enumerate(rng.multinomial(137, null, (6, 20)))
    ]
    assert holds_level(np.concatenate(pvalues))


def subsampled(counts, share):
    rng = np.random.default_rng(0)
    return np.array(
        [rng.multivariate_hypergeometric(row, int(share * row.sum())) for row in counts]
    )


WEIGHTS = np.random.default_rng(0).lognormal(0, 0.4, 100)
COPIES = {
    "weighted": lambda counts: shares(counts * WEIGHTS),
    "weighted, per million": lambda counts: (1e6 * shares(counts * WEIGHTS)).round(),
    "uneven pseudocounts": lambda counts: counts + 2 * WEIGHTS,
    "three fifths": lambda counts: subsampled(counts, 0.6),
    "most, as shares": lambda counts: shares(subsampled(counts, 0.8)),
}


@pytest.mark.parametrize("form", COPIES)
def test_weighted_and_subsampled_rows_are_found(form):
    rng = np.random.default_rng(4)
    null = rng.dirichlet(np.full(100, 5))
    counts, fresh = rng.multinomial(800, null, (2, 20))
    manifold = rs.learn_manifold(COPIES[form](counts))
    assert len(set(manifold.seen(rs.Table(counts))) - {-1}) == 20
    assert (manifold.seen(rs.Table(fresh), null) < 0).all()
    alone = rs.one_sample_test(counts[0], null, within=manifold, method=rs.MonteCarlo(19))
    assert "learnt without it" in alone.notes[-1]


def test_independent_samples_along_a_family_are_seldom_held_out():
    rng = np.random.default_rng(5)
    reference, samples = (
        rng.multinomial(400, wavy(rng.normal(size=(m, 2)), 40)) for m in (60, 900)
    )
    assert np.mean(rs.learn_manifold(reference).seen(rs.Table(samples)) >= 0) < 0.01


def test_both_samples_of_a_pair_are_held_out():
    rng = np.random.default_rng(2)
    table = rng.multinomial(100, np.full(40, 1 / 40), 24)
    manifold = rs.learn_manifold(shares(table))
    found = rs.two_sample_test(table[:12], table[12:], within=manifold, rng=0)
    assert "learnt without it" in found.notes[-1]
    assert found.pvalue.mean() > 0.25


def test_a_reference_of_nothing_but_the_sample_is_no_model():
    manifold = rs.learn_manifold([[5, 9, 1, 7], [10, 18, 2, 14]])
    found, plain = (
        rs.one_sample_test([5, 9, 1, 7], [0.25] * 4, within=own, statistic="averaged-likelihood")
        for own in (manifold, None)
    )
    assert found.pvalue == pytest.approx(plain.pvalue)


def test_an_even_spread_of_rows_costs_no_power():
    """Dirichlet-multinomial rows favour no direction, so Pearson's test is the best there is."""
    rng, null = np.random.default_rng(3), wavy(np.zeros((1, 2)))[0]
    reference, samples = (rng.multinomial(300, rng.dirichlet(300 * null, m)) for m in (200, 3000))
    ours, pearson = (
        np.mean(rs.one_sample_test(samples, null, within=own, rng=0).pvalue <= 0.05)
        for own in (rs.learn_manifold(reference), None)
    )
    assert ours > pearson - 0.03 > 0.5
