from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import raostat as rs
from tests.monitoring.streams import CASES, NULL, case, varying


@pytest.mark.parametrize("name", CASES)
def test_a_change_is_found_and_dated_however_the_stream_is_cut_up_or_saved(name, tmp_path):
    options, batches = case(name)
    monitor = rs.Monitor(**options, run_length=10_000, rng=1)
    monitor.save(tmp_path / "state")
    whole = monitor.update(batches(slice(None)))
    first = whole.alarm.argmax()
    assert 30 <= first <= 35 and abs(whole.since[first] - 30) <= 1 and whole.drivers[first]

    parts = []
    for rows in map(slice, (0, 1, 17, 31), (1, 17, 31, 50)):
        resumed = rs.load_monitor(tmp_path / "state")
        parts.append(resumed.update(batches(rows)).to_frame())
        resumed.save(tmp_path / "state")
    pd.testing.assert_frame_equal(
        pd.concat(parts, ignore_index=True), whole.to_frame(), check_exact=True
    )
    monitor.reset()
    assert (monitor.update(batches(slice(None))).evidence == whole.evidence).all()


@pytest.mark.parametrize("most", [1, 200])
def test_false_alarms_against_a_null_come_at_the_stated_rate_at_any_size(most):
    rng = np.random.default_rng(0)
    stream = rng.multinomial(np.geomspace(1, most).astype(int)[rng.integers(50, size=20_000)], NULL)
    assert 130 < rs.Monitor(NULL, run_length=100, rng=0).update(stream).alarm.sum() < 240


def test_alpha_bounds_the_chance_of_any_alarm():
    monitor, rng, alarmed = rs.Monitor(NULL, alpha=0.2), np.random.default_rng(0), 0
    for stream in rng.multinomial(5, NULL, (300, 100)):
        monitor.reset()
        alarmed += monitor.update(stream).alarm.any()
    assert 5 < alarmed <= 60


@pytest.mark.parametrize("step", [2, 2 / 3, 6])
def test_rounding_is_no_change_even_one_value_at_a_time(step):
    values = np.random.default_rng(0).normal(0, 2, (4000, 1))
    values = rs.Measurements(list(step * np.rint(values / step)))
    monitor = rs.Monitor(stats.norm(0, 2), run_length=1000, rng=0)
    assert monitor.update(values).alarm.sum() <= 9


@pytest.mark.parametrize(("memory", "most"), [(0, 1.3), (0.5, 2)])
def test_false_alarms_against_controls_that_vary(memory, most):
    streams = [varying(seed, 400, memory) for seed in range(12)]
    alarms = sum(
        rs.Monitor(controls=own[:100], run_length=50, rng=0).update(own[100:]).alarm.sum()
        for own in streams
    )
    assert 0.2 < alarms / (12 * 300 / 50) < most


def test_the_family_brings_the_alarm_sooner():
    model, rng = rs.spherical(), np.random.default_rng(0)
    null, moved = model.probabilities([[0.8, 0.9], [1.1, 0.9]])
    streams, delays = rng.multinomial(5, moved, (60, 150)), []
    for within in (rs.learn_manifold(model.sample(100, rng=0)), None):
        monitor = rs.Monitor(null, within=within, rng=0)
        delays.append(
            np.mean([monitor.reset() or monitor.update(s).alarm.argmax() for s in streams])
        )
    assert delays[0] < 0.85 * delays[1]


def test_strata_match_like_with_like():
    days = np.array(["weekday"] * 5 + ["weekend"] * 2)[np.arange(140) % 7]
    shift = np.outer(days == "weekend", [3, 0, 0, 0, 0]) * 1.0
    shift[120:, 0] += 1.2
    counts = varying(0, 140, shift=shift)
    monitor = rs.Monitor(controls=counts[:98], strata=days[:98], rng=0)
    status = monitor.update(counts[98:], strata=days[98:])
    assert 22 <= status.alarm.argmax() <= 28
    assert status.drivers[status.alarm.argmax()][0].brief == "0 up"
    with pytest.raises(rs.InputError, match="No control is in the stratum 'holiday'"):
        monitor.update(counts[0], strata="holiday")
    with pytest.raises(rs.InputError, match="each batch needs"):
        monitor.update(counts[0])


def test_a_new_category_is_evidence_and_small_batches_are_pooled():
    monitor = rs.Monitor(controls=pd.DataFrame(varying(0, 50), columns=list("abcde")), rng=0)
    small = np.random.default_rng(0).multinomial(1, NULL, 3000)
    assert not monitor.update(pd.DataFrame(small, columns=list("abcde"))).alarm.any()
    status = monitor.update(pd.DataFrame(varying(1, 6), columns=list("abcde")).assign(f=20))
    assert status.drivers[status.alarm.argmax()][0].brief == "(new categories) up"


