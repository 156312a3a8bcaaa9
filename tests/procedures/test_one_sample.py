import numpy as np
import pytest
from scipy import special, stats
from statsmodels.stats.multitest import multipletests

import raostat as rs
from raostat.statistics.kernels import log_mean_exp
from tests.common import COUNTS, GENOTYPES, NULL, STATISTICS, holds_level, outcomes, wavy


@pytest.mark.parametrize(
    ("within", "statistic", "value", "chi_squared", "exact"),
    [
        (None, "likelihood-ratio", 11.936492, 0.063401, 0.089694),
        (None, "pearson", 11.235185, 0.081374, 0.077654),
        (None, "information", 0.660925, 0.041404, 0.179850),
        (rs.spherical(), "likelihood-ratio", 9.051566, 0.010826, 0.016215),
        (rs.spherical(), "information", 0.617388, 0.003288, 0.018790),
    ],
)
def test_the_motivating_example(within, statistic, value, chi_squared, exact):
    first, second = (
        rs.one_sample_test(COUNTS, NULL, within=within, statistic=statistic, method=method)
        for method in (rs.Asymptotic(), rs.Exact())
    )
    found = first.statistic, first.pvalue, second.pvalue
    assert found == pytest.approx((value, chi_squared, exact), abs=1e-6)


def test_exact_pvalues_match_r_and_keep_their_digits():
    def exact(counts, null, statistic):
        return rs.one_sample_test(counts, null, statistic=statistic, method=rs.Exact()).pvalue

    five = [0.1, 0.15, 0.2, 0.25, 0.3]
    assert exact(COUNTS, NULL, "probability") == pytest.approx(0.05271832164, abs=2e-8)
    assert exact([45, 60, 104, 114, 177], five, "likelihood-ratio") == pytest.approx(
        0.050467818, abs=2e-8
    )
    assert exact([40, 15, 15, 15, 15], five, "pearson") == pytest.approx(
        1.18033992517e-15, rel=1e-9, abs=0
    )


@pytest.mark.parametrize("power", [-2, -0.5, 0, 2 / 3, 1])
def test_power_divergences_match_scipy(power):
    ours = rs.one_sample_test(COUNTS, NULL, statistic=rs.CressieRead(power), method=rs.Asymptotic())
    theirs = stats.power_divergence(COUNTS, 30 * NULL, lambda_=power)
    assert (ours.statistic, ours.pvalue) == pytest.approx(tuple(theirs))


def test_a_huge_exact_request_is_refused():
    with pytest.raises(rs.InputError, match=r"possible outcomes.*MonteCarlo"):
        rs.one_sample_test(np.arange(40) * 50 + 1, np.full(40, 0.025), method=rs.Exact())


MODELS = {
    "none": None,
    "built in": rs.hardy_weinberg(),
    "written": rs.Submodel(lambda t: [t[0] ** 2, 2 * t[0] * (1 - t[0]), (1 - t[0]) ** 2], [(0, 1)]),
    "mixture": rs.mixture([[0.18, 0.52, 0.3], [0, 0.32, 0.68]]),
    "learnt": rs.learn_manifold(rs.hardy_weinberg().sample(20, rng=0)),
}


def is_refused(model, statistic):
    return (
        model != "none"
        if statistic == "probability"
        else model == "learnt" and statistic in ("wald", "score")
    )


@pytest.mark.parametrize("statistic", STATISTICS)
@pytest.mark.parametrize("model", MODELS)
def test_every_combination_is_exact_or_refused(model, statistic):
    every, options = outcomes(8, 3), {"within": MODELS[model], "statistic": statistic}
    if is_refused(model, statistic):
        with pytest.raises(rs.InputError):
            rs.one_sample_test(every, GENOTYPES, **options)
        return
    chances = stats.multinomial.pmf(every, 8, GENOTYPES)
    exact = rs.one_sample_test(every, GENOTYPES, method=rs.Exact(), **options)
    assert exact.pvalue == pytest.approx(
        (exact.statistic >= exact.statistic[:, None] - 1e-5) @ chances
    )
    simulated = rs.one_sample_test(every, GENOTYPES, method=rs.MonteCarlo(), rng=0, **options)
    assert simulated.pvalue == pytest.approx(exact.pvalue, abs=0.02)


