import pytest

import raostat as rs

MODEL = rs.hardy_weinberg()


@pytest.mark.parametrize(
    "sample",
    [
        {"Aa": 42, "AA": 9, "aa": 49},
        {"a/a": 49, "A/A": 9, "A/a": 42},
        {"9/12": 42, "12/12": 49, "9/9": 9},
        {"G|G": 49, "A|G": 20, "G|A": 22, "A|A": 9},
        {"aA": 42, "aa": 49, "AA": 9},
    ],
    ids=str,
)
def test_labels_are_read_in_any_order(sample):
    test = rs.one_sample_test(sample, [0.09, 0.42, 0.49], within=MODEL)
    assert test.pvalue == pytest.approx(1)
    assert rs.estimate(sample, within=MODEL).parameters == pytest.approx([0.3])
    assert rs.information_distance(sample, [9, 42, 49], within=MODEL) < 1e-7


def test_inputs_may_spell_and_omit_genotypes_as_they_like():
    ours = rs.two_sample_test({"a/A": 5, "A/A": 9}, {"aa": 6, "Aa": 4}, within=MODEL)
    assert ours.pvalue == rs.two_sample_test([9, 5, 0], [0, 4, 6], within=MODEL).pvalue


def test_three_alleles():
    sample = {"BC": 6, "AA": 1, "CC": 2, "AB": 4, "CA": 3, "BB": 4}
    fit = rs.estimate(sample, within=rs.hardy_weinberg(3), method="likelihood")
    assert fit.parameters == pytest.approx([9 / 40, 18 / 40])


def test_labels_already_in_order_go_with_an_unlabelled_null():
    test = rs.one_sample_test({"GG": 9, "AG": 42, "AA": 49}, [0.09, 0.42, 0.49], within=MODEL)
    assert test.pvalue == pytest.approx(1)


@pytest.mark.parametrize(
    ("sample", "message"),
    [({"AA": 1, "AB": 2, "BC": 3}, r"hardy_weinberg\(3\)"), ({"AA": 1, "Aa": 2, "x": 3}, "'x'")],
)
def test_other_labels_are_named(sample, message):
    with pytest.raises(rs.InputError, match=message):
        rs.estimate(sample, within=MODEL)
