import numpy as np
import pandas as pd
import polars as pl
import pytest

from raostat import InputError
from raostat.data.factors import as_factor, look_alikes, row_columns

ROWS = ("s1", "s2", "s3", "s4")
LABELS = ["well", "ill", "ill", "well"]
BY_NAME = {"s9": None, "s3": "ill", "s4": "well", "s2": "ill ", "s1": "well"}


@pytest.mark.parametrize(
    "given",
    [
        LABELS,
        np.array(LABELS),
        pd.Series(LABELS),
        pd.Categorical(LABELS, categories=["unused", "ill", "well"]),
        pl.Series(LABELS),
        BY_NAME,
        pd.Series(BY_NAME),
        pd.Series(BY_NAME).to_frame("state"),
    ],
)
def test_every_container_gives_the_same_codes(given):
    factor = as_factor(given, ROWS, 4, "the groups")
    assert (factor.codes.tolist(), factor.levels) == ([0, 1, 1, 0], ("well", "ill"))


def test_columns_make_one_label_together():
    frame = pd.DataFrame({"site": list("aabb"), "day": [1, 2, 1, 1]})
    assert as_factor(frame, ROWS, 4, "the strata").levels == ("a, 1", "a, 2", "b, 1")


def test_covariates_keep_their_kinds_and_follow_the_rows():
    frame = pd.DataFrame({"age": [4.0, 3, 2, 1], "sex": list("fmff")}, index=ROWS[::-1])
    columns = row_columns(frame, ROWS, 4, "the covariates")
    assert columns["age"].values.tolist() == [1, 2, 3, 4]
    assert columns["sex"].labels() == tuple("ffmf")


def test_labels_that_look_alike_are_noted():
    factor = as_factor(["Control", "control", "case"], None, 3, "the groups")
    assert "'Control', 'control'" in look_alikes(factor, "the groups")[0]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (LABELS[:3], "4 rows in the table, but 3 in the groups"),
        (["a", None, "b", np.nan], "missing for rows 's2', 's4'"),
        (["a", " ", "b", "b"], "missing for row 's2'"),
        ({"s1": "a", "s2": "a", "s3": "b", "s_4": "b"}, "row 's4' .* 's_4' went unused"),
        (pd.Series([*LABELS, "ill"], index=[*ROWS, "s1"]), "list row 's1' twice"),
        ("state", "pass the column itself"),
        ([], "nothing in the groups"),
    ],
)
def test_bad_labels_are_named(given, message):
    with pytest.raises(InputError, match=message):
        as_factor(given, ROWS, 4, "the groups")
