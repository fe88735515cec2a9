"""PEP 751's pylock.toml. It names files by address, so it is tied to the index that it was exported from."""

from __future__ import annotations

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import tomlkit
from packaging.pylock import Pylock

from compatkit.core.errors import CompatkitError
from compatkit.core.files import file_sha256
from compatkit.index.client import File, Index
from compatkit.matrix.lock import Lock, Pin
from compatkit.matrix.platforms import Platform

_MARKERS: dict[Platform, str] = {
    "linux-x86_64": "sys_platform == 'linux' and platform_machine == 'x86_64'",
    "linux-aarch64": "sys_platform == 'linux' and platform_machine == 'aarch64'",
    "windows-x86_64": "sys_platform == 'win32' and platform_machine == 'AMD64'",
    "macos-arm64": "sys_platform == 'darwin' and platform_machine == 'arm64'",
}


def render_pylock(lock: Lock, wheels: Mapping[str, Path], wheel_folder: str, index: Index) -> str:
    def package(pin: Pin) -> dict[str, object]:
        entry: dict[str, object] = {"name": pin.name, "version": str(pin.version)}
        if wheel := wheels.get(pin.name):
            return entry | {
                "wheels": [{"path": f"{wheel_folder}/{wheel.name}", "hashes": {"sha256": file_sha256(wheel)}}]
            }
        files = [file for file in index.files(pin.name) if file.sha256 in pin.hashes]
        if not files:
            raise CompatkitError(
                "not-on-index",
                f"The index has no file of {pin.name} {pin.version} with the locked hash.",
                "Use the index that the lock was made with, or export `requirements`.",
            )
        built = [_described(file) for file in files if file.is_wheel]
        return entry | ({"wheels": built} if built else {"sdist": _described(files[0])})

    with ThreadPoolExecutor(8) as pool:
        packages = list(pool.map(package, lock.pins))
    document = {
        "lock-version": "1.0",
        "created-by": "compatkit",
        "environments": [_MARKERS[lock.header.platform]],
        "requires-python": f"=={lock.header.python}.*",
        "packages": packages,
    }
    return tomlkit.dumps(Pylock.from_dict(document).to_dict())


def _described(file: File) -> dict[str, object]:
    return {"name": file.filename, "url": file.url, "hashes": {"sha256": file.sha256}}
