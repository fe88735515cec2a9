"""Old-style environments and wrappers, stacked with gym's own, copied, and sent to other processes."""

import copy
import multiprocessing
import pickle

import gym
import numpy as np
from gym import spaces
from gym.envs.registration import register
from gym.utils import seeding


class Walk(gym.Env):
    metadata = {"render.modes": ["human", "ansi"]}  # noqa: RUF012

    def __init__(self, goal=4):
        self.goal = goal
        self.action_space, self.observation_space = spaces.Discrete(2), spaces.Box(-99, 99, (1,))
        self.seed()

    def seed(self, seed=None):
        self.np_random, seed = seeding.np_random(seed)
        return [seed]

    def reset(self, start=0):
        self.at = start + self.np_random.randint(2)
        return np.array([self.at], dtype=float)

    def step(self, action):
        self.at += action * self.np_random.randint(1, 3)
        return np.array([self.at], dtype=float), -1.0, self.at >= self.goal, {"at": int(self.at)}

    def render(self, mode="human", mark="x"):
        return mode + " " + "." * self.at + mark


class Team(gym.Env):
    """Lists of everything, and no spaces."""

    def reset(self):
        return [0, 1]

    def step(self, actions):
        return actions, [0.0, 1.0], [False, False], None


class Paired(gym.Env):
    """Its observation looks like an observation and an info."""

    action_space = spaces.Discrete(2)
    observation_space = spaces.Tuple((spaces.Discrete(3), spaces.Dict({"key": spaces.Discrete(2)})))

    def reset(self):
        return 2, {"key": 1}


class Double(gym.ObservationWrapper):
    def observation(self, observation):
        return observation * 2


class Negate(gym.RewardWrapper):
    def reward(self, reward):
        return -reward


class Flip(gym.ActionWrapper):
    def action(self, action):
        return 1 - action


class Skip(gym.Wrapper):
    def step(self, action):
        _, first, done, info = self.env.step(action)
        observation, second, done, info = super().step(action)
        return observation, first + second, done, info

    def reset(self, **kwargs):
        return self.env.reset(**kwargs) + 1


class NoInit(gym.Wrapper):
    def __init__(self, env):
        self.env = env

    def reset(self):
        observation = self.env.reset()
        self.shape = observation.shape
        return observation


class Counting:
    """A mixin, and no environment itself."""

    def step(self, action):
        observation, reward, done, info = self.env.step(action)
        return observation, reward, done, dict(info, counted=True)


class Counted(Counting, gym.Wrapper):
    pass


register("Walk-v0", entry_point=Walk, max_episode_steps=8, kwargs={"goal": 5})
register("Team-v0", entry_point=Team, max_episode_steps=2)
register("Paired-v0", entry_point=Paired, max_episode_steps=2)


def episode(env):
    seen, done = [np.round(env.reset().astype(float), 4).tolist()], False
    while not done:
        observation, reward, done, info = env.step(len(seen) % 2)
        seen.append((np.round(observation.astype(float), 4).tolist(), reward, bool(done), sorted(info.items())))
    return seen


if __name__ == "__main__":
    for name in ("Walk-v0", "CartPole-v0"):
        env = NoInit(Double(Counted(Negate(Skip(Flip(Double(gym.make(name))))))))
        env.seed(1)
        print(isinstance(env, gym.Wrapper), isinstance(env.unwrapped, gym.Env), env.spec.id, episode(env))
        print(episode(copy.deepcopy(env)), episode(pickle.loads(pickle.dumps(env))))
        for method in ("fork", "spawn"):
            with multiprocessing.get_context(method).Pool(1) as pool:
                print(pool.apply(episode, [env]))

    env = gym.make("Walk-v0", goal=9)
    env.seed(2)
    print(env.goal, type(env.unwrapped) is Walk, env.reset(start=3), env.render("ansi"), env.render(mark="o"))
    env = gym.wrappers.TimeLimit(gym.wrappers.FlattenObservation(Walk()), 3)
    env.seed(3)
    print(episode(env))
    env = gym.make("Team-v0")
    first, second = env.reset()
    print(first, second, env.step([1, 0]))
    print(gym.make("Paired-v0").reset())
