"""Every client that the index has, against the stand-in."""

import os
from pathlib import Path

import pytest
from packaging.version import Version

from compatkit.index.settings import configured_settings
from compatkit.matrix.carla import find_release
from compatkit.matrix.catalog import Catalog
from compatkit.simulators.carla.launch import stand_in_command
from compatkit.simulators.carla.standin.wire import load_layouts
from compatkit.smoke.contain import run_contained
from compatkit.toolchain import conda
from tests.simulators.carla.support import free_port

pytestmark = pytest.mark.network

SCENARIOS = [
    "worlds",
    "ticks",
    "town",
    "routes",
    "blueprints",
    "driving",
    "batches",
    "autopilot",
    "free_running_autopilot",
    "idle_traffic_manager",
    "traffic_lights",
    "walkers",
    "cameras",
    "ranging",
    "events",
]
# Scenario to the first release that has what it uses.
FEATURES = {
    "recorder": "0.9.5",
    "sticky_control": "0.9.5",
    "first_frames": "0.9.10",
    "lane_events_before_image": "0.9.10",
    "physics": "0.9.10",
    "own_opendrive": "0.9.10",
    "event_camera": "0.9.10",
    "bones": "0.9.13",
    "ackermann": "0.9.14",
    "flow_and_normals": "0.9.14",
    "quick_reloads": "0.9.15",
}
EVERY_COMMIT = ("0.9.11", "0.9.16")
CASES = [
    pytest.param(str(release), scenario, marks=() if str(release) in EVERY_COMMIT else pytest.mark.exhaustive)
    for release in load_layouts(Catalog())
    for scenario in (*SCENARIOS, *(name for name, first in FEATURES.items() if release >= Version(first)))
]


@pytest.mark.parametrize(("version", "scenario"), CASES)
def test_client(version, scenario, catalog, make_env):
    script = Path(__file__).with_name("client_features.py" if scenario in FEATURES else "client_scenarios.py")
    release = find_release(catalog, version)
    wheel = release.wheel or release.third_party
    pythons = wheel.pythons["linux-x86_64"]
    python = make_env("3.7" if "3.7" in pythons else pythons[-1], str(wheel.requirement))
    variables = {}
    if wheel.native:
        prefix = conda.install(f"carla-{version}-libraries", wheel.native, "libraries", configured_settings())
        variables["LD_LIBRARY_PATH"] = os.fspath(prefix / "lib")
    port = free_port()

    # Contained, because a client's traffic manager listens on every interface.
    command = [python, script, scenario, version, port, *stand_in_command(catalog, version, port)]
    outcome = run_contained(command, 180, variables)

    assert outcome.report.status == 0, outcome.log
