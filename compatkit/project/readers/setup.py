"""setup.cfg, and setup.py as far as it can be read without running it."""

from __future__ import annotations

import ast
import configparser
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from compatkit.core.errors import InputError
from compatkit.matrix.catalog import Catalog
from compatkit.project.declared import Declared, Entry, Role, Unread
from compatkit.project.readers.entries import classifier_hint, pip_entry, python_hint
from compatkit.project.readers.lists import Include, Reading
from compatkit.project.readers.places import Places
from compatkit.project.source.parsing import parse_python

# The group of what setup.py adds under an `if`.
CONDITIONAL = "conditional"
_LIST_FILE = re.compile(r"[\w./-]*req[\w./-]*\.(?:txt|in|pip)", re.I)
_MOST_ITEMS = 5000


def read_setup_cfg(text: str, path: Path, catalog: Catalog) -> Reading:
    parser = configparser.ConfigParser(interpolation=None, strict=False, inline_comment_prefixes=("#",))
    try:
        parser.read_string(text)
    except configparser.Error as error:
        # The error's own text quotes the line, which may hold credentials.
        line = getattr(error, "lineno", None) or getattr(error, "errors", [(1,)])[0][0]
        raise InputError("malformed-file", f"{path} is not valid INI at line {line}.", "Correct it there.") from None
    sections = {name.lower(): {key.replace("-", "_"): value for key, value in parser[name].items()} for name in parser}
    options, places = sections.get("options", {}), Places(text, path)

    def listed(value: str, group: str | None = None, role: Role = "install") -> Iterator[Entry | Include]:
        if value.startswith("file:"):
            for target in map(str.strip, value.removeprefix("file:").split(",")):
                yield Include(target, *places.of(value), role, group)
            return
        # On one line, a semicolon separates requirements unless a marker follows.
        for item in filter(None, map(str.strip, re.split(r"\n|;(?![^;\n]*['\"])", value))):
            yield _grouped(pip_entry(item, *places.of(item)), group, role)

    entries: list[Entry | Include] = []
    for classifier in filter(None, sections.get("metadata", {}).get("classifiers", "").splitlines()):
        entries += classifier_hint(classifier, *places.of(classifier))
    if python := options.get("python_requires"):
        entries.append(python_hint(python, *places.of(python.strip())))
    entries += listed(options.get("install_requires", ""))
    entries += listed(options.get("setup_requires", ""), role="build")
    for group, value in sections.get("options.extras_require", {}).items():
        entries += listed(value, group)
    return "hand-written", entries


@dataclass(frozen=True)
class _Text:
    value: str
    line: int
    conditional: bool = False


# A string is a list of one. None, alone or in a list, is what only running the file would tell.
_Value = list[_Text | None] | dict[str, "_Value"]


def read_setup_py(text: str, path: Path, catalog: Catalog) -> Reading:
    tree, syntax = parse_python(text)
    script = _Script()
    script.run(tree.body, conditional=False)
    arguments = script.setup_arguments
    entries: list[Entry | Include] = []
    for item in filter(None, _items(arguments.get("python_requires", []))):
        entries.append(python_hint(item.value, path, item.line))
    for item in filter(None, _items(arguments.get("classifiers", []))):
        entries += classifier_hint(item.value, path, item.line)
    entries += _requirements(arguments.get("install_requires", []), path)
    entries += _requirements(arguments.get("setup_requires", []), path, role="build")
    extras = arguments.get("extras_require")
    for group, value in extras.items() if isinstance(extras, dict) else ():
        entries += _requirements(value, path, group)
    if None in _items(arguments.get("install_requires", [])):
        entries += _files_read(tree, path) or [Unread("install_requires is computed when it runs", path, script.line)]
    elif syntax == "broken" and not arguments:
        entries.append(Unread("it has a syntax error", path, 1))
    return "hand-written", entries


def _requirements(value: _Value, path: Path, group: str | None = None, role: Role = "install") -> Iterator[Entry]:
    # The old way to give a marker is an extra named `extra:marker`.
    extra, _, marker = (group or "").partition(":")
    for item in filter(None, _items(value)):
        for offset, line in enumerate(item.value.split("\n")):
            if line := line.partition(" #")[0].strip() if not line.lstrip().startswith("#") else "":
                entry = pip_entry(f"{line} ; {marker}" if marker else line, path, item.line + offset)
                yield _grouped(entry, extra or (CONDITIONAL if item.conditional else None), role)


