"""PPO keeps a car in its lane: Stable-Baselines3, on gym up to 1.8 and on gymnasium from 2.0."""

import time
from typing import Any, Tuple

import numpy as np
import stable_baselines3
import torch
from carla_driving import OBSERVATION_SIZE, Driving

USES_GYMNASIUM = int(stable_baselines3.__version__.split(".")[0]) >= 2
if USES_GYMNASIUM:
    from gymnasium import Env, spaces
else:
    from gym import Env, spaces


class LaneKeeping(Env):
    def __init__(self) -> None:
        self.observation_space = spaces.Box(-1.0, 1.0, (OBSERVATION_SIZE,), np.float32)
        self.action_space = spaces.Box(-1.0, 1.0, (2,), np.float32)  # Throttle and steering.
        self.driving = Driving()

    def reset(self, *, seed: Any = None, options: Any = None) -> Any:
        observation = self.driving.reset()
        return (observation, {}) if USES_GYMNASIUM else observation

    def step(self, action: Any) -> Tuple[Any, ...]:
        observation, reward, crashed, out_of_time = self.driving.step(*map(float, action))
        if USES_GYMNASIUM:
            return observation, reward, crashed, out_of_time, {}
        return observation, reward, crashed or out_of_time, {"TimeLimit.truncated": out_of_time and not crashed}

    def close(self) -> None:
        self.driving.close()
        # The client's threads drop the sensors' callbacks a little later, and abort if Python is exiting by then.
        del self.driving
        time.sleep(1)


def main() -> None:
    torch.set_num_threads(1)
    env = LaneKeeping()
    try:
        model = stable_baselines3.PPO("MlpPolicy", env, n_steps=128, n_epochs=2, device="cpu", verbose=1)
        model.learn(total_timesteps=256)
        model.save("lane_keeping")
    finally:
        env.close()  # A server that is left in synchronous mode waits for ticks for ever.


if __name__ == "__main__":
    main()
