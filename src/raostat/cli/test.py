"""``raostat test``."""

import shlex
import sys
from typing import Any

import click
from click import option

import raostat as rs
from raostat.cli import options
from raostat.cli.output import Flags, check_targets, emit_columns, say, write
from raostat.display.tables import as_aligned
from raostat.runtime.errors import InputError
from raostat.runtime.lines import as_text, printable

SHOWN_ROWS = 20


@click.command(short_help="Test samples against a null, another sample or controls.")
@click.argument("samples")
@option("--null", metavar="FILE|VALUES", help="Exactly this? 0.2,0.8 or 3:1 or uniform or a file.")
@option("--versus", metavar="FILE", help="The same distribution as this sample?")
@option("--controls", metavar="FILE", help="Like these rows, which vary among themselves?")
@options.models
@options.output
@option("--report", metavar="FILE.html", help="Also write a page to send to a colleague.")
@option("--adjust", type=click.Choice(["bh", "by", "holm"]), default="bh", help="For many samples.")
@option("--fail-on-reject", is_flag=True, help="Exit with status 1 if any sample is rejected.")
@options.inference
@options.tables
@options.filters("samples", "null", "versus", "controls", "reference")
@options.recipe
def test(**flags: Any) -> None:
    """Test each row of SAMPLES, a CSV, TSV, xlsx or Parquet file, or - for standard input.

    \b
    Examples:
      raostat test peas.csv --null 9:3:3:1
      raostat test sample.csv --null baseline.csv --reference past.csv --report out.html
      raostat test north.csv --versus south.csv
      raostat test hours.csv --controls hours.csv --rows day --category hour --count rides \\
          --samples-where holiday=1 --controls-where holiday=0
      raostat test heights.csv --value height --rows plot --null 'lognorm(0.5, scale=60)'
    """
    from raostat.cli.inputs import at_most_one, read_inputs
    from raostat.cli.running import settings, workers

    question = at_most_one(flags, "null", "versus", "controls")
    if question is None:
        raise InputError("Say what to compare with: --null, --versus or --controls.")
    check_targets(flags)
    chosen, inputs = settings(flags), read_inputs(flags, "samples", question)
    name = {"null": "one_sample_test", "versus": "two_sample_test", "controls": "control_test"}
    with workers(flags):
        pair = inputs.given["samples"], inputs.given[question]
        result = getattr(rs, name[question])(*pair, within=inputs.model, **chosen)
        say(*(note for note in result.notes if note not in inputs.notes), f"Seed: {result.seed}")
        notes = tuple(dict.fromkeys((*inputs.notes, *result.notes)))
        rejected = _show(result, flags, notes)
        if flags["report"]:
            _report(result, inputs.given, flags, notes)
    if flags["fail_on_reject"] and rejected:
        sys.exit(1)


def _show(result: Any, flags: Flags, notes: tuple[str, ...]) -> int:
    from raostat.display.verdict import rejections, verdict
    from raostat.procedures.summary import ranking, summary_lines

    aim, columns = (flags["alpha"], flags["adjust"]), result.columns()
    lines = as_text(line for line in summary_lines(result, *aim) if line[0] != "Note")
    parts = [printable(verdict(result, *aim)), lines]
    if len(result.samples) > 1:
        names = ["sample", "n", "statistic", "pvalue", f"pvalue_{aim[1]}", "effect_size", "drivers"]
        top = ranking(result)[:SHOWN_ROWS]
        parts.append(as_aligned(names, ([columns[name][row] for name in names] for row in top)))
    if len(result.samples) > SHOWN_ROWS:
        parts.append(f"These are the {SHOWN_ROWS} smallest p-values; --format csv gives all.")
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
    )
    return rejections(result, *aim)


def _report(result: Any, given: dict[str, Any], flags: Flags, notes: tuple[str, ...]) -> None:
    from raostat.display.report import Report

    words = ["raostat", "test", flags["samples"]]
    for flag in test.params[1:]:
        value = (flags | {"seed": result.seed})[flag.name or ""]
        if value is True or (value is False and flag.secondary_opts):
            words.append((flag.opts if value else flag.secondary_opts)[0])
        elif value is not None and value is not False and value != flag.default:
            for own in value if isinstance(value, tuple) else [value]:
                words += [flag.opts[0], str(own)]
    aim, repeat = (flags["alpha"], flags["adjust"]), {"Command": shlex.join(words)}
    write(
        flags["report"],
        Report(result, given["samples"], given.get("null"), *aim, notes, repeat).html(),
    )
    say(f"Wrote {flags['report']}.")
