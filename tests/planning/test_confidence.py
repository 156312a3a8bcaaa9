import numpy as np
import pytest
from scipy import optimize, stats

import raostat as rs
from tests.common import COUNTS, wavy

F, SPHERE = rs.families, rs.spherical()


def covers(region, truth):
    if not len(region.members):
        return False
    low, high = region.bounds
    if isinstance(truth, dict):
        return all(np.all((low[n] <= own) & (own <= high[n])) for n, own in truth.items())
    return bool(((low <= truth) & (truth <= high)).all())


def often(hits):
    return sum(hits) >= stats.binom.ppf(1e-3, len(hits), 0.95)


def test_a_normal_confidence_interval():
    x = np.random.default_rng(0).normal(5e4, 200, 16)
    region = rs.confidence_region(x, within=F.Normal(sd=200), method=rs.Asymptotic())
    assert [end["mean"] for end in region.bounds] == pytest.approx(
        stats.norm.interval(0.95, x.mean(), 50), abs=0.2
    )


def test_a_region_holds_what_the_test_accepts():
    members, options = SPHERE.sample(30, rng=1), {"within": SPHERE, "method": rs.Asymptotic()}
    region = rs.confidence_region(COUNTS, candidates=members, **options)
    expected = np.array([rs.one_sample_test(COUNTS, own, **options).pvalue for own in members])
    assert region.pvalues == pytest.approx(expected)
    assert region.members == pytest.approx(members[expected > 0.05])
    assert region.bounds[1] == pytest.approx(members[expected > 0.05].max(axis=0))


@pytest.mark.parametrize("width", [30, 300, 2000])
def test_bounds_are_quesenberry_and_hursts_in_every_category(width):
    counts = np.random.default_rng(0).integers(5, 60, width)
    size, quantile = counts.sum(), stats.chi2.isf(0.05, width - 1)
    reach = np.sqrt(quantile * (quantile + 4 * counts * (1 - counts / size)))
    expected = (quantile + 2 * counts + [-reach, reach]) / (2 * (size + quantile))
    found = rs.confidence_region(counts, method=rs.Asymptotic()).bounds
    assert np.array(found) == pytest.approx(expected, rel=0.005)


def test_the_implied_last_share_has_bounds_like_the_others():
    low, high = rs.confidence_region(
        np.repeat([0, 1, 2], 20), within=F.Categorical(3), rng=0
    ).bounds
    assert (low["p"], high["p"]) == (pytest.approx(0.2, abs=0.015), pytest.approx(0.49, abs=0.015))


@pytest.mark.parametrize(
    ("family", "name", "side", "edge"),
    [(F.Binomial(10), "p", 1, 0), (F.Poisson(), "mean", 1, 0), (F.Geometric(), "p", 0, 1)],
)
def test_from_an_edge_the_bound_is_where_the_test_rejects(family, name, side, edge):
    bounds = rs.confidence_region([0, 0, 0], within=family, rng=0).bounds
    assert bounds[1 - side][name] == edge
    nulls = [{name: edge + share * (bounds[side][name] - edge)} for share in (0.9, 1.15)]
    inside, outside = (rs.one_sample_test([0, 0, 0], own, within=family, rng=1) for own in nulls)
    assert outside.pvalue <= 0.05 < inside.pvalue


def test_a_mixtures_bounds_are_those_of_a_constrained_search():
    profiles = np.random.default_rng(0).dirichlet(np.ones(8), 4)
    counts = np.random.default_rng(1).multinomial(300, profiles[:2].mean(axis=0))
    model = rs.mixture(profiles)
    floor = model.log_likelihood(counts[None], model.maximum_likelihood(counts[None]))[0]
    floor -= stats.chi2.isf(0.05, 3) / 2
    rules = [
        {"type": "eq", "fun": lambda w: w.sum() - 1},
        {"type": "ineq", "fun": lambda w: counts @ np.log(w @ profiles) - floor},
    ]
    options = {"x0": np.full(4, 0.25), "bounds": [(0, 1)] * 4, "constraints": rules, "tol": 1e-9}
    expected = [
        [sign * optimize.minimize((sign * own).dot, **options).fun for own in profiles.T]
        for sign in (1, -1)
    ]
    found = rs.confidence_region(counts, within=model, method=rs.Asymptotic()).bounds
    assert np.array(found) == pytest.approx(np.array(expected), abs=0.002)


@pytest.mark.parametrize(
    ("within", "truth", "size"),
    [
        (None, np.array([0.2, 0.8]), 25),
        (None, wavy(np.zeros((1, 1)), 30)[0], 100),
        (rs.hardy_weinberg(), np.array([0.0025, 0.095, 0.9025]), 20),
    ],
)
def test_a_region_of_counts_covers(within, truth, size):
    samples = np.random.default_rng(0).multinomial(size, truth, 25)
    assert often([covers(rs.confidence_region(x, within=within, rng=0), truth) for x in samples])


@pytest.mark.parametrize(
    ("family", "truth"),
    [(F.Poisson(), {"mean": 0.1}), (F.Normal(), {"mean": 1e8, "sd": 2})],
)
def test_a_region_of_a_family_covers(family, truth):
    samples = [family.sample(8, truth, rng=seed) for seed in range(25)]
    assert often([covers(rs.confidence_region(x, within=family, rng=0), truth) for x in samples])


