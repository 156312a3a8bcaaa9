"""The subcommands' flags and help. Each one's work is loaded only when it runs."""

from functools import partial
from importlib import import_module

import click
from click import option

from raostat.cli import options
from raostat.cli.output import check_targets


class _Command(click.Command):
    """Its work is ``run(flags)`` in the module of its name, so its function holds only its help."""

    def invoke(self, ctx: click.Context) -> None:
        check_targets(ctx.params)
        import_module(f"raostat.cli.{self.name}").run(ctx.params)


command = partial(click.command, cls=_Command)


@command(short_help="Test samples against a null, a sample, controls or each other.")
@click.argument("samples")
@option(
    "--null",
    metavar="FILE|VALUES|NAME",
    help="Exactly this? 0.2,0.8 or 3:1, uniform, benford or a file. Or some member of a model, "
    "named as for --model?",
)
@option("--mix", metavar="NAMES", help="The --profiles that --null mixture mixes. [default: all]")
@option("--added", metavar="NAMES", help="Are these profiles present too?")
@option("--versus", metavar="FILE", help="The same distribution as this sample?")
@option("--controls", metavar="FILE", help="Like these rows, which vary among themselves?")
@options.groups
@option("--independent", is_flag=True, help="Lines that are summed count individuals.")
@option(
    "--alternative",
    type=click.Choice(["two-sided", "greater", "less"]),
    help="Only higher values in SAMPLES count, or only lower: for ordered counts or measurements.",
)
@options.models
@options.output
@options.report
@option("--adjust", type=click.Choice(["bh", "by", "holm"]), default="bh", help="For many samples.")
@option("--fail-on-reject", is_flag=True, help="Exit with status 1 if any sample is rejected.")
@options.inference
@options.tables
@options.filters("samples", "null", "versus", "controls", "reference", "metadata")
@options.recipe
def test() -> None:
    """Test each row of SAMPLES, a CSV, TSV, xlsx or Parquet file, or - for standard input.

    With nothing to compare with, the rows are compared with each other.

    \b
    Examples:
      raostat test peas.csv --null 9:3:3:1
      raostat test sample.csv --null baseline.csv --reference past.csv --report out.html
      raostat test snps.csv --null hardy-weinberg
      raostat test waits.csv --value minutes --null lognormal
      raostat test north.csv --versus south.csv
      raostat test trial.csv --rows arm --strata clinic --model ordered
      raostat test new.csv --versus old.csv --value ms --alternative greater --fail-on-reject
      raostat test taxa.tsv --metadata samples.tsv --groups diet --units subject
      raostat test hours.csv --controls hours.csv --rows day --category hour --count rides \\
          --samples-where holiday=1 --controls-where holiday=0
      raostat test heights.csv --value height --rows plot --null 'lognorm(0.5, scale=60)'
    """


@command(short_help="The weights of known profiles in each sample, with intervals.")
@click.argument("samples")
@option("--profiles", metavar="FILE", required=True, help="The rows that are mixed.")
@option("--mix", metavar="NAMES", help="The profiles to use. [default: all]")
@option(
    "--confidence", type=float, default=0.95, metavar="LEVEL", help="Of intervals. [default: 0.95]"
)
@options.output
@options.tables
def estimate() -> None:
    """Fit each row of SAMPLES as a mixture of profiles, by maximum likelihood.

    A sample's misfit is its Hellinger distance from that mixture.

    \b
    Example:
      raostat estimate tumours.txt --profiles cosmic.txt --mix SBS1,SBS3,SBS5 -o weights.csv
    """


@command(short_help="Learn a reference table's family, and save it.")
@click.argument("reference")
@option("--output", "-o", metavar="FILE", help="Save the manifold there, for --manifold.")
@option(
    "--format",
    type=click.Choice(["table", "json", "csv"]),
    help="A summary [default], or each row's position on the map.",
)
@options.recipe
@options.tables
def learn() -> None:
    """Learn the family behind the rows of REFERENCE.

    \b
    Examples:
      raostat learn past.csv -o past.npz
      raostat learn past.csv --dim 2 --neighbors 10 --centroid 3 --format csv
    """


