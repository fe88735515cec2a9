"""Code of 2019 on real releases: those of its day, and the newest."""

import pytest

from tests.support.repositories import TRAINING, commit, write_all

pytestmark = pytest.mark.network

OLD_CODE = """
import gym, numpy as np
from compatkit_runtime.probe import watch
env = gym.make("CartPole-v0")
env.seed(0)
weights = np.zeros(4, dtype=np.float)
watch(weights)
for episode in range(10):
    state, done = env.reset(), False
    while not done:
        env.render()
        state, reward, done, _ = env.step(int(state @ weights > 0))
        weights += 0.01 * state
"""


@pytest.mark.parametrize("modern", [False, True])
def test_old_gym_code_trains_at_the_first_attempt(cli, project, modern):
    commit(write_all(project, {"train.py": OLD_CODE}), "2019-10-01")
    result = cli("revive", "--json", *["--modern"] * modern).json
    assert (result["passed"], result["evidence"], len(result["attempts"])) == (True, "trained", 1)
    versions = result["python"].rpartition(".")[0], result["packages"]["gym"], result["packages"]["numpy"][0]
    if modern:
        assert int(versions[0][2:]) >= 11 and versions[1:] == ("0.26.2", "2") and "gym-old-api" in result["shims_fired"]
    else:
        assert versions == ("3.7", "0.14.0", "1") and "setuptools" in result["packages"]
    assert ("gym-old-spaces" in result["shims"]) == modern
    # With no display here either, what was proven contained must also run in the open.
    assert cli("run", "--", "python", "train.py").status == 0


@pytest.mark.exhaustive
def test_an_old_wandb_stays_offline(cli, project):
    commit(write_all(project, {"train.py": "import wandb\nwandb.init(project='x')" + TRAINING}), "2020-04-01")
    result = cli("revive", "--json", "--attempts", "1").json
    assert result["passed"] and result["packages"]["wandb"].startswith("0.8.")
