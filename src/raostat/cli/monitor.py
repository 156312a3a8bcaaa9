"""``raostat monitor``."""

import os
import sys
from contextlib import AbstractContextManager, nullcontext
from hashlib import blake2b
from itertools import compress
from typing import Any

import numpy as np

import raostat as rs
from raostat.cli.flags import Flags, at_most_one
from raostat.cli.inputs import Inputs, read_inputs
from raostat.cli.output import SHOWN_ROWS, emit_columns, note, noted, say, write_report
from raostat.data.labels import Numbered
from raostat.display.tables import as_aligned
from raostat.runtime.errors import InputError, OutputError, listed
from raostat.runtime.lines import as_text, printable

CHANCE_OF_REPEAT = 1e-5  # two batches that are less likely than this to agree are one, given twice
BASELINE = ("null", "controls", "reference", "manifold", "model", "profiles", "run_length", "alpha")


def run(flags: Flags) -> None:
    """Update the monitor with the batches that it has not seen."""
    with _locked(flags["state"]):
        watch, inputs = _prepared(flags)
        samples, strata = inputs.given["samples"], inputs.labels_of("samples", flags["strata"])
        if isinstance(samples, rs.Records):
            samples = watch.space.samples(samples, "the batch")
        samples, strata, entries, alarm = _unseen(watch.ledger, samples, strata, flags)
        if len(entries):
            status = watch.update(samples, strata)
            alarm = entries[-1, 2] = bool(np.any(status.alarm))
            watch.ledger = np.vstack([watch.ledger, entries])
            # Shown first, so that a run killed in between repeats its alarm and does not lose it.
            show_timeline(status, flags, threshold=watch.threshold, alarm=alarm)
            if flags["state"]:
                watch.save(flags["state"])
        else:
            said = "No new batch." + " The run that counted the last one raised an alarm." * alarm
            emit_columns(flags, {"batch": []}, said, verdict=said, alarm=alarm)
    if alarm:
        sys.exit(1)


def _locked(state: str | None) -> AbstractContextManager[Any]:
    """The system holds the lock, and frees it when its process ends in any way."""
    if state is None:
        return nullcontext()
    no_file = state == "-" or (os.path.exists(state) and not os.path.isfile(state))
    if no_file or not os.path.isdir(os.path.dirname(state) or "."):
        raise InputError(
            f"Cannot keep the state in {state}: it must be a file in a folder that exists."
        )
    from filelock import FileLock

    try:
        return FileLock(f"{os.path.realpath(state)}.lock").acquire()
    except OSError as error:
        raise OutputError(f"Cannot lock {state}: {error.strerror}.") from None


def _prepared(flags: Flags) -> tuple[Any, Inputs]:
    """The monitor, saved or new, and the inputs."""
    column = flags["strata"]
    labels = {"samples": [column], "controls": [column]} if column else None
    if flags["state"] and os.path.exists(flags["state"]):
        watch = rs.load_monitor(flags["state"])
        noted().extend(watch.notes)  # the first run said them
        if unused := [name.replace("_", "-") for name in BASELINE if flags[name] is not None]:
            say(f"{flags['state']} keeps its own settings, so --{', --'.join(unused)} went unused.")
        own = flags | dict.fromkeys((*BASELINE, "dim"))
        return watch, read_inputs(own, "samples", labels=labels, space=watch.space)
    baseline = at_most_one(flags, "null", "controls")
    if baseline is None:
        missing = f"There is no {flags['state']} yet. " * bool(flags["state"])
        raise InputError(f"{missing}Say what to compare with: --null or --controls.")
    if flags["strata"] and baseline == "null":
        raise InputError("--strata goes with --controls.")
    inputs = read_inputs(flags, "samples", baseline, labels=labels)
    chosen = {name: flags[name] for name in ("run_length", "alpha")}
    chosen |= {baseline: inputs.given[baseline], "strata": inputs.labels_of("controls", column)}
    return rs.Monitor(**chosen, within=inputs.model, rng=flags["seed"]), inputs


def _unseen(ledger: Any, samples: Any, strata: Any, flags: Flags) -> tuple[Any, Any, Any, bool]:
    """The batches that are new, their strata and entries, and whether the last had an alarm.

    An entry is a digest of a batch's name, one of its contents, and whether its run alarmed. A
    batch with no name is known by its file's contents up to it, and by the file too if
    another could begin alike by chance.
    """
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
    if isinstance(samples, rs.Measurements):
        counts = np.unique(samples.samples[0], return_counts=True, axis=0)[1]
    else:
        counts = np.abs(samples.batch([0])[0])
    terms = 2 * np.pi * counts[counts > 0]
    return bool(np.log(terms).sum() - np.log1p(terms.sum()) < -2 * np.log(CHANCE_OF_REPEAT))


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


def show_timeline(result: Any, flags: Flags, **about: Any) -> None:
    """A monitor's status, or the changes in a series."""
    note(*result.notes)
    shown = columns = result.columns()
    parts, alarms = [printable(result.verdict()), as_text(result.lines())], columns.get("alarm", ())
    if len(alarms) > SHOWN_ROWS:
        shown = {name: list(compress(own, alarms))[:SHOWN_ROWS] for name, own in columns.items()}
        parts += [f"Up to {SHOWN_ROWS} alarms follow; --format csv gives every batch."] * any(
            alarms
        )
    if any(shown.values()):
        parts.append(as_aligned(shown))
    emit_columns(flags, columns, "\n\n".join(parts), verdict=result.verdict(), **about)
    if flags["report"]:
        from raostat.display.pages import timeline_page

        write_report(flags, timeline_page(result))
