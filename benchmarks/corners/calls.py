"""The calls, by part. Each part yields names and functions, and may write to the current folder."""

import io
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy import stats

import raostat as rs
from benchmarks.power.scenarios import log_linear
from benchmarks.speed.command import raostat
from raostat import families as F

POSITIVE = 0, np.inf


def call(function, *arguments, case="", **options):
    """Named by its function and its case."""
    return function.__name__ + f", {case}" * bool(case), partial(function, *arguments, **options)


def world(rng, rows, width=30):
    """Rows of counts along a family of two dimensions, and its middle member."""
    family = log_linear(width, 2, 7)
    counts = rng.multinomial(rng.integers(500, 5000, rows), family(rng.uniform(size=(rows, 2))))
    return counts, family(np.array([[0.5, 0.5]]))[0]


def questions(case, model, null, other, samples, size):
    """What can be asked within any model."""
    within = partial(call, case=case, within=model, rng=1)
    yield within(rs.one_sample_test, samples[0], null)
    yield within(rs.two_sample_test, *samples[:2])
    yield within(rs.k_sample_test, samples)
    yield within(rs.critical_region, null, n=size)
    yield within(rs.power, other, null, n=size)
    yield within(rs.sample_size, other, null)
    yield within(rs.power, other, versus=null, n=size, case=f"two samples, {case}")
    yield within(rs.sample_size, other, versus=null, case=f"two samples, {case}")
    if case != "measurements":  # which have no parameters to bound
        yield within(rs.confidence_region, samples[0])


def parametric(case, model, null, other, sample):
    """What a model with parameters adds."""
    within = partial(call, case=case, within=model)
    yield within(rs.estimate, sample)
    yield within(rs.hellinger_distance, null, other)
    yield within(rs.information_distance, null, other)
    yield within(rs.geodesic, null, other, np.linspace(0, 1, 11))
    yield call(rs.one_sample_test, sample, model, rng=1, case=f"fit of {case}")


def counts(rng, scale):
    table, null = world(rng, 300)
    pair, size = (null, table[0] / table[0].sum()), 200 * scale
    models = {"no model": (None, *pair), "manifold": (rs.learn_manifold(table), *pair)}
    models["ordered"] = rs.ordered(), [0.1, 0.2, 0.4, 0.2, 0.1], [0.05, 0.15, 0.4, 0.25, 0.15]
    written = rs.Submodel(lambda t: [t[0] * t[1], t[0] * (1 - t[1]), 1 - t[0]], [(0, 1)] * 2)
    known = {"Hardy-Weinberg": rs.hardy_weinberg(), "spherical": rs.spherical(), "psi": written}
    for count in (5, 20, 86):
        known[f"mixture of {count}"] = rs.mixture(rng.dirichlet(np.full(96, 0.3), count))
    models |= {case: (model, *model.sample(2, rng=1)) for case, model in known.items()}
    for case, (model, null, other) in models.items():
        samples = rng.multinomial(size, null, 3)
        if case in ("no model", "ordered") or case.startswith("mixture"):
            other = null + np.subtract(other, null) / np.sqrt(scale)  # which needs tenfold samples
        yield from questions(case, model, null, other, samples, size)
        if case in known:
            yield from parametric(case, model, null, other, samples[0])
        if case in ("manifold", "spherical", "mixture of 5", "mixture of 20"):
            options = {"within": model, "statistic": "information", "rng": 1}
            yield call(rs.one_sample_test, samples[0], null, case=f"information, {case}", **options)
    genotypes = rng.multinomial(size, [0.25, 0.5, 0.25])
    yield call(rs.score_ratio_test, genotypes, rs.hardy_weinberg(), rng=1, case="Hardy-Weinberg")


def families(rng, scale):
    """One of each way to fit: closed forms, own solvers, vectors, and SciPy's by differences."""
    size = 50 * scale
    for model, null in (
        (F.Normal(), [0, 1]),
        (F.Logistic(), [0, 1]),
        (F.Gamma(), [1, 3]),
        (F.Poisson(), [3]),
        (F.NegativeBinomial(), [2, 0.3]),
        (F.Categorical(10), [0.08] * 9),
        (F.Dirichlet(), [2, 3, 4]),
        (F.MultivariateNormal(), [1, -0.5, 2, 0.6, 1]),
        (F.Product({"a": F.Normal(), "b": F.Poisson()}), [0, 1, 3]),
        (
            F.Custom(
                lambda x, s: np.log(x / s**2) - (x / s) ** 2 / 2, {"s": POSITIVE}, support=POSITIVE
            ),
            [1],
        ),
        (F.FromSciPy(stats.lognorm), [1, 1]),
        (F.FromSciPy(stats.t), [5, 0, 1]),
        (F.FromSciPy(stats.skewnorm), [3, 0, 1]),
        (F.FromSciPy(stats.johnsonsu), [1, 1, 0, 1]),
    ):
        vector, case = np.array(null, float), repr(model)[:40]
        # So far off that the usual size has middling power.
        step = np.ones(len(null)) / np.sqrt(model.fisher_information(vector[None]).sum() * size)
        null, other = model.parameters(vector), model.parameters(vector + 3 * step)
        samples = [model.sample(size, null, rng=rng) for _ in range(3)]
        yield from questions(case, model, null, other, samples, size)
        if not model.takes_vectors:
            yield from parametric(case, model, null, other, samples[0])
        yield call(rs.score_estimate, samples[0], within=model, case=case)
        yield call(rs.score_ratio_test, samples[0], null, within=model, rng=1, case=case)
        yield call(rs.score_distance, *samples[:2], within=model, at=null, case=case)
        yield call(rs.classify_sample, samples[0], {"a": null, "b": other}, within=model, case=case)


