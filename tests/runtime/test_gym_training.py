"""Real libraries on versions that they were not written for, and every rule's probe under its shim."""

import re

import pytest

from compatkit.matrix.catalog import Catalog
from compatkit.matrix.rules import load_rules
from tests.runtime.differential import packages, require_own_network
from tests.runtime.environments import TODAY
from tests.runtime.gym_environments import GYM_0_17, farama_shims, program

pytestmark = [pytest.mark.network, pytest.mark.exhaustive]

SHIM_NEEDS = {"pettingzoo-mpe": ["mpe2"], "gym-atari-ids": ["ale-py==0.10.1"]}
NEEDS_REPAIR = re.compile(r"gym==0\.(18|19|20|21)\.")


@pytest.mark.parametrize(
    ("selectors", "method", "shim", "symptom"),
    [
        ("--ray 1.1 --gym 0.26", "", "gym-old-api", "outside given space"),
        ("--stack di-engine-0.5 --pettingzoo 1.24.3", "fork", "pettingzoo-old-api", "tuple indices must be"),
        ("--stack di-engine-0.5 --pettingzoo 1.24.3", "spawn", "pettingzoo-old-api", "tuple indices must be"),
    ],
    ids=["ray", "di-engine-fork", "di-engine-spawn"],
)
def test_an_old_library_trains_only_with_its_shim(cli, tmp_path, monkeypatch, selectors, method, shim, symptom):
    require_own_network()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("START_METHOD", method)
    log = tmp_path / "run.log"
    command = ("smoke", *selectors.split(), "--env", tmp_path / "env", "--log", log, "--json")
    result = cli(*command).json
    assert (result.get("passed"), result.get("evidence")) == (True, "trained"), result
    assert shim in result["shims_fired"]
    assert not cli(*command, "--no-shims", "--force").json["passed"]
    assert symptom in log.read_text()


def test_an_old_script_and_stable_baselines3_train_in_one_environment(differential, catalog):
    newest = packages("3.15", "gymnasium==1.4.0 numpy==2.5.5 stable-baselines3==2.9.2 torch==2.16.0", as_of=TODAY)
    script, shims = program("gym/train"), farama_shims(catalog)
    assert differential.run(newest, script).status != 0
    assert differential.run(newest, script, shims).out == differential.run(GYM_0_17, script).out
    done = differential.run(newest, program("gym/baselines"), shims)
    assert done.out == "better than chance True\n" * 2, done.err


def test_supersuit_still_gets_five_values_under_an_old_script(differential, catalog):
    where = packages("3.13", "supersuit==3.11.0 pettingzoo==1.28.0 gymnasium==1.4.0 mpe2==1.2.0", as_of=TODAY)
    text = """
        import gym, supersuit
        from pettingzoo.mpe import simple_spread_v2

        env = supersuit.frame_skip_v0(supersuit.frame_stack_v1(simple_spread_v2.parallel_env(max_cycles=4), 2), 2)
        observations = env.reset()
        while env.agents:
            observations, rewards, dones, infos = env.step(dict.fromkeys(observations, 0))
            print(observations["agent_0"].shape, dones["agent_0"])
        cart = supersuit.clip_reward_v0(supersuit.frame_stack_v1(gym.make("CartPole-v1"), 2), 0, 0.5)
        first = cart.reset()
        second, reward, done, info = cart.step(0)
        print(first.shape, reward)
    """
    done = differential.run(where, text, farama_shims(catalog))
    assert done.out == "(36,) False\n(36,) True\n(8,) 0.5\n", done.err


def bad_release(rule):
    beside = SHIM_NEEDS.get(rule.shim) or map(str, rule.proof.with_)
    return " ".join([f"{rule.breaks.name}=={rule.proof.bad}", *beside])


def light_rules():
    """Those whose proof needs no learning framework, and no source that plain uv cannot build."""
    catalog = Catalog()
    ours = [rule for rule in load_rules(catalog).values() if rule.shim in farama_shims(catalog)]
    light = [rule for rule in ours if rule.proof and not rule.when]
    return [pytest.param(rule, id=rule.id) for rule in light if not NEEDS_REPAIR.search(bad_release(rule))]


@pytest.mark.parametrize("rule", light_rules())
def test_a_rules_probe_passes_on_the_first_bad_release_with_its_shim(differential, rule):
    where = packages(rule.proof.python, bad_release(rule), as_of=TODAY)
    done = differential.run(where, rule.probe, [rule.shim])
    assert done.status == 0, done.err
    assert "failed and was skipped" not in done.err
