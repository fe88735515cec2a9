from __future__ import annotations

import click

from compatkit.cli import options, output
from compatkit.core.folders import cache_root


@click.group("cache")
def command() -> None:
    """Find and empty compatkit's cache.

    \b
    Example:
      compatkit cache prune
    """


@command.command("dir")
@options.as_json
def show(as_json: bool) -> None:
    """Print the cache's folder.

    \b
    Example:
      du -sh "$(compatkit cache dir)"
    """
    if as_json:
        output.print_json({"path": cache_root()})
    else:
        output.say(str(cache_root()))


@command.command("prune")
@click.option("--all", "everything", is_flag=True, help="Also what environments use; their next sync fetches it.")
@options.as_json
def prune(everything: bool, as_json: bool) -> None:
    """Delete downloads, logs and all else that no environment uses.

    \b
    Example:
      compatkit cache prune
    """
    from compatkit.toolchain.reclaim import reclaim

    freed, note = reclaim(everything=everything)
    if note:
        output.say(note, err=True)
    if as_json:
        output.print_json({"freed": freed})
    else:
        output.say(f"Freed {freed / 1e9:.1f} GB." if freed >= 1e9 else f"Freed {freed / 1e6:.0f} MB.")
        output.next_advice("For more, delete the .venv of projects that you are done with, and prune again.")
