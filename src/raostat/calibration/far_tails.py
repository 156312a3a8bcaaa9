"""Valid p-values that are too small for plain simulation to reach."""

import numpy as np

from raostat.calibration.trials import Trial
from raostat.laws.counts import Hypergeometric, Multinomial
from raostat.models.base import Prior
from raostat.models.simplex import Simplex
from raostat.runtime.arrays import Array, row_blocks
from raostat.runtime.seeds import stream
from raostat.statistics.averaged.ratio import AveragedLikelihood, Mixture
from raostat.statistics.category_sum import MOST_TABLE_CELLS, cells, windows

# By Bernstein's inequality, a count lies outside such a window with probability under exp(-RARE).
WINDOW_DEVIATIONS, RARE = 12, 32
EXPONENTS = 0.5 * 0.7 ** np.arange(12)  # a chi-squared variable's moments end at 1/2


def importance_sampled(
    trial: Trial, values: Array, observed: Array, draws: int, seed: int
) -> tuple[Array, Array]:
    """P-values of multinomial samples, and their standard errors, by drawing from alternatives.

    Each draw at least as extreme counts as its likelihood ratio's reciprocal. Counting the sample
    itself too makes the p-value valid with any number of draws (Harrison 2012).
    """
    law, own = trial.law, trial.scorer.evaluate
    assert isinstance(law, Multinomial)
    model = trial.model if isinstance(trial.model, Prior) else Simplex(trial.model.space)
    mixture = own if isinstance(own, Mixture) else AveragedLikelihood().mixture(model, law)
    scores, ratios = np.empty((2, draws))
    for block in row_blocks(draws, law.width):
        batch = mixture.draw(law, block.stop - block.start, stream(seed, law.key, 1, block.start))
        scores[block] = trial.score(batch)
        ratios[block] = scores[block] if mixture is own else mixture(batch)
    order = np.argsort(scores)
    weights = np.append(np.exp(-ratios[order].clip(-300)), 0)
    first = np.searchsorted(scores[order], trial.floors(values))
    sums, squares = (np.cumsum(weights[::-1] ** power)[::-1][first] for power in (1, 2))
    itself = np.exp(-(values if mixture is own else mixture(observed)).clip(-300))
    return (itself + sums) / (1 + draws), np.sqrt(np.maximum(squares - sums**2 / draws, 0)) / draws


def tail_bounds(trial: Trial, values: Array) -> Array:
    """What the p-value of each pair of samples is known not to exceed.

    The counts are independent given their sum, so a tail is at most that of the independent counts
    over the chance of the sum. Markov's inequality bounds that for a likelihood ratio, and
    Chernoff's for a sum over categories.
    """
    law, scorer = trial.law, trial.scorer
    if not isinstance(law, Hypergeometric) or not (scorer.is_likelihood_ratio or scorer.term):
        return np.ones(len(values))
    floors, log_sum = trial.floors(values), law.log_chances(np.array(law.total), None)
    if scorer.term is None:
        return np.exp(np.minimum(-floors - log_sum, 0))
    lows, sizes = windows(law, WINDOW_DEVIATIONS)
    if sizes.sum() > MOST_TABLE_CELLS:
        return np.ones(len(values))
    counts, columns = cells(lows, sizes)
    chances = law.log_chances(counts, columns)
    usual = chances > -RARE
    left_out = np.exp(chances[~usual]).sum() + 2 * law.width * np.exp(-RARE)
    logs = chances[usual] + EXPONENTS[:, None] * scorer.term(counts[usual], columns[usual])
    starts = np.flatnonzero(np.diff(columns[usual], prepend=-1))
    moments = np.logaddexp.reduceat(logs, starts, axis=1).sum(axis=1)
    inside = np.exp(np.minimum(moments - floors[:, None] * EXPONENTS, 0).min(axis=1))
    return np.minimum((inside + left_out) / np.exp(log_sum), 1)
