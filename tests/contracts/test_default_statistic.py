"""Each part of the default statistic earns its place. Alone, each can hide the loss of another."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pytest
from scipy import stats

import raostat as rs
from raostat.hypotheses.rows.like_controls import LikeControls
from tests.common import holds_level, rejected
from tests.contracts.cases import MODELS, QUESTIONS, STATISTICS, USUAL, Normal, screen, within

UNGUARDED = STATISTICS["unguarded"]
every_question = pytest.mark.parametrize("question", [own for own in QUESTIONS if own != "fit"])


@dataclass(frozen=True, eq=False)
class Tilted:
    """Counts that leave the uniform distribution in one direction."""

    direction: np.ndarray

    def member(self, place):
        weights = np.exp(np.multiply.outer(place - USUAL, self.direction))
        return weights / weights.sum(axis=-1, keepdims=True)

    def draw(self, rng, places, size):
        return rng.multinomial(size, self.member(places))


class Rippled:
    """Normal measurements with a ripple in their density, which no smooth test looks for."""

    def member(self, place):
        assert place == USUAL
        return stats.norm()

    def draw(self, rng, places, size):
        values = rng.normal(size=(len(places), size))
        # The ripple is odd, so a change of sign moves a value from a trough to a crest.
        flipped = rng.random(values.shape) < -2.5 * (places[:, None] - USUAL) * np.sin(4 * values)
        return rs.Measurements(np.where(flipped, -values, values))


class Narrowed(Normal):
    """The usual mean, with a spread that falls with the place."""

    def draw(self, rng, places, size):
        spreads = np.exp(3 * (USUAL - places[:, None]))
        return rs.Measurements(rng.normal(6 * USUAL, spreads, (len(places), size)))


class Combed(Normal):
    """At the usual place a normal; elsewhere, the same with its values bunched in eight stripes."""

    def draw(self, rng, places, size):
        levels = rng.random((len(places), size))
        striped = (np.floor(8 * levels) + rng.uniform(0.4, 0.6, levels.shape)) / 8
        return rs.Measurements(
            self.member(USUAL).ppf(np.where(places[:, None] > 0.5, striped, levels))
        )


WIDTH = 60
ALONG = Tilted(np.resize([1.0, -1.0], WIDTH))
SPAN = np.linspace(USUAL - 0.4, USUAL + 0.4, 60)


@pytest.fixture(scope="module")
def manifolds():
    rng = np.random.default_rng(0)
    return {
        "exact-rows": rs.learn_manifold(ALONG.member(SPAN)),
        "counted-rows": rs.learn_manifold(ALONG.draw(rng, SPAN, 2000)),
        "raw-samples": rs.learn_manifold(Rippled().draw(rng, SPAN, 300)),
    }


@every_question
@pytest.mark.parametrize(
    ("model", "world", "place", "size"),
    [
        ("exact-rows", ALONG, 0.65, 150),
        ("counted-rows", ALONG, 0.65, 150),
        ("raw-samples", Rippled(), 0.68, 90),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_manifold_adds_power(monkeypatch, manifolds, question, model, world, place, size):
    # Among controls, a screen of cases would teach itself their direction.
    monkeypatch.setattr(LikeControls, "among", partial(LikeControls.among, alone=True))
    directed, plain = (
        rejected(screen(question, world, place, 100, size, draws=199, within=manifold))
        for manifold in (manifolds[model], None)
    )
    assert directed > plain + 0.15


@every_question
@pytest.mark.parametrize(
    "direction",
    [np.resize([3.0, 3.0, -3.0, -3.0], WIDTH), np.repeat([7.0, 0.0], [2, WIDTH - 2])],
    ids=["everywhere", "in-two-categories"],
)
def test_the_guard_finds_counts_off_the_family(manifolds, question, direction):
    options = {"size": 200, "draws": 199, "within": manifolds["exact-rows"]}
    guarded, unguarded = (
        rejected(screen(question, Tilted(direction), 0.7, 30, statistic=statistic, **options))
        for statistic in ("auto", UNGUARDED)
    )
    assert guarded > 0.8
    if question != "control":  # where a poor fit to the controls counts even without the guard
        assert unguarded < 0.5


@pytest.mark.parametrize(("question", "height"), [("one-sample", 6.7), ("two-sample", 9)])
def test_the_guard_finds_one_category_among_thousands(question, height):
    """So many that the departure hardly moves Pearson's statistic."""
    width = 2000
    manifold = rs.learn_manifold(Tilted(np.resize([1.0, -1.0], width)).member(SPAN))
    spike = Tilted(np.repeat([height, 0], [1, width - 1]))
    assert rejected(screen(question, spike, 0.7, 20, 2 * width, draws=199, within=manifold)) > 0.6


@pytest.mark.parametrize(
    ("question", "size"), [("one-sample", 24), ("two-sample", 48), ("control", 100)]
)
@pytest.mark.parametrize("model", ["raw-samples", "distributions"])
def test_the_guard_finds_measurements_off_the_family(question, size, model):
    """The samples are too small for the change to show well in single cells."""
    result = screen(question, Narrowed(), 0.7, 60, size, draws=499, within=within(model))
    assert rejected(result) > 0.7


@every_question
def test_the_guard_finds_gaps_that_no_smooth_tilt_shows(question):
    assert rejected(screen(question, Combed(), 0.7, 10, size=200, draws=199)) > 0.7


@every_question
def test_small_raw_samples_teach_as_much_as_their_distributions(question):
    """Fifteen values in many cells show nothing until they are smoothed."""
    world, places = Normal(), np.linspace(0.25, 0.45, 40)
    references = world.draw(np.random.default_rng(0), places, 15), list(map(world.member, places))
    raw, exact = (
        rejected(screen(question, world, 0.5, 60, draws=199, within=manifold, statistic=UNGUARDED))
        for manifold in map(rs.learn_manifold, references)
    )
    assert raw > max(exact - 0.25, 0.5)


@pytest.mark.parametrize("model", [name for name in MODELS if name not in ("written", "recipe")])
def test_two_samples_hold_the_level_more_closely(model):
    """Pairs share no draws, so the table of all cases can afford only a few dozen."""
    result = screen("two-sample", MODELS[model].world, USUAL, 300, within=within(model))
    assert holds_level(result.pvalue)
