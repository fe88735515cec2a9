from __future__ import annotations

import shlex
from pathlib import Path
from typing import Literal

import click

from compatkit.cli import options, output, selectors
from compatkit.cli.locks import describe_evidence, print_key_versions
from compatkit.matrix.catalog import Catalog
from compatkit.matrix.manifest import MANIFEST_NAME, lock_path
from compatkit.matrix.platforms import Platform, host_platform
from compatkit.matrix.request import Request
from compatkit.resolve.project import resolve_project
from compatkit.resolve.resolution import Options, Resolved


@click.command("resolve")
@click.argument("folder", metavar="[DIR]", type=click.Path(path_type=Path), default=".")
@selectors.policy
@selectors.selectors
@click.option("--fresh", is_flag=True, help=f"Replace the request in {MANIFEST_NAME} instead of adding to it.")
@click.option("--upgrade", is_flag=True, help="Do not keep the existing pins.")
@click.option("--upgrade-package", multiple=True, metavar="NAME", help="Take this package as new as the rules allow.")
@click.option(
    "--resolver", type=click.Choice(["uv", "pip-tools"]), default="uv", help="The solver, where one is needed."
)
@options.carla_root
@options.matrices
@options.offline
@options.as_json
def command(
    folder: Path,
    request: Request,
    platform: Platform | None,
    fresh: bool,
    upgrade: bool,
    upgrade_package: tuple[str, ...],
    resolver: Literal["uv", "pip-tools"],
    carla_root: Path | None,
    catalog: Catalog,
    offline: bool,
    as_json: bool,
) -> None:
    """Choose versions that work, and write the manifest and the lock.

    \b
    Examples:
      compatkit resolve --carla 0.9.11
      compatkit resolve --ray 1.9 --numpy 1.21 --with wandb
    """
    choices = Options(resolver, upgrade, upgrade_package, offline, carla_root)
    resolved = resolve_project(folder, request, platform or host_platform(), catalog, choices, fresh=fresh)
    if as_json:
        output.print_json(resolved.summary)
    else:
        _print(resolved, folder, elsewhere=platform is not None and platform != host_platform())


def _print(resolved: Resolved, folder: Path, *, elsewhere: bool) -> None:
    summary, base = resolved.summary, resolved.lock.header.base
    origin = f"Stack {summary.stack}" if summary.stack else f"Solved from {base}" if base else "Solved"
    output.say(f"{origin}: Python {summary.python}, {len(summary.packages)} packages, {summary.platform}", bold=True)
    print_key_versions(resolved.lock)
    output.paragraph(describe_evidence(resolved.record), "Evidence: ")
    if summary.shims:
        output.paragraph(", ".join(summary.shims), "Shims: ")
    for note in summary.notes:
        output.paragraph(note, "Note: ")
    if summary.other_stacks:
        output.paragraph(", ".join(summary.other_stacks), "Also matching (--stack): ")
    output.say(f"Wrote {folder / MANIFEST_NAME} and {lock_path(folder, summary.platform)}.")
    enter = "" if folder.resolve() == Path.cwd() else f"cd {shlex.quote(str(folder))} && "
    if elsewhere:
        output.say(f"Next, on {summary.platform}: compatkit sync", bold=True)
    else:
        output.say(f"Next: {enter}compatkit sync" + " && compatkit smoke" * bool(base), bold=True)
