"""Programs that draw and wait, with real packages and no display."""

import pytest

from tests.runtime.differential import packages
from tests.runtime.environments import NEWEST_PYTHON, OLDEST_PYTHON, TODAY
from tests.runtime.gym_environments import (
    AS_GYM,
    GYM_0_8,
    GYM_0_9,
    GYM_0_10,
    GYM_0_17,
    GYM_0_26,
    GYMNASIUM_0_29,
    NEWEST,
    PETTINGZOO_1_15,
)

pytestmark = pytest.mark.network

HEADLESS = "headless"
NO_DISPLAY = {"DISPLAY": "", "WAYLAND_DISPLAY": "", "PATH": "/nowhere"}
GYM_0_25 = packages("3.8", "gym==0.25.2 numpy==1.23.5", as_of=TODAY)
TOOLS = packages(
    "3.8",
    "matplotlib==3.7.5 numpy==1.23.5 opencv-python-headless==4.8.1.78 pybullet==3.2.7 pyvirtualdisplay==3.0",
    as_of=TODAY,
)


def slow(where):
    return pytest.param(where, marks=pytest.mark.exhaustive)


@pytest.fixture
def run(differential):
    def start(where, program, also=(), env=NO_DISPLAY):
        done = differential.run(where, program, [HEADLESS, *also], env=env)
        assert "failed and was skipped" not in done.err, done.err
        return done

    return start


@pytest.mark.parametrize("where", [slow(GYM_0_8), GYM_0_9, slow(GYM_0_10), GYM_0_17])
def test_old_gym_renders_and_is_monitored(differential, where):
    program = """
        import glob, gym, gym.wrappers
        env = gym.wrappers.Monitor(gym.make("CartPole-v0"), "videos")
        env.reset()
        is_open, frame = env.render(), env.render(mode="rgb_array")
        while not env.step(0)[2]:
            pass
        env.close()
        print(is_open, frame.shape, frame.min(), frame.max(), len(glob.glob("videos/*.stats.json")))
    """
    done = differential.check(HEADLESS, program, new=where, old=None, fails_with="Traceback", env=NO_DISPLAY)
    assert done.out.endswith("True (400, 600, 3) 0 255 1\n") and "no video is recorded" in done.err


@pytest.mark.parametrize("where", [slow(GYM_0_25), GYM_0_26, slow(GYMNASIUM_0_29), NEWEST])
def test_current_gym_neither_draws_nor_records(run, where):
    program = """
        import gym, sys
        for env in (
            gym.make("CartPole-v1", render_mode="human"),
            gym.wrappers.RecordVideo(gym.make("CartPole-v1", render_mode="rgb_array"), "videos"),
        )[: 1 if gym.__version__ == "0.25.2" else 2]:
            env.reset(), env.step(0), env.reset(), env.step(0)
            print(env.unwrapped.screen)
            env.close()
    """
    done = run(where, program, [AS_GYM])
    assert (done.status, set(done.out.split())) == (0, {"None"}), done.err
    assert HEADLESS in done.fired


def test_old_calls_on_gymnasium_keep_their_frames_and_their_text(run):
    program = """
        import gym
        env, lake = gym.make("CartPole-v1"), gym.make("FrozenLake-v1")
        env.seed(0), env.reset(), lake.reset()
        env.render()
        print(env.unwrapped.screen, env.render(mode="rgb_array").std() > 0)
        lake.render()
    """
    done = run(NEWEST, program, [AS_GYM, "gym-old-api"])
    assert done.out.startswith("None True\n") and "FHFH" in done.out, done.err


@pytest.mark.parametrize(
    ("where", "making"),
    [
        (PETTINGZOO_1_15, "from pettingzoo.mpe import simple_v2; env = simple_v2.env()"),
        (NEWEST, "from mpe2 import simple_v3; env = simple_v3.env(render_mode='human')"),
    ],
)
def test_pettingzoo_draws_nothing(run, where, making):
    done = run(where, f"{making}; env.reset(); env.step(0); env.render(); env.close()")
    assert (done.status, done.fired) == (0, (HEADLESS,)) and "draws nothing" in done.err, done.err


def test_drawing_with_opengl_in_the_viewers_window_asks_for_a_display(run):
    done = run(GYM_0_17, "from gym.envs.classic_control import rendering; rendering.Viewer(9, 9).window.switch_to()")
    assert "needs OpenGL and a display for its pixels" in done.err.splitlines()[-1]


