"""What the classifier learns from held-out individuals: its settings, and who fits no class."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from raostat.individuals.normal_classes import Closeness
from raostat.runtime.arrays import Array
from raostat.runtime.seeds import stream
from raostat.runtime.ties import tie_floor

FOLDS = 5
ENOUGH_HELD_OUT = 2_000
POOLINGS = (1.0, 0.8, 0.5, 0.2, 0.05, 0.0)
SHRINKAGES = np.array([1, 0.7, 0.4, 0.2, 0.1, 0.03, 0.01, 1e-3, 1e-4, 1e-6, 1e-9])
TEMPERATURES = 2.0 ** np.arange(8)

# Each rule's discriminant, in units of minus twice a log probability: the least wins.
RULES: dict[str, Callable[[Closeness], Array]] = {
    "posterior": lambda closeness: closeness.deviance,
    "expected": lambda closeness: closeness.norm + closeness.parameters,
    "mean": lambda closeness: closeness.norm,
}


def held_out_folds(labels: Array) -> list[Array]:
    """Stratified folds, as many as it takes to hold out enough rows. No class is emptied."""
    counts = np.bincount(labels)
    most = min(len(labels), FOLDS * ENOUGH_HELD_OUT)
    drawn = stream(0).choice(len(labels), most, replace=False)
    drawn = drawn[counts[labels[drawn]] > 1]
    drawn = drawn[np.argsort(labels[drawn], kind="stable")]
    folds = [drawn[start::FOLDS] for start in range(min(FOLDS, len(drawn)))]
    return folds[: -(-FOLDS * ENOUGH_HELD_OUT // most)]


def log_weights(discriminants: Array, temperature: float, log_priors: Array) -> Array:
    """Log class probabilities up to a constant, with classes on the last axis but one."""
    weights = discriminants * (-0.5 / temperature)
    weights += log_priors[:, None]
    weights -= weights.max(axis=-2, keepdims=True)
    return weights


def brier_scores(
    discriminants: Array, labels: Array, temperatures: Array, log_priors: Array
) -> Array:
    """Squared error of the class probabilities, summed over rows: (temperatures, settings).

    It is smoother than the count of errors, and unlike log loss it is not ruled by one outlier.
    """
    scores = np.empty((len(temperatures), len(discriminants)))
    gaps = (
        (discriminants - discriminants.min(axis=1, keepdims=True)).clip(max=1e30).astype(np.float32)
    )
    for index, temperature in enumerate(temperatures.tolist()):
        weights = log_weights(gaps, temperature, log_priors)
        # Exponentials that underflow are slow.
        chances = np.exp(np.maximum(weights, -50, out=weights), out=weights)
        chances /= chances.sum(axis=1, keepdims=True)
        chances[:, labels, np.arange(len(labels))] -= 1
        scores[index] = np.einsum("scr,scr->s", chances, chances)
    return scores


def strangeness(closeness: Closeness, freedom: int) -> Array:
    """Each row's distance to its nearest class, had it all ``freedom`` coordinates.

    Rows with missing values are matched by chi-squared quantile (Wilson and Hilferty).
    """
    seen, whole = np.maximum(closeness.freedom, 1), max(freedom, 1)
    deviate = (np.cbrt(closeness.distance / seen) - 1 + 2 / (9 * seen)) * np.sqrt(seen)
    matched = np.maximum(deviate / np.sqrt(whole) + 1 - 2 / (9 * whole), 0) ** 3
    return np.where(closeness.freedom > 0, matched, 0)[0].min(axis=0)


@dataclass(frozen=True, eq=False)
class Usual:
    """The sorted strangeness of held-out individuals, among which a new one is ranked."""

    values: Array

    def pvalues(self, observed: Array) -> Array:
        """The conformal p-value, with a tail past the largest value that falls as 1 / distance.

        That is the heaviest tail with which a covariance could exist.
        """
        if not len(self.values):
            return np.ones(len(observed))
        above = len(self.values) - np.searchsorted(self.values, tie_floor(observed))
        largest = max(self.values[-1], 1)
        return (1 + above) / (1 + len(self.values)) * largest / np.maximum(observed, largest)
