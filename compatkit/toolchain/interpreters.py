"""A CPython of a given minor version: one that the machine has, else conda-forge's."""

from __future__ import annotations

import os
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from packaging.specifiers import SpecifierSet

from compatkit.core import memory, process
from compatkit.core.errors import CompatkitError
from compatkit.index.settings import IndexSettings, configured_settings
from compatkit.toolchain import conda

# Interpreters built without these modules, or without headers, fail much later and obscurely.
_INSPECT = """
import bz2, ctypes, lzma, os, platform, sqlite3, ssl, sys, sysconfig, zlib
if sys.version_info < (3, 12):
    import distutils.core
assert platform.python_implementation() == "CPython" and sys.maxsize > 2**32
assert not sysconfig.get_config_var("Py_GIL_DISABLED")
assert os.path.exists(os.path.join(sysconfig.get_paths()["include"], "Python.h"))
sys.stdout.write("%d.%d.%d %s" % (sys.version_info[:3] + (os.path.realpath(sys.executable),)))
"""


def find_interpreter(python: str, settings: IndexSettings | None = None) -> Path:
    """`python` is "3.7", or "3.7.9" for that very release. COMPATKIT_PYTHON=conda skips the machine's own."""
    name = f"python-{python}"
    if not (prefix := conda.installed_prefix(name)):
        if os.environ.get("COMPATKIT_PYTHON") != "conda":
            for candidate in _candidates(".".join(python.split(".")[:2])):
                if found := _usable(candidate, python):
                    return found
        spec = f"python {python}.* *_cp*" if python.count(".") == 1 else f"python {python}.*"
        prefix = conda.install(name, [spec], f"Python {python}", settings or configured_settings())
    return prefix / ("python.exe" if os.name == "nt" else "bin/python")


def _candidates(minor: str) -> Iterator[list[str]]:
    if minor == "{}.{}".format(*sys.version_info):
        yield [getattr(sys, "_base_executable", sys.executable)]
    for folder in os.get_exec_path():
        # A version manager's shims start slowly; the interpreters behind them are found below.
        if Path(folder).name != "shims" and (found := shutil.which(f"python{minor}", path=folder)):
            yield [found]
    pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")
    uv = Path(os.environ.get("UV_PYTHON_INSTALL_DIR") or Path.home() / ".local/share/uv/python")
    for root, pattern in ((pyenv, f"versions/{minor}.*/bin/python"), (uv, f"cpython-{minor}.*/bin/python3")):
        yield from ([str(path)] for path in sorted(root.glob(pattern), reverse=True))
    if launcher := os.name == "nt" and shutil.which("py"):
        yield [launcher, f"-{minor}"]


def _usable(command: list[str], python: str) -> Path | None:
    version, _, executable = _inspected(command).partition(" ")
    return Path(executable) if executable and SpecifierSet(f"=={python}.*").contains(version) else None


def _inspected(command: list[str]) -> str:
    """What `_INSPECT` says, or nothing if it fails."""
    key = ("interpreter", command, memory.identity(command[0]), _INSPECT)
    if kept := memory.recall(*key):
        return kept.decode()
    try:
        done = process.run([*command, "-I", "-c", _INSPECT], timeout=30)
    except CompatkitError:
        return ""
    # A launcher or a wrapper may start another interpreter next time.
    if done.ok and done.stdout.partition(" ")[2] == os.path.realpath(command[0]):
        memory.remember(done.stdout.encode(), *key)
    return done.stdout if done.ok else ""
