"""`distutils.dir_util`."""

import os
import shutil

from .errors import DistutilsFileError
from .file_util import copy_file


def mkpath(name: str, mode: int = 0o777, verbose: int = 1) -> "list[str]":
    folder = os.path.normpath(name)
    if os.path.isdir(folder):
        return []
    created = mkpath(os.path.dirname(folder), mode)
    os.mkdir(folder, mode)
    return [*created, folder]


def copy_tree(
    src: str,
    dst: str,
    preserve_mode: int = 1,
    preserve_times: int = 1,
    preserve_symlinks: int = 0,
    update: int = 0,
    verbose: int = 1,
) -> "list[str]":
    if not os.path.isdir(src):
        raise DistutilsFileError("cannot copy tree '{}': not a directory".format(src))
    names = os.listdir(src)
    mkpath(dst)
    copies = []
    for name in names:
        source, target = os.path.join(src, name), os.path.join(dst, name)
        if preserve_symlinks and os.path.islink(source):
            os.symlink(os.readlink(source), target)
            copies.append(target)
        elif os.path.isdir(source):
            copies += copy_tree(source, target, preserve_mode, preserve_times, preserve_symlinks, update)
        else:
            copies.append(copy_file(source, target, preserve_mode, preserve_times, update)[0])
    return copies


def remove_tree(directory: str, verbose: int = 1) -> None:
    shutil.rmtree(directory)
