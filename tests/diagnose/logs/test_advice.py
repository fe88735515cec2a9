"""The first fix for errors that the shipped data answers without a rule of their own."""

import pytest

from compatkit.diagnose.explain import explain_log
from compatkit.index.client import Index
from compatkit.matrix.catalog import Catalog
from compatkit.matrix.names import name_records, surveyed_packages

CATALOG = Catalog()
IMPORTS = 'File "a.py", line 1, in <module>\n  {}\nModuleNotFoundError: No module named {!r}'


def first_fix(log, **known):
    fix = explain_log(log, CATALOG, **known)[0].fixes[0]
    return f"{fix.summary} {fix.command}"


def test_every_listed_package_has_a_record():
    assert [name for name, record in name_records(CATALOG).items() if record.releases] == [*surveyed_packages(CATALOG)]


@pytest.mark.parametrize(
    ("log", "expected"),
    [
        ("ImportError: cannot import name 'MaskablePPO' from 'sb3_contrib'", '"sb3-contrib>=1.3.0"'),
        (
            "AttributeError: 'Sequential' object has no attribute 'predict_classes'\nKeras version 2.9.0",
            "Downgrade keras",
        ),
        ("Exception: Unknown config parameter `sample_batch_size`", "ray>="),
        ("gym.error.UnregisteredEnv: No registered env with id: HopperBulletEnv-v0", "`import pybullet_envs`"),
        ("gym.error.NameNotFound: Environment walker2d-expert doesn't exist.", "`import d4rl`"),
        (IMPORTS.format("from rl.memory import Memory", "rl"), "pip install keras-rl"),
        (IMPORTS.format("import rsl_rl", "rsl_rl"), "pip install rsl-rl-lib"),
        ("ImportError: You must install tqdm and rich for this.", "pip install tqdm rich"),
        ("ImportError: To use the dashboard please install Ray using `pip install ray[default]`.", "[default"),
        ("Exception: Unknown config parameter `sgd_stepsize`", "this algorithm's default config"),
        # The rule's own boundary is one that these versions are already within.
        ("ImportError: This version of TensorFlow Probability requires TensorFlow version >= 2.9", '"tensorflow>=2.9"'),
        ("TypeError: Len is not well defined for symbolic tensors", "tensorflow<1.15"),
        ("TypeError: Too new. Downgrade the protobuf package to 3.20.x or lower.", '"protobuf==3.20.*"'),
        (
            'File "a.py", line 1, in f\n  class Net(nn.Module):\n'
            "AttributeError: 'NoneType' object has no attribute 'Module'",
            "pip install torch",
        ),
        (IMPORTS.format("import fcntl", "fcntl"), "Run it on Linux"),
        ("No module tianshou.highlevel", '"tianshou>=1.0.0"'),
        # A rule for any attribute of a gymnasium wrapper has these words too.
        ("AttributeError: 'TimeLimit' object has no attribute '_render'", "gym<=0.9."),
        (
            "The conflict is caused by:\n  rlax 0.1.2 depends on jaxlib>=0.1\n  rlax 0.1.1 depends on jaxlib>=0.1",
            "resolve . --infer --with jaxlib",
        ),
        ("ERROR: Failed building wheel for box2d-py", "pip install swig"),
        ("RuntimeError: The buffer is strided. Use .reshape(...) instead.", "advice: Use .reshape(...) instead."),
    ],
)
def test_the_first_fix(log, expected):
    assert expected in first_fix(log)


@pytest.mark.parametrize(
    "log",
    [
        "TypeError: __init__() missing 1 required positional argument: 'action_space'",
        "TypeError: __init__() got an unexpected keyword argument 'hidden_size'",
        "AttributeError: 'ReplayBuffer' object has no attribute 'sample_batch'",
        "AttributeError: 'Agent' object has no attribute 'memory'",
        "ImportError: cannot import name 'ReplayBuffer'",
        "ValueError: The display is missing, please install progress.",
    ],
)
def test_names_that_everyone_uses_lead_to_no_package(log):
    assert (explain_log(log, CATALOG)[0].severity, "pip install" in first_fix(log)) == ("info", False)


@pytest.mark.parametrize(("tag", "is_the_system"), [("cp39-cp39-manylinux2014_x86_64", True), ("py3-none-any", False)])
def test_a_package_for_one_system_is_not_blamed_on_python(local_index, tag, is_the_system):
    local_index.add_file("replaylib", f"replaylib-1.0-{tag}.whl", b"")
    log = "ERROR: Could not find a version that satisfies the requirement replaylib (from versions: none)"
    assert ("use Linux" in first_fix(log, index=Index.configured())) == is_the_system
