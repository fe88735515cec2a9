"""What the probe counts, with real packages. Each program states the counts that it expects as it goes."""

import textwrap

import pytest

from tests.runtime.differential import packages
from tests.runtime.environments import NEWEST_PYTHON, OLDEST_PYTHON, TODAY
from tests.runtime.gym_environments import GYM_0_8, GYM_0_9, GYM_0_10, GYM_0_26, PETTINGZOO_1_15
from tests.runtime.test_framework_shims import NEW_TENSORFLOW, OLD_TENSORFLOW

pytestmark = pytest.mark.network
exhaustive = pytest.mark.exhaustive

PETTINGZOO_1_0 = packages("3.8", "pettingzoo==1.0.1 gym==0.17.3 numpy==1.23.5", as_of=TODAY)
TENSORFLOW_1_0 = packages("3.6", "tensorflow==1.0.0 keras==2.0.3 numpy==1.13.3 protobuf==3.6.1")
TENSORFLOW_1_12 = packages("3.6", "tensorflow==1.12.0 keras==2.2.4 numpy==1.16.6 protobuf==3.6.1", as_of="2020-01-01")
TENSORFLOW_2_10 = packages("3.8", "tensorflow-cpu==2.10.1 numpy==1.23.5", as_of="2023-01-01")
PADDLE_2 = packages("3.8", "paddlepaddle==2.6.2 setuptools==66.1.1", as_of=TODAY)

PRELUDE = """
from compatkit_runtime.probe import counters
def expect(label, action, steps=0, updates=0):
    before = counters._cells.tolist()
    action()
    seen = [now - then for now, then in zip(counters._cells, before)][:2]
    print("right" if seen == [steps, updates] else "WRONG", label, seen)
"""
SESSIONS = """
    with tf.Graph().as_default():
        weight, target = tf.Variable(1.0), tf.Variable(0.0)
        loss = tf.square(weight)
        optimiser = tf.train.RMSPropOptimizer(0.1)
        train, gradients = optimiser.minimize(loss), tf.gradients(loss, [weight])
        by_hand = tf.assign_sub(weight, gradients[0])
        session = tf.Session()
        expect("initialiser", lambda: session.run(tf.global_variables_initializer()))
        expect("target copy", lambda: session.run(tf.assign(target, weight)))
        expect("gradients alone", lambda: session.run(gradients))
        expect("minimize", lambda: session.run([loss, train]), updates=1)
        expect("by hand", lambda: session.run(by_hand), updates=1)
"""
KERAS = """
    import numpy
    x, y = numpy.ones((4, 2), "float32"), numpy.ones((4, 1), "float32")
    for name in ("adam", "rmsprop"):
        model = keras.models.Sequential([keras.layers.Dense(1, input_shape=(2,))])
        model.compile(optimizer=name, loss="mse")
        expect("predict", lambda: (model.predict(x), model.evaluate(x, y, verbose=0)))
        expect("set_weights", lambda: model.set_weights(model.get_weights()))
        expect("fit", lambda: model.fit(x, y, batch_size=2, epochs=2, verbose=0), updates=4)
        expect("train_on_batch", lambda: model.train_on_batch(x, y), updates=1)
"""
EAGER = """
    optimiser = keras.optimizers.Adam()
    def train():
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(model(x))
        optimiser.apply_gradients(zip(tape.gradient(loss, model.trainable_variables), model.trainable_variables))
    expect("eager", train, updates=1)
    traced = tf.function(train)
    expect("function", lambda: (traced(), traced()), updates=2)
    expect("compiled", tf.function(train, jit_compile=True), updates=1)
    expect("forward function", tf.function(lambda: model(x)))
    tf = tf.compat.v1
"""


@pytest.fixture
def count(differential, tmp_path):
    def run(where, *parts):
        program = PRELUDE + "".join(textwrap.dedent(part) + "\n" for part in parts)
        done = differential.run(where, program, ["python-time-clock"], env={"COMPATKIT_PROBE": str(tmp_path)})
        assert done.status == 0 and "right" in done.out and "WRONG" not in done.out, done.out + done.err

    return run


