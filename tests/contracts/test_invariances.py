"""With one seed, the same data give the same answer however they are ordered, scaled or held."""

from dataclasses import dataclass, replace
from fnmatch import fnmatch

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import Phase, example, given, settings
from hypothesis import strategies as st
from scipy import sparse, stats

import raostat as rs
from tests.common import wavy
from tests.contracts.cases import USUAL, Binomial

TESTS = {
    "one-sample": rs.one_sample_test,
    "two-sample": rs.two_sample_test,
    "control": rs.control_test,
}
LABELS = ["oak", "ash", "yew", "elm", "fir", "box", "bay", "fig"]
ROWS, REFERENCE_ROWS = 5, 30

# What fails today, by patterns of the cases' ids.
FAULTS = {}

seeds = st.integers(0, 2**32 - 1)


def examples(count):
    # Any seed is as simple as any other, so shrinking would only take time.
    return settings(
        max_examples=count,
        derandomize=True,
        deadline=None,
        database=None,
        phases=[Phase.explicit, Phase.generate],
    )


def cases(changes, learnt=(False, True)):
    def case(change, question, own):
        name = f"{change}-{question}-{'learnt' if own else 'none'}"
        reasons = [reason for pattern, reason in FAULTS.items() if fnmatch(name, pattern)]
        marks = [pytest.mark.xfail(reason=reason, strict=False) for reason in reasons]
        return pytest.param(change, question, own, marks=marks, id=name)

    every = [case(c, question, own) for c in changes for question in TESTS for own in learnt]
    return pytest.mark.parametrize(("change", "question", "learnt"), every)


@dataclass(frozen=True)
class Study:
    """The baseline is the null, the second sample or the controls."""

    question: str
    seed: int
    samples: object
    baseline: object
    reference: object

    def answer(self):
        """Shape (samples, 2): the statistics and p-values."""
        within = None if self.reference is None else rs.learn_manifold(self.reference)
        options = {"within": within, "method": rs.MonteCarlo(199), "rng": self.seed}
        result = TESTS[self.question](self.samples, self.baseline, **options)
        return np.column_stack([result.statistic, result.pvalue])

    def each(self, convert):
        """The study with every input converted."""
        inputs = {name: getattr(self, name) for name in ("samples", "baseline", "reference")}
        return replace(self, **{k: convert(v) for k, v in inputs.items() if v is not None})


def assert_same(found, expected):
    np.testing.assert_allclose(found[:, 0], expected[:, 0], rtol=1e-5, atol=1e-5)
    np.testing.assert_allclose(found[:, 1], expected[:, 1], rtol=1e-9)


def counts(question, learnt, seed):
    """Samples near enough to the baseline that other draws would give other p-values."""
    rng, world = np.random.default_rng(seed), Binomial(len(LABELS) - 1)

    def draw(places):
        return world.draw(rng, places, rng.choice([40, 60, 100], len(places)))

    baseline = {
        "one-sample": np.array([3, 12, 19, 16, 9, 3, 1, 1]) / 64,  # exact in any float
        "two-sample": draw(np.array([USUAL]))[0],
        "control": draw(rng.normal(USUAL, 0.02, 24)),
    }[question]
    samples, reference = (
        draw(rng.normal(USUAL, 0.03, ROWS)),
        draw(rng.uniform(0.2, 0.8, REFERENCE_ROWS)),
    )
    return Study(question, seed, samples, baseline, reference if learnt else None)


def measurements(question, learnt, seed, step):
    """Plain arrays, in whole multiples of ``step``. A null is left as the mean and spread."""
    rng = np.random.default_rng(seed)

    def draw(spread, *shape):
        values = rng.normal(rng.normal(50, spread, (*shape[:-1], 1)), 8, shape)
        return np.round(values / step) * step if step else values

    baseline = {"one-sample": (50, 8), "two-sample": draw(0, 40), "control": draw(1, 24, 40)}
    samples, reference = draw(2, ROWS, 30), draw(5, REFERENCE_ROWS, 50)
    return Study(question, seed, samples, baseline[question], reference if learnt else None)


