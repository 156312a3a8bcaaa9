"""Size, power and invariances of the default comparison of groups."""

import pickle
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
from joblib import parallel_config
from scipy import sparse, special, stats

import raostat as rs
from benchmarks.power import groups as studies
from benchmarks.power.groups import SMALL, results, rows_about
from raostat.geometry.gram import Features, Matrix, gram_of
from raostat.spaces.views import counts as count_views
from raostat.spaces.views.choice import views_of
from raostat.spaces.views.rarefied import rarefied
from raostat.statistics.groups import pseudo_f
from raostat.statistics.groups.contrasts import Nuisance
from tests.common import RISK

FEW = rs.MonteCarlo(99)


def is_rare(events):
    return np.sum(events) <= stats.binom.ppf(1 - RISK, len(events), 0.05)


@pytest.mark.parametrize("name", studies.NULLS)
def test_size(name):
    found = results(studies.NULLS[name], 120)
    assert is_rare([own.pvalue <= 0.05 for own in found])
    spreads = [own.spread_pvalue <= 0.05 for own in found[:60]]
    power = 0.5 if "sparse" in name else 0.9
    assert np.mean(spreads) > power if "spread" in name or "widens" in name else is_rare(spreads)


def test_a_large_shift_of_the_commonest_category_is_not_spread():
    centres = studies.BASE + 2 * np.outer(SMALL, np.arange(30) == 0)

    def shifted(rng):
        return rng.multinomial(2000, special.softmax(rng.normal(centres, 0.5), axis=1)), SMALL, {}

    assert is_rare([own.spread_pvalue <= 0.05 for own in results(shifted, 40)])


@pytest.mark.parametrize("scenario", [studies.subjects, studies.confounded, studies.blocks])
def test_ignoring_the_design_would_not_hold_the_level(scenario):
    found = results(lambda rng: (*scenario(rng)[:2], {}), 80)
    assert not is_rare([own.pvalue <= 0.05 for own in found])


@pytest.mark.parametrize(
    "scenario", [studies.blocks, studies.pairs, studies.subjects, studies.confounded, studies.trend]
)
def test_power_under_each_design(scenario):
    assert (
        np.mean([own.pvalue <= 0.05 for own in results(lambda rng: scenario(rng, 1.5), 20)]) > 0.7
    )


def test_more_power_than_bray_curtis():
    scenario = studies.ALTERNATIVES["10 rows against 40, shifted"]
    ours, theirs = (results(scenario, 100, distance=own) for own in (None, "bray-curtis"))
    assert sum(own.pvalue <= 0.05 for own in ours) > sum(own.pvalue <= 0.05 for own in theirs) + 5


@pytest.mark.parametrize(
    ("shift", "spread", "expected"),
    [(0, 1, "neither"), (1.5, 1, "location"), (0, 2, "spread"), (2, 2, "both")],
)
def test_says_what_differs(shift, spread, expected):
    table = rows_about(np.random.default_rng(1), shift * SMALL, np.where(SMALL, spread, 1))
    result = rs.group_test(table, np.where(SMALL, "few", "many"), rng=1)
    assert result.differs_in(0.01) == expected
    assert result.spreads["few"] / result.spreads["many"] == pytest.approx(spread, rel=0.2)


def per_million(rng):
    counts = rng.multinomial(np.where(SMALL, 100, 1000), 1 / np.arange(1, 201) / 5.9)
    return np.rint(1e6 * counts / counts.sum(axis=1, keepdims=True)), SMALL, {}


def short_samples(rng):
    sizes = np.where(SMALL, 8, 80)
    return rs.Measurements([rng.normal(0.3 * rng.normal(), 1, size) for size in sizes]), SMALL, {}


def failed_samples(rng):
    totals = np.where(np.arange(16) < 3, 10, 5000)
    return rows_about(rng, totals=totals, count=16), np.arange(16) < 8, {}


