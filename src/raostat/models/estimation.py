"""Fitting a submodel or a family to a sample, or to each of a table."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from statistics import NormalDist
from typing import Any

import numpy as np

from raostat.data.measurements import Measurements
from raostat.models.base import Model, Regular, needs
from raostat.models.choice import choose_model
from raostat.models.families.family import Family
from raostat.models.families.fitting import inverted
from raostat.models.families.unrounding import FEW_VALUES, unrounded
from raostat.models.robust import robust_estimate
from raostat.models.submodels.mixtures import Mixture
from raostat.runtime.arrays import Array, row_blocks
from raostat.runtime.errors import InputError
from raostat.runtime.limits import fraction
from raostat.runtime.parallel import serial_blas
from raostat.spaces.observations import Member, Observations

METHODS = ("robust", "hellinger", "likelihood")
# Rounding biases a spread by 0.4 p² √n standard errors, where p is the commonest value's share.
COARSE_ROUNDING = 0.5
TURNS = 2  # each leaves step² / 12 variances of the bias that it found
MOST_VECTORS = 3_000  # in the density estimate behind a misfit, which costs the square of this
SHOWN_WEIGHTS = 6  # of a mixture's weights, the largest


@dataclass(frozen=True, eq=False, repr=False)
class Estimate:
    """A fitted member. For a table, every number becomes an array with one entry for each sample.

    Attributes:
        parameters: A family's dict, or a submodel's vector.
        standard_errors: In the same form. They are NaN where the information is infinite, as on
            the edge of most models.
        misfit: The Hellinger distance from the sample's density estimate to the member.
        weights: For a mixture, every profile's weight, by name.
        names: Of a table's samples, if it has any.
    """

    parameters: Any
    standard_errors: Any
    misfit: Any
    weights: dict[Any, Any] | None
    names: tuple[str, ...] | None
    _mixture: Mixture | None = field(repr=False)
    _samples: Any = field(repr=False)

    def intervals(self, confidence_level: float = 0.95) -> dict[Any, Any]:
        """A mixture's weights, by name, as ``(low, high)``; for a table, shape (m, 2).

        They come from the profile likelihood, so they stay within 0 and 1, and they hold where
        other weights are 0. Within other models, use `confidence_region`.
        """
        if (model := self._mixture) is None:
            raise InputError("Only a mixture has weights: for parameters, use confidence_region.")
        reach = NormalDist().inv_cdf((1 + fraction(confidence_level, "The confidence level")) / 2)
        with serial_blas():
            bounds = model.weight_bounds(self._samples.batch(slice(None)), reach)
        # They are about the most likely weights, from which a robust fit can differ.
        own = np.column_stack(list((self.weights or {}).values()))
        bounds = np.stack([np.minimum(bounds[..., 0], own), np.maximum(bounds[..., 1], own)], -1)
        found = map(tuple, bounds[0].tolist()) if self._samples.single else bounds.swapaxes(0, 1)
        return dict(zip(model.names, found, strict=True))

    def to_frame(self, confidence_level: float = 0.95) -> Any:
        """A mixture's weights and `intervals`, as a pandas frame by sample and profile."""
        import pandas

        intervals, weights = self.intervals(confidence_level), self.weights or {}
        cells = np.stack([np.c_[weights[n], np.atleast_2d(intervals[n])] for n in weights], 1)
        levels = [self.names or range(len(cells)), list(weights)]
        index = pandas.MultiIndex.from_product(levels, names=["sample", "profile"])
        return pandas.DataFrame(cells.reshape(-1, 3), index, ["weight", "low", "high"])

    def __repr__(self) -> str:
        with np.printoptions(precision=4, threshold=20, legacy="1.25"):
            if self.weights is None:
                found = f"parameters={self.parameters}, standard_errors={self.standard_errors}"
            else:
                top = sorted(self.weights.items(), key=lambda own: -np.mean(own[1]))
                found = ", ".join(f"{n}={np.round(own, 3)}" for n, own in top[:SHOWN_WEIGHTS])
                found += ", ..." * (len(top) > SHOWN_WEIGHTS)
            return f"Estimate({found}, misfit={np.round(self.misfit, 4)})"


