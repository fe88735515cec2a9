"""What can be known of a value in a setup.py without running it."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

_MOST_ITEMS = 5000
_MOST_SPELLINGS = 8
_DEEPEST_TABLE = 3
_LONGEST_TEXT = 100_000
_LIST_FILE = re.compile(r"(?=.*(?:req|dep))[\w./-]{1,200}\.(?:txt|in|pip)", re.I)


@dataclass(frozen=True)
class Text:
    value: str
    line: int
    # It is there on some machines only.
    conditional: bool = False
    # It stands for the contents of the file that `value` names.
    is_file: bool = False


# None is what only running the file would tell. A tuple is a flattened list, or the strings that one string may be.
Items = tuple[Text | None, ...]
Value = Text | Items | dict[str, "Value"] | None


def items(value: Value) -> Items:
    return value if isinstance(value, tuple) else (value if isinstance(value, Text) else None,)


def flattened(values: Iterable[Value]) -> Items:
    return tuple(itertools.islice(dict.fromkeys(item for value in values for item in items(value)), _MOST_ITEMS))


def either(first: Value, second: Value, depth: int = 0) -> Value:
    """The value after two branches. What only one of them gives is conditional."""
    if first is second or (isinstance(first, Text) and isinstance(second, Text) and first.value == second.value):
        return first
    if isinstance(first, dict) and isinstance(second, dict) and depth < _DEEPEST_TABLE:
        return either_table(first, second, depth + 1)
    ones, others = ({item and item.value: item for item in items(value)} for value in (first, second))
    certain = {key for key, item in ones.items() if item and (other := others.get(key)) and not other.conditional}
    return tuple(
        item if key in certain or item is None else replace(item, conditional=True)
        for key, item in {**ones, **others, **ones}.items()
    )


def either_table(first: dict[str, Value], second: dict[str, Value], depth: int = 0) -> dict[str, Value]:
    return {**second, **{key: either(value, second.get(key, value), depth) for key, value in first.items()}}


def joined(parts: Sequence[Value], line: int, separator: str = "") -> Value:
    """The string that `parts` make, or each that they may make."""
    spellings: list[Text | None] = []
    for choice in itertools.islice(itertools.product(*map(items, parts)), _MOST_SPELLINGS):
        known = [part for part in choice if part and not part.is_file]
        text = separator.join(part.value for part in known)
        is_whole = len(known) == len(choice) and len(text) < _LONGEST_TEXT
        spellings.append(Text(text, line, any(part.conditional for part in known)) if is_whole else None)
    return spellings[0] if len(spellings) == 1 else tuple(spellings)


def joined_path(parts: Sequence[Value], line: int) -> Value:
    """A path from the script's own folder, which is what an unknown start nearly always is."""
    return joined(list(itertools.dropwhile(lambda part: part is None, parts)) or [None], line, "/")


def formatted(template: Text, slot: str, arguments: dict[str, Value]) -> Value:
    """`slot` matches a place holder and captures its name. Arguments without a name go by their position."""
    pieces, positions = re.split(slot, template.value), map(str, itertools.count())
    parts = [
        arguments.get(piece or next(positions)) if number % 2 else replace(template, value=piece)
        for number, piece in enumerate(pieces)
    ]
    return joined(parts, template.line)


def split(text: Text, separator: str | None) -> Items:
    lines = enumerate(text.value.split("\n"), text.line)
    return tuple(replace(text, value=word, line=number) for number, line in lines for word in line.split(separator))


def derived(inputs: Iterable[Value]) -> Value:
    """The result of code that is not followed. If a requirements file went in, its lines are taken to come out."""
    files = tuple(
        replace(item, value=item.value.lstrip("/"), is_file=True)
        for item in flattened(inputs)
        if item and _LIST_FILE.fullmatch(item.value[:300])
    )
    return files or None
