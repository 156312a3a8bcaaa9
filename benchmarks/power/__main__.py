"""Measure power beside the tests a user would otherwise run: ``python -m benchmarks.power``."""

import argparse
from collections.abc import Iterator
from typing import Any

from benchmarks.power import (
    classifier,
    continuous,
    controls,
    groups,
    known,
    measure,
    monitoring,
    order,
    robustness,
)
from benchmarks.power.scenarios import SCENARIOS


def one_sample() -> Iterator[dict[str, Any]]:
    return ({"Family": case.name, **measure.one_sample(case)} for case in SCENARIOS)


def two_sample() -> Iterator[dict[str, Any]]:
    return ({"Family": case.name, **measure.two_sample(case)} for case in SCENARIOS)


PARTS = {
    "one-sample": one_sample,
    "two-sample": two_sample,
    "controls": robustness.controls,
    "totals": controls.unequal_totals,
    "replicates": controls.dependent_rows,
    "screens": controls.screens,
    "useless": robustness.useless_tables,
    "large-tables": robustness.large_tables,
    "continuous": continuous.rows,
    "known": known.rows,
    "groups": groups.rows,
    "order": order.rows,
    "monitor": monitoring.false_alarms,
    "changes": monitoring.changes,
    "classifier": classifier.rows,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of: {', '.join(PARTS)}")
    for part in parser.parse_args().parts or PARTS:
        print(f"\n### {part}\n")
        for index, row in enumerate(PARTS[part]()):
            if not index:
                print(f"| {' | '.join(row)} |\n|---|{'--:|' * (len(row) - 1)}")
            cells = (
                f"{v:.3f}".replace("nan", "") if isinstance(v, float) else str(v)
                for v in row.values()
            )
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
