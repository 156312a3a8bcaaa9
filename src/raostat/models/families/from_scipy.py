"""Families from SciPy's distributions, which borrow closed forms from ours where they can."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.special import log_ndtr, poch

from raostat.models.families import fitting, standard
from raostat.models.families.counts import Binomial, NegativeBinomial, Poisson
from raostat.models.families.custom import Custom, checked_interval
from raostat.models.families.intervals import POSITIVE, REAL, Interval
from raostat.models.families.location import (
    Cauchy,
    Logistic,
    LogNormal,
    Normal,
    StudentT,
    half_plane,
)
from raostat.models.families.named import Values
from raostat.models.families.parametric import Parametric
from raostat.models.families.positive import Beta, Exponential, Gamma, Weibull
from raostat.runtime.arrays import Array
from raostat.runtime.caching import cached_property
from raostat.runtime.errors import ConvergenceError, InputError, listed
from raostat.runtime.lines import shown


class Renamed(NamedTuple):
    """One of our parameters as a function of one of SciPy's, and the inverse."""

    name: str
    there: Callable[[Any], Any] = np.asarray
    back: Callable[[Any], Any] = np.asarray


RATE = Renamed("rate", np.reciprocal, np.reciprocal)
PLACED = {"loc": Renamed("location"), "scale": Renamed("scale")}
BUILT_IN: dict[str, tuple[Any, dict[str, Renamed]]] = {
    "norm": (Normal, {"loc": Renamed("mean"), "scale": Renamed("sd")}),
    "lognorm": (LogNormal, {"s": Renamed("sd"), "scale": Renamed("mean", np.log, np.exp)}),
    "logistic": (Logistic, PLACED),
    "cauchy": (Cauchy, PLACED),
    "t": (StudentT, {"df": Renamed("df"), **PLACED}),
    "expon": (Exponential, {"scale": RATE}),
    "gamma": (Gamma, {"a": Renamed("shape"), "scale": RATE}),
    "weibull_min": (Weibull, {"c": Renamed("shape"), "scale": RATE}),
    "beta": (Beta, {"a": Renamed("a"), "b": Renamed("b")}),
    "poisson": (Poisson, {"mu": Renamed("mean")}),
    "binom": (Binomial, {"n": Renamed("trials"), "p": Renamed("p")}),
    "nbinom": (NegativeBinomial, {"n": Renamed("k"), "p": Renamed("p")}),
}
# Here the shape is a scale of the logarithm.
POWERS_OF_ONE_LAW = ("lognorm", "weibull_min", "weibull_max", "invweibull", "fisk", "loglaplace")
UNUSABLE = {
    "levy_stable studentized_range dpareto_lognorm nct ncf": "its density is too slow to fit",
    "vonmises wrapcauchy": "it is a distribution on a circle",
    "pearson3": "its support moves with its parameters",
    "dgamma dweibull": "its likelihood is infinite wherever loc meets an observation",
    "gausshyper trapezoid": "its likelihood has many peaks",
    "erlang": "its shape is a whole number, so use gamma",
    "poisson_binom": "its parameter is a list",
}
ROOT_TWO_PI = np.sqrt(2 * np.pi)
POOR_START = 1  # in log likelihood for each value, below the best normal's
FAR_SHAPES = 4  # times the usual range of their logarithms: enough for values that vary by 0.1%
# A shape at which a gamma and its like are all but normal; their sd over their mean there; and
# the lag behind the best normal, for each value, that then shows a search to have stalled.
VAST_SHAPE, SLIM, STALLED = 1e6, 2e-3, 0.1
WIDENINGS = 4.0 ** np.arange(25)  # of a poor start's scale, out to an outlier of 1e14 scales


def _log_t(z: Array, df: Array) -> Array:
    return np.log(poch(df / 2, 0.5) / np.sqrt(np.pi * df)) - (df + 1) / 2 * np.log1p(z * z / df)


def _log_skewnorm(z: Array, a: Array) -> Array:
    return log_ndtr(a * z) - z * z / 2 + np.log(2 / ROOT_TWO_PI)


