"""A3C balances CartPole, with gradients from a remote worker: RLlib 0.6 and 0.7, on TensorFlow 1."""

import ray
from ray.rllib.agents import a3c


def main() -> None:
    ray.init(num_cpus=2, object_store_memory=150 * 2**20)
    config = {
        "num_workers": 1,
        "model": {"fcnet_hiddens": [64]},
        "min_iter_time_s": 1,
        "optimizer": {"grads_per_step": 20},
    }
    # Agents were renamed to trainers in 0.6.6.
    agent = (getattr(a3c, "A3CTrainer", None) or a3c.A3CAgent)(config=config, env="CartPole-v1")
    for _ in range(2):
        result = agent.train()
        print("steps {timesteps_total}, mean reward {episode_reward_mean:.2f}".format(**result))
    agent.stop()
    ray.shutdown()


if __name__ == "__main__":
    main()
