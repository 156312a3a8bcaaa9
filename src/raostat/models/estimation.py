"""Fitting a submodel or a family to one sample."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from raostat.models.base import Model, Regular, needs
from raostat.models.choice import choose_model
from raostat.runtime.errors import InputError

METHODS = {"hellinger": "minimum_hellinger", "likelihood": "maximum_likelihood"}


@dataclass(frozen=True, eq=False)
class Estimate:
    """A fitted member.

    Attributes:
        parameters: A family's dict, or a submodel's vector.
        standard_errors: In the same form. They are NaN on the edge of the model.
        misfit: The Hellinger distance from the sample's density estimate to the member.
    """

    parameters: Any
    standard_errors: Any
    misfit: float


def estimate(sample: Any, *, within: Model, method: str = "hellinger") -> Estimate:
    """Estimate parameters, by default by Beran's minimum Hellinger distance.

    That estimate maximises ``∫ sqrt(f p)``, where f is the sample's frequencies or a kernel
    estimate of its density. It is as efficient as maximum likelihood in large samples, so both
    have standard errors ``sqrt(diag(I⁻¹) / n)``, but it ignores wild observations.

    Args:
        sample: Observations, shape (n,) or (n, variables); for a submodel, counts, shape (k,).
        within: A family or a submodel.
        method: "hellinger" or "likelihood".

    Examples:
        >>> import raostat as rs
        >>> fit = rs.estimate([2, 3, 3, 4, 1, 2, 5, 3, 90], within=rs.families.Poisson())
        >>> round(fit.parameters["mean"], 1), round(fit.standard_errors["mean"], 1)
        (2.8, 0.6)
    """
    if method not in tuple(METHODS):
        raise InputError(f"method must be 'hellinger' or 'likelihood', not {method!r}.")
    model = needs(choose_model(within), Regular, "parameters to estimate")
    samples = model.space.samples(sample, "the sample")
    if len(samples) > 1:
        raise InputError(f"estimate takes one sample, not {len(samples):,}.")
    batch = samples.batch(np.zeros(1, np.intp))
    point = getattr(model, METHODS[method])(batch)
    information = model.fisher_information(point)[0] * samples.sizes[0]
    regular = np.isfinite(information).all() and np.linalg.det(information) > 0
    covariance = np.linalg.inv(information) if regular else np.full(information.shape, np.nan)
    misfit = float(np.sqrt(max(model.misfit(batch, point)[0], 0)))
    return Estimate(model.parameters(point[0]), model.errors(covariance), misfit)
