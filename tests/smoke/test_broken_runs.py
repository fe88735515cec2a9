"""Deaths and stalls that an exit status hides, and healthy programs that look like them. None needs a framework."""

import textwrap
from pathlib import Path

import pytest

from compatkit.smoke import watch
from tests.support.lab import write

PRELUDE = """\
import concurrent.futures as futures, multiprocessing as mp, os, queue, signal, subprocess, sys, threading, time
from compatkit_runtime.probe import counters
class Env:
    def reset(self): return 0
    def step(self, action): return 0, 0.0, True, {}
def play(steps=3): [Env().step(0) for _ in range(steps)]
def learn(): counters.add(counters.UPDATES)
def crash(*_): play(); raise KeyError("replay")
def forever(work=play):
    while True: work(); time.sleep(0.02)
def start(kind, target, *args, **options):
    worker = kind(target=target, args=args, **options); worker.start(); return worker
"""
CRASH_LINE, FIRST_LINE = 8, PRELUDE.count("\n") + 2


@pytest.fixture
def smoke(lab, cli, project):
    assert cli("resolve", "--stack", "tiny").status == 0

    def run(code, *options, command=("python", "train.py")):
        body = textwrap.indent(textwrap.dedent(code).strip(), "    ")
        write(project / "train.py", f"{PRELUDE}if __name__ == '__main__':\n{body}\n")
        result = cli("smoke", "--json", "--timeout", "60", *options, "--", *command).json
        errors = [finding for finding in result["findings"] if finding["severity"] == "error"]
        return result | {"rules": [finding["rule"] for finding in errors], "last": (errors or [None])[-1]}

    return run


@pytest.mark.parametrize(
    "code",
    [
        "start(mp.Process, crash).join()",
        "start(mp.get_context('spawn').Process, crash).join()",
        "start(threading.Thread, crash, daemon=True).join(); play()",
        "threading.excepthook = print; start(threading.Thread, crash).join()",
        "with futures.ThreadPoolExecutor() as pool: pool.submit(crash)",
        "start(threading.Thread, forever); crash()",
        "if os.fork() == 0: crash()\nos.wait()",
    ],
)
def test_a_worker_that_raises_fails_the_run_at_its_line(smoke, project, code):
    result = smoke(code)
    assert not result["passed"] and result["last"]["rule"] == "worker-died"
    assert f"train.py:{CRASH_LINE}" in result["failure"] and "KeyError: 'replay'" in result["failure"]
    assert result["last"]["location"] == {"path": str(project / "train.py"), "line": CRASH_LINE}
    assert "KeyError: 'replay'" in Path(result["log"]).read_text()


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("pool = mp.Pool(1); pool.apply_async(crash); pool.close(); pool.join()", "KeyError: 'replay'"),
        ("with futures.ProcessPoolExecutor(1) as pool: pool.submit(crash)", "KeyError: 'replay'"),
        ("play(); start(mp.Process, sys.exit, 3).join()", "status 3"),
        ("play(); start(mp.Process, os._exit, 4).join()", "status 4"),
        ("play(); start(mp.Process, os.abort).join()", "crashed or was killed"),
        ("play(); worker = start(mp.Process, os.abort); time.sleep(2); worker.terminate()", "crashed or was killed"),
        ("start(mp.Process, lambda: (play(), os.kill(os.getpid(), 9))).join()", "crashed or was killed"),
    ],
)
def test_a_worker_that_ends_badly_in_silence_fails_the_run(smoke, code, cause):
    result = smoke(code)
    assert result["rules"] == ["worker-died"] and cause in result["failure"]


@pytest.mark.parametrize(
    ("ending", "cause"),
    [
        ("crash()", "KeyError: 'replay'"),
        ("sys.excepthook = lambda *_: None; crash()", "KeyError: 'replay'"),
        ("sys.exit(2)", "status 2"),
        ("raise SystemExit('no checkpoint')", "no checkpoint"),
        ("exit(1)", "status 1"),
        ("os.abort()", "crashed or was killed"),
    ],
)
def test_a_pipe_hides_no_failure(smoke, ending, cause):
    result = smoke(f"play(); learn(); {ending}", command=("sh", "-c", "python train.py 2>&1 | tee train.log"))
    assert result["rules"] == ["worker-died"] and cause in result["failure"]


def test_healthy_ways_to_end_workers_pass(smoke):
    code = """
        for end in ("terminate", "kill"):
            worker = start(mp.Process, forever); time.sleep(0.3); getattr(worker, end)(); worker.join()
        with mp.Pool(2) as pool:
            pool.map(play, [1, 2])
            try: pool.apply(crash)
            except KeyError: pass
        with futures.ThreadPoolExecutor() as pool:
            assert pool.submit(crash).exception()
        subprocess.run([sys.executable, "-c", "import no_such_gpu_library"])
        group = subprocess.Popen([sys.executable, "-c", "import train; train.forever()"], start_new_session=True)
        time.sleep(1); os.killpg(group.pid, signal.SIGKILL); group.wait()
        os.system("timeout 1 python -c 'import train; train.forever()'")
        try: sys.exit(5)
        except SystemExit as request: assert request.code == 5 and type(request) is SystemExit
        ours, theirs = mp.Pipe()
        reader = start(mp.Process, lambda: (ours.close(), play(), theirs.recv())); ours.close(); reader.join()
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
        start(mp.Process, forever, daemon=True); start(threading.Thread, forever, daemon=True); time.sleep(0.3)
        import pickle; assert all(pickle.loads(pickle.dumps(f)) is f for f in (os.kill, os.rename, os._exit, sys.exit))
        sys.exit(0)
    """
    result = smoke(code, command=("sh", "-c", "python train.py | cat"))
    assert result["passed"], result
    assert "AssertionError" not in Path(result["log"]).read_text()


