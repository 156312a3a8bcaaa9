"""Several held-out scores become one, each weighted by how well it ranks the cases.

Arrays have shape (rows, columns), with a column for each labelling of the fitted rows, which come
first. Every weight and scale is found within its column, so none can favour the tested unit.
"""

from functools import reduce
from typing import NamedTuple

import numpy as np

from raostat.runtime.arrays import Array

SHIFT = 2.0  # the least alternative of each score, in the controls' standard deviations
# Prior weights of the ridge regression and the mixture over rows; of the same from the known cases
# alone; and of each score of the guard.
DIRECTION_PRIORS, PURE_PRIORS, GUARD_PRIOR = (1.0, 0.5), (0.5, 0.25), 0.1
SHARPNESS = 8.0  # a score that makes the cases' p-values 10% smaller gets twice the weight
# Log odds against the guard, before and at most: of the known cases' direction, and the screen's.
# Most screens hold nothing to learn from. Only they can show that the guard is not needed.
KNOWN_ODDS, SCREEN_ODDS = (1.0, 2.0), (-3.0, 5.0)
RUNNER_UP = 2.2  # the second greatest of 100 normal scores
FLOOR = 1e-6  # of a row's best affinity: so no likelihood ratio is past a million


class Evidence(NamedTuple):
    """What a fit says of some rows before it is told any labels. The first three are matrices."""

    regression: Array  # times labels, the held-out prediction
    affinities: Array  # tempered likelihoods under the fitted rows, over the best of them
    kept: Array  # 1 for the fitted rows that are not held out
    misfit: Array  # the tempered log likelihood that the best of them leaves
    distance: Array  # squared, from the controls' span
    remoteness: Array  # squared, from their centre
    extreme: Array
    alarm: Array
    depth: Array

    def density(self, labels: Array) -> Array:
        """The log of the mean affinity to the labelled rows."""
        return np.log((self.affinities @ labels + FLOOR) / np.maximum(self.kept @ labels, 1))


def stacked(
    evidence: Evidence,
    controls: Array,
    known: Array,
    tested: Array,
    guard_shares: tuple[float, ...] | None,
) -> Array:
    """The log likelihood ratio of each row, given the fitted rows' labels as 0 and 1."""
    scale = _Scale(controls, evidence.depth)
    usual, guards, terms = evidence.density(controls), [], []
    if guard_shares:
        # Squared distances are near normal on the scale of their cube roots.
        misfit = np.maximum(evidence.misfit[:, None] - usual, 0)
        squares = evidence.distance[:, None], evidence.remoteness[:, None], misfit
        raw = *map(np.cbrt, squares), evidence.extreme[:, None]
        guards = [scale.standardised(own) for own in raw]
        # Real controls have heavy tails, which must not take the first ranks from the cases.
        tamed = (own / np.maximum(scale.runner_up(own) / RUNNER_UP, 1) for own in guards)
        # The alternative is a shift of at least SHIFT, so a gross departure passes any direction.
        terms += [
            _log_ratio(own, np.maximum(own, SHIFT)) + np.log(share)
            for own, share in zip(tamed, guard_shares, strict=True)
        ]
        terms.append(evidence.alarm[:, None] + np.log(sum(guard_shares)))

    def directions(labels: Array) -> list[Array]:
        raw = evidence.regression @ labels, evidence.density(labels) - usual
        return [scale.standardised(own) for own in raw]

    # A screen's null rows blur what it teaches, so the known cases' own direction competes.
    pure = directions(known) if known.any() and tested.any() else []
    overlap = _overlap(pure[0], scale, known, tested) if pure else 0.0
    priors = np.array([*DIRECTION_PRIORS, *PURE_PRIORS[: len(pure)], *[GUARD_PRIOR] * len(guards)])
    tails = [scale.surprise(own) for own in pure + guards if known.any() or tested.any()]
    for cases, others, odds in ((known, tested, KNOWN_ODDS), (tested, known, SCREEN_ODDS)):
        if not cases.any():
            continue
        learnt = directions(cases + overlap * others)
        merits = np.array([_mean(own, cases) for own in [*map(scale.surprise, learnt), *tails]])
        weights = np.exp(SHARPNESS * (merits - merits.max(axis=0))) * priors[:, None]
        score = scale.standardised(np.einsum("sc,src->rc", weights, learnt + pure + guards))
        weight = np.minimum(odds[0] + scale.support(score, cases), odds[1])
        if pure and cases is known:
            weight += (scale.support(score, tested) - 1).clip(0, SCREEN_ODDS[1] - odds[1])
        # Where even the fainter cases lie far out, controls leave the first ranks to the guard.
        faint = _mean(np.exp(-score.clip(0, 100) / SHIFT), cases)
        shift = np.maximum(-SHIFT * np.log(faint + FLOOR), SHIFT)
        terms.append(_log_ratio(score, shift) + weight)
    return _log_sum(terms)


