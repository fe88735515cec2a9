"""Finding where a name comes and goes, by reading few of a package's releases."""

from __future__ import annotations

import json
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import astuple, dataclass, replace
from itertools import groupby, pairwise

from packaging.version import Version

from compatkit.core import progress
from compatkit.core.errors import CompatkitError, InputError
from compatkit.core.files import text_sha256, write_text
from compatkit.core.folders import describe_os_error
from compatkit.index.client import File, Index
from compatkit.index.history.archives import Archive, UnreadableError, best_file
from compatkit.index.history.lookup import Answer, ApiName, State, look_up, unknown

# Bisection alone misses a name that came and went between two releases, so this many are read to begin with.
FIRST_SAMPLE = 12
_AT_ONCE = 6
# Answers are cached under this number: raise it when `look_up` would answer differently.
_LOOKUP_REVISION = 2


@dataclass(frozen=True)
class ReleaseSpan:
    """Consecutive releases that answer alike."""

    first: Version
    last: Version
    state: State
    reason: str | None = None


@dataclass(frozen=True)
class ApiHistory:
    name: str
    package: str
    spans: tuple[ReleaseSpan, ...]
    releases: int
    # A release between two that were read and agree is taken to agree with them.
    read: int


def find_history(
    index: Index,
    package: str,
    name: ApiName,
    *,
    every_release: bool = False,
    most_reads: int | None = None,
    seconds: float | None = None,
) -> ApiHistory:
    """`most_reads` ends the search for a name that has not been seen yet.

    Raises `too-slow` once `seconds` have passed; what was read by then stays in the cache.
    """
    releases = _releases(index, package)
    versions, files = list(releases), list(releases.values())
    deadline = None if seconds is None else time.monotonic() + seconds

    def read(position: int) -> Answer:
        if deadline is not None and time.monotonic() > deadline:
            raise CompatkitError("too-slow", f"Reading {package} takes long.", f"Run `compatkit history {name}`.")
        return _answer(index, files[position], name)

    def read_all(positions: list[int]) -> Iterable[Answer]:
        progress.detail(f"Reading {package} {', '.join(str(versions[position]) for position in positions)}")
        return pool.map(read, positions)

    pool = ThreadPoolExecutor(_AT_ONCE)
    try:
        sample = len(versions) if every_release else FIRST_SAMPLE
        answers = bisect_changes(len(versions), read_all, sample, most_reads)
        found = [answer for answer in answers.values() if answer.state == "present"]
        if found and all(answer.is_module for answer in found) and not name.is_module:
            # It has only ever been a module, so a release that makes names at run time can be judged after all.
            name = replace(name, is_module=True)
            answers = bisect_changes(len(versions), read_all, sample, most_reads)
    except OSError as error:  # Those who ask only in passing go on without the answer.
        raise describe_os_error(error) from error
    finally:
        pool.shutdown(cancel_futures=True)
    spans = []
    for state, run in groupby(sorted(answers), key=lambda position: answers[position].state):
        positions = list(run)
        spans.append(ReleaseSpan(versions[positions[0]], versions[positions[-1]], state, answers[positions[-1]].reason))
    return ApiHistory(str(name), package, tuple(spans), len(versions), len(answers))


def release_has(index: Index, files: list[File], name: ApiName) -> State:
    """What one release, given by its files, says of `name`."""
    return _answer(index, best_file(files), name).state


def absent_names(index: Index, files: list[File], names: Iterable[ApiName]) -> set[ApiName]:
    """Those that one release certainly lacks. It is opened once for them all."""
    with closing(Archive(index, best_file(files))) as archive:
        return {name for name in names if _answer_in(archive, name).state == "absent"}


def bisect_changes(
    count: int, read_all: Callable[[list[int]], Iterable[Answer]], sample: int, most_reads: int | None = None
) -> dict[int, Answer]:
    """Read an even sample, then halve each gap whose ends differ. Until the name is seen, halve every gap."""
    answers: dict[int, Answer] = {}
    wanted = sorted({step * (count - 1) // max(sample - 1, 1) for step in range(sample)})
    while wanted:
        answers.update(zip(wanted, read_all(wanted), strict=True))
        seen = any(answer.state == "present" for answer in answers.values())
        searching = not seen and (most_reads is None or 2 * len(answers) <= most_reads)
        wanted = [
            (low + high) // 2
            for low, high in pairwise(sorted(answers))
            if high - low > 1
            and (answers[low].state != answers[high].state or (searching and answers[low].state == "absent"))
        ]
    return answers


def _answer(index: Index, file: File, name: ApiName) -> Answer:
    with closing(Archive(index, file)) as archive:
        return _answer_in(archive, name)


def _answer_in(archive: Archive, name: ApiName) -> Answer:
    cached = archive.folder / f"{text_sha256(f'{_LOOKUP_REVISION} {name!r}')[:24]}.json"
    with suppress(OSError, ValueError, TypeError):
        return Answer(*json.loads(cached.read_bytes()))
    try:
        answer = look_up(archive, name)
    except UnreadableError as error:
        return unknown(str(error))
    except RecursionError:
        return unknown("its source is nested too deeply to read")
    write_text(cached, json.dumps(astuple(answer)))
    return answer


def _releases(index: Index, package: str) -> dict[Version, File]:
    releases = index.releases(package)
    if not releases:
        raise InputError(
            "unknown-package",
            f"The index has no package named {package}.",
            "If the module comes from a package of another name, give that with --package.",
        )
    finals = {version: files for version, files in releases.items() if not version.is_prerelease}
    return {version: best_file(files) for version, files in (finals or releases).items()}
