"""Results of `step` and `reset`, from either API's shape to the other's."""

from typing import Any, Dict, List, Tuple

TRUNCATED = "TimeLimit.truncated"
_FINAL_KEYS = ("final_info", "final_obs", "final_observation")


def four_values(env: Any, result: Any) -> Tuple[Any, ...]:
    observation, reward, terminated, truncated, info = result
    if truncated is False:
        return observation, reward, terminated, info
    if isinstance(truncated, dict):
        return observation, reward, {key: done or truncated.get(key, False) for key, done in terminated.items()}, info
    if isinstance(truncated, (list, tuple)):
        return observation, reward, [done or cut for done, cut in zip(terminated, truncated)], info
    if getattr(truncated, "ndim", 0):
        if hasattr(env.unwrapped, "num_envs"):
            info = _info_list(info, len(truncated)) if isinstance(info, dict) else info
            for one, done, cut in zip(info, terminated, truncated):
                if cut:
                    one[TRUNCATED] = not done
        return observation, reward, terminated | truncated, info
    if not truncated:
        return observation, reward, terminated, info
    if isinstance(info, dict):
        info[TRUNCATED] = not (terminated.any() if getattr(terminated, "ndim", 0) else terminated)
    return observation, reward, True, info


def five_values(env: Any, result: Any) -> Tuple[Any, ...]:
    observation, reward, done, info = result
    if getattr(done, "ndim", 0) and isinstance(info, (list, tuple)) and hasattr(env.unwrapped, "num_envs"):
        import numpy

        truncated = numpy.array([bool(one.get(TRUNCATED)) for one in info])
        return observation, reward, done & ~truncated, truncated, info
    if isinstance(info, dict) and info.get(TRUNCATED):
        return observation, reward, False, True, info
    return observation, reward, done, False, info


def has_info(env: Any, result: Any) -> bool:
    """Whether `reset` gave an observation and an info, and not an observation that happens to be such a pair."""
    if type(result) is not tuple or len(result) != 2 or not isinstance(result[1], dict):
        return False
    parts: Any = _tuple_parts(env) if result[1] else ()
    if len(parts) == 2 and isinstance(getattr(parts[1], "spaces", None), dict):
        return set(result[1]) != set(parts[1].spaces)
    return True


def is_observation(env: Any, result: Any) -> bool:
    """A pair that the space does not call for is the environment's own idea of `reset`, which its callers expect."""
    return type(result) is not tuple or len(result) != 2 or len(_tuple_parts(env)) == 2


def _tuple_parts(env: Any) -> Any:
    parts = getattr(getattr(env, "observation_space", None), "spaces", None)
    return parts if isinstance(parts, (tuple, list)) else ()


def _info_list(infos: Dict[str, Any], count: int) -> List[Dict[str, Any]]:
    """One info for each environment. Where an episode ended it is that of the last step, as it used to be."""
    listed = []
    for index in range(count):
        info = info_of(infos, index)
        final = info.get("final_info") or {}
        listed.append({**{key: value for key, value in info.items() if key not in _FINAL_KEYS}, **final})
    return listed


def info_of(infos: Dict[str, Any], index: int) -> Dict[str, Any]:
    """One environment's share of a vector environment's arrays and masks."""
    share = {}
    for key, values in infos.items():
        mask = infos.get("_{}".format(key))
        is_mask = mask is None and isinstance(key, str) and key.startswith("_") and key[1:] in infos
        if not is_mask and (mask is None or mask[index]):
            share[key] = info_of(values, index) if isinstance(values, dict) else values[index]
    return share
