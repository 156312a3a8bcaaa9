"""The table of questions, models and statistics. A new one of any kind is one more entry.

A *world* has distributions along a line, and draws samples at any place on it. A *model* names
its world, and a *question* asks about samples from one place against a baseline at `USUAL`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from itertools import product
from math import comb
from types import SimpleNamespace

import numpy as np
from scipy import stats

import raostat as rs
from tests.common import STATISTICS as NAMED

USUAL, DEPARTED = 0.35, 0.7


@dataclass(frozen=True)
class Binomial:
    """Counts of the number of successes, whose chance is the place."""

    trials: int

    def member(self, place):
        k = self.trials
        return np.array([comb(k, j) * place**j * (1 - place) ** (k - j) for j in range(k + 1)]).T

    def draw(self, rng, places, size):
        return rng.multinomial(size, self.member(places))


class Normal:
    """Measurements, whose mean moves with the place."""

    def member(self, place):
        return stats.norm(6 * place)

    def draw(self, rng, places, size):
        return rs.Measurements(rng.normal(6 * places[:, None], 1, (len(places), size)))


class NormalPoints(Normal):
    def member(self, place):
        return {"mean": 6 * place, "sd": 1}


class PoissonPoints:
    def member(self, place):
        return {"mean": 12 * place}

    def draw(self, rng, places, size):
        return rs.Measurements(rng.poisson(12 * places[:, None], (len(places), size)))


@dataclass(frozen=True)
class Model:
    """``kind`` decides which statistics and questions make sense."""

    kind: str
    world: object
    build: Callable = lambda world: None


PLACES = np.linspace(0.1, 0.9, 40)


def exact_rows(world):
    return rs.learn_manifold(world.member(PLACES))


def drawn_rows(world):
    return rs.learn_manifold(world.draw(np.random.default_rng(0), PLACES, 200))


def by_the_recipe(world):
    options = {"dim": 1, "graph": rs.Nearest(5), "placement": rs.Projection(4)}
    return rs.learn_manifold(world.member(PLACES), **options)


def distributions(world):
    return rs.learn_manifold([world.member(place) for place in PLACES[::2]])


def written(world):
    return rs.Submodel(lambda t: world.member(t[0]).T, bounds=[(0.01, 0.99)])


MODELS = {
    "none": Model("counts", Binomial(5)),
    "ordered": Model("measurements", Binomial(5), lambda world: rs.ordered()),
    "closed-form": Model("submodel", Binomial(2), lambda world: rs.hardy_weinberg()),
    "written": Model("submodel", Binomial(3), written),
    "exact-rows": Model("manifold", Binomial(5), exact_rows),
    "counted-rows": Model("manifold", Binomial(5), drawn_rows),
    "recipe": Model("manifold", Binomial(5), by_the_recipe),
    "measurements": Model("measurements", Normal()),
    "raw-samples": Model("manifold", Normal(), drawn_rows),
    "distributions": Model("manifold", Normal(), distributions),
    "normal": Model("family", NormalPoints(), lambda world: rs.families.Normal()),
    "poisson": Model("family", PoissonPoints(), lambda world: rs.families.Poisson()),
}

STATISTICS = {name: name for name in ("auto", *NAMED)} | {
    "cressie-read": rs.CressieRead(2 / 3),
    "unguarded": rs.AveragedLikelihood(guard=False),
}


@cache
def within(model):
    return MODELS[model].build(MODELS[model].world)


@dataclass(frozen=True)
class Question:
    """How to ask it of many independent samples at once.

    Attributes:
        ask: ``(world, rng, places, size, **options)`` gives a result with a p-value for each place.
        rows: How many samples a test of size can afford.
        draws: The simulations behind each p-value.
        shared: The draws or controls that all the samples are ranked among, if they share any.
    """

    ask: Callable
    rows: int
    draws: int
    shared: int | None = None


CONTROLS = 99


def one_sample(world, rng, places, size, /, **options):
    return rs.one_sample_test(world.draw(rng, places, size), world.member(USUAL), **options)


def two_sample(world, rng, places, size, /, **options):
    second = world.draw(rng, np.full(len(places), USUAL), size + size // 2)
    return rs.two_sample_test(world.draw(rng, places, size), second, **options)


def k_sample(world, rng, places, size, /, **options):
    studies = [world.draw(rng, np.array([USUAL, own, USUAL]), size) for own in places]
    results = [rs.k_sample_test(own, **options | {"rng": rng}) for own in studies]
    return SimpleNamespace(pvalue=np.array([own.pvalue for own in results]))


def control(world, rng, places, size, /, **options):
    samples, controls = (
        world.draw(rng, own + rng.uniform(-0.05, 0.05, len(own)), size)
        for own in (places, np.full(CONTROLS, USUAL))
    )
    return rs.control_test(samples, controls, **options)


def fit(world, rng, places, size, /, within, **options):
    """The model is the null. A sample that pools two places far apart is in none of them."""
    others = USUAL + 1.8 * (places - USUAL)
    halves = [world.draw(rng, own, size // 2) for own in (np.full(len(places), USUAL), others)]
    if isinstance(halves[0], rs.Measurements):
        pools = rs.Measurements(np.hstack([own.samples for own in halves]))
        return rs.one_sample_test(pools, within, **options)
    return rs.one_sample_test(sum(halves), within, **options)


QUESTIONS = {
    "fit": Question(fit, rows=60, draws=39, shared=39),
    "one-sample": Question(one_sample, rows=300, draws=299, shared=299),
    "two-sample": Question(two_sample, rows=36, draws=19),
    "k-sample": Question(k_sample, rows=36, draws=19),
    "control": Question(control, rows=150, draws=CONTROLS, shared=CONTROLS),
}

AVERAGED = {"averaged-likelihood", "unguarded"}
REFUSED = {
    "counts": {"unguarded"},
    "measurements": set(),
    "submodel": {"probability"},
    "manifold": {"probability", "wald", "score"},
    "family": {"probability", "pearson", "cressie-read"},
}


def makes_sense(question, model, statistic):
    kind = MODELS[model].kind
    if question == "fit":
        simple = ("auto",) if kind == "family" else ("auto", "information")
        return kind in ("submodel", "family") and statistic in simple
    if question == "control" and kind == "family":
        return False
    if question == "control" and kind == "submodel" and statistic in AVERAGED:
        return False
    return statistic not in REFUSED[kind]


# A study of several samples is a call of its own, so it meets one statistic of each construction.
FEW = ("auto", "information", "score", "unguarded")
EVERY = [
    case
    for case in product(QUESTIONS, MODELS, STATISTICS)
    if case[0] not in ("k-sample", "fit") or case[2] in FEW
    if case[0] != "fit" or MODELS[case[1]].kind in ("submodel", "family", "manifold")
]
SENSIBLE = [case for case in EVERY if makes_sense(*case)]
SENSELESS = [case for case in EVERY if not makes_sense(*case)]


def screen(question, world, place, rows, size=40, draws=None, **options):
    """The result for ``rows`` samples drawn at one place. Any options meet the same samples."""
    asked, rng = QUESTIONS[question], np.random.default_rng(1)
    method = rs.MonteCarlo(draws or asked.draws)
    return asked.ask(world, rng, np.full(rows, place), size, method=method, rng=2, **options)


def run(question, model, statistic, place, rows):
    """`screen` for one case of the table."""
    options = {"within": within(model), "statistic": STATISTICS[statistic]}
    return screen(question, MODELS[model].world, place, rows, **options)
