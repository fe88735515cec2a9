from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import click
from packaging.utils import canonicalize_name

from compatkit.cli import options, output, repositories, selectors
from compatkit.cli.locks import LockWatch, describe_evidence, print_key_versions
from compatkit.infer.goal import calls_for_inference, make_goal
from compatkit.matrix.catalog import Catalog
from compatkit.matrix.macs import checked_target, targeting
from compatkit.matrix.manifest import MANIFEST_NAME, for_variant, lock_path, manifest_path, read_manifest
from compatkit.matrix.platforms import Platform, host_platform
from compatkit.matrix.request import Request, name_of
from compatkit.resolve.project import resolve_project
from compatkit.resolve.resolution import Resolved, ResolveOptions

if TYPE_CHECKING:
    from compatkit.infer.project import Inferred

_MOST_EXPLAINED = 8


@click.command("resolve", cls=repositories.WithEntryCommand)
@click.argument("folder", metavar="[DIR]", type=click.Path(path_type=Path), default=".")
@repositories.siblings
@selectors.policy
@selectors.selectors
@click.option("--infer", is_flag=True, help="Read the repository, even where the selectors would pick a stack.")
@click.option("--fresh", is_flag=True, help=f"Replace the request in {MANIFEST_NAME} instead of adding to it.")
@click.option("--upgrade", is_flag=True, help="Do not keep the existing pins.")
@click.option("--upgrade-package", multiple=True, metavar="NAME", help="Take this package as new as the rules allow.")
@click.option(
    "--resolver", type=click.Choice(["uv", "pip-tools"]), default="uv", help="The solver, where one is needed."
)
@options.mac
@options.accept_licence
@options.carla_root
@options.variant
@options.matrices
@options.offline
@options.as_json
def command(
    folder: Path,
    words: tuple[str, ...],
    siblings: list[Path],
    request: Request,
    platform: Platform | None,
    infer: bool,
    fresh: bool,
    upgrade: bool,
    upgrade_package: tuple[str, ...],
    resolver: Literal["uv", "pip-tools"],
    macos: str | None,
    rosetta: bool | None,
    accept_licence: bool,
    carla_root: Path | None,
    variant: str,
    catalog: Catalog,
    offline: bool,
    as_json: bool,
) -> None:
    """Choose versions that work, and write the manifest and the lock.

    Selectors pick a stack, or solve from the nearest one. Without them, or with COMMAND or --infer, the versions are
    inferred from the repository in DIR, whose code is read and not run.

    \b
    Examples:
      compatkit resolve old-repo -- python train.py
      compatkit resolve --carla 0.9.11
      compatkit resolve --carla 0.9.15 --no-stack
      compatkit resolve --ray 1.9 --numpy 1.21 --with wandb
    """
    choices = ResolveOptions(resolver, upgrade, upgrade_package, offline, carla_root, accept_licence=accept_licence)
    platform = platform or host_platform()
    click.get_current_context().with_resource(targeting(checked_target(macos, rosetta, platform)))
    watch = LockWatch(folder, platform, variant)
    if infer or words or siblings or calls_for_inference(folder, request, catalog, fresh=fresh, variant=variant):
        from compatkit.infer.project import infer_project

        goal = make_goal(folder, words, request, siblings, platform, choices, fresh=fresh, variant=variant)
        inferred = infer_project(goal, catalog)
        if as_json:
            output.print_json(vars(inferred) | {"changes": watch.changes()})
        else:
            _print_inferred(inferred, watch, folder, variant)
    else:
        resolved = resolve_project(folder, request, platform, catalog, choices, fresh=fresh, variant=variant)
        if upgrade_package or (request.requires and not request.as_of and read_manifest(folder, variant).request.as_of):
            notes = (
                for_variant(note, variant) for note in _not_newest(folder, variant, request, resolved, catalog, choices)
            )
            resolved = replace(resolved, summary=replace(resolved.summary, notes=(*resolved.summary.notes, *notes)))
        if as_json:
            output.print_json(vars(resolved.summary) | {"changes": watch.changes()})
        else:
            _print(resolved, watch, folder, variant)


def _not_newest(
    folder: Path, variant: str, asked: Request, resolved: Resolved, catalog: Catalog, choices: ResolveOptions
) -> Iterator[str]:
    from compatkit.resolve.editing import of_its_date, what_holds

    request, lock = read_manifest(folder, variant).request, resolved.lock
    upgraded = dict.fromkeys(str(canonicalize_name(name)) for name in choices.upgrade_packages)
    for name in upgraded:
        said = f"{name} {lock.packages[name]} is the newest." if name in lock.packages else f"The lock has no {name}."
        yield from list(what_holds(name, request, lock, catalog, choices)) or [said]
    unbounded = [name_of(each) for each in asked.requires if "9999" in each.specifier and name_of(each) not in upgraded]
    for name in () if asked.as_of else unbounded[:_MOST_EXPLAINED]:
        yield from of_its_date(name, request, lock, offline=choices.offline)


def _print_inferred(inferred: Inferred, watch: LockWatch, folder: Path, variant: str) -> None:
    output.say(f"Inferred: Python {inferred.python}, {len(inferred.packages)} packages, {inferred.platform}", bold=True)
    for command in (each for each in inferred.decisions if each.subject == "command"):
        output.paragraph(f"`{command.choice}`. {command}", "For: ")
    output.say()
    repositories.print_decisions("Chosen", [each for each in inferred.decisions if each.subject != "command"])
    repositories.print_decisions("Departures from what the repository declares", inferred.departures)
    output.paragraph(describe_evidence(None), "Evidence: ")
    for note in inferred.notes:
        output.paragraph(note, "Note: ")
    watch.print()
    _print_ending(folder, variant, inferred.platform, "compatkit revive")


def _print(resolved: Resolved, watch: LockWatch, folder: Path, variant: str) -> None:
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
    watch.print()
    _print_ending(folder, variant, summary.platform, "compatkit sync && compatkit smoke" if base else "compatkit sync")


def _print_ending(folder: Path, variant: str, platform: Platform, next_command: str) -> None:
    output.paragraph(f"Wrote {manifest_path(folder, variant)} and {lock_path(folder, platform, variant)}.")
    if platform == host_platform():
        output.next_step(repositories.entering(folder) + for_variant(next_command, variant))
    else:
        output.say(for_variant(f"Next, on {platform}: compatkit sync", variant), bold=True)
