"""What the plots share. Matplotlib's own settings are left alone."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from raostat.runtime.lines import printable

# From Okabe and Ito's palette, which survives colour blindness. Shapes differ too.
PALETTE = "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#56B4E9", "#8A8A8A"
BLUE, ORANGE, GREEN, _, SKY, GREY = PALETTE
MOST_POINTS = 2000  # of one kind in a plot; more would only hide each other and swell the page
# For text that may hold a user's label, which neither mathtext nor LaTeX may read as markup.
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}
LEGEND_WIDTH = 66  # characters across a figure of the report; a marker takes about five


def prepared(ax: Axes | None, title: str, xlabel: str, ylabel: str = "") -> Axes:
    """The given axes, or those of a new figure, labelled."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(layout="constrained")[1]
    ax.set_title(title, loc="left", **LITERAL)
    ax.set(xlabel=xlabel, ylabel=ylabel)
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def short(label: Any, most: int = 28) -> str:
    """A user's label, cut to fit."""
    text = printable(str(label))
    return text if len(text) <= most else text[: most - 1] + "…"


def series(names: Iterable[Any], shapes: Iterable[str]) -> Iterator[tuple[str, str, str]]:
    """A legend's label, a colour and one of the markers or line styles for each of users' names."""
    # A legend drops a label that starts with an underscore, unless a space comes first.
    return zip((f" {short(name, 24)}" for name in names), cycle(PALETTE), cycle(shapes))


def label_rows(ax: Axes, labels: Sequence[Any]) -> None:
    """Users' labels down the side, the first at the top."""
    ax.set_yticks(range(len(labels)), list(map(short, labels)), **LITERAL)
    ax.set_ylim(max(len(labels), 3) - 0.4, -0.6)


def paired_bars(ax: Axes, labels: Sequence[Any], **lengths: Any) -> None:
    """For each label, a solid bar of one named series and a hatched bar of the other."""
    looks: Any = {"color": ORANGE}, {"color": "white", "edgecolor": BLUE, "hatch": "//"}
    for shift, name, look in zip((-0.2, 0.2), lengths, looks, strict=True):
        ax.barh(np.arange(len(labels)) + shift, lengths[name], 0.4, label=name, **look)
    label_rows(ax, labels)


def legend(ax: Axes) -> Axes:
    """The axes with a legend under them, where it hides no data."""
    longest = max(map(len, ax.get_legend_handles_labels()[1]), default=0)
    ncols = min(3, max(1, LEGEND_WIDTH // (longest + 5)))
    under: Any = {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "borderaxespad": 3.5}
    for text in ax.legend(ncols=ncols, frameon=False, **under).get_texts():
        text.set(**LITERAL)
    return ax
