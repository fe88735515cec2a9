"""What a log says, as data: the name that was missing, the build that failed, the versions that it gives away."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Literal

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from compatkit.diagnose.finding import ErrorDetails, RefusedKeyword
from compatkit.diagnose.logs.events import Event, Log

_DOTTED = r"[^\W\d]\w{0,100}(?:\.\w{1,100}){0,20}"
_Q = "['\"`]?"
_CALLED = rf"(?<![\w.])(?P<owner>{_DOTTED}(?:\.<locals>\.[\w.]{{1,100}})?)\(\)"

MissingKind = Literal["module", "name", "member", "keyword", "arguments", "results"]

# Compiled only as far as they are tried.
_FORMS: list[tuple[MissingKind, str]] = [
    ("module", rf"[Nn]o module (?:named |(?={_Q}\w+\.\w)){_Q}(?P<name>{_DOTTED})"),
    (
        "name",
        (
            rf"cannot import name {_Q}(?P<name>\w+){_Q}"
            rf"(?: from (?:partially initialized module )?{_Q}(?P<owner>{_DOTTED}){_Q})?"
            r"(?: \(most likely[^)]*\))?(?: \((?P<path>[^)]*)\))?"
        ),
    ),
    ("name", rf"[Mm]odule {_Q}(?P<owner>{_DOTTED}){_Q}(?: from '(?P<path>[^']*)')? has no attribute {_Q}(?P<name>\w+)"),
    ("name", rf"AttributeError: (?P<owner>{_DOTTED})\.(?P<name>\w+) (?:was|has been) removed\b"),
    ("name", rf"Can't get attribute '(?P<name>\w+)' on <module '(?P<owner>{_DOTTED})'"),
    ("name", rf"{_Q}module{_Q} object has no attribute {_Q}(?P<name>\w+)"),
    ("member", rf"(?<![\w.])(?P<owner>{_DOTTED}){_Q} (?:object |instance )?has no attribute {_Q}(?P<name>\w+)"),
    ("member", rf"Unknown (?P<owner>config) parameter {_Q}(?P<name>\w+)"),
    ("keyword", rf"{_CALLED} got (?:an unexpected|multiple values for)(?: keyword)? argument {_Q}(?P<name>\w+)"),
    ("keyword", rf"unexpected keyword argument {_Q}(?P<name>\w+)"),
    ("keyword", r"'(?P<name>\w+)' is an invalid keyword argument(?: for (?P<owner>\w+)\(\))?"),
    ("arguments", rf"{_CALLED} missing \d+ required(?: [\w-]+ arguments?: {_Q}(?P<required>\w+))?"),
    ("arguments", rf"{_CALLED} takes .{{1,40}}arguments?"),
    ("results", r"values to unpack \(expected (?P<name>\d+)"),
]

_ID = rf"{_Q}(?:[\w.]{{1,80}}:)?(?P<id>[\w/.-]{{0,80}}\w){_Q}"
_UNKNOWN_ENVIRONMENT = [
    rf"No registered env with id:? {_ID}",
    rf"Environment version {_Q}(?P<version>v\d+){_Q} for (?:environment )?{_ID} (?:is deprecated|doesn't exist)",
    rf"Env(?:ironment)? {_ID} (?:doesn't exist|not found \(valid versions)",
]

# Whatever goes from a log into a command passes this first.
PACKAGE_NAME = r"[A-Za-z0-9](?:[A-Za-z0-9._-]{0,60}[A-Za-z0-9])?"

_BUILD_WORDS = (
    "Failed",
    "not build",
    "setup.py",
    "setup command",
    "metadata-gen",
    "did not run",
    "errored out",
    "... error",
)
_BUILD_FAILED = (
    r"(?:Failed (?:building (?:wheel|editable) for|to (?:download and )?build(?! installable))"
    rf"|Could not build wheels for|error in(?= \S+ setup command)) [`']?({PACKAGE_NAME})"
    rf"|Running setup\.py install for ({PACKAGE_NAME}) \.\.\. error"
    rf"|Building (?:wheel|editable) for ({PACKAGE_NAME}) \([\w. ]{{1,20}}\)"
    r"(?: \.\.\. error| did not run|: finished with status 'error)"
    r"|metadata-generation-failed|Getting requirements to build \w+ did not run|egg_info\"? (?:failed|did not run)"
    r"|Command errored out with exit status"
)
_COLLECTED = (
    rf"(?m)^ *Collecting (?!git\+|http)({PACKAGE_NAME})"
    rf"|pip-(?:install|build)-(?!env)\w+[/\\]({PACKAGE_NAME}?)(?:_[0-9a-f]{{32}})?[/\\]"
)

_NUMBER = r"\d{1,4}(?:\.\d{1,4}){1,3}"
_NAME = r"[A-Za-z][\w-]{0,40}"
_PYTHON_FOLDER = re.compile(
    r"/lib(?:64)?/python([23])\.(\d\d?)/|/Python([23])(\d\d?)(?:-32)?/|/Python/([23])\.(\d\d?)[./]"
)
_BUILD_PYTHON = r"(?:[/\\][Pp]ython3\.?|-cpython-3|-cp3|support Python 3\.)(\d\d?)\b"
_MENTIONS = (
    rf"(?m)/({_NAME})-({_NUMBER})[\w.+]{{0,20}}(?:-py\d[^/\s]{{0,40}}\.egg|\.dist-info)"
    rf"|you have ({_NAME}) ({_NUMBER})"
    rf"|^[ *-]{{0,4}}({_NAME})(?: ?==? ?| +|: +)v?({_NUMBER})\S{{0,20}}$"
    rf"|\b({_NAME}) [Vv]ersion(?::| is)? +v?({_NUMBER})"
)
_JUST_INSTALLED = re.compile(r"Successfully installed (.*)")

_FILE = re.compile(r'File "([^"\n]+\.py)", line')
_MISSING_NAME = re.compile(r"(?:has no attribute|cannot import name|unexpected keyword argument) '?(\w+)")
_MISSING_MODULE = re.compile(r"No module named '?([A-Za-z_][\w.]*\w|\w)")
_ASKS_TO_INSTALL = re.compile(r"pip3? install (?:-U |--upgrade )?[\"'`]?([A-Za-z][\w.-]*\w(?:\[[\w, -]+\])?)")
# Python does not say whose `__init__` it was, but the last line of the traceback shows what was called.
_REFUSED_KEYWORD = (
    r'-packages[/\\]([^"\n]+)\.py", line .*\n.*?(?<![\w.])(\w+)\(.*\n(?:[ ~^]+\n)?'
    r"TypeError: .* unexpected keyword argument '(\w+)'"
)
_UV_BUILD_FAILED = re.compile(r"Failed to (?:download and )?build `([\w.-]+)==")


@dataclass(frozen=True)
class Missing:
    """A `module`; a `name` in a module; a class's `member`; a function's `keyword`, `arguments` or `results`."""

    kind: MissingKind
    name: str
    # The module, class or function, as far as the error and its statement tell.
    owner: str = ""
    # The file of the module that was found.
    path: str = ""
    # What the statement calls the object whose member is missing.
    receiver: str = ""
    # The first parameter that a call left out.
    required: str = ""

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
                name = name if "'" in found[0] or "named" not in found[0] else _python_2_module(name, event.statement)
            elif kind == "name" and not owner:
                owner = _unaliased(_module_in(event.statement, name), aliases)
            elif kind == "results":
                owner = _last_call(event.statement)
            elif kind in ("keyword", "arguments"):
                owner = _unaliased(_callee(owner, name, event), aliases)
            receiver = _module_in(event.statement, name).rpartition(".")[2] if kind == "member" else ""
            path = re.sub(r"\\+", "/", groups.get("path", ""))
            return Missing(kind, name, owner, path, receiver, groups.get("required", ""))
    return None


def unknown_environment(event: Event) -> str:
    """The id that `make` did not find. From gym 0.22 on, the error may leave out its version."""
    for form in _UNKNOWN_ENVIRONMENT if "nv" in event.text else ():
        if found := re.search(form, event.text):
            return "-".join(filter(None, [found["id"], found.groupdict().get("version")]))
    return ""


def matches_use(missing: Missing, use: str) -> int:
    """How closely a rule's `uses` entry names what is missing: 3 exactly, down to 0 not at all."""
    if missing.kind == "results" or use.endswith("]"):
        return 2 if missing.kind == "results" and use.endswith(f"().{missing.owner}[{missing.name}]") else 0
    if "()." in use:
        use = "*." + use.rpartition("().")[2]  # An error does not say which call an object came from.
    target, _, keyword = use.removesuffix(")").partition("(")
    wanted, owner = target.split("."), missing.owner.split(".")
    if missing.kind == "keyword" or keyword:
        if missing.kind != "keyword" or keyword != missing.name:
            return 0
        if owner[-1] in ("", "__init__", "init") and owner[-1] != wanted[-1]:
            return int(wanted[-1][0].isupper())
        if owner[-1] != wanted[-1]:
            return 0
        return 3 if missing.owner == target else 2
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


