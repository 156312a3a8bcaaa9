"""What the plots share. Matplotlib's own settings are left alone."""

from typing import Any

from matplotlib.axes import Axes

from raostat.runtime.lines import printable

# From Okabe and Ito's palette, which survives colour blindness. Shapes differ too.
BLUE, ORANGE, GREEN, SKY, PINK, GREY = (
    "#0072B2",
    "#D55E00",
    "#009E73",
    "#56B4E9",
    "#CC79A7",
    "#8A8A8A",
)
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


def legend(ax: Axes) -> None:
    """Under the axes, where it hides no data."""
    longest = max(map(len, ax.get_legend_handles_labels()[1]), default=0)
    ncols = min(3, max(1, LEGEND_WIDTH // (longest + 5)))
    below = ax.legend(loc="upper center", bbox_to_anchor=(0.5, -0.16), ncols=ncols, frameon=False)
    for text in below.get_texts():
        text.set(**LITERAL)
