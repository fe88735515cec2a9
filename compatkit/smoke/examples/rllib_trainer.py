"""DQN or PPO balances CartPole, sampling in a remote worker: RLlib 1.x, with its trainers and config dicts."""

import sys
from typing import Any, Dict

import ray
from ray.tune.registry import get_trainable_cls

SETTINGS: Dict[str, Dict[str, Any]] = {
    "DQN": {"hiddens": [32], "buffer_size": 5000, "learning_starts": 100, "timesteps_per_iteration": 200},
    "PPO": {"train_batch_size": 200, "sgd_minibatch_size": 50, "num_sgd_iter": 2},
}


def main(algorithm: str = "PPO") -> None:
    ray.init(num_cpus=2, object_store_memory=150 * 2**20)
    config = {"env": "CartPole-v1", "framework": "torch", "num_workers": 1, "model": {"fcnet_hiddens": [64]}}
    trainer = get_trainable_cls(algorithm)(config={**config, **SETTINGS[algorithm]})
    for _ in range(2):
        result = trainer.train()
        print("steps {timesteps_total}, mean reward {episode_reward_mean:.2f}".format(**result))
    trainer.stop()
    ray.shutdown()


if __name__ == "__main__":
    main(*sys.argv[1:])
