"""Flags that several subcommands share."""

from collections.abc import Callable
from functools import partial
from typing import Any

import click
from click import option

Command = Callable[..., Any]

SUBMODELS = ("ordered", "hardy-weinberg", "spherical", "mixture")
FAMILIES = (
    "normal",
    "lognormal",
    "logistic",
    "cauchy",
    "exponential",
    "gamma",
    "weibull",
    "wald",
    "beta",
    "poisson",
    "geometric",
    "negative-binomial",
)
PROBABILITY = click.FloatRange(0, 1, min_open=True, max_open=True)


def together(*decorators: Callable[[Command], Command]) -> Callable[[Command], Command]:
    """Several options as one decorator, listed in this order."""

    def decorate(command: Command) -> Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def filters(*roles: str) -> Callable[[Command], Command]:
    """A ``--where`` for each input alone."""
    where = partial(option, multiple=True, metavar="FILTER")
    return together(
        *(where(f"--{role}-where", help=f"For the {role} file only.") for role in roles)
    )


files = together(
    option("--rows", metavar="COLUMNS", help="The columns that name a row, or none."),
    option("--columns", metavar="COLUMNS", help="The columns to use: a,b or a:z or n_* or #3."),
    option("--drop", metavar="COLUMNS", help="Columns to leave out."),
    option("--where", multiple=True, metavar="FILTER", help="Keep rows: site=a,b or year>=2020."),
    option("--totals", type=click.Choice(["keep", "drop"]), help="For what may be a total."),
    option("--header", metavar="LINE", help="The line of column names, a range, or none."),
    option("--sheet", metavar="NAME", help="The sheet of a workbook."),
    option("--separator", metavar="CHAR", help="Between cells; usually found unaided."),
    option("--decimal", type=click.Choice([".", ","]), metavar="MARK", help="A point or a comma."),
    option("--encoding", metavar="NAME", help="Of text files, such as cp1252. [default: utf-8]"),
)
tables = together(
    option("--category", metavar="COLUMN", help="In a long file, the column of categories."),
    option("--count", metavar="COLUMN", help="Its column of counts, or none for one event a line."),
    option("--records", is_flag=True, help="Lines are individuals, with columns of any type."),
    option("--value", metavar="COLUMNS", help="Read raw measurements from these columns."),
    option(
        "--resolution",
        type=click.FloatRange(0),
        multiple=True,
        metavar="STEP",
        help="To which values were rounded; repeat for each column. [default: inferred]",
    ),
    option("--blank", type=click.Choice(["zero", "skip"]), help="What a blank cell means."),
    option("--transpose/--no-transpose", default=None, help="Whether rows are the categories."),
    files,
)
recipe = together(
    option("--dim", type=int, help="Dimensions of the map. [default: chosen]"),
    option("--neighbors", type=int, help="The paper's graph: join each raw row to this many."),
    option("--radius", type=float, help="Or join raw rows within this Hellinger distance."),
    option("--centroid", type=int, help="Place a sample at the centroid of this many rows."),
    option("--projection", type=int, help="Or by projection on this many."),
    option(
        "--weights", metavar="NAME|FILE", help="In the stress: equal, sammon, relative or a matrix."
    ),
)
models = together(
    option("--reference", metavar="FILE", help="Learn the alternatives from this table."),
    option("--manifold", metavar="FILE", help="Or take them from a file of `raostat learn`."),
    option(
        "--model",
        type=click.Choice([*SUBMODELS, *FAMILIES]),
        metavar="NAME",
        help=f"Or from a known model. Counts: {', '.join(SUBMODELS)}. "
        f"Measurements: {', '.join(FAMILIES)}.",
    ),
    option("--profiles", metavar="FILE", help="The rows that --model mixture mixes."),
    option("--levels", metavar="A,B,C", help="The order for --model ordered, which it implies."),
)
groups = together(
    option("--groups", metavar="COLUMN", help="Do the groups of rows that this labels differ?"),
    option("--metadata", metavar="FILE", help="The labels are in this file, matched by row name."),
    option(
        "--strata", metavar="COLUMNS", help="Blocks or pairs, within which groups are compared."
    ),
    option("--units", metavar="COLUMNS", help="The subject of each row, for repeated measures."),
    option("--covariates", metavar="COLUMNS", help="What to adjust the groups for."),
    option("--numeric/--no-numeric", default=None, help="Whether numbers in --groups are a trend."),
    option(
        "--distance", metavar="NAME|FILE", help="PERMANOVA: bray-curtis, jaccard, aitchison, ..."
    ),
)
alpha = option("--alpha", type=PROBABILITY, default=0.05, metavar="LEVEL", help="[default: 0.05]")
seed = option("--seed", type=int, help="Repeats a run. One is always reported.")
report = option("--report", metavar="FILE.html", help="Also write a page to send to a colleague.")
inference = together(
    option(
        "--statistic",
        default="auto",
        metavar="NAME",
        help="auto, averaged-likelihood, information, hellinger, wald, likelihood-ratio, "
        "hellinger-deviance, pearson, probability, score or score-ratio.",
    ),
    option("--cressie-read", type=float, metavar="POWER", help="Or this power divergence."),
    option("--no-guard", is_flag=True, help="Ignore departures that leave the learnt family."),
    option(
        "--method",
        type=click.Choice(["exact", "monte-carlo", "sequential", "asymptotic"]),
        help="[default: a valid one]",
    ),
    option("--draws", type=int, help="For Monte Carlo, which it implies. [default: 9999]"),
    alpha,
    seed,
    option("--jobs", type=click.IntRange(1), metavar="N", help="Threads. [default: all cores]"),
    option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster."),
)
output = together(
    option("--format", type=click.Choice(["table", "json", "csv"]), help="[default: table]"),
    option("--output", "-o", metavar="FILE", help="Write there; .csv or .json sets the format."),
)
