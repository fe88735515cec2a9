"""The paths and process handling of Windows and macOS, as far as they can be tried on another system."""

import os
import sys
from pathlib import Path

import pytest
from packaging.version import Version

from compatkit.core import locks
from compatkit.core.errors import CompatkitError
from compatkit.core.folders import cache_folder
from compatkit.environment.state import Environment, Stamp
from compatkit.index.settings import IndexSettings
from compatkit.smoke import namespaces
from compatkit.toolchain import interpreters
from compatkit.toolchain.uv import Uv
from tests.support.installs import unpack
from tests.support.lab import leftovers, plots_version, write


@pytest.fixture
def windows(tmp_path, monkeypatch):
    monkeypatch.setattr("compatkit.toolchain.layout.WINDOWS", True)
    monkeypatch.setenv("COMPATKIT_CACHE", str(tmp_path / "cache"))


def test_an_environment_on_windows(windows, tmp_path):
    base = write(cache_folder("conda") / "python-3.7/python.exe", "")
    environment = Environment(tmp_path / "env", Stamp("", "3.7.12", base=str(base)))
    write(tmp_path / "env/Scripts/python.exe", "")
    unpack(tmp_path / "env/Lib/site-packages", "plots", "1.0")
    assert environment.is_whole and environment.packages() == {"plots": Version("1.0")}
    path = environment.variables({"PATH": "theirs"})["PATH"].split(os.pathsep)
    assert path == [str(tmp_path / "env/Scripts"), "theirs", str(base.parent / "Library/bin")]
    base.unlink()
    assert not environment.is_whole


def test_interpreters_on_windows_come_newest_first_and_never_from_the_shop(windows, tmp_path, monkeypatch):
    wanted = [
        ".pyenv/pyenv-win/versions/3.7.10/python.exe",
        ".pyenv/pyenv-win/versions/3.7.9/python.exe",
        "AppData/uv/python/cpython-3.7.9-windows-x86_64-none/python.exe",
        "Windows/py",
    ]
    for name in (*wanted, "WindowsApps/python3.7"):
        write(tmp_path / name, "").chmod(0o755)
    for name in ("PYENV_ROOT", "UV_PYTHON_INSTALL_DIR"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("APPDATA", str(tmp_path / "AppData"))
    monkeypatch.setenv("PATH", os.pathsep.join(str(tmp_path / name) for name in ("WindowsApps", "Windows")))
    found = list(interpreters._candidates("3.7"))
    assert [command[0] for command in found] == [str(tmp_path / name) for name in wanted] and found[-1][1:] == ["-3.7"]


def test_locks_on_windows(tmp_path, monkeypatch):
    from filelock import FileLock, Timeout

    monkeypatch.setattr(sys, "platform", "win32")
    with locks.exclusive(tmp_path / "env"), pytest.raises(Timeout):
        assert not locks.held_descriptors()  # Windows cannot pass them to a child.
        FileLock(tmp_path / ".env.compatkit-busy").acquire(timeout=0)

    def open_elsewhere(*_, **__):
        raise PermissionError

    monkeypatch.setattr(Path, "unlink", open_elsewhere)
    with pytest.raises(CompatkitError, match="Another compatkit"), locks.whole_cache(tmp_path):
        pass


def test_an_environment_that_windows_will_not_rename_stays(cli, lab, project, monkeypatch):
    assert cli("resolve", "--stack", "tiny").status == 0 and cli("sync").status == 0
    rename = Path.rename

    def refuse(path, target):
        if path.name == ".venv":
            raise PermissionError(13, "Access is denied")
        return rename(path, target)

    monkeypatch.setattr(Path, "rename", refuse)
    assert cli("sync", "--reinstall", "--json").json["error"]["code"] == "environment-in-use"
    assert plots_version(project) == "1.0" and leftovers(project) == []


@pytest.mark.parametrize("system", ["win32", "darwin"])
def test_no_isolation_is_claimed_without_namespaces(monkeypatch, system):
    monkeypatch.setattr(sys, "platform", system)
    assert namespaces.enter(own_network=True) == []


def test_a_relative_cache_folder_means_the_same_to_uv(local_index, project, monkeypatch):
    monkeypatch.setenv("UV_CACHE_DIR", "downloads")
    assert Uv(IndexSettings()).run("cache", "dir").stdout.strip() == str(project / "downloads")
