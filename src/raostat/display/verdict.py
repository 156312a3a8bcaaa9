"""A result in plain words that claim no more than the test shows."""

import math
import re

import numpy as np

from raostat.calibration.adjust import ADJUSTMENTS
from raostat.display.tables import Columns, cell_text
from raostat.procedures.results.result import TestResult
from raostat.procedures.results.summary import ranking, size_texts
from raostat.runtime.arrays import TINY

# The two forms of a hypothesis of no difference. A stated null's probabilities are left out.
ALIKE = re.compile(r"the sample (?:comes from|is like) (the null(?= \()|.*)")
SAME = re.compile(r"(the .*) come from the same distribution(.*)")
SIDED = re.compile(r"(the .*) are no ((?:higher|lower) than .*?)(, on the whole.*)?\Z")


def rejections(result: TestResult, alpha: float, adjust: str) -> int:
    """How many samples are rejected, once their number is allowed for."""
    return int(np.count_nonzero(np.atleast_1d(result.adjusted(adjust)) <= alpha))


def verdict(result: TestResult, alpha: float, adjust: str) -> str:
    """A few sentences."""
    off, claim = int(np.sum(result.off_model)), _claim(result, alpha, adjust)
    if not off:
        return claim
    which = "The data are" if len(result.samples) == 1 else f"For {off:,}, the data are"
    return (
        f"{claim} {which} far off the model ({result.model.description}): none of its members "
        "fits, and a test along it can miss such a departure."
    )


def shown_columns(result: TestResult, every: Columns, alpha: float, most: int) -> Columns:
    """Of a result's columns, the most unusual rows: with no empty column, nor drivers of noise."""
    top = ranking(result)[:most].tolist()
    if " and " in (sizes := size_texts(result))[0]:
        every = {**every, "n": sizes}
    columns = {name: [column[row] for row in top] for name, column in every.items()}
    departs = np.atleast_1d((result.pvalue <= alpha) | result.off_model)[top]
    for name in columns.keys() & {"evidence", "drivers", "departure"}:
        columns[name] = np.where(departs, np.array(columns[name], object), "").tolist()
    # A simulated p-value ends at the first digit of its standard error.
    errors = np.array(columns["standard_error"]) / np.maximum(columns["pvalue"], TINY)
    for name in columns.keys() & {"pvalue", *(f"pvalue_{adjust}" for adjust in ADJUSTMENTS)}:
        columns[name] = list(map(_supported, columns[name], errors.tolist()))
    return {name: column for name, column in columns.items() if any(map(cell_text, column))}


def _supported(value: float, relative_error: float) -> float:
    if not value * relative_error > 0:
        return value
    return round(value, -math.floor(math.log10(value * min(relative_error, 1))))


def _claim(result: TestResult, alpha: float, adjust: str) -> str:
    count, found = len(result.samples), rejections(result, alpha, adjust)
    alike, same = ALIKE.match(result.hypothesis), SAME.match(result.hypothesis)
    if count == 1:
        if alike:
            verb = "differs" if found else "does not differ"
            claim = f"The sample {verb} significantly from {alike[1]}"
        elif same:
            claim = f"{same[1].capitalize()} {'do not ' * (not found)}differ significantly{same[2]}"
            # The evidence is combined, so the verdict is not one of every stratum.
            claim = claim.replace(" within each stratum", ", allowing for the strata,")
        elif sided := SIDED.match(result.hypothesis):
            claim = f"{sided[1].capitalize()} are {'not ' * (not found)}significantly {sided[2]}"
            claim += f"{sided[3]}," if sided[3] else ""
        else:
            claim = f"The hypothesis that {result.hypothesis} is {'not ' * (not found)}rejected"
        caution = "" if found else " That does not rule out a difference."
        return f"{claim} at level {alpha:g} (p = {np.min(result.pvalue):.3g}).{caution}"
    some = f"{found:,} of {count:,}" if found else f"None of the {count:,}"
    s = "s" * (found < 2)
    if alike:
        claim = f"{some} samples differ{s} significantly from {alike[1]}"
    elif same:
        claim = f"{some} pairs of samples differ{s} significantly"
    else:
        claim = f"{some} tests reject{s} the hypothesis that {result.hypothesis}"
    rate = "family-wise error" if adjust == "holm" else "false discovery"
    alone, chance = int((result.pvalue <= alpha).sum()), alpha * count
    return (
        f"{claim}, at a {rate} rate of {alpha:g} ({ADJUSTMENTS[adjust]}). Before adjustment, "
        f"p <= {alpha:g} for {alone:,}; "
        f"chance alone would give up to about {chance:,.{chance < 10:d}f}."
    )
