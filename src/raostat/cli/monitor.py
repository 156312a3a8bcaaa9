"""``raostat monitor`` and ``raostat changes``."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from hashlib import blake2b
from typing import Any

import click
from click import option

import raostat as rs
from raostat.cli import options
from raostat.cli.output import (
    SHOWN_ROWS,
    Flags,
    check_targets,
    emit_columns,
    repeated,
    rows_of,
    say,
    write,
)
from raostat.display.tables import as_aligned
from raostat.runtime.errors import InputError, OutputError, listed
from raostat.runtime.lines import as_text, printable

COINCIDENCE = 1e-5  # two batches that are less likely than this to agree are one, given twice
BASELINE = ("null", "controls", "reference", "manifold", "model", "profiles", "run_length", "alpha")
report = option("--report", metavar="FILE.html", help="Also write a page with a plot over time.")
seed = option("--seed", type=int, help="Repeats a run. One is always reported.")


@click.command(short_help="Watch a stream of batches, and raise an alarm when it changes.")
@click.argument("samples", metavar="NEW")
@option("--state", metavar="FILE", help="Go on from this file if it exists, and save to it.")
@option("--null", metavar="FILE|VALUES", help="The baseline, if it is known exactly.")
@option("--controls", metavar="FILE", help="Or past batches, in time order.")
@option("--strata", metavar="COLUMN", help="Compare each batch with its like, such as its weekday.")
@option("--run-length", type=float, metavar="N", help="Batches between false alarms. [1000]")
@option("--alpha", type=options.PROBABILITY, metavar="LEVEL", help="Or the chance of ever one.")
@options.together(seed, options.models, options.output, report, options.tables)
@options.together(options.filters("samples", "controls", "reference"), options.recipe)
def monitor(**flags: Any) -> None:
    """Take in the batches of NEW, one to a row in time order. Exit with status 1 on an alarm.

    A batch that the state has counted is skipped, and runs on one state take turns.

    \b
    Examples:
      raostat monitor monday.csv --controls past.csv --state watch.npz
      raostat monitor tuesday.csv --state watch.npz --report watch.html
    """
    import numpy as np

    check_targets(flags)
    with _locked(flags["state"]):
        watch, samples, strata, notes = _prepared(flags)
        if isinstance(samples, rs.Records):
            samples = watch.space.samples(samples, "the batch")
        samples, strata, entries, alarm = _unseen(watch.ledger, samples, strata, flags)
        if len(entries):
            status = watch.update(samples, strata)
            alarm = entries[-1, 2] = bool(np.any(status.alarm))
            watch.ledger = np.vstack([watch.ledger, entries])
            # Shown first, so that a run killed in between repeats its alarm and does not lose it.
            _show(status, flags, notes, threshold=watch.threshold, alarm=alarm)
            if flags["state"]:
                watch.save(flags["state"])
        else:
            said = "No new batch." + " The run that counted the last one raised an alarm." * alarm
            emit_columns(flags, {"batch": []}, said, verdict=said, alarm=alarm)
    if alarm:
        sys.exit(1)


@click.command(short_help="Date the changes in a finished series.")
@click.argument("samples", metavar="SERIES")
@option("--alpha", type=options.PROBABILITY, default=0.05, metavar="LEVEL", help="[default: 0.05]")
@options.together(seed, options.output, report, options.tables)
def changes(**flags: Any) -> None:
    """Find where SERIES changes. It has one batch to a row, in time order.

    \b
    Examples:
      raostat changes censuses.csv --report changes.html
      raostat changes sales.csv --rows week --category product --count sold
    """
    from raostat.cli.inputs import read_inputs

    check_targets(flags)
    inputs = read_inputs(flags, "samples")
    found = rs.change_points(inputs.given["samples"], alpha=flags["alpha"], rng=flags["seed"])
    _show(found, flags | {"seed": found.seed}, inputs.notes, alpha=found.alpha, seed=found.seed)


@contextmanager
def _locked(state: str | None) -> Iterator[None]:
    """The system holds the lock, and frees it when its process ends in any way."""
    from filelock import FileLock

    if state is None:
        yield
        return
    if (
        not os.path.isdir(os.path.dirname(state) or ".")
        or (os.path.exists(state) and not os.path.isfile(state))
        or state == "-"
    ):
        raise InputError(
            f"Cannot keep the state in {state}: it must be a file in a folder that exists."
        )
    try:
        held = FileLock(f"{os.path.realpath(state)}.lock").acquire()
    except OSError as error:
        raise OutputError(f"Cannot lock {state}: {error.strerror}.") from None
    with held:
        yield


def _prepared(flags: Flags) -> tuple[Any, Any, Any, tuple[str, ...]]:
    """The monitor, the new batches, their strata, and the notes from reading."""
    from raostat.cli.inputs import at_most_one

    if flags["state"] and os.path.exists(flags["state"]):
        watch = rs.load_monitor(flags["state"])
        if unused := [name.replace("_", "-") for name in BASELINE if flags[name] is not None]:
            say(f"{flags['state']} keeps its own settings, so --{', --'.join(unused)} went unused.")
        own = flags | dict.fromkeys(BASELINE) | {"dim": None, "space": watch.space}
        inputs, strata = _read(own, "samples")
        return watch, inputs.given["samples"], strata.get("samples"), (*watch.notes, *inputs.notes)
    baseline = at_most_one(flags, "null", "controls")
    if baseline is None:
        missing = f"There is no {flags['state']} yet. " * bool(flags["state"])
        raise InputError(f"{missing}Say what to compare with: --null or --controls.")
    if flags["strata"] and baseline == "null":
        raise InputError("--strata goes with --controls.")
    inputs, strata = _read(flags, "samples", baseline)
    chosen = {name: flags[name] for name in ("run_length", "alpha")}
    chosen |= {baseline: inputs.given[baseline], "strata": strata.get("controls")}
    watch = rs.Monitor(**chosen, within=inputs.model, rng=flags["seed"])
    return watch, inputs.given["samples"], strata.get("samples"), inputs.notes


def _read(flags: Flags, *roles: str) -> tuple[Any, dict[str, Any]]:
    """The inputs, and each role's strata."""
    from raostat.cli.groups import from_metadata
    from raostat.cli.inputs import read_inputs

    if not (name := flags["strata"]):
        return read_inputs(flags, *roles), {}
    if not (flags["value"] or flags["records"] or getattr(flags.get("space"), "records", False)):
        inputs = read_inputs(flags | {f"{role}_labels": [name] for role in roles}, *roles)
        return inputs, {role: inputs.given[role].labels[name] for role in roles}
    inputs, strata = (
        read_inputs(flags | {"drop": ",".join(filter(None, [flags["drop"], name]))}, *roles),
        {},
    )
    for role in roles:
        own = {"samples": flags[role], "samples_where": flags[f"{role}_where"]}
        own |= {"metadata": None, "metadata_where": ()}
        strata[role] = from_metadata(flags | own, inputs.given[role], [name])[1][name]
    return inputs, strata


