"""pip's configuration files and variables, merged as pip merges them for `pip install`."""

from __future__ import annotations

import configparser
import os
import sys
from pathlib import Path

from compatkit.core.errors import InputError
from compatkit.core.files import read_text

_ALIASES = {"default-timeout": "timeout", "pypi-url": "index-url"}


def pip_options() -> dict[str, str]:
    """Long option names to values."""
    parser = configparser.RawConfigParser(strict=False, inline_comment_prefixes=("#",))
    parser.optionxform = _option  # type: ignore[assignment, method-assign]
    for path in filter(os.path.isfile, _files()):
        try:
            parser.read_string(read_text(path), str(path))
        except configparser.Error as error:
            raise InputError("malformed-file", f"Cannot read pip's settings: {error}", f"Correct {path}.") from error
    options = [item for name in ("global", "install") if parser.has_section(name) for item in parser.items(name)]
    options += [(_option(name[4:]), value) for name, value in os.environ.items() if name.startswith("PIP_")]
    # Windows' `set NAME="value"` keeps the quotes.
    return {name: plain for name, value in options if (plain := value.strip().strip("\"'"))}


def _option(name: str) -> str:
    name = name.lower().replace("_", "-").removeprefix("--")
    return _ALIASES.get(name, name)


def _files() -> list[Path]:
    """The strongest last."""
    chosen = os.environ.get("PIP_CONFIG_FILE")
    if chosen == os.devnull:
        return []
    machine, personal = _folders(sys.platform)
    if chosen and os.path.exists(chosen):
        personal = []
    # The pip that the user calls is that of the active environment, which need not be compatkit's.
    active = os.environ.get("VIRTUAL_ENV") or os.environ.get("CONDA_PREFIX") or sys.prefix
    name = "pip.ini" if sys.platform == "win32" else "pip.conf"
    files = [folder / name for folder in (*machine, *personal, Path(sys.prefix), Path(active))]
    return [*files, Path(chosen)] if chosen else files


def _folders(system: str) -> tuple[list[Path], list[Path]]:
    """The machine's, and the user's."""
    home, environ = Path(os.path.expanduser("~")), os.environ
    if system == "win32":
        machine = Path(environ.get("PROGRAMDATA") or "C:/ProgramData", "pip")
        return [machine], [home / "pip", Path(environ.get("APPDATA") or home, "pip")]
    if system == "darwin":
        native = home / "Library/Application Support/pip"
        personal = native if os.path.isdir(native) else home / ".config/pip"
        return [Path("/Library/Application Support/pip")], [home / ".pip", personal]
    shared = [Path(folder, "pip") for folder in (environ.get("XDG_CONFIG_DIRS") or "/etc/xdg").split(":")]
    return [*shared, Path("/etc")], [home / ".pip", Path(environ.get("XDG_CONFIG_HOME") or home / ".config", "pip")]
