"""Time every feature beside its peer: ``python -m benchmarks [PART ...]``."""

import argparse
import importlib
import os
import pkgutil
import platform
import sys

from benchmarks import speed
from benchmarks.harness import Comparison


def duration(seconds: float | None) -> str:
    if seconds is None:
        return ""
    return f"{seconds:.3g} s" if seconds >= 1 else f"{seconds * 1e3:.3g} ms"


def line(row: Comparison) -> str:
    ratio = row.peer_seconds / row.seconds if row.peer_seconds else None
    remarks = [row.remark] if row.remark else []
    if ratio and row.target and ratio < row.target:
        remarks.append("**missed**")
    if row.agrees is False:
        remarks.append("**answers differ**")
    cells = [
        row.work,
        duration(row.seconds),
        row.peer,
        duration(row.peer_seconds),
        "" if ratio is None else f"{ratio:,.0f}" if ratio >= 20 else f"{ratio:.2f}",
        f"{row.target:.3g}" if ratio and row.target else "",
        "; ".join(remarks),
    ]
    return f"| {' | '.join(cells)} |"


def main() -> int:
    parts = [module.name for module in pkgutil.iter_modules(speed.__path__)] + ["corners"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of: {', '.join(parts)}")
    parser.add_argument(
        "--only",
        default="",
        metavar="PART:CALL",
        help="of the corners: plots, families:Gamma, :power",
    )
    arguments = parser.parse_args()
    print(f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}")
    differing = 0
    for part in arguments.parts or parts:
        if part == "corners":
            importlib.import_module("benchmarks.corners").report(arguments.only)
            continue
        print(f"\n### {part.replace('_', ' ').capitalize()}\n")
        print("| Work | raostat | Peer | Peer's time | Ratio | Target | Remark |")
        print("|---|--:|---|--:|--:|--:|---|")
        for row in importlib.import_module(f"benchmarks.speed.{part}").comparisons():
            print(line(row), flush=True)
            differing += row.agrees is False
    return 1 if differing else 0


if __name__ == "__main__":
    sys.exit(main())
