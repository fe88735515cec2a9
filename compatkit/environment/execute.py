"""Running the user's command in an environment, as if typed there, while keeping the end of its error output."""

from __future__ import annotations

import os
import shutil
import signal
import subprocess
import sys
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress

from compatkit.core.errors import InputError

_KEPT_BYTES = 1 << 19


def find_program(name: str, variables: Mapping[str, str]) -> str:
    """Windows would search our own PATH, not the child's."""
    if found := shutil.which(name, path=variables["PATH"]):
        return found
    advice = f"Start it as `python {name}`." if name.endswith(".py") else "Give the program and each argument apart."
    raise InputError("no-such-command", f"There is no program called {name!r} in the environment or on PATH.", advice)


def execute(command: Sequence[str], variables: Mapping[str, str]) -> tuple[int, str]:
    """The status as a shell reports it, and the end of standard error."""
    program = find_program(command[0], variables)
    reader, writer = _error_channel()
    try:
        child = subprocess.Popen([program, *command[1:]], env=variables, stderr=writer, close_fds=False)
    finally:
        os.close(writer)
    kept = bytearray()
    relay = threading.Thread(target=_relay, args=(reader, kept), daemon=True)
    relay.start()
    earlier = _forward_signals(child)
    try:
        status = child.wait()
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)  # type: ignore[arg-type]
    relay.join(0.5)  # A daemon that the command started may hold the channel open for ever.
    return status if status >= 0 else 128 - status, kept.decode("utf-8", "replace")


def _error_channel() -> tuple[int, int]:
    """A terminal where ours is one, so that progress bars and colours stay as they are."""
    if sys.platform == "win32" or not os.isatty(2):
        return os.pipe()
    import fcntl
    import termios
    import tty

    reader, writer = os.openpty()
    tty.setraw(writer)
    fcntl.ioctl(writer, termios.TIOCSWINSZ, fcntl.ioctl(2, termios.TIOCGWINSZ, bytes(8)))
    return reader, writer


def _relay(reader: int, kept: bytearray) -> None:
    with suppress(OSError):  # A terminal's end of file is an error.
        while data := os.read(reader, 1 << 16):
            kept += data
            del kept[:-_KEPT_BYTES]
            while data:
                data = data[os.write(2, data) :]
    os.close(reader)


def _forward_signals(child: subprocess.Popen[bytes]) -> dict[int, object]:
    if threading.current_thread() is not threading.main_thread():
        return {}

    def forward(number: int, _frame: object) -> None:
        # The terminal has already sent Ctrl-C to the whole group.
        if number != signal.SIGINT or not (sys.platform == "win32" or any(map(os.isatty, (0, 1, 2)))):
            child.send_signal(number)

    names = ("SIGINT", "SIGTERM", "SIGHUP", "SIGUSR1", "SIGUSR2")
    numbers = [getattr(signal, name) for name in names if hasattr(signal, name)]
    return {number: signal.signal(number, forward) for number in numbers if signal.getsignal(number) != signal.SIG_IGN}
