import glob
import json

import gym
from gym.wrappers import Monitor
from gym.wrappers.monitor import load_results

env = Monitor(gym.make("CartPole-v0"), "out", video_callable=False)
env.seed(0)
for action in (0, 1, 0):
    env.reset()
    while not env.step(action)[2]:
        pass
try:
    env.step(0)
except gym.error.ResetNeeded:
    print("reset needed")
print(env.get_episode_rewards(), env.get_episode_lengths(), env.get_total_steps(), env.episode_id)
env.close()
(path,) = glob.glob("out/openaigym.episode_batch.0.*.stats.json")
with open(path) as stream:
    print(sorted(json.load(stream)))
results = load_results("out")
print(sorted(results), results["episode_lengths"], results["episode_types"], results["env_info"]["env_id"])
try:
    gym.wrappers.Monitor(gym.make("CartPole-v0"), "out")
except gym.error.Error:
    print("not overwritten")
forced = Monitor(gym.make("CartPole-v0"), "out", force=True)
print(glob.glob("out/*"))