class _Scale:
    """Measures scores against the controls' own."""

    def __init__(self, controls: Array, depth: Array) -> None:
        self.controls, self.count = controls, controls.sum(axis=0)
        self.depth = depth[:, None] - _mean(depth[:, None], controls)
        # The prior keeps the slope near 0 when the controls' totals hardly differ.
        self.depth_variance = _mean(self.depth**2, controls) + 0.3 / self.count

    def standardised(self, scores: Array) -> Array:
        """Free of any trend with the total, and in a spread that outliers do not inflate."""
        scores = scores - _mean(scores, self.controls)
        scores -= self.depth * (_mean(self.depth * scores, self.controls) / self.depth_variance)
        limit = 2 * np.sqrt(_mean(scores**2, self.controls))
        clipped = scores[: len(self.controls)].clip(-limit, limit)
        centre = _mean(clipped, self.controls)
        # The floor keeps scores that differ only by rounding tied.
        return (scores - centre) / (np.sqrt(_mean((clipped - centre) ** 2, self.controls)) + 1e-4)

    def surprise(self, scores: Array) -> Array:
        """Minus the log of each fitted row's rank among the controls, as a share."""
        order = np.argsort(-scores[: len(self.controls)].T.round(6), kind="stable").T
        above = np.empty(order.shape)
        np.put_along_axis(above, order, np.take_along_axis(self.controls, order, 0).cumsum(0), 0)
        return np.log((1 + self.count) / (1 + above))

    def runner_up(self, scores: Array) -> Array:
        """The controls' second greatest score, which one true outlier among them cannot move."""
        own = np.where(self.controls > 0, scores[: len(self.controls)], -np.inf)
        return np.partition(own, -2, axis=0)[-2]

    def variance(self, cases: Array) -> Array:
        """Of the cases' mean score less the controls'. Cross-validation doubles it."""
        return 2 * (1 / np.maximum(cases.sum(axis=0), FLOOR) + 1 / self.count)

    def support(self, scores: Array, cases: Array) -> Array:
        """The log likelihood ratio for that difference, with its sign."""
        scores = scores[: len(cases)].clip(-3, 3)
        gap = _mean(scores, cases) - _mean(scores, self.controls)
        return gap * np.abs(gap) / self.variance(cases) / 2


def _overlap(scores: Array, scale: _Scale, known: Array, tested: Array) -> Array:
    """The share of the tested rows that are like the known cases, shrunk towards a half."""
    noise = scale.variance(known)
    theirs, ours = _mean(scores, known), _mean(scores, tested)
    return ((theirs * ours + noise / 2) / (theirs**2 + noise)).clip(0, 1)


def _mean(scores: Array, labels: Array) -> Array:
    total = np.einsum("ij,ij->j", *np.broadcast_arrays(scores[: len(labels)], labels))
    return total / np.maximum(labels.sum(axis=0), 1)


def _log_ratio(scores: Array, shift: Array) -> Array:
    return shift * (scores - shift / 2)


def _log_sum(terms: list[Array]) -> Array:
    top = reduce(np.maximum, terms)
    return top + np.log(sum(np.exp(term - top) for term in terms))
