"""A sample among controls: its level where that is hard to hold, and what it learns."""

import joblib
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy import sparse
from sklearn.kernel_ridge import KernelRidge

import raostat as rs
from raostat.cli import main
from raostat.laws.thinning import thinned
from raostat.runtime.arrays import normalised
from raostat.statistics.controls.ridge import INTERCEPT, Ridge
from tests.common import holds_level, rejected

WIDTH = 20
BASE, DIRECTION = np.linspace(1, 4, WIDTH), np.resize([1.0, -1.0], WIDTH)


def counts(rng, logs, totals=2000):
    return rng.multinomial(totals, normalised(BASE * np.exp(logs)))


def rows(rng, count, shift=0.0, totals=2000):
    return counts(rng, rng.normal(shift * DIRECTION, 0.3, (count, WIDTH)), totals)


def batches(rng, count=20):
    return counts(rng, rng.normal(0, 0.3, (count, WIDTH)).repeat(3, axis=0))


def days(rng):
    logs = rng.normal(0, 0.3, (80, WIDTH))
    for day in range(1, len(logs)):
        logs[day] = 0.8 * logs[day - 1] + 0.6 * logs[day]
    return counts(rng, logs)


def test_held_out_weights_are_those_of_a_refit():
    rng = np.random.default_rng(0)
    points, labels, held = rng.normal(size=(34, 3)), rng.random(30), rng.random((4, 30)) < 0.2
    kernel = np.exp(-np.abs(points[:, None] - points[:30]).sum(axis=2))
    found = Ridge(kernel[:30], 0.5).weights(kernel[30:], held) @ labels
    for query, kept in enumerate(~held):
        full = kernel[:, kept] + INTERCEPT
        fit = KernelRidge(alpha=0.5, kernel="precomputed").fit(full[:30][kept], labels[kept])
        assert found[query] == pytest.approx(fit.predict(full[[30 + query]])[0])


@pytest.mark.parametrize("learnt", [False, True])
def test_a_lone_sample_has_an_exact_rank(learnt):
    """Whichever of the rows is called the sample, every rank comes up once."""
    rng = np.random.default_rng(1)
    table, within = rows(rng, 20), rs.learn_manifold(rows(rng, 30, 0.2)) if learnt else None
    found = [
        rs.control_test(row, np.delete(table, at, axis=0), within=within, rng=0).pvalue
        for at, row in enumerate(table)
    ]
    assert np.sort(found) == pytest.approx(np.arange(1, 21) / 20)


def test_a_sample_in_a_screen_has_an_exact_rank():
    rng = np.random.default_rng(2)
    table, cases = rows(rng, 20), rows(rng, 15, 0.3)
    found = [
        rs.control_test(np.vstack([row, cases]), np.delete(table, at, axis=0), rng=0).pvalue[0]
        for at, row in enumerate(table)
    ]
    assert np.sort(found) == pytest.approx(np.arange(1, 21) / 20, abs=0.051)


@pytest.mark.parametrize("statistic", ["auto", "pearson"])
@pytest.mark.parametrize("total", [15, 300, 20_000])
def test_the_level_holds_whatever_the_totals(total, statistic):
    rng, found = np.random.default_rng(3), []
    for _ in range(12):
        controls, samples = rows(rng, 59, 0, rng.integers(100, 1000, 59)), rows(rng, 40, 0, total)
        found.append(rejected(rs.control_test(samples, controls, statistic=statistic, rng=0), 0.1))
    assert np.mean(found) < 0.14


def test_a_screen_learns_from_its_own_rows_and_keeps_false_discoveries_few():
    rng = np.random.default_rng(4)
    controls, order = rows(rng, 200), rng.permutation(150)
    samples = np.vstack([rows(rng, 60, 0.3), rows(rng, 90)])[order]
    ours, pearson = (
        rs.control_test(samples, controls, statistic=name, rng=0).adjusted("bh") <= 0.05
        for name in ("auto", "pearson")
    )
    assert ours[order < 60].mean() > pearson[order < 60].mean() + 0.6
    assert ours[order >= 60].sum() <= 7


def test_rows_past_those_that_are_fitted_are_ranked_too():
    rng = np.random.default_rng(5)
    samples = rng.permutation(np.vstack([rows(rng, 900), rows(rng, 300, 0.3)]))
    shifted = np.log(samples / BASE) @ DIRECTION > 3
    pvalues = rs.control_test(samples, rows(rng, 500), rng=0).pvalue
    assert (pvalues[shifted] <= 0.05).mean() > 0.95
    assert (pvalues[~shifted] <= 0.05).mean() < 0.08


