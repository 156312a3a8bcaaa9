import numpy as np
import pytest
from scipy import stats

import raostat as rs

F = rs.families
DECAY = rs.Submodel(lambda t: (w := np.exp(-t[0] * np.arange(60))) / w.sum(), [(0, 1)])
Y, Z = np.random.default_rng(0).normal([[10], [10.4]], 1, (2, 60))


def covers(values, errors, truth):
    near = abs(values.mean() - truth) < 0.45 * values.std()
    return near and 0.88 < (abs(values - truth) < 1.96 * errors).mean() < 0.995


@pytest.mark.parametrize(
    ("family", "at"),
    [
        (F.Geometric(), {"p": 0.02}),
        (F.Poisson(), {"mean": 500}),
        (F.NegativeBinomial(), {"k": 2, "p": 0.02}),
        (F.Cauchy(), {"location": 0, "scale": 1}),
        (F.Gamma(), {"rate": 1, "shape": 0.5}),
        (F.LogNormal(), {"mean": 1, "sd": 2}),
    ],
    ids=repr,
)
def test_standard_errors_cover(family, at):
    fit = rs.estimate(family.sample(150 * 200, at, rng=1).reshape(150, 200), within=family)
    assert all(covers(fit.parameters[name], fit.standard_errors[name], at[name]) for name in at)


def test_thin_counts_do_not_bias_a_submodel_and_a_wild_cell_does_not_move_it():
    counts = np.random.default_rng(2).multinomial(60, DECAY.probabilities([0.05]), 200)
    counts[:, 55] += 12
    fit = rs.estimate(counts, within=DECAY)
    assert abs(fit.parameters.mean() - 0.05) < 0.003
    assert (abs(fit.parameters - 0.05) < 1.96 * fit.standard_errors).mean() > 0.88
    assert rs.estimate(counts, within=DECAY, method="likelihood").parameters.mean() < 0.035


def test_wild_observations_are_set_aside():
    rng = np.random.default_rng(3)
    clean = rng.geometric(0.02, 180) - 1
    fit = rs.estimate(np.append(clean, [2000] * 20), within=F.Geometric())
    assert fit.parameters["p"] == pytest.approx(1 / (1 + clean.mean()), rel=0.02)
    rows = rng.normal(size=(200, 8))
    fit = rs.estimate(np.vstack([rows, rows[:20] + 15]), within=F.MultivariateNormal())
    assert fit.parameters["cov"] == pytest.approx(np.cov(rows.T, ddof=0))
    # Too near to be wild one by one, so it takes Beran's estimate.
    near = np.append(rng.normal(size=1900), rng.normal(4.5, 0.2, 100))
    assert rs.estimate(near, within=F.Normal()).parameters["mean"] < 0.75 * near.mean()


def test_a_rare_outcome_is_not_wild():
    rows = np.random.default_rng(4).multinomial(30, [0.5, 0.497, 0.003], 200)
    fit = rs.estimate(rows, within=F.Multinomial(30))
    assert fit.parameters["p"] == pytest.approx(rows.mean(axis=0) / 30)


def test_a_table_gives_each_samples_own_estimate():
    samples = {"long": Y, "short": Z[:20], "other": Z}
    fit = rs.estimate(samples, within=F.Normal(), method="likelihood")
    assert fit.names == tuple(samples)
    assert fit.parameters["sd"] == pytest.approx([own.std() for own in samples.values()])


@pytest.mark.parametrize("family", [F.Normal(), F.Logistic(), F.Cauchy(), stats.gumbel_r])
@pytest.mark.parametrize(("shift", "unit"), [(1e10, 1), (0, 1e200), (0, 1e-200)])
@pytest.mark.parametrize("method", ["robust", "hellinger"])
def test_origin_and_unit_do_not_matter(family, shift, unit, method):
    plain, moved = (rs.estimate(x, within=family, method=method) for x in (Y, Y * unit + shift))
    found = (np.array([*moved.parameters.values()]) - [shift, 0]) / unit
    assert found == pytest.approx([*plain.parameters.values()], abs=1e-3)
    errors = np.array([*moved.standard_errors.values()]) / unit
    assert errors == pytest.approx([*plain.standard_errors.values()], rel=1e-3)


