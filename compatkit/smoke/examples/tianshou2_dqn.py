"""DQN balances CartPole: Tianshou 2, where an algorithm trains a policy."""

import gymnasium
import torch
from tianshou.algorithm.modelfree.dqn import DQN, DiscreteQLearningPolicy
from tianshou.algorithm.optim import AdamOptimizerFactory
from tianshou.data import Collector, VectorReplayBuffer
from tianshou.env import DummyVectorEnv
from tianshou.utils.net.common import Net
from tianshou.utils.torch_utils import policy_within_training_step


def main() -> None:
    torch.set_num_threads(1)
    env = gymnasium.make("CartPole-v1")
    net = Net(state_shape=env.observation_space.shape, action_shape=env.action_space.n, hidden_sizes=[64])
    policy = DiscreteQLearningPolicy(model=net, action_space=env.action_space, eps_training=0.2)
    algorithm = DQN(policy=policy, optim=AdamOptimizerFactory(lr=1e-3), target_update_freq=10)

    envs = DummyVectorEnv([lambda: gymnasium.make("CartPole-v1")] * 2)
    collector = Collector(algorithm, envs, VectorReplayBuffer(5000, len(envs)), exploration_noise=True)
    collector.reset()
    with policy_within_training_step(policy):
        collector.collect(n_step=100)
        for _ in range(30):
            collector.collect(n_step=10)
            algorithm.update(buffer=collector.buffer, sample_size=32)
    print(f"steps {collector.collect_step}, episodes {collector.collect_episode}")


if __name__ == "__main__":
    main()
