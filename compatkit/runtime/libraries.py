"""Making preloaded libraries known to packages that look for them through ctypes."""

import ctypes.util
import os


def announce(library: str) -> None:
    """`ctypes.util.find_library` knows only the system's folders."""
    earlier = ctypes.util.find_library

    def find_library(name: str) -> "str | None":
        return library if os.path.basename(library) == "lib{}.so".format(name) else earlier(name)

    ctypes.util.find_library = find_library
