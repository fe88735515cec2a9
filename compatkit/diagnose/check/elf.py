"""The libraries that a 64-bit Linux shared object asks the loader for. `ldd` would run the file to tell."""

from __future__ import annotations

import os
import struct
from typing import BinaryIO, NamedTuple

_MAGIC = b"\x7fELF\x02\x01"
_LOAD, _DYNAMIC = 1, 2
_NEEDED, _STRINGS, _RPATH, _RUNPATH = 1, 5, 15, 29


class Links(NamedTuple):
    needed: tuple[str, ...] = ()
    # Its own search path, with $ORIGIN filled in.
    folders: tuple[str, ...] = ()


def read_links(path: str) -> Links:
    """Nothing for a file that is missing, damaged or of another kind."""
    try:
        with open(path, "rb") as stream:
            return _links(stream, os.path.dirname(path))
    except (OSError, struct.error, StopIteration, ValueError, OverflowError):
        return Links()


def _links(stream: BinaryIO, origin: str) -> Links:
    def read(offset: int, size: int) -> bytes:
        stream.seek(offset)
        return stream.read(min(size, 1 << 16))

    magic, table, count = struct.unpack("<6s26xQ16xH", read(0, 58))
    if magic != _MAGIC:
        return Links()
    segments = list(struct.iter_unpack("<I4xQQ8xQ16x", read(table, 56 * count)))
    dynamic = next(read(offset, size) for kind, offset, _, size in segments if kind == _DYNAMIC)
    entries = list(struct.iter_unpack("<qQ", dynamic))
    address = next(value for tag, value in entries if tag == _STRINGS)
    strings = next(
        offset + address - start
        for kind, offset, start, size in segments
        if kind == _LOAD and 0 <= address - start < size
    )

    def texts(*tags: int) -> list[str]:
        return [os.fsdecode(read(strings + value, 4096).partition(b"\0")[0]) for tag, value in entries if tag in tags]

    search = ":".join(texts(_RPATH, _RUNPATH)).replace("${ORIGIN}", origin).replace("$ORIGIN", origin)
    return Links(tuple(texts(_NEEDED)), tuple(filter(None, search.split(":"))))
