"""What every command shares."""

import click
import pytest

import compatkit
from compatkit.cli.root import compatkit as root
from compatkit.core.folders import cache_folder, cache_root
from tests.support.lab import write


def command_lines(command=root, words=()):
    yield words
    if isinstance(command, click.Group):
        for name in command.list_commands(None):
            yield from command_lines(command.get_command(None, name), (*words, name))


@pytest.mark.parametrize("words", list(command_lines()), ids=" ".join)
def test_help_shows_an_example(cli, words):
    shown = cli(*words, "--help")
    assert shown.status == 0 and "Example" in shown.out


def test_a_mistyped_command_names_the_nearest(cli):
    refused = cli("reslove")
    assert refused.status == 2 and "nearest are: resolve" in refused.err


@pytest.mark.parametrize("words", [("sync",), ("smoke",), ("export", "conda"), ("run", "python")])
def test_outside_a_project_the_next_step_is_resolve(cli, project, words):
    refused = cli(*words)
    assert (refused.status, refused.out) == (2, "") and "compatkit resolve" in refused.err


def test_prune_keeps_what_projects_use_and_what_is_not_ours(cli, local_index):
    spent = write(cache_folder("environments") / "old/lib.so", "x" * 1000)
    python, other = write(cache_folder("conda") / "python-3.7/python", "x"), write(cache_root() / "thesis.tex", "")
    assert cli("cache", "dir").out == f"{cache_root()}\n"
    assert cli("cache", "prune", "--json").json["freed"] == 1000
    assert (spent.exists(), python.exists()) == (False, True)
    assert cli("cache", "prune", "--all").status == 0
    assert (python.exists(), other.exists()) == (False, True)


def test_the_python_api_checks_and_explains(tmp_path):
    pins = write(tmp_path / "requirements.txt", "ray==1.1.0\nprotobuf==4.21.1\n")
    assert compatkit.check_path(pins)[0].rule == "ray-protobuf-4"
    (finding, *_) = compatkit.explain_log("AttributeError: module 'numpy' has no attribute 'bool'")
    assert isinstance(finding, compatkit.Finding) and "numpy" in finding.culprits
    assert all(hasattr(compatkit, name) for name in compatkit.__all__)
