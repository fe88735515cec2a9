"""What CARLA projects die of, and the command that `explain` offers for each."""

import pytest
from packaging.version import Version

from compatkit.diagnose.explain import explain_log

TIMEOUT = "RuntimeError: time-out of 2000ms while waiting for the simulator, make sure the simulator is ready"


def traceback(statement, error):
    return f'Traceback (most recent call last):\n  File "drive.py", line 3, in step\n    {statement}\n{error}\n'


def commands(catalog, log, **known):
    findings = explain_log(log, catalog, versions={name: Version(version) for name, version in known.items()})
    return [fix.command for fix in findings[0].fixes]


@pytest.mark.parametrize(
    ("log", "known", "command"),
    [
        (
            traceback("ahead = point.x", "AttributeError: 'LidarDetection' object has no attribute 'x'"),
            {"carla": "0.9.11"},
            "compatkit shims enable carla-old-lidar",
        ),
        (
            traceback("lidar.reshape(-1, 3)", "ValueError: cannot reshape array of size 400 into shape (3)"),
            {"carla": "0.9.11"},
            "compatkit shims enable carla-old-lidar",
        ),
        (
            traceback("world.wait_for_tick()", TIMEOUT),
            {"carla": "0.9.16"},
            "compatkit shims enable carla-wait-after-tick",
        ),
        (
            "terminate called after throwing an instance of 'std::out_of_range'\n  what():  _Map_base::at\n",
            {"carla": "0.9.10.1"},
            'compatkit resolve . --infer --carla ">=0.9.11"',
        ),
        (
            traceback("waypoint.is_junction", "AttributeError: 'Waypoint' object has no attribute 'is_junction'"),
            {"carla": "0.9.5"},
            'compatkit resolve . --infer --carla ">=0.9.6"',
        ),
        (
            traceback("import agents.navigation.controller", "ModuleNotFoundError: No module named 'agents'"),
            {"carla": "0.9.13"},
            "compatkit shims enable carla-agents",
        ),
        (
            traceback("pygame.surfarray.blit_array(screen, rgb)", "ValueError: unsupported datatype for array"),
            {"pygame": "1.9.6"},
            'python -m pip install "pygame>=2"',
        ),
        (
            traceback("class Net(parl.Model):", "AttributeError: module 'parl' has no attribute 'Model'"),
            {"parl": "2.2.1", "paddlepaddle": "2.6.2"},
            "compatkit shims enable parl-finds-paddle",
        ),
        (
            traceback("import paddle.nn as nn", "ModuleNotFoundError: No module named 'paddle.nn'"),
            {"paddlepaddle": "1.8.5"},
            'python -m pip install "paddlepaddle>=2"',
        ),
        (
            traceback("np.cross(a, b)", "ValueError: Both input arrays must be (arrays of) 3-dimensional vectors"),
            {"numpy": "2.5.0"},
            "compatkit shims enable numpy-plane-cross",
        ),
    ],
)
def test_the_first_finding_has_the_cure(catalog, log, known, command):
    assert command in commands(catalog, log, **known)


@pytest.mark.parametrize(
    "log",
    [
        traceback("client.get_world()", TIMEOUT),
        traceback("image.reshape(-1, 3)", "ValueError: cannot reshape array of size 400 into shape (3)"),
        traceback("from agents import dqn", "ModuleNotFoundError: No module named 'agents'"),
    ],
)
def test_the_same_words_elsewhere_ask_for_no_shim(catalog, log):
    findings = explain_log(log, catalog, versions={"carla": Version("0.9.13")})
    fixes = [fix.command or "" for finding in findings if finding.severity != "info" for fix in finding.fixes]
    assert findings and not any("shims enable" in fix for fix in fixes)
