"""``raostat test``."""

import sys
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import click
from click import option

import raostat as rs
from raostat.cli import options
from raostat.cli.output import SHOWN_ROWS, Flags, check_targets, emit_columns, repeated, say, write
from raostat.display.tables import as_aligned
from raostat.runtime.errors import InputError
from raostat.runtime.lines import as_text, printable

TESTS = {
    "null": "one_sample_test",
    "versus": "two_sample_test",
    "controls": "control_test",
    "groups": "group_test",
    "rows": "k_sample_test",  # with nothing to compare with, the rows are compared
}
# The questions that each of these flags belongs to.
ONLY_FOR = {
    **dict.fromkeys(("strata", "covariates", "numeric", "distance", "metadata_where"), ("groups",)),
    **dict.fromkeys(("metadata", "units"), ("groups", "controls")),
    "independent": ("versus", "rows"),
    "alternative": ("null", "versus"),
    **dict.fromkeys(("mix", "added"), ("null",)),
}


@click.command(short_help="Test samples against a null, a sample, controls or each other.")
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
@option("--report", metavar="FILE.html", help="Also write a page to send to a colleague.")
@option("--adjust", type=click.Choice(["bh", "by", "holm"]), default="bh", help="For many samples.")
@option("--fail-on-reject", is_flag=True, help="Exit with status 1 if any sample is rejected.")
@options.inference
@options.tables
@options.filters("samples", "null", "versus", "controls", "reference", "metadata")
@options.recipe
def test(**flags: Any) -> None:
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
    from raostat.cli.running import settings, workers

    question = _question(flags)
    check_targets(flags)
    chosen = settings(flags)
    chosen |= {"alternative": flags["alternative"]} if flags["alternative"] else {}
    inputs, run = _prepared(flags, question)
    with workers(flags):
        result = run(within=inputs.model, **chosen)
        say(*(note for note in result.notes if note not in inputs.notes), f"Seed: {result.seed}")
        notes = tuple(dict.fromkeys((*inputs.notes, *result.notes)))
        rejected = _show(result, flags, notes)
        if flags["report"]:
            _report(result, inputs.given, flags, notes)
    if flags["fail_on_reject"] and rejected:
        sys.exit(1)


def _question(flags: Flags) -> str:
    from raostat.cli.inputs import at_most_one

    question = at_most_one(flags | {"rows": None}, *TESTS) or "rows"
    for flag, questions in ONLY_FOR.items():
        if flags[flag] and question not in questions and (flag, question) != ("strata", "rows"):
            raise InputError(f"--{flag.replace('_', '-')} goes with --{' or --'.join(questions)}.")
    if flags["metadata_where"] and not flags["metadata"]:
        raise InputError("--metadata-where goes with --metadata.")
    return question


def _prepared(flags: Flags, question: str) -> tuple[Any, Callable[..., Any]]:
    """The inputs, and the test with its data filled in."""
    from raostat.cli.inputs import read_inputs

    run = getattr(rs, TESTS[question])
    if question == "rows":
        from raostat.cli.groups import read_rows

        inputs, arguments = read_rows(flags)
        return inputs, partial(run, *arguments)
    if question == "groups":
        from raostat.cli.groups import read_study

        inputs, samples, labels = read_study(flags)
        return inputs, partial(run, samples, **labels)
    if question == "controls":
        from raostat.cli.controls import read_with_units

        inputs, units = read_with_units(flags, "samples", question)
        inputs.given["units"] = units and (units[2], units[1])  # for the report's gain
        return inputs, partial(run, inputs.given["samples"], inputs.given[question], units=units)
    inputs = read_inputs(flags, "samples", question)
    pair = [inputs.given["samples"], inputs.given[question]]
    if flags["independent"] and not (flags["value"] or flags["records"]):
        pair = [replace(table, overdispersed=False) for table in pair]
    return inputs, partial(run, *pair)


def _show(result: Any, flags: Flags, notes: tuple[str, ...]) -> int:
    from raostat.display.verdict import rejections, shown_columns, verdict
    from raostat.procedures.results.summary import ranking

    aim, columns = (flags["alpha"], flags["adjust"]), result.columns()
    lines = as_text(line for line in result.lines(*aim) if line[0] != "Note")
    parts = [printable(verdict(result, *aim)), lines]
    if len(result.samples) > 1:
        names = ["sample", "n", "statistic", "pvalue", f"pvalue_{aim[1]}", "effect_size", "drivers"]
        names[-2:-2] = [name for name in columns if name.endswith("_shift")]
        names[-1:-1] = ["evidence"] * ("off" in columns["evidence"])
        shown, top = shown_columns(result, aim[0]), ranking(result)[:SHOWN_ROWS]
        names[-1:] = ["departure"] if "departure" in shown else names[-1:]
        names = [name for name in names if name in shown]
        parts.append(as_aligned(names, ([shown[name][row] for name in names] for row in top)))
    if len(result.samples) > SHOWN_ROWS:
        parts.append(f"These are the {SHOWN_ROWS} smallest p-values; --format csv gives all.")
    more = {}
    if flags["groups"]:
        from raostat.cli.groups import details

        more = details(result, flags["alpha"])
    if hasattr(result, "differing"):
        pairs = [pair._asdict() for pair in result.shown_pairs(aim[0])]
        more = {"pairwise": pairs, "differing": result.differing(aim[0]) if pairs else None}
    emit_columns(
        flags,
        columns,
        table="\n\n".join(parts),
        verdict=verdict(result, *aim),
        hypothesis=result.hypothesis,
        alternatives=result.model.description,
        statistic=result.statistic_name,
        method=result.method,
        alpha=aim[0],
        adjust=aim[1],
        seed=result.seed,
        notes=notes,
        version=rs.__version__,
        **more,
    )
    return rejections(result, *aim)


def _report(result: Any, given: dict[str, Any], flags: Flags, notes: tuple[str, ...]) -> None:
    from raostat.cli.running import settings
    from raostat.display.groups import GroupReport
    from raostat.display.report import Report

    aim, repeat = (
        (flags["alpha"], flags["adjust"]),
        {"Command": repeated(flags | {"seed": result.seed})},
    )
    page = GroupReport if flags["groups"] else Report
    against: Flags = {
        name: given[name] for name in ("versus", "controls", "units") if name in given
    }
    against["statistic"] = settings(flags)["statistic"]
    write(
        flags["report"],
        page(result, given["samples"], given.get("null"), *aim, notes, repeat, against).html(),
    )
    say(f"Wrote {flags['report']}.")
