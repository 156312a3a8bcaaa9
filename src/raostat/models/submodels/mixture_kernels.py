"""The weights of a mixture, by Newton's method with an active set (mix-SQP; Kim et al. 2020).

With ``q = w @ profiles``, the likelihood is ``sum x log q`` and the affinity ``2 sum sqrt(x q)``.
Both are concave and homogeneous, so subtracting ``sum w`` replaces the constraint that the weights
sum to 1, and only ``w >= 0`` is left. Each step solves its quadratic model under that exactly.
"""

import numpy as np

from raostat.runtime.arrays import Array
from raostat.runtime.jit import kernel

MOST_NEWTON_STEPS = 200  # a fit takes under ten
EM_STEPS = 10  # cheap, and they bring the fitted shares near enough for Newton's method
HESSIAN_RIDGE = 1e-11  # keeps a step defined where the data cannot tell profiles apart
SETTLED_GAIN = 1e-10  # the gain still promised, for each observation; the last step squares it
LOST_SHARE = 1e-16  # a share of a sample that is lost beside 1, yet would take many steps to fit
LEAST_KEPT = 0.1  # of a fitted share in one step: Newton's method only doubles one that is too low


@kernel()
def fit_weights(profiles: Array, samples: Array, by_likelihood: bool) -> Array:
    """For rows of counts or shares, shape (count, profiles). NaN where a fit did not settle."""
    found = np.empty((len(samples), len(profiles)))
    for row in range(len(samples)):
        seen, shares = _seen(profiles, samples[row])
        found[row] = 1 / len(profiles)
        if len(shares):
            _maximise(seen, shares, found[row], by_likelihood, True)
    return found


@kernel()
def profile_bounds(profiles: Array, samples: Array, fits: Array, reach: float) -> Array:
    """Where each weight's profile deviance reaches ``reach²``, shape (count, profiles, 2).

    An absent profile can only be fitted too high, at the cost of those that are present. Such a
    weight takes 1 from the deviance on average, so upper bounds allow 1 for each that may be noise.
    """
    found, possible = (
        np.zeros((len(samples), len(profiles), 2)),
        np.ones(len(profiles)) @ profiles > 0,
    )
    found[:, :, 1] = 1
    for row in range(len(samples)):
        seen, shares = _seen(profiles, samples[row])
        fit, total, noisy = fits[row], samples[row][possible].sum(), 0
        for end in range(2 if len(shares) else 0):
            scaled = np.sqrt((reach**2 + noisy) / total)
            for own in range(len(profiles)):
                found[row, own, end] = _bound(seen, shares, fit, own, float(end), scaled)
            noisy = ((fit > 0) & (found[row, :, 0] == 0)).sum()
    return found


@kernel()
def _seen(profiles: Array, sample: Array) -> tuple[Array, Array]:
    """The categories that were seen and that some profile can give, and their shares."""
    kept = np.flatnonzero(
        (sample > LOST_SHARE * sample.sum()) & (np.ones(len(profiles)) @ profiles > 0)
    )
    seen, shares = np.empty((len(profiles), len(kept))), sample[kept]
    for own in range(len(profiles)):
        for cell in range(len(kept)):
            seen[own, cell] = profiles[own, kept[cell]]
    return seen, shares / shares.sum()


@kernel()
def _bound(seen: Array, shares: Array, fit: Array, own: int, end: float, reach: float) -> float:
    """Newton's method on the root deviance, which is nearly linear in the weight, in a bracket."""
    inner, outer, fitted = fit[own], end, fit @ seen
    if abs(end - inner) < 1e-12:
        return end
    others = np.flatnonzero(np.arange(len(fit)) != own)
    rest, weights = seen[others], fit[others] + (1e-3 if fit[own] > 1 - 1e-9 else 0.0)
    # Twice the reach if no other profile could stand in for this one.
    guess = 2 * reach / np.sqrt((shares * (seen[own] / fitted - 1) ** 2).sum())
    weight = inner + np.sign(end - inner) * min(guess, abs(end - inner) / 2)
    for _ in range(MOST_NEWTON_STEPS):
        # With one weight held, the rest is a mixture of profiles that all contain that part.
        held = weight * seen[own] + (1 - weight) * rest
        weights /= weights.sum()
        _maximise(held, shares, weights, True, False)
        trial = weights @ held
        root = np.sqrt(max(2 * (shares * np.log(fitted / trial)).sum(), 0.0))
        if np.isnan(trial[0]):
            return np.nan
        inner, outer = (weight, outer) if root < reach else (inner, weight)
        slope = (shares * (1 - seen[own] / trial)).sum() / (1 - weight) / root
        weight += (reach - root) / slope
        within = (weight - inner) * (outer - weight) >= 0
        if within and abs(root / reach - 1) < 1e-2:
            return weight
        if not within:
            weight = outer + (inner - outer) * (1e-2 if outer == end else 0.5)
        if abs(outer - inner) < 1e-4 * reach**2:
            return outer
    return np.nan


