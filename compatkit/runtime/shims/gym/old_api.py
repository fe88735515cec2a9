"""`seed`, `reset` and `step` as gym had them up to 0.21.

Every environment class answers in the shape that its caller expects, whichever shape it was itself written for.
The adapters' closures hold only what can be pickled: Ray sends a script's classes to its workers by value.
"""

import functools
import inspect
from sys import _getframe
from typing import Any, Dict, Tuple

from ...shim import Shim
from . import forwarding, making, random_state, render, spaces, underscore
from .callers import AS_IS, NEW, OLD, OLD_IF_PAIR, OWN_PACKAGES, RESET, STEP, is_old, is_own, is_settled, verdict
from .evidence import package_of
from .patching import Parameters, adapt, definer, first_time, on_subclasses, parameters, root_of
from .results import five_values, four_values, has_info, is_observation

_TAKES_MORE = inspect.CO_VARARGS | inspect.CO_VARKEYWORDS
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
    base._compatkit_seed = None  # A seed that waits for the next `reset`.
    for suffix in ("", "_wait") if hasattr(cls, "step_async") else ("",):
        adapt(cls, base, "step" + suffix, functools.partial(_step_adapter, shim))
        adapt(cls, base, "reset" + suffix, functools.partial(_reset_adapter, shim))


def _step_adapter(shim: Shim, inner: Any) -> Any:
    def any_step(self: Any, *arguments: Any, **keywords: Any) -> Any:
        return _shaped(shim, self, inner(self, *arguments, **keywords), verdict(_getframe(1), STEP))

    # This runs at every step of every layer, so the usual signature gets a version that remembers its last caller.
    last: Tuple[Any, int, bool] = (None, 0, False)
    own_caller = None

    def step(self: Any, action: Any) -> Any:
        nonlocal last, own_caller
        frame = _getframe(1)
        if frame.f_code is own_caller:
            return inner(self, action)
        result = inner(self, action)
        code, offset, old = last
        if frame.f_code is code and frame.f_lasti == offset and len(result) == 5:
            if not old:
                return result
            observation, reward, terminated, truncated, info = result
            return (observation, reward, terminated, info) if truncated is False else four_values(self, result)
        wanted = verdict(frame, STEP)
        if type(result) is tuple and len(result) == 5 and is_settled(frame, STEP):
            last = (frame.f_code, frame.f_lasti, wanted == OLD)
            if wanted == NEW and is_own(inner) and package_of(frame.f_globals) in OWN_PACKAGES:
                own_caller = frame.f_code
        return _shaped(shim, self, result, wanted)

    code = inner.__code__
    usual = code.co_varnames[1 : code.co_argcount] == ("action",) and not inner.__defaults__
    return step if usual and not code.co_kwonlyargcount and not code.co_flags & _TAKES_MORE else any_step


def _shaped(shim: Shim, env: Any, result: Any, wanted: str) -> Any:
    # A named tuple is some library's own protocol, which its callers know.
    if type(result) in (tuple, list) and (len(result), wanted) in ((5, OLD), (4, NEW)):
        shim.fire()
        return four_values(env, result) if wanted == OLD else five_values(env, result)
    return result


def _reset_adapter(shim: Shim, inner: Any) -> Any:
    takes = parameters(inner)
    # Such a `reset` is old for sure, so a pair from it is not an observation and an info.
    seedless = "seed" not in takes.names and not takes.any_keyword
    current, may_give_info = {"seed", "options"} <= takes.names, "return_info" in takes.names

    def reset(self: Any, *arguments: Any, **keywords: Any) -> Any:
        wanted = verdict(_getframe(1), RESET)
        # Wrappers pass both keywords on even when they are None.
        blank = current and len(keywords) == 2 and keywords.get("seed", 0) is None is keywords.get("options", 0)
        if (keywords and not blank) or may_give_info or self._compatkit_seed is not None:
            wanted = _ask_for_info(shim, takes, arguments, keywords, wanted)
            if seedless and "seed" in keywords and wanted == AS_IS:
                wanted = NEW
            _fit_keywords(shim, self, takes, keywords)
        result = inner(self, *arguments, **keywords)
        if wanted == AS_IS:
            return result
        if has_info(self, result):
            if wanted == NEW or seedless or (wanted == OLD_IF_PAIR and not _is_pair(result[0])):
                return result
            shim.fire()
            return result[0]
        if wanted == NEW and is_observation(self, result):
            shim.fire()
            return result, {}
        return result

    return reset


def _ask_for_info(shim: Shim, takes: Parameters, arguments: Any, keywords: Dict[str, Any], wanted: str) -> str:
    """`return_info` chose the shape from gym 0.22 to 0.25. Gives the verdict that follows from it."""
    if "return_info" not in takes.names:
        if "return_info" not in keywords:
            return wanted
        shim.fire()
        return NEW if keywords.pop("return_info") else OLD
    if wanted == NEW and len(arguments) < 2:
        keywords.setdefault("return_info", True)
    return AS_IS if wanted != NEW and keywords.get("return_info") else wanted


def _is_pair(observation: Any) -> bool:
    return getattr(observation, "ndim", 1) > 0 and hasattr(observation, "__len__") and len(observation) == 2


def _fit_keywords(shim: Shim, env: Any, takes: Parameters, keywords: Dict[str, Any]) -> None:
    """Change a call's keywords into those that this `reset` takes."""
    wraps = "env" in vars(env)
    if env._compatkit_seed is not None and "seed" in takes.names:
        if keywords.get("seed") is None:
            keywords["seed"] = env._compatkit_seed
        env._compatkit_seed = None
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
            self._compatkit_seed = seed
        return [seed]

    core.Env.seed, core.Wrapper.seed = seed, _WrappedSeed()


class _WrappedSeed:
    """`Wrapper.seed`. Not a method, because some current environments keep a number under that name."""

    def __get__(self, wrapper: Any, owner: Any = None) -> Any:
        return self if wrapper is None else wrapper.env.seed

    def __call__(self, wrapper: Any, seed: Any = None) -> Any:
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
