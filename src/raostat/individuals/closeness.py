"""What every kind of class reports of individuals, and the rules that turn it into a choice."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from raostat.runtime.arrays import Array, normalised
from raostat.runtime.errors import InputError, listed


class Closeness(NamedTuple):
    """How individuals stand to classes. Arrays broadcast to (settings, classes, rows).

    Attributes:
        distance: What is compared with its usual size, to see whether an individual fits.
        freedom: The mean of ``distance`` in the individual's own class.
        deviance: Minus twice the log density, up to a term that all classes share.
        norm: The squared score norm, S.
        parameters: The number of parameters that the score covers, k.
    """

    distance: Array
    freedom: Array
    deviance: Array
    norm: Array
    parameters: Array

    def at(self, setting: int) -> "Closeness":
        """At one of the settings."""
        return Closeness(*(own[[setting]] if own.ndim == 3 else own for own in self))


class Fit(NamedTuple):
    """Fitted classes of any kind, and the settings in use.

    Attributes:
        closeness: Of a block of cells, shape (rows, columns).
        freedom: That of a row with no missing value.
        held: Some training rows.
        left_out: Their closeness to classes fitted without them.
        linear: A quicker way to the discriminants, up to a term that the classes share, where
            there is one. It gives NaN for a row with a missing value.
    """

    closeness: Callable[..., Closeness]
    freedom: int
    held: Array
    left_out: Closeness
    pooling: float
    shrinkage: float
    temperature: float
    notes: tuple[str, ...]
    counts: bool = False
    linear: Callable[[Array], Array] | None = None


Rule = Callable[[Closeness], Array]
# Each rule's discriminant, in units of minus twice a log probability: the least wins.
DISCRIMINANTS: dict[str, Rule] = {
    "posterior": lambda closeness: closeness.deviance,
    "expected": lambda closeness: closeness.norm + closeness.parameters,
    "mean": lambda closeness: closeness.norm,
}


def rule_named(name: str) -> Rule:
    """The discriminant that ``rule=`` names."""
    if name not in tuple(DISCRIMINANTS):
        raise InputError(f"rule must be one of {listed(DISCRIMINANTS)}, not {name!r}.")
    return DISCRIMINANTS[name]


def log_weights(discriminants: Array, temperature: Any, priors: Array) -> Array:
    """Log class probabilities up to a constant, with classes on the last axis but one."""
    weights = discriminants * (-0.5 / temperature)
    with np.errstate(divide="ignore"):
        weights += np.log(priors)[:, None]
    weights -= weights.max(axis=-2, keepdims=True)
    return weights


def checked_priors(given: Any, classes: list[Any]) -> Array:
    """What ``priors=`` says, in the order of the classes."""
    if isinstance(given, str) and given == "balanced":
        return normalised(np.ones(len(classes)))
    if isinstance(given, Mapping) or (hasattr(given, "iloc") and set(given.index) == set(classes)):
        given = [given.get(label, np.nan) for label in classes]
    try:
        priors = np.asarray(given, dtype=float)
    except (TypeError, ValueError):
        priors = np.empty(0)
    if priors.shape != (len(classes),) or not (priors >= 0).all() or abs(priors.sum() - 1) > 0.02:
        raise InputError(
            f'priors must be "balanced", or probabilities of {listed(classes)} that sum to 1.'
        )
    return normalised(priors)