def _unseen(ledger: Any, samples: Any, strata: Any, flags: Flags) -> tuple[Any, Any, Any, bool]:
    """The batches that are new, their strata and entries, and whether the last had an alarm.

    An entry is a digest of a batch's name, one of its contents, and whether its run alarmed. A
    batch with no name is known by its file's contents up to it, and by the file too if
    another could begin alike by chance.
    """
    import numpy as np

    from raostat.data.labels import Numbered

    known = {name: (content, alarm) for name, content, alarm in ledger.tolist()}
    names = None if isinstance(samples.rows, Numbered) else samples.rows
    entries, kept, name = [], [], 0
    if not names and _could_recur(samples):
        name = _digest(
            os.path.relpath(flags["samples"], os.path.dirname(flags["state"] or "") or ".")
        )
    for row in range(len(samples)):
        content = _digest(_contents(samples, row))
        name = _digest(names[row] if names else f"{name} {content}")
        if name not in known:
            known[name] = content, 0
            entries.append((name, content, 0))
            kept.append(row)
        elif known[name][0] != content:
            raise InputError(
                f"The batch {listed([names[row]])} was counted before, with other values. "  # type: ignore[index]
                "Give each batch a name of its own, such as its date."
            )
    if skipped := len(samples) - len(kept):
        advice = "" if names else " If they are new and only agree by chance, name the rows."
        say(f"Skipped {skipped:,} of {len(samples):,} batches, which were counted before.{advice}")
        samples = samples.take(np.array(kept)) if kept else None
        strata = strata and {column: values[kept] for column, values in strata.items()}
    return samples, strata, np.array(entries, np.int64), bool(known[name][1])


def _could_recur(samples: Any) -> bool:
    """Whether the first batch's own shares would give it again, by Stirling's formula."""
    import numpy as np

    if isinstance(samples, rs.Measurements):
        counts = np.unique(samples.samples[0], return_counts=True, axis=0)[1]
    else:
        counts = np.abs(samples.batch([0])[0])
    terms = 2 * np.pi * counts[counts > 0]
    return bool(np.log(terms).sum() - np.log1p(terms.sum()) < -2 * np.log(COINCIDENCE))


def _contents(samples: Any, row: int) -> str:
    """The same whatever the order of the values, or of the categories that a file lists."""
    if isinstance(samples, rs.Measurements):
        return repr(sorted(samples.samples[row].tolist()))
    pairs = zip(
        samples.columns or range(samples.width), samples.batch([row])[0].tolist(), strict=True
    )
    return repr(sorted((label, f"{value:.9g}") for label, value in pairs if value))


def _digest(text: str) -> int:
    return int.from_bytes(blake2b(text.encode(errors="replace"), digest_size=7).digest())


def _show(result: Any, flags: Flags, notes: tuple[str, ...], **about: Any) -> None:
    say(*(note for note in result.notes if note not in notes))
    columns, notes = result.columns(), tuple(dict.fromkeys((*notes, *result.notes)))
    parts, rows = [printable(result.verdict()), as_text(result.lines())], list(rows_of(columns))
    if "alarm" in columns and len(rows) > SHOWN_ROWS:
        rows = [row for row, alarm in zip(rows, columns["alarm"], strict=True) if alarm]
        rows = rows[:SHOWN_ROWS]
        parts.append(f"Up to {SHOWN_ROWS} alarms follow; --format csv gives every batch.")
    parts = [*parts, as_aligned(list(columns), rows)] if rows else parts[:2]
    about |= {"verdict": result.verdict(), "notes": notes, "version": rs.__version__}
    emit_columns(flags, columns, "\n\n".join(parts), **about)
    if flags["report"]:
        from raostat.display.timelines import timeline_page

        write(flags["report"], timeline_page(result, notes, {"Command": repeated(flags)}))
        say(f"Wrote {flags['report']}.")
