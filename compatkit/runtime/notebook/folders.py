"""Changing folder in a notebook that was written for another machine."""

import os
import re
from typing import List, Optional, Set, Tuple

from ..hooks import say_once


class Folders:
    def __init__(self, notebook_folder: str) -> None:
        self._project = _project_around(notebook_folder, os.getcwd())
        # What the notebook calls the project's folder.
        self._names: Set[str] = {os.path.basename(self._project).lower()}
        # For each missing folder that was entered: where that led, and where from.
        self._detours: List[Tuple[str, str]] = []
        self._previous = notebook_folder
        self._chdir = os.chdir

    def note_clone(self, command: str) -> None:
        """A notebook that clones a repository, and lies in one, nearly always clones its own."""
        words = re.split(r"[>#]", command.partition("clone")[2])[0].split()
        self._names.update(re.sub(r"\.git$", "", word.strip("'\"/").rpartition("/")[2]).lower() for word in words)

    def change(self, wanted: str) -> None:
        here = os.getcwd()
        path = self._previous if wanted == "-" else os.path.expanduser(wanted or "~")
        if os.path.normpath(path) == os.pardir and self._detours and self._detours[-1][0] == here:
            path = self._detours.pop()[1]
        elif not os.path.isdir(path):
            path = self._in_project(path) or here
            self._detours.append((path, here))
            say_once("there is no folder {}; the notebook goes on in {}".format(wanted, path))
        self._chdir(path)
        self._previous = here

    def chdir(self, path: str) -> None:
        """For `os.chdir`, which forgives only the folders of hosted notebooks."""
        if isinstance(path, str) and re.match(r"/(?:content|kaggle)(?:/|$)", path):
            self.change(path)
        else:
            self._chdir(path)

    def _in_project(self, path: str) -> Optional[str]:
        parts = [part for part in re.split(r"[/\\]", path) if part]
        for index, part in enumerate(parts):
            found = os.path.join(self._project, *parts[index + 1 :])
            if part.lower() in self._names and os.path.isdir(found):
                return found
        return None


def _project_around(notebook_folder: str, start: str) -> str:
    folder = notebook_folder
    while not any(os.path.exists(os.path.join(folder, mark)) for mark in ("compatkit.toml", ".git")):
        if folder == os.path.dirname(folder):
            return start if os.path.join(notebook_folder, "").startswith(os.path.join(start, "")) else notebook_folder
        folder = os.path.dirname(folder)
    return folder