def _files_read(tree: ast.Module, path: Path) -> list[Include]:
    """The requirements file that the script most likely reads: the one with the plainest name."""
    named = [
        Include(node.value.lstrip("/"), path, node.lineno)
        for node in ast.walk(tree)
        if isinstance(node, ast.Constant) and isinstance(node.value, str) and _LIST_FILE.fullmatch(node.value[:200])
    ]
    present = [include for include in named if (path.parent / include.target).is_file()]
    return sorted(present, key=lambda include: len(include.target))[:1]


def _grouped(entry: Entry, group: str | None, role: Role) -> Entry:
    return replace(entry, group=group, role=role) if isinstance(entry, Declared) else entry


def _items(value: _Value) -> list[_Text | None]:
    return value if isinstance(value, list) else [None]


class _Script:
    """Follows the strings, lists and dicts that end up in the call of `setup`."""

    def __init__(self) -> None:
        self.setup_arguments: dict[str, _Value] = {}
        self.line = 1
        self._names: dict[str, _Value] = {}

    def run(self, statements: list[ast.stmt], *, conditional: bool) -> None:
        for statement in statements:
            match statement:
                case (
                    ast.Assign(targets=[target, *_], value=value)
                    | ast.AnnAssign(target=target, value=ast.expr() as value)
                ):
                    self._store(target, self._value(value), conditional)
                case ast.AugAssign(target=target, value=value):
                    self._extend(target, value, conditional)
                case ast.Expr(ast.Call(ast.Attribute(target, "append" | "extend"), [value])):
                    self._extend(target, value, conditional)
                case ast.Expr(value):
                    self._value(value)
                case ast.If(test, body, otherwise):
                    self.run(body + otherwise, conditional=conditional or "__name__" not in ast.dump(test))
                case ast.With(body=body) | ast.Try(body=body) | ast.FunctionDef(body=body) | ast.For(body=body):
                    self.run(body, conditional=conditional)

    def _extend(self, target: ast.expr, value: ast.expr, conditional: bool) -> None:
        added = _items(self._value(value))
        self._store(target, _items(self._value(target)) + (_maybe(added) if conditional else added), False)

    def _store(self, target: ast.expr, value: _Value, conditional: bool) -> None:
        match target:
            case ast.Name(name):
                table, key = self._names, name
            case ast.Subscript(owner, ast.Constant(str(key))) if isinstance(found := self._value(owner), dict):
                table = found
            case _:
                return
        if conditional and isinstance(value, list):
            value = _maybe(_items(table.get(key, [])) + value)
        table[key] = value[:_MOST_ITEMS] if isinstance(value, list) else value

    def _value(self, node: ast.expr) -> _Value:
        match node:
            case ast.Constant(str(text)):
                return [_Text(text, node.lineno)]
            case ast.Name(name):
                return self._names.get(name, [None])
            case ast.List(items) | ast.Tuple(items) | ast.Set(items):
                return [item for element in items for item in _items(self._value(element))]
            case ast.Starred(inner) | ast.Call(ast.Name("list" | "tuple" | "set" | "sorted"), [inner]):
                return self._value(inner)
            case ast.Call(ast.Attribute(ast.Constant() as inner, "splitlines" | "split")):
                return self._value(inner)
            case ast.BinOp(left, ast.Add(), right) if not any(isinstance(side, ast.Constant) for side in (left, right)):
                return _items(self._value(left)) + _items(self._value(right))
            case ast.IfExp(_, first, second):
                return _maybe(_items(self._value(first)) + _items(self._value(second)))
            case ast.Dict(keys, values):
                pairs = zip(keys, values, strict=True)
                return {str(key.value): self._value(value) for key, value in pairs if isinstance(key, ast.Constant)}
            case ast.Subscript(owner, ast.Constant(str(key))) if isinstance(table := self._value(owner), dict):
                return table.get(key, [None])
            case ast.Call(ast.Name("dict"), _, keywords):
                return self._keywords(keywords)
            case ast.Call(ast.Name("setup") | ast.Attribute(_, "setup"), _, keywords):
                self.setup_arguments.update(self._keywords(keywords))
                self.line = node.lineno
        return [None]

    def _keywords(self, keywords: list[ast.keyword]) -> dict[str, _Value]:
        table: dict[str, _Value] = {}
        for keyword in keywords:
            value = self._value(keyword.value)
            table.update({keyword.arg: value} if keyword.arg else value if isinstance(value, dict) else {})
        return table


def _maybe(items: list[_Text | None]) -> list[_Text | None]:
    return [item and replace(item, conditional=True) for item in items]