@pytest.mark.parametrize(
    ("error", "failure"),
    [("no such colour", "A callback died at train.py"), ("trying to operate on a destroyed actor", None)],
)
def test_an_error_in_a_native_callback_is_no_death_of_the_process(smoke, error, failure):
    # Like CARLA's client, PyRun_SimpleString prints an error and carries on.
    code = f"""
        import ctypes
        def on_collision(): raise RuntimeError({error!r})
        play(); learn(); start(threading.Thread, ctypes.pythonapi.PyRun_SimpleString, b"on_collision()").join()
    """
    result = smoke(code)
    assert error in Path(result["log"]).read_text()
    assert result["failure"].replace(f"{Path.cwd()}/", "").startswith(failure) if failure else result["passed"]


def test_a_dead_learner_ends_a_run_whose_actors_go_on(smoke):
    result = smoke("start(mp.Process, crash); forever()", "--stop-after", "100000")
    assert result["rules"] == ["worker-died"] and not any("time limit" in note for note in result["notes"])


def test_a_sleep_does_not_count_towards_the_wait_that_follows_it(smoke, monkeypatch):
    monkeypatch.setattr(watch, "PATIENCE_SECONDS", 4)
    code = """
        import select
        for pause in (3, 4):
            time.sleep(pause)
            select.select([], [], [], 2.5)
        play(); learn()
    """
    assert smoke(code)["passed"]


def test_a_deadlock_is_stopped_early_and_its_line_named(smoke, project, monkeypatch):
    monkeypatch.setattr(watch, "PATIENCE_SECONDS", 2)
    result = smoke("play(30); learn()\nqueue.Queue().get()", "--stop-after", "20")
    assert result["rules"] == ["hung"] and f"train.py:{FIRST_LINE + 1} (`queue.Queue().get()`)" in result["failure"]
    assert result["last"]["location"] == {"path": str(project / "train.py"), "line": FIRST_LINE + 1}
    assert "[Stacks when the run was stopped]" in Path(result["log"]).read_text()


@pytest.mark.parametrize(
    "slow", ["time.sleep(5)", "threading.Event().wait(5)", "os.system('sleep 5')", "while time.time() < end: pass"]
)
def test_a_slow_start_is_no_hang(smoke, monkeypatch, slow):
    monkeypatch.setattr(watch, "PATIENCE_SECONDS", 1.5)
    assert smoke(f"end = time.time() + 5\n{slow}\nplay()")["passed"]


@pytest.mark.parametrize(
    ("stuck", "words"),
    [
        ("lock = threading.Lock(); lock.acquire(); lock.acquire()", "was idle. It waits at"),
        ("while True: pass", "It works at"),
        ("start(mp.Process, forever, daemon=True); queue.Queue().get()", "learner had been idle"),
        ("start(threading.Thread, forever, daemon=True); queue.Queue().get()", "learner had been idle"),
    ],
)
def test_a_stall_after_the_first_update_fails_at_a_short_time_limit(smoke, stuck, words):
    result = smoke(f"play(); learn()\n{stuck}", "--timeout", "8")
    assert result["rules"] == ["timed-out"] and words in result["failure"]
    assert f"train.py:{FIRST_LINE + 1}" in result["failure"]


def test_a_program_that_trains_and_then_plays_for_ever_passes(smoke):
    assert smoke("learn()\nwhile True: play()", "--timeout", "6")["passed"]


def test_offline_learning_passes_and_can_be_stopped_by_its_updates(smoke):
    result = smoke("forever(learn)", "--stop-after", "20", "--require", "trained")
    assert (result["passed"], result["evidence"], result["steps"]) == (True, "trained", 0)
    assert any("offline" in note for note in result["notes"]) and not any("limit" in note for note in result["notes"])


def test_a_lower_requirement_passes_no_crash(smoke):
    assert smoke("play(); learn(); crash()", "--require", "stepped")["rules"] == ["command-failed"]


def test_no_secret_reaches_the_log_or_the_result(smoke, project, monkeypatch):
    monkeypatch.setenv("WANDB_API_KEY", "0123456789abcdef")
    monkeypatch.setenv("LAB_INDEX", "https://me:hunter%402go@index.invalid/simple")
    with (project / "compatkit.toml").open("a") as manifest:
        manifest.write('[smoke]\nenv = { HF_TOKEN = "from-the-manifest" }\n')
    code = "play(); print(os.environ, 'hunter@2go'); start(mp.Process, lambda: {}[os.environ['HF_TOKEN']]).join()"
    result = smoke(code)
    everything = str(result) + Path(result["log"]).read_text()
    assert "KeyError: '****'" in result["failure"] and "'WANDB_API_KEY': '****'" in everything
    assert not [secret for secret in ("0123456789abcdef", "hunter", "from-the-manifest") if secret in everything]
