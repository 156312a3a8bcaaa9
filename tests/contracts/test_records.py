"""Records hold their level, catch what the past never showed, and ignore how a frame is stored."""

from functools import cache

import numpy as np
import pandas as pd
import polars as pl
import pytest

import raostat as rs
from tests.common import holds_level, rejected

FEW = rs.MonteCarlo(39)
SHARES = [0.6, 0.3, 0.06, 0.03, 0.005, 0.005]


def frame(rng, size, days=1, shift=0.0, tied=False):
    """Flags, rare labels and, unless ``tied``, correlated measurements that shift by the day."""
    count, day = size * days, np.arange(days).repeat(size)
    columns = {
        "day": day,
        "late": rng.random(count) < 0.1,
        "carrier": rng.choice(list("abcdef"), count, p=SHARES),
        "stops": rng.poisson(0.3, count),
    }
    if not tied:
        drift = np.broadcast_to(shift, days)[day]
        distance = rng.normal(size=count)
        columns |= {f"x{at}": rng.normal(size=count) + drift for at in range(6)}
        columns |= {"distance": np.exp(distance / 2), "time": distance + rng.normal(0, 0.5, count)}
        columns["x0"][rng.random(count) < 0.03] = np.nan
    return pd.DataFrame(columns)


def daily(*given, **options):
    return rs.Records(frame(*given, **options), by="day")


@cache
def drifting():
    rng = np.random.default_rng(0)
    return rs.learn_manifold(daily(rng, 100, 40, rng.normal(0, 0.3, 40)))


@pytest.mark.parametrize("tied", [False, True])
@pytest.mark.parametrize("sizes", [(3, 40), (20, 20), (270, 300)], ids=str)
def test_size_of_pairs(sizes, tied):
    rng = np.random.default_rng(1)
    first, second = (daily(rng, size, 120, tied=tied) for size in sizes)
    within = None if tied else drifting()
    assert holds_level(rs.two_sample_test(first, second, within=within, method=FEW, rng=1).pvalue)


@pytest.mark.parametrize("size", [8, 60, 200])
@pytest.mark.parametrize("tied", [False, True])
def test_size_among_controls_of_another_size(size, tied):
    rng = np.random.default_rng(2)
    samples, controls = daily(rng, size, 150, tied=tied), daily(rng, 60, 99, tied=tied)
    assert holds_level(rs.control_test(samples, controls, rng=1).pvalue, shared=99)


