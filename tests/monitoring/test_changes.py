import numpy as np
import pytest

import raostat as rs
from tests.monitoring.streams import MOVED, frames, measured, varying


@pytest.mark.parametrize(("memory", "most"), [(0, 0.05), (0.5, 0.1)])
def test_a_series_with_no_change_seldom_shows_one(memory, most):
    series = (varying(seed, 80, memory) for seed in range(100))
    assert np.mean([len(rs.change_points(own, rng=0).positions) > 0 for own in series]) <= most


def test_changes_are_found_within_their_intervals():
    shift = np.repeat([[0, 0, 0, 0, 0], [0.7, 0, 0, 0, 0], [0.7, 0, 0, 0, -0.8]], 50, axis=0)
    results = [rs.change_points(varying(seed, 150, shift=shift), rng=0) for seed in range(40)]
    right = [own for own in results if len(own.positions) == 2]
    covered = [
        (own.intervals[:, 0] <= [50, 100]) & (own.intervals[:, 1] >= [50, 100]) for own in right
    ]
    assert len(right) >= 36 and np.mean(covered) >= 0.92
    assert np.mean([np.ptp(own.intervals, axis=1) for own in right]) < 8
    assert [own[0].brief for own in right[0].drivers] == ["0 up", "4 down"]


def test_a_change_in_the_totals_is_no_change():
    sizes = np.repeat([20, 2000], 60)
    series = (varying(seed, 120, size=sizes) for seed in range(20))
    assert sum(len(rs.change_points(own, rng=0).positions) > 0 for own in series) <= 3


def test_measurements_records_and_exact_shares():
    shares = np.repeat([[0.5, 0.5], [0.2, 0.8]], [30, 20], axis=0)
    for series in (
        rs.Measurements(measured(0, MOVED)),
        rs.Records(frames(0, MOVED), by="day"),
        shares,
    ):
        assert rs.change_points(series, rng=0).positions.tolist() == [30]


def test_a_constant_series_and_a_short_one():
    assert not len(rs.change_points([[3, 4]] * 20).positions)
    with pytest.raises(rs.InputError, match="at least 8"):
        rs.change_points([[3, 4]] * 5)


@pytest.mark.parametrize(
    ("count", "sizes"), [(3000, [1]), (150, np.geomspace(1, 3000).astype(int))]
)
def test_rare_events_in_small_batches_are_no_change(count, sizes):
    rng, shares = np.random.default_rng(0), [0.6, 0.3, 0.09, 0.008, 0.001, 0.001]
    series = (rng.multinomial(rng.choice(sizes, count), shares) for _ in range(40))
    assert sum(len(rs.change_points(own, rng=0).positions) > 0 for own in series) <= 3


def test_empty_rows_keep_their_places_and_one_dimension_is_measurements():
    counts = varying(0, 50, shift=np.outer(MOVED, [3, 0, 0, 0, 0]))
    counts[[0, 7, 28, 29]] = 0
    found = rs.change_points(counts, rng=0)
    assert found.positions.tolist() == [30] and found.intervals.tolist() == [[28, 30]]
    assert rs.change_points(measured(0, 8 * MOVED, 1).ravel(), rng=0).positions.tolist() == [30]


def test_a_long_series_holds_its_level_and_shows_a_small_change():
    quiet = (varying(seed, 4000) for seed in range(40))
    assert sum(len(rs.change_points(own, rng=0).positions) > 0 for own in quiet) <= 4
    shift = np.outer(np.arange(4000) >= 2500, [0.1, 0, 0, 0, 0])
    ((low, high),) = rs.change_points(varying(0, 4000, shift=shift), rng=0).intervals
    assert 2000 < low <= 2500 <= high < 3000


def test_records_that_never_vary_show_nothing():
    same = rs.Records({"day": np.arange(80) // 8, "price": np.ones(80)}, by="day")
    assert not len(rs.change_points(same, rng=0).positions)
    assert rs.group_test(same, list("ab") * 5).pvalue > 0.999
