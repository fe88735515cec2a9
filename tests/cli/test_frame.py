"""What every command shares."""

import functools
import re

import click
import pytest

import compatkit
from compatkit.cli.root import compatkit as root
from tests.support.lab import write


def command_lines(command=root, words=()):
    yield words
    if isinstance(command, click.Group):
        for name in command.list_commands(None):
            yield from command_lines(command.get_command(None, name), (*words, name))


@pytest.mark.parametrize("words", list(command_lines()), ids=" ".join)
def test_help_fits_and_shows_an_example(cli, monkeypatch, words):
    monkeypatch.setenv("COLUMNS", "80")
    shown = cli(*words, "--help")
    assert shown.status == 0 and " ".join(("compatkit", *words)) in shown.out.partition("Example")[2]
    assert max(map(len, shown.out.splitlines())) <= 80
    command = functools.reduce(lambda group, name: group.get_command(None, name), words, root)
    assert [option.name for option in command.params if isinstance(option, click.Option) and not option.help] == []


def test_the_first_help_lists_every_command_once_and_leads_with_revive(cli):
    listed = re.findall(r"(?m)^  (\w+)  +[A-Z]", cli("--help").out)
    assert listed[:2] == ["revive", "resolve"] and sorted(listed) == root.list_commands(None)


def test_every_result_ends_with_a_next_step(cli, lab, project):
    write(project / "good.log", "step 1 reward 0.5")
    write(project / "bad.log", "AttributeError: module 'numpy' has no attribute 'bool'")
    for line in (
        *("matrix list", "matrix show tiny", "matrix lock", "matrix report", "matrix verify --check tiny"),
        *("resolve --stack tiny", "export requirements", "shims list", "shims enable python-imp", "sync", "check"),
        *("explain good.log", "explain bad.log", "history trainer", "carla serve --carla 0.9.11 --write-root root"),
        "carla info --carla-root root",
    ):
        assert re.search(r"\nNext: .*(\n {6}.*)*\n$", cli(*line.split()).out), line


def test_a_mistyped_command_names_the_nearest(cli):
    refused = cli("reslove")
    assert refused.status == 2 and "nearest are: resolve" in refused.err


@pytest.mark.parametrize("words", [("sync",), ("smoke",), ("export", "conda"), ("run", "python")])
def test_outside_a_project_the_next_step_is_resolve(cli, project, words):
    refused = cli(*words)
    assert (refused.status, refused.out) == (2, "") and "compatkit resolve" in refused.err


def test_the_python_api_checks_and_explains(tmp_path):
    pins = write(tmp_path / "requirements.txt", "ray==1.1.0\nprotobuf==4.21.1\n")
    assert compatkit.check_path(pins)[0].rule == "ray-protobuf-4"
    (finding, *_) = compatkit.explain_log("AttributeError: module 'numpy' has no attribute 'bool'")
    assert isinstance(finding, compatkit.Finding) and "numpy" in finding.culprits
    assert all(hasattr(compatkit, name) for name in compatkit.__all__)


def test_a_command_without_its_dashes_is_told_where_they_go(cli):
    assert "goes after `--`" in cli("revive", ".", "python", "train.py").err
    assert "goes after" not in cli("sync", ".", "more").err
