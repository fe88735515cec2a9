"""The entry point: finds the command, and turns every known error into a message and a status."""

from __future__ import annotations

import os
import signal
import sys
from collections.abc import Sequence
from itertools import takewhile
from typing import NoReturn

import click

from compatkit import __version__
from compatkit.cli import output
from compatkit.cli.group import PackageGroup
from compatkit.core.errors import CompatkitError, InputError, from_os_error

INTERRUPTED = 130


@click.group(
    cls=PackageGroup, package="compatkit.cli.commands", context_settings={"help_option_names": ["-h", "--help"]}
)
@click.version_option(__version__, prog_name="compatkit")
def compatkit() -> None:
    """Find, install and prove the versions that make RL code run.

    \b
    Example:
      compatkit resolve --carla 0.9.11
      compatkit smoke
    """


def invoke(arguments: Sequence[str]) -> int:
    """Run one command line and give its exit status."""
    try:
        with output.showing_progress():
            status = compatkit.main(list(arguments), "compatkit", standalone_mode=False)
        return status if isinstance(status, int) else 0
    except (click.Abort, KeyboardInterrupt):
        click.echo("Interrupted.", err=True)
        return INTERRUPTED
    except click.exceptions.NoArgsIsHelpError as usage:
        usage.show()
        return usage.exit_code
    except click.UsageError as usage:
        command = usage.ctx.command_path if usage.ctx else "compatkit"
        error: CompatkitError = InputError("usage", usage.format_message(), f"See `{command} --help`.")
    except CompatkitError as known:
        error = known
    except OSError as refused:
        error = from_os_error(refused)
    output.print_error(error, as_json="--json" in takewhile(lambda word: word != "--", arguments))
    return error.exit_status


def main() -> NoReturn:
    # A cancelled CI job or a closed terminal gets the same clean-up as Ctrl-C.
    for name in ("SIGTERM", "SIGHUP") if os.name == "posix" else ("SIGTERM",):
        if signal.getsignal(getattr(signal, name)) is not signal.SIG_IGN:
            signal.signal(getattr(signal, name), signal.default_int_handler)
    sys.exit(invoke(sys.argv[1:]))
