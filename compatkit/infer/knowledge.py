"""The matrices' knowledge of how repositories are written."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from datetime import date

from packaging.requirements import Requirement

from compatkit.matrix.catalog import Catalog


@dataclass(frozen=True)
class Companion:
    """Packages that code needs although it does not import them."""

    # It applies where the code imports one of these, has one of `strings` and passes one of `keywords`.
    imports: tuple[str, ...]
    requires: tuple[Requirement, ...]
    why: str
    strings: tuple[re.Pattern[str], ...] = ()
    keywords: tuple[str, ...] = ()
    unless: tuple[str, ...] = ()
    # Of one group, only the first that fits the authors' pins is used.
    group: str | None = None


@dataclass(frozen=True)
class Knowledge:
    dating: tuple[str, ...] = ()
    learners: tuple[str, ...] = ()
    earliest: date = date.min
    bulky_extras: tuple[str, ...] = ()
    modern_shims: tuple[str, ...] = ()
    former_standard: tuple[str, ...] = ()
    python_2_modules: tuple[str, ...] = ()
    standard_since: dict[str, str] = field(default_factory=dict)
    given_before: dict[str, str] = field(default_factory=dict)
    spellings: dict[str, str] = field(default_factory=dict)
    builds: dict[str, str] = field(default_factory=dict)
    companion: tuple[Companion, ...] = ()


def load_knowledge(catalog: Catalog) -> Knowledge:
    return catalog.merged("inference.toml", Knowledge)
