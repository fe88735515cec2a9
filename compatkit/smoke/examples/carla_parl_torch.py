"""SAC keeps a car in its lane: PARL on torch. carla_parl_loop.py collects, saves and evaluates."""

from typing import Any, Tuple

import parl
import torch
from carla_driving import OBSERVATION_SIZE
from carla_parl_loop import ACTION_SIZE, SAC_SETTINGS, run
from torch import nn


def network(inputs: int, outputs: int) -> Any:
    return nn.Sequential(nn.Linear(inputs, 64), nn.ReLU(), nn.Linear(64, outputs))


class Model(parl.Model):
    def __init__(self) -> None:
        super().__init__()
        self.actor = network(OBSERVATION_SIZE, 2 * ACTION_SIZE)
        self.critics = nn.ModuleList(network(OBSERVATION_SIZE + ACTION_SIZE, 1) for _ in range(2))

    def policy(self, observation: Any) -> Tuple[Any, Any]:
        mean, log_std = self.actor(observation).chunk(2, dim=1)
        return mean, log_std.clamp(-20, 2)

    def value(self, observation: Any, action: Any) -> Tuple[Any, ...]:
        return tuple(critic(torch.cat([observation, action], 1)) for critic in self.critics)

    critic_model = value  # Some PARL releases call it by this name.

    def get_actor_params(self) -> Any:
        return self.actor.parameters()

    def get_critic_params(self) -> Any:
        return self.critics.parameters()


class Agent(parl.Agent):
    def __init__(self) -> None:
        super().__init__(parl.algorithms.SAC(Model(), **SAC_SETTINGS))

    def predict(self, observations: Any) -> Any:
        return self.alg.predict(self._tensor(observations)).detach().cpu().numpy()

    def sample(self, observations: Any) -> Any:
        actions, _ = self.alg.sample(self._tensor(observations))
        return actions.detach().cpu().numpy()

    def learn(self, observation: Any, action: Any, reward: Any, following: Any, terminal: Any) -> None:
        self.alg.learn(*map(self._tensor, (observation, action, reward[:, None], following, terminal[:, None])))

    def _tensor(self, array: Any) -> Any:
        return torch.as_tensor(array, dtype=torch.float32, device=next(self.alg.model.parameters()).device)


if __name__ == "__main__":
    run(Agent)
