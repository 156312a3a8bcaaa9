"""The likelihood ratio averaged over a learnt family.

By the Neyman-Pearson lemma, this statistic has the greatest power averaged over the same
alternatives. They are the denoised reference rows, and a ring of the family's members at the
distance where the decision is hard. None of them depends on the observed sample.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from raostat.laws.samples import Split
from raostat.learning.chart import Chart, chart_at_row, fit_chart
from raostat.learning.denoised import Denoised
from raostat.models.base import Model
from raostat.runtime.arrays import Array, normalised, row_blocks, safe_log
from raostat.runtime.errors import InputError
from raostat.statistics.base import Scorer
from raostat.statistics.guard import guard_against, guard_between
from raostat.statistics.kernels import log_mean_exp

# At n * distance² = 10, a test of a few dimensions at level 0.05 has power near 0.8.
HARD = 10
# The guard's least weight. A gross departure outweighs it at once, and it costs under 1% of power.
GUARD_SHARE = 0.03
MOST_ROWS = 256


@dataclass(frozen=True, eq=False)
class Mixture:
    """``log sum_a weights[a] exp(counts @ slopes[:, a])``, for counts of one total."""

    slopes: Array
    weights: Array

    def __call__(self, counts: Array) -> Array:
        values = np.empty(len(counts))
        for rows in row_blocks(len(counts), len(self.weights), 2**16):
            log_mean_exp(_light(counts[rows]) @ self.slopes, self.weights, values[rows])
        return values


def _light(counts: Array) -> Any:
    """Counts in the form that multiplies sooner."""
    if counts.shape[1] < 2000 or 10 * np.count_nonzero(counts[0]) > counts.shape[1]:
        return counts
    from scipy.sparse import csr_array

    cells = np.flatnonzero(counts > 0)
    return csr_array((counts.take(cells), np.divmod(cells, counts.shape[1])), counts.shape, float)


class Alternatives(NamedTuple):
    """The average over the family, and the weight that is left for the guard."""

    along: Mixture
    doubt: float


def denoised_of(model: Model) -> Denoised:
    """The denoised rows of a learnt manifold."""
    if not hasattr(model, "denoised"):
        raise InputError(
            "The averaged likelihood needs reference rows to average over: pass "
            "within=learn_manifold(reference), or choose another statistic."
        )
    return model.denoised


def hard_distance(size: float) -> float:
    """In steps of a fifth, so that the totals of a screen share their charts."""
    return float(2 ** (round(2 * np.log2(HARD / size)) / 4))


def alternatives(denoised: Denoised, null: Array, radius: float) -> Alternatives:
    """Half the weight on the rows, and half on the ring."""
    root = np.sqrt(null)
    chart = fit_chart(denoised, root, radius)
    order = np.argsort(denoised.coordinates @ (denoised.basis @ root), kind="stable")
    # Evenly spaced in distance from the null, the rows kept stand for all of a large table.
    kept = min(len(order), MOST_ROWS)
    rows = denoised.roots(order[(2 * np.arange(kept) + 1) * len(order) // (2 * kept)])
    parts = [rows, chart.roots(chart.ring(radius))] if chart.dim else [rows]
    weights = normalised(np.concatenate([np.full(len(part), 1 / len(part)) for part in parts]))
    log_ratios = safe_log(_softened(np.vstack(parts), null, radius)) - safe_log(null)
    spread = 4 * ((rows - root) ** 2).sum(axis=1).mean()
    return Alternatives(
        Mixture(np.ascontiguousarray(log_ratios.T), weights), _doubt(denoised, chart, spread)
    )


def against_null(model: Model, null: Array, size: int, guard: bool) -> Scorer:
    """The one-sample statistic."""
    denoised, radius = denoised_of(model), hard_distance(size)
    along, doubt = denoised.remembered(
        (null.tobytes(), radius), lambda: alternatives(denoised, null, radius)
    )
    evaluate = guarded(along, guard_against(null, size), doubt) if guard else along
    return Scorer(evaluate, is_likelihood_ratio=True)


def between_samples(model: Model, split: Split, guard: bool) -> Scorer:
    """The two-sample statistic: pairs of members a hard distance apart, about the pooled fit.

    Given the pool, a pair's likelihood ratio depends only on its log odds in each category.
    """
    denoised, pool, share = denoised_of(model).sketch, split.pool, split.share
    radius = hard_distance(split.effective_size)
    chart = chart_at_row(denoised, denoised.most_likely(pool[None])[0], radius)
    if not chart.dim:
        return Scorer(guard_between(split) if guard else lambda counts: np.zeros(len(counts)))
    centre = chart.project(normalised(pool)[None])
    steps = chart.ring(radius)[::2]
    steps = np.vstack([steps, -steps])
    middle = normalised(chart.roots(centre)[0] ** 2 + chart.root**2 + 1e-12)
    first = _softened(chart.roots(centre + (1 - share) * steps), middle, radius)
    second = _softened(chart.roots(centre - share * steps), middle, radius)
    seen = np.flatnonzero(pool)
    odds = np.log(first[:, seen] / second[:, seen])
    odds -= odds @ normalised(pool[seen])[:, None]
    slopes = np.zeros((len(pool), len(steps)))
    slopes[seen] = odds.T - np.log1p(share * np.expm1(odds)) @ pool[seen] / split.total
    along = Mixture(slopes, np.full(len(steps), 1 / len(steps)))
    doubt = _doubt(denoised, chart, float((chart.neighbors**2).sum(axis=1).mean()))
    return Scorer(guarded(along, guard_between(split), doubt) if guard else along)


def guarded(
    along: Callable[[Array], Array], off: Callable[[Array], Array], doubt: float
) -> Callable[[Array], Array]:
    """The average of two log likelihood ratios, with weight ``doubt`` on the second."""
    if doubt == 1:
        return off
    return lambda counts: np.logaddexp(
        along(counts) + np.log1p(-doubt), off(counts) + np.log(doubt)
    )


def _doubt(denoised: Denoised, chart: Chart, spread: float) -> float:
    """The guard's weight: its fixed share, or as much of the rows' spread as is not understood."""
    noise = (2 * denoised.error / max(spread, 1e-100)) ** 2
    # Rows that each need a dimension of their own do not show where the next would lie.
    novelty = min(chart.dim / max(len(chart.neighbors), 1), 0.6)
    return float(np.clip(chart.unexplained + noise + 2 * novelty**2, GUARD_SHARE, 1))


def _softened(roots: Array, centre: Array, radius: float) -> Array:
    """Members with a trace of the centre, so that one stray count cannot rule any of them out."""
    trace = min(radius**2, 1) / HARD / 3  # a third of one observation
    return (1 - trace) * normalised(roots**2 + 1e-300) + trace * centre
