"""Two agents each balance a pole with a PPO policy of their own: RLlib 0.7 and 0.8, on TensorFlow 1."""

from typing import Any, Dict, Tuple

import gym
import ray
from ray.rllib.agents.ppo import PPOTrainer
from ray.rllib.env.multi_agent_env import MultiAgentEnv

AGENTS = ("left", "right")
ByAgent = Dict[str, Any]


class TwoPoles(MultiAgentEnv):
    """The episode ends for both when either pole falls."""

    def __init__(self, config: Dict[str, Any]) -> None:
        self.poles = {agent: gym.make("CartPole-v1") for agent in AGENTS}

    def reset(self) -> ByAgent:
        return {agent: pole.reset() for agent, pole in self.poles.items()}

    def step(self, actions: ByAgent) -> Tuple[ByAgent, ByAgent, ByAgent, ByAgent]:
        observations, rewards, fallen = {}, {}, {}
        for agent, action in actions.items():
            observations[agent], rewards[agent], fallen[agent], _ = self.poles[agent].step(action)
        return observations, rewards, dict.fromkeys((*AGENTS, "__all__"), any(fallen.values())), {}


def main() -> None:
    ray.init(num_cpus=2, object_store_memory=150 * 2**20)
    pole = gym.make("CartPole-v1")
    policies: ByAgent = {agent: (None, pole.observation_space, pole.action_space, {}) for agent in AGENTS}
    config = {
        "num_workers": 1,
        "model": {"fcnet_hiddens": [64]},
        "multiagent": {"policies": policies, "policy_mapping_fn": lambda agent: agent},
        "train_batch_size": 200,
        "sgd_minibatch_size": 50,
        "num_sgd_iter": 2,
        "simple_optimizer": True,
    }
    trainer = PPOTrainer(config, TwoPoles)
    for _ in range(2):
        result = trainer.train()
        print("steps {timesteps_total}, mean rewards {policy_reward_mean}".format(**result))
    trainer.stop()
    ray.shutdown()


if __name__ == "__main__":
    main()