def test_an_impossible_count_alarms_at_once():
    status = rs.Monitor([0.5, 0.5, 0], alpha=1e-6).update([3, 4, 1])
    assert status.alarm is True and status.since == 0


def test_the_state_does_not_grow(tmp_path):
    monitor, sizes = rs.Monitor(NULL, alpha=0.01, rng=0), []
    for count in (10, 5000):
        monitor.update(np.random.default_rng(0).multinomial(3, NULL, count))
        monitor.save(tmp_path / "state")
        sizes.append((tmp_path / "state").stat().st_size)
    assert sizes[1] - sizes[0] < 10


@pytest.mark.parametrize(
    ("version", "name"),
    [(1, "null"), (1, "controls"), (1, "measured-null"), (1, "records"), (2, "controls")],
)
def test_a_saved_monitor_goes_on_as_it_did(version, name):
    """Each file holds the first 20 batches of its case."""
    folder = Path(__file__).with_name(f"format-{version}")
    status = rs.load_monitor(folder / f"{name}.npz").update(case(name)[1](slice(20, 50)))
    expected = pd.read_csv(folder / "evidence.csv")[name]
    assert status.batches[0] == 20 and np.allclose(status.evidence, expected, rtol=1e-6)


def test_other_files_are_refused(tmp_path):
    rs.learn_manifold(varying(0, 20)).save(tmp_path / "other")
    with pytest.raises(rs.InputError, match="not a raostat monitor file"):
        rs.load_monitor(tmp_path / "other")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "one baseline"),
        ({"null": NULL, "alpha": 0.1, "run_length": 10}, "only one"),
        ({"null": NULL, "run_length": 0.05}, "run length"),
        ({"null": [9, 3, 3, 1]}, "sums to 16"),
        ({"null": rs.hardy_weinberg()}, "one distribution"),
        ({"controls": varying(0, 5)}, "at least 10 controls"),
        ({"controls": varying(0, 12), "strata": [0] * 11 + [1]}, "under 3 controls"),
    ],
)
def test_bad_settings(options, message):
    with pytest.raises(rs.InputError, match=message):
        rs.Monitor(**options)


def test_a_gross_change_alarms_at_once_against_controls():
    rng = np.random.default_rng(0)
    for width in (5, 500):
        usual, other = rng.dirichlet(np.ones(width), 2)
        monitor = rs.Monitor(controls=rng.multinomial(1000, usual, 50), rng=0)
        status = monitor.update(rng.multinomial(1000, [usual] * 5 + [other]))
        assert status.alarm.tolist() == [False] * 5 + [True] and status.since[-1] == 5


@pytest.mark.parametrize(("controls", "memory"), [(100, 0.7), (10, 0.5)])
def test_alpha_holds_against_autocorrelated_controls(controls, memory):
    alarms = [
        rs.Monitor(controls=own[:controls], alpha=0.1, rng=0).update(own[controls:]).alarm.any()
        for own in (varying(seed, 400, memory) for seed in range(16))
    ]
    assert sum(alarms) <= 2


@pytest.mark.parametrize("baseline", ["null", "controls"])
def test_an_empty_batch_has_a_place_and_is_no_evidence(baseline):
    past = varying(0, 30) * (np.arange(30) != 3)[:, None]
    monitor = rs.Monitor(**{baseline: NULL if baseline == "null" else past}, rng=0)
    before = monitor.update([120, 100, 80, 60, 40]).evidence
    assert np.allclose(monitor.update(np.zeros((3, 5))).evidence, before) and monitor.count == 4


def test_a_damaged_state_is_refused(tmp_path):
    rs.Monitor(NULL, rng=0).save(path := tmp_path / "state")
    saved = path.read_bytes()
    for damaged in (
        saved[:-99],
        saved.replace(b"(32, 6)", b"(32, 6 "),
        saved.replace(b"(256, 5)", b"(156, 5)"),
    ):
        path.write_bytes(damaged)
        with pytest.raises(rs.InputError, match="damaged"):
            rs.load_monitor(path)


def test_a_shift_shows_soon_in_a_series_of_single_values():
    rng = np.random.default_rng(0)
    for seed in range(3):
        values = np.append(rng.normal(size=120), rng.normal(2, 1, 15))
        controls, stream = (rs.Measurements([[x] for x in own]) for own in np.split(values, [100]))
        alarms = rs.Monitor(controls=controls, run_length=500, rng=seed).update(stream).alarm
        assert not alarms[:20].any() and alarms[20:].any()


def test_rare_blooms_that_the_controls_show_raise_no_alarm():
    alarms = 0
    for seed in range(6):
        rng = np.random.default_rng(seed)
        rows = rng.multinomial(10_000, rng.dirichlet([5] * 3 + [0.01] * 40, 225))
        alarms += (
            rs.Monitor(controls=rows[:25], run_length=200, rng=0).update(rows[25:]).alarm.sum()
        )
    assert alarms <= 10  # 6 are allowed for
