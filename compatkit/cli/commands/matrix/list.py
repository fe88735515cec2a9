from __future__ import annotations

import click

from compatkit.cli import options, output, selectors
from compatkit.matrix.catalog import Catalog
from compatkit.matrix.platforms import Platform, host_platform
from compatkit.matrix.request import Request
from compatkit.verify.selection import select_stacks, summarise


@click.command("list")
@options.stack_names
@selectors.selectors
@options.matrices
@options.as_json
def command(
    names: tuple[str, ...], request: Request, platform: Platform | None, catalog: Catalog, as_json: bool
) -> None:
    """List the stacks and their evidence.

    \b
    Example:
      compatkit matrix list 'carla-*' --platform windows-x86_64
    """
    platform = platform or host_platform()
    stacks = [summarise(stack, platform) for stack in select_stacks(names, request, platform, catalog)]
    if as_json:
        output.print_json({"platform": platform, "stacks": stacks})
    elif stacks:
        rows = [
            (each.name, each.python, (each.evidence or "no lock") + " (failed)" * (each.passed is False), each.summary)
            for each in stacks
        ]
        output.table(rows, ("Stack", "Python", "Evidence", "About"))
        output.next_step("compatkit matrix show STACK, or compatkit resolve --stack STACK")
    else:
        output.paragraph(f"No stack for {platform} matches. `compatkit resolve` can still solve for these versions.")
