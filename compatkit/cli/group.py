"""A group whose commands are the modules of a package, imported only when used."""

from __future__ import annotations

import importlib
from typing import Any

import click


class PackageGroup(click.Group):
    def __init__(self, *arguments: Any, package: str, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.package = package

    def list_commands(self, ctx: click.Context) -> list[str]:
        import pkgutil

        return sorted(module.name for module in pkgutil.iter_modules(importlib.import_module(self.package).__path__))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command:
        known = self.list_commands(ctx)
        if cmd_name not in known:
            from compatkit.core.errors import did_you_mean

            raise click.UsageError(f"No such command {cmd_name!r}. {did_you_mean(cmd_name, known)}", ctx)
        command: click.Command = importlib.import_module(f"{self.package}.{cmd_name}").command
        return command
