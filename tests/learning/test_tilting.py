import numpy as np
from scipy import stats

import raostat as rs


def power_at_a_wider_first_variable(correlation, seed):
    rng, covariance = np.random.default_rng(seed), [[1, correlation], [correlation, 1]]

    def samples(spreads, size):
        drawn = [rng.normal(0, [spread, 1], (size, 2)) for spread in spreads]
        return rs.Measurements([own @ np.linalg.cholesky(covariance).T for own in drawn], 2)

    manifold = rs.learn_manifold(samples(np.geomspace(0.65, 1.5, 40), 120))
    tested, null = samples([0.75, 1.3] * 100, 30), stats.multivariate_normal(cov=covariance)
    test = rs.one_sample_test(tested, null, within=manifold, method=rs.MonteCarlo(999), rng=1)
    return (test.pvalue <= 0.05).mean()


def test_raw_samples_of_correlated_variables_teach_as_much_as_independent_ones():
    # One problem is a linear map of the other, so the best test has the same power in both.
    apart, linked = (
        np.mean([power_at_a_wider_first_variable(correlation, seed) for seed in range(4)])
        for correlation in (0, 0.8)
    )
    assert linked > 0.85 * apart > 0.3
