"""One self-contained HTML page for a result."""

import base64
import io
import platform
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from importlib.metadata import version
from typing import Any

import jinja2
import numpy as np
from matplotlib import style
from matplotlib.figure import Figure

from raostat.display import maps, outcomes
from raostat.display.columns import column
from raostat.display.tables import cell_text
from raostat.display.verdict import shown_columns, verdict
from raostat.learning.manifold import Manifold
from raostat.planning.confidence import confidence_region
from raostat.planning.gain import reference_gain
from raostat.procedures.k_sample import KSampleResult
from raostat.procedures.results.result import TestResult
from raostat.procedures.results.summary import MOST_COLUMNS, ranking
from raostat.runtime.errors import InputError

TABLE_ROWS = 5000
HEADINGS = {
    "sample": "Sample",
    "n": "n",
    "statistic": "Statistic",
    "pvalue": "p-value",
    "adjusted": "Adjusted p",
    "effect_size": "Effect size",
    "effect_low": "At least",
    "effect_high": "At most",
    "evidence": "Evidence",
    "drivers": "Driven by",
    "departure": "Departure",
    "fit": "Fit",
    "median_shift": "Median shift",
    "tail_shift": "Tail shift",
}


@dataclass(frozen=True, eq=False)
class Report:
    """A result, with what it takes to explain and repeat it."""

    result: TestResult
    samples: Any
    null: Any
    alpha: float
    adjust: str
    notes: tuple[str, ...]
    settings: Mapping[str, str]
    question: Mapping[str, Any] = field(default_factory=dict)  # more for `reference_gain`

    def html(self) -> str:
        """The page."""
        result, manifold = self.result, self._manifold
        columns = shown_columns(result, self.alpha)
        columns["adjusted"] = columns.get(f"pvalue_{self.adjust}", columns["pvalue"])  # of one test
        headings = {name: title for name, title in HEADINGS.items() if name in columns}
        order = ranking(result)[: TABLE_ROWS if len(result.samples) > 1 else 0]
        return page(
            self._figures(),
            self.settings,
            verdict=verdict(result, self.alpha, self.adjust),
            summary=[line for line in result.lines(self.alpha, self.adjust) if line[0] != "Note"],
            headings=headings.values(),
            rows=[
                [(columns[n][row], cell_text(columns[n][row])) for n in headings] for row in order
            ],
            tables=list(self._tables()),
            total=len(result.samples),
            gain=manifold and self._gain(manifold),
            family=[line for line in manifold.summary() if line[0] != "Note"] if manifold else [],
            notes=dict.fromkeys((*self.notes, *(manifold.map.notes if manifold else ()))),
        )

    @property
    def _manifold(self) -> Manifold | None:
        return self.result.model if isinstance(self.result.model, Manifold) else None

    def _gain(self, manifold: Manifold) -> str:
        # Whole batches of records differ so plainly that any test finds them.
        size = None if manifold.space.records else int(np.median(self.result.size))
        try:
            options = {"alpha": self.alpha, "rng": self.result.seed, **self.question}
            return repr(reference_gain(manifold, self.null, n=size, **options))
        except InputError as error:
            return str(error)

    def _tables(self) -> Iterator[tuple[str, list[str], list[list[str]]]]:
        """Further tables: the title, headings and rows of each."""
        if isinstance(self.result, KSampleResult):
            yield from pair_tables(self.result.shown_pairs(self.alpha))

    def _figures(self) -> Iterator[tuple[Callable[..., Any], str]]:
        result, row = self.result, int(ranking(self.result)[0])
        which = (
            ""
            if len(result.samples) == 1
            else f" This is for {result.samples[row]}, which is the most unusual."
        )
        if which:
            draw = partial(outcomes.screen, result, alpha=self.alpha, adjust=self.adjust)
            yield draw, "Higher is stronger evidence, and further right is a larger departure."
        draw = partial(outcomes.null_distribution, result, row=row)
        yield draw, f"The p-value is the share at or beyond the observed value.{which}"
        drivers = result.drivers if result.single else result.drivers[row]
        if result.model.space.records:
            for own in drivers[:MOST_COLUMNS]:
                yield partial(column, result, own.column, row=row), f"{own}.{which}"
        elif drivers:
            yield (
                partial(outcomes.drivers, result, row=row),
                f"The categories that weigh most.{which}",
            )
        if manifold := self._manifold:
            region = None
            if self.null is not None and not which:
                region = confidence_region(
                    self.samples, within=manifold, level=1 - self.alpha, rng=result.seed
                )
            draw = partial(
                maps.manifold_map, manifold, null=self.null, samples=self.samples, region=region
            )
            caption = "Distributions that are hard to tell apart lie near each other."
            if region is not None:
                caption += (
                    " The region is flattened onto the map and widened by the map's own error, so"
                    " it can cover a null that the test rejects."
                )
            yield draw, caption
            yield (
                partial(maps.stress_by_dimension, manifold),
                "Lower stress is a more faithful map. These are rough fits to at most 64 rows, "
                "so they differ a little from the summary's.",
            )


def pair_tables(pairs: Any) -> Iterator[tuple[str, list[str], list[list[str]]]]:
    """The table of some pairs of groups, if there are any."""
    if pairs:
        headings = ["Group", "Against", "Statistic", "p-value", "Holm's p", "Effect size"]
        yield "Pairs of groups", headings, [list(map(cell_text, pair)) for pair in pairs]


def page(
    figures: Iterable[tuple[Callable[..., Any], str]],
    settings: Mapping[str, str],
    width: float = 5.2,
    **parts: Any,
) -> str:
    """The template, filled with ``parts`` and with a picture from each function that draws one."""
    pages = jinja2.Environment(loader=jinja2.PackageLoader("raostat.display", "."), autoescape=True)
    versions = {name: version(name) for name in ("raostat", "numpy", "scipy", "numba")}
    return pages.get_template("report.html").render(
        figures=[(_picture(draw, width), caption) for draw, caption in figures],
        settings={**settings, "Python": platform.python_version(), **versions},
        **parts,
    )


def _picture(draw: Callable[..., Any], width: float) -> str:
    # Text stays text, for the browser to draw in fonts that Matplotlib may lack. The page has its
    # own look, so the user's style, which may call for LaTeX, is left out.
    with (
        style.context(["default", {"svg.fonttype": "none", "svg.hashsalt": "raostat"}]),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", "Glyph")
        figure, image = Figure((width, 3.9), layout="constrained"), io.BytesIO()
        draw(ax=figure.subplots())
        figure.savefig(image, format="svg", dpi=150, metadata={"Date": None})
    return base64.b64encode(image.getvalue()).decode()
