"""`revive` on small repositories, one for each thing that only a run shows."""

import os
import random
import signal
import subprocess
import time
from datetime import date, timedelta

import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

import compatkit
from compatkit.environment.installers import UvInstaller
from compatkit.matrix.manifest import read_manifest
from compatkit.revive.fallbacks import next_day
from tests.support.index import source_release
from tests.support.lab import COMPATKIT, PYTHON, snapshot
from tests.support.repositories import TRAINING, arguments, commit, write_all


def changes(result):
    return [attempt["change"] for attempt in result["attempts"][1:]]


def test_a_program_that_never_ends_is_stopped_and_the_result_runs_here_and_elsewhere(revive, cli, project, monkeypatch):
    monkeypatch.setattr("compatkit.revive.trial._SETTLE_SECONDS", 0)
    forever = TRAINING.replace("for _ in range(20):", "while True:")
    files = {
        "README.md": "Run `python bin/train.py`.",
        "bin/train.py": "import lib" + forever,
        "lib.py": "import arena",
    }
    result = revive("", files=files, command=None)
    assert (result["passed"], result["evidence"], result["command"]) == (True, "trained", "python bin/train.py")
    assert len(result["attempts"]) == 1 and result["steps"] >= 20 and result["blocker"] is None
    assert cli("run", "--", "python", "-c", "import lib").status == 0
    elsewhere = write_all(
        project.parent / "colleague",
        {
            str(name): text.decode()
            for name, text in snapshot(project).items()
            if not str(name).startswith(".") and name.suffix != ".pyc"
        },
    )
    monkeypatch.chdir(elsewhere)
    assert cli("smoke", "--json").json["evidence"] == "trained"


def test_a_module_that_only_a_run_misses_is_added_with_the_other_imports_of_its_file(revive):
    result = revive("__import__('plug' + 'in')", files={"plugin.py": "import pictures\nimport plots"})
    assert result["passed"] and len(changes(result)) == 1 and {"imaging", "plots"} <= set(result["packages"])
    assert [attempt["evidence"] for attempt in result["attempts"]] == ["installed", "trained"]
    assert result["attempts"][0]["findings"][0]["rule"] == "module-not-installed"


@pytest.mark.parametrize("complaint", ["plots.__name__", "assert HAS_IT, 'Install plots to see curves'"])
def test_an_optional_import_that_the_run_needs_after_all_is_added(revive, complaint):
    result = revive(f"try:\n    import plots\n    HAS_IT = True\nexcept ImportError:\n    HAS_IT = False\n{complaint}")
    assert result["passed"] and [each["change"] for each in result["attempts"][1:]] == ["add plots"]


def test_a_folder_is_made_for_what_is_saved_and_not_for_what_is_read(revive, project):
    result = revive("open('data/maps.txt')")
    assert (changes(result), result["blocker"]["kind"]) == ([], "missing-file")
    result = revive("open('results/first/returns.csv', 'w').close()")
    assert result["passed"] and changes(result) == ["enable the shim output-folders"]
    assert not (project / "results").exists()


def test_a_folder_that_only_a_run_misses_goes_on_the_path(revive, project):
    assert revive("__import__('he' + 'lper')", files={"deep/down/helper.py": ""})["passed"]
    assert read_manifest(project).paths == ("deep/down",)


def test_a_git_dependency_that_only_a_run_misses_is_fetched_and_recorded(revive, project):
    commit(remote := write_all(project.parent / "worlds.git", {"worlds/__init__.py": "import physics"}), "2019-01-01")
    result = revive("__import__('wor' + 'lds')", files={"requirements.txt": f"git+{remote.as_uri()}"})
    assert result["passed"] and [each["change"] for each in result["attempts"][1:]] == ["add the git dependency worlds"]
    assert [each.name for each in read_manifest(project).checkout] == ["worlds"]


@pytest.mark.parametrize(
    ("pins", "options", "version", "shims"),
    [
        ("", [], "2.0", []),
        ("arena==3.0", [], "3.0", ["arena-old-name"]),
        ("arena==1.0", ["--modern"], "4.0", ["arena-old-name"]),
    ],
)
def test_pins_come_before_versions_of_the_time_and_those_before_shims(revive, pins, options, version, shims):
    result = revive("import arena\ngetattr(arena, 'old' + '_name')", *options, files={"requirements.txt": pins})
    assert (result["passed"], result["packages"]["arena"], result["shims_fired"]) == (True, version, shims)
    assert len(changes(result)) == 1 and "arena-old-name" in changes(result)[0]


