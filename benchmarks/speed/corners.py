"""Every public function with every kind of model, and every command, printing included.

Each is timed at a usual size and with ten times the observations or rows. A usual call should take
under a second, and the larger one at most ten times as long.
"""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

import raostat as rs
from benchmarks.harness import Comparison, timed
from benchmarks.power.scenarios import log_linear
from benchmarks.speed.command import raostat
from raostat import families as F

USUAL_SECONDS = 1


def world(rng, rows, width=30):
    """Rows of counts along a family of two dimensions, and its middle member."""
    family = log_linear(width, 2, 7)
    counts = rng.multinomial(rng.integers(500, 5000, rows), family(rng.uniform(size=(rows, 2))))
    return counts, family(np.array([[0.5, 0.5]]))[0]


def questions(name, model, null, other, first, second, third):
    """What can be asked within any model."""
    for function, *arguments in (
        (rs.one_sample_test, first, null),
        (rs.two_sample_test, first, second),
        (rs.k_sample_test, [first, second, third]),
        (rs.confidence_region, first),
        (partial(rs.power, n=max(len(first), 100)), other, null),
        (rs.sample_size, other, null),
    ):
        called = getattr(function, "func", function).__name__
        yield f"{called}, {name}", partial(function, *arguments, within=model)
    if isinstance(model, rs.Submodel | F.Family):
        yield f"fit, {name}", partial(rs.one_sample_test, first, model)
        yield f"estimate, {name}", partial(rs.estimate, first, within=model)
        yield f"distance, {name}", partial(rs.information_distance, null, other, within=model)


def of_counts(rng, scale):
    table, null = world(rng, 300)
    models = {"no model": (None, null, table[0] / table[0].sum())}
    models["manifold"] = rs.learn_manifold(table), *models["no model"][1:]
    models["ordered"] = rs.ordered(), [0.1, 0.2, 0.4, 0.2, 0.1], [0.05, 0.15, 0.4, 0.25, 0.15]
    for name, model in {"Hardy-Weinberg": rs.hardy_weinberg(), "spherical": rs.spherical()}.items():
        models[name] = model, *model.sample(2, rng=1)
    for count in (5, 20, 86):
        profiles = rng.dirichlet(np.full(96, 0.3), count)
        weights = rng.dirichlet(np.ones(count), 2)
        models[f"mixture of {count}"] = rs.mixture(profiles), *weights @ profiles
    for name, (model, null, other) in models.items():
        yield from questions(name, model, null, other, *rng.multinomial(200 * scale, null, 3))
    for name in ("spherical", "mixture of 5", "mixture of 20"):
        model, null, _ = models[name]
        test = partial(rs.one_sample_test, rng.multinomial(200 * scale, null), null, within=model)
        yield f"information statistic, {name}", partial(test, statistic="information")


def of_measurements(rng, scale):
    placed = {"loc": 0, "scale": 1}
    for model, null in (
        (F.Normal(), {"mean": 0, "sd": 1}),
        (F.Logistic(), {"location": 0, "scale": 1}),
        (F.Gamma(), {"shape": 3, "rate": 1}),
        (F.Weibull(), {"shape": 2, "rate": 1}),
        (F.Beta(), {"a": 2, "b": 3}),
        (F.Poisson(), {"mean": 3}),
        (F.FromSciPy(stats.lognorm), {"s": 1, "scale": 1}),
        (F.FromSciPy(stats.gumbel_r), placed),
        (F.FromSciPy(stats.t), placed | {"df": 5}),
        (F.FromSciPy(stats.skewnorm), placed | {"a": 3}),
        (F.FromSciPy(stats.johnsonsu), placed | {"a": 1, "b": 1}),
    ):
        other = {name: value + 0.3 for name, value in null.items()}
        samples = model.sample(150 * scale, null, rng=rng).reshape(3, -1)
        yield from questions(repr(model), model, null, other, *samples)
    pair = list(map(rs.Measurements, rng.normal(size=(2, 200 * scale))))
    yield "one_sample_test, measurements", partial(rs.one_sample_test, pair[0], stats.norm())
    yield "two_sample_test, measurements", partial(rs.two_sample_test, *pair)