@pytest.mark.parametrize("draw", [lambda rng: rng.permutation(batches(rng)), days])
def test_unnamed_replicates_and_days_do_not_leak(draw):
    rng = np.random.default_rng(6)
    pairs = [(draw(rng), draw(rng)) for _ in range(15)]
    ours, pearson = (
        np.mean([rejected(rs.control_test(*pair, statistic=name, rng=0)) for pair in pairs])
        for name in ("auto", "pearson")
    )
    assert ours < pearson + 0.02


@pytest.mark.parametrize(
    ("subjects", "replicates", "within"), [(1, 5, 0), (1, 20, 0), (4, 10, 0), (4, 10, 0.3)]
)
def test_replicates_of_a_few_usual_subjects_do_not_convict_each_other(subjects, replicates, within):
    rng, found = np.random.default_rng(2), []
    for _ in range(20):
        logs = rng.normal(0, 0.3, (subjects, WIDTH)).repeat(replicates, axis=0)
        logs = np.vstack([logs, rng.normal(0, 0.3, (59, WIDTH))])
        table = counts(rng, rng.normal(logs, within))
        found.append(rejected(rs.control_test(table[:-59], table[-59:], rng=0)))
    assert np.mean(found) < 0.15


def test_a_lone_sample_off_the_cases_direction_is_found():
    """The controls vary along one skewed direction, which hides it from some of the guard."""
    rng, found = np.random.default_rng(13), []
    manifold, skewed = rs.learn_manifold(rows(rng, 60, 0.3)), np.repeat([1.0, -1.0], WIDTH // 2)
    for _ in range(30):
        logs = rng.normal(0, 0.1, (100, WIDTH)) + 0.3 * rng.exponential(size=(100, 1)) * skewed
        logs[0] += np.resize([0.25, 0.25, -0.25, -0.25], WIDTH)
        sample, *controls = counts(rng, logs)
        found.append(rs.control_test(sample, controls, within=manifold, rng=0).pvalue <= 0.05)
    assert np.mean(found) > 0.85


def test_units_hold_the_level():
    rng, units = np.random.default_rng(7), np.arange(75) // 3
    found = [
        rs.control_test(batches(rng, 25), batches(rng, 25), units=(units + 25, units), rng=0).pvalue
        for _ in range(12)
    ]
    assert np.min(found) == pytest.approx(1 / 26)
    assert holds_level(np.ravel(found)[::3], shared=300)


def test_units_in_every_form():
    rng = np.random.default_rng(8)
    table = pd.DataFrame(batches(rng, 12)).rename(index="s{}".format)
    units = pd.Series(np.arange(36) // 3, table.index)
    answers = [
        rs.control_test(table[:6], table[6:], units=given, rng=0).pvalue
        for given in (units, units.to_dict(), list(units), (list(units[:6]), list(units[6:])))
    ]
    assert np.ptp(answers, axis=0).max() == 0
    assert "units of controls" in rs.control_test(table[:6], table[6:], units=units).notes[0]
    for wrong, cause in ((units[1:], "'s0'"), ([1, 2, 3, 4], "4 units"), ([0] * 30, "One unit")):
        with pytest.raises(rs.InputError, match=cause):
            rs.control_test(table[:6], table[6:], units=wrong)


@pytest.mark.parametrize(
    "form", [np.asarray, normalised, lambda x: (100 * normalised(x)).round(1), lambda x: x + 0.5]
)
def test_tested_rows_in_the_reference_are_held_out(form):
    rng, found = np.random.default_rng(9), []
    for _ in range(6):
        samples, controls = np.split(rng.multinomial(100, np.full(30, 1 / 30), 79), [20])
        within = rs.learn_manifold(form(np.vstack([samples, controls[:10]])))
        found.append(rejected(rs.control_test(samples, controls, within=within, rng=0)))
    assert np.mean(found) < 0.12


def test_drivers_are_judged_by_the_controls_spread():
    rng, spreads = np.random.default_rng(10), np.append(0.03, np.full(WIDTH - 1, 0.4))
    logs = rng.normal(0, spreads, (130, WIDTH))
    logs[:30, 0] += 0.9
    table = counts(rng, logs, 20_000)
    firsts = [own[0].category for own in rs.control_test(table[:30], table[30:], rng=0).drivers]
    assert firsts.count("0") >= 27


@pytest.mark.parametrize("learnt", [False, True])
def test_a_few_measurements_far_out_rank_first(learnt):
    rng = np.random.default_rng(11)
    values = rng.lognormal(rng.normal(4, 0.05, (75, 1)), 0.5, (75, 1000))
    values[:5, :8] = 30_000
    samples, controls, past = map(rs.Measurements, np.split(values, [5, 44]))
    within = rs.learn_manifold(past) if learnt else None
    assert rejected(rs.control_test(samples, controls, within=within, rng=0)) == 1


def test_neither_workers_nor_draws_nor_sparseness_change_the_answer():
    rng = np.random.default_rng(12)
    samples, controls = (rows(rng, 30, 0, rng.integers(20, 3000, 30)) for _ in range(2))
    with joblib.parallel_config(n_jobs=1):
        serial = rs.control_test(samples, controls, rng=3)
    tables = sparse.csr_array(samples), sparse.csr_array(controls)
    other = rs.control_test(*tables, method=rs.MonteCarlo(9), rng=3)
    assert (serial.statistic == other.statistic).all()


def test_equal_rows_tie():
    assert (rs.control_test([[3, 1, 2]] * 3, [[3, 1, 2]] * 25, rng=0).pvalue == 1).all()


def test_thinning_leaves_smaller_rows_whole():
    table = sparse.csr_array([[0, 2, 1], [40, 0, 9], [3 * 10**9, 10**9, 0]])
    found = thinned(table, 10, np.random.default_rng(0)).toarray()
    assert found.sum(axis=1).tolist() == [3, 10, 10]
    assert (found <= table.toarray()).all()


def test_the_gain_among_controls():
    rng = np.random.default_rng(13)
    controls = rows(rng, 99)
    useful, useless = (
        rs.reference_gain(rows(rng, 60, shift), controls=controls, rng=0) for shift in (0.15, 0)
    )
    assert useful.gains and "control test" in repr(useful)
    assert not useless.gains and useless.power < 0.15


def test_the_gain_is_the_same_for_integers_and_floats():
    table = rows(np.random.default_rng(14), 20, 0, 60)
    assert rs.reference_gain(table, rng=0) == rs.reference_gain(table.astype(float), rng=0)


def test_the_command_takes_units_and_reports_the_gain(tmp_path, monkeypatch):
    rng = np.random.default_rng(15)
    frame = pd.DataFrame(np.vstack([batches(rng), rows(rng, 21, 0.5)])).add_prefix("c")
    frame.insert(0, "batch", [f"b{row // 3}" for row in range(81)])
    frame = frame.rename(index="s{}".format).rename_axis("sample")
    monkeypatch.chdir(tmp_path)
    for name, part in {"old": frame[:60], "new": frame[60:63], "cases": frame[63:]}.items():
        part.to_csv(f"{name}.csv")
    shared = "--controls old.csv --units batch --reference cases.csv --seed 1"
    shown = CliRunner().invoke(main, f"test new.csv {shared} --report out.html").stdout
    assert "60 controls, of 20 units" in shown and "0.0476" in shown
    assert "in the control test" in (tmp_path / "out.html").read_text(encoding="utf-8")
    assert "control test" in CliRunner().invoke(main, f"power --check-reference {shared}").stdout


def test_ordered_ratings_add_power():
    rng, levels = np.random.default_rng(16), np.linspace(-1, 1, WIDTH)
    controls, samples = rows(rng, 99, 0, 40), counts(rng, np.tile(0.7 * levels, (25, 1)), 40)
    ordered, plain = (
        np.mean([rs.control_test(row, controls, within=own, rng=0).pvalue for row in samples])
        for own in (rs.ordered(), None)
    )
    assert ordered < plain / 2


@pytest.mark.parametrize("question", [None, "versus", "controls"])
def test_raw_samples_gain_little_over_the_default_without_them(question):
    rng = np.random.default_rng(17)
    reference = rs.Measurements(rng.normal(rng.normal(0, 0.4, (40, 1)), 1, (40, 200)))
    given = {"versus": rng.normal(size=60), "controls": rng.normal(size=(59, 30))}
    against = {question: rs.Measurements(given[question])} if question else {}
    gain = rs.reference_gain(reference, n=30, rng=0, **against)
    assert gain.default_power > max(gain.power - 0.15, gain.pearson_power)
