"""The entry command: where it runs, and which files and modules it starts."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from compatkit.core.errors import InputError

_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=.*", re.S)
_PYTHON = re.compile(r"(?:python[\d.]*|ipython3?|py)(?:\.exe)?")
_SHELLS = ("sh", "bash")
_LAUNCHERS = ("torchrun", "accelerate", "mpirun", "mpiexec")
# They would make an environment of their own.
_OTHER_RUNNERS = ("uv", "poetry", "pipenv", "pdm")
_SHELL_SYNTAX = re.compile(r"[|;<>`$*]|&|^\(")


@dataclass(frozen=True)
class Command:
    words: tuple[str, ...]
    # Relative to the project.
    folder: str = "."
    env: dict[str, str] = field(default_factory=dict)

    def __str__(self) -> str:
        enter = f"cd {shlex.quote(self.folder)} && " * (self.folder != ".")
        return enter + shlex.join([*(f"{name}={value}" for name, value in self.env.items()), *self.words])


def parse_command(words: Sequence[str], root: Path, folder: str = ".") -> Command:
    """A command as typed: separate words, or one line of shell such as `cd src && python train.py`."""
    rest, env = list(words), {}
    if len(rest) == 3 and rest[0] in _SHELLS and rest[1] == "-c":
        rest = rest[2:]
    if len(rest) == 1 and not os.path.exists(root / folder / rest[0]):
        line = rest[0].strip()
        while entered := re.match(r"cd\s+(\"[^\"]*\"|'[^']*'|[^\s;&]+)\s*(?:&&|;)\s*", line):
            folder, line = os.path.join(folder, entered[1].strip("\"'")), line[entered.end() :]
        rest = ["sh", "-c", line] if _SHELL_SYNTAX.search(re.sub(r"'[^']*'|\"[^\"$`]*\"", "", line)) else split(line)
    while rest and _ASSIGNMENT.fullmatch(rest[0]):
        name, _, env[name] = rest.pop(0).partition("=")
    if len(rest) > 2 and rest[0] in _OTHER_RUNNERS and rest[1] == "run":
        rest = rest[2:]
    if not rest:
        raise InputError("usage", "The command is empty.", "Give it after `--`, as in `-- python train.py`.")
    if rest[0].endswith(".py"):
        rest.insert(0, "python")
    elif _PYTHON.fullmatch(rest[0]):
        rest[0] = "python"  # `python3.5` would not be the environment's.
    start = Path(os.path.normpath(root / folder))
    if not (start.is_dir() and start.is_relative_to(root)):
        raise InputError("no-such-folder", f"{folder} is not a folder inside {root}.", "Correct the command's folder.")
    return Command(tuple(rest), start.relative_to(root).as_posix(), env)


def split(line: str) -> list[str]:
    try:
        return shlex.split(line, comments=True)
    except ValueError:
        return line.split()


@dataclass(frozen=True)
class Start:
    """One program that a command line starts."""

    folder: Path
    words: tuple[str, ...]

    @property
    def module(self) -> str | None:
        """What `python -m` is given."""
        for position, word in enumerate(self.words[1:-1], 1):
            if word == "-m" and any(_PYTHON.fullmatch(Path(each).name) for each in self.words[:position]):
                return self.words[position + 1]
            if word.endswith(".py"):
                break
        return None

    @property
    def code(self) -> str | None:
        """What `python -c` is given."""
        return self.words[2] if self.words[:2] == ("python", "-c") and len(self.words) > 2 else None

    @property
    def script(self) -> str | None:
        """The file that it runs, as written."""
        if self.module or self.code:
            return None
        is_launched = self.words[0] in (*_SHELLS, *_LAUNCHERS) or any(
            _PYTHON.fullmatch(Path(w).name) for w in self.words
        )
        candidates = self.words if is_launched else self.words[:1]
        return next((word for word in candidates if word.endswith((".py", ".ipynb", ".sh"))), None)

    @property
    def values(self) -> list[str]:
        """Its words, with `--key=value` and `key=value` reduced to the value."""
        return [word.rpartition("=")[2] for word in self.words[1:] if "=" in word or not word.startswith("-")]


def starts(words: Sequence[str], folder: Path) -> Iterator[Start]:
    if len(words) == 3 and words[0] in _SHELLS and words[1] == "-c":
        yield from shell_starts([words[2]], folder)
    else:
        yield Start(folder, tuple(words))


def shell_starts(lines: Sequence[str], folder: Path) -> Iterator[Start]:
    """The commands in lines of shell, each with the folder that `cd` has led to."""
    for part in (part for line in lines for part in re.split(r"&&|\|\|?|;", line)):
        words = split(part)
        while words and (_ASSIGNMENT.fullmatch(words[0]) or words[0] in ("do", "then", "nohup", "time", "exec")):
            words.pop(0)
        if len(words) == 2 and words[0] == "cd":
            folder = Path(os.path.normpath(folder / words[1])) if os.path.isdir(folder / words[1]) else folder
        elif words:
            yield Start(folder, tuple(words))
