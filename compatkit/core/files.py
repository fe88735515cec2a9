"""Reading text as people save it, and writing so that nothing is ever half there."""

from __future__ import annotations

import codecs
import hashlib
import os
import shutil
from collections.abc import Mapping
from pathlib import Path

from compatkit.core.errors import InputError


def decode_text(data: bytes, origin: object) -> str:
    """Text with Unix line ends, from any common encoding."""
    try:
        text = data.decode("utf-16" if data[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE) else "utf-8-sig")
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        from charset_normalizer import from_bytes

        match = from_bytes(data).best()
        if match is None or "\0" in (text := str(match)):
            raise InputError("not-text", f"{origin} is not a text file.", "Give a text file, saved as UTF-8.")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_text(path: Path) -> str:
    try:
        return decode_text(path.read_bytes(), path)
    except OSError as error:
        raise InputError("unreadable", f"Cannot read {path}: {error.strerror}.", "Check the path.") from error


def write_files(contents: Mapping[Path, str]) -> None:
    """Replace files only once all the new contents are on disk."""
    drafts: dict[Path, Path] = {}
    try:
        for path, text in contents.items():
            target = path.resolve()  # A symbolic link stays one.
            target.parent.mkdir(parents=True, exist_ok=True)
            draft = drafts[target] = target.with_name(f".{target.name}.{os.urandom(4).hex()}.tmp")
            with draft.open("w", encoding="utf-8", newline="\n") as stream:
                stream.write(text)
                stream.flush()
                os.fsync(stream.fileno())
            if target.exists():
                shutil.copymode(target, draft)
        for target, draft in drafts.items():
            draft.replace(target)
    except OSError as error:
        error.filename = str(path)
        raise
    finally:
        for draft in drafts.values():
            draft.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    write_files({path: text})


def file_sha256(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as stream:
        while block := stream.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()


def text_sha256(text: str) -> str:
    return hashlib.sha256(text.encode("utf-8", "surrogateescape")).hexdigest()


def remove_tree(path: Path) -> None:
    """Delete what is at `path`, even a folder whose contents were made read-only. A link is not followed."""
    if path.is_symlink() or path.is_file():
        path.unlink(missing_ok=True)
    shutil.rmtree(path, ignore_errors=True)
    if path.exists():
        path.chmod(0o700)
        for parent, folders, files in os.walk(path):
            for name in folders + files if os.name == "nt" else folders:
                if not (entry := Path(parent, name)).is_symlink():
                    entry.chmod(0o700)
        shutil.rmtree(path, ignore_errors=True)
