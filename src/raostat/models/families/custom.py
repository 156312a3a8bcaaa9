"""Families from a user's log density, from an exponential family's parts, and from SciPy."""

from collections.abc import Callable, Mapping
from itertools import product
from typing import Any

import numpy as np

from raostat.models.families.intervals import POSITIVE, REAL, UNIT, Interval
from raostat.models.families.parametric import Parametric, Values
from raostat.runtime.arrays import Array
from raostat.runtime.errors import InputError, listed
from raostat.runtime.lines import shown

Range = tuple[float, float]
EVERYWHERE = (-np.inf, np.inf)


def _interval(ends: Any, name: str, whole: bool = False) -> Interval:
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
        self.function, self.values = log_density, _interval(support, "support", discrete)
        self.domains = {name: _interval(ends, name) for name, ends in parameters.items()}
        super().__init__(**fixed)

    def _log_density(self, x: Array, **values: Any) -> Array:
        try:
            return np.asarray(self.function(x, **values), dtype=float)
        except (TypeError, ValueError) as error:
            raise InputError(
                f"The log density failed ({error}). It must take arrays for x and for "
                f"{listed(self.domains)}: use NumPy's functions, and np.where for cases."
            ) from error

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
        guesses, rows = self._guesses(samples), np.arange(len(samples))
        best = np.column_stack([own[0] for own in guesses])
        for _, column in product(range(min(len(guesses), 2)), range(len(guesses))):
            trials = np.repeat(best[None], len(guesses[column]), axis=0)
            trials[..., column] = guesses[column]
            fits = np.nan_to_num(self.log_likelihood(samples[:, :200], trials), nan=-np.inf)
            best = trials[fits.argmax(axis=0), rows]
        return [self.unpack(best)]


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


class FromSciPy(Custom):
    """The family of a ``scipy.stats`` distribution that is not frozen, with SciPy's names.

    A family is regular only if its support stays put. So ``loc`` is fixed, at 0 unless given,
    where the support has an end; and ``scale`` too, at 1, where it has two.

    Examples:
        >>> import raostat as rs, scipy.stats
        >>> rs.families.FromSciPy(scipy.stats.lognorm).free
        ['s', 'scale']
    """

    def __init__(self, distribution: Any, **fixed: float) -> None:
        if not hasattr(distribution, "shapes") or hasattr(distribution, "kwds"):
            raise InputError("Expected a distribution such as scipy.stats.gamma, not called.")
        self.distribution, discrete = distribution, hasattr(distribution, "pmf")
        shapes = (distribution.shapes or "").replace(",", " ").split()
        self.domains = {**_shape_domains(distribution, shapes, fixed), "loc": REAL}
        self.domains |= {} if discrete else {"scale": POSITIVE}
        trials = [
            {n: fixed.get(n, self.domains[n].from_line(np.array(line))) for n in shapes}
            for line in (0.0, -0.7, 0.9)
        ]
        low, high = distribution.support(**trials[0])
        if any(distribution.support(**trial) != (low, high) for trial in trials):
            raise InputError(
                f"The support of {distribution.name} moves with {listed(shapes)}, so it has no "
                "Fisher information. Fix the parameter that moves it."
            )
        ends = np.isfinite([low, high])
        fixed = ({"loc": 0} if discrete or ends.any() else {}) | fixed
        if not discrete and (ends.all() or (ends & (np.array([low, high]) != 0)).any()):
            fixed = {"scale": 1} | fixed
        Parametric.__init__(self, **fixed)
        self.function = distribution.logpmf if discrete else distribution.logpdf
        self.values = _interval(distribution.support(**trials[0] | fixed), "The support", discrete)

    def __repr__(self) -> str:
        return f"{self.distribution.name}({shown(self.fixed)})"

    def _draw(self, rng: np.random.Generator, size: Any, /, **values: Any) -> Array:
        whole = {name: int(value) for name, value in values.items() if value % 1 == 0}
        return self.distribution.rvs(size=size, random_state=rng, **values | whole)


def _shape_domains(distribution: Any, shapes: list[str], fixed: Values) -> dict[str, Interval]:
    """SciPy publishes no ranges, but gives NaN as the support for values outside them."""

    def allowed(**values: float) -> bool:
        return not np.isnan(distribution.support(**dict.fromkeys(shapes, 0.5) | known | values)[0])

    known = {name: value for name, value in fixed.items() if name in shapes}
    if not allowed():
        raise InputError(
            f"Fix those of {listed(shapes)} that are whole numbers or that bound each other, "
            "to values that SciPy allows."
        )
    return {
        name: REAL
        if name in known or allowed(**{name: -1.5})
        else (POSITIVE if allowed(**{name: 2.5}) else UNIT)
        for name in shapes
    }
