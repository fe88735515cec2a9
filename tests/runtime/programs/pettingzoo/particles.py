"""Both APIs of a particle environment, as PettingZoo 1.15 had them."""

import copy
import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import numpy as np
from pettingzoo.mpe import simple_adversary_v2


def plain(value):
    if isinstance(value, dict):
        return {key: plain(one) for key, one in value.items()}
    return np.round(np.asarray(value, dtype=float), 4).tolist()


def parallel(seed):
    env = simple_adversary_v2.parallel_env(max_cycles=4)
    env.seed(seed)
    seen = []
    for _ in range(2):
        seen.append(plain(env.reset()))
        while env.agents:
            observations, rewards, dones, _ = env.step({agent: len(seen) % 5 for agent in env.agents})
            seen.append([plain(observations), plain(rewards), dones])
    return seen


if __name__ == "__main__":
    print(*parallel(1), sep="\n")
    for method in ("fork", "spawn"):
        # Not multiprocessing.Pool, which ends its workers with a signal that pygame swallows.
        with ProcessPoolExecutor(1, multiprocessing.get_context(method)) as pool:
            print(pool.submit(parallel, 2).result())
    env = simple_adversary_v2.env(max_cycles=3)
    env.seed(3)
    env.reset()
    for turn, agent in enumerate(env.agent_iter()):
        observation, reward, done, info = env.last()
        print(agent, plain(observation), plain(reward), done, copy.deepcopy(env.dones))
        env.step(None if done else turn % 5)
