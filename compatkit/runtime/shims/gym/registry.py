"""The registry as an object with methods, and the fields that specs and `register` have lost."""

import functools
from typing import Any, Dict

from ...shim import Shim
from .patching import first_time, parameters

_STEP_LIMIT_TAG = "wrapper_config.TimeLimit.max_episode_steps"
_DROPPED = ("tags", "timestep_limit", "trials", "local_only", "max_episode_seconds")


def install(shim: Shim, registration: Any) -> None:
    if not first_time(registration, "registry"):
        return
    if type(registration.registry) is dict:
        _replace_registry(shim, registration)
    if not hasattr(registration.EnvSpec, "timestep_limit"):
        tags: Dict[str, Any] = {}
        _accept_old_keywords(shim, registration, tags)
        _restore_spec(shim, registration.EnvSpec, tags)


def _replace_registry(shim: Shim, registration: Any) -> None:
    def fired(value: Any) -> Any:
        shim.fire()
        return value

    class EnvRegistry(Dict[str, Any]):
        env_specs = property(fired)
        all = property(lambda self: fired(self.values))
        make = property(lambda _self: fired(registration.make))
        register = property(lambda _self: fired(registration.register))
        spec = property(lambda _self: fired(registration.spec))

        def __reduce__(self) -> Any:
            return dict, (dict(self),)

    plain = registration.registry
    registration.registry = EnvRegistry(plain)
    for function in vars(registration).values():
        if any(default is plain for default in getattr(function, "__defaults__", None) or ()):
            function.__defaults__ = tuple(registration.registry if d is plain else d for d in function.__defaults__)


def _accept_old_keywords(shim: Shim, registration: Any, tags: Dict[str, Any]) -> None:
    current = registration.register

    @functools.wraps(current)
    def register(id: str, *arguments: Any, **keywords: Any) -> Any:
        old = {name: keywords.pop(name) for name in _DROPPED if name in keywords}
        limit = keywords.get("max_episode_steps")
        if old or isinstance(limit, float):
            shim.fire()
            tags[id] = old.get("tags") or {}
            limit = limit or old.get("timestep_limit") or tags[id].get(_STEP_LIMIT_TAG)
            keywords["max_episode_steps"] = int(limit) if limit and limit != float("inf") else None
        if old.get("max_episode_seconds"):
            shim.notice("episodes of {} are no longer cut off after max_episode_seconds".format(id))
        return current(id, *arguments, **keywords)

    registration.register = register


def _restore_spec(shim: Shim, spec_class: Any, tags: Dict[str, Any]) -> None:
    def tags_of(spec: Any) -> Dict[str, Any]:
        shim.fire()
        limit = {_STEP_LIMIT_TAG: spec.max_episode_steps} if spec.max_episode_steps else {}
        return {**tags.get(spec.id, {}), **limit}

    def alias(name: str) -> property:
        def read(spec: Any) -> Any:
            shim.fire()
            return getattr(spec, name)

        return property(read, lambda spec, value: setattr(spec, name, value))

    spec_class.timestep_limit = alias("max_episode_steps")
    spec_class._entry_point = alias("entry_point")
    # Where these are still set in `__init__`, a property would be in the way.
    fields = getattr(spec_class, "__dataclass_fields__", ())
    if "name" in fields:
        spec_class._kwargs, spec_class._env_name = alias("kwargs"), alias("name")
    if "tags" not in parameters(spec_class.__init__).names:
        spec_class.tags = property(tags_of)
    if "entry_point" in fields and not hasattr(spec_class, "entry_point"):
        spec_class.__init__.__defaults__ = (None, *spec_class.__init__.__defaults__)