def measurements(rng, scale):
    """With no family, and with one that is learnt from raw samples."""
    size, null, other = 200 * scale, stats.norm(), stats.norm(0.2 / np.sqrt(scale))
    past = rs.Measurements(list(rng.normal(rng.normal(0, 0.5, (100, 1)), 1, (100, size))))
    samples = [rs.Measurements(own) for own in rng.normal(size=(3, size))]
    yield from questions("measurements", None, null, other, samples, size)
    yield from questions("learnt densities", rs.learn_manifold(past), null, other, samples, size)
    yield call(rs.learn_manifold, past, case="measurements")
    yield call(rs.control_test, samples[0], past, rng=1, case="measurements")
    yield call(rs.hellinger_distance, null, other, case="measurements")


def tables(rng, scale):
    table, null = world(rng, 200 * scale)
    past, groups = world(rng, 200)[0], np.arange(len(table)) % 3
    for case, model in {"no model": None, "manifold": rs.learn_manifold(past)}.items():
        within = partial(call, case=case, within=model)
        yield within(rs.one_sample_test, table, null, rng=1, case=f"screen, {case}")
        yield within(rs.two_sample_test, table[::4], past[0], rng=1, case=f"screen, {case}")
        yield within(rs.control_test, table, past, rng=1)
        yield within(rs.group_test, table, groups, rng=1)
        yield within(rs.pairwise_distances, table[: round(200 * np.sqrt(scale))])
        yield f"Monitor, {case}", lambda own=model: monitor(past, own).update(table)
    yield call(rs.group_test, table, groups, distance="bray-curtis", rng=1, case="Bray-Curtis")
    yield call(rs.learn_manifold, table)
    yield call(rs.reference_gain, table, rng=1)
    yield call(rs.reference_gain, table, versus=past[0], rng=1, case="two samples")
    yield call(rs.reference_gain, table, controls=past, rng=1, case="controls")
    yield call(rs.change_points, table, rng=1)
    unlike = table[:, 0] / table.sum(axis=1) > null[0]
    yield "group_power", lambda: rs.group_power(rs.group_test(table, unlike, rng=1), n=50)
    yield "group_sample_size", lambda: rs.group_sample_size(rs.group_test(table, unlike, rng=1))


def monitor(past, model=None):
    return rs.Monitor(controls=past, within=model, rng=1)


def wide(rng, scale):
    """Here it is the categories that grow."""
    table, null = world(rng, 200, 1000 * scale)
    samples, other = rng.multinomial(2000, null, 3), table[0] / table[0].sum()
    for case, model in {"no model": None, "manifold": rs.learn_manifold(table)}.items():
        yield from questions(case, model, null, other, samples, 2000)
    yield call(rs.learn_manifold, table)
    yield call(rs.control_test, samples, table, rng=1)
    yield call(rs.group_test, table, np.arange(len(table)) % 2, rng=1)


def frame_of(rng, rows):
    frame = pd.DataFrame(rng.normal(size=(rows, 20))).add_prefix("x")
    return frame.assign(kind=np.where(frame.x0 > 0, "a", "b"), day=np.arange(rows) % 40)


def frames(rng, scale):
    frame = frame_of(rng, 4000 * scale)
    numbers, past = frame.filter(like="x"), rs.Records(frame, by="day")
    halves = [rs.Records(frame.drop(columns="day")[start::2]) for start in (0, 1)]
    today = rs.Records(frame_of(rng, 100 * scale).drop(columns="day"))
    yield call(rs.two_sample_test, *halves, rng=1)
    yield call(rs.control_test, today, past, rng=1)
    yield call(rs.learn_manifold, past)
    yield call(rs.reference_gain, past, rng=1)
    yield call(rs.change_points, past, rng=1)
    yield "Monitor", lambda: monitor(past).update(today)
    classifier = rs.ScoreDistanceClassifier()
    yield "ScoreDistanceClassifier", lambda: classifier.fit(numbers, frame.kind).predict(numbers)
    yield "ScoreCoordinates", lambda: rs.ScoreCoordinates().fit_transform(numbers)
    yield call(rs.pairwise_score_distances, numbers[: round(1000 * np.sqrt(scale))])


def saved(name, rows):
    """The path of a new file of these rows."""
    frame = rows if isinstance(rows, pd.DataFrame) else pd.DataFrame(rows).add_prefix("c")
    path = Path(f"{len(frame)}-{name}").absolute()
    write = frame.to_excel if path.suffix == ".xlsx" else frame.to_csv
    (frame.to_parquet if path.suffix == ".parquet" else write)(path, index=False)
    return path


