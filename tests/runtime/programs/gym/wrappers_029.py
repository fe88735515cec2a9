import gymnasium as gym
import numpy as np
from gymnasium.wrappers import AutoResetWrapper, FrameStack, GrayScaleObservation, PixelObservationWrapper
from gymnasium.wrappers.time_limit import TimeLimit


class Screen(gym.Env):
    metadata = {"render_modes": ["rgb_array"]}  # noqa: RUF012
    render_mode = "rgb_array"
    action_space, observation_space = gym.spaces.Discrete(2), gym.spaces.Box(0, 255, (1, 2, 3), np.uint8)

    def reset(self, *, seed=None, options=None):
        self.shade = 10
        return self.render(), {}

    def step(self, action):
        self.shade += 10
        return self.render(), 1.0, False, False, {"shade": self.shade}

    def render(self):
        return np.full((1, 2, 3), self.shade, np.uint8)


def plain(value):
    return (
        {key: plain(one) for key, one in sorted(value.items())} if isinstance(value, dict) else np.array(value).tolist()
    )


def run(env):
    print(plain(env.reset(seed=0)[0]))
    for _ in range(5):
        print([plain(value) for value in env.step(0)])


run(FrameStack(Screen(), num_stack=3))
run(AutoResetWrapper(TimeLimit(Screen(), 2)))
run(PixelObservationWrapper(Screen(), pixels_only=False))
run(gym.wrappers.TransformReward(gym.wrappers.TransformObservation(Screen(), lambda seen: seen // 2), f=abs))
print(gym.wrappers.RecordEpisodeStatistics(Screen(), deque_size=7).return_queue.maxlen)
print(GrayScaleObservation(Screen(), keep_dim=True).observation_space.shape)
print(gym.vector.make("CartPole-v1", 2, asynchronous=False).reset(seed=1)[0].tolist())
