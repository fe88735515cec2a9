from __future__ import annotations

import re
import shlex
from collections.abc import Iterator
from pathlib import Path

import click

from compatkit.cli import completion, options, output, selectors
from compatkit.core.files import write_text
from compatkit.index.client import Index
from compatkit.index.settings import configured_settings
from compatkit.matrix.catalog import Catalog
from compatkit.matrix.platforms import Platform, require_host
from compatkit.matrix.request import Request
from compatkit.matrix.stacks import Stack
from compatkit.smoke.runner import RunOptions
from compatkit.verify.case import Case
from compatkit.verify.junit import junit_xml
from compatkit.verify.rules import verify_rules
from compatkit.verify.selection import require_some, select_stacks
from compatkit.verify.stacks import verify_stacks
from compatkit.verify.staleness import problems

_COLOURS = {"passed": "green", "failed": "red", "skipped": "yellow"}


def _shard(_context: click.Context, _option: click.Parameter, text: str) -> tuple[int, int]:
    match = re.fullmatch(r"([0-9]{1,6})/([0-9]{1,6})", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise click.BadParameter(f"{text!r} is not I/N with I from 1 to N, such as 2/4.")
    return int(match[1]), int(match[2])


@click.command("verify")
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
def command(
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
    if rules and (check or platform or request != Request()):
        raise click.UsageError("--rules takes rule ids, and neither selectors nor --check.")
    if rules:
        results = _rule_cases(names, catalog, shard, resume)
    else:
        platform = platform if check and platform else require_host(platform)
        stacks = require_some(select_stacks(names, request, platform, catalog), platform)[shard[0] - 1 :: shard[1]]
        running = RunOptions(carla_root, explain=False)
        results = _stale_cases(stacks, catalog) if check else verify_stacks(stacks, catalog, running, resume=resume)
    cases = []
    try:
        for case in results:
            cases.append(case)
            if not as_json:
                facts = ", ".join(filter(None, [case.evidence, case.message]))
                log = f" Log: {case.log}" if case.log and case.status == "failed" else ""
                output.paragraph(f"{case.name}: {facts}{log}", f"{case.status:8}", fg=_COLOURS[case.status])
    finally:
        if junit:
            write_text(junit, junit_xml("rules" if rules else "stacks", cases))
    totals = {status: sum(case.status == status for case in cases) for status in _COLOURS}
    if as_json:
        output.print_json({"passed": not totals["failed"], "results": cases})
    else:
        output.say(", ".join(f"{count} {status}" for status, count in totals.items()), bold=True)
        if not totals["failed"]:
            output.next_step(shlex.join(["compatkit", "matrix", "report", *options.matrices_words(catalog)]))
        elif not check:
            output.next_advice("Give a failure's log to `compatkit explain`. With --resume, what passed is skipped.")
        else:
            output.next_advice("`compatkit matrix lock` renews a lock, and `compatkit matrix verify` its evidence.")
    return int(bool(totals["failed"]))


def _stale_cases(stacks: list[Stack], catalog: Catalog) -> Iterator[Case]:
    for stack in stacks:
        found = " ".join(problems(stack, catalog))
        yield Case(stack.name, "failed" if found else "passed", found or "current")


def _rule_cases(ids: tuple[str, ...], catalog: Catalog, shard: tuple[int, int], resume: bool) -> Iterator[Case]:
    for result in verify_rules(
        catalog, Index(configured_settings().main_index_only()), ids, shard=shard, resume=resume
    ):
        yield Case(
            result.rule, "passed" if result.passed else "failed", result.error or result.status, seconds=result.seconds
        )
