"""`compatkit matrix`. What installs or runs anything is imported by the command that does."""

from __future__ import annotations

import dataclasses
import json
import re
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

import click

from compatkit.cli import completion, options, output, selectors
from compatkit.cli.group import Group
from compatkit.core.errors import InputError
from compatkit.core.files import write_text
from compatkit.matrix.catalog import Catalog
from compatkit.matrix.evidence import LEVELS, Level, rank, under_wine
from compatkit.matrix.platforms import Platform, host_platform, require_host
from compatkit.matrix.request import Request
from compatkit.matrix.stacks import find_stack
from compatkit.verify.results import VerifyResult, junit_xml
from compatkit.verify.selection import MOST_CELLS, github_matrix, require_some, select_stacks, summarise

_COLOURS = {"passed": "green", "failed": "red", "skipped": "yellow"}


@click.group("matrix", cls=Group)
def command() -> None:
    """Inspect, prove and publish the matrices.

    \b
    Example:
      compatkit matrix list --ray 1
    """


@command.command("list")
@options.stack_names
@selectors.selectors
@options.matrices
@options.as_json
def list_stacks(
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
        rows = []
        for each in stacks:
            evidence = (each.evidence or "no lock") + under_wine(each.wine) + " (failed)" * (each.passed is False)
            rows.append((each.name, each.python, evidence, each.summary))
        output.table(rows, ("Stack", "Python", "Evidence", "About"))
        output.next_step("compatkit matrix show STACK, or compatkit resolve --stack STACK")
    else:
        output.paragraph(f"No stack for {platform} matches. `compatkit resolve` can still solve for these versions.")


@command.command("show")
@click.argument("name", metavar="STACK", shell_complete=completion.stacks)
@options.platform("Which lock, by default this machine's or the stack's first")
@options.matrices
@options.as_json
def show(name: str, platform: Platform | None, catalog: Catalog, as_json: bool) -> None:
    """Show a stack: its versions, their reasons, its evidence and its example.

    \b
    Example:
      compatkit matrix show carla-0.9.11-rllib
    """
    from compatkit.cli.locks import describe_evidence, print_key_versions
    from compatkit.smoke.programs import example_program

    stack = find_stack(catalog, name)
    recipe = stack.recipe
    platform = platform or (host_platform() if host_platform() in recipe.platforms else recipe.platforms[0])
    if (lock := stack.lock(platform)) is None:
        raise InputError(
            "no-lock",
            f"The stack {name} has no current lock for {platform}.",
            f"Its platforms are {', '.join(recipe.platforms)}; `compatkit matrix lock {name}` writes their locks.",
        )
    program, record = example_program(recipe.smoke, catalog), stack.evidence(lock)
    example = program.source / recipe.smoke.example if recipe.smoke.example else shlex.join(program.command)
    if as_json:
        more = {"platform": platform, "record": record, "lock": stack.lock_path(platform), "example": example}
        output.print_json(
            dataclasses.asdict(summarise(stack, platform)) | more | {"note": recipe.note, "see": recipe.see}
        )
        return
    output.paragraph(f"{name}: {recipe.summary}", bold=True)
    output.say(f"Python {recipe.python}, {len(lock.pins)} packages as of {recipe.as_of}, {platform}")
    print_key_versions(lock)
    facts = {
        "Evidence": describe_evidence(record),
        "Shims": ", ".join(lock.header.shims),
        "Note": recipe.note,
        "See": recipe.see,
        "Platforms": ", ".join(recipe.platforms),
        "Lock": stack.lock_path(platform),
        "Example": example,
    }
    output.table([(f"{label}:", str(text)) for label, text in facts.items() if text])
    output.next_step(shlex.join(["compatkit", "resolve", "--stack", name, *options.matrices_words(catalog)]))


@command.command("lock")
@options.stack_names
@options.platform("Only this one of each stack's platforms")
@click.option("--upgrade", is_flag=True, help="Do not keep the existing pins.")
@options.matrices
@options.as_json
def lock(names: tuple[str, ...], platform: Platform | None, upgrade: bool, catalog: Catalog, as_json: bool) -> int:
    """Generate the locks of stacks; by default, of all in the last matrices folder.

    \b
    Example:
      compatkit matrix lock my-stack --matrices lab/matrices
    """
    from compatkit.verify.stacks import lock_stacks

    results = []
    for result in lock_stacks(names, platform, catalog, upgrade=upgrade):
        results.append(result)
        if not as_json:
            text = f"{result.stack} {result.platform}: {result.error or 'locked'}"
            output.paragraph(text, fg="red" if result.error else None)
    failed = any(result.error for result in results)
    if as_json:
        output.print_json({"locks": results})
    elif failed or not results:
        output.next_advice("Correct the stack's file, or the choice of stacks and platform, and lock again.")
    else:
        output.next_step(shlex.join(["compatkit", "matrix", "verify", *names, *options.matrices_words(catalog)]))
    return int(failed)


def _shard(_context: click.Context, _option: click.Parameter, text: str) -> tuple[int, int]:
    match = re.fullmatch(r"([0-9]{1,6})/([0-9]{1,6})", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise click.BadParameter(f"{text!r} is not I/N with I from 1 to N, such as 2/4.")
    return int(match[1]), int(match[2])


@command.command("verify")
@click.argument("names", metavar="[NAME]...", nargs=-1, shell_complete=completion.stacks_or_rules)
@selectors.selectors
@click.option("--rules", is_flag=True, help="Prove rules, not stacks; NAME is then a rule's id.")
@click.option("--check", is_flag=True, help="Run nothing; fail if a stack's lock or evidence is stale.")
@click.option("--shard", default="1/1", metavar="I/N", callback=_shard, help="Only the I-th of N parts.")
@click.option("--resume", is_flag=True, help="Skip what already passed.")
@click.option("--junit", type=click.Path(path_type=Path, dir_okay=False), help="Write JUnit XML here.")
@options.carla_root
@options.matrices
@options.as_json
def verify(
    names: tuple[str, ...],
    request: Request,
    platform: Platform | None,
    rules: bool,
    check: bool,
    shard: tuple[int, int],
    resume: bool,
    junit: Path | None,
    carla_root: Path | None,
    catalog: Catalog,
    as_json: bool,
) -> int:
    """Rebuild stacks from their locks, train in them, and write their evidence.

    \b
    Examples:
      compatkit matrix verify 'carla-*' --shard 1/4 --junit results.xml
      compatkit matrix verify --rules
    """
    from compatkit.smoke.runner import RunOptions
    from compatkit.verify.stacks import check_stacks, verify_stacks

    if rules and (check or platform or request != Request()):
        raise click.UsageError("--rules takes rule ids, and neither selectors nor --check.")
    if rules:
        coming = _rule_results(names, catalog, shard, resume)
    else:
        platform = platform if check and platform else require_host(platform)
        stacks = require_some(select_stacks(names, request, platform, catalog), platform)[shard[0] - 1 :: shard[1]]
        running = RunOptions(carla_root, explain=False)
        coming = check_stacks(stacks, catalog) if check else verify_stacks(stacks, catalog, running, resume=resume)
    results = []
    try:
        for result in coming:
            results.append(result)
            if not as_json:
                facts = ", ".join(filter(None, [(result.evidence or "") + under_wine(result.wine), result.message]))
                log = f" Log: {result.log}" if result.log and result.status == "failed" else ""
                output.paragraph(f"{result.name}: {facts}{log}", f"{result.status:8}", fg=_COLOURS[result.status])
    finally:
        if junit:
            write_text(junit, junit_xml("rules" if rules else "stacks", results))
    totals = {status: sum(result.status == status for result in results) for status in _COLOURS}
    if as_json:
        output.print_json({"passed": not totals["failed"], "results": results})
    else:
        output.say(", ".join(f"{count} {status}" for status, count in totals.items()), bold=True)
        if not totals["failed"]:
            output.next_step(shlex.join(["compatkit", "matrix", "report", *options.matrices_words(catalog)]))
        elif not check:
            output.next_advice("Give a failure's log to `compatkit explain`. With --resume, what passed is skipped.")
        else:
            output.next_advice("`compatkit matrix lock` renews a lock, and `compatkit matrix verify` its evidence.")
    return int(bool(totals["failed"]))


def _rule_results(ids: Sequence[str], catalog: Catalog, shard: tuple[int, int], resume: bool) -> Iterator[VerifyResult]:
    from compatkit.index.client import Index
    from compatkit.index.settings import configured_settings
    from compatkit.verify.rules import verify_rules

    index = Index(configured_settings().main_index_only())
    for result in verify_rules(catalog, index, ids, shard=shard, resume=resume):
        tried = [
            f"`{fix.command or 'probe-edit'}` {'cures' if cured else 'does not cure'} the probe"
            for fix, cured in result.fixes
        ]
        message = "; ".join([result.error or result.status, *tried])
        yield VerifyResult(result.rule, "passed" if result.passed else "failed", message, seconds=result.seconds)


@command.command("names")
@click.argument("packages", nargs=-1)
@options.matrices
@options.as_json
def names(packages: tuple[str, ...], catalog: Catalog, as_json: bool) -> None:
    """Record which releases have each name, for `explain`.

    It reads the releases of the PACKAGES in names.toml; without any, of all that have no record yet.

    \b
    Example:
      compatkit matrix names tianshou
    """
    from compatkit.index.client import Index
    from compatkit.verify.names import survey_packages

    surveys = []
    for done in survey_packages(Index.configured(), catalog, packages):
        surveys.append(done)
        if not as_json:
            unread = f" Not read: {', '.join(map(str, done.unread))}." if done.unread else ""
            output.paragraph(f"{done.names} names in {done.releases} releases.{unread}", f"{done.package}: ")
    if as_json:
        output.print_json({"packages": surveys})
    elif not surveys:
        output.say("Every package has a record. Name one to read it again.")


@command.command("sweep")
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
def sweep(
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
    from compatkit.smoke.runner import RunOptions
    from compatkit.verify.sweep import Sweep, parse_axes, run_sweep

    grid = Sweep(parse_axes(axes), require_host(platform), request, words)
    path = path or Path("-".join(axis.name for axis in grid.axes) + ".sweep.json")
    cells = []
    for cell in run_sweep(grid, path, timeout, catalog, RunOptions(carla_root, explain=False), resume=resume):
        cells.append(cell)
        if not as_json:
            outcome = (cell.evidence or "no solution") + under_wine(cell.wine)
            outcome += f", failed: {cell.error}" if cell.error else ""
            output.paragraph(outcome, f"{' x '.join(cell.at)}: ", fg="green" if cell.passed else "red")
    if as_json:
        output.print_json({"path": path.absolute(), "axes": grid.axes, "cells": cells})
    else:
        output.say(f"{sum(cell.passed for cell in cells)} of {len(cells)} cells pass. Wrote {path}.")
        output.next_step(f"compatkit matrix report --sweep {shlex.quote(str(path))}")


@command.command("report")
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
def report(page: Path, more: tuple[Path, ...], catalog: Catalog, as_json: bool) -> None:
    """Draw the stacks and the measured grids as one HTML page.

    \b
    Example:
      compatkit matrix report --sweep ray-numpy.sweep.json -o report.html
    """
    from compatkit.verify.report import render_report
    from compatkit.verify.sweep import load_sweeps, read_sweep

    write_text(page, render_report(catalog, [*load_sweeps(catalog), *map(read_sweep, more)]))
    if as_json:
        output.print_json({"path": page.absolute()})
    else:
        output.say(f"Wrote {page}.")
        output.next_advice("Open it in a browser.")


@command.command("ci")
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
def ci(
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
