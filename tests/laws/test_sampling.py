import numpy as np
import pytest
from scipy import stats

from raostat.laws.counts import Hypergeometric, Multinomial
from raostat.laws.thinning import thinned
from tests.common import outcomes


def fits(draws, every, probabilities):
    codes = 100 ** np.arange(every.shape[1])
    seen = (draws @ codes == (every @ codes)[:, None]).sum(axis=1)
    assert seen.sum() == len(draws)
    expected = probabilities * len(draws)
    rare = expected < 10
    pooled = (np.append(own[~rare], own[rare].sum() + 1e-9) for own in (seen, expected))
    return stats.chisquare(*pooled).pvalue > 1e-4


@pytest.mark.parametrize("total", [1, 4, 25])
def test_multinomial_draws_follow_the_law(total):
    chances, every = np.array([0.1, 0.0, 0.3, 0.6]), outcomes(total, 4)
    draws = Multinomial(chances, total).draw(20_000, np.random.default_rng(0))
    assert fits(draws, every, stats.multinomial.pmf(every, total, chances))


@pytest.mark.parametrize("total", [3, 14, 25])
@pytest.mark.parametrize("way", ["law", "thinning"])
def test_draws_without_replacement_follow_the_law(total, way):
    pool, every, rng = np.array([4, 17, 9]), outcomes(total, 3), np.random.default_rng(1)
    if way == "law":
        draws = Hypergeometric(pool, total).draw(20_000, rng)
    else:
        draws = thinned(np.tile(pool, (20_000, 1)), total, rng)
    assert fits(draws, every, stats.multivariate_hypergeom.pmf(every, pool, total))


@pytest.mark.parametrize(("width", "total"), [(96, 100), (29, 2000), (5, 10**10)])
def test_large_draws_have_the_right_moments(width, total):
    rng = np.random.default_rng(2)
    chances = rng.dirichlet(np.full(width, 5))
    draws = Multinomial(chances, total).draw(20_000, rng)
    scores = (draws - total * chances) / np.sqrt(total * chances * (1 - chances))
    assert (draws.sum(axis=1) == total).all()
    assert np.abs(scores.mean(axis=0)).max() < 0.035
    assert np.abs(scores.var(axis=0) - 1).max() < 0.08
