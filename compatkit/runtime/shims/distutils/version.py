"""`distutils.version`."""

import functools
import re

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


@functools.total_ordering
class Version:
    def __init__(self, vstring: "str | None" = None) -> None:
        if vstring:
            self.parse(vstring)

    def parse(self, vstring: str) -> None:
        raise NotImplementedError

    def _key(self) -> "Any":
        raise NotImplementedError

    def _key_of(self, other: object) -> "Any":
        if isinstance(other, str):
            other = type(self)(other)
        return other._key() if isinstance(other, type(self)) else None

    def __eq__(self, other: object) -> "Any":
        key = self._key_of(other)
        return NotImplemented if key is None else self._key() == key

    def __lt__(self, other: object) -> "Any":
        key = self._key_of(other)
        return NotImplemented if key is None else self._key() < key

    def __repr__(self) -> str:
        return "{} ('{}')".format(type(self).__name__, self)


class LooseVersion(Version):
    def parse(self, vstring: str) -> None:
        self.vstring = vstring
        parts = [part for part in re.split(r"(\d+|[a-z]+|\.)", vstring) if part not in ("", ".")]
        self.version = [int(part) if part.isdecimal() else part for part in parts]

    def _key(self) -> "Any":
        return self.version

    def __str__(self) -> str:
        return self.vstring


class StrictVersion(Version):
    def parse(self, vstring: str) -> None:
        match = re.fullmatch(r"([0-9]+)\.([0-9]+)(?:\.([0-9]+))?(?:([ab])([0-9]+))?", vstring)
        if not match:
            raise ValueError("invalid version number '{}'".format(vstring))
        self.version = tuple(int(number or 0) for number in match.group(1, 2, 3))
        self.prerelease = (match[4], int(match[5])) if match[4] else None

    def _key(self) -> "Any":
        return self.version, self.prerelease or ("final", 0)

    def __str__(self) -> str:
        numbers = self.version if self.version[2] else self.version[:2]
        return ".".join(map(str, numbers)) + "".join(map(str, self.prerelease or ()))