@pytest.mark.parametrize("held", ["samples", "halves", "weeks", "baseline"])
def test_size_when_the_reference_holds_the_data(held):
    rng, pvalues = np.random.default_rng(3), []
    for seed in range(6):
        past = frame(rng, 40, 30)
        first, second = {
            "samples": (past, frame(rng, 40, 30)),
            "halves": (past[::2], frame(rng, 40, 30)),
            "weeks": (past.assign(day=past.day // 3), frame(rng, 200, 10)),
            "baseline": (frame(rng, 40, 30), past),
        }[held]
        first, second, past = (rs.Records(own, by="day") for own in (first, second, past))
        test = rs.two_sample_test(
            first, second, within=rs.learn_manifold(past), method=FEW, rng=seed
        )
        pvalues += [*test.pvalue]
    assert holds_level(pvalues)


def test_a_batch_is_held_out_of_its_own_reference():
    past = frame(np.random.default_rng(4), 60, 21, np.linspace(-1, 1, 21))
    today, baseline = past[past.day == 20], rs.Records(frame(np.random.default_rng(5), 200))
    manifold = rs.learn_manifold(rs.Records(past, by="day"))
    notes = [
        " ".join(rs.two_sample_test(own, baseline, within=manifold, method=FEW).notes)
        for own in (today, frame(np.random.default_rng(6), 60, shift=1))
    ]
    assert "learnt without it" in notes[0]
    assert "learnt without it" not in notes[1]


def test_a_reference_adds_power():
    rng = np.random.default_rng(5)
    samples, baseline = daily(rng, 10, 120, 0.33), rs.Records(frame(rng, 400))
    alone, helped = (
        rejected(rs.two_sample_test(samples, baseline, within=own, method=FEW, rng=1))
        for own in (None, drifting())
    )
    assert helped > alone + 0.15 > 0.25


def test_known_cases_direct_a_control_test():
    rng = np.random.default_rng(6)
    cases, controls = rs.learn_manifold(daily(rng, 20, 40, 0.25)), daily(rng, 20, 59)
    samples = [rs.Records(frame(rng, 20, shift=0.25)) for _ in range(20)]
    alone, helped = (
        np.mean(
            [rs.control_test(one, controls, within=own, rng=1).pvalue <= 0.05 for one in samples]
        )
        for own in (None, cases)
    )
    assert helped > alone + 0.2


def test_size_and_power_of_groups():
    rng, labels = np.random.default_rng(7), np.arange(12) % 2
    pvalues = [
        rs.group_test(daily(rng, 15, 12), labels, method=FEW, rng=rng).pvalue for _ in range(40)
    ]
    assert holds_level(pvalues)
    assert rs.group_test(daily(rng, 30, 12, labels / 2), labels, rng=1).pvalue < 0.01


def test_a_small_shift_in_all_of_many_variables():
    rng, day = np.random.default_rng(8), np.arange(30).repeat(30)
    first, second = (rs.Records(rng.normal(own, 1, (900, 100)), by=day) for own in (0.2, 0))
    assert rejected(rs.two_sample_test(first, second, method=FEW, rng=1)) > 0.8


FAULTS = {
    "distance: higher, median": lambda f: f.assign(distance=f.distance * 1.609),
    "x3: missing, 3": lambda f: f.assign(x3=f.x3.mask(f.index % 3 == 0)),
    "carrier: new value 'ZZ'": lambda f: f.assign(carrier=f.carrier.mask(f.index < 12, "ZZ")),
    "x2: extreme values, down to -99": lambda f: f.assign(x2=f.x2.mask(f.index < 6, -99)),
    "time: its relation": lambda f: f.assign(time=f.time.to_numpy()[::-1]),
}


@pytest.mark.parametrize("change", FAULTS)
@pytest.mark.parametrize("question", ["control", "two-sample"])
def test_the_guard_catches_and_names_a_fault(question, change):
    rng = np.random.default_rng(9)
    today = rs.Records(FAULTS[change](frame(rng, 200)).drop(columns="day"))
    if question == "control":
        result = rs.control_test(today, daily(rng, 200, 19, rng.normal(0, 0.1, 19)), rng=1)
    else:
        baseline = frame(rng, 2000).drop(columns="day")
        result = rs.two_sample_test(today, baseline, within=drifting(), method=FEW, rng=1)
    assert result.pvalue <= 0.05
    assert any(str(own).startswith(change) for own in result.drivers), result.drivers


def test_unmoved_columns_are_seldom_named_beside_one_that_moved():
    rng = np.random.default_rng(10)
    first, second = frame(rng, 30, 150), daily(rng, 30, 150)
    first = rs.Records(first.assign(x1=first.x1 + 2), by="day")
    found = [
        {own.column for own in row} for row in rs.two_sample_test(first, second, method=FEW).drivers
    ]
    assert all("x1" in own for own in found)
    assert np.mean([len(own) > 1 for own in found]) < 0.1


STORAGE = {
    "columns": lambda f: f.iloc[:, ::-1],
    "rows": lambda f: f.sample(frac=1, random_state=0),
    "units": lambda f: f.assign(distance=f.distance * 1609.344, stops=f.stops * 1.8 + 32),
    "polars": pl.from_pandas,
    "types": lambda f: f.convert_dtypes().astype({"carrier": "category"}),
}


@pytest.mark.parametrize("change", STORAGE)
def test_storage_changes_nothing(change):
    def answers(stored):
        rng = np.random.default_rng(11)
        today, baseline = (rs.Records(stored(frame(rng, size))) for size in (290, 400))
        past = rs.Records(stored(frame(rng, 320, 8, rng.normal(0, 0.2, 8))), by="day")
        tests = (
            rs.two_sample_test(today, baseline, within=rs.learn_manifold(past), method=FEW, rng=1),
            rs.control_test(today, past, rng=1),
            rs.group_test(past, [0, 1] * 4, rng=1),
        )
        return [(own.statistic, own.pvalue) for own in tests]

    np.testing.assert_allclose(answers(STORAGE[change]), answers(lambda f: f), rtol=1e-6)


def test_nor_does_the_order_of_unnamed_columns_or_of_the_samples():
    first, second = np.random.default_rng(12).normal(size=(2, 300, 5))
    pairs = (first, second), (second, first), (first[:, ::-1], second[:, ::-1])
    tests = [rs.two_sample_test(*map(rs.Records, own), method=FEW, rng=1) for own in pairs]
    assert len({(round(own.statistic, 6), own.pvalue) for own in tests}) == 1
