"""The group of subcommands, and how failures reach the user."""

import re
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import click

from raostat import __version__
from raostat.cli.commands import changes, classify, distance, estimate, learn, monitor, power, test
from raostat.cli.output import say
from raostat.runtime.errors import ClusterError, ConvergenceError, InputError, OutputError

# Status 1 means that a sample was rejected, so no failure may end with it.
BAD_INPUT, NOT_CONVERGED, NOT_WRITTEN, NO_WORKERS, UNEXPECTED, INTERRUPTED = 2, 3, 4, 5, 70, 130
# The library's names for things, in the command's terms.
WORDING = {
    r"`([a-z]+)`": r"--\1",
    r"\w+_test \((--\w+)\)": r"\1",
    "two_sample_test": "--versus",
    "control_test": "--controls",
    r"within=learn_manifold\(reference\)": "--reference",
    "within=": "the model",
    r"MonteCarlo\(\)": "--method monte-carlo",
    r"Exact\(\)": "--method exact",
    r"Asymptotic\(\)": "--method asymptotic",
}


def _failure(error: BaseException) -> tuple[int, str]:
    """The exit status, and one line."""
    match error:
        case OutputError():
            return NOT_WRITTEN, str(error)
        case InputError() | ConvergenceError():
            message = str(error)
            for library, command in WORDING.items():
                message = re.sub(library, command, message)
            return BAD_INPUT if isinstance(error, InputError) else NOT_CONVERGED, message
        case MemoryError():
            return BAD_INPUT, "There is not enough memory for this input."
        case ClusterError():
            return NO_WORKERS, str(error)
        case KeyboardInterrupt() | click.Abort():
            return INTERRUPTED, "Interrupted."
    place = traceback.extract_tb(error.__traceback__)[-1]
    where = f"{Path(place.filename).name}:{place.lineno}"
    return UNEXPECTED, f"Unexpected {type(error).__name__} at {where}: {error}"


@contextmanager
def _reported() -> Iterator[None]:
    """Failures, on standard error."""
    try:
        yield
    except (click.ClickException, click.exceptions.Exit):
        raise
    except (Exception, KeyboardInterrupt) as error:
        status, message = _failure(error)
        say(f"Error: {message}")
        try:
            print(end="", flush=True)
        except OSError:  # or Python would try again as it exits, and complain
            with suppress(OSError):
                sys.stdout.close()
        raise click.exceptions.Exit(status) from None


class _App(click.Group):
    def main(self, *args: Any, **options: Any) -> Any:
        # A pattern such as 'votes_*' names columns, not files.
        options.setdefault("windows_expand_args", False)
        return super().main(*args, **options)

    def make_context(self, *args: Any, **options: Any) -> click.Context:
        with _reported():
            return super().make_context(*args, **options)

    def invoke(self, ctx: click.Context) -> Any:
        with _reported():
            return super().invoke(ctx)


@click.group(
    cls=_App,
    commands=[test, estimate, learn, power, distance, classify, monitor, changes],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, prog_name="raostat")
def main() -> None:
    """Test small samples along the family of distributions that a reference table traces.

    \b
    Examples:
      raostat test sample.csv --null 9:3:3:1
      raostat test sample.csv --null baseline.csv --reference past.csv --report out.html
      raostat test batches.xlsx --controls good.xlsx --format csv
    """
