"""One line at the foot of a terminal that shows how long work has gone on, and how it is going."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable
from contextlib import suppress

import click

_ERASE = "\r\x1b[K"
# Work that ends sooner is never shown.
_FIRST_SECONDS, _REDRAW_SECONDS = 0.5, 0.2


class StatusLine:
    """A thread draws it, so that it moves while a silent program runs."""

    def __init__(self, width: Callable[[], int]) -> None:
        self._width, self._text = width, ""
        self._drawer: threading.Thread | None = None
        self._done = threading.Event()
        self._lock = threading.RLock()

    def show(self, text: str) -> None:
        with self._lock:
            self._text = text
            if self._drawer is None:
                self._done.clear()
                self._drawer = threading.Thread(target=self._draw, daemon=True)
                self._drawer.start()

    def clear(self) -> None:
        with self._lock:
            if self._drawer:
                self._done.set()
                self._drawer.join()
                self._drawer = None

    def _draw(self) -> None:
        began = time.monotonic()
        if self._done.wait(_FIRST_SECONDS):
            return
        with suppress(OSError, ValueError):  # The terminal may have been closed.
            while not self._done.is_set():
                minutes, seconds = divmod(int(time.monotonic() - began), 60)
                # In ASCII, as a wide character would make the line wrap, and it could then not be erased.
                line = f"  {minutes}:{seconds:02} {self._text}".encode("ascii", "replace").decode()
                click.echo(_ERASE + line[: self._width() - 1], nl=False, err=True)
                self._done.wait(_REDRAW_SECONDS)
            click.echo(_ERASE, nl=False, err=True)
