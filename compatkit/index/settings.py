"""The user's index, proxy and certificate settings, gathered from uv's and pip's configuration."""

from __future__ import annotations

import configparser
import dataclasses
import os
import sys
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote, urlsplit

from compatkit.core.errors import InputError
from compatkit.core.files import read_text
from compatkit.matrix.schema import parse_toml


@dataclass(frozen=True)
class IndexSettings:
    index_url: str | None = None  # None is the libraries' default.
    extra_index_urls: tuple[str, ...] = ()
    find_links: tuple[str, ...] = ()
    no_index: bool = False
    # pip takes the best release of all indexes; uv takes a package from the first index that has it.
    merge_indexes: bool = False
    cert: str | None = None
    client_cert: str | None = None
    proxy: str | None = None
    trusted_hosts: tuple[str, ...] = ()
    timeout: float = 30
    offline: bool = False

    @property
    def main_url(self) -> str:
        if self.index_url:
            return self.index_url
        from pypi_simple import PYPI_SIMPLE_ENDPOINT

        return PYPI_SIMPLE_ENDPOINT

    @property
    def urls(self) -> tuple[str, ...]:
        """The indexes in the order in which they are asked."""
        if self.no_index:
            return ()
        if self.merge_indexes:
            return (self.main_url, *self.extra_index_urls)
        return (*self.extra_index_urls, self.main_url)

    def main_index_only(self) -> IndexSettings:
        """For locks that are published: nothing that only this machine has may enter them."""
        return dataclasses.replace(self, extra_index_urls=(), find_links=(), merge_indexes=False)


def configured_settings(*, offline: bool = False) -> IndexSettings:
    """Where uv is told about indexes, that wins; otherwise pip's settings apply."""
    pip, environ = _pip_options(), os.environ
    uv_main, uv_extra = _uv_indexes()
    use_pip = not (uv_main or uv_extra)
    pip_extra = tuple(pip.get("extra-index-url", "").split())
    uv_links = tuple(filter(None, environ.get("UV_FIND_LINKS", "").split(",")))
    timeout = environ.get("UV_HTTP_TIMEOUT") or pip.get("timeout") or pip.get("default-timeout") or ""
    cert = pip.get("cert") or environ.get("SSL_CERT_FILE") or environ.get("REQUESTS_CA_BUNDLE")
    return IndexSettings(
        index_url=(pip.get("index-url") or None) if use_pip else uv_main,
        extra_index_urls=pip_extra if use_pip else uv_extra,
        find_links=tuple(map(_absolute, uv_links or (pip.get("find-links", "").split() if use_pip else ()))),
        no_index=use_pip and _is_true(pip.get("no-index")),
        merge_indexes=use_pip and bool(pip_extra),
        cert=_absolute(cert) if cert else None,
        client_cert=environ.get("SSL_CLIENT_CERT") or pip.get("client-cert"),
        proxy=pip.get("proxy"),
        trusted_hosts=(*environ.get("UV_INSECURE_HOST", "").split(), *pip.get("trusted-host", "").split()),
        timeout=float(timeout) if timeout.replace(".", "", 1).isdecimal() else 30,
        offline=offline or _is_true(environ.get("UV_OFFLINE")),
    )


def without_login(url: str) -> str:
    parts = urlsplit(url)
    return parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl() if "@" in parts.netloc else url


def _is_true(value: str | None) -> bool:
    return (value or "").lower() in ("1", "true", "yes", "on", "y", "t")


def _absolute(place: str) -> str:
    return place if "://" in place else os.path.abspath(os.path.expanduser(place))


def _config_folders() -> tuple[list[Path], Path]:
    """The machine's configuration folders, and the user's."""
    if sys.platform == "win32":
        return [Path(os.environ.get("PROGRAMDATA", "C:/ProgramData"))], Path(os.environ.get("APPDATA") or Path.home())
    shared = [Path(folder) for folder in (os.environ.get("XDG_CONFIG_DIRS") or "/etc/xdg").split(os.pathsep)]
    return shared, Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")


def _pip_files() -> list[Path]:
    """pip's configuration files, the strongest last."""
    chosen = os.environ.get("PIP_CONFIG_FILE")
    if chosen == os.devnull:
        return []
    name, legacy = ("pip.ini", "pip") if sys.platform == "win32" else ("pip.conf", ".pip")
    machine, user = _config_folders()
    shared = [*(folder / "pip" for folder in machine), Path("/etc")]
    personal = [Path.home() / legacy, user / "pip"]
    if sys.platform == "darwin":
        shared.append(Path("/Library/Application Support/pip"))
        personal.append(Path.home() / "Library/Application Support/pip")
    if chosen and os.path.exists(chosen):
        personal = []
    files = [folder / name for folder in (*shared, *personal, Path(sys.prefix))]
    return [*files, Path(chosen)] if chosen else files


def _pip_options() -> dict[str, str]:
    parser = configparser.RawConfigParser(strict=False)
    for path in filter(os.path.isfile, _pip_files()):
        try:
            parser.read_string(read_text(path), str(path))
        except configparser.Error as error:
            raise InputError("malformed-file", f"Cannot read pip's settings: {error}", f"Correct {path}.") from error
    options = [item for name in ("global", "install") if parser.has_section(name) for item in parser.items(name)]
    options += [(name[4:], value) for name, value in os.environ.items() if name.startswith("PIP_")]
    return {name.lower().replace("_", "-"): value for name, value in options if value}


def _uv_files() -> list[Path]:
    """uv's configuration files, the strongest first."""
    if chosen := os.environ.get("UV_CONFIG_FILE"):
        return [Path(chosen)]
    if _is_true(os.environ.get("UV_NO_CONFIG")):
        return []
    machine, user = _config_folders()
    return [folder / "uv" / "uv.toml" for folder in (user, *machine, Path("/etc"))]


def _uv_indexes() -> tuple[str | None, tuple[str, ...]]:
    main = [_named_index(os.environ.get(name, "")) for name in ("UV_DEFAULT_INDEX", "UV_INDEX_URL")]
    extra = [_named_index(url) for name in ("UV_INDEX", "UV_EXTRA_INDEX_URL") for url in os.getenv(name, "").split()]
    for path in filter(os.path.isfile, _uv_files()):
        config = parse_toml(read_text(path), path)
        for index in config.get("index", ()):
            if isinstance(index, dict) and "url" in index and not index.get("explicit"):
                (main if index.get("default") else extra).append(_with_login(index.get("name"), index["url"]))
        for table in (config.get("pip", {}), config):
            main.append(table.get("index-url", ""))
            extra += table.get("extra-index-url", ())
    return next(filter(None, main), None), tuple(extra)


def _named_index(value: str) -> str:
    name, equals, url = value.partition("=")
    return _with_login(name, url) if equals and "/" not in name else value


def _with_login(name: str | None, url: str) -> str:
    """uv keeps the login of a named index in variables."""
    stem = "UV_INDEX_" + "".join(letter if letter.isalnum() else "_" for letter in (name or "").upper())
    login = [quote(os.environ.get(f"{stem}_{part}", ""), safe="") for part in ("USERNAME", "PASSWORD")]
    return url.replace("://", f"://{':'.join(login)}@", 1) if any(login) and "@" not in url else url