def _log_johnsonsu(z: Array, a: Array, b: Array) -> Array:
    return np.log(b / ROOT_TWO_PI) - (np.log1p(z * z) + (a + b * np.arcsinh(z)) ** 2) / 2


# Log densities for which SciPy finds a constant anew for every value, masks, or underflows. A
# family keeps its own, so a lambda here would stop its results from being pickled.
QUICKER: dict[str, Callable[..., Array]] = {
    "t": _log_t,
    "skewnorm": _log_skewnorm,
    "johnsonsu": _log_johnsonsu,
}


def _skewnorm_by_moments(samples: Array) -> Array:
    """The likelihood is flat about a = 0, so a search from there would stay (Azzalini 1985)."""
    means, sds = samples.mean(axis=1), samples.std(axis=1)
    z = (samples - means[:, None]) / sds[:, None]
    # Quantiles tell a greater skew, and an outlier feigns one.
    shifts = np.cbrt((z * z * z).mean(axis=1).clip(-0.5, 0.5) / (2 - np.pi / 2))
    a = shifts / np.sqrt(2 / np.pi - (1 - 2 / np.pi) * shifts**2)
    return np.column_stack([a, means - sds * shifts, sds * np.hypot(1, shifts)])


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
        check_usable(distribution)
        self.distribution, discrete = distribution, hasattr(distribution, "pmf")
        self._tables: dict[Any, standard.QuantileTable] = {}
        shapes = self.shape_domains = shape_domains(distribution, fixed)
        self.domains = shapes | {"loc": REAL}
        if not discrete:
            self.domains, self.powers = self.domains | {"scale": POSITIVE}, {"loc": 1, "scale": 1}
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
        support = distribution.support(**trials[0] | fixed)
        self.values = checked_interval(support, "The support", discrete)

    def __repr__(self) -> str:
        return f"{self.distribution.name}({shown(self.fixed)})"

    @property
    def equivariant(self) -> bool:  # type: ignore[override]
        return super().equivariant or self.distribution.name in POWERS_OF_ONE_LAW

    @property
    def built_in(self) -> Parametric | None:
        """The same family among ours, if there is one."""
        kind, names = BUILT_IN.get(self.distribution.name, (None, {}))
        moved = any(self.fixed[n] != (n == "scale") for n in self.fixed.keys() - names.keys())
        if kind is None or moved or "df" in self.free:
            return None
        return kind(**self._renamed(self.fixed))

    @property
    def costly(self) -> bool:  # type: ignore[override]
        return self.built_in is None

    @property
    def chi_squared_size(self) -> float:  # type: ignore[override]
        return ours.chi_squared_size if (ours := self.built_in) else np.inf

    def _log_density(self, x: Array, **values: Any) -> Array:
        scale = values.get("scale", 1)
        with np.errstate(all="ignore"):
            logs = self.log_standard((x - values["loc"]) / scale, values) - np.log(scale)
        return logs if (inside := self.values.holds(x)).all() else np.where(inside, logs, -np.inf)

    def log_standard(self, z: Array, values: Values) -> Array:
        """The log density at a loc of 0 and a scale of 1. It need not hold off the support."""
        return self._formula(z, *(np.asarray(values[name], float) for name in self.shape_domains))

    @cached_property
    def _formula(self) -> Callable[..., Array]:
        """SciPy's bare one if it broadcasts, as ``logpdf`` copies every shape for each value."""
        own = self.distribution
        bare = QUICKER.get(own.name) or (own._logpmf if self.discrete else own._logpdf)
        z, lines = np.linspace(-2.5, 3.25, 24).reshape(3, 8), np.linspace(-1, 1, 6).reshape(2, 3, 1)
        shapes = [
            np.asarray(self.fixed.get(name, domain.from_line(lines)))
            for name, domain in self.shape_domains.items()
        ]
        try:
            expected = self.function(z, *shapes)
            same = np.isclose(bare(z, *shapes), expected, rtol=1e-12, atol=1e-12)
        except Exception:  # the formula was never meant for this, so it may fail in any way
            return self.function
        return bare if (same | np.isinf(expected)).all() else self.function

    def _starts(self, samples: Array) -> list[Values]:
        if self.discrete:
            return super()._starts(samples)
        trials = self._table(1).trials(self, samples)
        if self.distribution.name == "skewnorm" and len(self.free) == 3:
            trials = np.concatenate([trials, _skewnorm_by_moments(samples)[None]])
        best = self._likeliest(samples, trials)
        # A light tail can leave an outlier no density at all.
        if (lost := ~np.isfinite(self.log_likelihood(samples, best))).any():
            best[lost] = self.pack(super()._starts(samples[lost])[0])
        return [self.unpack(best)]

    def _table(self, stretch: int) -> standard.QuantileTable:
        key = stretch, *self.fixed.items()  # as `fixing` gives its copies the same dict of tables
        if key not in self._tables:
            self._tables[key] = standard.QuantileTable.of(self, stretch)
        return self._tables[key]

    def _likelihood_starts(self, samples: Array) -> Array:
        """Quantiles miss an outlier, from which a search would have too far to go."""
        (starts,) = self.starts(samples)
        with np.errstate(all="ignore"):
            if (poor := ~(self._behind_normal(samples, starts) < POOR_START)).any():
                own, values = samples[poor], self.unpack(starts[poor])
                trials = [self.pack(values | {"scale": by * values["scale"]}) for by in WIDENINGS]
                trials.append(self.pack(super()._starts(own)[0]))
                if "loc" in self.fixed:  # only a far shape can then make a density narrow
                    trials += list(self._table(FAR_SHAPES).trials(self, own))
                starts[poor] = self._likeliest(own, np.array(trials))
        return starts

    def _behind_normal(self, samples: Array, points: Array) -> Array:
        """The best normal's mean log density, less the member's."""
        normal = -np.log(samples.std(axis=1) * ROOT_TWO_PI) - 0.5
        return normal - self.log_likelihood(samples, points) / samples.shape[1]

    def _check_precision(self, samples: Array, points: Array) -> None:
        """At a vast shape the log density loses its digits, and a search stalls short of a peak."""
        values = self.unpack(points)
        for name in self.shape_domains.keys() & self.free:
            vast = (values[name] > VAST_SHAPE) & (samples.std(axis=1) < SLIM * samples.mean(1))
            if vast.any() and (self._behind_normal(samples[vast], points[vast]) > STALLED).any():
                raise ConvergenceError(
                    f"The values vary too little beside their mean for {self!r} to be fitted: "
                    f"{name} passes {VAST_SHAPE:g}. Fix loc nearer to them, or use a normal."
                )

    def _renamed(self, values: Values) -> Values:
        names = BUILT_IN[self.distribution.name][1]
        return {own.name: own.there(values[name]) for name, own in names.items() if name in values}

    def _there(self, ours: Parametric, points: Array) -> Array:
        return ours.pack(self._renamed(self.unpack(points)))

    def _back(self, ours: Parametric, points: Array) -> Array:
        names, values = BUILT_IN[self.distribution.name][1], ours.unpack(points)
        return self.pack({name: names[name].back(values[names[name].name]) for name in self.free})

    def log_densities(self, x: Array, points: Array) -> Array:
        if self.free and (ours := self.built_in):
            return ours.log_densities(x, self._there(ours, points))
        return super().log_densities(x, points)

    def maximum_likelihood(self, samples: Array) -> Array:
        if ours := self.built_in:
            return self._back(ours, ours.maximum_likelihood(samples))
        if self.discrete:
            return super().maximum_likelihood(samples)
        found = self._likelihood_starts(samples)
        quick = standard.is_within_reach(samples) & (self.free[-2:] == ["loc", "scale"])
        derivatives = partial(standard.derivatives, self, samples[quick])
        for rows, own in ((quick, derivatives), (~quick, None)):
            if rows.any():
                found[rows] = fitting.likeliest(self, samples[rows], [found[rows]], own)
        fitting.check_collapse(self, samples, found)
        if "loc" in self.fixed:
            self._check_precision(samples, found)
        return found

    def minimum_hellinger(self, samples: Array) -> Array:
        if ours := self.built_in:
            return self._back(ours, ours.minimum_hellinger(samples))
        return super().minimum_hellinger(samples)

    def information_distance(self, first: Array, second: Array) -> Array:
        if ours := self.built_in:
            return ours.information_distance(self._there(ours, first), self._there(ours, second))
        return super().information_distance(first, second)

    def geodesic(self, start: Array, end: Array, times: Array) -> Array:
        if ours := self.built_in:
            path = ours.geodesic(self._there(ours, start), self._there(ours, end), times)
            return self._back(ours, path)
        return super().geodesic(start, end, times)

    def fisher_information(self, points: Array) -> Array:
        """Found once for each shape, as a free loc and scale change only its units."""
        if "scale" not in self.free:
            return super().fisher_information(points)
        flat = points.reshape(-1, len(self.free))
        members = self.pack(self.unpack(flat) | {"loc": 0.0, "scale": np.ones(len(flat))})
        distinct, back = np.unique(members, axis=0, return_inverse=True)
        found = super().fisher_information(distinct)[back.ravel()].reshape(*points.shape, -1)
        units = self._units(points)[..., None]
        return found / units / units.mT

    def check_spread(self, sample: Array) -> None:
        check = ours.check_spread if (ours := self.built_in) else super().check_spread
        check(sample)

    def _distance(self, p: Values, q: Values) -> Array | None:
        if self.free != ["loc", "scale"]:
            return None
        # Any location and scale make a hyperbolic plane, sheared if the density is skewed.
        (a, lean), (_, b) = self.fisher_information(np.array([[0.0, 1.0]]))[0]
        shift = p["loc"] - q["loc"] + lean / a * (p["scale"] - q["scale"])
        return half_plane(shift, p["scale"], q["scale"], a, b - lean**2 / a)

    def _cdf(self, x: Array, **values: Any) -> Array | None:
        return self.distribution.cdf(x, **values) if self._has("_cdf", "_logcdf") else None

    def _draw(self, rng: np.random.Generator, size: Any, /, **values: Any) -> Array:
        if not self._has("_rvs", "_ppf"):
            return super()._draw(rng, size, **values)
        whole = {name: int(value) for name, value in values.items() if value % 1 == 0}
        whole = whole if self.discrete else {}
        return self.distribution.rvs(size=size, random_state=rng, **values | whole)

    def _has(self, *hooks: str) -> bool:
        """Whether it has a formula. Otherwise SciPy integrates or solves for each value in turn."""
        from scipy.stats import rv_continuous, rv_discrete

        kind, base = type(self.distribution), rv_discrete if self.discrete else rv_continuous
        return any(getattr(kind, hook) is not getattr(base, hook) for hook in hooks)