def measured(study, convert=np.asarray, unit=1, origin=0):
    def wrap(data):
        if isinstance(data, tuple):
            return stats.norm(data[0] * unit + origin, data[1] * unit)
        return rs.Measurements(convert(data * unit + origin))

    return study.each(wrap)


def as_pandas(values):
    return pd.Series(values, LABELS) if values.ndim == 1 else pd.DataFrame(values, columns=LABELS)


def as_dicts(values):
    return as_pandas(values).to_dict(**({"orient": "index"} if values.ndim == 2 else {}))


def as_polars(values):
    return pl.DataFrame(np.atleast_2d(values), schema=LABELS, orient="row")


@cases(["categories"])
@examples(4)
@given(seed=seeds)
def test_the_order_of_labelled_categories(change, question, learnt, seed):
    study, rng = counts(question, learnt, seed).each(as_pandas), np.random.default_rng(seed)
    shuffled = study.each(lambda table: table[list(rng.permutation(LABELS))])
    assert_same(shuffled.answer(), study.answer())


def either(change, question, learnt, seed):
    """A study of plain arrays, and what makes it ready to ask."""
    if change.endswith("counts"):
        return counts(question, learnt, seed), lambda study: study
    return measurements(question, learnt, seed, 0), measured


@cases(["reference-of-counts", "reference-of-measurements"], learnt=[True])
@examples(4)
@given(seed=seeds)
def test_the_order_of_reference_rows(change, question, learnt, seed):
    study, ready = either(change, question, learnt, seed)
    shuffled = replace(study, reference=np.random.default_rng(seed).permutation(study.reference))
    assert_same(ready(shuffled).answer(), ready(study).answer())


def near_surface(points):
    rows = Binomial(len(LABELS) - 1).member(0.2 + 0.3 * points[:, 0])
    rows[:, ::2] *= 0.6 + points[:, 1:]
    return rows / rows.sum(axis=1, keepdims=True)


SURFACES = {"near-surface": near_surface, "far-surface": lambda points: wavy(points, len(LABELS))}


@cases(SURFACES, learnt=[True])
@examples(3)
@given(seed=seeds)
@example(seed=4)  # few tables are affected, and these two were
@example(seed=20)
def test_the_order_of_more_reference_rows_than_are_averaged(change, question, learnt, seed):
    rng = np.random.default_rng(seed)
    rows = SURFACES[change](rng.uniform(size=(600, 2)))
    study = replace(counts(question, learnt, seed), reference=rows)
    assert_same(replace(study, reference=rng.permutation(rows)).answer(), study.answer())


@cases(["screen-of-counts", "screen-of-measurements"])
@examples(3)
@given(seed=seeds, order=st.permutations(range(ROWS)).filter(lambda own: own != sorted(own)))
def test_the_order_of_a_screen(change, question, learnt, seed, order):
    study, ready = either(change, question, learnt, seed)
    shuffled = replace(study, samples=study.samples[order])
    assert_same(ready(shuffled).answer(), ready(study).answer()[order])


@cases(["units", "units-of-rounded"])
@examples(4)
@given(seed=seeds, unit=st.sampled_from([0.1, 1000, 2.54, 1e-9, 1e9]))
def test_the_units_of_measurements(change, question, learnt, seed, unit):
    study = measurements(question, learnt, seed, step=change.endswith("rounded"))
    assert_same(measured(study, unit=unit).answer(), measured(study).answer())


@cases(["origin", "origin-of-rounded"])
@examples(4)
@given(seed=seeds, origin=st.sampled_from([273.15, -50, -1000, 1e6]))
def test_the_origin_of_measurements(change, question, learnt, seed, origin):
    study = measurements(question, learnt, seed, step=change.endswith("rounded"))
    assert_same(measured(study, origin=origin).answer(), measured(study).answer())


