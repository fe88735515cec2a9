"""After any fault the user's files and earlier environment are whole, and the next run succeeds."""

import os
import random
import shlex
import subprocess
import threading
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from compatkit.core.files import remove_tree
from compatkit.core.folders import cache_root
from tests.support.index import sdist_bytes
from tests.support.lab import COMPATKIT, damage, leftovers, plots_version, project_lock, snapshot, write

slow = pytest.mark.exhaustive


@pytest.fixture
def synced(lab, project, cli, monkeypatch):
    monkeypatch.setenv("UV_HTTP_RETRIES", "0")
    assert cli("resolve", "--stack", "tiny").status == 0 and cli("sync").status == 0


def uv_cache():
    return Path(os.environ["UV_CACHE_DIR"])


def own_files(project):
    return {path.name: path.read_bytes() for path in project.glob("compatkit.*")}


def unshared(*options):
    if subprocess.run(f"unshare {shlex.join(options)} true", shell=True, capture_output=True).returncode:
        pytest.skip("this machine gives no user namespaces")
    return ["unshare", *options]


@slow
def test_a_kill_at_any_moment_leaves_the_old_state_or_the_new(cli, project, synced):
    """Every other kill spares the helper programs, as `kill -9` on compatkit alone does."""
    chance, lengths = random.Random(30), {}

    def killed(*words):
        began = time.monotonic()
        with subprocess.Popen([*COMPATKIT, *words]) as child, suppress(psutil.Error):
            with suppress(subprocess.TimeoutExpired):
                # Nothing is written in the first half, which goes on start-up.
                child.wait(lengths[words[0]] * chance.uniform(0.5, 1) if words[0] in lengths else None)
                lengths.setdefault(words[0], time.monotonic() - began)
                return
            for process in [child, *psutil.Process(child.pid).children(recursive=True) * (number % 2)]:
                process.kill()

    for number in range(31):
        old, new = ("1.0", "1.1") if number % 2 == 0 else ("1.1", "1.0")
        killed("resolve", "--with", f"plots=={new}")
        assert str(project_lock(project).packages["plots"]) in (old, new)
        assert cli("resolve", "--with", f"plots=={new}").status == 0
        killed("sync")
        environment = project / ".venv"
        assert plots_version(project) in (old, new) if environment.exists() else leftovers(project)
        assert cli("sync").status == 0 and plots_version(project) == new
        assert leftovers(project) == []


@slow
def test_a_sync_waits_for_the_uv_of_a_killed_one(cli, project, synced, local_index):
    assert cli("resolve", "--with", "plots==1.1").status == 0
    remove_tree(uv_cache())
    orphans, overlaps = [], []

    def kill_the_first(handler):
        if "plots-1.1" in handler.path and not orphans:
            orphans.extend(psutil.Process(first.pid).children())
            first.kill()
            with subprocess.Popen([*COMPATKIT, "sync"], stderr=subprocess.PIPE, text=True) as second:
                overlaps.append(second.stderr.readline())
                handler.answer(200, local_index.contents[handler.path.rpartition("/")[2]])
                second.stderr.read()
            overlaps.append(second.returncode)
            done.release()
            return True

    done = threading.Semaphore(0)
    local_index.before = kill_the_first
    with subprocess.Popen([*COMPATKIT, "sync"]) as first:
        assert done.acquire(timeout=120)
    assert overlaps[0].startswith("Waiting for another") and overlaps[1] == 0 and plots_version(project) == "1.1"


