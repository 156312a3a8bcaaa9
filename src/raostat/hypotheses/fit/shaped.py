"""Every sample of one variable has the shape of a family, against any other shape."""

from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from raostat.hypotheses.fit.composite import Composite, read_observations
from raostat.laws.bootstrap import LinearResiduals, Ranks, Residuals, TalliedResiduals
from raostat.laws.counts import Multinomial
from raostat.models.families.family import Family
from raostat.models.families.unrounding import unrounded
from raostat.models.nesting import Nesting
from raostat.models.simplex import Simplex
from raostat.runtime.arrays import Array, normalised
from raostat.runtime.caching import cached_property
from raostat.runtime.errors import InputError

LINEAR_SIZE = 1000  # from which the fit's effect on the residuals is taken as linear
QUANTILE_DRAWS = 2**14  # they place a member's quantiles to 1%, which is enough for slopes
LEAST_LEVEL = 1e-15  # a distribution function resolves no less than this, near 1
DESCRIBED = 0.1  # the largest p-value at which words would describe more than chance
THIN_MIDDLE = 0.15  # the stretch of the central quantiles; a uniform's, from a normal, is about 0.3
TAIL = 2.3  # the normal score at which a tail is described: one value in a hundred


def goodness_of_fit(observed: Any, family: Family) -> Composite:
    """From a user's inputs."""
    raw = read_observations(observed, family)
    count = family.size(raw.variables)
    least = raw.variables + 2 if family.takes_vectors else max(count + 1, 3)
    if raw.sizes[row := raw.sizes.argmin()] < least:
        place = "" if raw.single else f", as in sample {raw.rows[row] if raw.rows else row}"
        raise InputError(
            f"A test of the fit of {family!r} takes at least {least} observations in each sample, "
            f"not {raw.sizes[row]}{place}."
        )
    for sample in raw.samples if raw.single or family.takes_vectors else ():
        family.check_spread(sample)
    samples = family.space.samples(unrounded(raw, family), "the sample")
    kind = Unshaped if family.takes_vectors else Shaped
    return kind(samples, Nesting(family, Simplex(family.space), family.description))


class Unshaped(Composite):
    """A family against any distribution, where observations are vectors."""

    @cached_property
    def members(self) -> Array:
        """Without units, and rounded by under a standard error, so that samples share draws."""
        nesting, fits = self.nesting, self.fits
        if nesting.is_pivotal:
            return super().members
        steps = np.exp2(np.floor(np.log2(self.each(lambda x, rows: nesting.errors(x, fits[rows])))))
        family = nesting.null
        steps *= 1 if family.discrete else 2  # a shape moves the law less than a count's mean
        with np.errstate(all="ignore"):
            rounded = np.rint(family.to_free(_unitless(family, fits)) / steps) * steps
        return _unitless(family, family.from_free(rounded))[:, None]


@dataclass(eq=False)
class Shaped(Unshaped):
    """Samples are seen through their residuals."""

    _laws: dict[Any, Residuals] = field(default_factory=dict, repr=False)

    def law(self, rows: Array, index: int = 0) -> Residuals:
        size, member = int(self.samples.sizes[rows[0]]), self.members[rows[0], 0]
        if (key := (size, member.tobytes())) not in self._laws:
            self._laws[key] = self._law(member, Ranks(size))
        return self._laws[key]

    def batch(self, rows: Array) -> Array:
        return self.law(rows).observed(self.samples.batch(rows))

    def departures(self, pvalues: Array) -> list[str]:
        """From a cubic through the normal quantile plot of the residuals."""
        from scipy.special import ndtri

        def words(batch: Array, rows: Array) -> Array:
            ranks = Ranks(batch.shape[1])
            roots = np.sqrt(ranks.weights)
            gaps = (ndtri(_residuals(self.nesting.null, ranks, batch)) - ranks.expected) * roots
            powers = np.vander(ranks.expected, min(4, ranks.size)) * roots[:, None]
            cubics = np.linalg.lstsq(powers, gaps.T)[0]
            smooth = ((powers @ cubics) ** 2).sum(axis=0) > (gaps**2).sum(axis=1) / 2
            end = min(TAIL, ranks.expected[-1])
            tails = (np.vander([-end, end], len(cubics)) @ cubics).T * [-1, 1]
            return np.array(list(map(_in_words, tails, cubics[-2], smooth)), object)

        return np.where(pvalues <= DESCRIBED, self.each(words), "").tolist()

    def _law(self, member: Array, ranks: Ranks) -> Residuals:
        family, size = self.nesting.null, ranks.size
        parts = ranks, family.space.law(member, size), partial(_residuals, family, ranks)
        if size < LINEAR_SIZE or not family.regular:
            return Residuals(*parts)
        drawn = family.draw(member, (QUANTILE_DRAWS,), np.random.default_rng(0))
        if not family.discrete:
            return LinearResiduals(*parts, self._slopes(member, ranks, drawn))
        # A second parameter may be on an edge, where one step of scoring is no fit.
        if len(member) > 1 or not 0 < (reach := np.ptp(drawn)) < size / 10:
            return Residuals(*parts)
        values = np.arange(drawn.min() - reach - 2, drawn.max() + reach + 3)
        values = values[family.values.holds(values)]
        shares = normalised(np.exp(family.log_densities(values[None], member[None])[0]))
        of_tallies = partial(_of_tallies, family, ranks, member, values)
        return TalliedResiduals(*parts, Multinomial(shares, size), of_tallies)

    def _slopes(self, member: Array, ranks: Ranks, drawn: Array) -> Array:
        """How a change of one standard error in each parameter moves the residuals."""
        from scipy.special import ndtr, ndtri

        family = self.nesting.null
        x = np.quantile(drawn, ndtr(ranks.expected))
        steps = np.diag(self.nesting.errors(drawn[None, :LINEAR_SIZE], member[None])[0])
        moved = family.from_free(family.to_free(member[None]) + np.vstack([steps, -steps]) / 4)
        levels = family.cdf(np.tile(x, (len(moved), 1)), moved)
        return np.subtract(*np.split(ndtri(levels.clip(LEAST_LEVEL, 1 - LEAST_LEVEL)), 2)).T


