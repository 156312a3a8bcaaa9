"""Batched searches for the estimates that have no closed form."""

from contextlib import suppress
from typing import Any

import numpy as np

from raostat.geometry.differences import natural_units
from raostat.geometry.optimise import Derivatives, Objective, minimise
from raostat.models.families.family import Family
from raostat.runtime.arrays import TINY, Array
from raostat.runtime.errors import ConvergenceError, InputError

MOST_SOLVED_PARAMETERS = 27  # a normal of six variables; differences cost the square of this
SCORING_STEPS = 25  # a regular fit takes under ten, and the others go to the damped search
SCORING_REACH = 0.5  # of one step, in information distance: the metric changes over about 1
HEAVY_TIES = 0.1  # the share of equal values that can make a density with free tails collapse
SPIKE = 1e3  # a density times the gap to the next value, which is under 1 for a sound fit
RIDGE_GAIN = 0.01  # of log likelihood, gained on a ridge that climbs to a limit of the family
BULK = 0.7  # the share of a sample from which a robust search starts


def scored(family: Family, samples: Array, starts: Array) -> Array:
    """Roots of the score, by Fisher scoring with BFGS updates. NaN where that does not settle.

    One pass over the data for each step makes this several times quicker than `search`.
    """
    found, rows = np.full(starts.shape, np.nan), np.arange(len(starts))
    points, size = starts, samples.shape[1]
    inverse = inverted(family.fisher_information(starts))
    score = family.total_score(samples, points) / size
    for _ in range(SCORING_STEPS):
        step = np.einsum("cij,cj->ci", inverse, score)
        length = np.sqrt(np.einsum("ci,ci->c", step, score))
        step /= np.maximum(length / SCORING_REACH, 1)[:, None]
        points = points + step
        found[rows[length < 1e-7]] = points[length < 1e-7]
        if not (on := length >= 1e-7).any():
            break
        if not on.all():
            rows, samples, points, step = rows[on], samples[on], points[on], step[on]
            inverse, score = inverse[on], score[on]
        change = score - (score := family.total_score(samples, points) / size)
        bend = np.einsum("ci,ci->c", step, change)
        weighted = step[..., None] / np.where(bend > 0, bend, np.inf)[:, None, None]
        turn = np.eye(step.shape[1]) - weighted * change[:, None]
        inverse = turn @ inverse @ turn.mT + weighted * step[:, None]
    # A root outside the family does not come back from free coordinates.
    inside = np.isclose(family.from_free(family.to_free(found)), found, rtol=1e-9, atol=0)
    return np.where(inside.all(axis=1, keepdims=True), found, np.nan)


def inverted(information: Array) -> Array:
    """Inverses of positive definite matrices in any units, and NaN for any other."""
    with np.errstate(all="ignore"):
        units = np.diagonal(information, axis1=-2, axis2=-1)[..., None] ** -0.5
        scaled, unit = information * units * units.mT, np.eye(information.shape[-1])
        sound = np.isfinite(scaled).all(axis=(-2, -1), keepdims=True)
        bends, axes = np.linalg.eigh(np.where(sound, scaled, unit))
        sound &= bends[..., :1, None] > 1e-13
        return np.where(sound, (axes / bends[..., None, :]) @ axes.mT * units * units.mT, np.nan)


def search(
    family: Family,
    loss: Objective,
    starts: list[Array],
    samples: Array,
    width: int,
    derivatives: Derivatives | None = None,
) -> Array:
    """The points of least loss, from several starts. ``loss`` takes points and rows."""
    check_size(family, starts[0])
    rows, noise = np.arange(len(samples)), RIDGE_GAIN / samples.shape[1]

    def free_loss(free: Array, rows: Array) -> Array:
        return loss(family.from_free(free), rows)

    def descent(start: Array) -> tuple[Array, Array]:
        free, (units, most) = family.to_free(start), family.free_scales(start)
        if derivatives is None:
            units = natural_units(lambda at: free_loss(at, rows), free, units, most)
        return minimise(free_loss, free, width, units, noise, most, derivatives)

    with suppress(ConvergenceError), np.errstate(all="ignore"):
        found, losses = map(np.array, zip(*map(descent, starts), strict=True))
        if np.isfinite(losses.min(axis=0)).all():
            return family.from_free(found[losses.argmin(axis=0), rows])
    check_collapse(family, samples, None)
    raise ConvergenceError(
        f"No best member of {family!r} was found for {samples.shape[1]} observations: the fit "
        "runs to the edge of the family. Fix a parameter, or choose a smaller family."
    )


