"""The command. Numerical libraries load only once a subcommand runs."""

from raostat.cli.app import main

__all__ = ["main"]