def test_rounding_does_not_inflate_the_spread():
    x = stats.norm(0, 0.6).ppf((np.arange(600) + 0.5) / 600).round()
    assert x.std() > 0.66
    assert covers(rs.confidence_region(x, within=F.Normal(), rng=0), {"mean": 0, "sd": 0.6})


@pytest.mark.parametrize(("rows", "total"), [(50, 100), (8, None)])
@pytest.mark.parametrize("size", [100, 1_000, 10_000])
def test_a_region_covers_despite_the_manifolds_own_error(rows, total, size):
    rng, hits = np.random.default_rng(size), []
    for _ in range(3):
        table = wavy(rng.random((rows, 1)))
        manifold = rs.learn_manifold(rng.multinomial(total, table) if total else table)
        for truth in wavy(rng.random((3, 1))):
            region = rs.confidence_region(rng.multinomial(size, truth), within=manifold, rng=0)
            hits.append(covers(region, truth))
            assert np.ptp(np.sqrt(region.bounds), axis=0).max() < 8 / np.sqrt(size)
    assert often(hits)


def test_a_learnt_region_is_near_the_known_one():
    learnt, known = (
        rs.confidence_region(3 * COUNTS, within=within, rng=0).bounds
        for within in (rs.learn_manifold(SPHERE.sample(200, rng=0)), SPHERE)
    )
    assert np.array(learnt) == pytest.approx(np.array(known), abs=0.03)


def test_a_parameter_fitted_near_infinity_has_a_lower_bound():
    x = stats.uniform(-2, 4).ppf((np.arange(20) + 0.5) / 20)
    low, high = rs.confidence_region(x, within=stats.t, method=rs.Asymptotic()).bounds
    bound = stats.t.logpdf(x, *stats.t.fit(x, fdf=low["df"])).sum()
    deviance = 2 * (stats.norm.logpdf(x, 0, x.std()).sum() - bound)
    assert deviance == pytest.approx(stats.chi2.isf(0.05, 3), rel=0.03)
    assert high["df"] > 1e4


def test_ordered_bounds_reach_the_nulls_that_keep_the_mean_rank():
    counts, null = [5, 10, 20, 10, 5], [0.02, 0.43, 0.26, 0.16, 0.13]
    assert rs.one_sample_test(counts, null, within=rs.ordered(), rng=1).pvalue > 0.05
    assert 0.43 <= rs.confidence_region(counts, within=rs.ordered(), rng=1).bounds[1][1] < 0.5


def test_a_path_through_sparse_counts_goes_on_until_the_test_rejects():
    rng = np.random.default_rng(0)
    region = rs.confidence_region(rng.multinomial(3000, rng.dirichlet(np.ones(1200))), rng=1)
    assert region.pvalues[:10].min() < 0.06


def test_two_observations_have_a_region():
    low, high = rs.confidence_region([0.3, 1.1], within=rs.families.Normal(), rng=1).bounds
    student = stats.ttest_1samp([0.3, 1.1], 0).confidence_interval()
    assert 2 * student.low < low["mean"] < student.low < student.high < high["mean"]


def test_a_category_that_was_often_seen_has_a_lower_bound_on_a_loose_manifold():
    rng = np.random.default_rng(0)
    manifold = rs.learn_manifold(rng.multinomial(500, rng.dirichlet(np.full(12, 2), 60)))
    region = rs.confidence_region([7, 7, 6, 6, 5, 4, 2, 1, 1, 1, 0, 0], within=manifold, rng=1)
    assert region.bounds[0][:2].min() > 0.01


def test_the_test_accepts_the_outline_of_a_loose_manifold():
    rng = np.random.default_rng(0)
    manifold = rs.learn_manifold(rng.multinomial(500, rng.dirichlet(np.full(12, 2), 60)))
    counts, options = [7, 7, 6, 6, 5, 4, 2, 1, 1, 1, 0, 0], {"within": manifold, "rng": 1}
    members = rs.confidence_region(counts, **options).members
    ends = members[np.append(members.argmin(axis=0), members.argmax(axis=0))]
    pvalues = rs.confidence_region(counts, candidates=ends, **options).pvalues
    assert np.mean(pvalues > 0.01) > 0.8
    assert np.median(pvalues) < 0.15


def test_a_skewness_is_followed_through_zero():
    x = stats.skewnorm.rvs(3, size=50, random_state=3)
    low = rs.confidence_region(x, within=stats.skewnorm, method=rs.Asymptotic()).bounds[0]
    fits = stats.skewnorm.fit(x, 3), stats.skewnorm.fit(x, f0=low["a"])
    best, bound = (stats.skewnorm.logpdf(x, *fit).sum() for fit in fits)
    assert 2 * (best - bound) == pytest.approx(stats.chi2.isf(0.05, 3), rel=0.05)


def test_an_outline_that_is_too_large_to_keep_has_the_same_bounds(monkeypatch):
    manifold = rs.learn_manifold(wavy(np.linspace(0, 1, 60)[:, None]))
    counts = np.random.default_rng(0).multinomial(2000, wavy(np.full((1, 1), 0.5))[0])
    whole = rs.confidence_region(counts, within=manifold, rng=0)
    monkeypatch.setattr("raostat.planning.paths.MOST_OUTLINE_CELLS", 0)
    bare = rs.confidence_region(counts, within=manifold, rng=0)
    assert len(bare.members) < len(whole.members)
    assert np.array(bare.bounds) == pytest.approx(np.array(whole.bounds), rel=0.03)