def check_usable(distribution: Any) -> None:
    """Refuse a distribution that cannot be fitted."""
    for names, reason in UNUSABLE.items():
        if distribution.name in names.split():
            raise InputError(f"{distribution.name} cannot be a family: {reason}.")


def shape_domains(distribution: Any, fixed: Values) -> dict[str, Interval]:
    """SciPy publishes no ranges, but gives NaN as the support for values outside them."""

    def allowed(values: Values) -> bool:
        return not np.isnan(distribution.support(**values)[0]).any()

    def domain(name: str) -> Interval:
        probes = (-1e3, -1.5, -0.5, 0.5, 1.5, 2.5, 1e3)
        kept = [probe for probe in probes if allowed(usual | {name: probe})]
        low = {-1e3: -np.inf, 0.5: 0.0}.get(kept[0], kept[0] - 0.5)
        high = np.inf if kept[-1] == probes[-1] else kept[-1] + 0.5
        return Interval(low, high, unitless=len(kept) == len(probes))

    shapes = (distribution.shapes or "").replace(",", " ").split()
    known = {name: value for name, value in fixed.items() if name in shapes}
    trials = (dict.fromkeys(shapes, value) | known for value in (0.5, 1.5, 2.5))
    if not (usual := next(filter(allowed, trials), {})) and shapes:
        raise InputError(
            f"{distribution.name} has parameters that are whole numbers or that bound each other, "
            f"among {listed(shapes)}. Fix them with FromSciPy, to values that SciPy allows."
        )
    return {name: REAL if name in known else domain(name) for name in shapes}
