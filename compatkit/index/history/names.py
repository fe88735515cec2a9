"""What is looked for, and what one release can say about it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from compatkit.core.errors import InputError

State = Literal["present", "absent", "unknown"]


@dataclass(frozen=True)
class ApiName:
    """A module, something in one or in one of its classes, or a keyword parameter of a function."""

    parts: tuple[str, ...]
    keyword: str | None = None
    # Only a module will do, as for an `import`. Fewer tricks can make one of those than make a name.
    is_module: bool = False

    @classmethod
    def parse(cls, text: str) -> ApiName:
        dotted, bracket, rest = text.strip().partition("(")
        keyword = rest.removesuffix(")").strip().removesuffix("=")
        parts = tuple(dotted.split("."))
        if not all(word.isidentifier() for word in (*parts, keyword or "_")) or (bracket and not rest.endswith(")")):
            raise InputError(
                "bad-name",
                f"{text!r} is not a dotted Python name.",
                'Write it as it is imported: gym.wrappers.Monitor, or "ray.init(redis_password)" for a keyword.',
            )
        return cls(parts, keyword or None)

    def __str__(self) -> str:
        return ".".join(self.parts) + (f"({self.keyword})" if self.keyword else "")


@dataclass(frozen=True)
class Answer:
    state: State
    # Why the files cannot tell.
    reason: str | None = None
    # What is present is a module.
    is_module: bool = False


PRESENT, ABSENT = Answer("present"), Answer("absent")


def unknown(reason: str) -> Answer:
    return Answer("unknown", reason)