@pytest.mark.parametrize("where", [GYM_0_17, GYM_0_26], ids=["with pyglet", "without"])
def test_a_projects_own_drawing_is_tried_and_forgiven(run, where):
    program = """
        import cloudpickle, gym, numpy, pickle, pyglet
        from pyglet.gl import *
        from pyglet.window import key
        class View(pyglet.window.Window):
            def __init__(self):
                super().__init__(300, 200)
        class Drawn(gym.Env):
            def render(self, mode="human"):
                View().switch_to(), glClear(GL_COLOR_BUFFER_BIT | GL_DEPTH_BUFFER_BIT), key.LEFT
                print("drew", mode)
                if mode != "human":
                    return numpy.frombuffer(pyglet.image.get_buffer_manager().get_color_buffer().data)
        class Broken(gym.Env):
            def render(self, mode="human"):
                print("tried")
                1 / 0
        env, broken = pickle.loads(cloudpickle.dumps(Drawn())), Broken()
        env.render(), broken.render(), broken.render()
        try:
            env.render("rgb_array")
        except RuntimeError as error:
            print(error)
        broken.render("rgb_array")
    """
    done = run(where, program)
    refusal = "pyglet needs OpenGL and a display for its pixels. Resolve with --simulator virtual-display."
    assert done.out == f"drew human\ntried\ndrew rgb_array\n{refusal}\ntried\n", done.err
    assert done.err.endswith("ZeroDivisionError: division by zero\n")


def test_frames_that_only_a_video_wants_are_left_out(run, tmp_path):
    program = """
        import gym, pyglet
        from gym.wrappers.monitoring.video_recorder import VideoRecorder
        class Drawn(gym.Env):
            metadata = {"render.modes": ["rgb_array"]}
            def render(self, mode="human"):
                return pyglet.image.get_buffer_manager()
        recorder = VideoRecorder(Drawn(), "video.mp4")
        recorder.capture_frame(), recorder.close()
    """
    (tmp_path / "ffmpeg").touch(0o755)  # Without one, no frame is asked for.
    done = run(GYM_0_17, program, env=NO_DISPLAY | {"PATH": str(tmp_path)})
    assert done.status == 0 and "Drawn needs OpenGL for its frames, so no video" in done.err, done.err


def test_a_virtual_display_is_started_only_where_there_is_none(differential):
    program = "import os, pyglet; print(os.environ['DISPLAY'])"
    remote = differential.run(GYM_0_17, program, ["xvfb"], env=NO_DISPLAY | {"DISPLAY": "localhost:10"})
    assert (remote.out, remote.fired) == ("localhost:10\n", ()), remote.err
    assert "Xvfb did not start" in differential.run(GYM_0_17, program, ["xvfb"], env=NO_DISPLAY).err


def test_with_a_display_the_environment_draws(run):
    program = "import gym; env = gym.make('CartPole-v1', render_mode='human'); env.reset(); print(env.screen)"
    done = run(GYM_0_26, program, env={"DISPLAY": "", "WAYLAND_DISPLAY": "wayland-0", "SDL_VIDEODRIVER": "dummy"})
    assert "Surface(600x400" in done.out and done.fired == (), done.err


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    ("program", "fails_with"),
    [
        ("import cv2, numpy; cv2.imshow('a', numpy.zeros((2, 2))); print(cv2.waitKey(0))", "not implemented"),
        (
            "import matplotlib; matplotlib.use('TkAgg'); import matplotlib.pyplot as plt\n"
            "plt.plot([1]); plt.pause(900); plt.show(); plt.savefig('a.png'); print(plt.get_backend())",
            "Error",
        ),
        ("import pybullet; print(pybullet.isConnected(pybullet.connect(pybullet.GUI)))", ""),
        ("from pyvirtualdisplay import Display\nwith Display(visible=0) as d: print(d.is_alive())", "Xvfb"),
    ],
    ids=["opencv", "matplotlib", "pybullet", "pyvirtualdisplay"],
)
def test_windows_stay_shut(differential, program, fails_with):
    differential.check(HEADLESS, program, new=TOOLS, old=None, fails_with=fails_with, env=NO_DISPLAY)


@pytest.mark.parametrize("where", [OLDEST_PYTHON, NEWEST_PYTHON])
def test_only_an_input_that_pauses_is_answered(run, where):
    program = """
        input()
        _ = input("Done. Press Enter to continue...")
        for ask in (lambda: input("Which game? "), lambda: exec("input('This deletes your logs. Press Enter')")):
            try:
                ask()
            except EOFError:
                print("refused")
    """
    done = run(where, program)
    assert (done.status, done.out.count("refused"), done.fired) == (0, 2, (HEADLESS,)), done.err


def test_pendulum_draws_its_arrow_with_nothing_but_gyms_own_dependencies(run):
    program = """
        import importlib.util, gym
        env = gym.make("Pendulum-v0")
        env.reset()
        env.step([0.0])
        plain = env.render("rgb_array")
        env.unwrapped.last_u = 2.0
        print(importlib.util.find_spec("pygame"), (env.render("rgb_array") != plain).any(-1).sum() > 500)
    """
    assert run(GYM_0_17, program).out == "None True\n"


def test_matplotlib_stays_inline_only_in_a_kernel(run):
    program = """
        import sys, types
        shell = types.SimpleNamespace()
        sys.modules["IPython"] = types.SimpleNamespace(get_ipython=lambda: shell, version_info=(8, 0))
        import matplotlib
        for _ in range(2):
            matplotlib.use("module://some_inline_backend")
            print(dict.get(matplotlib.rcParams, "backend"))
            shell.kernel = object()
    """
    assert run(TOOLS, program).out.lower() == "agg\nmodule://some_inline_backend\n"
