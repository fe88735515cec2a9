"""`distutils.util`."""

from sysconfig import get_platform

__all__ = ["get_platform", "strtobool"]


def strtobool(val: str) -> int:
    word = val.lower()
    if word in ("y", "yes", "t", "true", "on", "1"):
        return 1
    if word in ("n", "no", "f", "false", "off", "0"):
        return 0
    raise ValueError("invalid truth value {!r}".format(word))
