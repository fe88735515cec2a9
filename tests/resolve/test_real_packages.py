"""Repairs, the second back end and the exports, with real packages and the tools that users have."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from packaging.version import Version

from compatkit.core.errors import CompatkitError
from compatkit.index.client import Index
from compatkit.index.settings import configured_settings
from compatkit.matrix.packages import Repair, load_repairs
from compatkit.matrix.stacks import find_stack
from compatkit.resolve.repairs import repaired_wheel
from compatkit.toolchain import conda
from compatkit.toolchain.uv import Uv
from tests.support.lab import write

pytestmark = pytest.mark.network

SHOW_GYM = "import gym; print(gym.__version__, len(gym.make('CartPole-v1').reset()))"
PUBLIC_PIP = {name: value for name, value in os.environ.items() if name != "PIP_FIND_LINKS"}


def output_of(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, env=PUBLIC_PIP, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.strip()


@pytest.mark.parametrize(
    "version",
    ["0.21.0", *(pytest.param(v, marks=pytest.mark.exhaustive) for v in ("0.18.0", "0.18.3", "0.19.0", "0.20.0"))],
)
def test_a_repaired_wheel_is_the_same_on_every_build(catalog, tmp_path, monkeypatch, version):
    monkeypatch.setenv("COMPATKIT_CACHE", str(tmp_path / "my cache"))
    repair, index = load_repairs(catalog)["gym-opencv-specifier"], Index(configured_settings().main_index_only())
    wheel = repaired_wheel(repair, Version(version), index)
    first = wheel.read_bytes()
    wheel.write_bytes(b"damaged")
    assert repaired_wheel(repair, Version(version), index).read_bytes() == first


def test_a_source_with_another_hash_is_not_built(catalog, tmp_path, monkeypatch):
    monkeypatch.setenv("COMPATKIT_CACHE", str(tmp_path))
    real = load_repairs(catalog)["gym-opencv-specifier"]
    wrong = Repair(real.id, real.package, real.why, {"0.21.0": "0" * 64}, real.build, real.edit)
    with pytest.raises(CompatkitError) as raised:
        repaired_wheel(wrong, Version("0.21.0"), Index(configured_settings().main_index_only()))
    assert raised.value.code == "hash-mismatch" and not list(tmp_path.rglob("*.whl"))


def test_a_range_is_not_backtracked_past_the_broken_gym_releases(cli, project):
    answer = cli("resolve", "--gym", ">=0.17,<0.21", "--as-of", "2022-01-01", "--json").json
    assert answer["packages"]["gym"] == "0.20.0"


@pytest.mark.parametrize(
    ("wanted", "chosen", "repaired"),
    [
        (["gym>=0.15"], "0.25.2", []),
        (["gym<0.22"], "0.21.0", ["0.21.0"]),
        # It asks for a broken release, and an older one of it would take any.
        (["gym>=0.15", "stable-baselines3"], "0.21.0", None),
    ],
)
def test_only_releases_that_may_be_chosen_are_repaired(cli, project, monkeypatch, wanted, chosen, repaired):
    asked = set()

    def noting(repair, version, index):
        asked.add(str(version))
        return repaired_wheel(repair, version, index)

    monkeypatch.setattr("compatkit.resolve.solver.repaired_wheel", noting)
    request = [f"--with={each}" for each in reversed(wanted)]
    answer = cli("resolve", "--no-stack", "--python", "3.9", *request, "--as-of", "2022-09-01", "--json").json
    assert answer["packages"]["gym"] == chosen and (repaired is None or sorted(asked) == repaired)


def test_torch_that_loads_pkg_resources_gets_a_setuptools_that_has_it(cli, project):
    answer = cli("resolve", "--no-stack", "--python", "3.9", "--with", "torch==1.10.1", "--json").json
    assert Version(answer["packages"]["setuptools"]) < Version("70")


def test_infer_keeps_the_projects_packages_where_a_selector_would_pick_a_stack(cli, project):
    write(project / "main.py", "import carla, yaml")
    packages = cli("resolve", ".", "--infer", "--carla", ">=0.9.13", "--json").json["packages"]
    assert {"carla", "pyyaml"} <= set(packages) and "torch" not in packages


def test_pip_tools_finds_what_uv_finds(cli, project):
    request = ("--fresh", "--gym", "0.20", "--with", "requests", "--as-of", "2022-01-01", "--json")
    by_uv, by_pip_tools = (cli("resolve", *request, "--resolver", name).json for name in ("uv", "pip-tools"))
    assert by_pip_tools["packages"] == by_uv["packages"] and by_uv["packages"]["requests"] == "2.26.0"


@pytest.fixture
def export(cli, project):
    assert cli("resolve", "--stack", "gym-0.21").status == 0

    def run(kind):
        exported = cli("export", kind, "--json")
        assert exported.status == 0, exported
        # An export must work wherever its folder is taken.
        return Path(shutil.move(project / "export", project.parent / "elsewhere")), exported.json

    return run


def test_pip_installs_the_requirements_export(export, make_env):
    folder, _ = export("requirements")
    python = make_env("3.9", "pip", fresh=True)
    output_of(python, "-m", "pip", "install", "--require-hashes", "-r", folder / "requirements.txt")
    assert output_of(python, "-c", SHOW_GYM) == "0.21.0 4"


def test_uv_installs_the_pylock_export(export, make_env):
    folder, _ = export("pylock")
    python = make_env("3.9", fresh=True)
    Uv(configured_settings()).check("pip", "install", "--python", python, "-r", folder / "pylock.toml", doing="install")
    assert output_of(python, "-c", SHOW_GYM) == "0.21.0 4"


def test_micromamba_installs_the_conda_export(export, tmp_path):
    folder, _ = export("conda")
    micromamba = conda.install("micromamba", ["micromamba"], "micromamba", configured_settings()) / "bin/micromamba"
    places = ("--root-prefix", tmp_path / "root", "--prefix", tmp_path / "env")
    output_of(micromamba, "create", "--yes", "--quiet", *places, "--file", "environment.yml", cwd=folder)
    assert output_of(tmp_path / "env/bin/python", "-c", SHOW_GYM) == "0.21.0 4"


def test_the_dockerfile_brings_its_files_and_keeps_user_text_in_comments(export, project):
    manifest = project / "compatkit.toml"
    manifest.write_text('paths = ["../lib\\nRUN evil"]\n' + manifest.read_text())
    folder, said = export("dockerfile")
    steps = [line for line in (folder / "Dockerfile").read_text().splitlines() if not line.startswith("#")]
    assert steps[0] == "FROM python:3.9-slim" and not any("evil" in step for step in steps)
    assert (folder / "requirements.txt").is_file() and len(list(folder.glob("wheels/gym-0.21.0-*.whl"))) == 1
    assert "import paths" in said["notes"][0]


def test_an_export_says_what_it_cannot_carry(cli, project):
    cli("resolve", "--stack", "carla-0.9.6-parl-torch")
    notes = " ".join(cli("export", "requirements", "--json").json["notes"])
    assert "shims" not in notes and "CARLA 0.9.6 client" in notes and "Python 3.6" in notes


def test_an_export_leaves_the_users_own_file_alone(cli, project):
    cli("resolve", "--stack", "gym-0.26")
    mine = write(project / "requirements.txt", "gym\n")
    assert cli("export", "requirements", "-o", ".").status == 2 and mine.read_text() == "gym\n"


@pytest.mark.exhaustive
@pytest.mark.parametrize("stack", ["carla-0.9.11-rllib", "carla-0.9.12-rllib"])
def test_plain_pip_accepts_a_shipped_lock(catalog, make_env, stack):
    python = make_env("3.7", "pip", fresh=True)
    lock = find_stack(catalog, stack).lock_path("linux-x86_64")
    output_of(python, "-m", "pip", "install", "--no-compile", "--require-hashes", "-r", lock)
    assert output_of(python, "-c", "import carla, ray; print(ray.__version__)") == "1.1.0"
    shutil.rmtree(python.parents[1])
