"""Stable-Baselines3 2.x learns CartPole, plain and in an old-style wrapper, and old code then plays the policy."""

import gym
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.monitor import Monitor


class Scaled(gym.Wrapper):
    def reset(self):
        return self.env.reset() * 2

    def step(self, action):
        observation, reward, done, info = self.env.step(action)
        return observation * 2, reward, done, info


torch.set_num_threads(1)
for env in (Monitor(gym.make("CartPole-v1")), Scaled(gym.make("CartPole-v1"))):
    model = PPO("MlpPolicy", env, n_steps=512, seed=0, device="cpu").learn(4096)
    total = 0
    for _ in range(5):
        observation, done = env.reset(), False
        while not done:
            observation, reward, done, info = env.step(int(model.predict(observation, deterministic=True)[0]))
            total += reward
    print("better than chance", total / 5 > 60)
