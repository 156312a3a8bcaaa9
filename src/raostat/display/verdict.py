"""A result in plain words that claim no more than the test shows."""

import numpy as np

from raostat.calibration.adjust import ADJUSTMENTS
from raostat.procedures.groups.result import GroupResult
from raostat.procedures.groups.summary import group_verdict
from raostat.procedures.results import TestResult


def rejections(result: TestResult, alpha: float, adjust: str) -> int:
    """How many samples are rejected, once their number is allowed for."""
    return int(np.count_nonzero(np.atleast_1d(result.adjusted(adjust)) <= alpha))


def verdict(result: TestResult, alpha: float, adjust: str) -> str:
    """A few sentences."""
    if isinstance(result, GroupResult):
        return group_verdict(result, alpha)
    off, claim = int(np.sum(result.off_model)), _claim(result, alpha, adjust)
    if not off:
        return claim
    which = "The data are" if len(result.samples) == 1 else f"For {off:,}, the data are"
    return (
        f"{claim} {which} far off the model ({result.model.description}): none of its members "
        "fits, and a test along it can miss such a departure."
    )


def _claim(result: TestResult, alpha: float, adjust: str) -> str:
    count, found = len(result.samples), rejections(result, alpha, adjust)
    claim = f"the hypothesis that {result.hypothesis}"
    if count == 1:
        level = f"at level {alpha:g} (p = {np.min(result.pvalue):.3g})"
        if found:
            return f"There is evidence, {level}, against {claim}."
        return f"There is not enough evidence, {level}, against {claim}. That does not prove it."
    alone = int((result.pvalue <= alpha).sum())
    return (
        f"For {found:,} of {count:,} samples there is evidence against {claim}, after the "
        f"{ADJUSTMENTS[adjust]} adjustment at level {alpha:g}. Unadjusted, {alone:,} have "
        f"p <= {alpha:g}, where chance alone would give up to about {alpha * count:.3g}."
    )
