import json
import os
from dataclasses import dataclass

import pytest
from hypothesis import settings

from compatkit.cli.main import invoke
from compatkit.core.files import remove_tree
from compatkit.index.settings import configured_settings
from compatkit.matrix.catalog import Catalog
from compatkit.toolchain.interpreters import find_interpreter
from compatkit.toolchain.uv import Uv
from tests.support import repositories
from tests.support.index import LocalIndex
from tests.support.lab import publish, write_matrices

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=100, database=None)
settings.load_profile("seeded")


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def cli(capfd):
    """Run a compatkit command line in this process."""

    def run(*arguments):
        capfd.readouterr()
        status = invoke([str(argument) for argument in arguments])
        return Outcome(status, *capfd.readouterr())

    return run


@pytest.fixture(scope="session")
def catalog():
    return Catalog()


@pytest.fixture(scope="session")
def make_env(tmp_path_factory):
    """`make_env("3.8", "numpy==1.24.4", as_of="2023-07-01")` gives the interpreter of a real environment.

    Equal calls share one environment, unless `fresh` asks for a private one.
    """
    uv = Uv(configured_settings().main_index_only())
    root = tmp_path_factory.mktemp("environments")
    shared = {}

    def make(python, *requirements, as_of=None, fresh=False):
        key = (python, requirements, as_of, object() if fresh else None)
        if key not in shared:
            interpreter = uv.create_environment(root / os.urandom(4).hex(), find_interpreter(python))
            if requirements:
                dated = [f"--exclude-newer={as_of}T23:59:59Z"] if as_of else []
                # Only what is installed is aged; the tools that build it are not.
                if as_of and str(as_of) < "2024-06-01":
                    dated += [f"--exclude-newer-package={tool}=2024-06-01" for tool in ("setuptools", "wheel")]
                uv.check("pip", "install", "--python", interpreter, *dated, *requirements, doing="install")
            shared[key] = interpreter
        return shared[key]

    yield make
    remove_tree(root)


@pytest.fixture
def local_index(monkeypatch, tmp_path_factory):
    """An empty index on loopback that is the only one configured, with empty caches."""
    index = LocalIndex()
    caches = tmp_path_factory.mktemp("caches")
    for name in list(os.environ):
        if name.startswith(("PIP_", "UV_")) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    monkeypatch.setattr("compatkit.toolchain.uv.LISTING_SECONDS", 0)  # Tests publish releases as they go.
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("PIP_INDEX_URL", index.url)
    monkeypatch.setenv("UV_NO_CONFIG", "1")
    monkeypatch.setenv("UV_CACHE_DIR", str(caches / "uv"))
    monkeypatch.setenv("COMPATKIT_CACHE", str(caches / "compatkit"))
    yield index
    index.close()


@pytest.fixture(autouse=True)
def _no_settings_of_the_developer(monkeypatch):
    for name in ("CARLA_ROOT", "COMPATKIT_MATRICES", "COMPATKIT_OFFLINE", "COMPATKIT_NO_SHIMS"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def project(tmp_path, monkeypatch):
    """An empty current folder, with a name that careless code trips over."""
    folder = tmp_path / "my projéct"
    folder.mkdir()
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture
def lab(local_index, tmp_path, monkeypatch, cli):
    """The folder of a lab's matrices, in use, with the locked stack `tiny`."""
    publish(local_index)
    folder = write_matrices(tmp_path / "lab matrices")
    monkeypatch.setenv("COMPATKIT_MATRICES", str(folder))
    locked = cli("matrix", "lock")
    assert locked.status == 0, locked
    return folder


@pytest.fixture
def arena(local_index, tmp_path, monkeypatch):
    """The folder of a lab's matrices, in use, that know the tiny packages of the small repositories."""
    repositories.publish(local_index)
    folder = repositories.write_all(tmp_path / "arena matrices", repositories.MATRICES)
    monkeypatch.setenv("COMPATKIT_MATRICES", str(folder))
    return folder
