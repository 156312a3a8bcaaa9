"""A result in a few labelled lines."""

from typing import Any

import numpy as np

from raostat.calibration.adjust import ADJUSTMENTS
from raostat.procedures.results.effects import CONFIDENCE
from raostat.runtime.arrays import TINY, Array

MOST_COLUMNS = 12


def ranking(result: Any) -> Array:
    """The samples from most unusual to least: by p-value, and then by statistic."""
    return np.lexsort((-np.atleast_1d(result.statistic), np.atleast_1d(result.pvalue)))


def size_texts(result: Any) -> list[str]:
    """Each sample's size, and that of the second sample if it met one."""
    sizes = result.explanation.hypothesis.sizes() if result.explanation else [[result.size]]
    return [" and ".join(f"{size:,}" for size in row) for row in zip(*sizes, strict=True)]


def summary_lines(result: Any, alpha: float = 0.05, adjust: str = "bh") -> list[tuple[str, str]]:
    """Pairs of a label and its text."""
    lines = [
        ("Data", result.contents),
        ("Null", result.hypothesis),
        ("Alternatives", result.model.description),
    ]
    lines += _sample_lines(result, alpha) if result.single else _screen_lines(result, alpha, adjust)
    return lines + [("Note", note) for note in result.notes]


def _sample_lines(result: Any, alpha: float) -> list[tuple[str, str]]:
    (sizes,) = size_texts(result)
    lines = [
        ("Statistic", f"{result.statistic:.4g} ({result.statistic_name}, n = {sizes})"),
        ("p-value", f"{pvalue_text(result.pvalue)} ({calibration_text(result)})"),
    ]
    if not np.isnan(result.effect_size):
        low, high = result.effect_interval
        interval = f"{CONFIDENCE:.0%} interval {low:.3g} to {high:.3g}"
        lines.append(
            ("Effect size", f"{result.effect_size:.3g} (information distance; {interval})")
        )
    # Without evidence of a departure, its direction would be a description of noise.
    if result.off_model:
        lines.append(("Evidence", "off the family: the data are far from all of its members"))
    elif result.pvalue <= alpha and result.evidence:
        lines.append(("Evidence", f"{result.evidence} the family"))
    if (result.pvalue <= alpha or result.off_model) and result.drivers:
        if result.model.space.records:
            return lines + [("Moved", str(own)) for own in result.drivers[:MOST_COLUMNS]]
        lines.append(("Driven by", ", ".join(map(str, result.named_drivers()[:3]))))
    return lines


def _screen_lines(result: Any, alpha: float, adjust: str) -> list[tuple[str, str]]:
    small, off = (result.pvalue <= alpha).sum(), result.off_model.sum()
    best, found = ranking(result)[0], (result.adjusted(adjust) <= alpha).sum()
    have = "has" if small == 1 else "have"
    return [
        ("Statistic", result.statistic_name),
        ("p-values", calibration_text(result)),
        ("Samples", f"{len(result.samples):,}, of which {small:,} {have} p <= {alpha}"),
        ("Discoveries", f"{found:,} at {alpha}, by {ADJUSTMENTS[adjust]}"),
        ("Smallest p", f"{pvalue_text(result.pvalue[best])}, for sample {result.samples[best]}"),
        *[("Off model", f"{off:,}, whatever their p-values")] * bool(off),
    ]


def pvalue_text(pvalue: float) -> str:
    """To three digits, down to where p-values stop."""
    return f"{'<' * bool(pvalue == TINY)}{pvalue:.3g}"


def calibration_text(result: Any) -> str:
    """How the p-value was found."""
    draws = int(np.max(result.n_resamples))
    parts = [result.method]
    if draws and result.single and not result.standard_error and 0 < result.pvalue < 1 / draws:
        parts = [f"an upper bound, beyond the reach of {draws:,} draws"]
    elif draws and result.single and result.pvalue == 1 / (1 + draws):
        parts.append(f"the least that {draws:,} draws can give")
    elif draws and result.single:
        parts = ["importance sampling"] if 0 < result.pvalue < 1 / (1 + draws) else parts
        parts += [f"{draws:,} draws", f"standard error {result.standard_error:.2g}"]
    elif draws:
        parts.append(f"up to {draws:,} draws")
    if draws or "controls" in result.method:
        parts.append(f"seed {result.seed}")
    return ", ".join(parts)
