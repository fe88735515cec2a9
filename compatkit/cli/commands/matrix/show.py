from __future__ import annotations

import dataclasses
import shlex

import click

from compatkit.cli import completion, options, output
from compatkit.cli.locks import describe_evidence, print_key_versions
from compatkit.core.errors import InputError
from compatkit.matrix.catalog import Catalog
from compatkit.matrix.platforms import Platform, host_platform
from compatkit.matrix.stacks import find_stack
from compatkit.smoke.programs import example_program
from compatkit.verify.selection import summarise


@click.command("show")
@click.argument("name", metavar="STACK", shell_complete=completion.stacks)
@options.platform("Which lock, by default this machine's or the stack's first")
@options.matrices
@options.as_json
def command(name: str, platform: Platform | None, catalog: Catalog, as_json: bool) -> None:
    """Show a stack: its versions, their reasons, its evidence and its example.

    \b
    Example:
      compatkit matrix show carla-0.9.11-rllib
    """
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
