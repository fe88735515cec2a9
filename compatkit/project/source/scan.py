"""Scanning source files, notebooks, YAML configs and shell scripts. Nothing in them is run."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path

from compatkit.core import memory
from compatkit.core.errors import InputError
from compatkit.core.files import text_sha256
from compatkit.project.source.facts import SourceFile, Text
from compatkit.project.source.notebook import scan_notebook
from compatkit.project.source.parsing import parse_python
from compatkit.project.source.python import scan_tree
from compatkit.project.walk import read_bounded

_WORD = re.compile(r"[^\s\"'=,;()\[\]{}]+")
_COMMENT = re.compile(r"(?:^|\s)#.*|^\s*(?:rem\b|::).*", re.I)
_DEEPEST_YAML = 200


def is_source_file(path: Path) -> bool:
    return path.suffix.lower() in _SCANNERS


def scan_files(paths: Iterable[Path]) -> list[SourceFile]:
    """Scan those of `paths` that are source files. One that cannot be read comes back empty and `broken`."""
    files = []
    for path in filter(is_source_file, paths):
        try:
            files.append(scan_file(path))
        except (InputError, OSError):
            files.append(SourceFile(path, "broken"))
    return files


def scan_file(path: Path) -> SourceFile:
    scanner, megabytes = _SCANNERS[path.suffix.lower()]
    file = SourceFile(path)
    scanner(read_bounded(path, megabytes * 1_000_000), file)
    for command in file.commands:
        file.strings += [Text(word, command.line) for word in _WORD.findall(command.value)]
    return file


def cached_scan(path: Path) -> SourceFile:
    """Kept between commands: parsing is most of the time that a large repository takes."""
    key = ("scan", _scanner_identity(), str(path), memory.identity(path))
    return memory.remembered(lambda: scan_files([path])[0], *key)


@cache
def _scanner_identity() -> str:
    """Changes when the code that scans does."""
    return text_sha256(repr(memory.code_identity(__file__)))


def scan_code(text: str, path: Path) -> SourceFile:
    """Python that is in no file; `path` only names it."""
    file = SourceFile(path)
    _scan_python(text, file)
    return file


def _scan_python(text: str, file: SourceFile) -> None:
    tree, file.syntax = parse_python(text)
    scan_tree(tree.body, file)


def _scan_yaml(text: str, file: SourceFile) -> None:
    """Events, not objects: tags build nothing and aliases do not multiply."""
    import yaml

    # For each open collection: None in a sequence; in a mapping, whether a key comes next.
    nesting: list[bool | None] = []
    try:
        for event in yaml.parse(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader)):
            if isinstance(event, yaml.CollectionEndEvent):
                nesting.pop()
            elif isinstance(event, yaml.NodeEvent):
                if isinstance(event, yaml.ScalarEvent) and event.value and event.start_mark:
                    listed = bool(nesting) and nesting[-1] is not False
                    file.strings.append(Text(event.value.strip(), event.start_mark.line + 1, listed=listed))
                if nesting and nesting[-1] is not None:
                    nesting[-1] = not nesting[-1]
                if isinstance(event, yaml.CollectionStartEvent):
                    nesting.append(True if isinstance(event, yaml.MappingStartEvent) else None)
                    if len(nesting) > _DEEPEST_YAML:
                        raise yaml.YAMLError
    except yaml.YAMLError:
        # A template, most likely. Its words still tell what it names.
        lines = enumerate((_COMMENT.sub("", line) for line in text.split("\n")), 1)
        file.syntax, file.strings = "broken", [Text(word, at) for at, line in lines for word in _WORD.findall(line)]


def _scan_shell(text: str, file: SourceFile) -> None:
    pieces: list[str] = []
    for number, raw in enumerate([*text.split("\n"), ""], 1):
        line = _COMMENT.sub("", raw).strip()
        pieces.append(line.removesuffix("\\"))
        if not line.endswith("\\"):
            if command := " ".join(pieces).strip():
                file.commands.append(Text(command, number - len(pieces) + 1))
            pieces = []


# By suffix: the scanner, and the megabytes above which a file is data. Notebooks carry their pictures.
_SCANNERS: dict[str, tuple[Callable[[str, SourceFile], None], int]] = {
    ".py": (_scan_python, 2),
    ".ipynb": (scan_notebook, 100),
    **dict.fromkeys((".yaml", ".yml"), (_scan_yaml, 1)),
    **dict.fromkeys((".sh", ".bash", ".bat", ".cmd", ".ps1", ".slurm", ".sbatch"), (_scan_shell, 1)),
}
