"""Families from a user's log density, from an exponential family's parts, and from SciPy."""

from collections.abc import Callable, Mapping
from itertools import product
from typing import Any

import numpy as np

from raostat.models.families import fitting
from raostat.models.families.intervals import Interval
from raostat.models.families.named import Values
from raostat.models.families.parametric import Parametric
from raostat.runtime.arrays import Array
from raostat.runtime.errors import InputError, listed

Range = tuple[float, float]
EVERYWHERE = (-np.inf, np.inf)
ENOUGH = 200  # observations by which to choose among rough guesses


def checked_interval(ends: Any, name: str, whole: bool = False) -> Interval:
    if np.shape(ends) != (2,) or None in ends or not ends[0] < ends[1]:
        raise InputError(f"{name} must be a pair (low, high), with inf for no bound, not {ends!r}.")
    return Interval(float(ends[0]), float(ends[1]), whole)


class Custom(Parametric):
    """The family of a normalised log density in one variable. All else is found numerically.

    Args:
        log_density: ``log_density(x, **parameters)``, on arrays that broadcast together.
        parameters: The open range of each parameter, by name.
        support: The range of an observation, which must not depend on the parameters.
        discrete: Whether observations are whole numbers.
        fixed: Parameters to fix.

    Examples:
        >>> import numpy as np, raostat as rs
        >>> rayleigh = rs.families.Custom(
        ...     lambda x, sigma: np.log(x / sigma**2) - x**2 / (2 * sigma**2),
        ...     parameters={"sigma": (0, np.inf)},
        ...     support=(0, np.inf),
        ... )
        >>> rayleigh.information({"sigma": 2}).round(6)
        array([[1.]])
    """

    costly = True

    def __init__(
        self,
        log_density: Callable[..., Array],
        parameters: Mapping[str, Range],
        support: Range = EVERYWHERE,
        *,
        discrete: bool = False,
        **fixed: float,
    ) -> None:
        if not callable(log_density) or not isinstance(parameters, Mapping):
            raise InputError("Custom takes a function, then a dict of its parameters' ranges.")
        self.function, self.values = log_density, checked_interval(support, "support", discrete)
        self.domains = {name: checked_interval(ends, name) for name, ends in parameters.items()}
        super().__init__(**fixed)

    def _log_density(self, x: Array, **values: Any) -> Array:
        try:
            return np.asarray(self.function(x, **values), dtype=float)
        except (TypeError, ValueError, OverflowError) as error:
            raise InputError(
                f"The log density of {self!r} failed ({error}). It must take arrays for x and for "
                f"{listed(self.domains)}: use NumPy's functions, and np.where for cases."
            ) from error

    def maximum_likelihood(self, samples: Array) -> Array:
        fitting.check_collapse(self, samples, found := super().maximum_likelihood(samples))
        return found

    def check_spread(self, sample: Array) -> None:
        super().check_spread(sample)
        if len(fitting.heavily_tied(self, sample[None])):
            self.maximum_likelihood(sample[None])

    def _guesses(self, samples: Array) -> list[list[Array]]:
        """For each free parameter, some values that it might have."""
        low, middle, high = np.quantile(samples, [0.25, 0.5, 0.75], axis=1)
        spread = np.where(high > low, high - low, 1)
        guesses = []
        for domain in (self.domains[name] for name in self.free):
            usual = domain.from_line(np.zeros(len(samples)))
            typical = [middle, spread, 1 / spread, domain.from_line(np.full(len(samples), -1))]
            guesses.append([usual, *(np.where(domain.holds(own), own, usual) for own in typical)])
        return guesses

    def _starts(self, samples: Array) -> list[Values]:
        # One parameter at a time takes its likeliest guess, which finds the data's place and scale.
        guesses = self._guesses(samples)
        best = np.column_stack([own[0] for own in guesses])
        for _, column in product(range(min(len(guesses), 2)), range(len(guesses))):
            trials = np.repeat(best[None], len(guesses[column]), axis=0)
            trials[..., column] = guesses[column]
            best = self._likeliest(samples[:, :ENOUGH], trials)
        return [self.unpack(best)]

    def _likeliest(self, samples: Array, trials: Array) -> Array:
        fits = np.nan_to_num(self.log_likelihood(samples, trials), nan=-np.inf)
        return trials[fits.argmax(axis=0), np.arange(len(samples))]


class ExponentialFamily(Custom):
    """Density ``exp(natural(theta) statistic(x) + normaliser(theta) + carrier(x))``.

    These are Miñarro and Oller's Q, T, D and S. The one parameter is named ``theta``.

    Examples:
        >>> import numpy as np, raostat as rs
        >>> rayleigh = rs.families.ExponentialFamily(
        ...     lambda s: -1 / (2 * s**2),
        ...     np.square,
        ...     lambda s: -2 * np.log(s),
        ...     np.log,
        ...     domain=(0, np.inf),
        ...     support=(0, np.inf),
        ... )
        >>> rayleigh.information({"theta": 2}).round(6)
        array([[1.]])
    """

    def __init__(
        self,
        natural: Callable[[Array], Array],
        statistic: Callable[[Array], Array],
        normaliser: Callable[[Array], Array],
        carrier: Callable[[Array], Array],
        *,
        domain: Range = EVERYWHERE,
        support: Range = EVERYWHERE,
        discrete: bool = False,
    ) -> None:
        def log_density(x: Array, theta: Array) -> Array:
            return natural(theta) * statistic(x) + normaliser(theta) + carrier(x)

        super().__init__(log_density, {"theta": domain}, support, discrete=discrete)