def files(rng, scale):
    table, frame = world(rng, 2000 * scale)[0], frame_of(rng, 2000 * scale)
    for suffix in ("csv", "csv.gz", "parquet"):
        yield call(rs.read_table, saved(f"table.{suffix}", table), case=suffix)
    yield call(rs.read_table, saved("table.xlsx", table[::10]), case="xlsx")
    long = pd.DataFrame(table[::10]).stack().rename_axis(["site", "taxon"]).reset_index(name="n")
    options = {"rows": "site", "category": "taxon", "count": "n"}
    yield call(rs.read_table, saved("long.csv", long), case="long", **options)
    yield call(rs.read_tables, {name: saved(f"{name}.csv", table) for name in "ab"})
    yield call(rs.read_records, saved("frame.csv", frame), rows="day")
    yield call(rs.read_measurements, saved("frame.csv", frame), value="x0", rows="day")
    for kind, load in ((rs.learn_manifold, rs.load_manifold), (monitor, rs.load_monitor)):
        kind(table[::10]).save(path := f"{load.__name__}-{scale}.npz")
        yield call(load, path)


def drawn(plot, make, **options):
    """The plot of what ``make`` returns, as a PNG."""

    def draw():
        figure = Figure(layout="constrained")
        plot(*make(), ax=figure.subplots(), **options)
        figure.savefig(io.BytesIO())

    return plot.__name__, draw


def plots(rng, scale):
    (table, null), frame = world(rng, 200 * scale), frame_of(rng, 2000 * scale)
    manifold, groups = rs.learn_manifold(table), table[:, 0] / table.sum(axis=1) > null[0]
    halves = [rs.Records(frame[start::2]) for start in (0, 1)]
    for plot in (rs.plots.drivers, rs.plots.null_distribution, rs.plots.screen):
        yield drawn(plot, lambda: [rs.one_sample_test(table[::10], null, rng=1)])
    for plot in (rs.plots.group_drivers, rs.plots.group_map):
        yield drawn(plot, lambda: [rs.group_test(table, groups, rng=1)])
    yield drawn(rs.plots.manifold_map, lambda: [manifold], null=null, samples=table[::10])
    yield drawn(rs.plots.stress_by_dimension, lambda: [manifold])
    yield drawn(rs.plots.changes, lambda: [rs.change_points(table[groups.argsort()], rng=1)])
    yield drawn(rs.plots.evidence, lambda: [monitor(table[:100]).update(table)])
    yield drawn(rs.plots.column, lambda: [rs.two_sample_test(*halves, rng=1), "x0"])
    yield drawn(rs.plots.power_curves, lambda: [range(len(table)), {"a": rng.random(len(table))}])


def commands(rng, scale):
    table, null = world(rng, 400 * scale)
    rows, past = saved("rows.csv", table), saved("past.csv", world(rng, 200)[0])
    baseline, one = saved("null.csv", [null]), saved(f"one-{scale}.csv", table[:1] * scale)
    totals = saved("totals.csv", rng.multinomial(100 + np.arange(2000 * scale), null))
    labelled = pd.DataFrame(table).add_prefix("c").assign(kind=rng.choice(["a", "b"], len(table)))
    labelled, frame = saved("kinds.csv", labelled), saved("frame.csv", frame_of(rng, 2000 * scale))
    screen, learnt = ("test", totals, "--null", baseline), ("--reference", past)
    for name, words in {
        "test": ["test", one, "--null", baseline, *learnt],
        "test --report": ["test", one, "--null", baseline, *learnt, "--report", "page.html"],
        "test, 2,000 totals": screen,
        "test, 2,000 totals, manifold": [*screen, *learnt],
        "test, 2,000 totals, manifold, report": [*screen, *learnt, "--report", "page.html"],
        "test --versus": ["test", one, "--versus", saved("other.csv", table[1:2])],
        "test --controls": ["test", rows, "--controls", past],
        "test --groups": ["test", labelled, "--groups", "kind"],
        "test --records": ["test", frame, "--records", "--controls", frame, "--rows", "day"],
        "test --value": ["test", frame, "--value", "x0", "--rows", "day", "--null", "norm"],
        "estimate": ["estimate", rows, "--profiles", saved("profiles.csv", world(rng, 4)[0])],
        "learn": ["learn", rows, "-o", "saved.npz"],
        "power": ["power", one, "--null", baseline, *learnt],
        "power --region": ["power", "--region", one, *learnt],
        "power --check-reference": ["power", "--check-reference", "--reference", rows],
        "distance": ["distance", saved("few.csv", table[: round(400 * np.sqrt(scale))])],
        "classify": ["classify", labelled, labelled, "--label", "kind"],
        "monitor": ["monitor", rows, "--controls", past],
        "changes": ["changes", rows],
    }.items():
        yield f"raostat {name}", partial(raostat, *words)


PARTS = counts, families, measurements, tables, wide, frames, files, plots, commands
