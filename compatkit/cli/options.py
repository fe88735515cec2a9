"""Options that mean the same on every command."""

from __future__ import annotations

from pathlib import Path

import click

from compatkit.matrix.catalog import Catalog

as_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
offline = click.option("--offline", is_flag=True, envvar="COMPATKIT_OFFLINE", help="Use only what is cached.")
matrices = click.option(
    "--matrices",
    "catalog",
    multiple=True,
    type=click.Path(path_type=Path),
    metavar="DIR",
    envvar="COMPATKIT_MATRICES",
    callback=lambda _context, _option, folders: Catalog(folders),
    help="Add your own stacks and rules.",
)
environment = click.option(
    "--env", "env", type=click.Path(path_type=Path), metavar="DIR", help="The environment's folder [default: .venv]."
)
timeout = click.option(
    "--timeout", type=click.FloatRange(0, min_open=True), metavar="SECONDS", help="A run's time limit [default: 600]."
)
official_only = click.option("--official-only", is_flag=True, help="Refuse a CARLA client that a third party built.")
carla_root = click.option(
    "--carla-root",
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="Your CARLA install [default: $CARLA_ROOT].",
)
