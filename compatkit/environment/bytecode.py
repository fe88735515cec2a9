"""The runtime's bytecode. Without it, where none is written (read-only images), each start would compile anew."""

from __future__ import annotations

import hashlib
import marshal
import os
from contextlib import suppress
from pathlib import Path

from compatkit import runtime
from compatkit.core import memory, process
from compatkit.core.errors import CompatkitError


def compile_runtime(interpreter: Path, folder: Path) -> None:
    """It is compiled once for each Python, as that takes half as long as installing a stack."""
    # Bytecode holds its source's time, so every copy gets the same.
    written, digest = int(os.stat(runtime.__file__).st_mtime), hashlib.sha256()
    for source in sorted(folder.rglob("*.py")):
        os.utime(source, (written, written))
        digest.update(os.fsencode(source.relative_to(folder)) + source.read_bytes())
    # On Windows an environment's interpreter is a launcher of its own, so nothing is shared.
    key = ("bytecode", memory.identity(interpreter), written, digest.hexdigest(), marshal.version)
    if kept := memory.recall(*key):
        for name, content in marshal.loads(kept).items():
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_bytes(content)
        return
    with suppress(CompatkitError):  # An interpreter that cannot start here loses only speed.
        if process.run([interpreter, "-I", "-S", "-m", "compileall", "-q", folder], timeout=60).ok:
            compiled = {str(file.relative_to(folder)): file.read_bytes() for file in folder.rglob("*.pyc")}
            memory.remember(marshal.dumps(compiled), *key)
