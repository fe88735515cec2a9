"""`input()` where nobody can type."""

import dis
import re
import sys
import threading
from typing import Any

from ...shim import Shim
from . import report

_PAUSE = re.compile(r"(?:press|hit)\W+(?:the\W+)?(?:enter|return|any key|a key)\W*(?:key\W*)?(?:to\b[\w ]*\W*)?$", re.I)
# A pause before one of these is the user's chance to interrupt.
_WARNING = re.compile(r"delet|remov|overwrit|eras|wip(?:e|ing)|abort|cancel|ctrl", re.I)


def answer_pauses(shim: Shim, builtins: Any) -> None:
    real = builtins.input

    def input(prompt: object = "") -> Any:
        try:
            return real(prompt)
        except EOFError:
            # A thread that listens for keys would spin.
            if threading.current_thread() is not threading.main_thread() or _WARNING.search(str(prompt)):
                raise
            if not (_PAUSE.search(str(prompt).strip()) or _answer_is_dropped(sys._getframe(1))):
                raise
        report(shim, "nobody can type, so input() that only pauses goes on at once.")
        return ""

    builtins.input = input


def _answer_is_dropped(frame: Any) -> bool:
    while frame.f_globals.get("__name__", "").endswith("runtime.hooks"):
        frame = frame.f_back
    following = (each for each in dis.get_instructions(frame.f_code) if each.offset > frame.f_lasti)
    return next(following).opname == "POP_TOP"
