"""Counts environment steps and parameter updates in every process of a contained run."""

import os

from .. import hooks
from . import counters, environments, optimisers
from .environments import watch

__all__ = ["start", "watch"]

# A run counts as `imported` once it has loaded one of these, and failed to load none.
_LIBRARIES = (
    "carla", "ding", "gym", "gymnasium", "keras", "numpy", "paddle", "parl", "pettingzoo", "ray", "ray.rllib",
    "stable_baselines", "stable_baselines3", "supersuit", "tensorflow", "tianshou", "torch",
)  # fmt: skip


def start(folder: str) -> None:
    counters.use_folder(folder)
    for name in _LIBRARIES:
        hooks.before_import(name, _marker(folder, "importing", name))
        hooks.after_import(name, _marker(folder, "imported", name))
    environments.arm()
    optimisers.arm()


def _marker(folder: str, stage: str, name: str) -> "hooks.Callback":
    return lambda _: open(os.path.join(folder, "{}.{}".format(name, stage)), "w").close()
