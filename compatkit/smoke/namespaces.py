"""Linux namespaces for a contained run, with or without root. Call `enter` before any thread starts."""

from __future__ import annotations

import ctypes
import os
import signal
import socket
import struct
import sys
from collections.abc import Sequence
from contextlib import suppress

_MOUNTS, _HOST_NAME, _USERS, _PROCESSES, _NETWORK = 0x20000, 0x4000000, 0x10000000, 0x20000000, 0x40000000
_READ_ONLY, _NO_SUID_OR_DEVICES, _REMOUNT, _BIND, _RECURSIVE, _PRIVATE = 0x1, 0x6, 0x20, 0x1000, 0x4000, 0x40000
_SET_INTERFACE_FLAGS, _UP_AND_LOOPBACK = 0x8914, 0x49
_SET_PARENT_DEATH_SIGNAL, _SET_CHILD_SUBREAPER = 1, 36


def enter(*, own_network: bool) -> list[str]:
    """Isolate as far as this machine allows, and name what was isolated: `network`, `processes`."""
    if sys.platform != "linux":
        return []
    network, processes = (_NETWORK | _HOST_NAME) * own_network, _PROCESSES | _MOUNTS
    choices = [wanted | users for wanted in (network | processes, network) if wanted for users in (0, _USERS)]
    flags = next(filter(_works, choices), 0)
    if flags:
        _unshare(flags)
    _call("prctl", _SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    return [name for name, flag in (("network", _NETWORK), ("processes", _PROCESSES)) if flags & flag]


def protect(folders: Sequence[str], writable: Sequence[str]) -> bool:
    """Make `folders` read-only, but for `writable` inside them. Only after `enter` gave `processes`."""
    try:
        for folder in (*writable, *folders):
            _mount(folder, folder, None, _BIND | _RECURSIVE)
        for folder in folders:
            # Without root, a remount must repeat the flags that the mount already has.
            inherited = os.statvfs(folder).f_flag & (os.ST_NOSUID | os.ST_NODEV | os.ST_NOEXEC)
            _mount(None, folder, None, _REMOUNT | _BIND | _READ_ONLY | inherited)
    except OSError:
        return False
    return True


def _works(flags: int) -> bool:
    """Try it in a child: some systems refuse only halfway, and there is no way back out of a namespace."""
    if (child := os.fork()) == 0:
        status = 1
        try:
            _unshare(flags)
            status = 0
        finally:
            os._exit(status)
    return os.waitpid(child, 0)[1] == 0


def _unshare(flags: int) -> None:
    import fcntl

    user, group = os.geteuid(), os.getegid()
    _call("unshare", flags)
    if flags & _USERS:
        for name, text in (("setgroups", "deny"), ("uid_map", f"{user} {user} 1"), ("gid_map", f"{group} {group} 1")):
            with open(f"/proc/self/{name}", "w") as stream:
                stream.write(text)
    if flags & _NETWORK:
        with socket.socket() as handle:
            fcntl.ioctl(handle, _SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", _UP_AND_LOOPBACK))
        # The machine's own name would resolve to an address that is not here.
        socket.sethostname("localhost")
    if flags & _PROCESSES:
        # Only a child enters the new namespace. When it ends, the kernel ends everything in there.
        if child := os.fork():
            os._exit(1 if os.waitpid(child, 0)[1] else 0)
        _call("prctl", _SET_PARENT_DEATH_SIGNAL, signal.SIGKILL, 0, 0, 0)
        _mount(None, "/", None, _PRIVATE | _RECURSIVE)
        _mount("proc", "/proc", "proc", _NO_SUID_OR_DEVICES | os.ST_NOEXEC)
        if not os.getcwd().startswith("/dev/shm"):
            with suppress(OSError):  # Killed programs leave shared memory behind.
                _mount("tmpfs", "/dev/shm", "tmpfs", _NO_SUID_OR_DEVICES)


def _mount(source: str | None, target: str, kind: str | None, flags: int) -> None:
    names = [name and os.fsencode(name) for name in (source, target, kind)]
    _call("mount", *names, ctypes.c_ulong(flags), None)


def _call(function: str, *arguments: object) -> None:
    if getattr(ctypes.CDLL(None, use_errno=True), function)(*arguments) != 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
