"""SAC keeps a car in its lane: PARL on Paddle 1.8's static graphs. carla_parl_loop.py collects, saves and evaluates."""

from typing import Any, Dict, Tuple

import parl
from carla_driving import OBSERVATION_SIZE
from carla_parl_loop import ACTION_SIZE, SAC_SETTINGS, run
from paddle import fluid
from parl import layers

# In the order in which SAC's `learn` takes them.
INPUT_SHAPES: Dict[str, Tuple[int, ...]] = {
    "observation": (OBSERVATION_SIZE,),
    "action": (ACTION_SIZE,),
    "reward": (),
    "following": (OBSERVATION_SIZE,),
    "terminal": (),
}


class Actor(parl.Model):
    def __init__(self) -> None:
        self.hidden = layers.fc(size=64, act="relu")
        self.mean, self.log_std = layers.fc(size=ACTION_SIZE), layers.fc(size=ACTION_SIZE)

    def policy(self, observation: Any) -> Tuple[Any, Any]:
        hidden = self.hidden(observation)
        return self.mean(hidden), layers.clip(self.log_std(hidden), min=-20.0, max=2.0)


class Critic(parl.Model):
    def __init__(self) -> None:
        self.hidden = [layers.fc(size=64, act="relu") for _ in range(2)]
        self.heads = [layers.fc(size=1) for _ in range(2)]

    def value(self, observation: Any, action: Any) -> Tuple[Any, ...]:
        both = layers.concat([observation, action], axis=1)
        return tuple(layers.squeeze(head(hidden(both)), axes=[1]) for hidden, head in zip(self.hidden, self.heads))


class Agent(parl.Agent):
    def __init__(self) -> None:
        # Paddle numbers parameters as they are made. A checkpoint fits a later agent only if it counts afresh.
        with fluid.unique_name.guard(), fluid.program_guard(fluid.Program(), fluid.Program()):
            super().__init__(parl.algorithms.SAC(Actor(), Critic(), max_action=1.0, **SAC_SETTINGS))
        self.alg.sync_target(decay=0)

    def build_program(self) -> None:
        self.acting, self.learning = fluid.Program(), fluid.Program()
        with fluid.program_guard(self.acting):
            observation = self._input("observation")
            self.best_action = self.alg.predict(observation)
            self.noisy_action, _ = self.alg.sample(observation)
        with fluid.program_guard(self.learning):
            self.alg.learn(*map(self._input, INPUT_SHAPES))

    def predict(self, observations: Any) -> Any:
        return self.fluid_executor.run(self.acting, {"observation": observations}, [self.best_action])[0]

    def sample(self, observations: Any) -> Any:
        return self.fluid_executor.run(self.acting, {"observation": observations}, [self.noisy_action])[0]

    def learn(self, *batch: Any) -> None:
        self.fluid_executor.run(
            self.learning, {name: part.astype("float32") for name, part in zip(INPUT_SHAPES, batch)}
        )
        self.alg.sync_target()

    def _input(self, name: str) -> Any:
        return fluid.data(name, [-1, *INPUT_SHAPES[name]], "float32")


if __name__ == "__main__":
    run(Agent)
