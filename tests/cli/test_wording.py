import numpy as np
import pandas as pd
import pytest

import raostat as rs
from raostat.display.tables import cell_text
from raostat.display.verdict import shown_columns, verdict
from tests.cli.test_commands import folder, results, run  # noqa: F401

EVEN, UNEVEN, HALVES = [10, 10], [19, 1], [0.5, 0.5]


def for_reading(result):
    return shown_columns(result, result.columns(), 0.05, 2)


def test_verdicts_say_what_differs_and_which_error_rate_is_held():
    def said(result, adjust="bh"):
        return verdict(result, 0.05, adjust)

    assert said(rs.one_sample_test(EVEN, HALVES)).startswith(
        "The sample does not differ significantly from the null at level 0.05 (p = 1)."
    )
    assert said(rs.two_sample_test(EVEN, UNEVEN)).startswith("The two samples differ significantly")
    assert said(rs.one_sample_test([EVEN, UNEVEN, UNEVEN], HALVES), "holm").startswith(
        "2 of 3 samples differ significantly from the null, at a family-wise error rate of 0.05"
    )
    assert said(rs.control_test([EVEN, UNEVEN], [[9, 11], [12, 8], [11, 9]], rng=0)).startswith(
        "None of the 2 samples differs significantly from the 3 controls, at a false discovery"
    )


def test_tables_for_reading_leave_out_empty_columns_and_the_drivers_of_noise():
    shown = for_reading(rs.one_sample_test([[11, 9], UNEVEN], HALVES))
    assert "evidence" not in shown
    assert [bool(own) for own in shown["drivers"]] == [True, False]
    assert "drivers" not in for_reading(rs.one_sample_test([[11, 9], EVEN], HALVES))


def test_a_column_of_measurements_is_not_counted_by_row_number():
    plants = pd.DataFrame({"height": [31, 40, 35, 52, 47, 33, 38], "year": [1, 1, 1, 2, 2, 2, 2]})
    first, second = (own.height for _, own in plants.groupby("year"))
    for other in (second, second.reset_index(drop=True)):
        with pytest.raises(rs.InputError, match="Measurements"):
            rs.two_sample_test(first, other)
    assert rs.two_sample_test(first.value_counts(), second.value_counts()).pvalue > 0.5


def test_metadata_pick_the_cases_and_the_controls():
    counts = np.random.default_rng(0).multinomial(80, [0.2, 0.3, 0.5], 25)
    table = pd.DataFrame(counts, [f"s{row}" for row in range(25)], ["red", "green", "blue"])
    groups = pd.Series(["case"] * 4 + ["well"] * 21, table.index, name="group")
    table.to_csv("all.csv", index_label="sample")
    groups[::-1].to_csv("about.csv", index_label="sample")
    line = "test all.csv --controls all.csv --metadata about.csv --seed 1"
    line += " --samples-where group=case --controls-where group=well"
    expected = rs.control_test(table[:4], table[4:], rng=1).pvalue
    assert [row["pvalue"] for row in results(line)] == expected.tolist()
    assert run(line).stderr.count("green") == 1


def test_numbered_categories_are_named_by_their_heading():
    rides = pd.Series([2, 40, 3], pd.Index([7, 8, 9], name="hour"), name="rides")
    result = rs.one_sample_test(rides, [1 / 3] * 3)
    assert "hour 8 (40 seen" in repr(result)
    assert result.drivers[0].category == "8"
    assert "category 1 (40 seen" in repr(rs.one_sample_test(rides.values, [1 / 3] * 3))
    rides.to_csv("rides.csv")
    found = results("test rides.csv --category hour --count rides --null uniform")
    assert found[0]["drivers"].startswith("hour 8 up")


def test_weights_and_regions_can_be_read():
    model = rs.mixture(pd.DataFrame([[0.7, 0.2, 0.1], [0.1, 0.2, 0.7]], ["age", "sun"]))
    fit = rs.estimate([[55, 20, 25], [19, 20, 61]], within=model, method="likelihood")
    weight, *interval = fit.to_frame().loc[1, "sun"]
    assert weight == pytest.approx(0.85, abs=1e-4)
    assert interval == fit.intervals()["sun"][1].tolist()
    assert repr(fit).startswith("Estimate(sun=[0.25 0.85], age=")
    region = rs.confidence_region({"yes": 30, "no": 10}, rng=0)
    assert f"yes ({region.bounds[0][0]:.3g} to" in repr(region)