def imported_from(text: str, name: str) -> str:
    """The module that the code in a paste takes `name` from, where the error does not say."""
    modules = set(re.findall(rf"\bfrom +({_DOTTED}) +import +[\w, (]{{0,200}}\b{name}\b", text))
    return modules.pop() if len(modules) == 1 else ""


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


@dataclass(frozen=True)
class SourceBuild:
    """One that failed."""

    package: str
    # Where the installer last speaks of it.
    event: Event
    # Old pips fall back on another way of installing.
    recovered: bool
    # Where the log gives them.
    version: Version | None = None
    python: Version | None = None


def failed_build(log: Log) -> SourceBuild | None:
    failures = list(re.finditer(_BUILD_FAILED, log.text)) if any(word in log.text for word in _BUILD_WORDS) else []
    if not failures:
        return None
    end = failures[-1].end()
    named = [name for found in failures for name in found.groups() if name]
    named = named[-1:] or ["".join(groups) for groups in re.findall(_COLLECTED, log.text[: end + 200])[-1:]]
    if not named:
        return None
    spelt = "[-_.]".join(map(re.escape, re.split(r"[-_.]", named[0])))
    version = re.search(rf"(?i)(?<![\w-]){spelt}(?:==|-| )({_NUMBER})", log.text)
    python = re.search(_BUILD_PYTHON, log.text)
    return SourceBuild(
        canonicalize_name(named[0]),
        log.event_at(end - 1),
        "Successfully installed" in log.text[end:],
        Version(version[1]) if version else None,
        Version(f"3.{python[1]}") if python else None,
    )


