"""What the matrices know about logs in general, beside the rules: the files in `logs/`."""

from __future__ import annotations

import re
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Noise:
    # Errors that only report that something else has failed.
    consequences: tuple[re.Pattern[str], ...] = ()
    # Processes, by their prefix or their files, whose death the program survives.
    side_processes: tuple[re.Pattern[str], ...] = ()
    # Distributions that run other code, so that being in a traceback says nothing against them.
    bystanders: tuple[str, ...] = ()
    # Distributions that take part in a failure without being in the environment's list.
    unlisted: tuple[str, ...] = ()


@dataclass(frozen=True)
class Names:
    # The names under which modules are usually imported.
    aliases: dict[str, str] = field(default_factory=dict)
    # Whose modules these are, for those that imports.toml leaves out because nobody should install by that name.
    modules: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Clue:
    """Words that belong to certain packages, though the error does not name them."""

    pattern: re.Pattern[str]
    packages: tuple[str, ...]


@dataclass(frozen=True)
class Clues:
    word: tuple[Clue, ...] = ()
    symbol: tuple[Clue, ...] = ()
