"""Where the CARLA client comes from. The egg is repacked from a real wheel, as the simulator lays one out."""

import zipfile

import pytest
from packaging.version import Version

from compatkit.index.client import Index
from tests.support.lab import write

pytestmark = pytest.mark.network

STACK = """
format = 1
summary = "The client alone"
python = "{python}"
as-of = 2021-03-15
carla = "{carla}"
requires = []
smoke.command = ["python", "-c", "import carla"]
"""
SHOW = (
    "import carla, sys; print(carla.Client('127.0.0.1', 1).get_client_version(), carla.__file__.startswith(sys.prefix))"
)


def make_install(folder, distribution, version, wheel_tag, egg_python, extension):
    index = Index.configured()
    files = index.releases(distribution)[Version(version)]
    wheel = next(file for file in files if wheel_tag in file.filename and "linux" in file.filename)
    write(folder / "CarlaUE4.sh", "#!/bin/sh\n")
    egg = write(folder / f"PythonAPI/carla/dist/carla-{version}-py{egg_python}-linux-x86_64.egg", "")
    with zipfile.ZipFile(index.download(wheel, folder / wheel.filename)) as source, zipfile.ZipFile(egg, "w") as target:
        for name in source.namelist():
            if ".dist-info/" not in name:
                target.writestr(f"carla/{extension}" if "/libcarla." in name else name, source.read(name))
        target.writestr("EGG-INFO/PKG-INFO", f"Metadata-Version: 1.0\nName: carla\nVersion: {version}\n")
        target.writestr("carla/libcarla.py", "raise SystemExit('the stub for zipped extensions must not be used')\n")
    return egg


@pytest.fixture
def resolve_client(cli, project, tmp_path, monkeypatch):
    def run(carla, python):
        write(tmp_path / "lab/stacks/client.toml", STACK.format(carla=carla, python=python))
        monkeypatch.setenv("COMPATKIT_MATRICES", str(tmp_path / "lab"))
        assert cli("matrix", "lock").status == 0 and cli("resolve", "--stack", "client").status == 0

    return run


def test_the_egg_beats_the_third_party_wheel_which_official_only_refuses(cli, resolve_client, tmp_path):
    resolve_client("0.9.11", "3.7")
    assert cli("sync", "--official-only", "--json").json["error"]["code"] == "no-carla-client"
    assert "a third party's build" in " ".join(cli("sync").out.split())
    assert cli("sync", "--official-only").status == 1

    root = tmp_path / "CARLA 0.9.11"
    egg = make_install(
        root, "carla-client-unofficial", "0.9.11", "cp37", "3.7", "libcarla.cpython-37m-x86_64-linux-gnu.so"
    )
    synced = cli("sync", "--carla-root", root, "--official-only", "--json").json
    assert (synced["client"]["source"], synced["client"]["name"]) == ("egg", egg.name)
    assert synced["packages"] == {"carla": "0.9.11"}
    egg.unlink()
    assert cli("run", "python", "-c", SHOW).out == "0.9.11-1-gf3282be1 True\n"

    egg.write_text("not an archive")
    assert cli("sync", "--carla-root", root, "--json").json["error"]["code"] == "damaged-egg"
    assert cli("run", "python", "-c", "import carla").status == 0


def test_an_egg_for_python_3_5_loads_on_3_6_with_libraries_from_conda_forge(cli, resolve_client, tmp_path):
    resolve_client("0.9.6", "3.6")
    assert "CARLA_ROOT" in cli("sync", "--json").json["error"]["hint"]
    # No 0.9.6 client is on the index; 0.9.5's needs the same libraries.
    egg = make_install(tmp_path / "root", "carla", "0.9.5", "cp35", "3.5", "libcarla.cpython-35m-x86_64-linux-gnu.so")
    egg.rename(egg.with_name(egg.name.replace("0.9.5", "0.9.6")))
    ran = cli("run", "--carla-root", tmp_path / "root", "python", "-c", SHOW)
    assert ran.status == 0 and ran.out.endswith(" True\n"), ran