def test_modern_says_what_had_to_stay_old(revive):
    result = revive("import arena.legacy, plots", "--modern")
    assert result["passed"] and (result["packages"]["arena"], result["packages"]["plots"]) == ("2.0", "3.0")
    assert [(each["subject"], each["location"]["line"]) for each in result["held_back"]] == [("arena", 1)]


def test_an_error_that_no_rule_knows_is_left_behind_by_trying_days(revive):
    result = revive("import arena\nif arena.mode != 'middle':\n    raise RuntimeError(arena.mode)\n")
    assert result["passed"] and result["packages"]["arena"] == "2.0" and "releases of" in changes(result)[-1]


def test_a_keyword_that_one_package_passes_to_another_is_looked_up_in_its_history(revive, local_index):
    for version, day, parameters in (("3.1", "2021-07-01", "tags"), ("3.2", "2021-08-01", "name=None")):
        code = (
            f"class Spec:\n def __init__(self, {parameters}): pass\ndef register(**options):\n return Spec(**options)"
        )
        local_index.add("arena", version, day=day, files={"arena/__init__.py": "", "arena/specs.py": code})
    result = revive("import arena.specs\narena.specs.register(tags=1)")
    assert result["passed"] and changes(result) == ["use arena<=3.1, whose Spec takes `tags`"]


def test_a_release_that_does_not_build_gives_way(revive, local_index):
    local_index.add_file("plots", *source_release("plots", "2.5", "raise SystemExit('no compiler')"), day="2021-02-01")
    result = revive("import plots", files={"requirements.txt": "plots==2.5"})
    assert result["passed"] and result["attempts"][0]["evidence"] == "resolved"
    assert [each["subject"] for each in result["departures"]] == ["plots"]


def test_the_project_s_own_command_and_a_set_up_step(revive):
    files = {
        "setup.py": "setup(entry_points={'console_scripts': ['go = tool:main']})",
        "tool.py": "import arena\ndef main():\n    assert arena.patched\n    import train",
        "patch.py": "import arena\nopen(arena.__file__, 'a').write('\\npatched = True')",
    }
    assert revive("", "--setup", "python patch.py", files=files, command="go")["passed"]


@pytest.mark.parametrize(
    ("code", "files", "kind"),
    [
        ("import mystery", {}, "unknown-import"),
        ("import worlds", {"requirements.txt": "git+file:///nowhere/worlds.git"}, "git-dependency"),
        ("print 'hello'", {}, "python-2"),
        ("import cPickle", {}, "python-2"),
        ("def (", {}, "code"),
        ("undefined_name", {}, "code"),
        ("import arena\n1 / 0", {}, "code"),
        ("open('data/prices.csv')", {}, "missing-file"),
        ("raise Exception('You appear to be missing a License Key: ~/.mujoco/mjkey.txt')", {}, "licence"),
        ("raise Exception('ROM is missing for pong')", {}, "roms"),
        ("import subprocess\nsubprocess.run(['no-such-simulator'])", {}, "program"),
        ("raise SystemExit('sh: 1: no-such-simulator: not found')", {}, "program"),
        ("raise Exception('cannot connect to X server')", {}, "display"),
        ("raise OSError('libcudart.so.10.2: cannot open shared object file')", {}, "gpu"),
        ("import argparse\np = argparse.ArgumentParser(); p.add_argument('game'); p.parse_args()", {}, "command"),
        ("raise SystemExit", {}, "no-steps"),
        ("import os\nos.environ['COMPILER_PATH_OF_THE_LAB']", {}, "variable"),
        ("{}['COMPILER_PATH']", {}, "code"),
    ],
)
def test_a_blocker_is_named_in_few_attempts_and_nothing_is_written(revive, project, code, files, kind):
    result = revive(code, files=files)
    assert (result["passed"], result["blocker"]["kind"]) == (False, kind) and len(result["attempts"]) <= 3
    assert (
        "mystery" not in result["packages"]
        and not list(project.glob("compatkit.*"))
        and not (project / ".venv").exists()
    )


def test_the_budget_holds_and_nothing_is_run_twice(revive, tmp_path):
    code = (
        "import arena, arrays\nraise TypeError(f'arena {arena.mode} with arrays {arrays.__version__} is never right')"
    )
    result = revive(code, "--attempts", "3")
    assert len({attempt["failure"] for attempt in result["attempts"]}) == 3 and result["blocker"]["kind"] == "budget"


