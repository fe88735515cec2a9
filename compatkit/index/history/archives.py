"""The Python files of one release: by range requests from a wheel where possible, and cached."""

from __future__ import annotations

import json
import re
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from pathlib import Path

from compatkit.core.errors import CompatkitError
from compatkit.core.files import text_sha256, write_text
from compatkit.core.folders import cache_folder
from compatkit.index.client import File, Index, unreachable

MAX_DOWNLOAD = 150 << 20
_MAX_SOURCE = 4 << 20
_MAX_SOURCES = 200 << 20
_MODULE = re.compile(r".*\.(?:py|pyx|pyc|so|pyd)")
# What old wheels keep here is installed beside the rest.
_DATA_FOLDER = re.compile(r"^[^/]+\.data/(?:pure|plat)lib/")
DAMAGED = (zipfile.BadZipFile, tarfile.TarError, zlib.error, EOFError, NotImplementedError)


class UnreadableError(Exception):
    """This release cannot be read, though others may be. The argument says why."""


def best_file(files: Sequence[File]) -> File:
    """A wheel before an sdist, Python 3 before 2, and Linux first, as builds for other systems leave modules out."""

    def preference(file: File) -> tuple[bool, bool, bool, int]:
        for_linux = "-any." in file.filename or "linux" in file.filename
        return not file.is_wheel, bool(re.search(r"-(?:cp|py)2\d*-", file.filename)), not for_linux, file.size or 0

    return min(files, key=preference)


class Archive:
    """Paths are as installed for a wheel, and from the archive's root for an sdist."""

    def __init__(self, index: Index, file: File) -> None:
        self.file = file
        self._index = index
        self.folder = cache_folder("history") / text_sha256(file.sha256 or file.url)[:24]
        self._open = ExitStack()
        self._sources: dict[str, str] = {}

    def close(self) -> None:
        self._open.close()

    @cached_property
    def paths(self) -> list[str]:
        """Every file that is, or is compiled to, a module."""
        cached = self.folder / "paths.json"
        with suppress(OSError, ValueError):
            if isinstance(paths := json.loads(cached.read_bytes()), list):
                return paths
        with self._reading():
            paths = list(self._members)
        write_text(cached, json.dumps(paths))
        return paths

    def source(self, path: str) -> str:
        if path not in self._sources:
            cached = self.folder / f"{text_sha256(path)[:24]}.txt"
            try:
                self._sources[path] = cached.read_text("utf-8")
            except (OSError, ValueError):
                with self._reading():
                    self._sources[path] = self._extract(path)
                write_text(cached, self._sources[path])
        return self._sources[path]

    def _extract(self, path: str) -> str:
        member = self._members[path]
        if member.file_size > _MAX_SOURCE:
            raise UnreadableError(f"{path} is too large to read")
        return self._zip.read(member).decode("utf-8-sig", "replace")

    @cached_property
    def _members(self) -> dict[str, zipfile.ZipInfo]:
        members = (member for member in self._zip.infolist() if _MODULE.fullmatch(member.filename))
        return {_DATA_FOLDER.sub("", member.filename): member for member in members}

    @cached_property
    def _zip(self) -> zipfile.ZipFile:
        import remotezip

        local = self.folder / "sources.zip"
        if not zipfile.is_zipfile(local):
            if self.file.filename.endswith((".whl", ".zip")) and self.file.url.startswith("http"):
                # Some indexes refuse a range that counts from the end. Any that refuses more is read whole.
                with suppress(remotezip.RemoteZipError):
                    remote = remotezip.RemoteZip(
                        self.file.url, session=self._index.session, support_suffix_range=False, allow_redirects=True
                    )
                    opened: zipfile.ZipFile = self._open.enter_context(remote)
                    return opened
            self._download_sources(local)
        return self._open.enter_context(zipfile.ZipFile(local))

    def _download_sources(self, target: Path) -> None:
        """Keep only the Python files, so that the next question needs no download."""
        self.folder.mkdir(exist_ok=True)
        if (self.file.size or self._announced_size()) > MAX_DOWNLOAD:
            raise UnreadableError(f"it would take a download of over {MAX_DOWNLOAD >> 20} MB")
        with tempfile.TemporaryDirectory(dir=self.folder) as scratch:
            whole, draft = self._index.download(self.file, Path(scratch, "whole")), Path(scratch, "draft")
            with zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED) as kept:
                total = 0
                for name, content in modules_in(whole, lambda name: _MAX_SOURCE + 1 if name.endswith(".py") else 0):
                    if (total := total + len(content)) > _MAX_SOURCES:
                        raise UnreadableError("its sources are too large to read")
                    if name not in kept.NameToInfo:
                        kept.writestr(name, content)
            draft.replace(target)

    def _announced_size(self) -> int:
        with self._index.session.get(self.file.url, stream=True) as response:
            length = response.headers.get("content-length", "")
        return int(length) if length.isdigit() else 0

    @contextmanager
    def _reading(self) -> Iterator[None]:
        import remotezip
        import requests
        import urllib3

        try:
            yield
        except DAMAGED as error:
            raise UnreadableError("its archive is damaged") from error
        except (remotezip.RemoteZipError, requests.RequestException, urllib3.exceptions.HTTPError) as error:
            raise unreachable(f"no complete answer for {self.file.filename}.") from error
        except CompatkitError as error:
            cause = error.__cause__
            response = cause.response if isinstance(cause, requests.HTTPError) else None
            if error.code == "hash-mismatch" or (response is not None and response.status_code in (403, 404, 410)):
                raise UnreadableError("the index lists its file but does not serve it intact") from error
            raise


def modules_in(archive: Path, size_to_read: Callable[[str], int]) -> Iterator[tuple[str, bytes]]:
    """Nothing is extracted to disk, so a member's name cannot lead anywhere."""
    if zipfile.is_zipfile(archive):
        with zipfile.ZipFile(archive) as zipped:
            for name in filter(_MODULE.fullmatch, zipped.namelist()):
                if size := size_to_read(name):
                    with zipped.open(name) as stream:
                        yield name, stream.read(size)
                else:
                    yield name, b""
        return
    with tarfile.open(archive, "r|*") as tarred:
        for member in tarred:
            if member.isfile() and _MODULE.fullmatch(member.name) and (content := tarred.extractfile(member)):
                name = member.name.removeprefix("./")
                yield name, content.read(size_to_read(name))