@pytest.mark.parametrize("family", [F.Gamma(), F.Wald(), F.LogNormal()], ids=repr)
def test_far_from_zero_a_family_is_normal(family):
    both, *each = (
        family.log_density(x, family.fit(x)).sum()
        for x in (np.append(Y, Z) + 1e8, Y + 1e8, Z + 1e8)
    )
    ratio = 120 * np.log(np.append(Y, Z).var()) - 60 * np.log(Y.var() * Z.var())
    assert 2 * (sum(each) - both) == pytest.approx(ratio, rel=1e-4)


@pytest.mark.parametrize("family", [F.StudentT(3), F.Cauchy(), stats.t])
def test_heavy_ties_are_named(family):
    with pytest.raises(rs.InputError, match="90 of the 100 values are equal"):
        rs.estimate(np.append(np.ones(90), Y[:10]), within=family)


@pytest.mark.parametrize("family", [F.Normal(), F.Logistic(), F.StudentT(3), F.Gamma()], ids=repr)
def test_a_constant_sample_is_named_or_tested(family):
    with pytest.raises(rs.InputError, match="All 20 values are equal"):
        rs.estimate([0.1] * 20, within=family)
    test = rs.two_sample_test([0.1] * 20, [0.1] * 7, within=family, method=rs.MonteCarlo(19))
    assert (test.statistic, test.pvalue) == pytest.approx((0, 1), abs=1e-3)


@pytest.mark.parametrize("family", [F.Normal(), F.Logistic(), F.Gamma(), F.Weibull()], ids=repr)
def test_the_likelihood_ratio_is_chi_squared_from_the_stated_size(family):
    null = np.array([2.0, 0.7])
    x = family.draw(null, (2000, int(family.chi_squared_size)), np.random.default_rng(5))
    gains = family.log_likelihood(x, family.maximum_likelihood(x))
    ratios = 2 * (gains - family.log_likelihood(x, null[None]))
    assert stats.kstest(ratios, stats.chi2(2).cdf).pvalue > 0.005


def test_counts_that_are_all_zero_are_on_the_edge():
    fit = rs.estimate([0, 0, 0], within=F.Poisson())
    assert fit.parameters["mean"] == 0
    assert np.isnan(fit.standard_errors["mean"])


def test_scores_of_values_whose_squares_overflow_are_refused():
    with pytest.raises(rs.InputError, match="overflow"):
        rs.score_distance(1e200, 3e200, within=F.Normal(), at={"mean": 0, "sd": 1e200})
    with pytest.raises(rs.InputError, match="overflow"):
        rs.score_estimate(Y * 1e200, within=F.Normal())


def test_a_large_sample_is_not_simulated():
    x = np.random.default_rng(6).normal(0.02, 1, 10_000)
    test = rs.one_sample_test(x, {"mean": 0}, within=F.Normal(sd=1))
    assert test.pvalue == pytest.approx(2 * stats.norm.sf(100 * abs(x.mean())))


def test_a_few_small_counts_among_zeros_are_not_wild():
    means = [
        rs.estimate([0] * 99 + rest, within=F.Poisson()).parameters["mean"]
        for rest in ([2], [2, 1000], [1000])
    ]
    assert means == pytest.approx([0.02, 0.02, 0], abs=1e-12)


@pytest.mark.parametrize(
    ("family", "at", "step"),
    [(F.Normal(), {"mean": 120, "sd": 4}, 5), (F.Gamma(), {"rate": 1, "shape": 2}, 0.5)],
    ids=repr,
)
def test_rounding_does_not_bias_an_estimate(family, at, step):
    samples = step * np.rint(family.sample(60 * 300, at, rng=1).reshape(60, 300) / step)
    fit = rs.estimate(samples, within=family)
    for name, truth in at.items():
        assert (abs(fit.parameters[name] - truth) < 1.96 * fit.standard_errors[name]).mean() > 0.85
