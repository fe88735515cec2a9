import subprocess
import sys

import pytest

from compatkit.core.errors import CompatkitError
from compatkit.index.settings import IndexSettings
from compatkit.matrix.lock import CondaPackage
from compatkit.toolchain import conda
from compatkit.toolchain.interpreters import find_interpreter
from tests.support.lab import PYTHON, write


@pytest.fixture(autouse=True)
def bare_machine(tmp_path, monkeypatch):
    for name in ("PATH", "PYENV_ROOT", "UV_PYTHON_INSTALL_DIR", "COMPATKIT_CACHE"):
        monkeypatch.setenv(name, str(tmp_path))
    monkeypatch.delenv("COMPATKIT_PYTHON", raising=False)


def test_our_own_interpreter_serves_its_version():
    assert subprocess.check_output([find_interpreter(PYTHON), "-V"], text=True).split()[1] == sys.version.split()[0]


def test_a_program_that_only_has_the_name_is_passed_over(tmp_path):
    write(tmp_path / "python3.7", "#!/bin/sh\nexit 1\n").chmod(0o755)
    (tmp_path / "versions/3.7.0/bin").mkdir(parents=True)
    (tmp_path / "versions/3.7.0/bin/python").symlink_to(sys.executable)
    with pytest.raises(CompatkitError, match=r"Python 3\.7 must come from conda-forge"):
        find_interpreter("3.7", IndexSettings(offline=True))


@pytest.mark.network
def test_a_missing_python_comes_from_conda_forge_once(tmp_path):
    python = find_interpreter("3.7")
    assert python.is_relative_to(tmp_path) and subprocess.check_output([python, "-V"]).startswith(b"Python 3.7.")
    assert find_interpreter("3.7", IndexSettings(offline=True)) == python


@pytest.mark.network
def test_a_native_package_with_another_hash_is_not_installed():
    solved = conda.solve(["libzlib"], "linux-x86_64", IndexSettings())
    tampered = [CondaPackage(each.name, each.version, each.build, "0" * 64) for each in solved]
    with pytest.raises(CompatkitError) as raised:
        conda.install("tampered", tampered, "libraries", IndexSettings())
    assert raised.value.code == "hash-mismatch" and conda.installed_prefix("tampered") is None