@kernel()
def _maximise(seen: Array, shares: Array, weights: Array, by_likelihood: bool, cold: bool) -> None:
    """Improves ``weights`` in place. Unless ``cold``, they are taken to be nearly right."""
    for _ in range(EM_STEPS * cold):
        weights *= seen @ (shares / (weights @ seen))
    target = weights * (not cold)
    for _ in range(MOST_NEWTON_STEPS):
        fitted = weights @ seen
        pulls = shares / fitted if by_likelihood else np.sqrt(shares / fitted)
        gradient = seen @ pulls - 1
        moving = np.flatnonzero((weights > 0) | (gradient > 0))
        roots = np.sqrt(pulls / fitted * (1 if by_likelihood else 0.5))
        scaled = np.empty((len(moving), len(shares)))
        for row in range(len(moving)):
            for cell in range(len(shares)):
                scaled[row, cell] = seen[moving[row], cell] * roots[cell]
        hessian, start, best = scaled @ scaled.T, weights[moving], target[moving]
        for row in range(len(moving)):
            hessian[row, row] += HESSIAN_RIDGE * (1 + hessian[row, row])
        _non_negative(hessian, gradient[moving] + hessian @ start, best)
        target[:] = 0
        target[moving] = best
        change, promised = (target - weights) @ seen / fitted, gradient @ (target - weights)
        if promised < SETTLED_GAIN and change.min() > -0.5:
            weights[:] = target / target.sum()
            return
        # A step that takes under a quarter from each share is sure to gain, so it needs no trial.
        length = min(1.0, (1 - LEAST_KEPT) / max(-change.min(), 0.5))
        while length * change.min() < -0.25:
            moves = (
                np.log1p(length * change) if by_likelihood else 2 * np.sqrt(1 + length * change) - 2
            )
            if (pulls * fitted) @ (moves - length * change) > -0.9 * length * promised:
                break
            length /= 2
        weights += length * (target - weights)
    weights[:] = np.nan


@kernel()
def _non_negative(hessian: Array, linear: Array, point: Array) -> None:
    """Lawson and Hanson's least ``y' H y / 2 - linear' y`` over ``y >= 0``, from ``point``."""
    size = len(point)
    order, factor, solved = np.empty(size, np.intp), np.empty((size, size)), np.empty(size)
    count = factored = 0
    for start in np.flatnonzero(point > 0):
        order[count], count = start, count + 1
    for _ in range(10 * size + 10):
        _solve(hessian, linear, order[:count], factored, factor, solved)
        factored, length, blocking = count, 1.0, -1
        for row in range(count):
            now = point[order[row]]
            if solved[row] < 0 and now <= length * (now - solved[row]):
                length, blocking = now / (now - solved[row]), row
        for row in range(count):
            point[order[row]] = max(point[order[row]] * (1 - length) + length * solved[row], 0.0)
        if blocking >= 0:
            point[order[blocking]], count, factored = 0, count - 1, blocking
            for row in range(blocking, count):
                order[row] = order[row + 1]
            continue
        entering, most = -1, HESSIAN_RIDGE
        for own in range(size):
            if point[own] == 0:
                pull = linear[own]
                for row in range(count):
                    pull -= hessian[own, order[row]] * solved[row]
                if pull > most and own not in order[:count]:
                    entering, most = own, pull
        if entering < 0:
            return
        order[count], count = entering, count + 1


@kernel()
def _solve(
    hessian: Array, linear: Array, order: Array, factored: int, factor: Array, solved: Array
) -> None:
    """By a Cholesky factor with its diagonal inverted, whose first ``factored`` rows still hold."""
    for row in range(factored, len(order)):
        for column in range(row + 1):
            left = hessian[order[row], order[column]]
            for inner in range(column):
                left -= factor[row, inner] * factor[column, inner]
            diagonal = column == row
            factor[row, column] = (
                1 / np.sqrt(max(left, HESSIAN_RIDGE)) if diagonal else left * factor[column, column]
            )
    for row in range(len(order)):
        left = linear[order[row]]
        for inner in range(row):
            left -= factor[row, inner] * solved[inner]
        solved[row] = left * factor[row, row]
    for row in range(len(order) - 1, -1, -1):
        solved[row] *= factor[row, row]
        for inner in range(row):
            solved[inner] -= factor[row, inner] * solved[row]
