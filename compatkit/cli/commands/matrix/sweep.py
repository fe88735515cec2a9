from __future__ import annotations

import shlex
from pathlib import Path

import click

from compatkit.cli import options, output, selectors
from compatkit.matrix.catalog import Catalog
from compatkit.matrix.platforms import Platform, require_host
from compatkit.matrix.request import Request
from compatkit.smoke.runner import RunOptions
from compatkit.verify.grids import Sweep
from compatkit.verify.sweep import MOST_CELLS, parse_axes, run_sweep


@click.command("sweep")
@click.argument("words", metavar="[-- COMMAND...]", nargs=-1)
@click.option(
    "--axis", "axes", multiple=True, required=True, metavar="NAME=V1,V2", help=f"Repeat it; {MOST_CELLS} cells at most."
)
@selectors.selectors
@click.option(
    "--output",
    "-o",
    "path",
    type=click.Path(path_type=Path, dir_okay=False),
    help="The grid to write [default: AXES.sweep.json]",
)
@click.option("--resume", is_flag=True, help="Keep the cells that the output already has.")
@options.timeout
@options.carla_root
@options.matrices
@options.as_json
def command(
    words: tuple[str, ...],
    axes: tuple[str, ...],
    request: Request,
    platform: Platform | None,
    path: Path | None,
    resume: bool,
    timeout: float | None,
    carla_root: Path | None,
    catalog: Catalog,
    as_json: bool,
) -> None:
    """Install and run every cell of a grid of versions.

    Each cell runs the nearest stack's example, or COMMAND. Failed cells are results, so the status is 0.

    \b
    Example:
      compatkit matrix sweep --axis ray=1.1,1.13 --axis numpy=1.23,1.24
    """
    sweep = Sweep(parse_axes(axes), require_host(platform), request, words)
    path = path or Path("-".join(axis.name for axis in sweep.axes) + ".sweep.json")
    cells = []
    for cell in run_sweep(sweep, path, timeout, catalog, RunOptions(carla_root, explain=False), resume=resume):
        cells.append(cell)
        if not as_json:
            outcome = f"{cell.evidence or 'no solution'}" + (f", failed: {cell.error}" if cell.error else "")
            output.paragraph(outcome, f"{' x '.join(cell.at)}: ", fg="green" if cell.passed else "red")
    if as_json:
        output.print_json({"path": path.absolute(), "axes": sweep.axes, "cells": cells})
    else:
        output.say(f"{sum(cell.passed for cell in cells)} of {len(cells)} cells pass. Wrote {path}.")
        output.next_step(f"compatkit matrix report --sweep {shlex.quote(str(path))}")
