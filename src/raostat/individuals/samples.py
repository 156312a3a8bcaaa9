"""Which of several populations a whole sample comes from (Miñarro & Oller, section 4.3)."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from raostat.individuals.closeness import Closeness, checked_priors, log_weights, rule_named
from raostat.individuals.distance import observed_in, regular_model
from raostat.models.families.family import Family
from raostat.runtime.arrays import normalised
from raostat.runtime.errors import InputError


@dataclass(frozen=True)
class Classification:
    """The population chosen for a sample.

    Attributes:
        label: Its key in ``among``.
        discriminants: The rule's value for each population; the least is the nearest.
        probabilities: Proportional to ``prior * exp(-discriminant / 2)``. Under the default rule
            they are the posterior probabilities.
    """

    label: Any
    discriminants: dict[Any, float]
    probabilities: dict[Any, float]


def classify_sample(
    x: Any,
    among: Mapping[Any, Any],
    *,
    within: Any = None,
    rule: str = "posterior",
    priors: Any = "balanced",
) -> Classification:
    """Assign a sample of one or more observations to one of several populations.

    With s the whole sample's score in a population of k parameters, and G its information, let
    ``S = s' G⁻¹ s``. The paper's rules take the least ``S + k``, the expected squared distance
    to another sample, or the least ``S``. The default takes the greatest posterior probability.

    Args:
        x: Shape (n,) or (n, variables); within a submodel, counts of shape (k,).
        among: For each label a population, as ``at`` in `score_distance`; or, within a family,
            observations to fit it to; or a pair of its own family and either of those.
        within: A family or a submodel.
        rule: "posterior", "expected" (``S + k``) or "mean" (``S``).
        priors: "balanced", or probabilities in the order of ``among`` or as a dict.

    Examples:
        >>> import raostat as rs
        >>> rates = {"low": {"mean": 2}, "high": {"mean": 4}}
        >>> found = rs.classify_sample([3, 5], rates, within=rs.families.Poisson(), rule="mean")
        >>> found.label, round(found.discriminants["low"], 6)
        ('high', 4.0)
    """
    discriminant = rule_named(rule)
    if not isinstance(among, Mapping) or not among:
        raise InputError("among must be a dict from labels to populations.")
    rows = []
    for population in among.values():
        paired = isinstance(population, tuple) and isinstance(population[0], Family)
        model, at = population if paired else (regular_model(within), population)
        if isinstance(model, Family) and not isinstance(at, Mapping):
            at = model.fit(at)
        sample = observed_in(model, at, x, "x")
        # A member on a bound has a likelihood, but no score.
        score = np.zeros(0) if rule == "posterior" else sample.whitened_score()
        rows.append((score @ score, -2 * sample.log_likelihood(), len(score)))
    norm, deviance, parameters = np.array(rows).T[:, :, None]
    values = discriminant(Closeness(norm, parameters, deviance, norm, parameters))
    if not np.isfinite(values).any():
        raise InputError("None of the populations could have given this sample.")
    labels = list(among)
    chances = normalised(np.exp(log_weights(values, 1, checked_priors(priors, labels))[:, 0]))
    return Classification(
        labels[chances.argmax()],
        dict(zip(labels, values[:, 0].tolist(), strict=True)),
        dict(zip(labels, chances.tolist(), strict=True)),
    )
