"""A cross-entropy search for a CartPole policy, written for gym 0.17."""

import gym
import numpy as np

env = gym.make("CartPole-v0")
env.seed(0)
random = np.random.RandomState(0)


def score(weights):
    state, total, done = env.reset(), 0.0, False
    while not done:
        state, reward, done, info = env.step(int(np.dot(weights, state) > 0))
        total += reward
    return total, info.get("TimeLimit.truncated", False)


mean, spread = np.zeros(env.observation_space.shape), 1.0
for generation in range(4):
    population = mean + spread * random.randn(20, 4)
    scores = [score(weights)[0] for weights in population]
    elite = population[np.argsort(scores, kind="stable")[-4:]]
    mean, spread = elite.mean(0), elite.std(0)
    print(generation, np.mean(scores))
print("final", score(mean))