@pytest.mark.parametrize("scenario", [per_million, short_samples, failed_samples])
def test_unequal_noise_is_neither_location_nor_spread(scenario):
    found = results(scenario, 50)
    assert is_rare([own.pvalue <= 0.05 for own in found])
    assert is_rare([own.spread_pvalue <= 0.05 for own in found])


def test_a_stray_label_is_pointed_out():
    table = rows_about(np.random.default_rng(0), count=9)
    assert "'NA'" in rs.group_test(table, [*"aaaabbbb", "NA"]).notes[0]


def test_effect_size_has_no_bias_even_with_unequal_spread():
    rng = np.random.default_rng(0)
    tables = (100 + rng.normal(size=(50, 20)) * (1 + SMALL[:, None]) for _ in range(100))
    found = [rs.group_test(own, SMALL, distance="euclidean", method=FEW) for own in tables]
    assert abs(np.mean([own.effect_size for own in found])) < 0.004
    assert np.mean([own.r_squared for own in found]) > 0.035


def test_family_wise_error_beside_a_true_difference():
    rng, groups = np.random.default_rng(0), np.repeat(list("abcd"), [6, 10, 8, 8])
    false_pairs, false_drivers, caught = [], [], []
    for _ in range(80):
        table = rows_about(rng, count=32)
        moved = table[:, 3] * 9 // 10 * (groups == "d")  # leaves every other share as it was
        table[:, 3] -= moved
        table[:, 9] += moved
        result = rs.group_test(table, groups, method=rs.MonteCarlo(199), rng=rng)
        pairs = {own.second for own in result.pairwise if own.pvalue_holm <= 0.05}
        drivers = {own.category: own.direction for own in result.drivers}
        false_pairs.append(bool(pairs - {"d"}))
        false_drivers.append(bool(drivers.keys() - {"3", "9"}))
        caught.append("d" in pairs and "3" in drivers and drivers.get("9") == "highest in d")
    assert is_rare(false_pairs) and is_rare(false_drivers)
    assert np.mean(caught) > 0.7


@pytest.mark.parametrize("draw", [studies.sparse, studies.dirichlet])
def test_a_category_that_only_varies_more_is_no_driver(draw):
    def scenario(rng):
        table = draw(rng, 1 + SMALL)
        moved = table[:, 0] * 4 // 5 * SMALL
        table[:, 0] -= moved
        table[:, 3] += moved
        return table, SMALL, {}

    named = [{own.category for own in result.drivers} for result in results(scenario, 50)]
    assert is_rare([bool(own - {"0", "3"}) for own in named])
    assert np.mean([bool(own & {"0", "3"}) for own in named]) > 0.6


def test_units_that_change_group_are_compared_with_themselves():
    table, groups, design = studies.pairs(np.random.default_rng(0), 0.3)
    paired = rs.group_test(table, groups, **design)
    twice = rs.group_test(np.vstack([table] * 2), [*groups] * 2, units=[*design["strata"]] * 2)
    assert (twice.statistic, twice.pvalue) == pytest.approx((paired.statistic, paired.pvalue))
    assert (paired.method, paired.least_pvalue) == ("exact", 2 / 2**10)


@pytest.mark.parametrize("count", [20, 150])
def test_one_seed_gives_one_answer(count):
    rng = np.random.default_rng(0)
    groups = np.arange(count) % 3
    table = rows_about(rng, 0.1 * groups, totals=300 + 400 * groups, count=count)
    frame = pd.DataFrame(table, [f"s{row}" for row in range(count)]).add_prefix("c")
    names = pd.Series(np.array(list("zyx"))[groups], frame.index)

    def answer(table, groups):
        result = rs.group_test(table, groups, method=rs.MonteCarlo(999), rng=3)
        scores = sorted(own.pvalue for own in result.drivers_at(1))
        return pytest.approx([result.statistic, result.pvalue, result.spread_pvalue, *scores])

    expected = answer(table, groups).expected
    assert answer(table[:, rng.permutation(30)], groups) == expected
    assert answer(np.pad(table, ((0, 0), (2, 0))), groups) == expected
    assert answer(sparse.csr_array(table), groups.tolist()) == expected
    assert answer(frame, names[::-1]) == expected
    assert answer(pl.from_pandas(frame.reset_index()), names.to_dict()) == expected
    for workers in (1, 3):
        with parallel_config(n_jobs=workers):
            assert answer(table * 1.0, groups) == expected


