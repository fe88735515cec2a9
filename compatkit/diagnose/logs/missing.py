"""What an import, attribute or argument error says was not there."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Literal

from compatkit.diagnose.logs.events import Event

_DOTTED = r"[^\W\d]\w{0,100}(?:\.\w{1,100}){0,20}"
_Q = "['\"`]?"
_CALLED = rf"(?<![\w.])(?P<owner>{_DOTTED}(?:\.<locals>\.[\w.]{{1,100}})?)\(\)"

Kind = Literal["module", "name", "member", "keyword", "arguments", "results"]

# Compiled only as far as they are tried.
_FORMS: list[tuple[Kind, str]] = [
    ("module", rf"[Nn]o module named {_Q}(?P<name>{_DOTTED})"),
    (
        "name",
        (
            rf"cannot import name {_Q}(?P<name>\w+){_Q}"
            rf"(?: from (?:partially initialized module )?{_Q}(?P<owner>{_DOTTED}){_Q})?"
            r"(?: \(most likely[^)]*\))?(?: \((?P<path>[^)]*)\))?"
        ),
    ),
    ("name", rf"[Mm]odule {_Q}(?P<owner>{_DOTTED}){_Q}(?: from '(?P<path>[^']*)')? has no attribute {_Q}(?P<name>\w+)"),
    ("name", rf"Can't get attribute '(?P<name>\w+)' on <module '(?P<owner>{_DOTTED})'"),
    ("name", rf"{_Q}module{_Q} object has no attribute {_Q}(?P<name>\w+)"),
    ("member", rf"(?<![\w.])(?P<owner>{_DOTTED}){_Q} (?:object |instance )?has no attribute {_Q}(?P<name>\w+)"),
    ("keyword", rf"{_CALLED} got (?:an unexpected|multiple values for)(?: keyword)? argument {_Q}(?P<name>\w+)"),
    ("keyword", rf"unexpected keyword argument {_Q}(?P<name>\w+)"),
    ("keyword", r"'(?P<name>\w+)' is an invalid keyword argument(?: for (?P<owner>\w+)\(\))?"),
    ("arguments", rf"{_CALLED} (?:missing \d+ required|takes .{{1,40}}arguments?)"),
    ("results", r"values to unpack \(expected (?P<name>\d+)"),
]


@dataclass(frozen=True)
class Missing:
    """A `module`; a `name` in a module; a class's `member`; a function's `keyword`, `arguments` or `results`."""

    kind: Kind
    name: str
    # The module, class or function, as far as the error and its statement tell.
    owner: str = ""
    # The file of the module that was found.
    path: str = ""
    # What the statement calls the object whose member is missing.
    receiver: str = ""

    @property
    def dotted(self) -> str:
        """As `uses` in a rule and `compatkit history` spell it."""
        if self.kind in ("keyword", "arguments"):
            return f"{self.owner}({self.name})"
        return ".".join(filter(None, [self.owner, self.name]))

    @property
    def module(self) -> str:
        return {"module": self.name, "name": self.owner}.get(self.kind, "")


def what_is_missing(event: Event, aliases: dict[str, str]) -> Missing | None:
    for kind, form in _FORMS:
        if found := re.search(form, event.text):
            groups = {key: value or "" for key, value in found.groupdict().items()}
            name, owner = groups.get("name", ""), groups.get("owner", "")
            if kind == "module":
                name = name if "'" in found[0] else _python_2_module(name, event.statement)
            elif kind == "name" and not owner:
                owner = _unaliased(_module_in(event.statement, name), aliases)
            elif kind == "results":
                owner = _last_call(event.statement)
            elif kind in ("keyword", "arguments"):
                owner = _unaliased(_callee(owner, name, event), aliases)
            receiver = _module_in(event.statement, name).rpartition(".")[2] if kind == "member" else ""
            return Missing(kind, name, owner, re.sub(r"\\+", "/", groups.get("path", "")), receiver)
    return None


def matches_use(missing: Missing, use: str) -> int:
    """How closely a rule's `uses` entry names what is missing: 3 exactly, down to 0 not at all."""
    if missing.kind == "results" or use.endswith("]"):
        return 2 * (missing.kind == "results" and use.endswith(f"().{missing.owner}[{missing.name}]"))
    if "()." in use:
        use = "*." + use.rpartition("().")[2]  # An error does not say which call an object came from.
    target, _, keyword = use.removesuffix(")").partition("(")
    wanted, owner = target.split("."), missing.owner.split(".")
    if missing.kind == "keyword" or keyword:
        if missing.kind != "keyword" or keyword != missing.name:
            return 0
        if owner[-1] in ("", "__init__", "init") and owner[-1] != wanted[-1]:
            return int(wanted[-1][0].isupper())
        return 0 if owner[-1] != wanted[-1] else 3 if missing.owner == target else 2
    found = missing.dotted.split(".")
    if missing.kind == "arguments" or found == wanted:
        return 3 if found == wanted else 0
    if missing.kind == "member":
        is_named = wanted[-2:] in (found[-2:], [missing.receiver, missing.name])
        return 2 if is_named else int(wanted == ["*", missing.name])
    if len(wanted) > 1 and found[: len(wanted)] == wanted:
        return 2 if missing.kind == "module" else 1  # Inside a module that went as a whole, or left a stub.
    # Packages export one module under several paths: `a._api.v2.train` is `a.train`.
    public = [part for part in found if not re.fullmatch(r"_\w*|api|v\d", part)]
    related = found[0].startswith(wanted[0]) or found[0] in wanted or wanted[0] in found
    return int(related and public[-2:] == wanted[-2:])


def _python_2_module(name: str, statement: str) -> str:
    """Python 2 names the rest of the path, from the part that it did not find."""
    imported = re.match(rf"(?:from|import) +({_DOTTED})", statement)
    if imported and f".{imported[1]}".endswith(f".{name}"):
        return imported[1].removesuffix(name) + name.partition(".")[0]
    return name


def _module_in(statement: str, name: str) -> str:
    found = re.match(rf"from +({_DOTTED}) +import", statement) or re.search(
        rf"(?<![\w.])({_DOTTED})\.{name}\b", statement
    )
    return found[1] if found else ""


def _callee(reported: str, keyword: str, event: Event) -> str:
    """The function as the statement calls it, where that is the one that the error means."""
    function = reported.removesuffix(".__init__")
    calls = re.findall(rf"(?<![\w.])({_DOTTED})\(", event.statement)
    if function in ("__init__", "init", "__new__"):
        calls = [call for call in calls if call.rpartition(".")[2][0].isupper() or call.endswith("." + function)]
        return calls[0] if calls and (keyword in event.statement or "**" in event.statement) else function
    same = [call for call in calls if call.rpartition(".")[2] == function.rpartition(".")[2]]
    return same[0] if same and "." not in function else function


def _last_call(statement: str) -> str:
    """The function whose result an assignment takes."""
    depth, name = 0, ""
    for word, bracket in re.findall(r"(\w{0,100})([()])", statement.partition("=")[2]):
        name = word if bracket == "(" and not depth else name
        depth += 1 if bracket == "(" else -1
    return name


def _unaliased(dotted: str, aliases: dict[str, str]) -> str:
    top, dot, rest = dotted.partition(".")
    return aliases.get(top, top) + dot + rest
