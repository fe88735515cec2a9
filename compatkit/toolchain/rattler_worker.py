"""The process in which py-rattler solves and installs for `conda.py`. It answers in JSON."""

from __future__ import annotations

import asyncio
import json
import os
import sys
from pathlib import Path
from typing import Any

import rattler

# What a lock may assume of the machine that installs it.
_ASSUMED = {
    "linux": {"__unix": "0", "__linux": "4.18", "__glibc": "2.28"},
    "osx": {"__unix": "0", "__osx": "13.0"},
    "win": {"__win": "10"},
}


async def work(task: dict[str, Any]) -> list[dict[str, str]]:
    cache, client = Path(task["cache"]), rattler.Client.default_client()
    assumed = [
        rattler.GenericVirtualPackage(rattler.PackageName(name), rattler.Version(version), rattler.BuildString("0"))
        for name, version in _ASSUMED[task["subdir"].split("-")[0]].items()
    ]
    records = await rattler.solve(
        [task["channel"]],
        task["specs"],
        gateway=rattler.Gateway(cache_dir=cache / "repodata", client=client),
        platforms=[task["subdir"], "noarch"],
        virtual_packages=rattler.VirtualPackage.detect() if "prefix" in task else assumed,
    )
    found = [
        {
            "name": record.name.normalized,
            "version": str(record.version),
            "build": str(record.build),
            "sha256": (record.sha256 or b"").hex(),
        }
        for record in records
    ]
    if "prefix" in task:
        # rattler checks each download against its record, so the records must agree with the lock.
        for package in found:
            if task["hashes"].get(package["name"], package["sha256"]) != package["sha256"]:
                raise ValueError(f"hash mismatch for {package['name']}")
        await rattler.install(records, task["prefix"], cache_dir=cache / "packages", show_progress=False, client=client)
    return found


def main() -> None:
    status = 0
    try:
        sys.stdout.write(json.dumps(asyncio.run(work(json.loads(os.environ["COMPATKIT_CONDA_TASK"])))))
    except Exception as error:
        sys.stderr.write(str(error))
        status = 1
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status)  # rattler's threads can crash the interpreter while it shuts down.


if __name__ == "__main__":
    main()
