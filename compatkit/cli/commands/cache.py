from __future__ import annotations

import click

from compatkit.cli import options, output
from compatkit.core.folders import cache_root
from compatkit.core.pruning import prune_cache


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
@click.option(
    "--all", "everything", is_flag=True, help="Also Pythons, libraries and downloads, which projects refetch."
)
@options.as_json
def prune(everything: bool, as_json: bool) -> None:
    """Delete cached environments, logs and listings. Run it while no other compatkit does.

    \b
    Example:
      compatkit cache prune --all
    """
    freed = prune_cache(everything=everything)
    if everything:
        from compatkit.index.settings import configured_settings
        from compatkit.toolchain.uv import Uv

        Uv(configured_settings()).check("cache", "clean", doing="empty uv's cache")
    if as_json:
        output.print_json({"freed": freed})
    elif everything:
        output.say(f"Freed {freed / 1e6:.0f} MB, and emptied uv's cache.")
    else:
        output.say(f"Freed {freed / 1e6:.0f} MB. Downloads are in uv's cache, which --all empties too.")
