import gym
import numpy as np


def short():
    env = gym.make("CartPole-v0")
    env._max_episode_steps = 9
    env.action_space.seed(0)
    return env


class Halved(gym.ObservationWrapper):
    def observation(self, observation):
        return observation / 2


def run(envs):
    envs.seed(5)
    print(np.round(envs.reset().astype(float), 4).tolist())
    for turn in range(24):
        if turn % 2:
            observations, rewards, dones, infos = envs.step([1, 0])
        else:
            envs.step_async([1, turn % 4 // 2])
            observations, rewards, dones, infos = envs.step_wait()
        cut = [{key: bool(value) for key, value in info.items()} for info in infos]
        print(np.round(observations.astype(float), 4).tolist(), rewards.tolist(), dones.tolist(), cut)
    envs.close()


if __name__ == "__main__":
    run(gym.vector.SyncVectorEnv([short, short]))
    run(gym.vector.AsyncVectorEnv([short, short], context="fork"))
    run(gym.vector.AsyncVectorEnv([short, lambda: Halved(short())], context="spawn"))
    run(gym.vector.make("CartPole-v1", 2, asynchronous=False, wrappers=Halved))
