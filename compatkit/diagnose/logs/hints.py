"""The versions that a log gives away in paths and in passing."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable

from packaging.utils import canonicalize_name
from packaging.version import Version

_NUMBER = r"\d{1,4}(?:\.\d{1,4}){1,3}"
_NAME = r"[A-Za-z][\w-]{0,40}"
_PYTHON_FOLDER = re.compile(
    r"/lib(?:64)?/python([23])\.(\d\d?)/|/Python([23])(\d\d?)(?:-32)?/|/Python/([23])\.(\d\d?)[./]"
)
_MENTIONS = (
    rf"(?m)/({_NAME})-({_NUMBER})[\w.+]{{0,20}}(?:-py\d[^/\s]{{0,40}}\.egg|\.dist-info)"
    rf"|you have ({_NAME}) ({_NUMBER})"
    rf"|^[ *-]{{0,4}}({_NAME})(?: ?==? ?| +|: +)v?({_NUMBER})\S{{0,20}}$"
    rf"|\b({_NAME}) [Vv]ersion(?::| is)? +v?({_NUMBER})"
)
_JUST_INSTALLED = re.compile(r"Successfully installed (.*)")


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
