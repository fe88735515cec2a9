from __future__ import annotations

import json

import click

from compatkit.cli import options, output, selectors
from compatkit.matrix.catalog import Catalog
from compatkit.matrix.evidence import LEVELS, Level, rank
from compatkit.matrix.platforms import Platform
from compatkit.matrix.request import Request
from compatkit.verify.jobs import github_matrix
from compatkit.verify.selection import require_some, select_stacks, summarise


@click.command("ci")
@options.stack_names
@selectors.selectors
@click.option(
    "--evidence",
    type=click.Choice(LEVELS),
    default="resolved",
    metavar="LEVEL",
    help=f"Only stacks that got at least this far: {', '.join(LEVELS)}.",
)
@options.matrices
@options.as_json
def command(
    names: tuple[str, ...],
    request: Request,
    platform: Platform | None,
    evidence: Level,
    catalog: Catalog,
    as_json: bool,
) -> None:
    """Print a GitHub Actions matrix, on one line. The platform is linux-x86_64 unless given.

    \b
    Example:
      echo "matrix=$(compatkit matrix ci --ray '>=1')" >> "$GITHUB_OUTPUT"
    """
    platform = platform or "linux-x86_64"
    stacks = [
        stack
        for stack in select_stacks(names, request, platform, catalog)
        if (level := summarise(stack, platform).evidence) and rank(level) >= rank(evidence)
    ]
    output.say(json.dumps(github_matrix(require_some(stacks, platform), platform)))