def _cut_short(handler):
    data = handler.server.index.contents.get(handler.path.rpartition("/")[2])
    return data and handler.answer(200, data[: len(data) // 2], Content_Length=len(data))


_FAULTS = {
    "short download": _cut_short,
    "429 for files": lambda handler: "/files/" in handler.path and handler.answer(429, Retry_After=0),
    "500 for files": lambda handler: "/files/" in handler.path and handler.answer(500),
    "429": lambda handler: handler.answer(429, Retry_After=86400),
    "500": lambda handler: handler.answer(500),
    "hang-up": lambda handler: True,
}


@pytest.mark.parametrize("faults", [list(_FAULTS)[:3], pytest.param(list(_FAULTS)[3:], marks=slow)], ids=" ".join)
def test_a_faulty_index_is_named_as_such_and_changes_nothing(cli, project, synced, local_index, monkeypatch, faults):
    monkeypatch.setattr("compatkit.index.transport.LONGEST_PAUSE", 0)
    assert cli("resolve", "--with", "plots==1.1").status == 0
    before = own_files(project)
    for fault in faults:
        remove_tree(uv_cache())
        remove_tree(cache_root() / "index")
        local_index.before = _FAULTS[fault]
        # Half a wheel may hold all that solving needs.
        for words in (["sync"], ["resolve", "--with", "logger"])[: 1 if fault == "short download" else 2]:
            assert cli(*words, "--json").json["error"]["code"] == "no-network", (fault, words)
        assert own_files(project) == before and plots_version(project) == "1.0" and leftovers(project) == []
    local_index.before = None
    local_index.ranges = local_index.upload_times = False
    assert cli("resolve", "--with", "logger").status == 0 and cli("sync").status == 0
    assert plots_version(project) == "1.1"


@slow
def test_a_fault_that_passes_is_retried(cli, project, synced, local_index, monkeypatch):
    monkeypatch.delenv("UV_HTTP_RETRIES")
    remove_tree(uv_cache())
    pending = {"plots-1.0": _cut_short, "web-1.0": _FAULTS["429 for files"], "arrays-1.0": _FAULTS["500 for files"]}
    local_index.before = lambda handler: pending.pop(handler.path[7:].partition("-py3")[0], lambda _: None)(handler)
    assert cli("sync", "--reinstall").status == 0 and not pending


@pytest.mark.parametrize("content", [b"\xffrubbish", pytest.param(b"", marks=slow), pytest.param(None, marks=slow)])
def test_damaged_caches_are_mended(cli, project, synced, content):
    assert cli("resolve", "--with", "logger").status == 0
    for folder, pattern in ((uv_cache(), "archive*/**/*"), (uv_cache(), "**/plots/*.py"), (uv_cache().parent, "**/*")):
        remove_tree(project / ".venv")
        damage(folder, pattern, content)
        assert cli("sync").status == 0 and plots_version(project) == "1.0", pattern
    damage(uv_cache().parent, content=content)
    assert cli("resolve", "--with", "plots==1.1").status == 0


@slow
def test_reinstall_undoes_an_edit_that_reached_the_cache(cli, project, synced):
    (cached,) = (path for path in uv_cache().glob("archive*/*/plots/__init__.py") if "1.0" in path.read_text())
    cached.write_text(cached.read_text().replace("1.0", "6.6"))
    assert cli("sync", "--reinstall").status == 0 and plots_version(project) == "1.0"


def test_once_synced_it_needs_no_index_and_no_cache(cli, project, synced, local_index):
    local_index.close()
    assert cli("sync", "--reinstall", "--offline").status == 0
    remove_tree(uv_cache().parent)
    assert [cli(*words).status for words in (["sync"], ["run", "python", "-c", "import plots"], ["resolve"])] == [0] * 3


@slow
@pytest.mark.parametrize("full", ["project", "uv", "cache"])
def test_a_disk_that_is_really_full(project, synced, tmp_path, full):
    (disk := tmp_path / "disk").mkdir()
    place = {
        "project": f"cp -a compatkit.* .venv {disk}; cd {disk}",
        "uv": f"export UV_CACHE_DIR={disk}/uv",
        "cache": f"export COMPATKIT_CACHE={disk}/cache",
    }
    script = f"""
    mount -t tmpfs -o size=16m disk {disk}; {place[full]}
    compatkit() {{ {shlex.join(COMPATKIT)} "$@"; }}
    state() {{ cat compatkit.*; cat .venv/lib/*/*/plots/*.py; ls -A | grep -v filler; }}
    before=$(state); cat /dev/zero > {disk}/filler
    compatkit sync --reinstall --json | grep '"code"'
    compatkit resolve --with logger --json | grep '"code"'
    [ "$before" = "$(state)" ] && echo unchanged
    rm {disk}/filler; compatkit resolve --with logger >&2 && compatkit sync >&2 && echo recovered
    """
    said = subprocess.run([*unshared("-Urm"), "sh", "-c", script], stdout=subprocess.PIPE, text=True).stdout
    assert said.split() == [*['"code":', '"disk-full",'] * 2, "unchanged", "recovered"]


@slow
def test_a_user_who_is_not_root(lab, project, tmp_path):
    user = unshared("--map-user=1000", "--map-group=1000") if os.geteuid() == 0 else []

    def run(*words):
        return subprocess.run([*user, *COMPATKIT, *words], capture_output=True, text=True)

    patch = 'cd "$VIRTUAL_ENV"/lib/*/site-packages && sed -i.bak s/1.0/mine/ plots/__init__.py && chmod -R a-w plots'
    write(project / "compatkit.toml", f"format = 1\nsetup = '{patch}'\n")
    assert run("resolve", "--stack", "tiny").returncode == 0 and run("sync").returncode == 0
    assert run("sync", "--reinstall").returncode == 0 and leftovers(project) == []
    for folder in (project, project / ".venv", cache_root()):
        folder.chmod(0o555)
    assert run("run", "python", "-Bc", "import plots; print(plots.__version__)").stdout == "mine\n"
    assert '"permission-denied"' in run("sync", "--reinstall", "--json").stdout


@slow
def test_no_archive_writes_outside_its_folder(cli, project, synced, local_index, tmp_path):
    (outside := tmp_path / "outside").mkdir()
    up = "../" * 30 + str(outside).lstrip("/")
    local_index.add_file("dots", *sdist_bytes("dots", "1.0", {f"{up}/a": "x"}))
    local_index.add_file("link", *sdist_bytes("link", "1.0", {"out/b": "x"}, links={"out": outside}))
    local_index.add("wheel-dots", "1.0", files={f"{up}/c": "x", f"{outside}/d": "x"})
    for name in ("dots", "link", "wheel-dots"):
        if cli("resolve", "--stack", "tiny", "--fresh", "--with", name).status == 0:
            cli("sync")
        assert any(f"/files/{name.replace('-', '_')}-1.0" in path for path in local_index.requests)
    assert snapshot(outside) == {} and plots_version(project) == "1.0"
