"""Large wheels go into uv's cache while the rest of the lock is still being worked out.

uv locks each wheel that it fetches, so the install waits for a download that is under way, and then uses it.
"""

from __future__ import annotations

import subprocess
import sys
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from datetime import date
from pathlib import Path

from packaging.version import Version

from compatkit.core.errors import CompatkitError
from compatkit.index.wheels import has_wheel
from compatkit.infer.context import Context
from compatkit.infer.draft import Draft
from compatkit.matrix.lock import Lock
from compatkit.matrix.versions import is_old_python
from compatkit.resolve.backends import write_lines
from compatkit.resolve.releases import released
from compatkit.toolchain.uv import Uv

LARGE_BYTES = 30 << 20


class EarlyDownloads:
    """Only a head start: whatever fails here, the install does itself."""

    def __init__(self, context: Context, scratch: Path) -> None:
        self._context, self._scratch = context, scratch
        self._jobs: dict[tuple[str, str, Version], subprocess.Popen[bytes] | None] = {}

    def expect(self, draft: Draft) -> None:
        """The frameworks that a solve is likely to choose. A GPU would change them."""
        context, versions = self._context, {}
        if draft.python is None or context.gpus or context.gpu_wishes.accelerator:
            return
        day = draft.as_of.value if draft.as_of else date.max
        for key in draft.packages.keys() & set(context.conventions.dating):
            releases = context.releases(draft, key)
            dated = [version for version, files in releases.items() if (released(files) or date.max) <= day]
            if final := [version for version in dated if not version.is_prerelease]:
                versions[draft.packages[key].name] = max(final)
        self._fetch(draft.python.value, versions)

    def settle(self, lock: Lock) -> None:
        """End the downloads that `lock` has no use for, and begin those of its frameworks."""
        context = self._context
        frameworks = {n: v for n, v in lock.packages.items() if context.key_of(n) in context.conventions.dating}
        self._fetch(lock.python_minor, frameworks if lock.header.wheel_platform == context.goal.platform else {})

    def close(self) -> None:
        self._fetch("", {})

    def _fetch(self, python: str, versions: Mapping[str, Version]) -> None:
        wanted = {(python, name, version) for name, version in versions.items()}
        for key in self._jobs.keys() - wanted:
            if job := self._jobs.pop(key):
                job.kill()
                job.wait()
        for key in wanted - self._jobs.keys():
            with suppress(CompatkitError, OSError):
                self._jobs[key] = self._start(*key)

    def _start(self, python: str, name: str, version: Version) -> subprocess.Popen[bytes] | None:
        index, platform = self._context.index, self._context.goal.platform
        if index.settings.offline or is_old_python(python):
            return None
        files = index.releases(name).get(version, [])
        wheels = [file for file in files if file.sha256 and has_wheel([file], python, platform)]
        if not any((wheel.size or 0) >= LARGE_BYTES for wheel in wheels):
            return None
        folder = Path(tempfile.mkdtemp(dir=self._scratch))
        # Without hashes, the install would fetch it again to check them.
        line = " ".join([f"{name}=={version}", *(f"--hash=sha256:{wheel.sha256}" for wheel in wheels)])
        install = (
            *("pip", "sync", write_lines(folder / "pins.txt", [line]), "--require-hashes", "--only-binary=:all:"),
            *("--python", sys.executable, "--python-version", python),
            *("--target", folder / "unused", "--link-mode=symlink"),
        )
        return uv.start_download(*install) if (uv := Uv(index.settings)).would_download(*install) else None
