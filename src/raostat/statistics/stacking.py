"""Several held-out scores become one, each weighted by how well it ranks the cases.

Arrays have shape (rows, columns), with a column for each labelling of the fitted rows, which come
first. Every weight and scale is found within its column, so none can favour the tested unit.
"""

from typing import NamedTuple

import numpy as np

from raostat.runtime.arrays import Array

SHIFT = 2.0  # the alternative of each score, in the controls' standard deviations
# Prior weights of the ridge regression, the mixture over rows, and each score of the guard.
RIDGE_PRIOR, MIXTURE_PRIOR, GUARD_PRIOR = 1.0, 0.5, 0.1
SHARPNESS = 8.0  # a score that makes the cases' p-values 10% smaller gets twice the weight
# Log odds against the guard, before and at most: of the known cases' direction, and the screen's.
# Most screens hold nothing to learn from, and the guard always keeps about 3%.
KNOWN_ODDS, SCREEN_ODDS = (2.0, 3.5), (-3.0, 4.5)
RUNNER_UP = 3.0  # the guard's second greatest log ratio among 100 normal controls
KNEE = 5.0  # about where it beats 95% of controls beside a direction; then it grows slowly
TRACE = 1e-6  # of a row's best affinity: so no likelihood ratio is past a million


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
        return np.log((self.affinities @ labels + TRACE) / np.maximum(self.kept @ labels, 1))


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
        shared, weight = zip(guards, guard_shares, strict=True), sum(guard_shares)
        guard = _log_sum([_log_ratio(own) + np.log(share / weight) for own, share in shared])
        # Real controls have heavy tails, which must not take the first ranks from the cases.
        guard /= np.maximum(scale.runner_up(guard) / RUNNER_UP, 1)
        guard = np.minimum(guard, KNEE) + np.log1p(np.maximum(guard - KNEE, 0))
        terms.append(np.logaddexp(guard, evidence.alarm[:, None]) + np.log(weight))
    overlap = _overlap(evidence, scale, known, tested)
    guard_tails = [scale.surprise(own) for own in guards] if known.any() or tested.any() else []
    for cases, others, odds in ((known, tested, KNOWN_ODDS), (tested, known, SCREEN_ODDS)):
        if not cases.any():
            continue
        labels = cases + overlap * others
        raw = evidence.regression @ labels, evidence.density(labels) - usual
        learnt = [scale.standardised(own) for own in raw]
        tails = [scale.surprise(own) for own in learnt] + guard_tails
        merits = SHARPNESS * np.array([_mean(own, cases) for own in tails])
        priors = RIDGE_PRIOR, MIXTURE_PRIOR, *[GUARD_PRIOR] * len(guards)
        weights = np.exp(merits - merits.max(axis=0)) * np.array(priors)[:, None]
        score = scale.standardised(np.einsum("sc,src->rc", weights, learnt + guards))
        z = scale.separation(score, cases)
        terms.append(_log_ratio(score) + np.minimum(odds[0] + z * np.abs(z) / 2, odds[1]))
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
        return 2 * (1 / np.maximum(cases.sum(axis=0), TRACE) + 1 / self.count)

    def separation(self, scores: Array, cases: Array) -> Array:
        """That difference, in standard errors."""
        scores = scores[: len(cases)].clip(-3, 3)
        return (_mean(scores, cases) - _mean(scores, self.controls)) / np.sqrt(self.variance(cases))


def _overlap(evidence: Evidence, scale: _Scale, known: Array, tested: Array) -> Array | float:
    """The share of the tested rows that are like the known cases, shrunk towards a half."""
    if not (known.any() and tested.any()):
        return 0.0
    scores, noise = scale.standardised(evidence.regression @ known), scale.variance(known)
    theirs, ours = _mean(scores, known), _mean(scores, tested)
    return ((theirs * ours + noise / 2) / (theirs**2 + noise)).clip(0, 1)


def _mean(scores: Array, labels: Array) -> Array:
    total = np.einsum("ij,ij->j", *np.broadcast_arrays(scores[: len(labels)], labels))
    return total / np.maximum(labels.sum(axis=0), 1)


def _log_ratio(scores: Array) -> Array:
    return SHIFT * (scores - SHIFT / 2)


def _log_sum(terms: list[Array]) -> Array:
    top = np.max(terms, axis=0)
    return top + np.log(sum(np.exp(term - top) for term in terms))
