"""What a scan finds in one file.

`guarded` marks what the code is prepared to do without: it stands in a `try` that catches the failure, or under a
test of a version, a platform or an attribute.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

Syntax = Literal["valid", "python2", "broken"]


class Import(NamedTuple):
    # With its leading dots if it is relative. A constant given to `import_module` counts.
    module: str
    line: int
    guarded: bool = False
    # Inside a function or a branch, so needed only if that runs.
    deferred: bool = False
    # `from module import names`: each may be a submodule.
    names: tuple[str, ...] = ()


class Use(NamedTuple):
    """A dotted name with aliases followed.

    `numpy.bool`; `gym.make().step` on what a call returned; `*.step` on an object of unknown origin;
    `gym.Env.step` for a subclass's own method.
    """

    name: str
    line: int
    guarded: bool = False
    keywords: tuple[str, ...] = ()
    # How many names a call's result is unpacked into, or how many values a subclass's method returns.
    values: int | None = None
    # For `*.step`, what the object is called: `env` in `self.env.step`.
    owner: str = ""


class Text(NamedTuple):
    """A string in code, a value in a config, or a command or one of its words in a shell script."""

    value: str
    line: int
    guarded: bool = False
    # One of several in a list, or a key: a choice on offer, which need not be taken.
    listed: bool = False


@dataclass
class SourceFile:
    """For a notebook, lines are those of the .ipynb file."""

    path: Path
    syntax: Syntax = "valid"
    imports: list[Import] = field(default_factory=list)
    uses: list[Use] = field(default_factory=list)
    strings: list[Text] = field(default_factory=list)
    # Shell command lines: a script's, or a notebook's `!` and `%pip` lines.
    commands: list[Text] = field(default_factory=list)
    # What the file supplies itself: `numpy.bool` if it assigns that, `*.step` and `*.step[4]` for a method, and the
    # ids that it registers.
    provides: set[str] = field(default_factory=set)
    # The names that it binds at its top level, with `*` if it imports everything from a module.
    names: set[str] = field(default_factory=set)
    # The version that a notebook last ran on.
    python: str | None = None
