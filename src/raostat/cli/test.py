"""``raostat test``."""

import sys
from dataclasses import replace
from typing import Any

import raostat as rs
from raostat.cli.flags import Flags, at_most_one
from raostat.cli.groups import read_study
from raostat.cli.inputs import Inputs, read_inputs, read_with_units
from raostat.cli.output import SHOWN_ROWS, emit_columns, note, say, write_report
from raostat.cli.running import settings, workers
from raostat.data.tables import Table
from raostat.display.tables import Columns, as_aligned
from raostat.display.verdict import rejections, shown_columns, verdict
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


def run(flags: Flags) -> None:
    """Ask the question that the flags put, and show the answer."""
    question, chosen = _question(flags), settings(flags)
    inputs, keywords = _read(flags, question)
    data = [inputs.given[role] for role in ("samples", question) if role in inputs.given]
    if flags["independent"]:
        data = [replace(d, overdispersed=False) if isinstance(d, Table) else d for d in data]
    with workers(flags):
        result = getattr(rs, TESTS[question])(*data, **keywords, within=inputs.model, **chosen)
        note(*result.notes)
        say(f"Seed: {result.seed}")
        _show(result, columns := result.columns(), flags, question)
        if flags["report"]:
            test = {"statistic": chosen["statistic"], **inputs.given, **keywords}
            write_report(
                flags | {"seed": result.seed}, _page(result, columns, flags, question, test)
            )
    if flags["fail_on_reject"] and rejections(result, flags["alpha"], flags["adjust"]):
        sys.exit(1)


def _question(flags: Flags) -> str:
    question = at_most_one(flags | {"rows": None}, *TESTS) or "rows"
    for flag, questions in ONLY_FOR.items():
        if flags[flag] and question not in questions and (flag, question) != ("strata", "rows"):
            raise InputError(f"--{flag.replace('_', '-')} goes with --{' or --'.join(questions)}.")
    if flags["metadata_where"] and not flags["metadata"]:
        raise InputError("--metadata-where goes with --metadata.")
    return question


def _read(flags: Flags, question: str) -> tuple[Inputs, dict[str, Any]]:
    """The inputs, and the keywords that this question's test alone takes."""
    if question == "groups":
        return read_study(flags)
    if question == "controls":
        inputs, units = read_with_units(flags, "samples", "controls")
        return inputs, {"units": units}
    if question != "rows":
        sided = {"alternative": flags["alternative"]} if flags["alternative"] else {}
        return read_inputs(flags, "samples", question), sided
    if not flags["strata"]:
        return read_inputs(flags, "samples"), {}
    if not flags["rows"]:
        raise InputError("With --strata, name the column of the groups too: --rows COLUMN.")
    return read_study(
        flags | {"groups": flags["rows"], "rows": f"{flags['rows']},{flags['strata']}"}
    )


def _show(result: Any, columns: Columns, flags: Flags, question: str) -> None:
    alpha, adjust = flags["alpha"], flags["adjust"]
    about = _findings(result, question, alpha, adjust)
    summary = as_text(line for line in result.lines(alpha, adjust) if line[0] != "Note")
    parts = [printable(about["verdict"]), summary]
    if len(result.samples) > 1:
        shown = shown_columns(result, columns, alpha, SHOWN_ROWS)
        names = ["sample", "n", "statistic", "pvalue", f"pvalue_{adjust}"]
        names += [name for name in shown if name.endswith("_shift")]
        names += ["effect_size", *["evidence"] * ("off" in columns["evidence"])]
        names.append("departure" if "departure" in shown else "drivers")
        parts.append(as_aligned({name: shown[name] for name in names if name in shown}))
    if len(result.samples) > SHOWN_ROWS:
        parts.append(f"These are the {SHOWN_ROWS} smallest p-values; --format csv gives all.")
    emit_columns(
        flags,
        columns,
        table="\n\n".join(parts),
        hypothesis=result.hypothesis,
        alternatives=result.model.description,
        statistic=result.statistic_name,
        method=result.method,
        alpha=alpha,
        adjust=adjust,
        seed=result.seed,
        **about,
    )


def _findings(result: Any, question: str, alpha: float, adjust: str) -> dict[str, Any]:
    """The verdict, and for JSON what does not fit in the one row of a comparison of groups."""
    if question != "groups":
        found: dict[str, Any] = {"verdict": verdict(result, alpha, adjust)}
        if question == "rows":
            found["pairwise"] = [pair._asdict() for pair in result.shown_pairs(alpha)]
            found["differing"] = result.differing(alpha) if found["pairwise"] else None
        return found
    from raostat.procedures.groups.summary import group_verdict, shown_pairs

    return {
        "verdict": group_verdict(result, alpha),
        "groups": [
            {"group": name, "rows": size, "spread": result.spreads[name]}
            for name, size in result.groups.items()
        ],
        "differs_in": result.differs_in(alpha),
        "pairwise": [pair._asdict() for pair in shown_pairs(result)],
        "drivers": [driver._asdict() for driver in result.drivers_at(alpha)],
    }


def _page(result: Any, columns: Columns, flags: Flags, question: str, test: Flags) -> Any:
    """``test`` has the inputs and keywords of the test that was run."""
    from raostat.display import pages

    alpha, units = flags["alpha"], test.get("units")
    if question == "groups":
        return pages.group_page(result, alpha)
    same = {name: test.get(name) for name in ("null", "versus", "controls", "statistic")}
    same["units"] = units and (units[2], units[1])  # the reference's, then the controls'
    page = pages.result_page(result, columns, alpha, flags["adjust"])
    if question == "rows":
        page.tables.update(pages.pair_table(result.shown_pairs(alpha)))
    if flags["reference"] or flags["manifold"]:
        return pages.with_reference(page, result, test["samples"], alpha, same)
    return page