def _residuals(family: Family, ranks: Ranks, samples: Array) -> Array:
    ordered = np.sort(samples, axis=1)
    fits, x = family.maximum_likelihood(ordered), ordered[:, ranks.places]
    if not family.discrete:
        return family.cdf(x, fits).clip(LEAST_LEVEL, 1 - LEAST_LEVEL)
    places, changes = np.arange(ranks.size), np.diff(ordered) != 0
    starts, later = (
        np.maximum.accumulate(places * np.pad(own, ((0, 0), (1, 0))), axis=1)
        for own in (changes, changes[:, ::-1])
    )
    first, stop = starts[:, ranks.places], ranks.size - later[:, ::-1][:, ranks.places]
    return _in_steps(family, fits, x, (ranks.places + 0.5 - first) / (stop - first))


def _of_tallies(
    family: Family, ranks: Ranks, member: Array, values: Array, tallies: Array
) -> Array:
    """The same from the copies of each value, with one step of Fisher scoring as the fit."""
    scores = tallies @ family.scores(values[None], member[None])[0] / ranks.size
    fits = member + scores / family.fisher_information(member[None])[0]
    fits = family.from_free(family.to_free(fits))  # rounding can carry one over an edge
    stops = tallies.cumsum(axis=1)
    cells = (stops[:, None] <= ranks.places[:, None]).sum(axis=2)
    copies, stop = (np.take_along_axis(own, cells, axis=1) for own in (tallies, stops))
    return _in_steps(family, fits, values[cells], 1 - (stop - ranks.places - 0.5) / copies)


def _in_steps(family: Family, fits: Array, x: Array, shares: Array) -> Array:
    """Equal counts lie evenly spaced up their step of the distribution function."""
    levels = family.cdf(x, fits) - (1 - shares) * np.exp(family.log_densities(x, fits))
    return levels.clip(LEAST_LEVEL, 1 - LEAST_LEVEL)


def _unitless(family: Any, points: Array) -> Array:
    """With a free location at 0 and a free scale of 1, unless a fixed parameter has units."""
    powers = getattr(family, "powers", {})
    if not powers or any(family.fixed[name] for name in powers.keys() & family.fixed.keys()):
        return points
    values, (scale, power) = family.unpack(points), list(powers.items())[-1]
    unit = values[scale] ** power
    for name, own in powers.items():
        values[name] = values[name] / unit**own * (family.domains[name].low > -np.inf)
    return family.pack(values)


def _in_words(tails: Array, stretch: float, smooth: bool) -> str:
    if not smooth:
        return "clusters, gaps or stray values that the fit lacks"
    parts = [
        f"a {'longer' if own > 0 else 'shorter'} {side} tail"
        for side, own in zip(("left", "right"), tails, strict=True)
        if abs(own) >= np.abs(tails).max() / 3
    ]
    parts += ["a flatter or two-peaked middle"] * bool(stretch > THIN_MIDDLE)
    return " and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]])) + " than the fit"
