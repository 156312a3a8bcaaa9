"""Every question, model and statistic: it holds its level and finds a departure, or is refused."""

import numpy as np
import pytest

import raostat as rs
from tests.common import holds_level, rejected
from tests.contracts.cases import DEPARTED, QUESTIONS, SENSELESS, SENSIBLE, USUAL, run

CASE = ("question", "model", "statistic")


@pytest.mark.parametrize(CASE, SENSIBLE)
def test_size(question, model, statistic):
    asked = QUESTIONS[question]
    assert holds_level(run(question, model, statistic, USUAL, asked.rows).pvalue, asked.shared)


@pytest.mark.parametrize(CASE, SENSIBLE)
def test_a_plain_departure_is_rejected(question, model, statistic):
    assert rejected(run(question, model, statistic, DEPARTED, 5)) > 0.5


@pytest.mark.parametrize(CASE, SENSELESS)
def test_what_makes_no_sense_is_refused(question, model, statistic):
    with pytest.raises(rs.InputError):
        run(question, model, statistic, USUAL, 2)


@pytest.mark.parametrize(("rows", "shared"), [(own.rows, own.shared) for own in QUESTIONS.values()])
def test_the_check_of_size_can_fail(rows, shared):
    even = np.arange(1, rows + 1) / rows
    assert holds_level(even, shared)
    for wrong in (np.ones(rows), np.full(rows, np.nan), even / 3):
        assert not holds_level(wrong, shared)
