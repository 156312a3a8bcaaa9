"""The likelihood ratio averaged over a learnt family.

By the Neyman-Pearson lemma, this statistic has the greatest power averaged over the same
alternatives. They are the denoised reference rows, and a ring of the family's members at the
distance where the decision is hard. None of them depends on the observed sample.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from raostat.core.arrays import Array, normalised, row_blocks, safe_log
from raostat.core.errors import InputError
from raostat.core.laws import Split
from raostat.inference.guard import guard_against, guard_between
from raostat.inference.scoring import Scorer
from raostat.learning.chart import Chart, fit_chart, P
from raostat.learning.cloud import Cloud
from raostat.models.base import Model

# At n * distance² = 10, a test of a few dimensions at level 0.05 has power near 0.8.
HARD = P("HARD", 10)
GUARD_SHARE = P("GS", 0.1)
MOST_ROWS = int(P("MR", 384))


@dataclass(frozen=True, eq=False)
class Mixture:
    """``log sum_a weights[a] exp(counts @ slopes[:, a])``, for counts of one total."""

    slopes: Array
    weights: Array

    def __call__(self, counts: Array) -> Array:
        values = np.empty(len(counts))
        for rows in row_blocks(len(counts), len(self.weights), 2**16):
            ratios = counts[rows] @ self.slopes
            with np.errstate(over="ignore", divide="ignore"):
                values[rows] = np.log(np.exp(ratios, out=ratios) @ self.weights)
        # Shifting by the largest term doubles the cost, and only extreme samples need it.
        extreme = np.flatnonzero(~(np.abs(values) < 600))
        for rows in row_blocks(len(extreme), len(self.weights)):
            ratios = counts[extreme[rows]] @ self.slopes
            top = ratios.max(axis=1)
            values[extreme[rows]] = top + np.log(np.exp(ratios - top[:, None]) @ self.weights)
        return values


@dataclass(frozen=True, eq=False)
class Alternatives:
    """Distributions, shape (count, k), their weights, and the weight left for the guard."""

    members: Array
    weights: Array
    doubt: float


def cloud_of(model: Model) -> Cloud:
    """The denoised rows of a learnt manifold."""
    if not hasattr(model, "cloud"):
        raise InputError(
            "The averaged likelihood needs reference rows to average over: pass "
            "within=learn_manifold(reference), or choose another statistic."
        )
    return model.cloud


def hard_distance(size: float) -> float:
    """In steps of a fifth, so that the totals of a screen share their charts."""
    return float(2 ** (round(2 * np.log2(HARD / size)) / 4))


@lru_cache(maxsize=16)
def alternatives(cloud: Cloud, null_bytes: bytes, radius: float) -> Alternatives:
    """The rows and the ring around a null."""
    null = np.frombuffer(null_bytes)
    root = np.sqrt(null)
    chart = fit_chart(cloud, root, radius)
    order = np.argsort(-(cloud.coordinates @ (cloud.basis @ root)), kind="stable")
    rows = cloud.roots(
        order[np.linspace(0, len(order) - 1, min(len(order), MOST_ROWS)).astype(int)]
    )
    parts = [rows]
    if len(chart.tangents):
        parts.append(chart.roots(radius * chart.directions()))
    weights = np.concatenate(
        [
            np.full(len(part), w / len(part))
            for part, w in zip(parts, (P("RW", 0.5), 1 - P("RW", 0.5)))
        ]
    )
    spread = 4 * ((rows - root) ** 2).sum(axis=1).mean()
    doubt = _doubt(cloud, chart, spread)
    return Alternatives(_softened(np.vstack(parts), null, radius), normalised(weights), doubt)


def against_null(model: Model, null: Array, size: int, guard: bool) -> Scorer:
    """The one-sample statistic."""
    found = alternatives(cloud_of(model), null.tobytes(), hard_distance(size))
    along = Mixture((safe_log(found.members) - safe_log(null)).T, found.weights)
    evaluate = guarded(along, guard_against(null, size), found.doubt) if guard else along
    return Scorer(evaluate, is_likelihood_ratio=True)


def between_samples(model: Model, split: Split, guard: bool) -> Scorer:
    """The two-sample statistic: pairs of members a hard distance apart, about the pooled fit.

    Given the pool, a pair's likelihood ratio depends only on its log odds in each category.
    """
    cloud, pool, share = cloud_of(model).sketch, split.pool, split.share
    radius = hard_distance(split.effective_size)
    chart = chart_at_row(cloud, cloud.most_likely(pool[None])[0], radius)
    if not len(chart.tangents):
        return Scorer(guard_between(split) if guard else lambda counts: np.zeros(len(counts)))
    centre = chart.project(normalised(pool)[None])
    steps = radius * chart.directions()[::2]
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
    doubt = _doubt(cloud, chart, float((chart.neighbors**2).sum(axis=1).mean()))
    return Scorer(guarded(along, guard_between(split), doubt) if guard else along)


@lru_cache(maxsize=64)
def chart_at_row(cloud: Cloud, row: int, radius: float) -> Chart:
    """The chart centred on one reference row."""
    return fit_chart(cloud, cloud.roots(np.array([row]))[0], radius)


def guarded(
    along: Callable[[Array], Array], off: Callable[[Array], Array], doubt: float
) -> Callable[[Array], Array]:
    """The average of two log likelihood ratios, with weight ``doubt`` on the second."""
    if doubt == 1:
        return off
    return lambda counts: np.logaddexp(
        along(counts) + np.log1p(-doubt), off(counts) + np.log(doubt)
    )


def _doubt(cloud: Cloud, chart: Chart, spread: float) -> float:
    """The guard's weight: its fixed share, or as much of the rows' spread as is not understood."""
    return float(np.clip(chart.unexplained + 2 * cloud.error / max(spread, 1e-300), GUARD_SHARE, 1))


def _softened(roots: Array, centre: Array, radius: float) -> Array:
    """Members with a trace of the centre, so that one stray count cannot rule any of them out."""
    trace = P("TR", 0.3) * min(radius**2, 1) / HARD
    return (1 - trace) * normalised(roots**2 + 1e-300) + trace * centre