def likeliest(
    family: Any, samples: Array, starts: list[Array], derivatives: Derivatives | None = None
) -> Array:
    """By `search`."""

    def loss(points: Array, rows: Array) -> Array:
        return family.log_likelihood(samples[rows], points) / -samples.shape[1]

    return search(family, loss, starts, samples, samples[0].size, derivatives)


def bulk(samples: Array) -> Array:
    """The observations nearest to each sample's median, which outliers do not reach."""
    gaps = np.abs(samples - np.median(samples, axis=1, keepdims=True))
    if gaps.ndim > 2:
        usual = np.quantile(gaps, BULK, axis=1, keepdims=True)
        gaps = (gaps / np.where(usual > 0, usual, gaps.mean(axis=1, keepdims=True) + TINY)).max(2)
    # Ties go by value, so that the order of the observations does not matter.
    order = np.lexsort((*np.moveaxis(np.atleast_3d(samples), 2, 0), gaps), axis=1)
    kept = order[:, : max(int(samples.shape[1] * BULK), samples[0, 0].size + 3)]
    return samples[np.arange(len(samples))[:, None], kept]


def most_repeated(samples: Array) -> tuple[Array, Array]:
    """Each sample's commonest value, and its number of copies."""
    ordered, places = np.sort(samples, axis=1), np.arange(samples.shape[1])
    firsts = np.maximum.accumulate(places * (np.diff(ordered, prepend=np.nan) != 0), axis=1)
    runs = places - firsts + 1
    return ordered[np.arange(len(ordered)), runs.argmax(axis=1)], runs.max(axis=1)


def tied_error(family: Family, value: float, copies: int, size: int) -> InputError:
    """For a sample on whose commonest value a density can collapse."""
    return InputError(
        f"{copies} of the {size} values are equal, to {value:g}, so the fit of {family!r} "
        "narrows to that point without end. Fix its scale, or treat the values as categories."
    )


def check_size(family: Family, points: Array) -> None:
    """Refuse more parameters than a solver can take by differences."""
    if points.shape[-1] > MOST_SOLVED_PARAMETERS:
        raise InputError(
            f"This has no closed form for {family!r}, and the solver takes at most "
            f"{MOST_SOLVED_PARAMETERS} parameters, not {points.shape[-1]}."
        )


def heavily_tied(family: Family, samples: Array) -> Array:
    """The samples that repeat a value more than measurements of a density would."""
    if samples.ndim > 2 or family.discrete:
        return np.zeros(0, np.intp)
    return np.flatnonzero(most_repeated(samples)[1] > max(1, HEAVY_TIES * samples.shape[1]))


def check_collapse(family: Family, samples: Array, points: Array | None) -> None:
    """Refuse heavy ties that have no fit, or one far narrower than the gap to the next value."""
    if not len(tied := heavily_tied(family, samples)):
        return
    (values, copies), spikes = most_repeated(samples[tied]), np.full(len(tied), np.inf)
    if points is not None:
        gaps = np.abs(samples[tied] - values[:, None])
        nearest = np.where(gaps > 0, gaps, gaps.max(axis=1, keepdims=True)).min(axis=1)
        with np.errstate(all="ignore"):
            spikes = family.log_densities(values[:, None], points[tied])[:, 0] + np.log(nearest)
    if spikes[worst := spikes.argmax()] > np.log(SPIKE):
        raise tied_error(family, values[worst], copies[worst], samples.shape[1])
