"""Line numbers for formats whose parsers keep none."""

from __future__ import annotations

import re
from pathlib import Path


class Places:
    """Finds values in a file's text. Each search starts where the last one ended, so repeats get their own lines."""

    def __init__(self, text: str, path: Path) -> None:
        self._text = re.sub(r"(?m)^[ \t]*#.*", "", text)
        self._path = path
        self._offset, self._line = 0, 1

    def of(self, value: str, *, key: str | None = None, is_key: bool = False) -> tuple[Path, int]:
        """Where `value` stands: anywhere, as the value of `key`, or as a key itself."""
        # The rest of a string may be written with escapes.
        word = re.escape(re.split(r"[\"\\\n]", value)[0])
        if key:
            pattern = rf"^{key} *= *[\"']{word}[\"']"
        elif is_key:
            pattern = rf"(?<![\w.-]){word}[\"']?(?:[ \t]*[=:]|\]$)"
        else:
            pattern = rf"(?:^|(?<=[\"'=;]))[ \t]*{word}(?![\w.<>~!\[-]|==)"
        search = re.compile(pattern, re.M).search
        if found := search(self._text, self._offset):
            self._line += self._text.count("\n", self._offset, found.end())
        elif found := search(self._text):
            self._line = self._text.count("\n", 0, found.end()) + 1
        self._offset = found.end() if found else self._offset
        return self._path, self._line
