"""REINFORCE with a linear policy, in NumPy alone. It takes environments of gym's old API and of its new one."""

from typing import Any, List, Tuple

import numpy as np
from compatkit_runtime.probe import watch

DISCOUNT = 0.99
LEARNING_RATE = 0.02


def play(env: Any, weights: Any) -> Tuple[List[Any], List[float]]:
    """One episode: for each step, the gradient of the action's log-probability, and the reward."""
    start = env.reset()
    observation = start[0] if isinstance(start, tuple) else start  # From gym 0.26 it comes with an info dict.
    gradients, rewards = [], []
    while True:
        scores = observation @ weights
        chances = np.exp(scores - np.logaddexp.reduce(scores))
        action = np.random.choice(len(chances), p=chances)
        gradients.append(np.outer(observation, np.eye(len(chances))[action] - chances))
        observation, reward, *endings, _ = env.step(action)  # `done`, or `terminated` and `truncated`.
        rewards.append(float(reward))
        if any(endings):
            return gradients, rewards


def train(env: Any, episodes: int = 30) -> None:
    weights = np.zeros((env.observation_space.shape[0], env.action_space.n))
    watch(weights)  # Lets `compatkit smoke` count the updates; the learning does not need it.
    for episode in range(1, episodes + 1):
        gradients, rewards = play(env, weights)
        returns = np.array(rewards)
        for step in reversed(range(len(returns) - 1)):
            returns[step] += DISCOUNT * returns[step + 1]
        advantages = (returns - returns.mean()) / (returns.std() + 1e-8)
        weights += LEARNING_RATE * np.tensordot(advantages, gradients, axes=1)
        if episode % 10 == 0:
            print(f"episode {episode}, reward {sum(rewards):.0f}")
    env.close()
