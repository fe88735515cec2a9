"""A project's commands by name."""

import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from compatkit.environment.tasks import as_line, task_command
from compatkit.matrix.manifest import Manifest, read_manifest
from compatkit.project.command import Command
from tests.support.lab import write
from tests.support.repositories import TRAINING, arguments, commit, write_all

SHOW = "import os, sys; print(os.path.basename(os.getcwd()), os.environ.get('MODE'), sys.argv[1:])"


def test_a_task_runs_where_it_was_added_with_its_variables_and_more_arguments(lab, project, cli, monkeypatch):
    assert cli("resolve", "--stack", "tiny").status == 0
    refused = cli("run")
    assert refused.status == 2 and "compatkit task add default" in refused.err and not (project / ".venv").exists()
    monkeypatch.chdir(write(project / "my src/show.py", SHOW).parent)
    assert cli("task", "add", "show", "--", "MODE=a b", "python", "show.py", "x; y").status == 0
    assert cli("task", "add", "default", "--", "python show.py 1 && python show.py").status == 0
    monkeypatch.chdir(project)
    for _ in range(2):  # With a sync, and by the receipt.
        assert cli("run", "show", "--seed", "1").out == "my src a b ['x; y', '--seed', '1']\n"
        assert cli("run").out == "my src None ['1']\nmy src None []\n"
    assert cli("run", "default", "$HOME; true").out.endswith("['$HOME; true']\n")
    assert cli("sync").out.endswith("or compatkit run\n")
    (project / "my src").rename(project / "moved")
    assert cli("task", "remove", "default").status == 0 and list(cli("task", "list", "--json").json["tasks"]) == [
        "show"
    ]
    assert cli("run", "python", "-c", "").status == 0 and "my src is not a folder" in cli("run", "show").err
    assert cli("task", "remove", "shw").status == cli("task", "add", "python", "--", "x").status == 2


@given(st.lists(st.text("a '\"$;&|*~#\\\n=é", max_size=5), max_size=3), st.text("a '\"$;#~", max_size=4))
def test_a_command_survives_being_written_as_a_line(tmp_path_factory, words, value):

    command = Command(("printf", "[%s]", *words), env={"MODE": value})
    read = task_command(tmp_path_factory.getbasetemp(), Manifest(tasks={"a": as_line(command)}), "a")
    assert read == command or subprocess.check_output(read.words) == subprocess.check_output(command.words)


@pytest.mark.parametrize("second", ["resolve", "revive"])
def test_inferring_for_one_command_keeps_the_other(arena, project, cli, second):
    files = {
        "main.py": "import arena; input()" + TRAINING + "\nprint('main')",
        "seeds.py": "import arena, plots" + TRAINING,
    }
    commit(write_all(project, files), "2022-01-01")
    assert cli("revive", *arguments([], "python main.py")).status == 0
    assert cli("status", "--json").json["proven"]
    # The summary says what shims did, and is kept where no pruning reaches.
    assert "- headless: nobody can type" in next(project.glob(".compatkit/revivals/*.md")).read_text()
    assert cli(second, *arguments(["--with", "plots"], "python seeds.py")).status == 0
    assert cli("task", "list", "--json").json["tasks"] == {"default": "python main.py", "seeds": "python seeds.py"}
    assert cli("run").out.endswith("main\n") and cli("run", "seeds").status == cli("smoke", "seeds").status == 0
    # `smoke` repeats the last proof.
    assert read_manifest(project).smoke.command[1] == ("main.py" if second == "resolve" else "seeds.py")
