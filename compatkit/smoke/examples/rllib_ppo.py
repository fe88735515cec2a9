"""PPO balances CartPole, sampling in a remote worker: RLlib 2.x, with its config objects."""

import ray
from ray.rllib.algorithms.ppo import PPOConfig


def main() -> None:
    ray.init(num_cpus=2, object_store_memory=150 * 2**20)
    config = PPOConfig().environment(env="CartPole-v1").framework("torch").training(train_batch_size=200)
    # Rollout workers were renamed to env runners, and later `build` to `build_algo`.
    if hasattr(config, "env_runners"):
        config.env_runners(num_env_runners=1)
    else:
        config.rollouts(num_rollout_workers=1)
    algorithm = config.build_algo() if hasattr(config, "build_algo") else config.build()
    for iteration in (1, 2):
        result = algorithm.train()
        episodes = result.get("env_runners", result)
        reward = episodes.get("episode_return_mean", episodes.get("episode_reward_mean"))
        print(f"iteration {iteration}, mean reward {reward}")
    algorithm.stop()
    ray.shutdown()


if __name__ == "__main__":
    main()
