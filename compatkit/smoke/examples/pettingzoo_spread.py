"""Three agents share one REINFORCE policy on simple_spread, wrapped by SuperSuit. For PettingZoo 1.15 and later."""

import importlib
from typing import Any, List, Tuple

import numpy as np
import supersuit
from compatkit_runtime.probe import watch

LEARNING_RATE = 0.002
# The particle environments left PettingZoo for the package mpe2 in 1.26, and each release has one version of them.
HOMES = [f"{package}.simple_spread_v{version}" for package in ("mpe2", "pettingzoo.mpe") for version in (4, 3, 2)]


def simple_spread() -> Any:
    for home in HOMES:
        try:
            return importlib.import_module(home).parallel_env(max_cycles=25)
        except ModuleNotFoundError as error:
            if not home.startswith(str(error.name)):
                raise
    raise SystemExit("simple_spread is not installed: add the package mpe2.")


def play(env: Any, weights: Any) -> Tuple[Any, float]:
    """One episode: the gradient of the actions' log-probability, and the team's reward."""
    start = env.reset()
    observations = start[0] if isinstance(start, tuple) else start  # From PettingZoo 1.23 they come with infos.
    gradient, total = np.zeros_like(weights), 0.0
    while True:
        actions = {}
        for agent, observation in observations.items():
            scores = observation @ weights
            chances = np.exp(scores - np.logaddexp.reduce(scores))
            actions[agent] = np.random.choice(len(chances), p=chances)
            gradient += np.outer(observation, np.eye(len(chances))[actions[agent]] - chances)
        observations, rewards, *endings, _ = env.step(actions)  # `dones`, or `terminations` and `truncations`.
        total += sum(rewards.values())
        if any(any(ending.values()) for ending in endings):
            return gradient, total


def main() -> None:
    env = supersuit.frame_stack_v1(supersuit.pad_observations_v0(simple_spread()), 2)
    agent = env.possible_agents[0]
    weights = np.zeros((env.observation_space(agent).shape[0], env.action_space(agent).n))
    watch(weights)  # Lets `compatkit smoke` count the updates; the learning does not need it.
    totals: List[float] = []
    for episode in range(1, 11):
        gradient, total = play(env, weights)
        totals.append(total)
        weights += LEARNING_RATE * (total - np.mean(totals)) / (np.std(totals) + 1) * gradient
        print(f"episode {episode}, reward {total:.1f}")
    env.close()


if __name__ == "__main__":
    main()
