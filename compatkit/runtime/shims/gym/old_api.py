"""`seed`, `reset` and `step` as gym had them up to 0.21.

Every environment class answers in the shape that its caller expects, whichever shape it was itself written for.
The adapters' closures hold only what can be pickled: Ray sends a script's classes to its workers by value.
"""

import functools
from sys import _getframe
from typing import Any, Dict

from ...shim import Shim
from . import forwarding, making, random_state, render, spaces, underscore
from .callers import AS_IS, NEW, OLD, OLD_IF_PAIR, RESET, STEP, is_old, is_own, verdict
from .patching import Parameters, adapt, definer, first_time, on_subclasses, parameters, root_of
from .results import five_values, four_values, has_info, lacks_info

_PENDING_SEED = "_compatkit_seed"
# What `Wrapper.__init__` sets. Old wrappers often only assign `self.env`.
_WRAPPER_FIELDS = ("_action_space", "_observation_space", "_reward_range", "_metadata", "_cached_spec")


class _ResetKeywords(Dict[str, Any]):
    """An old `reset`'s own keywords, passing as `options` through wrappers that take no others."""


def install(shim: Shim, core: Any) -> None:
    if "seed" in vars(core.Env) or not first_time(core, "old api"):
        return
    underscore.install(shim, core)
    forwarding.install(shim, core)
    random_state.install_on_envs(shim, core)
    _add_seed(shim, core)
    _loosen_wrapper(shim, core)
    on_subclasses(core.Env, lambda cls: shim.guarded(_adapt_class, shim, core, cls))


def install_around(shim: Shim, module: Any) -> None:
    """The parts of other shims that old environments and agents cannot do without."""
    parts = {"seeding": random_state.install, "spaces": spaces.install, "registration": making.install_plain_make}
    parts[module.__name__.rpartition(".")[2]](shim, module)


def _adapt_class(shim: Shim, core: Any, cls: Any) -> None:
    adapt_results(shim, cls, core.Env)
    adapt(cls, core.Env, "render", functools.partial(render.adapter, shim, cls is core.Wrapper))
    render.alias_metadata(cls)


def adapt_results(shim: Shim, cls: Any, base: Any) -> None:
    for suffix in ("", "_wait") if hasattr(cls, "step_async") else ("",):
        adapt(cls, base, "step" + suffix, functools.partial(_step_adapter, shim))
        adapt(cls, base, "reset" + suffix, functools.partial(_reset_adapter, shim))


def _step_adapter(shim: Shim, inner: Any) -> Any:
    def step(self: Any, *arguments: Any, **keywords: Any) -> Any:
        result = inner(self, *arguments, **keywords)
        wanted = verdict(_getframe(1), STEP)
        # A named tuple is some library's own protocol, which its callers know.
        if type(result) is tuple or type(result) is list:
            if len(result) == 5:
                if wanted == OLD:
                    shim.fire()
                    return four_values(self, result)
            elif len(result) == 4 and wanted == NEW:
                shim.fire()
                return five_values(self, result)
        return result

    return step


def _reset_adapter(shim: Shim, inner: Any) -> Any:
    takes = parameters(inner)
    # Such a `reset` is old for sure, so a pair from it is not an observation and an info.
    seedless = "seed" not in takes.names and not takes.any_keyword

    def reset(self: Any, *arguments: Any, **keywords: Any) -> Any:
        wanted = verdict(_getframe(1), RESET)
        if "return_info" in keywords and "return_info" not in takes.names:
            shim.fire()
            wanted = NEW if keywords.pop("return_info") else OLD
        elif "return_info" in takes.names:
            if wanted == NEW and len(arguments) < 2:
                keywords.setdefault("return_info", True)
            elif keywords.get("return_info"):
                wanted = AS_IS
        if seedless and "seed" in keywords and wanted == AS_IS:
            wanted = NEW
        if keywords or _PENDING_SEED in vars(self):
            _fit_keywords(shim, self, takes, keywords)
        result = inner(self, *arguments, **keywords)
        if wanted == NEW:
            if lacks_info(self, result):
                shim.fire()
                return result, {}
        elif not seedless and _wants_observation(wanted, self, result):
            shim.fire()
            return result[0]
        return result

    return reset


def _wants_observation(wanted: str, env: Any, result: Any) -> bool:
    if wanted == AS_IS or not has_info(env, result):
        return False
    observation = result[0]
    is_pair = getattr(observation, "ndim", 1) > 0 and hasattr(observation, "__len__") and len(observation) == 2
    return wanted != OLD_IF_PAIR or is_pair


def _fit_keywords(shim: Shim, env: Any, takes: Parameters, keywords: Dict[str, Any]) -> None:
    """Change a call's keywords into those that this `reset` takes."""
    wraps = "env" in vars(env)
    if "seed" in takes.names or takes.any_keyword:
        pending = vars(env).pop(_PENDING_SEED, None)
        if pending is not None and keywords.get("seed") is None:
            keywords["seed"] = pending
    if "seed" in keywords and "seed" not in takes.names:
        seed = keywords["seed"] if takes.any_keyword else keywords.pop("seed")
        if seed is None:
            keywords.pop("seed", None)
        elif not takes.any_keyword or not (wraps or is_own(definer(type(env), "seed"))):
            shim.fire()
            if callable(getattr(env, "seed", None)):
                env.seed(seed)
    if isinstance(keywords.get("options"), _ResetKeywords):
        keywords.update(keywords.pop("options"))
    if "options" not in takes.names and not (takes.any_keyword and keywords.get("options")):
        if keywords.pop("options", None):
            shim.notice("{}.reset takes no options, so they were left out".format(type(env).__name__))
    elif wraps and not takes.any_keyword and keywords.get("options") is None:
        extra = [name for name in keywords if name not in takes.names]
        if extra:
            keywords["options"] = _ResetKeywords({name: keywords.pop(name) for name in extra})


def _add_seed(shim: Shim, core: Any) -> None:
    def seed(self: Any, seed: Any = None) -> Any:
        shim.fire()
        self._np_random, seed = random_state.old_np_random(seed)
        self._np_random_seed = seed
        reset = definer(type(self), "reset")
        if not is_own(reset) and "seed" in parameters(reset.reset).names:
            # It may hand the seed to an emulator, which only its own `reset` knows how to do.
            shim.notice("{} is seeded at its next reset, with another random stream".format(type(self).__name__))
            vars(self)[_PENDING_SEED] = seed
        return [seed]

    core.Env.seed = seed
    core.Wrapper.seed = _WrappedSeed()


class _WrappedSeed:
    """`Wrapper.seed`. Not a method, because some current environments keep a number under that name."""

    def __get__(self, wrapper: Any, owner: Any = None) -> Any:
        return _seed_wrapped if wrapper is None else wrapper.env.seed


def _seed_wrapped(wrapper: Any, seed: Any = None) -> Any:
    return wrapper.env.seed(seed)


def _loosen_wrapper(shim: Shim, core: Any) -> None:
    """Old wrappers may skip `__init__`, and may wrap anything that has the methods."""
    for name in _WRAPPER_FIELDS:
        if name not in vars(core.Wrapper):
            setattr(core.Wrapper, name, None)
    checked = core.Wrapper.__init__

    @functools.wraps(checked)
    def __init__(self: Any, env: Any) -> None:
        # The package's own wrappers would get its vector environments wrong, so they still refuse them.
        strict = isinstance(env, core.Env) or (is_own(type(self)) and is_own(type(env)))
        if strict or not is_old(_getframe(1), behind=root_of(core).__name__ + "."):
            checked(self, env)
        else:
            self.env = env

    core.Wrapper.__init__ = __init__
