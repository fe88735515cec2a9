"""`distutils.file_util`."""

import os
import shutil

from .errors import DistutilsFileError


def copy_file(
    src: str, dst: str, preserve_mode: int = 1, preserve_times: int = 1, update: int = 0, *, verbose: int = 1
) -> "tuple[str, int]":
    if not os.path.isfile(src):
        raise DistutilsFileError("can't copy '{}': doesn't exist or not a regular file".format(src))
    if os.path.isdir(dst):
        dst = os.path.join(dst, os.path.basename(src))
    source = os.stat(src)
    if update and os.path.exists(dst) and int(os.stat(dst).st_mtime) >= int(source.st_mtime):
        return dst, 0
    shutil.copyfile(src, dst)
    if preserve_mode:
        shutil.copymode(src, dst)
    if preserve_times:
        os.utime(dst, (source.st_atime, source.st_mtime))
    return dst, 1
