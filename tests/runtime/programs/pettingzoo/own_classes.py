"""Old-style environments inside PettingZoo's own wrappers and converters."""

from pettingzoo import AECEnv, ParallelEnv
from pettingzoo.utils import agent_selector, wrappers
from pettingzoo.utils.conversions import aec_to_parallel, parallel_to_aec


class Race(AECEnv):
    metadata = {"name": "race", "is_parallelizable": True, "render.modes": ["ansi"]}  # noqa: RUF012
    possible_agents = ("a", "b")

    def seed(self, seed=None):
        self.start = seed

    def reset(self):
        self.agents = list(self.possible_agents)
        self.places = dict.fromkeys(self.agents, self.start)
        self.rewards, self._cumulative_rewards = dict.fromkeys(self.agents, 0), dict.fromkeys(self.agents, 0)
        self.dones, self.infos = dict.fromkeys(self.agents, False), {agent: {} for agent in self.agents}
        self.selector = agent_selector(self.agents)
        self.agent_selection = self.selector.reset()

    def observe(self, agent):
        return self.places[agent]

    def render(self, mode="human"):
        return mode + str(self.places)

    def step(self, action):
        if self.dones[self.agent_selection]:
            return self._was_done_step(action)
        self.places[self.agent_selection] += action
        self.rewards = dict.fromkeys(self.agents, action)
        if self.selector.is_last():
            self.dones = dict.fromkeys(self.agents, max(self.places.values()) > 5)
        self.agent_selection = self.selector.next()
        self._accumulate_rewards()


class Together(ParallelEnv):
    metadata = {"name": "together"}  # noqa: RUF012
    possible_agents = ("a", "b")

    def reset(self):
        self.agents, self.total = list(self.possible_agents), 0
        return dict.fromkeys(self.agents, 0)

    def step(self, actions):
        self.total += sum(actions.values())
        values = [dict.fromkeys(self.agents, value) for value in (self.total, 1, self.total > 5, {})]
        self.agents = [] if self.total > 5 else self.agents
        return values[0], values[1], values[2], values[3]


race = wrappers.OrderEnforcingWrapper(Race())
race.seed(1)
for env in (race, parallel_to_aec(Together())):
    env.reset()
    for agent in env.agent_iter():
        observation, reward, done, info = env.last()
        print(agent, observation, reward, done, info)
        env.step(None if done else 2)
print(race.render(mode="ansi"))
env = aec_to_parallel(wrappers.OrderEnforcingWrapper(Race()))
env.seed(2)
print(env.reset())
while env.agents:
    observations, rewards, dones, infos = env.step({"a": 1, "b": 2})
    print(observations, dict(rewards), dones, infos)
