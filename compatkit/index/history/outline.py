"""All that one source file offers to other code, as plain facts that can be compared between releases."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from itertools import islice
from typing import Literal, NamedTuple

from compatkit.index.history.scopes import Imported, parse_source, read_scope
from compatkit.matrix.names import COMPILED, SETTINGS, NameKind, phrases

# `export` is a name that `import *` takes, and `star` such an import. `passes` is a base class whose constructor gets
# the keywords. Here `required` is a parameter with no default.
FactKind = NameKind | Literal["export", "star", "passes"]

_ON_SELF = re.compile(r"\bself\.(\w+)(?=(?:, self\.\w+)*(?:: [^=\n]+)? *=[^=])")
_REGISTERED = re.compile(r"""\bregister\w*\(\s*(?:id\s*=\s*)?["']([\w/.-]+-v\d+)["']""")
_REGISTRY = re.compile(r"(?:from|import) (gym|gymnasium)\b")
_FIELD = re.compile(r"\{[^{}]*\}|%[-.\d]*[a-z]|%\(\w+\)[a-z]")
_IN_BINARY = re.compile(rb"(?<=\0)(?:[a-z][a-z0-9]+(?:_[a-z0-9]+|[A-Z][a-z0-9]*)*)(?=\0)")


class Fact(NamedTuple):
    """`owner` has `name`. With no name, it says only that the owner exists."""

    kind: FactKind
    # A module's dotted name; for a class or a function, the short name by which errors know it.
    # For an environment's id, the package with which it is registered.
    owner: str
    name: str = ""


def source_facts(source: str, module: tuple[str, ...], *, is_package: bool) -> Iterator[Fact]:
    if (tree := parse_source(source) if source else ast.Module([], [])) is None:
        return
    package, dotted = module if is_package else module[:-1], ".".join(module)
    scope, lines = read_scope(tree.body, package), source.split("\n")
    exported = scope.strings_of("__all__")
    yield Fact("name", dotted)
    yield from (Fact("star", dotted, ".".join(origin)) for origin in scope.stars)
    yield from (Fact("name", dotted, name) for name, served in (scope.deprecations() or {}).items() if served)
    yield from (Fact("message", "", phrase) for phrase in _messages(tree.body))
    if settings := set(_settings(tree.body, lines)):
        yield from (Fact("member", SETTINGS, name) for name in ("", *settings))
    for name in _REGISTERED.findall(source):
        yield from (Fact("id", registry, name) for registry in set(_REGISTRY.findall(source)))
    for name, binding in scope.bindings.items():
        # What a module takes from other distributions is for its own use.
        is_foreign = isinstance(binding, Imported) and binding.parts[:1] != module[:1]
        if name.startswith("_") or (is_foreign and not is_package):
            continue
        yield Fact("name", dotted, name)
        if exported is None or name in exported:
            yield Fact("export", dotted, name)
        if isinstance(binding, ast.ClassDef):
            yield from _class_facts(binding, package, lines)
        elif isinstance(binding, (ast.FunctionDef, ast.AsyncFunctionDef)):
            yield from _parameters(name, binding.args, is_method=False)


def compiled_facts(binary: bytes) -> Iterator[Fact]:
    """A binding generator keeps the name of every member as a C string."""
    yield Fact("member", COMPILED)
    yield from (Fact("member", COMPILED, word.decode()) for word in set(_IN_BINARY.findall(binary)) if len(word) > 3)


def _settings(body: list[ast.stmt], lines: list[str]) -> Iterator[str]:
    """The keys that a trainer takes: those of its table of defaults, or later the attributes of its class of them."""
    for statement in body:
        text = "\n".join(lines[statement.lineno - 1 : statement.end_lineno])
        if isinstance(statement, ast.ClassDef) and statement.name.endswith("Config"):
            yield from _ON_SELF.findall(text)
        elif re.match(r"\w+_CONFIG\b", text):
            yield from re.findall(r"""["'](\w+)["']:""", text)


def _messages(body: list[ast.stmt]) -> Iterator[str]:
    """The first phrase of each error that the code raises, leaving out what is filled in."""
    for statement in body:
        said = statement.exc if isinstance(statement, ast.Raise) else getattr(statement, "msg", None)
        texts = [node for node in (ast.walk(said) if said else ()) if isinstance(node, ast.Constant)]
        texts.sort(key=lambda node: (node.lineno, node.col_offset))
        pieces = (piece for node in texts if isinstance(node.value, str) for piece in _FIELD.split(node.value))
        yield from islice((phrase for piece in pieces for phrase in phrases(piece)), 1)
        for block in ("body", "orelse", "finalbody", "handlers"):
            yield from _messages(getattr(statement, block, []))


def _class_facts(node: ast.ClassDef, package: tuple[str, ...], lines: list[str]) -> Iterator[Fact]:
    scope, owner = read_scope(node.body, package), node.name
    on_self = _ON_SELF.findall("\n".join(lines[node.lineno : node.end_lineno]))
    yield Fact("member", owner)
    yield from (Fact("member", owner, name) for name in {*scope.bindings, *on_self} if not name.startswith("__"))
    initialiser = scope.bindings.get("__init__")
    for base in node.bases:
        plain = base.value if isinstance(base, ast.Subscript) else base
        name = plain.attr if isinstance(plain, ast.Attribute) else plain.id if isinstance(plain, ast.Name) else owner
        if name != owner:
            yield Fact("base", owner, name)
            if not isinstance(initialiser, ast.FunctionDef) or initialiser.args.kwarg:
                yield Fact("passes", owner, name)
    if isinstance(initialiser, ast.FunctionDef):
        yield from _parameters(owner, initialiser.args, is_method=True)
    else:
        # Dataclasses and their kin make the parameters from the fields.
        fields = (each.target for each in node.body if isinstance(each, ast.AnnAssign))
        yield Fact("keyword", owner)
        yield from (Fact("keyword", owner, each.id) for each in fields if isinstance(each, ast.Name))
    for name, method in scope.bindings.items():
        if isinstance(method, (ast.FunctionDef, ast.AsyncFunctionDef)) and not name.startswith("__"):
            yield from _parameters(f"{owner}.{name}", method.args, is_method=True)


def _parameters(owner: str, parameters: ast.arguments, *, is_method: bool) -> Iterator[Fact]:
    names = [each.arg for each in parameters.args]
    required = names[: len(names) - len(parameters.defaults)]
    for parameter, default in zip(parameters.kwonlyargs, parameters.kw_defaults, strict=True):
        names.append(parameter.arg)
        required += [parameter.arg] if default is None else []
    own = ("self", "cls") if is_method else ()
    yield from (Fact("keyword", owner, name) for name in ("", *names) if name not in own)
    yield from (Fact("required", owner, name) for name in ("", *required) if name not in own)