def test_shares_are_read_as_the_counts_behind_them():
    table = rows_about(np.random.default_rng(0), 0.3 * SMALL, totals=60 + np.arange(50))
    counted, shared = (rs.group_test(own, SMALL, rng=1) for own in (table, table / 7))
    assert shared.statistic == pytest.approx(counted.statistic)


def test_rows_of_one_observation():
    assert rs.group_test(np.eye(2, dtype=int)[[0] * 5 + [1] * 5], list("aaaaabbbbb")).pvalue < 0.01


@pytest.mark.parametrize("distance", [None, "bray-curtis", "hellinger"])
def test_identical_rows_show_nothing(distance):
    result = rs.group_test([[3, 7, 11]] * 12, list("abc") * 4, distance=distance, rng=0)
    assert (result.pvalue, result.spread_pvalue) == (1, 1)
    assert "neither" in repr(result)


def measured(rng, shift=0.0, scale=1.0, sizes=20):
    settings = np.broadcast_arrays(shift, scale, sizes, np.zeros(24))[:3]
    draws = zip(*settings, strict=True)
    return rs.Measurements([rng.normal(m + 0.3 * rng.normal(), s, n) for m, s, n in draws])


def test_measurements():
    rng, groups = np.random.default_rng(0), np.arange(24) < 8
    nulls = (measured(rng, sizes=np.where(groups, 6, 60)) for _ in range(100))
    assert is_rare(
        [rs.group_test(own, groups, method=FEW, rng=rng).pvalue <= 0.05 for own in nulls]
    )
    for change, name in (({"shift": 1.0 * groups}, "mean"), ({"scale": 1.0 + groups}, "scale")):
        samples = measured(rng, **change)
        assert rs.group_test(samples, groups, rng=0).drivers[0][::2] == (name, "highest in True")
        for options in ({"within": rs.families.Normal()}, {"distance": "hellinger"}):
            assert rs.group_test(samples, groups, **options, rng=0).pvalue < 0.01


def test_one_measurement_of_each_unit_is_a_rank_test():
    values = [1.2, 0.3, 2.2, 5.1, 4.0, 9.9, 3.1, 7.5]
    scores = stats.norm.ppf((stats.rankdata(values) - 0.5) / 8)
    expected = stats.permutation_test(np.split(scores, 2), lambda a, b: a.mean() - b.mean())
    result = rs.group_test(rs.Measurements(values), list("aaaabbbb"))
    assert result.pvalue == pytest.approx(expected.pvalue)


def test_l_moments_are_scipys():
    samples = [np.random.default_rng(size).gamma(2, size=size) for size in (5, 40)]
    expected = [stats.lmoment(own, standardize=False) for own in samples]
    np.testing.assert_allclose(views_of(rs.Measurements(samples)).levels, expected)


def test_a_manifold_is_one_more_view():
    table = rows_about(np.random.default_rng(0), 1.0 * SMALL)
    plain = rs.group_test(table, SMALL, rng=0)
    along = rs.group_test(table, SMALL, within=rs.learn_manifold(table), rng=0)
    assert along.pvalue < 0.01 and along.effect_size > plain.effect_size


def test_rarefied_means_do_not_depend_on_the_total():
    for share in (0.002, 0.03, 0.4):
        means = []
        for total in (81, 200, 5000):
            counts = np.arange(total + 1)
            views = rarefied(np.column_stack([counts] * 16), np.full(total + 1, total), 81)
            means.append([stats.binom.pmf(counts, total, share) @ own[:, 0] for own in views])
        np.testing.assert_allclose(means, [means[0]] * 3, rtol=1e-3)
        assert means[0][0] == pytest.approx(sum(1 - (1 - share) ** 3 ** np.arange(5)), rel=1e-3)


