import gymnasium as gym
import numpy as np


class Count(gym.Env):
    action_space, observation_space = gym.spaces.Discrete(3), gym.spaces.Box(0, 9, (1,), int)

    def reset(self, *, seed=None, options=None):
        self.count = 0
        return np.array([0]), {}

    def step(self, action):
        self.count += int(action)
        return np.array([self.count]), 1.0, self.count >= 3, False, {"episode": {"r": self.count}}


if __name__ == "__main__":
    for kind in (gym.vector.SyncVectorEnv, gym.vector.AsyncVectorEnv):
        envs = kind([Count, Count])
        envs.reset()
        for _ in range(6):
            observations, rewards, terminated, truncated, infos = envs.step([1, 2])
            print(observations.tolist(), rewards.tolist(), terminated.tolist())
            if terminated.any():
                print(list(infos["final_observation"]), infos["_final_observation"].tolist())
                print([info and int(info["episode"]["r"]) for info in infos["final_info"]])
        envs.close()