@pytest.fixture(scope="module")
def family():
    rng = np.random.default_rng(3)
    return wavy(np.full((1, 2), 0.5), 40)[0], rs.learn_manifold(
        wavy(rng.uniform(size=(150, 2)), 40)
    )


def test_the_default_holds_its_level_and_beats_pearson(family):
    (null, manifold), rng = family, np.random.default_rng(4)
    nulls = rng.multinomial(rng.integers(100, 400, 1500), null)
    assert holds_level(rs.one_sample_test(nulls, null, within=manifold, rng=0).pvalue)
    samples = rng.multinomial(200, wavy(np.array([[0.8, 0.3]]), 40)[0], 500)
    ours, pearson = (
        (rs.one_sample_test(samples, null, within=within, rng=0).pvalue <= 0.05).mean()
        for within in (manifold, None)
    )
    assert ours > pearson + 0.3


def test_a_result_explains_itself(family):
    null, manifold = family
    member = wavy(np.array([[0.9, 0.2]]), 40)[0]
    along = rs.one_sample_test(np.rint(20_000 * member), null, within=manifold, rng=0)
    truth = rs.Submodel(lambda t: wavy(np.array([t]), 40)[0], [(0, 1)] * 2)
    assert along.effect_size == pytest.approx(
        rs.information_distance(member, null, within=truth), rel=0.08
    )
    assert along.evidence == "along"
    spiked = np.rint(400 * null) + 40 * (np.arange(40) == 7)
    off = rs.one_sample_test(spiked, null, within=manifold, rng=0)
    assert (off.evidence, off.drivers[0].category) == ("off", "7")
    unguarded = rs.one_sample_test(
        spiked, null, within=manifold, statistic=rs.AveragedLikelihood(False), rng=0
    )
    assert off.pvalue < 0.001 < unguarded.pvalue


@pytest.mark.parametrize("as_shares", [False, True])
@pytest.mark.parametrize("rows", [12, 150])
def test_a_useless_table_costs_little(rows, as_shares):
    rng, null = np.random.default_rng(5), np.full(30, 1 / 30)
    manifold = rs.learn_manifold(rng.multinomial(400, null, rows) / (400 if as_shares else 1))
    samples = rng.multinomial(300, rng.dirichlet(np.full(30, 15), 2000))
    ours, pearson = (
        (rs.one_sample_test(samples, null, within=within, rng=0).pvalue <= 0.05).mean()
        for within in (manifold, None)
    )
    assert pearson - 0.1 < ours
    assert 0.4 < pearson < 0.9


def test_rows_of_the_reference_are_not_scored_by_themselves():
    rng, null = np.random.default_rng(6), np.full(60, 1 / 60)
    tables = rng.multinomial(100, null, (8, 25))
    found = [rs.one_sample_test(t, null, within=rs.learn_manifold(t), rng=0) for t in tables]
    assert holds_level(np.concatenate([own.pvalue for own in found]))
    assert "learnt without it" in found[0].notes[0]


def test_a_screen_spends_its_draws_on_small_pvalues(family):
    (null, manifold), rng = family, np.random.default_rng(7)
    samples = rng.multinomial(rng.integers(200, 260, 3000), null)
    samples[0] = rng.multinomial(250, wavy(np.array([[1.6, -0.6]]), 40)[0])
    screen = rs.one_sample_test(samples, null, within=manifold, rng=0)
    assert np.flatnonzero(screen.adjusted("holm") <= 0.05).tolist() == [0]
    assert screen.n_resamples[0] > np.median(screen.n_resamples)
    frame = screen.to_frame()
    for ours, theirs in (("bh", "fdr_bh"), ("by", "fdr_by"), ("holm", "holm")):
        assert np.allclose(frame[f"pvalue_{ours}"], multipletests(screen.pvalue, method=theirs)[1])