def test_row_variances_solve_their_equations():
    rng = np.random.default_rng(0)
    nuisance = Nuisance.of(np.arange(30) % 3, rng.normal(size=(30, 2)))
    variances = rng.uniform(1, 4, 30)
    squares = nuisance.residuals(np.eye(30)) ** 2 @ variances
    np.testing.assert_allclose(nuisance.variances(squares), variances, rtol=1e-4)


def test_flattening_is_the_ridge_formula_in_either_form():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(200, 12)) * np.arange(1, 13)
    products, vectors = features @ features.T, rng.normal(size=(3, 200))
    ridge = (products**2).sum() / products.trace()
    flat = ridge * np.linalg.solve(products + ridge * np.eye(200), products)
    assert isinstance(gram_of(features), Features)
    for gram in (gram_of(features), Matrix(products)):
        expected = np.diag(vectors @ flat @ vectors.T)
        own = gram.flattened()
        np.testing.assert_allclose(own.unit * own.rough_quadratic(vectors), expected, rtol=1e-6)


@pytest.mark.parametrize("distance", [None, "bray-curtis", "euclidean"])
@pytest.mark.parametrize("unlike", [1, 3, 300])
def test_single_precision_changes_no_pvalue_even_among_ties(distance, unlike, monkeypatch):
    table = rows_about(np.random.default_rng(0), count=300)[np.minimum(np.arange(300), unlike)]
    test = partial(rs.group_test, 1e25 * table, np.arange(300) % 3, distance=distance, method=FEW)
    quick = test(rng=1).pvalue
    monkeypatch.setattr(pseudo_f, "SLACK", np.inf)
    assert test(rng=1).pvalue == quick


def test_a_table_too_large_to_hold_keeps_its_commonest_categories(monkeypatch):
    monkeypatch.setattr(count_views, "VIEW_CELLS", 50 * 10)
    table = rows_about(np.random.default_rng(0), 1.0 * SMALL, totals=100)
    result = rs.group_test(sparse.csr_array(table), SMALL, rng=0)
    assert "the 10 seen in the most rows" in result.notes[0] and result.pvalue < 0.01


def test_a_result_survives_pickling():
    result = rs.group_test(rows_about(np.random.default_rng(0), 1.0 * SMALL), SMALL, rng=0)
    assert pickle.loads(pickle.dumps(result)).to_frame().equals(result.to_frame())


def test_planning_from_pilots_brackets_the_simulated_power():
    def scenario(count):
        groups = np.arange(count) % 2
        return lambda rng: (rows_about(rng, 0.25 * groups, count=count), groups, {})

    truth = np.mean([own.pvalue <= 0.05 for own in results(scenario(48), 150)])
    pilots = results(scenario(30), 40)
    plans = [rs.group_power(pilot, n=48) for pilot in pilots]
    assert np.median([plan.power for plan in plans]) == pytest.approx(truth, abs=0.2)
    assert np.mean([low <= truth <= high for low, high in (p.power_interval for p in plans)]) >= 0.6
    pilots.sort(key=lambda pilot: pilot.statistic)
    needed = rs.group_sample_size(pilots[20], power=0.9)
    assert rs.group_power(pilots[20], n=needed.n - 1).power < 0.9 <= needed.power
    with pytest.raises(rs.InputError, match="no more than chance"):
        rs.group_sample_size(pilots[0])


@pytest.mark.parametrize("distance", [None, "bray-curtis"])
def test_a_few_far_rows_are_not_a_difference_in_spread(distance):
    def skewed(rng):
        rows = rng.multinomial(50, rng.dirichlet([1, 0.03, 0.03], 10))
        return rs.group_test(rows, list("ab") * 5, distance=distance)

    assert is_rare([skewed(np.random.default_rng(n)).spread_pvalue <= 0.05 for n in range(80)])
