"""Code for today's API. The shims must leave all of it alone."""

import copy
import pickle

import gymnasium as gym
from gymnasium.utils.env_checker import check_env


class Current(gym.Env):
    action_space, observation_space = gym.spaces.Discrete(2), gym.spaces.Discrete(100)
    level = 1

    def _reset(self):
        return int(self.np_random.integers(100))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self._reset(), {"options": options}

    def step(self, action):
        return self._reset(), self.level, False, False, {}


check_env(Current(), skip_render_check=True)
gym.register("Current-v0", Current, max_episode_steps=2)
for name in ("Current-v0", "CartPole-v1", "FrozenLake-v1"):
    env = gym.wrappers.RecordEpisodeStatistics(gym.make(name))
    env.action_space.seed(1)
    first = env.reset(seed=3)
    print(env, first, [env.env.step(env.action_space.sample()) for _ in range(2)], type(env.action_space.n))
    print(copy.deepcopy(env).reset(), b"compatkit" in pickle.dumps([env.action_space, env.np_random]))
env = gym.make("Current-v0")
env.set_wrapper_attr("level", 7)
print(env.unwrapped.level, env.reset(seed=0, options={"a": 1}), env.step(0))
envs = gym.make_vec("Current-v0", 2, "sync")
print(envs.reset(seed=0)[0], [envs.step([0, 1])[:4] for _ in range(4)])
