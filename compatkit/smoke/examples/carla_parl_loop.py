"""The part of the PARL SAC recipe that needs no framework: collect from three servers, evaluate on a fourth.

Beside the servers it needs a cluster:

    xparl start --port 8010 --cpu_num 0
    xparl connect --address localhost:8010 --cpu_num 3
"""

from typing import Any, Callable, Dict, List, Tuple

import gym
import numpy as np
import parl
from carla_driving import OBSERVATION_SIZE, Driving
from parl.utils import ReplayMemory

CLUSTER = "localhost:8010"
COLLECTING_PORTS = (2000, 2004, 2008)
EVALUATING_PORT = 2012
ACTION_SIZE = 2  # Throttle and steering.
SAC_SETTINGS = {"gamma": 0.99, "tau": 0.005, "alpha": 0.2, "actor_lr": 3e-4, "critic_lr": 3e-4}
ROUNDS, WARM_UP, BATCH_SIZE = 60, 100, 32
CHECKPOINT = "checkpoints/sac"


class LaneKeeping(gym.Env):
    observation_space = gym.spaces.Box(-1.0, 1.0, (OBSERVATION_SIZE,), np.float32)
    action_space = gym.spaces.Box(-1.0, 1.0, (ACTION_SIZE,), np.float32)

    def __init__(self, port: int) -> None:
        self.driving = Driving(port)

    def reset(self) -> Any:
        return self.driving.reset()

    def step(self, action: Any) -> Tuple[Any, float, bool, Dict[str, Any]]:
        observation, reward, crashed, out_of_time = self.driving.step(*map(float, action))
        return observation, reward, crashed or out_of_time, {"crashed": crashed}

    def close(self) -> None:
        self.driving.close()


@parl.remote_class(wait=False)
class Collector:
    """Lives in the cluster. Calls return at once, and `get` on what they return waits for the result."""

    def __init__(self, port: int) -> None:
        self.env = LaneKeeping(port)

    def reset(self) -> Any:
        return self.env.reset()

    def step(self, action: Any) -> Any:
        return self.env.step(action)

    def close(self) -> None:
        self.env.close()


def train(agent: Any) -> None:
    parl.connect(CLUSTER)
    collectors: List[Any] = [Collector(port) for port in COLLECTING_PORTS]
    memory = ReplayMemory(10_000, OBSERVATION_SIZE, ACTION_SIZE)
    observations = [future.get() for future in [collector.reset() for collector in collectors]]
    for _ in range(ROUNDS):
        actions = agent.sample(np.array(observations))
        futures = [collector.step(action) for collector, action in zip(collectors, actions)]
        for index, future in enumerate(futures):
            observation, reward, done, info = future.get()
            memory.append(observations[index], actions[index], reward, observation, info["crashed"])
            observations[index] = collectors[index].reset().get() if done else observation
        if memory.size() >= WARM_UP:
            agent.learn(*memory.sample_batch(BATCH_SIZE))
    for collector in collectors:
        collector.close().get()


def evaluate(agent: Any) -> float:
    env = LaneKeeping(EVALUATING_PORT)
    observation, total, done = env.reset(), 0.0, False
    while not done:
        observation, reward, done, _ = env.step(agent.predict(observation[None])[0])
        total += reward
    env.close()
    return total


def run(make_agent: Callable[[], Any]) -> None:
    """An agent has `sample` and `predict` for a batch of observations, `learn`, `save` and `restore`."""
    agent = make_agent()
    train(agent)
    agent.save(CHECKPOINT)
    trial = np.random.uniform(-1, 1, (1, OBSERVATION_SIZE)).astype(np.float32)
    expected = agent.predict(trial)

    restored = make_agent()
    restored.restore(CHECKPOINT)
    assert np.allclose(restored.predict(trial), expected), "the checkpoint holds another policy"
    print(f"reward from the checkpoint {evaluate(restored):.1f}")
