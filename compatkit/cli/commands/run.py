from __future__ import annotations

import os
import tempfile
from pathlib import Path

import click

from compatkit.cli import options, output
from compatkit.cli.findings import print_findings
from compatkit.environment.activation import fired_shims
from compatkit.environment.execute import execute
from compatkit.environment.sync import SyncOptions, sync_project
from compatkit.matrix.catalog import Catalog
from compatkit.matrix.manifest import require_project
from compatkit.smoke.causes import explain_failure

# The user or a scheduler ended the command; there is nothing to explain.
_INTERRUPTS = (129, 130, 143)


@click.command("run", context_settings={"allow_interspersed_args": False})
@click.argument("words", metavar="-- COMMAND...", nargs=-1, required=True)
@options.environment
@options.carla_root
@options.official_only
@options.matrices
@options.offline
def command(
    words: tuple[str, ...],
    env: Path | None,
    carla_root: Path | None,
    official_only: bool,
    catalog: Catalog,
    offline: bool,
) -> int:
    """Run a command in the environment, syncing first if needed.

    \b
    Example:
      compatkit run -- python train.py
    """
    choices = SyncOptions(carla_root, official_only, offline=offline)
    lock, environment = sync_project(require_project(Path.cwd()), env, catalog, choices)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as records:
        variables = environment.variables(os.environ) | {"COMPATKIT_FIRED": records}
        status, errors = execute(words, variables | ({"CARLA_ROOT": str(carla_root.absolute())} if carla_root else {}))
        if fired := fired_shims(Path(records)):
            output.say(f"Shims that fired: {', '.join(fired)}", err=True, dim=True)
    if status and status not in _INTERRUPTS:
        causes = [
            each for each in explain_failure(errors, environment, lock, catalog, offline) if each.severity != "info"
        ]
        if causes:
            output.say(err=True)
            print_findings(causes, err=True)
    return status
