"""`sync` and `run`, with tiny packages on a local index."""

import errno
import os
import signal
import subprocess
import threading

import psutil
import pytest

import compatkit
from compatkit.core.process import stop_tree
from tests.support.index import wheel_bytes
from tests.support.lab import COMPATKIT, leftovers, plots_version, snapshot, write


@pytest.fixture(autouse=True)
def resolved(lab, project, cli):
    assert cli("resolve", "--stack", "tiny").status == 0


def test_sync_builds_an_ordinary_environment_and_then_does_nothing(cli, project, local_index):
    assert cli("sync", "--json").json["packages"]["trainer"] == "1.0"
    assert plots_version(project) == "1.0"
    local_index.requests.clear()
    built = (project / ".venv").stat().st_ino
    assert cli("sync").status == 0
    assert (project / ".venv").stat().st_ino == built and local_index.requests == []


def test_sync_undoes_changes_by_hand_and_run_keeps_them(cli, project):
    cli("sync")
    stray = next(project.glob(".venv/lib/*/site-packages")) / "stray-1.0.dist-info"
    stray.mkdir()
    assert cli("run", "python", "-c", "").status == 0 and stray.exists()
    assert cli("sync").status == 0 and not stray.exists()


def test_run_syncs_first_and_passes_on_arguments_output_and_status(cli, project, monkeypatch):
    (project / "sub").mkdir()
    monkeypatch.chdir(project / "sub")
    code = "import sys, trainer; print(sys.argv[1:]); print('late', file=sys.stderr); sys.exit(7)"
    ran = cli("run", "--", "python", "-c", code, "--json", "$HOME; x")
    assert (ran.status, ran.out) == (7, "['--json', '$HOME; x']\n") and "late" in ran.err
    assert cli("run", "python", "-c", "import os; os.kill(os.getpid(), 9)").status == 137
    assert cli("run", "no-such-program").status == 2


def test_the_manifests_paths_are_importable(cli, project):
    write(project.parent / "sibling/helper.py", "")
    write(project / "compatkit.toml", 'paths = ["../sibling"]\n' + (project / "compatkit.toml").read_text())
    assert cli("run", "python", "-c", "import helper").status == 0


def test_an_edited_manifest_must_be_resolved_again(cli, project):
    with (project / "compatkit.toml").open("a") as manifest:
        manifest.write('requires = ["logger"]\n')
    assert cli("sync", "--json").json["error"]["code"] == "stale-lock"
    assert cli("resolve").status == 0 and "logger" in cli("sync", "--json").json["packages"]


def test_a_foreign_environment_is_never_replaced(cli, project):
    write(project / ".venv/pyvenv.cfg", "home = /usr/bin\n")
    before = snapshot(project / ".venv")
    assert cli("sync", "--json").json["error"]["code"] == "foreign-environment"
    assert snapshot(project / ".venv") == before
    assert cli("sync", "--env", project / "other").status == 0


@pytest.fixture
def upgrade_pending(cli, project, tmp_path, monkeypatch):
    """plots 1.0 is installed, and the lock wants 1.1, which is not cached."""
    assert cli("sync").status == 0 and cli("resolve", "--with", "plots==1.1").status == 0
    monkeypatch.setenv("UV_CACHE_DIR", str(tmp_path / "cold"))
    monkeypatch.setenv("UV_HTTP_RETRIES", "0")


def test_a_hash_mismatch_keeps_the_earlier_environment(cli, project, local_index, upgrade_pending):
    name, tampered = wheel_bytes("plots", "1.1", files={"plots/__init__.py": "__version__ = 'bad'\n"})
    genuine, local_index.contents[name] = local_index.contents[name], tampered
    failed = cli("sync", "--json")
    assert (failed.status, failed.json["error"]["code"]) == (1, "hash-mismatch")
    assert plots_version(project) == "1.0" and leftovers(project) == []
    local_index.contents[name] = genuine
    assert cli("sync").status == 0 and plots_version(project) == "1.1"


