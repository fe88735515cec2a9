"""Requests that a shipped stack answers."""

import subprocess

import pytest
from packaging.requirements import Requirement

from compatkit.matrix.lock import read_lock
from compatkit.matrix.request import Request
from compatkit.matrix.stacks import find_stack
from compatkit.resolve.choice import nearest_stack

LINUX = ("--platform", "linux-x86_64")


@pytest.fixture(autouse=True)
def no_solver_and_no_network(monkeypatch, project, local_index):
    def refuse(*arguments, **options):
        raise AssertionError(f"started {arguments}")

    monkeypatch.setattr(subprocess, "Popen", refuse)
    yield
    assert local_index.requests == []


@pytest.mark.parametrize(
    ("selectors", "stack"),
    [
        ("--carla 0.9.11", "carla-0.9.11-rllib"),
        ("--carla 0.9.12 --ray 1.1 --python 3.7", "carla-0.9.12-rllib"),
        ("--with carla==0.9.12", "carla-0.9.12-rllib"),
        ("--carla >=0.9.11,<0.9.12 --aiohttp <3.8 --numpy 1.20.x", "carla-0.9.11-rllib"),
        ("--ray 1.1.0", "ray-1.1"),
        ("--ray 1.13.0", "ray-1.13"),
        ("--ray 0.6.1", "ray-0.6"),
        ("--ray 0.8.5", "ray-0.8"),
        ("--with di-engine==0.5.1", "di-engine-0.5"),
        ("--with DI_engine", "di-engine-0.5"),
        ("--gym 0.21", "gym-0.21"),
        ("--stack gymnasium", "gymnasium"),
    ],
)
def test_a_selector_picks_a_trained_stack(cli, selectors, stack):
    answer = cli("resolve", *selectors.split(), *LINUX, "--json").json
    assert (answer["schema"], answer["stack"], answer["evidence"]) == (1, stack, "trained")


def test_the_lock_is_the_stacks_own_and_both_files_carry_a_format(cli, project, catalog):
    shown = cli("resolve", "--carla", "0.9.11", *LINUX)
    lock = project / "compatkit.linux-x86_64.lock"
    assert read_lock(lock).digest == find_stack(catalog, "carla-0.9.11-rllib").lock("linux-x86_64").digest
    assert "# format = 1\n" in lock.read_text() and "\nformat = 1\n" in (project / "compatkit.toml").read_text()
    text = " ".join(shown.out.split())
    for expected in ("ray 1.1.0", "aiohttp-frozenlist-removed", "Evidence: trained", "third party", "Next"):
        assert expected in text


@pytest.mark.parametrize(
    ("carla", "requires", "stack"),
    [
        ("0.9.11", ["numpy==1.24.*", "gym==0.26.*"], "carla-0.9.11-rllib"),
        ("0.9.11", ["stable-baselines3<1.2"], "carla-0.9.13-sb3"),
        ("0.9.9", [], "carla-0.9.10.1-rllib"),
        (None, ["ray==1.9.*", "numpy==1.21.*"], "ray-1.13"),
    ],
)
def test_solving_starts_from_the_nearest_stack(catalog, carla, requires, stack):
    request = Request(carla=carla, requires=tuple(map(Requirement, requires)))
    assert nearest_stack(request, "linux-x86_64", catalog).name == stack


def test_other_matching_stacks_are_named(cli):
    assert "carla-0.9.11-rllib" in cli("resolve", "--ray", "1.1", *LINUX, "--json").json["other_stacks"]


def test_a_windows_lock_claims_only_resolved_and_needs_the_install(cli):
    answer = cli("resolve", "--carla", "0.9.11", "--platform", "windows-x86_64", "--json").json
    assert answer["evidence"] == "resolved"
    assert "carla-client-unofficial" not in answer["packages"]
    assert "CARLA_ROOT" in answer["notes"][0]


@pytest.mark.parametrize(
    ("selectors", "status", "code", "mentions"),
    [
        ("--carla 0.9.17", 2, "unknown-version", "0.9.16"),
        ("--stack ray-1.12", 2, "unknown-stack", "ray-1.13"),
        ("--ray banana", 2, "usage", "banana"),
        ("--with ===", 2, "usage", "requirement"),
        ("--with tool@https://example.org/tool.whl", 2, "usage", "address"),
        ("--ray 1.1 --as-of yesterday", 2, "usage", "yesterday"),
        ("--ray 1.1 --with ray==2.2", 2, "contradiction", "ray"),
        ("--ray 1.1 --shim aiohttp-moved", 2, "unknown-shim", "aiohttp-moved-modules"),
        ("", 2, "empty-request", "Nothing"),
        ("--carla 0.9.11 --aiohttp 3.8 --no-shims", 1, "rule-broken", "aiohttp-frozenlist-removed"),
        ("--ray 1.1.0 --with protobuf>=4 --no-shims", 1, "rule-broken", "ray-protobuf-4"),
        ("--ray 1.13 --numpy 1.24 --no-shims", 1, "rule-broken", "numpy>=1.24"),
        ("--carla 0.9.11 --official-only", 1, "no-carla-client", "--official-only"),
    ],
)
def test_bad_requests_name_the_cause_and_write_nothing(cli, project, selectors, status, code, mentions):
    refused = cli("resolve", *selectors.split(), *LINUX, "--json")
    error = refused.json["error"]
    assert (refused.status, error["code"]) == (status, code)
    assert mentions in error["message"] and error["hint"]
    assert list(project.iterdir()) == []
