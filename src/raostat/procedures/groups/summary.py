"""A comparison of groups in words."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from raostat.procedures.results.summary import calibration_text

SHOWN_ITEMS = 6
MOST_PAIRED_GROUPS = 12  # past these 66 tests, pairs are compared only on request


def group_lines(result: Any, alpha: float) -> list[tuple[str, str]]:
    """Pairs of a label and its text."""
    spreads = joined(f"{name} {spread:.2f}" for name, spread in result.spreads.items())
    unknown = np.isnan(result.spread_pvalue)
    effect = f"{result.effect_size:.3g} of the variation ({result.r_squared:.3g} uncorrected)"
    lines = [
        ("Data", result.contents),
        ("Groups", joined(f"{name} ({size:,})" for name, size in result.groups.items())),
        ("Null", result.hypothesis),
        ("Statistic", f"{result.statistic:.4g} ({result.statistic_name})"),
        ("p-value", f"{result.pvalue:.3g} ({calibration_text(result)})"),
        ("Effect size", effect),
        ("Spread", "too few to test" if unknown else f"p = {result.spread_pvalue:.3g} ({spreads})"),
        ("Differ in", f"{result.differs_in(alpha)}, at level {alpha:g}"),
    ]
    if pairs := shown_pairs(result) if result.pvalue <= alpha else ():
        found = sorted(
            (own for own in pairs if own.pvalue_holm <= alpha), key=lambda own: own.pvalue
        )
        texts = (f"{own.first} and {own.second} (p = {own.pvalue_holm:.2g})" for own in found)
        lines.append(("Pairs", f"{joined(texts) or 'none alone'}, by Holm"))
    if drivers := result.drivers_at(alpha):
        texts = (f"{own.category} ({own.direction}, p = {own.pvalue:.2g})" for own in drivers)
        lines.append(("Driven by", joined(texts, 3)))
    return lines + [("Note", note) for note in result.notes]


def shown_pairs(result: Any) -> tuple[Any, ...]:
    """The pairwise comparisons, if they add to the test and are few enough to run unasked."""
    return result.pairwise if 2 < len(result.groups) <= MOST_PAIRED_GROUPS else ()


def group_verdict(result: Any, alpha: float) -> str:
    """One or two sentences."""
    if result.least_pvalue > alpha:
        return too_few_permutations(result.least_pvalue, alpha, result.comparison.design)
    numeric = result.comparison.design.values is not None
    subject, verb = ("the rows", "change") if numeric else ("the groups", "differ")
    how = "significantly with the variable" if numeric else "significantly"
    location = f"in location (p = {result.pvalue:.3g})"
    spread = f"in spread (p = {result.spread_pvalue:.3g})"
    if np.isnan(result.spread_pvalue):
        spread = "in spread, which so few cannot show"
    start = f"At level {alpha:g}, {subject} {verb} {how}"
    text = {
        "both": f"{start} {location} and {spread}.",
        "location": f"{start} {location}, but not {spread}.",
        "spread": f"{start} {spread}, but not {location}.",
        "neither": f"At level {alpha:g}, {subject} do not {verb} {how} {location} or {spread}. "
        "That does not prove them alike.",
    }[found := result.differs_in(alpha)]
    if found == "both" and result.comparison.is_classical:
        text += " PERMANOVA can mistake spread for location; the default statistic allows for it."
    return text


def too_few_permutations(least: float, alpha: float, design: Any) -> str:
    """Why a study could not have reached a level."""
    remedy = "more draws" if design.least_pvalue <= alpha else "more independent units"
    return (
        f"There are too few permutations to reach level {alpha:g}: the p-value cannot be under "
        f"{least:.3g}, however much the groups differ. That needs {remedy}."
    )


def joined(texts: Iterable[str], most: int = SHOWN_ITEMS) -> str:
    """The first few, and how many more."""
    items = list(texts)
    return ", ".join(items[:most]) + (f" and {len(items) - most:,} more" if items[most:] else "")