def estimate(sample: Any, *, within: Model, method: str = "robust") -> Estimate:
    """Estimate parameters, by default so that wild observations do not move them.

    Beran's minimum Hellinger distance estimate maximises ``∫ sqrt(f p)``, where f is the sample's
    frequencies or a kernel estimate of its density. Thin counts, long tails and several variables
    bias it, and there the default is the most likely member once wild observations are set aside.
    The default also allows for coarse rounding.
    All are efficient in large samples, with standard errors ``sqrt(diag(I⁻¹) / n)``.

    Args:
        sample: Observations, shape (n,) or (n, variables); for a submodel, counts, shape (k,).
            Or a table, with one such sample in each row.
        within: A family or a submodel.
        method: "robust"; "hellinger" for Beran's estimate always; or "likelihood".

    Examples:
        >>> import raostat as rs
        >>> fit = rs.estimate([2, 3, 3, 4, 1, 2, 5, 3, 90], within=rs.families.Poisson())
        >>> round(fit.parameters["mean"], 1), round(fit.standard_errors["mean"], 1)
        (2.8, 0.6)
    """
    if method not in METHODS:
        raise InputError(f"method must be 'robust', 'hellinger' or 'likelihood', not {method!r}.")
    model: Any = needs(choose_model(within), Regular, "parameters to estimate")
    if method == "robust" and isinstance(model, Family) and not model.discrete:
        sample = _without_rounding(model, Observations(model).read(sample, "the sample"))
    samples = model.space.samples(sample, "the sample")
    # Observations stack only at equal sizes.
    keys = samples.sizes if isinstance(model, Family) else np.zeros(len(samples))
    groups = [np.flatnonzero(keys == key) for key in np.unique(keys)]
    parts: list[Any] = []
    with serial_blas():
        for group in groups:
            for block in row_blocks(len(group), 8 * samples.batch(group[:1]).size):
                batch, sizes = samples.batch(group[block]), samples.sizes[group[block]]
                fits = _fitted(model, batch, method)
                found = [_errors(model, *own) for own in zip(fits, sizes, strict=True)]
                parts += zip(fits, found, _misfit(model, batch, fits), strict=True)
    points, errors, misfits = zip(
        *(parts[at] for at in np.argsort(np.concatenate(groups))), strict=True
    )

    def shaped(values: Any) -> Any:
        return values[0] if samples.single else _stacked(values)

    weights = None
    kept: tuple[Any, Any] = None, None
    if isinstance(model, Mixture):
        rows, kept = model.weights(np.array(points)).tolist(), (model, samples)
        weights = shaped([dict(zip(model.names, row, strict=True)) for row in rows])
    parameters = shaped([model.parameters(point) for point in points])
    misfit = shaped(np.sqrt(np.maximum(misfits, 0)).tolist())
    return Estimate(parameters, shaped(errors), misfit, weights, samples.rows, *kept)


def _without_rounding(family: Any, raw: Measurements) -> Measurements:
    """Coarsely rounded values, spread over their intervals by their own fit, as in EM.

    As they stand they add Sheppard's ``step² / 12`` to the variance, or lie outside the support.
    """
    samples = list(raw.samples)
    for row, sample in enumerate(samples):
        ties = [np.unique(own, return_counts=True)[1] for own in sample.reshape(len(sample), -1).T]
        coarse = max(own.max() for own in ties) ** 2 > COARSE_ROUNDING * len(sample) ** 1.5
        fault = raw.variables == 1 and family.fault(sample)
        if not (coarse or fault) or min(map(len, ties)) <= FEW_VALUES:
            continue
        alone = Measurements(sample, raw.variables, resolution=raw.resolution)
        filled = unrounded(alone, family) if fault else alone
        for _ in range(0 if family.fault(filled.samples[0]) else TURNS):
            member = Member(family, _fitted(family, filled.samples[0][None], "robust")[0])
            if (filled := member.unrounded(alone)) is alone:
                break
        samples[row] = filled.samples[0]
    return raw.holding(samples)


def _fitted(model: Any, batch: Array, method: str) -> Array:
    for sample in batch if isinstance(model, Family) else ():
        model.check_spread(sample)
    if method == "likelihood":
        return model.maximum_likelihood(batch)
    return (
        model.minimum_hellinger(batch) if method == "hellinger" else robust_estimate(model, batch)
    )


def _misfit(model: Any, batch: Array, points: Array) -> Array:
    if batch.ndim > 2 and not model.discrete and batch.shape[1] > MOST_VECTORS:
        evenly = np.linspace(0, batch.shape[1] - 1, MOST_VECTORS).astype(int)
        batch = np.array([sample[np.lexsort(sample.T)[evenly]] for sample in batch])
    return model.misfit(batch, points)


def _errors(model: Regular, point: Array, size: int) -> Any:
    """Found in units of the member's own spread, whose square may be too large to hold."""
    own, units = model.standardised(point) if isinstance(model, Family) else (model, 1.0)
    with np.errstate(all="ignore"):
        covariance = inverted(own.fisher_information((point / units)[None])[0]) / size
    if np.all(units == 1):
        return model.errors(covariance)
    return model.parameters(np.sqrt(covariance.diagonal()) * units)


def _stacked(values: Any) -> Any:
    """Dicts of the same names as one dict of arrays, and anything else as one array."""
    if isinstance(values[0], Mapping):
        return {name: _stacked([own[name] for own in values]) for name in values[0]}
    return np.array(values)
