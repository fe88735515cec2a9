"""Whole games that have kept their rules, through both APIs as PettingZoo 1.15 had them."""

import numpy as np
from pettingzoo.classic import rps_v2, tictactoe_v3

env = rps_v2.parallel_env(max_cycles=4)
env.seed(0)
observations = env.reset()
print({agent: int(seen) for agent, seen in observations.items()})
for turn in range(4):
    observations, rewards, dones, infos = env.step({"player_0": turn % 3, "player_1": 1})
    print({agent: int(seen) for agent, seen in observations.items()}, dict(rewards), dones, infos)

env = tictactoe_v3.env()
for pick in (0, -1):
    env.reset()
    for agent in env.agent_iter():
        observation, reward, done, info = env.last()
        print(agent, observation["observation"].tolist(), reward, done, env.dones)
        env.step(None if done else np.flatnonzero(observation["action_mask"])[pick])
