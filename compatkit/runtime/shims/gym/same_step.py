"""Same-step autoreset for gymnasium 1.0, whose vector environments can only reset in the next step.

Each environment resets itself and hides that its episode ended; the vector environment then puts that back.
"""

import functools
import importlib
from typing import Any, Callable, Tuple

from .patching import first_time, mixed

_KEY = "compatkit_ending"


class _Ending:
    """Not a tuple or dictionary, which would be taken apart when infos are batched."""

    def __init__(self, result: Tuple[Any, ...]) -> None:
        self.observation, _, self.terminated, self.truncated, self.info = result


class SelfResetting:
    env: Any

    def step(self, action: Any) -> Tuple[Any, ...]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        if terminated or truncated:
            ending = _Ending((observation, reward, terminated, truncated, info))
            observation, info = self.env.reset()
            info = {**info, _KEY: ending}
        return observation, reward, False, False, info


def self_resetting(package: str, make_env: Callable[[], Any]) -> Any:
    return mixed(SelfResetting, importlib.import_module(package).Wrapper, package + ".wrappers")(make_env())


def restore_endings(cls: Any, method: str) -> None:
    """Make `method` give what it gives from gymnasium 1.1 with `AutoresetMode.SAME_STEP`."""
    if not first_time(cls, "same step"):
        return
    inner = getattr(cls, method)

    @functools.wraps(inner)
    def step(self: Any, *arguments: Any, **keywords: Any) -> Any:
        observations, rewards, terminated, truncated, infos = inner(self, *arguments, **keywords)
        if _KEY in infos:
            finals, ended = infos.pop(_KEY), infos.pop("_" + _KEY)
            for index in ended.nonzero()[0]:
                ending = finals[index]
                terminated[index], truncated[index] = ending.terminated, ending.truncated
                finals[index] = ending.observation
                self._add_info(infos, {"final_info": ending.info}, index)
            infos.update(final_obs=finals, _final_obs=ended)
        return observations, rewards, terminated, truncated, infos

    setattr(cls, method, step)
