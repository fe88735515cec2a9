from __future__ import annotations

from pathlib import Path

import click

from compatkit.cli import options, output
from compatkit.core.files import write_text
from compatkit.matrix.catalog import Catalog
from compatkit.matrix.stacks import load_stacks
from compatkit.verify.grids import load_sweeps, read_sweep
from compatkit.verify.report import render_report


@click.command("report")
@click.option(
    "--output",
    "-o",
    "page",
    type=click.Path(path_type=Path, dir_okay=False),
    default="compatkit-report.html",
    show_default=True,
    help="The page to write.",
)
@click.option(
    "--sweep", "more", multiple=True, metavar="FILE", type=click.Path(path_type=Path), help="Add the grid in this file."
)
@options.matrices
@options.as_json
def command(page: Path, more: tuple[Path, ...], catalog: Catalog, as_json: bool) -> None:
    """Draw the stacks and the measured grids as one HTML page.

    \b
    Example:
      compatkit matrix report --sweep ray-numpy.sweep.json -o report.html
    """
    write_text(
        page, render_report(list(load_stacks(catalog).values()), [*load_sweeps(catalog), *map(read_sweep, more)])
    )
    if as_json:
        output.print_json({"path": page.absolute()})
    else:
        output.say(f"Wrote {page}.")
        output.next_advice("Open it in a browser.")
