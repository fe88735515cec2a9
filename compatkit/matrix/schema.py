"""TOML to frozen dataclasses and back. A dataclass's fields and annotations are the schema.

The field `as_of` is the key `as-of`, and `with_` is `with`. A `tuple[X, ...]` also takes a single X.
A `ValueError` from `__post_init__` is reported like any other problem.
"""

from __future__ import annotations

import dataclasses
import datetime
import functools
import json
import re
import types
import typing
from pathlib import Path
from typing import Any, Literal, TypeVar, Union

import tomli
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from compatkit.core.errors import InputError, did_you_mean
from compatkit.core.files import read_text

T = TypeVar("T")

FORMAT = 1

_PARSED: dict[object, tuple[typing.Callable[[str], object], str]] = {
    Requirement: (Requirement, 'a requirement such as "ray==1.1.*"'),
    SpecifierSet: (SpecifierSet, 'a specifier such as ">=1.2"'),
    Version: (Version, 'a version such as "1.2.0"'),
    re.Pattern: (re.compile, "a regular expression"),
    datetime.date: (datetime.date.fromisoformat, "a date such as 2021-03-15"),
}
_PLAIN: dict[object, str] = {str: "text in quotes", int: "a whole number", float: "a number", bool: "true or false"}


def load(kind: type[T], path: Path) -> T:
    """Read a TOML file that carries a format version."""
    return decode_versioned(kind, parse_toml(read_text(path), path), path)


def load_json(kind: type[T], path: Path) -> T:
    """The same for the JSON records that compatkit writes."""
    try:
        table = dict(json.loads(read_text(path)))
    except (ValueError, TypeError, RecursionError) as error:
        raise InputError("malformed-file", f"{path} is not a JSON object: {error}.", "Restore or delete it.") from error
    return decode_versioned(kind, table, path)


def parse_toml(text: str, origin: object) -> dict[str, Any]:
    try:
        return tomli.loads(text)
    except (tomli.TOMLDecodeError, RecursionError) as error:
        raise InputError("malformed-file", f"{origin} is not valid TOML: {error}.", "Correct that line.") from error


def decode_versioned(kind: type[T], table: dict[str, Any], origin: object) -> T:
    version = table.get("format")
    if type(version) is not int or version < 1:
        raise InputError(
            "malformed-file", f"{origin}: format: expected a format version.", f"Start it with `format = {FORMAT}`."
        )
    if version > FORMAT:
        raise InputError(
            "newer-format",
            f"{origin} has format {version}, and this compatkit reads up to format {FORMAT}.",
            "Upgrade compatkit.",
        )
    return decode(kind, {key: value for key, value in table.items() if key != "format"}, origin)


def decode(kind: type[T], table: object, origin: object) -> T:
    """Build `kind` from `table`, or raise one error that names every bad key."""
    problems: list[str] = []
    value = _decode(kind, table, "", problems)
    if problems:
        raise InputError(
            "malformed-file",
            "\n".join(f"{origin}: {problem}" for problem in problems),
            "Correct the key; docs/formats.md lists what each file takes.",
        )
    return typing.cast(T, value)


def encode(value: Any) -> Any:
    """The reverse of `decode`, leaving out fields that hold their default."""
    if dataclasses.is_dataclass(value):
        return {
            _key(field.name): encode(held)
            for field in dataclasses.fields(value)
            if (held := getattr(value, field.name)) != _default(field)
        }
    if isinstance(value, (tuple, list)):
        return [encode(item) for item in value]
    if isinstance(value, dict):
        return {key: encode(item) for key, item in value.items()}
    if isinstance(value, re.Pattern):
        return value.pattern
    return str(value) if isinstance(value, (Requirement, SpecifierSet, Version)) else value


def _key(name: str) -> str:
    return name.rstrip("_").replace("_", "-")


def _default(field: dataclasses.Field[Any]) -> object:
    return field.default if field.default_factory is dataclasses.MISSING else field.default_factory()


@functools.cache
def _fields(kind: type) -> dict[str, tuple[str, Any, bool]]:
    hints = typing.get_type_hints(kind)
    return {
        _key(field.name): (field.name, hints[field.name], _default(field) is dataclasses.MISSING)
        for field in dataclasses.fields(kind)
    }


def _decode(kind: Any, value: Any, path: str, problems: list[str]) -> object:
    origin, arguments = typing.get_origin(kind) or kind, typing.get_args(kind)
    if origin in _PLAIN:
        if type(value) is origin or (origin is float and type(value) is int):
            return value
        expected = _PLAIN[origin]
    elif origin in _PARSED:
        parse, expected = _PARSED[origin]
        if type(value) is origin:
            return value
        try:
            return parse(value)
        except (ValueError, TypeError, re.error):
            pass
    elif origin in (Union, types.UnionType):
        return None if value is None else _decode(arguments[0], value, path, problems)
    elif origin is Literal:
        if value in arguments:
            return value
        expected = "one of " + ", ".join(map(str, arguments))
    elif origin is tuple:
        if not isinstance(value, list):
            return (_decode(arguments[0], value, path, problems),)
        return tuple(_decode(arguments[0], item, f"{path}[{n}]", problems) for n, item in enumerate(value))
    elif not isinstance(value, dict):
        expected = "a table"
    elif origin is dict:
        return {key: _decode(arguments[1], item, f"{path}.{key}", problems) for key, item in value.items()}
    else:
        return _decode_table(kind, value, path, problems)
    problems.append(f"{path or 'top level'}: expected {expected}, found {value!r}.")
    return None


def _decode_table(kind: type, table: dict[str, object], path: str, problems: list[str]) -> object:
    fields, prefix, known_problems = _fields(kind), f"{path}." if path else "", len(problems)
    problems += [f"{prefix}{key}: unknown key. {did_you_mean(key, fields)}" for key in table if key not in fields]
    values = {}
    for key, (name, hint, required) in fields.items():
        if key in table:
            values[name] = _decode(hint, table[key], prefix + key, problems)
        elif required:
            problems.append(f"{prefix}{key}: missing.")
    if len(problems) == known_problems:
        try:
            return kind(**values)
        except ValueError as error:
            problems.append(f"{prefix}{error}")
    return None