def test_the_series_for_the_average_matches_scipy():
    rng = np.random.default_rng(8)
    logs = rng.normal(size=(50, 301)) * np.geomspace(0.01, 1e4, 50)[:, None]
    weights, found = rng.dirichlet(np.full(301, 9)), np.empty(50)
    log_mean_exp(logs.T.copy(), weights, found)
    assert found == pytest.approx(special.logsumexp(logs, axis=1, b=weights), rel=0, abs=1e-8)


def test_exact_two_sample_test_of_measurements_visits_every_split():
    first, second = [1.2, 3.4, 2.2], [4.1, 5.9, 3.9]
    family, method = rs.families.Normal(sd=1), rs.Exact()
    theirs = stats.permutation_test(
        (first, second), lambda a, b: abs(np.mean(a) - np.mean(b)), alternative="greater"
    )
    assert rs.two_sample_test(first, second, within=family, method=method).pvalue == pytest.approx(
        theirs.pvalue
    )
    assert theirs.pvalue == 2 / 20


def test_the_result_says_what_was_compared():
    result = rs.two_sample_test([120, 95, 143, 88], [88, 143, 95, 120], rng=0)
    assert repr(result).splitlines()[0].split(":")[1].strip() == "counts in 4 categories"


def test_a_screen_of_very_many_totals_shares_its_draws(family):
    (null, manifold), rng = family, np.random.default_rng(9)
    samples = rng.multinomial(300 + np.arange(1500), null)
    samples[:100] = rng.multinomial(samples[:100].sum(axis=1), wavy(np.array([[1.6, -0.6]]), 40)[0])
    screen = rs.one_sample_test(samples, null, within=manifold, rng=0)
    assert "thinned" in screen.notes[-1]
    assert np.array_equal(screen.size, samples.sum(axis=1))
    assert holds_level(screen.pvalue[100:])
    assert screen.pvalue[:100].max() < 0.01
    backwards = rs.one_sample_test(samples[::-1], null, within=manifold, rng=0)
    assert backwards.pvalue[::-1] == pytest.approx(screen.pvalue)


def test_many_categories_keep_the_level_and_the_power():
    rng = np.random.default_rng(10)
    null, moved = wavy(np.array([[0, 0], [0.25, -0.25]]), 1200)
    manifold = rs.learn_manifold(wavy(rng.uniform(-1, 1, (200, 2)), 1200))
    samples = rng.multinomial(300, np.repeat([null, moved], 300, axis=0))
    options = {"method": rs.MonteCarlo(999), "rng": 0}
    ours, pearson = (
        rs.one_sample_test(samples, null, within=w, **options) for w in (manifold, None)
    )
    assert holds_level(ours.pvalue[:300], 999)
    assert np.mean(ours.pvalue[300:] <= 0.05) > 0.8 > 0.4 > np.mean(pearson.pvalue[300:] <= 0.05)


def test_a_large_sample_is_tested_between_the_rows():
    """Every row is far beyond this departure, so only members between them can find it."""
    rng = np.random.default_rng(11)
    null, moved = wavy(np.array([[0], [0.02]]), 40)
    manifold = rs.learn_manifold(wavy(np.linspace(-1, 1, 12)[:, None], 40))
    size = round(10 / rs.hellinger_distance(null, moved) ** 2)
    samples = rng.multinomial(size, moved, 400)
    found = rs.one_sample_test(samples, null, within=manifold, method=rs.MonteCarlo(999), rng=0)
    assert np.mean(found.pvalue <= 0.05) > stats.ncx2.sf(3.84, 1, 10) - 0.08


def test_thousands_of_totals_share_draws_and_keep_their_own_statistics():
    null = np.arange(10, 30) / 390
    table = np.random.default_rng(0).multinomial(np.arange(5000, 7000), null)
    screen = rs.one_sample_test(table, null, rng=1)
    expected = stats.chisquare(table, table.sum(axis=1, keepdims=True) * null, axis=1)
    assert "thinned by up to 0.2%" in screen.notes[-1]
    np.testing.assert_allclose(screen.statistic, expected.statistic)
    assert np.std(screen.pvalue - expected.pvalue) < 0.02
    assert 0.035 < np.mean(screen.pvalue <= 0.05) < 0.065
