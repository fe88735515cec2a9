"""Whole training runs on versions that break a rule: they pass with shims, and fail without."""

import pytest

from tests.runtime.differential import require_own_network

pytestmark = [pytest.mark.network, pytest.mark.exhaustive]


@pytest.fixture
def smoke(cli, tmp_path, monkeypatch):
    require_own_network()
    monkeypatch.chdir(tmp_path)

    def run(*selectors):
        log = tmp_path / "run.log"
        result = cli("smoke", *selectors, "--env", tmp_path / "env", "--log", log, "--json").json
        assert "error" not in result, result
        return result, log.read_text()

    return run


@pytest.mark.parametrize(
    ("selectors", "shims", "symptom"),
    [
        pytest.param("--ray 1.13 --numpy 1.24", {"numpy-builtin-aliases"}, "no attribute 'bool'", id="ray-1.13"),
        pytest.param(
            "--ray 1.1 --numpy 1.24 --gym 0.26 --aiohttp >=3.8 --python 3.8",
            {"numpy-builtin-aliases", "gym-old-api", "aiohttp-moved-modules"},
            "no attribute 'object'",
            id="ray-1.1",
        ),
        pytest.param(
            "--ray 1.1 --python 3.8 --with aioredis>=2 --with prometheus-client>=0.14 --with protobuf>=5.26",
            {
                "aioredis-1-client",
                "prometheus-empty-address",
                "protobuf-old-generated-code",
                "protobuf-json-default-fields",
            },
            "Descriptors cannot be created directly",
            id="ray-1.1-agent",
        ),
    ],
)
def test_old_rllib_trains_with_its_agent_alive(smoke, selectors, shims, symptom):
    result, log = smoke(*selectors.split())
    # A run whose agent died is not passed.
    assert (result["passed"], result["evidence"]) == (True, "trained"), (result["findings"], log)
    assert shims <= set(result["shims_fired"])
    result, log = smoke(*selectors.split(), "--no-shims", "--force")
    assert (result["passed"], result["shims_fired"]) == (False, [])
    assert symptom in log


def test_a_vehicle_with_its_newer_id_is_driven_through_the_older_client(smoke, monkeypatch):
    monkeypatch.setenv("VEHICLE", "vehicle.lincoln.mkz_2017")
    result, log = smoke("--carla", "0.9.11", "--shim", "carla-blueprint-ids")
    assert (result["passed"], result["evidence"], result["simulator"]) == (True, "trained", "stand-in"), log
    assert result["shims_fired"] == ["carla-blueprint-ids"]
    result, log = smoke("--carla", "0.9.11", "--no-shims")
    assert not result["passed"]
    assert "blueprint 'vehicle.lincoln.mkz_2017' not found" in log
