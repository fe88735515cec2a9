"""DQN balances CartPole: Tianshou 0.4 to 1.x, where the policy is also the learner."""

import tianshou
import torch
from tianshou.data import Collector, VectorReplayBuffer
from tianshou.env import DummyVectorEnv
from tianshou.policy import DQNPolicy
from tianshou.utils.net.common import Net

if tianshou.__version__.startswith("0.4."):
    import gym
else:
    import gymnasium as gym


def main() -> None:
    torch.set_num_threads(1)
    env = gym.make("CartPole-v1")
    net = Net(state_shape=env.observation_space.shape, action_shape=env.action_space.n, hidden_sizes=[64])
    optimiser = torch.optim.Adam(net.parameters(), lr=1e-3)
    policy = DQNPolicy(model=net, optim=optimiser, action_space=env.action_space, target_update_freq=10)
    policy.set_eps(0.2)
    policy.is_within_training_step = True  # From 1.1, `update` insists on it.

    envs = DummyVectorEnv([lambda: gym.make("CartPole-v1")] * 2)
    collector = Collector(policy, envs, VectorReplayBuffer(5000, len(envs)), exploration_noise=True)
    collector.reset()
    collector.collect(n_step=100)
    for _ in range(30):
        collector.collect(n_step=10)
        policy.update(32, collector.buffer)
    print(f"steps {collector.collect_step}, episodes {collector.collect_episode}")


if __name__ == "__main__":
    main()