def test_the_summary_is_markdown_in_which_the_log_stays_text(revive, project, tmp_path):
    revive("raise NameError('``` | <img src=x> @everyone')", "--summary", tmp_path / "summary.md")
    text = (tmp_path / "summary.md").read_text()
    assert "does not run yet" in text and "**Blocker:**" in text and str(project) not in text
    assert "````text\n" in text and r"\| \<img src=x\> \@everyone" in text


def test_someone_else_s_environment_is_refused_before_anything_runs(cli, project, arena):
    write_all(project, {"train.py": TRAINING, ".venv/pyvenv.cfg": ""})
    outcome = cli("revive", *arguments([], None))
    assert outcome.json["error"]["code"] == "foreign-environment" and "Attempt" not in outcome.err


def test_the_live_view_and_the_python_api(cli, project, arena):
    write_all(project, {"train.py": "__import__('plo' + 'ts')" + TRAINING})
    outcome = cli("revive", "--python", PYTHON)
    told = " ".join(outcome.err.split())
    assert "runs the repository's code" in told and "Chose the command `python train.py`" in told
    assert told.index("Attempt 1") < told.index("No module named 'plots'") < told.index("Attempt 2: add plots")
    assert outcome.out.endswith("Next: compatkit run -- python train.py\n")
    again = compatkit.revive_project(project, matrices=[arena])
    assert isinstance(again, compatkit.ReviveResult) and again.passed and len(again.attempts) == 1


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_an_interruption_leaves_no_process_and_no_half_written_file(cli, project, arena, ending):
    write_all(project, {"train.py": "import arena, os, time\ntime.sleep(float(os.environ.get('NAP', 0)))" + TRAINING})
    assert cli("revive", *arguments([], None)).status == 0
    kept = {name: data for name, data in snapshot(project).items() if name.parts[0] != ".venv"}
    marker = os.urandom(8).hex()
    for stage in random.Random(ending).sample(["Reading", "Solving", "Installing", "Running"], 2):
        variables = {**os.environ, "NAP": "60", "MARKER": marker}
        child = subprocess.Popen(
            [*COMPATKIT, "revive", "--fresh", "--python", PYTHON],
            env=variables,
            stderr=subprocess.PIPE,
            text=True,
            preexec_fn=hear_interrupts,
        )
        assert any(stage in line for line in child.stderr)
        time.sleep(random.Random(stage).uniform(0, 0.3))
        child.send_signal(ending)
        assert child.wait() == (130 if ending == signal.SIGINT else -ending)
        assert survivors(marker) == []
        assert kept == {name: data for name, data in snapshot(project).items() if name.parts[0] != ".venv"}
    assert cli("run", "--", "python", "-c", "import arena").status == 0 and cli("revive", "--json").json["passed"]


def hear_interrupts():
    """A job that a shell starts in the background ignores them, and so would its children."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def survivors(marker):
    for _ in range(200):
        found = [
            each for each in psutil.process_iter(["environ"]) if (each.info["environ"] or {}).get("MARKER") == marker
        ]
        if not found:
            break
        time.sleep(0.1)
    return found


@given(st.integers(0, 3000), st.integers(0, 2900), st.integers(100, 600))
def test_bisecting_finds_any_window_of_a_hundred_days(start, opens, length):
    first = date(2017, 1, 1)
    day = start = first + timedelta(start)
    opens, closes, failures = first + timedelta(opens), first + timedelta(opens + length), {}
    while not opens <= day <= closes:
        assert day not in failures and len(failures) < 13
        failures[day] = "too old" if day < opens else "too new"
        day = next_day(failures, start, first, first + timedelta(3000))


def test_the_environment_that_worked_is_installed_once_and_keeps_nothing_of_the_run(revive, project, monkeypatch):
    installs, install = [], UvInstaller.install
    monkeypatch.setattr(UvInstaller, "install", lambda *arguments: installs.append(install(*arguments)))
    litter = "import arena, contextlib\nwith contextlib.suppress(OSError): open(arena.__file__, 'a').write('1/0')\n"
    result = revive(litter)
    assert result["passed"] and 0 < result["attempts"][0]["run_seconds"] <= result["attempts"][0]["seconds"]
    assert len(installs) == 1
    subprocess.run([project / ".venv/bin/python", "-c", "import arena"], check=True)
    assert f"prompt = {project.name}" in (project / ".venv/pyvenv.cfg").read_text("utf-8").replace('"', "")
