"""The group of subcommands, and how failures reach the user."""

import logging
import re
from typing import Any

import click

from raostat import __version__
from raostat.cli.classify import classify
from raostat.cli.distance import distance
from raostat.cli.learn import learn
from raostat.cli.output import say
from raostat.cli.power import power
from raostat.cli.test import test
from raostat.runtime.errors import ConvergenceError, InputError

BAD_INPUT, NOT_CONVERGED, INTERRUPTED = 2, 3, 130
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
}


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage())


class _App(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        logger, notices = logging.getLogger("raostat"), _Notices()
        logger.setLevel(logging.INFO)
        logger.addHandler(notices)
        try:
            return super().invoke(ctx)
        except InputError as error:
            status, message = BAD_INPUT, str(error)
        except MemoryError:
            status, message = BAD_INPUT, "There is not enough memory for this input."
        except ConvergenceError as error:
            status, message = NOT_CONVERGED, str(error)
        except KeyboardInterrupt:
            status, message = INTERRUPTED, "Interrupted."
        finally:
            logger.removeHandler(notices)
        for library, command in WORDING.items():
            message = re.sub(library, command, message)
        say(f"Error: {message}")
        ctx.exit(status)


@click.group(
    cls=_App,
    commands=[test, learn, power, distance, classify],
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
