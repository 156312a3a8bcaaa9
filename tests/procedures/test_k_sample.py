import pickle
from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import raostat as rs
from raostat.laws.contingency import Contingency
from tests.common import holds_level

# The examples of R's mantelhaen.test: Mantel's (1963) rabbits, and Agresti's job satisfaction.
# The figures below are those that R prints for them.
RABBITS = [[0, 6], [0, 5], [3, 3], [0, 6], [6, 0], [2, 4], [5, 1], [6, 0], [2, 0], [5, 0]]
JOBS = [[1, 3, 11, 2], [2, 3, 17, 3], [0, 1, 8, 5], [0, 2, 4, 2]]
JOBS += [[1, 1, 2, 1], [0, 3, 5, 1], [0, 0, 7, 3], [0, 1, 9, 6]]
QUICK = {"method": rs.MonteCarlo(99), "rng": 1}


def stratified(table, groups, **options):
    rows = np.arange(len(table))
    return rs.k_sample_test(table, rows % groups, rows // groups, **options)


def test_pearson_is_scipy():
    table = [[12, 5, 9, 0], [7, 11, 4, 0], [3, 8, 10, 0]]
    theirs = stats.chi2_contingency(np.array(table)[:, :3])
    ours = rs.k_sample_test(table, method=rs.Asymptotic())
    assert (ours.statistic, ours.pvalue) == pytest.approx((theirs.statistic, theirs.pvalue))


def test_exact_is_every_permutation():
    rows, columns = np.array([0, 0, 0, 1, 1, 2, 2]), np.array([0, 0, 1, 1, 1, 2, 2])
    tables = np.array([np.bincount(3 * rows + own, minlength=9) for own in permutations(columns)])
    values = (tables**2 / tables.mean(axis=0)).sum(axis=1)
    result = rs.k_sample_test(tables[0].reshape(3, 3))
    assert result.method == "exact"
    assert result.pvalue == pytest.approx(np.mean(values >= values[0] - 1e-9))


def test_probability_is_fishers_test():
    job = [[1, 3, 10, 6], [2, 3, 10, 7], [1, 6, 14, 12], [0, 1, 9, 11]]  # R's fisher.test
    found = rs.k_sample_test(job, statistic="probability", rng=1)
    assert found.pvalue == pytest.approx(0.782685, abs=4 * found.standard_error)


def test_strata_agree_with_mantel_haenszel():
    jobs = stratified(JOBS, 4, method=rs.Asymptotic())
    assert (jobs.statistic, jobs.pvalue) == pytest.approx((10.2000888, 0.3345312), abs=1e-7)
    rabbits = stratified(RABBITS, 2)
    assert (rabbits.statistic, rabbits.pvalue) == pytest.approx((5.6571429, 0.0399449), abs=1e-7)
    assert rabbits.method == "exact"


@pytest.mark.parametrize(
    "table",
    [
        [[[3, 1, 2], [0, 4, 1], [2, 2, 2]]],
        [[[100, 0, 1, 0], [50, 0, 0, 1], [70, 0, 3, 0]]],
        [[[30, 20], [25, 40], [10, 31]]],
        [[[3, 1], [2, 5]], [[30, 20], [40, 29]], [[0, 0], [3, 1]]],
    ],
)
def test_draws_follow_the_enumerated_law(table):
    law = Contingency(np.sum(table, axis=2), np.sum(table, axis=1))
    tables, logs = map(np.concatenate, zip(*law.outcomes(), strict=True))
    keys = np.random.default_rng(0).integers(2**40, size=law.width)
    order, drawn = np.argsort(tables @ keys), law.draw(50_000, np.random.default_rng(1))
    found = order[np.searchsorted((tables @ keys)[order], drawn @ keys)]
    assert (tables[found] == drawn).all() and np.exp(logs).sum() == pytest.approx(1)
    expected = len(drawn) * np.exp(logs)
    terms = ((np.bincount(found, minlength=len(logs)) - expected) ** 2 / expected)[expected > 5]
    assert stats.chi2.sf(terms.sum(), len(terms)) > 1e-4


@pytest.mark.parametrize("size", [10**4, 10**8])
def test_large_totals_reach_chi_squared(size):
    table = np.random.default_rng(0).multinomial(size, [0.2, 0.3, 0.5], 3)
    found = rs.k_sample_test(table, rng=1)
    assert found.pvalue == pytest.approx(stats.chi2_contingency(table).pvalue, abs=0.02)


@pytest.mark.parametrize("within", [None, rs.ordered(), rs.hardy_weinberg()])
def test_strata_remove_confounding_and_keep_power(within):
    rng, sizes = np.random.default_rng(0), [90, 15, 30, 15, 90, 30]

    def pvalue(lift):
        chances = np.repeat([0.25, 0.6], 3) + lift * np.tile([1, 0, 0], 2)
        table = rng.multinomial(sizes, stats.binom.pmf(range(3), 2, chances[:, None]))
        return stratified(table, 3, within=within, method=rs.MonteCarlo(99), rng=rng).pvalue

    assert holds_level([pvalue(0) for _ in range(100)])
    assert np.mean([pvalue(0.18) <= 0.05 for _ in range(20)]) > 0.6


@pytest.mark.parametrize("within", [None, rs.families.Normal()])
def test_measurements_in_distant_strata(within):
    rng = np.random.default_rng(0)
    groups, strata = rng.integers(3, size=240), np.repeat(range(4), 60)

    def pvalue(lift):
        values = rs.Measurements(100 * strata + rng.normal(size=240) + lift * (groups == 0))
        options = {"within": within, "method": rs.MonteCarlo(99), "rng": rng}
        return rs.k_sample_test(values, groups, strata, **options).pvalue

    assert pvalue(1.5) == 0.01 and holds_level([pvalue(0) for _ in range(60)])


def test_many_shifted_groups_are_found_about_as_often_as_by_kruskal_wallis():
    draws = np.random.default_rng(0).normal(np.c_[[0, 0.4] * 5], size=(120, 10, 30))
    ours = [rs.k_sample_test(rs.Measurements(own), **QUICK).pvalue for own in draws]
    theirs = [stats.kruskal(*own).pvalue for own in draws]
    assert stats.spearmanr(ours, theirs).statistic > 0.9


def test_empty_rows_are_set_aside():
    table, kept = np.array([[5, 9], [0, 0], [9, 1], [1, 12], [4, 4], [2, 7]]), [0, 2, 3, 4, 5]
    groups, strata = np.arange(6) % 2, np.arange(6) // 2
    for within in (None, rs.ordered()):
        whole = rs.k_sample_test(table, groups, strata, within=within)
        rest = rs.k_sample_test(table[kept], groups[kept], strata[kept], within=within)
        assert whole.pvalue == rest.pvalue and "empty: 1" in repr(whole)


def test_observations_keep_their_labels_when_some_are_missing_or_reordered():
    frame = pd.DataFrame({"x": np.random.default_rng(0).normal(size=45), "arm": list("abc") * 15})
    frame.loc[[2, 7], "x"] = np.nan
    found, clean = (
        rs.k_sample_test(rs.Measurements(values), labels, **QUICK).statistic
        for values, labels in ((frame.x, frame.arm[::-1]), (frame.dropna().x, frame.dropna().arm))
    )
    assert found == pytest.approx(clean)


def test_a_pairs_effect_comes_from_the_strata_that_it_shares():
    table = [[15, 2], [3, 12], [9, 1], [1, 12]]
    pairs = rs.k_sample_test(table, list("abcd"), [0, 0, 1, 1]).pairwise
    assert pairs[0].effect_size == rs.two_sample_test(*table[:2]).effect_size
    assert np.isnan([pair.effect_size for pair in pairs[1:-1]]).all()
    raw, normal = (
        np.random.default_rng(0).normal(np.c_[[0, 1, 3]], size=(3, 20)),
        rs.families.Normal(),
    )
    last = rs.k_sample_test(raw, within=normal, **QUICK).pairwise[-1]
    assert last.effect_size == pytest.approx(
        rs.two_sample_test(*raw[1:], within=normal).effect_size
    )


def test_the_odd_row_is_named_and_others_seldom_are():
    rng, wrong, right = np.random.default_rng(0), 0, 0
    for _ in range(60):
        result = rs.k_sample_test(rng.multinomial(50, [[0.3, 0.7]] * 3 + [[0.8, 0.2]]), rng=1)
        wrong += any(pair.pvalue_holm <= 0.05 for pair in result.pairwise if pair.second != "3")
        right += result.differing() == ("3",)
    assert wrong <= 7 and right >= 54


def test_two_rows_are_the_two_sample_test():
    pair = [[16, 8, 6, 20, 9], [9, 12, 9, 14, 15]]
    ours, theirs = rs.k_sample_test(pair, rng=1), rs.two_sample_test(*pair, rng=1)
    assert (ours.pvalue, ours.effect_size) == (theirs.pvalue, theirs.effect_size)
    assert repr(pickle.loads(pickle.dumps(ours))) == repr(ours)


def test_the_order_of_rows_and_categories_changes_nothing():
    table, rng = np.array(JOBS), np.random.default_rng(0)
    rows, columns = rng.permutation(8), rng.permutation(4)
    shuffled = table[rows][:, columns]
    assert rs.k_sample_test(shuffled, rng=1).pvalue == rs.k_sample_test(table, rng=1).pvalue
    found = rs.k_sample_test(shuffled, rows % 4, rows // 4, rng=1)
    assert found.pvalue == stratified(table, 4, rng=1).pvalue


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((JOBS, list("aabbccdd")), "replicates.*group_test"),
        ((JOBS, list("abababab"), [1, 1, 1, 1, 2, 2, 2, 2]), "in one stratum.*group_test"),
        ((JOBS, None, [1, 1, 1, 1, 2, 2, 2, 2]), "give groups"),
        ((JOBS[:2], ["a", "b"], [1, 2]), "No stratum"),
        ((JOBS[0],), "only one sample"),
    ],
)
def test_what_is_refused(arguments, message):
    with pytest.raises(rs.InputError, match=message):
        rs.k_sample_test(*arguments)


def test_samples_that_were_rounded_differently_do_not_differ():
    rng = np.random.default_rng(0)

    def pvalue():
        samples = [rng.normal(size=100).round(digits) for digits in (9, 0, 1, 2)]
        return rs.k_sample_test(rs.Measurements(samples), method=rs.MonteCarlo(39), rng=rng).pvalue

    assert holds_level([pvalue() for _ in range(60)])


def test_a_list_of_measurements_is_their_table():
    samples = dict(
        zip("abc", np.random.default_rng(0).normal([[0], [0], [1]], 1, (3, 30)), strict=True)
    )
    apart = {name: rs.Measurements(own) for name, own in samples.items()}
    whole = rs.k_sample_test(rs.Measurements(samples), rng=1)
    assert repr(rs.k_sample_test(apart, rng=1)) == repr(whole)
    assert rs.k_sample_test(list(apart.values()), rng=1).pvalue == whole.pvalue
    with pytest.raises(rs.InputError, match="'c' must be one sample"):
        rs.k_sample_test(apart | {"c": rs.Measurements(samples)})
