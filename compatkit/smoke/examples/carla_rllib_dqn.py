"""DQN keeps a car in its lane: RLlib 1.x, with the simulator driven from a remote worker."""

from typing import Any, Dict, Optional, Tuple

import gym
import numpy as np
import ray
from carla_driving import OBSERVATION_SIZE, Driving
from ray.rllib.agents.dqn import DQNTrainer

CONTROLS = [(throttle, steer) for throttle in (0.7, -0.3) for steer in (-0.3, 0.0, 0.3)]


class LaneKeeping(gym.Env):
    observation_space = gym.spaces.Box(-1.0, 1.0, (OBSERVATION_SIZE,), np.float32)
    action_space = gym.spaces.Discrete(len(CONTROLS))

    def __init__(self, config: Dict[str, Any]) -> None:
        self.driving: Optional[Driving] = None

    def reset(self) -> Any:
        # RLlib also makes an environment in the driver, just to read its spaces. Only one may tick the world.
        self.driving = self.driving or Driving()
        return self.driving.reset()

    def step(self, action: int) -> Tuple[Any, float, bool, Dict[str, Any]]:
        assert self.driving, "reset comes first"
        observation, reward, crashed, out_of_time = self.driving.step(*CONTROLS[action])
        return observation, reward, crashed or out_of_time, {}

    def close(self) -> None:
        if self.driving:
            self.driving.close()
            self.driving = None


def main() -> None:
    ray.init(num_cpus=2, object_store_memory=150 * 2**20)
    config = {
        "framework": "torch",
        "num_workers": 1,
        "model": {"fcnet_hiddens": [64]},
        "hiddens": [32],
        "buffer_size": 5000,
        "learning_starts": 100,
        "timesteps_per_iteration": 200,
    }
    trainer = DQNTrainer(config, LaneKeeping)
    for _ in range(2):
        result = trainer.train()
        print("steps {timesteps_total}, mean reward {episode_reward_mean:.2f}".format(**result))
    trainer.workers.foreach_worker(lambda worker: worker.env and worker.env.close())
    trainer.stop()
    ray.shutdown()


if __name__ == "__main__":
    main()