def test_a_one_sided_verdict_says_which_way_and_a_bound_claims_no_standard_error():
    low, high = np.random.default_rng(0).normal([[0], [1]], 1, (2, 300))
    rose = rs.two_sample_test(rs.Measurements(high), low, alternative="greater", rng=0)
    fell = rs.two_sample_test(rs.Measurements(low), high, alternative="greater", rng=0)
    assert "values are significantly higher than the second's" in verdict(rose, 0.05, "bh")
    assert "values are not significantly higher than" in verdict(fell, 0.05, "bh")
    assert "an upper bound" in repr(rose)
    assert "an upper bound" not in repr(fell)


def test_numbered_groups_and_categories_are_told_apart():
    table = rs.Table(np.array([[30, 5], [8, 30]]), ("1", "2"), ("4", "5"))
    assert "group 1: category 5 (5 seen" in repr(rs.k_sample_test(table))


@pytest.mark.parametrize(
    ("metadata", "named"),
    [
        ({"visits": [3, 1, 2, 7] * 6, "arm": list("ab") * 12}, "'visits'.*columns of text"),
        ({"m_arm": list("ab") * 12, "m_visits": [3, 1, 2, 7] * 6}, "'m_visits'.*named like"),
        ({"phase": np.arange(24) // 8}, "'phase'.*runs of rows"),
        ({"bmi": [20.5] * 24, "age": [40, 31] * 12}, "'bmi'.*So may 'age'"),
    ],
)
def test_numeric_metadata_is_not_counted_as_a_category(tmp_path, metadata, named):
    counts = pd.DataFrame(np.random.default_rng(0).poisson(9, (24, 6)), columns=list("uvwxyz"))
    names = pd.DataFrame({"sample": [f"s{row}" for row in range(24)], **metadata})
    names.join(counts).to_csv(path := tmp_path / "study.csv", index=False)
    with pytest.raises(rs.InputError, match=named):
        rs.read_table(path)
    assert rs.read_table(path, drop=list(metadata)).columns == tuple("uvwxyz")


def test_a_long_table_sorted_by_a_category_keeps_that_category(tmp_path):
    rng = np.random.default_rng(0)
    counts = pd.DataFrame(rng.multinomial(rng.integers(30, 60, 3000), [0.25] * 4), None, [*"wxyz"])
    counts.rename("s{}".format).sort_values("z").to_csv(path := tmp_path / "sorted.csv")
    assert rs.read_table(path).columns == tuple("wxyz")


def test_two_samples_give_both_sizes():
    assert "n = 20 and 1,500)" in repr(rs.two_sample_test(EVEN, [700, 800]))
    assert for_reading(rs.two_sample_test([3, 4], [EVEN, UNEVEN]))["n"] == ["7 and 20"] * 2


def test_tables_end_a_simulated_p_value_at_its_standard_error():
    test = rs.one_sample_test([[17, 3], [13, 7]], HALVES, method=rs.MonteCarlo(776), rng=0)
    assert 0.01 < test.standard_error[1] < 0.1 and 0.001 < test.standard_error[0] < 0.01
    assert for_reading(test)["pvalue"] == [
        round(test.pvalue[0], 3),
        round(test.pvalue[1], 2),
    ]
    exact = rs.one_sample_test([[17, 3], [13, 7]], HALVES)
    assert for_reading(exact)["pvalue"] == exact.pvalue.tolist()
    assert cell_text(1e-300) == "<1e-300"


def test_two_rows_of_ratings_show_their_shift(folder):  # noqa: F811
    rows = {"old": [9, 8, 5, 2, 1], "new": [1, 3, 5, 8, 9]}
    pd.DataFrame(rows, index=range(1, 6)).T.rename_axis("form").to_csv("likert.csv")
    shift = dict(rs.two_sample_test(*rows.values(), within=rs.ordered()).lines())["Shift"]
    assert f"{shift} (old less new)" in run("test likert.csv --model ordered").stdout


def test_a_table_of_lognormal_fits_says_that_they_are_of_the_logarithm():
    samples = rs.Measurements(np.random.default_rng(0).lognormal(size=(2, 20)))
    test = rs.one_sample_test(samples, rs.families.LogNormal(), method=rs.MonteCarlo(99), rng=0)
    assert all(own.endswith("(of the logarithm)") for own in test.columns()["fit"])


def test_a_distribution_as_the_null_of_counts_points_to_value(folder):  # noqa: F811
    assert "--value" in run("test peas.csv --null 'norm(0,1)'", status=2).stderr
