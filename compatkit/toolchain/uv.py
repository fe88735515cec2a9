"""Runs uv with the user's settings, and says in plain words why it failed."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import unquote, urlsplit

from compatkit.core import process, progress
from compatkit.core.errors import CompatkitError, disk_full
from compatkit.core.files import text_sha256, write_text
from compatkit.core.folders import cache_folder
from compatkit.index.client import hash_mismatch, unreachable
from compatkit.index.settings import IndexSettings, without_login
from compatkit.matrix.lock import inline_toml

LISTING_SECONDS = 600

# Of the user's UV_ variables, only those about transport and storage are kept: the rest would change what gets locked.
_KEPT = re.compile(r"UV_(CACHE_DIR|NO_CACHE|LINK_MODE|CONCURRENT_|HTTP_|NATIVE_TLS|SYSTEM_CERTS|KEYRING|CREDENT)")
_MISMATCH = re.compile(r"Hash mismatch for `(([\w.-]+)[^`]*)`")
_NETWORK = re.compile(
    r"error sending request|dns error|Request failed after|HTTP status \w+ error|network timeout|invalid peer cert"
    r"|could not be queried due to a lack of valid authentication|error decoding response body|end of file before"
)


class Uv:
    def __init__(self, settings: IndexSettings) -> None:
        self.settings = settings

    def run(
        self, *arguments: str | Path, env: Mapping[str, str] | None = None, config: Mapping[str, object] = {}
    ) -> process.Completed:
        """Give uv's answer, good or bad. Only a fault of the machine, the network or a hash is raised.

        `config` holds keys of uv.toml.
        """
        import uv

        command = [uv.find_uv_bin(), "--color=never", "--no-python-downloads", *arguments]
        if arguments[0] in ("pip", "build"):
            command += ["--no-index"] * self.settings.no_index
            command += [f"--find-links={place}" for place in self.settings.find_links if _exists(place)]
        folder, variables = self._configured_folder(config), {**self.variables(), **(env or {})}
        variables["UV_CONFIG_FILE"] = str(folder / "uv.toml")  # Alone: the user's file would change what gets locked.
        done = process.run(command, env=variables, cwd=folder, on_line=progress.detail)
        if not done.ok and not self.settings.offline and (damaged := _MISMATCH.search(done.stderr)):
            # One bad download must not stay in the cache for good.
            done = process.run([*command, f"--refresh-package={damaged[2]}"], env=variables, cwd=folder)
        if not done.ok:
            self._raise_if_external(done.stderr)
        return done

    def check(
        self,
        *arguments: str | Path,
        doing: str,
        env: Mapping[str, str] | None = None,
        config: Mapping[str, object] = {},
    ) -> process.Completed:
        """Like `run`, but any failure is raised. `doing` completes "Could not ..."."""
        done = self.run(*arguments, env=env, config=config)
        if not done.ok:
            raise CompatkitError(
                "install-failed",
                f"Could not {doing}:\n{failure_text(done.stderr)}",
                "Pipe this message into `compatkit explain`, or choose other versions with `compatkit resolve`.",
            )
        return done

    def create_environment(self, folder: Path, interpreter: Path, *options: str) -> Path:
        """Make a virtual environment and give its interpreter."""
        self.check("venv", "--no-project", "--python", interpreter, *options, folder, doing=f"create {folder}")
        return environment_python(folder)

    def variables(self) -> dict[str, str]:
        """Settings travel in variables, so that no password shows in the process list."""
        settings = self.settings
        variables = {
            name: value
            for name, value in os.environ.items()
            if (_KEPT.match(name) or not name.startswith("UV_")) and name not in ("PYTHONPATH", "PYTHONHOME")
        }
        chosen = {
            "SSL_CERT_DIR" if os.path.isdir(settings.cert or "") else "SSL_CERT_FILE": settings.cert,
            "SSL_CLIENT_CERT": settings.client_cert,
            "HTTP_PROXY": settings.proxy,
            "HTTPS_PROXY": settings.proxy,
            "UV_INSECURE_HOST": " ".join(settings.trusted_hosts),
            "UV_HTTP_TIMEOUT": str(max(1, round(settings.timeout))),
            "UV_OFFLINE": "1" if settings.offline else None,
            "UV_INDEX_STRATEGY": settings.uv_strategy,
            **dict(settings.uv_variables),
        }
        for number, url in enumerate(settings.urls):
            parts = urlsplit(url)
            for part, value in (("USERNAME", parts.username), ("PASSWORD", parts.password)):
                chosen[f"UV_INDEX_COMPATKIT{number}_{part}"] = unquote(value or "")
        return variables | {name: value for name, value in chosen.items() if value}

    def _configured_folder(self, config: Mapping[str, object]) -> Path:
        """uv runs in a folder whose uv.toml names the indexes, and not in whatever project we stand in."""
        # Many mirrors send no caching headers, and uv would then download and rebuild everything on every run.
        caching = {"api": f"max-age={LISTING_SECONDS}", "files": "max-age=365000000, immutable"}
        indexes = [
            {
                "name": f"compatkit{number}",
                # With a closing slash, uv would take its default index for another, and download everything twice.
                "url": without_login(url).rstrip("/"),
                "default": number == len(self.settings.urls) - 1,
                "cache-control": caching,
            }
            for number, url in enumerate(self.settings.urls)
        ]
        text = "".join(
            f"{key} = {inline_toml(value)}\n" for key, value in {"index": indexes, **config}.items() if value
        )
        path = cache_folder("work") / f"uv-{text_sha256(text)[:12]}" / "uv.toml"
        if not path.exists():
            write_text(path, text)
        return path.parent

    def _raise_if_external(self, stderr: str) -> None:
        text = " ".join(failure_text(stderr, lines=10_000).split())
        if "No space left on device" in text or "Disk quota exceeded" in text or "not enough space on the disk" in text:
            raise disk_full()
        if mismatch := _MISMATCH.search(text):
            raise hash_mismatch(mismatch[1])
        if self.settings.offline and re.search(r"[Nn]etwork (connectivity is|was) disabled", text):
            raise CompatkitError(
                "offline", "A package is not in the cache, and compatkit is offline.", "Run it once without --offline."
            )
        if _NETWORK.search(text):
            raise unreachable(re.split(r"(?i)caused by:|cause:|[├╰]─▶", text)[-1].strip()[:300].rstrip(".") + ".")


def environment_python(folder: Path) -> Path:
    return folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def failure_text(stderr: str, lines: int = 30) -> str:
    """What uv said from its error on, without the middle of a long build log."""
    start = re.search(r"^(error:|\s*\u00d7)", stderr, re.MULTILINE)
    said = [line for line in stderr[start.start() if start else 0 :].splitlines() if line.strip()]
    return "\n".join(said if len(said) <= lines else [*said[:4], "...", *said[4 - lines :]])


def _exists(place: str) -> bool:
    """pip skips a find-links folder that is not there; uv stops."""
    return "://" in place or os.path.exists(place)
