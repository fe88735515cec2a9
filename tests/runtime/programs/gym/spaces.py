import copy
import json

import gym
import numpy as np
from gym import spaces


class Corners(gym.Space):
    def __init__(self):
        self.shape = (2,)


box = spaces.Box(0, 1, (2,))
print(box.contains(np.array([0.5, 1.0])), box.contains(np.array([0.5, 1.5])), box.contains(np.zeros(3)))
print(spaces.Dict({"box": box}).contains({"box": np.zeros(2)}), json.dumps(spaces.Discrete(3).n))
box = copy.deepcopy(box)
box.shape = (1, 2)
print(box.shape, Corners().shape, spaces.Discrete(0).n)