def test_a_mirror_with_a_login_and_no_caching_headers_is_asked_for_each_file_once(
    cli, local_index, upgrade_pending, monkeypatch
):
    local_index.login = "ci:p@ss"
    monkeypatch.setenv("PIP_INDEX_URL", local_index.url.replace("://", "://ci:p%40ss@"))
    assert cli("sync").status == 0
    local_index.requests.clear()
    assert cli("sync", "--reinstall").status == 0
    assert [path for path in local_index.requests if path.startswith("/files/")] == []


def test_no_network_keeps_the_earlier_environment(cli, project, local_index, upgrade_pending):
    local_index.close()
    assert cli("sync", "--json").json["error"]["code"] == "no-network"
    assert cli("sync", "--offline", "--json").json["error"]["code"] == "offline"
    assert plots_version(project) == "1.0" and leftovers(project) == []


def test_a_full_disk_keeps_the_files_and_the_environment(cli, project, upgrade_pending, monkeypatch):
    def full(_descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    before = {path: path.read_bytes() for path in project.glob("*compatkit.*") if path.is_file()}
    monkeypatch.setattr(os, "fsync", full)
    assert cli("sync", "--json").json["error"]["code"] == "disk-full"
    assert cli("resolve", "--stack", "tiny", "--fresh", "--json").json["error"]["code"] == "disk-full"
    assert {path: path.read_bytes() for path in project.glob("*compatkit.*") if path.is_file()} == before
    assert plots_version(project) == "1.0" and leftovers(project) == []


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_an_interrupted_sync_keeps_the_earlier_environment(cli, project, local_index, upgrade_pending, number):
    downloading, released = threading.Event(), threading.Event()
    local_index.before = lambda handler: "plots-1.1" in handler.path and (downloading.set() or released.wait(60))
    # A shell starts background jobs with Ctrl-C ignored, and children inherit that.
    with subprocess.Popen(
        [*COMPATKIT, "sync"], preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    ) as sync:
        assert downloading.wait(120)
        helpers = psutil.Process(sync.pid).children()
        sync.send_signal(number)
    if number == signal.SIGKILL:
        for helper in helpers:
            stop_tree(helper.pid)
    else:
        assert sync.returncode == 130 and leftovers(project) == []
        assert not any(helper.is_running() for helper in helpers)
    assert plots_version(project) == "1.0"
    local_index.before = None
    released.set()
    assert cli("sync").status == 0 and plots_version(project) == "1.1" and leftovers(project) == []


def test_a_sync_killed_between_its_two_renames_is_undone(cli, project, local_index, upgrade_pending):
    (project / ".venv").rename(project / ".venv.compatkit-old")
    local_index.close()
    assert cli("sync").status == 1 and plots_version(project) == "1.0"


def test_four_syncs_at_once_build_one_environment(project, upgrade_pending):
    syncs = [subprocess.Popen([*COMPATKIT, "sync"], stderr=subprocess.PIPE, text=True) for _ in range(4)]
    said = [sync.communicate()[1] for sync in syncs]
    assert [sync.returncode for sync in syncs] == [0] * 4, said
    assert sum("Installing" in text for text in said) == 1
    assert plots_version(project) == "1.1" and leftovers(project) == []


def test_the_python_api_resolves_syncs_and_smokes(lab, tmp_path):
    other = tmp_path / "other"
    resolution = compatkit.resolve_project(other, requires=["trainer==1.0"], matrices=[lab])
    assert isinstance(resolution, compatkit.Resolution) and resolution.stack == "tiny"
    assert compatkit.sync_project(other, matrices=[lab]) == other / ".venv/bin/python"
    result = compatkit.smoke_project(other, matrices=[lab])
    assert (result.passed, result.findings[-1].rule) == (False, "no-steps")
    with pytest.raises(compatkit.CompatkitError, match="banana"):
        compatkit.resolve_project(other, carla="banana")