@command(short_help="Power, sample size, critical and confidence regions.")
@click.argument("alternatives", required=False)
@option("--null", metavar="FILE|VALUES", help="As in `raostat test`.")
@option("--versus", metavar="FILE|VALUES", help="Plan two samples of --n, the second from this.")
@option("--n", "-n", type=int, multiple=True, help="A sample size; repeat it for a curve.")
@option("--target", type=options.PROBABILITY, metavar="POWER", help="Without --n. [default: 0.8]")
@option("--randomized", is_flag=True, help="Randomise on the boundary, to size exactly alpha.")
@option("--check-reference", is_flag=True, help="How much power does the reference add?")
@option("--controls", metavar="FILE", help="With --check-reference: in the test against these.")
@option("--region", metavar="FILE|COUNTS", help="This sample's confidence region, at 1 - alpha.")
@options.groups
@options.models
@options.output
@options.inference
@options.tables
@options.filters("alternatives", "null", "versus", "region", "controls", "reference", "metadata")
@options.recipe
def power() -> None:
    """Plan a study against ALTERNATIVES: a file with one in each row, or values.

    \b
    Power:              raostat power 0.25,0.5,0.25 --null 0.09,0.42,0.49 --n 20 --n 40
    Sample size:        raostat power 1:2:1 --null 0.09,0.42,0.49 --model hardy-weinberg
    Two samples:        raostat power 0.025,0.975 --versus 0.02,0.98
    From a pilot:       raostat power pilot.csv --groups diet --target 0.9
    Critical region:    raostat power --null 9:3:3:1 --n 30 --randomized
    Does a table help?  raostat power --check-reference --reference past.csv --n 30
    Confidence region:  raostat power --region sample.csv --reference past.csv
    """


@command(short_help="The matrix of distances between a table's rows.")
@click.argument("table")
@option(
    "--metric",
    type=click.Choice(["information", "hellinger", "score"]),
    default="information",
    help="Between distributions [default: information]; or score, between individuals.",
)
@option("--correlated", is_flag=True, help="With score: one multivariate normal family.")
@options.models
@options.output
@options.tables
@options.recipe
def distance() -> None:
    """Distances between the rows of TABLE.

    Rows are counts or probabilities; a family's parameters, with --model; or, with --metric
    score, individuals with mixed columns.

    \b
    Examples:
      raostat distance sites.csv -o distances.csv
      raostat distance fits.csv --model gamma
      raostat distance penguins.csv --metric score --drop species
    """


@command(short_help="Train on one file of individuals, and label another.")
@click.argument("training")
@click.argument("new")
@option("--label", required=True, metavar="COLUMN", help="The column that holds the classes.")
@option(
    "--rule",
    type=click.Choice(["posterior", "expected", "mean"]),
    default="posterior",
    help="The last two are the paper's. [default: posterior]",
)
@option("--pooling", type=float, help="From 0, a covariance per class, to 1. [default: chosen]")
@option("--shrinkage", type=float, help="From 0 to 1, independent columns. [default: chosen]")
@option("--balanced", is_flag=True, help="Equal priors, not the classes' shares of TRAINING.")
@option(
    "--counts/--no-counts",
    default=None,
    help="Whether rows are counts of one whole, so that shares decide. [default: chosen]",
)
@option(
    "--alpha", type=options.PROBABILITY, default=0.01, metavar="LEVEL", help="For fits_no_class."
)
@options.output
@options.files
@options.filters("training", "new")
def classify() -> None:
    """Learn the classes of TRAINING, and give each row of NEW its class.

    Rows are individuals. Columns may be numbers or text, with missing values; or counts, such as
    of the words in each text.

    \b
    Examples:
      raostat classify known.csv unknown.csv --label species
      raostat classify all.csv all.csv --label species \\
          --training-where 'year<2009' --new-where year=2009 --drop year
    """


@command(short_help="Watch a stream of batches, and raise an alarm when it changes.")
@click.argument("samples", metavar="NEW")
@option("--state", metavar="FILE", help="Go on from this file if it exists, and save to it.")
@option("--null", metavar="FILE|VALUES", help="The baseline, if it is known exactly.")
@option("--controls", metavar="FILE", help="Or past batches, in time order.")
@option("--strata", metavar="COLUMN", help="Compare each batch with its like, such as its weekday.")
@option("--run-length", type=float, metavar="N", help="Batches between false alarms. [1000]")
@option("--alpha", type=options.PROBABILITY, metavar="LEVEL", help="Or the chance of ever one.")
@options.together(options.seed, options.models, options.output, options.report, options.tables)
@options.together(options.filters("samples", "controls", "reference"), options.recipe)
def monitor() -> None:
    """Take in the batches of NEW, one to a row in time order. Exit with status 1 on an alarm.

    A batch that the state has counted is skipped, and runs on one state take turns.

    \b
    Examples:
      raostat monitor monday.csv --controls past.csv --state watch.npz
      raostat monitor tuesday.csv --state watch.npz --report watch.html
    """


@command(short_help="Date the changes in a finished series.")
@click.argument("samples", metavar="SERIES")
@options.together(options.alpha, options.seed, options.output, options.report, options.tables)
def changes() -> None:
    """Find where SERIES changes. It has one batch to a row, in time order.

    \b
    Examples:
      raostat changes censuses.csv --report changes.html
      raostat changes sales.csv --rows week --category product --count sold
    """