def python_in_paths(paths: Iterable[str]) -> Version | None:
    """The interpreter's minor version, if all the paths agree on it."""
    found = {".".join(filter(None, match.groups())) for path in paths if (match := _PYTHON_FOLDER.search(path))}
    return Version(found.pop()) if len(found) == 1 else None


def versions_in_text(text: str, packages: Collection[str]) -> dict[str, Version]:
    """The last version given for each of `packages`."""
    pairs = [
        pair for line in _JUST_INSTALLED.findall(text) for pair in re.findall(rf"(?<!\S)({_NAME})-({_NUMBER})", line)
    ]
    pairs += [tuple(filter(None, groups)) for groups in re.findall(_MENTIONS, text)]
    named: dict[str, str] = {canonicalize_name(name): number for name, number in pairs}
    return {name: Version(number) for name, number in named.items() if name in packages}


def error_details(text: str, exception: str = "") -> ErrorDetails:
    """Read from one traceback, or from the end of a log, where a package may report an error in its own words."""
    refused = None
    for path, callee, keyword in re.findall(_REFUSED_KEYWORD, text)[-1:] if "unexpected keyword" in text else ():
        refused = RefusedKeyword(re.sub(r"[/\\]", ".", path).removesuffix(".__init__"), callee, keyword)
    return ErrorDetails(
        exception=exception,
        files=_latest_first(re.sub(r"\\+", "/", path) for path in _FILE.findall(text)),
        missing_modules=_latest_first(_MISSING_MODULE.findall(text)),
        refused_keyword=refused,
        asks_to_install=_latest_first(filter(_is_requirement, _ASKS_TO_INSTALL.findall(text))),
        failed_builds=_latest_first(map(canonicalize_name, _UV_BUILD_FAILED.findall(text))),
        missing_name=next(reversed(_MISSING_NAME.findall(text)), ""),
    )


def _latest_first(found: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(reversed(list(found))))


def _is_requirement(text: str) -> bool:
    try:
        Requirement(text)
    except InvalidRequirement:
        return False
    return True
