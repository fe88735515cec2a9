import threading

import psutil
import pytest

from compatkit.infer import inference
from compatkit.revive.downloads import EarlyDownloads
from compatkit.toolchain.uv import Uv

PATIENCE = 30


@pytest.fixture
def stalled(local_index, arena, monkeypatch):
    """Whole downloads of arena 3 are under way from before the solve until the lock is known."""
    monkeypatch.setattr("compatkit.revive.downloads.LARGE_BYTES", 0)
    begun, solved, downloads = threading.Event(), threading.Event(), []
    solve, settle = inference.solve, EarlyDownloads.settle

    def stall(handler):
        if "arena-3.0" in handler.path and handler.command == "GET" and not handler.headers["Range"]:
            begun.set()
            downloads.append("solved meanwhile" if solved.wait(PATIENCE) else "held up the solve")

    def solve_later(*arguments):
        assert begun.wait(PATIENCE)
        return solve(*arguments)

    local_index.before = stall
    monkeypatch.setattr(inference, "solve", solve_later)
    monkeypatch.setattr(EarlyDownloads, "settle", lambda *arguments: (settle(*arguments), solved.set()))
    return downloads


def test_a_framework_is_downloaded_once_and_during_the_solve(revive, stalled, local_index):
    local_index.add("arena", "9.0")
    del local_index.projects["arena"][-1]["upload-time"]  # As in a folder of wheels.
    result = revive("import arena")
    assert (result["passed"], result["packages"]["arena"], stalled) == (True, "3.0", ["solved meanwhile"])


def test_nothing_is_started_for_a_wheel_that_is_cached(revive, monkeypatch):
    started, start = [], Uv.start_download
    monkeypatch.setattr("compatkit.revive.downloads.LARGE_BYTES", 0)
    monkeypatch.setattr(Uv, "start_download", lambda *arguments: started.append(arguments) or start(*arguments))
    assert revive("import arena")["passed"] and len(started) == 1
    assert revive("import arena, plots", "--fresh")["passed"] and len(started) == 1


def test_a_wrong_guess_holds_nothing_up_and_is_ended(revive, stalled, local_index):
    local_index.add("trainer", "1.0", requires=["arena<3"])
    result = revive("import arena, trainer", files={"requirements.txt": "trainer"})
    assert (result["passed"], result["packages"]["arena"], stalled) == (True, "2.0", ["solved meanwhile"])
    assert not [child for child in psutil.Process().children() if child.name() == "uv"]
