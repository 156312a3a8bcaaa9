"""What the report of each kind of result shows."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import compress, repeat
from typing import Any

import numpy as np

import raostat as rs
from raostat.display import groups, maps, outcomes, timelines
from raostat.display.columns import column
from raostat.display.report import Page, Plot
from raostat.display.tables import Columns
from raostat.display.verdict import shown_columns, verdict
from raostat.procedures.results.result import TestResult
from raostat.procedures.results.summary import MOST_COLUMNS, ranking
from raostat.runtime.errors import InputError

TABLE_ROWS, LISTED_DRIVERS = 5000, 200
HEADINGS = {
    "sample": "Sample",
    "n": "n",
    "statistic": "Statistic",
    "pvalue": "p-value",
    "adjusted": "Adjusted p",
    "effect_size": "Effect size",
    "effect_low": "Effect, low",
    "effect_high": "Effect, high",
    "evidence": "Evidence",
    "drivers": "Driven by",
    "departure": "Departure",
    "fit": "Fit",
    "median_shift": "Median shift",
    "tail_shift": "Tail shift",
}


def result_page(result: TestResult, columns: Columns, alpha: float, adjust: str) -> Page:
    """Of a test, given its ``columns()``."""
    count, tables = len(result.samples), dict[str, Columns]()
    if count > 1:
        shown = dict(shown_columns(result, columns, alpha, TABLE_ROWS))
        shown["adjusted"] = shown[f"pvalue_{adjust}"]
        title = "Samples" + f": the {TABLE_ROWS:,} smallest p-values" * (count > TABLE_ROWS)
        tables[title] = {HEADINGS[name]: shown[name] for name in HEADINGS if name in shown}
    plots = list(_result_plots(result, alpha, adjust))
    return Page(verdict(result, alpha, adjust), result.lines(alpha, adjust), plots, tables)


def with_reference(
    page: Page, result: Any, samples: Any, alpha: float, test: dict[str, Any]
) -> Page:
    """With the map of the result's manifold, and its gain. ``test`` is for `reference_gain`."""
    manifold, null, region = result.model, test["null"], None
    caption = "Distributions that are hard to tell apart lie near each other."
    if null is not None and len(result.samples) == 1:
        region = rs.confidence_region(samples, within=manifold, level=1 - alpha, rng=result.seed)
        caption += " The region is flattened onto the map, so it can cover a rejected null."
    plots: list[Plot] = [
        *page.plots,
        (partial(maps.manifold_map, manifold, null=null, samples=samples, region=region), caption),
        (
            partial(maps.stress_by_dimension, manifold),
            "Lower stress is a more faithful map. These are rough fits to at most 64 rows, "
            "so they differ a little from the summary's.",
        ),
    ]
    # Whole batches of records differ so plainly that any test finds them.
    size = None if manifold.space.records else int(np.median(result.size))
    try:
        gain = repr(rs.reference_gain(manifold, **test, n=size, alpha=alpha, rng=result.seed))
    except InputError as error:
        gain = str(error)
    return page._replace(
        plots=plots, gain=gain, family=manifold.summary(), notes=manifold.map.notes
    )


def group_page(result: Any, alpha: float) -> Page:
    """Of a `GroupResult`."""
    from raostat.procedures.groups.summary import group_verdict, shown_pairs

    names, drivers = list(result.groups), result.drivers_at(alpha)
    captions = {
        groups.group_map: "Alike rows lie near each other. The test sees more axes.",
        outcomes.null_distribution: "The p-value is the share of permutations at or beyond the "
        "observed value.",
    }
    plots = [(partial(draw, result), caption) for draw, caption in captions.items()]
    if drivers:
        plots.append(
            (partial(groups.group_drivers, result, alpha=alpha), "The strongest come first.")
        )
    sizes = [(name, size, result.spreads[name]) for name, size in result.groups.items()]
    shown = names[: groups.NAMED_GROUPS]
    rows = [(*own[:3], *map(own.means.get, shown)) for own in drivers[:LISTED_DRIVERS]]
    title = "What differs" + f": the first of {len(drivers):,}" * (len(rows) < len(drivers))
    headings = ["Name", "Family-wise p", "Direction", *(f"Mean, {name}" for name in shown)]
    tables = {
        "Groups": _by_column(["Group", "Rows", "Relative spread"], sizes),
        **pair_table(shown_pairs(result)),
        title: _by_column(headings, rows),
    }
    return Page(group_verdict(result, alpha), result.lines(alpha), plots, tables)


def timeline_page(result: Any) -> Page:
    """Of a monitor's `Status`, or of the `Changes` in a series."""
    columns = result.columns()
    if "alarm" in columns:
        title, shown = "Alarms", columns.pop("alarm")
        plot = partial(timelines.evidence, result), "After an alarm, the evidence starts afresh."
    else:
        title, shown = "Changes", repeat(True)
        plot = (
            partial(timelines.changes, result),
            "Thick lines are means. Grey bands are 95% intervals.",
        )
    table = {
        HEADINGS.get(name, name.title()): list(compress(values, shown))[:TABLE_ROWS]
        for name, values in columns.items()
    }
    return Page(result.verdict(), result.lines(), [plot], {title: table})


def _result_plots(result: TestResult, alpha: float, adjust: str) -> Iterator[Plot]:
    row, which = int(ranking(result)[0]), ""
    if len(result.samples) > 1:
        which = f" This is for {result.samples[row]}, which is the most unusual."
        draw = partial(outcomes.screen, result, alpha=alpha, adjust=adjust)
        yield draw, "Higher is stronger evidence, and further right is a larger departure."
    draw = partial(outcomes.null_distribution, result, row=row)
    yield draw, f"The p-value is the share at or beyond the observed value.{which}"
    drivers = result.drivers if result.single else result.drivers[row]
    if result.model.space.records:
        for own in drivers[:MOST_COLUMNS]:
            yield partial(column, result, own.column, row=row), f"{own}.{which}"
    elif drivers:
        yield partial(outcomes.drivers, result, row=row), f"The categories that weigh most.{which}"


def pair_table(pairs: Sequence[Any]) -> dict[str, Columns]:
    """Of comparisons between pairs of groups."""
    headings = ["Group", "Against", "Statistic", "p-value", "Holm's p", "Effect size"]
    return {"Pairs of groups": _by_column(headings, pairs)}


def _by_column(headings: list[str], rows: Sequence[Any]) -> Columns:
    return {heading: [row[at] for row in rows] for at, heading in enumerate(headings)}
