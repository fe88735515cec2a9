"""A conda channel in a folder, with tiny packages made on the spot."""

import hashlib
import io
import json
import tarfile

from tests.support.lab import write


def write_channel(folder, name, files):
    index = {"name": name, "version": "1.0", "build": "0", "build_number": 0, "depends": [], "subdir": "linux-64"}
    paths = [
        {"_path": path, "path_type": "hardlink", "sha256": hashlib.sha256(data).hexdigest(), "size_in_bytes": len(data)}
        for path, data in files.items()
    ]
    about = {"info/index.json": index, "info/paths.json": {"paths": paths, "paths_version": 1}}
    archive = write(folder / f"linux-64/{name}-1.0-0.tar.bz2", "")
    with tarfile.open(archive, "w:bz2") as package:
        for path, data in (files | {path: json.dumps(table).encode() for path, table in about.items()}).items():
            entry = tarfile.TarInfo(path)
            entry.size = len(data)
            package.addfile(entry, io.BytesIO(data))
    record = index | {"sha256": hashlib.sha256(archive.read_bytes()).hexdigest(), "size": archive.stat().st_size}
    write(folder / "linux-64/repodata.json", json.dumps({"packages": {archive.name: record}}))
    write(folder / "noarch/repodata.json", json.dumps({"packages": {}}))
    return folder
