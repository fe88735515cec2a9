"""Packages that need more than the index has: native libraries, corrected metadata and older build tools."""

import subprocess
import sys
from pathlib import Path

import pytest
from packaging.version import Version

from compatkit.matrix.lock import CondaPackage
from compatkit.matrix.packages import load_facts
from compatkit.smoke.contain import run_contained
from tests.support.index import source_release, wheel_bytes
from tests.support.lab import project_lock, write

FACTS = """
format = 1
libraries.shapes = ["libshapes.so"]
[[native]]
when = "wrapper"
module = "wrapper"
conda = "shapes"
programs = "shapes-run"
build-variables = { SHAPES = "{prefix}/lib" }
"""


def resolve(cli, project, *selectors):
    write(project / "compatkit.toml", "format = 1\nrequest.no-stack = true\n")
    resolved = cli("resolve", *selectors, "--json")
    assert resolved.status == 0, resolved
    return resolved.json["packages"]


@pytest.mark.skipif(sys.platform != "linux", reason="native libraries are for Linux")
def test_libraries_and_programs_serve_the_build_and_the_run(cli, project, lab, local_index, tmp_path, monkeypatch):
    prefix = tmp_path / "the prefix"
    write(prefix / "bin/shapes-run", '#!/bin/sh\necho "ran $1"\n').chmod(0o755)
    (prefix / "lib").mkdir()
    mapped = Path("/proc/self/maps").read_text().split()
    (prefix / "lib/libshapes.so").symlink_to(next(name for name in mapped if "/libm." in name or "/libm-" in name))
    monkeypatch.setattr("compatkit.toolchain.conda.solve", lambda *_: (CondaPackage("shapes", "1", "0", "0" * 64),))
    monkeypatch.setattr("compatkit.toolchain.conda.install", lambda *_: prefix)
    write(lab / "packages/shapes.toml", FACTS)
    code = "from ctypes.util import find_library\nprint(find_library('shapes'))\n"
    check = "import os, subprocess; subprocess.run('shapes-run'); assert os.listdir(os.environ['SHAPES'])"
    local_index.add_file("wrapper", *source_release("wrapper", "1.0", check, files={"wrapper.py": code}))
    resolve(cli, project, "--with", "wrapper", "--python", "{}.{}".format(*sys.version_info))
    assert cli("sync").status == 0
    said = subprocess.check_output("./python -c 'import wrapper'; ./shapes-run 'a b'", shell=True, cwd=".venv/bin")
    assert said.decode().splitlines() == [str(prefix / "lib/libshapes.so"), "ran a b"]


def test_a_build_tool_is_fetched_only_for_a_source_release(catalog):
    needs, packages = load_facts(catalog).native_needs, {"box2d-py": Version("2.3.5")}
    assert needs(packages, []) == [] and [need.conda for need in needs(packages, ["box2d-py"])] == [("swig=3",)]


@pytest.mark.parametrize("name", ["opencv-python", "opencv-contrib-python"])
def test_each_opencv_has_one_set_of_libraries(catalog, name):
    for version in ("3.4.2.17", "3.4.10.37", "3.4.18.65", "4.2.0.34", "4.3.0.36", "4.3.0.38", "4.12.0.88"):
        assert len(load_facts(catalog).native_needs({name: Version(version)}, [])) == 1, version


def test_a_wheel_with_invalid_metadata_is_usable_once_the_facts_correct_it(cli, project, lab, local_index):
    local_index.add("frames", "1.0")
    local_index.add_file("frames", *wheel_bytes("frames", "2.0", requires=["logger>=2011k"]))
    python = ("--python", "{}.{}".format(*sys.version_info))
    assert resolve(cli, project, "--with", "frames", *python) == {"frames": "1.0"}
    facts = '[[metadata]]\npackage = "frames"\nversions = "2.0"\nrequires = "logger<1.1"\nwhy = "Invalid."\n'
    write(lab / "packages/frames.toml", f"format = 1\n{facts}")
    assert resolve(cli, project, "--with", "frames", *python, "--upgrade") == {"frames": "2.0", "logger": "1.0"}
    assert cli("run", "python", "-c", "import frames, logger").status == 0


@pytest.mark.parametrize(("day", "static_metadata"), [("2021-01-01", True), ("2023-12-01", False)])
def test_a_source_release_that_new_tools_break_gets_older_ones(cli, project, lab, local_index, day, static_metadata):
    local_index.add("cython", "0.29", day="2022-01-01")
    local_index.add("cython", "3.0", day="2023-07-17")
    check = "import cython; assert cython.__version__ < '3'"
    release = source_release("parser", "5.4", check, needs=["cython"], static_metadata=static_metadata)
    local_index.add_file("parser", *release, day=day)
    resolve(cli, project, "--with", "parser", "--python", "{}.{}".format(*sys.version_info), "--as-of", "2025-01-01")
    assert [str(pin.version) for pin in project_lock(project).header.build] == ["0.29"]
    assert cli("sync").status == 0


_MPI = "from mpi4py import MPI; assert MPI.COMM_WORLD.allreduce(1) == 2"


@pytest.mark.network
@pytest.mark.exhaustive
@pytest.mark.parametrize(
    ("python", "day", "requires", "code"),
    [
        ("3.7", "2020-02-01", "mpi4py==3.0.3", _MPI),
        ("3.12", "2026-01-01", "mpi4py==4.1.*", _MPI),
        ("3.9", "2023-01-01", "box2d-py==2.3.5", "import Box2D; Box2D.b2World().Step(1, 1, 1)"),
        ("3.7", "2020-06-01", "rtree==0.9.4", "import rtree; rtree.index.Index().insert(1, (0, 0, 1, 1))"),
        ("3.9", "2022-06-01", "rtree==1.0.0", "import rtree; rtree.index.Index().insert(1, (0, 0, 1, 1))"),
        ("3.6", "2019-12-01", "roboschool==1.0.48", "import gym, roboschool; gym.make('RoboschoolHopper-v1').reset()"),
        ("3.7", "2020-06-01", "opencv-python==4.2.0.34", "import cv2"),
        ("3.9", "2022-06-01", "opencv-python==4.5.5.64", "import cv2"),
        ("3.6", "2017-11-01", "pandas==0.19.2", "import pandas"),
        ("3.11", "2026-01-01", "pyyaml==5.4.1", "import yaml"),
    ],
)
def test_the_shipped_facts_make_real_packages_work(cli, project, python, day, requires, code):
    resolve(cli, project, "--python", python, "--as-of", day, "--with", requires)
    assert cli("sync").status == 0
    launcher = [project / ".venv/bin/mpirun", "-np", "2"] * (code == _MPI)
    maps = "; maps = open('/proc/self/maps').read(); assert '-gnu/libGL.' not in maps and '-gnu/libSM.' not in maps"
    outcome = run_contained([*launcher, project / ".venv/bin/python", "-c", code + maps], 120)
    assert outcome.report.status == 0, outcome.log
