"""`distutils.spawn`."""

import os
import shutil


def find_executable(executable: str, path: "str | None" = None) -> "str | None":
    return executable if os.path.isfile(executable) else shutil.which(executable, os.F_OK, path)
