"""One self-contained HTML page."""

import base64
import io
import platform
import warnings
from collections.abc import Callable, Sequence
from html import escape
from importlib.metadata import version
from typing import Any, NamedTuple

import jinja2
from matplotlib import style
from matplotlib.figure import Figure
from matplotlib.layout_engine import TightLayoutEngine

from raostat.display.tables import Columns, cell_text

Lines = Sequence[tuple[str, str]]  # each a label and its text
Plot = tuple[Callable[..., Any], str]  # a function that draws on ``ax=``, and its caption
FIGURE_WIDTH, FIGURE_HEIGHT = 5.2, 3.9  # inches; two fit across the page


class Page(NamedTuple):
    """What a report shows.

    Attributes:
        verdict: The result in a few sentences.
        summary: The result as it prints.
        plots: They sit two abreast, or a lone one takes the whole width.
        tables: By their titles. Those with no rows are left out.
        gain: What the reference table adds to the test, if there is one.
        family: The summary of that table's manifold.
        notes: What was chosen in drawing its map.
    """

    verdict: str
    summary: Lines
    plots: Sequence[Plot]
    tables: dict[str, Columns]
    gain: str = ""
    family: Lines = ()
    notes: Sequence[str] = ()

    def html(self, notes: Sequence[str], command: str) -> str:
        """The page, with what was read and how to repeat the run."""
        loader = jinja2.PackageLoader("raostat.display", ".")
        template = jinja2.Environment(loader=loader, autoescape=True).get_template("report.html")
        versions = {name: version(name) for name in ("raostat", "numpy", "scipy", "numba")}
        width = FIGURE_WIDTH * (2 if len(self.plots) == 1 else 1)
        return template.render(
            page=self,
            figures=[(_picture(draw, width), caption) for draw, caption in self.plots],
            tables={
                title: (list(columns), rows)
                for title, columns in self.tables.items()
                if (rows := list(map(_cells, *columns.values())))
            },
            notes=dict.fromkeys((*notes, *self.notes)),
            settings={"Command": command, "Python": platform.python_version(), **versions},
        )


def _cells(*values: Any) -> str:
    """One row's HTML. A number keeps its value to be sorted by. Jinja is slow for so many."""
    cells = (
        f'<td data-value="{own}">' if isinstance(own, int | float) else "<td>" for own in values
    )
    return "".join(
        f"{tag}{escape(cell_text(own))}</td>" for tag, own in zip(cells, values, strict=True)
    )


def _picture(draw: Callable[..., Any], width: float) -> str:
    # Text stays text, for the browser to draw in fonts that Matplotlib may lack. The page has its
    # own look, so the user's style, which may call for LaTeX, is left out.
    with (
        style.context(["default", {"svg.fonttype": "none", "svg.hashsalt": "raostat"}]),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", "Glyph")
        figure, image = Figure((width, FIGURE_HEIGHT)), io.BytesIO()
        figure.subplots().locator_params(nbins=5)  # ticks are most of the work of drawing
        draw(ax=figure.axes[0])
        TightLayoutEngine().execute(figure)  # an engine left in place would draw it all twice
        figure.savefig(image, format="svg", dpi=150, metadata={"Date": None})
    return base64.b64encode(image.getvalue()).decode()
