"""What the matrices know about logs in general, beside the rules: the files in `logs/`."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

from compatkit.matrix.catalog import Catalog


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


def load_noise(catalog: Catalog) -> Noise:
    files = [file for _, file in catalog.documents("logs/noise.toml", Noise)]
    return Noise(
        tuple(pattern for file in files for pattern in file.consequences),
        tuple(pattern for file in files for pattern in file.side_processes),
        tuple(name for file in files for name in file.bystanders),
        tuple(name for file in files for name in file.unlisted),
    )


def load_names(catalog: Catalog) -> Names:
    files = [file for _, file in catalog.documents("logs/names.toml", Names)]
    return Names(
        {alias: module for file in files for alias, module in file.aliases.items()},
        {module: package for file in files for module, package in file.modules.items()},
    )


def load_clues(catalog: Catalog) -> Clues:
    """A lab's clues come before the shipped ones."""
    files = [file for _, file in reversed(catalog.documents("logs/clues.toml", Clues))]
    return Clues(
        tuple(clue for file in files for clue in file.word),
        tuple(clue for file in files for clue in file.symbol),
    )
