"""The command line's own description of itself."""

import click

from compatkit.cli.root import compatkit


def all_commands(command=compatkit, words=("compatkit",)):
    """Each command and group, with the words that call it."""
    yield " ".join(words), command
    if isinstance(command, click.Group):
        context = click.Context(command)
        for name in command.list_commands(context):
            yield from all_commands(command.get_command(context, name), (*words, name))
