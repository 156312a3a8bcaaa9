"""The alternatives of a learnt family, over which the default statistic averages.

They are the denoised reference rows, and a ring of the family's members at the distance where a
sample of this size begins to show a departure. The weight that they leave, which goes to the
guard, is the share of the next departure that they are expected to miss.
"""

import numpy as np

from raostat.learning.chart import Chart, chart_at_row, fit_chart
from raostat.learning.denoised import Denoised
from raostat.learning.ordering import evenly
from raostat.runtime.arrays import TINY, Array, normalised, safe_log
from raostat.spaces.base import Alternatives

# At this n * distance², a test of a few dimensions at level 0.05 has power near 0.8.
NONCENTRALITY = 10
# The guard's least weight. A gross departure outweighs it at once, and it costs under 1% of power.
LEAST_GUARD = 0.03
MOST_GUARD = 0.9  # the rest costs little, and a poorly understood table often still helps
# Rows that take this share of all directions, or more, begin to be better described by the guard,
# whose prior is even over them all, than by a few hundred members.
ISOTROPIC = (0.6, 0.8)
COVERED_DIMENSIONS = 4  # up to here the ring leaves no gaps, whatever the rows look like from afar
LEAST_RING = 0.1  # its weight, for the directions in which no row lies
AVERAGED_ROWS = 256  # more add time but no power


def ring_radius(size: float) -> float:
    """In steps of a fifth, so that the totals of a screen share their charts."""
    return float(2 ** (round(2 * np.log2(NONCENTRALITY / size)) / 4))


def about_null(denoised: Denoised, null: Array, radius: float) -> Alternatives:
    """The rows, and the ring. That gets half the weight, less as far as rows already lie on it."""
    root = np.sqrt(null)
    chart = fit_chart(denoised, root, radius)
    order = denoised.sorted_by(denoised.coordinates @ (denoised.basis @ root))
    rows = denoised.roots(evenly(order, AVERAGED_ROWS))  # in distance from the null
    squares = 4 * ((rows - root) ** 2).sum(axis=1)
    members, weights = rows, np.full(len(rows), 1 / len(rows))
    if chart.dim:
        ring = chart.roots(chart.ring(radius))
        # Real members are better alternatives than a chart's guesses at the same distance.
        covered = np.mean((squares > radius**2 / 2) & (squares < 2 * radius**2))
        share = max((1 - covered) / 2, LEAST_RING)
        members = np.vstack([rows, ring])
        weights = np.append(weights * (1 - share), np.full(len(ring), share / len(ring)))
    tilts = safe_log(softened(members, null, radius)) - safe_log(null)
    missed = _missed_share(denoised, chart, squares.mean())
    return Alternatives(tilts, weights * (1 - missed))


def about_pool(denoised: Denoised, pool: Array, radius: float, share: float) -> Alternatives:
    """Pairs of members that lie ``radius`` apart, and whose weighted mean is the pool's fit."""
    chart = chart_at_row(denoised, denoised.most_likely(pool[None])[0], radius)
    if not chart.dim:
        return Alternatives.none(len(pool))
    centre = chart.project(pool[None])
    steps = chart.ring(radius)[::2]
    steps = np.vstack([steps, -steps])
    middle = normalised(chart.roots(centre)[0] ** 2 + chart.root**2 + 1e-12)
    first = softened(chart.roots(centre + (1 - share) * steps), middle, radius)
    second = softened(chart.roots(centre - share * steps), middle, radius)
    missed = _missed_share(denoised, chart, float((chart.neighbors**2).sum(axis=1).mean()))
    return Alternatives(np.log(first / second), np.full(len(steps), (1 - missed) / len(steps)))


def _missed_share(denoised: Denoised, chart: Chart, spread: float) -> float:
    """Of a new member's squared distance, where the rows' own is ``spread`` on average.

    Under the prior that a departure is like the rows, this is the chance that it lies in a
    direction which the alternatives lack. Four things take directions from them.
    """
    spread = max(spread, TINY)
    lack_of_fit = chart.unexplained
    truncation = denoised.dropped / (denoised.dropped + spread)
    # Each of the last two is a squared sine between fitted and true directions, and counts only
    # once it is large: a small one tilts the alternatives without losing them.
    estimation = min(2 * denoised.error / spread, 1) ** 2
    overfitting = 2 * min(chart.dim / max(len(chart.neighbors), 1), 0.6) ** 2
    missed = lack_of_fit + truncation + estimation + overfitting
    if chart.dim > COVERED_DIMENSIONS or truncation > 1 - ISOTROPIC[1]:
        missed = max(missed, np.interp(denoised.isotropy(chart.root), ISOTROPIC, (0, 1)))
    return float(np.clip(missed, LEAST_GUARD, MOST_GUARD))


def softened(roots: Array, centre: Array, radius: float) -> Array:
    """Members with a trace of the centre, so that one stray count cannot rule any of them out."""
    trace = min(radius**2, 1) / NONCENTRALITY / 3  # a third of one observation
    return (1 - trace) * normalised(roots**2 + TINY) + trace * centre
