"""Where environment steps happen."""

from .. import hooks
from . import counters
from .wrapping import count_in_subclasses

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_BASES = {
    "gym.core": ("Env",),
    "gymnasium.core": ("Env",),
    "pettingzoo.utils.env": ("AECEnv", "ParallelEnv"),
    "ray.rllib.env.multi_agent_env": ("MultiAgentEnv",),
    "dm_env._environment": ("Environment",),
}
# Those of `_BASES` that have been imported.
bases = []  # type: list[type]
_watched = []  # type: list[list[Any]]
_driving = False


def arm() -> None:
    for module in _BASES:
        hooks.after_import(module, _counter_for(module))
    hooks.after_import("carla", _count_driven_ticks)


def watch(*parameters: "Any") -> None:
    """For learners without a framework: an update is counted whenever these arrays changed between two steps."""
    _watched[:] = [[array, array.tobytes()] for array in parameters]


def is_step(environment: "Any", *_arguments: "Any", **_options: "Any") -> bool:
    if any(array.tobytes() != seen for array, seen in _watched):
        watch(*(array for array, _ in _watched))
        counters.add(counters.UPDATES)
    # The processes behind it count their own steps.
    return not hasattr(type(environment), "step_async") or "parent_pipes" not in vars(environment)


def _counter_for(name: str) -> "hooks.Callback":
    def count(module: "Any") -> None:
        for base in _BASES[name]:
            if hasattr(module, base):
                bases.append(getattr(module, base))
                count_in_subclasses(getattr(module, base), "step", counters.STEPS, is_step)

    return count


def _count_driven_ticks(carla: "Any") -> None:
    """CARLA code often has no gym environment. A vehicle control followed by a frame is then a step."""

    def observe(cls: "Any", name: str, controls: bool) -> None:
        original = getattr(cls, name)

        def observed(*arguments: "Any", **options: "Any") -> "Any":
            global _driving
            result = original(*arguments, **options)
            if _driving and not controls:
                counters.add(counters.TICKS)
            _driving = controls
            return result

        setattr(cls, name, observed)

    if hasattr(carla, "World"):
        observe(carla.Vehicle, "apply_control", True)
        observe(carla.World, "tick", False)
        observe(carla.World, "wait_for_tick", False)
