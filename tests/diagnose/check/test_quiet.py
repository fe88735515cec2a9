"""Good code gets no warning, and pins that cannot be installed do."""

import pytest

WRAPPED = "import gymnasium as gym\nenv = gym.make('CartPole-v1')\nenv = gym.wrappers.ClipAction(env)\n"
MAKE = "import gymnasium as gym\ngym.make(task)\n"


@pytest.mark.parametrize(
    ("source", "found"),
    [
        (WRAPPED + "env.action_space.seed(1)", []),
        (WRAPPED + "env.seed(1)", ["warning gymnasium-old-interface"]),
        (MAKE + "goals = {'Pendulum-v0': -250, 'Pendulum-v1': -250}", []),
        (MAKE + "goals = {'Pendulum-v0': -250, 'CartPole-v1': 195}", ["warning gym-pendulum-v0"]),
        (MAKE + "gym.make('Pendulum-v0'), gym.make('Pendulum-v1')", ["error gym-pendulum-v0"]),
        (MAKE + "import envpool\nenvpool.make('NChain-v0')", []),
    ],
)
def test_only_a_real_use_is_reported(check, source, found):
    assert check({"train.py": source, "requirements.txt": "gymnasium==0.29.1\n"}).brief == found


@pytest.mark.parametrize(
    ("source", "is_reported"),
    [("import ray\nray.init()", False), ("from ray import tune", True), ("import ray.rllib.env", True), ("pass", True)],
)
def test_a_rule_on_rllib_spares_code_that_uses_ray_without_it(check, source, is_reported):
    findings = check({"train.py": source, "requirements.txt": "ray==2.50.1\ngymnasium==0.28.1\n"})
    assert ("error rllib-gymnasium-too-old" in findings.brief) == is_reported


@pytest.mark.parametrize(
    ("train", "other", "is_reported"),
    [
        ("import arena\narena.make()", "import copy\ncopy.deepcopy(table)", False),
        ("import arena, copy\ncopy.deepcopy(arena.make())", "", True),
        ("import arena\nfrom copy import deepcopy\ndeepcopy(arena.make())", "", True),
        ("import arena", "import workers", True),
        ("import arena\narena.make().render()", "", True),
        ("import arena", "def show(env):\n    env.render()", True),
    ],
)
def test_a_warning_needs_code_that_would_trigger_it(check, train, other, is_reported):
    findings = check({"train.py": train, "other.py": other, "requirements.txt": "arena==0.3\narrays==1.24\n"})
    assert ("warning arena-copied" in findings.brief) == is_reported


@pytest.mark.parametrize(
    ("pins", "severity"),
    [
        ("carla==0.9.10", "error"),
        ("carla==0.9.13", None),
        ("torch==1.9.0+cu111 torchvision==0.10.0+rocm4.2", "error"),
        ("torch==1.9.0+cu111 torchvision==0.10.0+cu111", None),
        ("torch==1.9.0+cpu jaxlib==0.4.13+cuda11.cudnn86", None),
        ("jaxlib==0.4.7", "warning"),
        ("jaxlib==0.4.13", None),
    ],
)
def test_pins_that_cannot_be_installed(check, pins, severity):
    findings = check({"requirements.txt": pins.replace(" ", "\n")}, "requirements.txt")
    assert [each["severity"] for each in findings if each["rule"] == "uninstallable-pin"] == [severity] * bool(severity)


@pytest.mark.parametrize(("python", "is_reported"), [("3.7", False), ("3.9", True)])
def test_a_pin_needs_a_wheel_for_the_files_own_python(check, python, is_reported):
    text = f"dependencies:\n- python={python}\n- pip:\n  - tensorflow==1.15.5\n"
    assert ("warning uninstallable-pin" in check({"environment.yml": text}, "environment.yml").brief) == is_reported


@pytest.mark.parametrize(("pin", "conflicts"), [("=3.4.2", False), ("==3.4.2", True)])
def test_one_equals_sign_is_a_prefix_to_conda(check, pin, conflicts):
    text = f"dependencies:\n- opencv{pin}\n- opencv>=3.4.2.16\n"
    assert ("error conflicting-requirements" in check({"environment.yml": text}, "environment.yml").brief) == conflicts