@pytest.mark.parametrize(
    "where", [pytest.param(GYM_0_8, marks=exhaustive), GYM_0_9, pytest.param(GYM_0_10, marks=exhaustive)]
)
def test_old_gym_steps_count_once_through_underscores_and_wrappers(count, where):
    program = """
        import gym
        class Mine(gym.Env):
            def _step(self, action):
                return 0, 0.0, False, {}
            _reset = _render = _close = lambda *_, **__: None
            _seed = lambda *_: []
        gym.envs.register("Mine-v0", entry_point="__main__:Mine", max_episode_steps=9)
        for name in ("CartPole-v0", "Mine-v0"):
            env = gym.make(name)
            expect("reset", env.reset)
            expect(name, lambda: env.step(0), steps=1)
    """
    count(where, program)


@pytest.mark.parametrize(
    ("where", "game"), [pytest.param(PETTINGZOO_1_0, "simple_v0", marks=exhaustive), (PETTINGZOO_1_15, "simple_v2")]
)
def test_old_pettingzoo_steps_count(count, where, game):
    program = f"""
        from pettingzoo.mpe import {game} as game
        env = game.env()
        env.reset()
        expect("turn", lambda: env.step(0), steps=1)
        if hasattr(game, "parallel_env"):
            env = game.parallel_env()
            env.reset()
            expect("parallel", lambda: env.step({{"agent_0": 0}}), steps=1)
    """
    count(where, program)


OWN_CLASSES = """
    class Resets:
        def reset(self):
            pass
    class Maze(Resets):
        def step(self, action):
            return [0, 0], -1, False
"""


@pytest.mark.parametrize("where", [OLDEST_PYTHON, NEWEST_PYTHON])
def test_a_projects_own_environments_count_and_its_agents_do_not(count, where):
    program = """
        import pickle
        class HardMaze(Maze):
            def step(self, action):
                return super().step(action)
        class Team(Resets):
            def step(self, actions):
                return {"a": 0}, {"a": 1.0}, {"a": False}
        class Agent(Resets):
            def step(self, *transition):
                return 1, 0.5, None, 0.1
        class Runner(Resets):
            def step(self):
                return [Maze().step(0) for _ in range(3)][0]
        class Proxy(Resets):
            def step(self, action):
                self.step_async = None
                return 0, 0, False, {}
        for env in (Maze(), HardMaze(), pickle.loads(pickle.dumps(Team()))):
            expect(type(env).__name__, lambda: env.step(0), steps=1)
        expect("agent", lambda: Agent().step(0, 1))
        expect("runner", Runner().step, steps=3)
        expect("proxy", lambda: Proxy().step(0))
    """
    count(where, OWN_CLASSES, program)


def test_an_own_class_and_a_gym_environment_around_each_other_count_once(count):
    program = """
        import cloudpickle, gym, pickle
        class Adapter(gym.Env):
            def step(self, action):
                return Maze().step(action), Maze().step(action), False, False, {}
        class Holder(Resets):
            def step(self, action):
                return Adapter().step(action)
        for env in (Adapter(), Holder(), pickle.loads(cloudpickle.dumps(Maze()))):
            expect(type(env).__name__, lambda: env.step(0), steps=1)
    """
    count(GYM_0_26, OWN_CLASSES, program)


@exhaustive
@pytest.mark.parametrize("where", [TENSORFLOW_1_0, TENSORFLOW_1_12, OLD_TENSORFLOW], ids=["1.0", "1.12", "1.15"])
def test_tensorflow_1_and_standalone_keras(count, where):
    own_keras = "if hasattr(tf, 'keras'):\n    keras = tf.keras" + KERAS
    count(where, "import keras, tensorflow as tf", SESSIONS, KERAS, own_keras)


@exhaustive
@pytest.mark.parametrize("where", [TENSORFLOW_2_10, NEW_TENSORFLOW], ids=["keras 2", "keras 3"])
def test_tensorflow_2(count, where):
    count(where, "import tensorflow as tf; from tensorflow import keras", KERAS, EAGER, SESSIONS)


@exhaustive
def test_paddle_2_dygraph(count):
    program = """
        import paddle
        layer = paddle.nn.Linear(2, 1)
        def backward():
            loss = layer(paddle.ones([1, 2])).mean()
            loss.backward()
            return loss
        optimisers = [
            paddle.optimizer.Adam(parameters=layer.parameters()),
            paddle.optimizer.SGD(parameters=[{"params": layer.parameters()}]),
        ]
        expect("no gradients", optimisers[0].step)
        for optimiser in optimisers:
            expect("step", lambda: (backward(), optimiser.step()), updates=1)
        expect("minimize", lambda: optimisers[0].minimize(backward()), updates=1)
    """
    count(PADDLE_2, program)
