import numpy as np
import pytest
from scipy import stats
from scipy.optimize import minimize

import raostat as rs
from tests.common import COUNTS, GENOTYPES, NULL, outcomes, sphere

TWINS = {
    "hardy-weinberg": (
        rs.hardy_weinberg(),
        rs.Submodel(lambda t: stats.binom.pmf([2, 1, 0], 2, t[0]), [(0, 1)]),
    ),
    "spherical": (rs.spherical(), rs.Submodel(sphere, [(0, np.pi / 2)] * 2)),
}


@pytest.mark.parametrize(
    ("counts", "free", "estimate", "restricted"),
    [
        ([3, 0, 0], 2.532207, 1, 2.803414),
        ([2, 1, 0], 1.806363, 0.8535534, 1.692693),
        ([2, 0, 1], 1.728807, 1, 2.803414),
        ([1, 2, 0], 1.584191, 0.7236068, 1.237669),
        ([1, 1, 1], 0.625338, 0.5, 0.581973),
        ([1, 0, 2], 1.461264, 0, 1.639469),
        ([0, 3, 0], 1.731487, 0.5, 0.581973),
    ],
)
def test_table_1(counts, free, estimate, restricted):
    for model in TWINS["hardy-weinberg"]:
        found = [
            rs.one_sample_test(counts, GENOTYPES, within=w, statistic="information")
            for w in (None, model)
        ]
        assert [own.statistic for own in found] == pytest.approx([free, restricted], abs=1e-6)
        assert rs.estimate(counts, within=model).parameters == pytest.approx([estimate], abs=1e-6)


@pytest.mark.parametrize("name", TWINS)
@pytest.mark.parametrize("total", [6, 300])
def test_a_written_model_agrees_with_its_twin(name, total):
    built, written = TWINS[name]
    samples = built.sample(60, total=total, rng=0)
    samples[:, -1] += samples[:, -3:].sum(axis=1) == 0
    for method in ("maximum_likelihood", "minimum_hellinger"):
        fits = [own.probabilities(getattr(own, method)(samples)) for own in (built, written)]
        assert rs.hellinger_distance(*fits).max() < 1e-4
    points = built.maximum_likelihood(samples)
    ours, exact = (own.information_distance(points, points[::-1]) for own in (written, built))
    assert ours == pytest.approx(exact, rel=1e-6, abs=1e-7)
    ends = built.sample(2, rng=1)
    assert rs.geodesic(*ends, within=written) == pytest.approx(
        rs.geodesic(*ends, within=built), abs=1e-4
    )


def test_distances_and_information():
    ends = rs.spherical().probabilities([[0.3, 1.2], [1.1, 0.5]])
    found = [rs.information_distance(*ends, within=w) for w in (rs.spherical(), None)]
    assert [*found, rs.hellinger_distance(*ends)] == pytest.approx(
        [1.233389, 1.21151, 1.193072], abs=1e-6
    )
    assert rs.hardy_weinberg().fisher_information([0.3]).item() == pytest.approx(2 / 0.21)
    assert rs.spherical().fisher_information([0.3, 1.2]) == pytest.approx(
        1.92 * np.diag([np.sin(1.2) ** 2, 1]), abs=1e-9
    )


def test_three_alleles_in_other_coordinates():
    built = rs.hardy_weinberg(3)
    written = rs.Submodel(lambda t: built.probabilities([t[0], (1 - t[0]) * t[1]]), [(0, 1)] * 2)
    rows = built.sample(5, rng=2)
    assert rs.pairwise_distances(rows, within=written) == pytest.approx(
        rs.pairwise_distances(rows, within=built), rel=1e-6
    )


def test_a_geodesic_follows_a_rolled_sheet():
    """On this cylinder of radius 0.1 the ends are near, but their path is long."""

    def psi(t):
        ring = 0.3 + 0.1 * np.array(
            [np.cos(t[0]), np.sin(t[0]), -np.cos(t[0]), -np.sin(t[0])]
        ) / np.sqrt(2)
        return np.append(ring**2, (1 - 0.37) * np.array([np.cos(t[1]), np.sin(t[1])]) ** 2)

    found = rs.information_distance(
        psi([0.2, 0.6]), psi([5.8, 0.7]), within=rs.Submodel(psi, [(0, 6), (0.1, 1.4)])
    )
    assert found == pytest.approx(2 * np.hypot(0.1 * 5.6, np.sqrt(0.63) * 0.1), rel=1e-6)


def test_the_estimate_is_the_global_optimum():
    def psi(t):
        weights = np.exp(2 * np.cos(np.arange(1, 7) * t[0]))
        return weights / weights.sum()

    model, samples = rs.Submodel(psi, [(0, 3)]), outcomes(5, 6)
    grid = np.log([psi([t]) for t in np.linspace(0, 3, 5000)])
    found = model.log_likelihood(samples, model.maximum_likelihood(samples))
    assert (found >= (samples @ grid.T).max(axis=1) - 1e-9).all()


def test_mixture_weights_match_scipy():
    rng = np.random.default_rng(3)
    profiles = rng.dirichlet(np.ones(10), 4)
    model = rs.mixture(profiles)
    for sample in model.sample(8, total=15, rng=rng):
        options = {
            "bounds": [(0, 1)] * 4,
            "constraints": {"type": "eq", "fun": lambda w: w.sum() - 1},
        }
        best = minimize(
            lambda w, x=sample: -x @ np.log(w @ profiles), [0.25] * 4, tol=1e-12, **options
        )
        assert model.log_likelihood(
            sample, model.maximum_likelihood(sample[None])
        ) == pytest.approx(-best.fun, abs=1e-6)


def test_a_psi_with_branches_is_called_point_by_point():
    model = rs.Submodel(lambda t: [t[0], 1 - t[0]] if t[0] < 2 else None, [(0, 1)])
    assert rs.estimate([3, 7], within=model).parameters == pytest.approx([0.3])


def test_mistakes_are_named():
    with pytest.raises(rs.InputError, match="not in the model"):
        rs.one_sample_test(COUNTS, NULL[::-1], within=rs.spherical())
    with pytest.raises(rs.InputError, match="sums to"):
        rs.Submodel(lambda t: [t[0], t[0]], [(0, 1)])
    with pytest.raises(rs.InputError, match="2 parameters"):
        rs.Submodel(lambda t: t[2], [(0, 1)] * 2)
    with pytest.raises(rs.InputError, match="finite"):
        rs.Submodel(sphere, [(0, np.inf)] * 2)
