"""Seeded episodes of gym's own environments, with sampled actions."""

import gym
import numpy as np


def show(value):
    return np.round(np.asarray(value, dtype=np.float32).astype(float), 4).tolist()


for name in ("CartPole-v0", "MountainCar-v0", "MountainCarContinuous-v0", "Acrobot-v1"):
    env = gym.make(name)
    print(name, type(env).__name__, type(env.env).__name__, env.seed(7), env._max_episode_steps)
    env.action_space.seed(3)
    env._max_episode_steps = 30
    for _ in range(3):
        observation, done = env.reset(), False
        print(show(observation))
        while not done:
            observation, reward, done, info = env.step(env.action_space.sample())
            print(show(observation), show(reward), bool(done), info)
    env.close()

# With no wrapper, from a state that is set by hand.
bare = gym.make("CartPole-v1").unwrapped
bare.reset()
bare.state = np.array([0.01, 0.0, 0.02, 0.0])
for action in [1, 1, 0, 1, 1, 1]:
    result = bare.step(action)
    print(len(result), show(result[0]), result[1:])

# An episode that ends by itself in its last allowed step was not cut short.
env = gym.make("CartPole-v0")
env.reset()
env._max_episode_steps, env.env.state = 1, np.array([2.4, 9.0, 0.0, 0.0])
print(env.step(1)[1:])

car = gym.make("MountainCar-v0")
car.seed(0)
position, _ = car.reset()
print(show(position), car.goal_position, car.reward_range, "rgb_array" in car.metadata["render.modes"])