def of_tables(rng, scale):
    table, null = world(rng, 200 * scale)
    past, groups = world(rng, 200)[0], np.arange(len(table)) % 3
    for name, model in {"no model": None, "manifold": rs.learn_manifold(past)}.items():
        yield f"screen, {name}", partial(rs.one_sample_test, table, null, within=model)
        yield f"control_test, {name}", partial(rs.control_test, table, past, within=model)
        yield f"group_test, {name}", partial(rs.group_test, table, groups, within=model)
        yield f"pairwise_distances, {name}", partial(rs.pairwise_distances, table, within=model)
        yield (
            f"critical_region, {name}",
            partial(rs.critical_region, null, n=50 * scale, within=model),
        )
    yield "learn_manifold", partial(rs.learn_manifold, table)
    yield "reference_gain", partial(rs.reference_gain, table)
    yield "change_points", partial(rs.change_points, table)
    yield "Monitor", lambda: rs.Monitor(controls=past).update(table)
    unlike = table[:, 0] / table.sum(axis=1) > null[0]
    yield "group_sample_size", lambda: rs.group_sample_size(rs.group_test(table, unlike))
    frame = pd.DataFrame(rng.normal(size=(1000 * scale, 20))).add_prefix("x")
    kinds = rng.integers(3, size=len(frame))
    yield "classifier", lambda: rs.ScoreDistanceClassifier().fit(frame, kinds).predict(frame)
    yield "pairwise_score_distances", partial(rs.pairwise_score_distances, frame[::4])
    yield "two_sample_test, records", partial(rs.two_sample_test, *map(rs.Records, halves(frame)))


def halves(frame):
    labelled = frame.assign(kind=np.where(frame.x0 > 0, "a", "b"))
    return labelled[::2], labelled[1::2]


def once_slow(rng, scale):
    table, null = world(rng, 200, 1000 * scale)
    wide = partial(rs.one_sample_test, rng.multinomial(2000, null), null)
    yield "1,000 categories, manifold", partial(wide, within=rs.learn_manifold(table))
    for model, centre, spread, n in (
        (F.Normal(), "mean", "sd", 10_000),
        (F.Logistic(), "location", "scale", 100),
    ):
        sample = model.sample(n * scale, null := {centre: 0, spread: 1}, rng=rng)
        yield f"{n:,} values, {model!r}", partial(rs.one_sample_test, sample, null, within=model)
    pair = rng.lognormal(size=(2, 30 * scale))
    yield "two samples of 30, lognorm", partial(rs.two_sample_test, *pair, within=stats.lognorm)
    plan = partial(rs.sample_size, {"mean": 0.02, "sd": 1}, {"mean": 0, "sd": 1}, within=F.Normal())
    yield "sample_size for a shift of 0.02", plan
    region = partial(rs.confidence_region, rng.integers(10, size=100 * scale))
    yield "confidence_region, Categorical(10)", partial(region, within=F.Categorical(10))


def commands(rng, scale, folder):
    def saved(name, rows):
        pd.DataFrame(rows).add_prefix("c").to_csv(folder / f"{name}.csv", index=False)
        return folder / f"{name}.csv"

    table, null = world(rng, 400 * scale)
    rows, past = saved("rows", table), saved("past", world(rng, 200)[0])
    totals = saved("totals", rng.multinomial(100 + np.arange(2000 * scale), null))
    screen = "test", totals, "--null", saved("null", [null])
    labelled = saved(
        "labelled", pd.DataFrame(table).assign(kind=rng.choice(["a", "b"], len(table)))
    )
    for name, words in {
        "test, 2,000 totals": screen,
        "test, 2,000 totals, manifold": [*screen, "--reference", past],
        "the same, with a report": [*screen, "--reference", past, "--report", folder / "page.html"],
        "test --controls": ["test", rows, "--controls", past],
        "test --groups": ["test", labelled, "--groups", "ckind"],
        "learn": ["learn", rows, "-o", folder / "saved.npz"],
        "power --check-reference": ["power", "--check-reference", "--reference", rows],
        "distance, 400 rows": ["distance", rows],
        "classify": ["classify", labelled, labelled, "--label", "ckind"],
        "monitor": ["monitor", rows, "--controls", past],
        "changes": ["changes", rows],
    }.items():
        yield f"raostat {name}", partial(raostat, *words)


def calls(scale, folder):
    for part in (of_counts, of_measurements, of_tables, once_slow):
        yield from part(np.random.default_rng(3), scale)
    yield from commands(np.random.default_rng(3), scale, folder)


def printed(call):
    try:
        return str(call())
    except (rs.InputError, rs.ConvergenceError) as error:
        return error


def comparisons():
    with tempfile.TemporaryDirectory() as small, tempfile.TemporaryDirectory() as large:
        both = zip(calls(1, Path(small)), calls(10, Path(large)), strict=True)
        for (name, usual), (_, larger) in both:
            seconds, answer = timed(partial(printed, usual), budget=0.5)
            if isinstance(answer, Exception):
                yield Comparison(name, "", seconds, None, remark="refused")
                continue
            slow = "; **over a second**" * (seconds > USUAL_SECONDS)
            tenfold = timed(partial(printed, larger), budget=0.5)[0]
            yield Comparison(name, "", seconds, None, remark=f"tenfold: {tenfold:.2g} s{slow}")
