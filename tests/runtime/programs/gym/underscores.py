import gym
from gym import spaces


class Count(gym.Env):
    metadata = {"render.modes": ["human"]}  # noqa: RUF012
    action_space, observation_space = spaces.Discrete(9), spaces.Discrete(99)

    def _seed(self, seed=None):
        return [seed]

    def _reset(self):
        self.count = 0
        return self.count

    def _step(self, action):
        self.count += action
        return self.count, 1.0, self.count > 5, {}

    def _render(self, mode="human", close=False):
        return None if close else "|" * self.count


class Faster(Count):
    def _step(self, action):
        return super()._step(action + 1)


class Shift(gym.ObservationWrapper):
    def _observation(self, observation):
        return observation + 10


class Bonus(gym.Wrapper):
    def _step(self, action):
        observation, reward, done, info = self.env.step(action)
        return observation, reward + 1, done, info


for env in (Count(), Faster(), Bonus(Shift(Count()))):
    print(env.seed(4), env.reset(), [env.step(2) for _ in range(3)], env.render(), env.close())
