"""A group whose commands are the modules of a package, imported only when used."""

from __future__ import annotations

import importlib
import os
from collections.abc import Mapping, Sequence
from typing import Any

import click

from compatkit.core.errors import did_you_mean


class PackageGroup(click.Group):
    """`sections` orders the help, by heading; the commands that it leaves out come last."""

    def __init__(
        self, *arguments: Any, package: str, sections: Mapping[str, Sequence[str]] | None = None, **options: Any
    ) -> None:
        super().__init__(*arguments, **options)
        self.package, self.sections = package, sections or {}

    def list_commands(self, ctx: click.Context) -> list[str]:
        (folder,) = importlib.import_module(self.package).__path__
        return sorted(name.removesuffix(".py") for name in os.listdir(folder) if name.removesuffix(".py").isalpha())

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        known = self.list_commands(ctx)
        if cmd_name in known:
            command: click.Command = importlib.import_module(f"{self.package}.{cmd_name}").command
            return command
        if ctx.resilient_parsing:
            return None  # A shell is asking for completions.
        raise click.UsageError(f"No such command {cmd_name!r}. {did_you_mean(cmd_name, known)}", ctx)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        known = self.list_commands(ctx)
        placed = {name for names in self.sections.values() for name in names}
        rest = {"More" if placed else "Commands": [name for name in known if name not in placed]}
        for heading, names in {**self.sections, **rest}.items():
            commands = {name: self.get_command(ctx, name) for name in names if name in known}
            with formatter.section(heading):
                # A long summary wraps, where click would cut it short.
                formatter.write_dl(
                    [
                        (name.ljust(max(map(len, known))), each.get_short_help_str(200))
                        for name, each in commands.items()
                        if each
                    ]
                )
