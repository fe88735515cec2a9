"""A log of any size as a text of bounded size, in one pass."""

from __future__ import annotations

import codecs
import re
from collections.abc import Collection, Iterable, Iterator
from itertools import chain
from typing import IO

from compatkit.core import progress
from compatkit.core.errors import InputError, redact
from compatkit.diagnose.logs.excerpts import PART, Excerpts

MAX_LOG_SIZE = 2 << 30
MAX_LINE = 2000

_BLOCK = 1 << 18
_WHOLE = 8 * PART
_OVERLAP = 200
_NOT_IN_TEXT = re.compile(r"[\x01-\x06\x0e-\x1a\x1c-\x1f]")


def read_log(log: str | IO[bytes] | IO[str], symptoms: Collection[str] = ()) -> str:
    """A short log whole. Of a long one, the start, the end, and the lines around each new kind of failure."""
    blocks = _whole_lines(_decoded(log))
    head = _take(blocks, _WHOLE)
    if sum(map(len, head)) < _WHOLE:
        return "".join(head)
    excerpts = Excerpts(symptoms)
    end = ""
    for block in chain(head, blocks):
        excerpts.add(block)
        end = (end + block)[-PART:]
    start = "".join(head)[:PART]
    return "\n\n".join([start.rpartition("\n")[0], excerpts.text(), end.partition("\n")[2]])


def _take(blocks: Iterator[str], size: int) -> list[str]:
    taken = []
    for block in blocks:
        taken.append(block)
        if (size := size - len(block)) <= 0:
            break
    return taken


def _decoded(log: str | IO[bytes] | IO[str]) -> Iterator[str]:
    if isinstance(log, str):
        yield from (log[start : start + _BLOCK] for start in range(0, len(log), _BLOCK))
        return
    size, decoder = 0, None
    while block := log.read(_BLOCK):
        if (size := size + len(block)) > MAX_LOG_SIZE:
            raise InputError(
                "log-too-large",
                f"The log is larger than {MAX_LOG_SIZE >> 20} MiB.",
                "Give its end: `tail -c 100000000 FILE | compatkit explain`.",
            )
        if size > _WHOLE:
            progress.detail(f"Read {size / 1e6:.0f} MB of the log")
        if isinstance(block, str):
            yield block
        else:
            # Programs that write to one log do not agree on an encoding, so a stray byte is not an error.
            decoder = decoder or codecs.getincrementaldecoder(_encoding(block))("replace")
            yield decoder.decode(block)


def _encoding(start: bytes) -> str:
    """What decides a cause is ASCII, which survives being read as UTF-8 from any code page."""
    encoding = "utf-16" if start[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE) else "utf-8-sig"
    text = start.decode(encoding, "replace")
    if text and len(_NOT_IN_TEXT.findall(text)) * 50 >= len(text.replace("\0", "")):
        raise InputError(
            "not-text", "The log is not text.", "Give what the program printed; unpack a compressed log first."
        )
    return encoding


def _whole_lines(blocks: Iterable[str]) -> Iterator[str]:
    """Blocks that end with a line, have no overlong line and hold no credentials."""
    rest = ""
    for block in blocks:
        text = (rest + block).replace("\0", "")
        held_back = "\r" if text.endswith("\r") else ""
        text = text.removesuffix("\r").replace("\r\n", "\n").replace("\r", "\n")
        lines = (redact(text) if "://" in text else text).split("\n")
        if max(map(len, lines)) > MAX_LINE:
            lines = [piece for line in lines for piece in _pieces(line)]
        rest = lines.pop() + held_back
        yield "\n".join([*lines, ""])
    yield rest.removesuffix("\r")


def _pieces(line: str) -> Iterator[str]:
    """Pieces overlap, so that a message is whole in one of them."""
    start = 0
    while len(line) - start > MAX_LINE:
        yield line[start : start + MAX_LINE]
        start += MAX_LINE - _OVERLAP
    yield line[start:]