def cast(dtype):
    def convert(values):
        fractional = (values % 1).any() and np.dtype(dtype).kind in "iu"
        return values if fractional else values.astype(dtype)

    return convert


def tables_only(convert):
    return lambda values: convert(values) if values.ndim == 2 else values


# A narrow integer holds every count, but not their sums.
DTYPES = {name: cast(name) for name in ("int8", "uint64", "float32", "float64", "object")}
HOLDERS = DTYPES | {
    "list": np.ndarray.tolist,
    "fortran": np.asfortranarray,
    "masked": lambda values: np.ma.masked_array(values, mask=False),
}
OF_COUNTS = HOLDERS | {
    "dict": as_dicts,
    "csr": tables_only(sparse.csr_array),
    "coo-matrix": tables_only(sparse.coo_matrix),
    "dok": tables_only(sparse.dok_array),
    "pandas": as_pandas,
    "nullable": lambda values: as_pandas(values).convert_dtypes(),
    "polars": as_polars,
}


@cases(OF_COUNTS)
@examples(2)
@given(seed=seeds)
def test_the_dtype_and_container_of_counts(change, question, learnt, seed):
    study = counts(question, learnt, seed)
    assert_same(study.each(OF_COUNTS[change]).answer(), study.answer())


def padded_and_masked(values):
    padding = np.full((*values.shape[:-1], 2), -9999)
    return np.ma.masked_equal(np.concatenate([padding, values], axis=-1), -9999)


def by_name(convert):
    return lambda values: (
        convert(values) if values.ndim == 1 else {f"s{i}": convert(v) for i, v in enumerate(values)}
    )


OF_MEASUREMENTS = {
    f"measured-{name}": convert
    for name, convert in {
        "int8": cast("int8"),
        "float32": cast("float32"),
        "list": np.ndarray.tolist,
        "masked": padded_and_masked,
        "pandas": by_name(pd.Series),
        "polars": by_name(pl.Series),
    }.items()
}


@cases(OF_MEASUREMENTS)
@examples(2)
@given(seed=seeds)
def test_the_dtype_and_container_of_measurements(change, question, learnt, seed):
    # Single precision holds tenths only roughly.
    study = measurements(question, learnt, seed, 0.1 if change.endswith("float32") else 1)
    assert_same(measured(study, OF_MEASUREMENTS[change]).answer(), measured(study).answer())


WRITERS = {
    "csv": lambda frame, path: frame.to_csv(path, index=False),
    "xlsx": lambda frame, path: frame.to_excel(path, index=False),
    "parquet": lambda frame, path: pl.DataFrame(frame.to_dict("list")).write_parquet(path),
}


@cases(WRITERS)
@examples(1)
@given(seed=seeds)
def test_files_of_counts(tmp_path_factory, change, question, learnt, seed):
    def through_a_file(values):
        path = tmp_path_factory.mktemp("counts") / f"table.{change}"
        WRITERS[change](as_pandas(np.atleast_2d(values)), path)
        return rs.read_table(path)

    study = counts(question, learnt, seed)
    assert_same(study.each(through_a_file).answer(), study.answer())


@cases([f"measured-{name}" for name in WRITERS])
@examples(1)
@given(seed=seeds)
def test_files_of_measurements(tmp_path_factory, change, question, learnt, seed):
    def through_a_file(data):
        if not isinstance(data, rs.Measurements):
            return data
        suffix = change.removeprefix("measured-")
        path = tmp_path_factory.mktemp("measurements") / f"long.{suffix}"
        batches = np.repeat([f"batch {row:02}" for row in range(len(data))], data.sizes)
        frame = pd.DataFrame({"batch": batches, "height": np.concatenate(data.samples)})
        WRITERS[suffix](frame, path)
        return rs.read_measurements(path)

    study = measured(measurements(question, learnt, seed, 0.25))
    assert_same(study.each(through_a_file).answer(), study.answer())
