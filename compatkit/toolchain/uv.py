"""Runs uv with the user's settings, and says in plain words why it failed."""

from __future__ import annotations

import functools
import os
import re
import subprocess
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path
from urllib.parse import unquote, urlsplit

from compatkit.core import process, progress
from compatkit.core.errors import CompatkitError, raise_if_disk_full
from compatkit.core.files import text_sha256, write_text
from compatkit.core.folders import cache_folder, unwritable_cache
from compatkit.core.macos import TRUE_VERSION
from compatkit.index.client import Index, hash_mismatch, unreachable
from compatkit.index.settings import IndexSettings, without_login
from compatkit.matrix.lock import inline_toml
from compatkit.toolchain.layout import environment_python

LISTING_SECONDS = 600
_UNWATCHED_SECONDS = 2

# Of the user's UV_ variables, only those about transport and storage are kept: the rest would change what gets locked.
_KEPT = re.compile(r"UV_(CACHE_DIR|NO_CACHE|LINK_MODE|CONCURRENT_|HTTP_|NATIVE_TLS|SYSTEM_CERTS|KEYRING|CREDENT)")
_NOT_INSTALLED = re.compile(r"Failed to install: \S+\s+\(([\w.-]+)==")
_MISMATCH = re.compile(r"Hash mismatch for `(([\w.-]+)[^`]*)`")
_NETWORK = re.compile(
    r"error sending request|dns error|Request failed after|HTTP status \w+ error|network timeout|invalid peer cert"
    r"|could not be queried due to a lack of valid authentication|error decoding response body|end of file before"
    r"|An index \(\S+\) returned a 403"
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
        command, variables, folder = self._invocation(arguments, env, config)
        done = self._watched(command, variables, folder)
        forgotten = set()
        # A bad download, or a damaged copy of a good one, must not stay in the cache for good.
        while not done.ok and not self.settings.offline:
            raise_if_disk_full(done.stderr)
            mismatch = _MISMATCH.search(done.stderr)
            name = mismatch[2] if mismatch else next(iter(_NOT_INSTALLED.findall(done.stderr)), None)
            if name is None or name in forgotten:
                break
            forgotten.add(name)
            if mismatch:
                command.append(f"--refresh-package={name}")
            else:
                self.forget([name])
            done = self._watched(command, variables, folder)
        if not done.ok:
            self._raise_if_external(done.stderr)
        return done

    def start_download(self, *install: str | Path) -> subprocess.Popen[bytes]:
        """uv has no command that only downloads, so this `pip sync` is ended as it turns to installing.

        It runs in the background, unheard. The caller may kill it sooner.
        """
        command, variables, folder = self._invocation(install, None, {})
        nowhere = subprocess.DEVNULL
        job = subprocess.Popen(
            command, env=variables, cwd=folder, stdin=nowhere, stdout=nowhere, stderr=subprocess.PIPE
        )

        def end_when_cached() -> None:
            with job:
                if any(line.startswith(b"Prepared ") for line in job.stderr or ()):
                    job.kill()

        threading.Thread(target=end_when_cached, daemon=True).start()
        return job

    def would_download(self, *install: str | Path) -> bool:
        """Whether the cache lacks something that this `pip sync` needs."""
        command, variables, folder = self._invocation((*install, "--dry-run", "--offline"), None, {})
        done = process.run(command, env=variables, cwd=folder)
        return not done.ok or "Would download" in done.stderr

    def _invocation(
        self, arguments: Sequence[str | Path], env: Mapping[str, str] | None, config: Mapping[str, object]
    ) -> tuple[list[str | Path], dict[str, str], Path]:
        import uv

        command: list[str | Path] = [uv.find_uv_bin(), "--color=never", "--no-python-downloads", *arguments]
        if arguments[0] in ("pip", "build"):
            command += ["--no-index"] * self.settings.no_index
            command += [f"--find-links={place}" for place in self.settings.find_links if _exists(place)]
        folder, variables = self._configured_folder(config), {**self.variables(), **(env or {})}
        variables["UV_CONFIG_FILE"] = str(folder / "uv.toml")  # Alone: the user's file would change what gets locked.
        return command, variables, folder

    def _watched(self, command: list[str | Path], variables: dict[str, str], folder: Path) -> process.Completed:
        """uv would wait minutes for an index that is not there. So when it takes a while, we ask the index too."""
        run = functools.partial(process.run, command, cwd=folder, on_line=progress.detail)
        if self.settings.offline or not {"pip", "build"} & set(command):
            return run(env=variables)
        ended, outages = threading.Event(), list[CompatkitError]()

        def watch(pid: int) -> None:
            if not ended.wait(_UNWATCHED_SECONDS) and (outage := Index(self.settings).outage()) and not ended.is_set():
                outages.append(outage)
                process.stop_tree(pid)

        try:
            done = run(
                env=variables, on_start=lambda pid: threading.Thread(target=watch, args=[pid], daemon=True).start()
            )
        finally:
            ended.set()
        if done.ok or not outages:
            return done
        # Installing exact pins may need only the cache. Solving must not go by old listings unasked.
        if "sync" in command and (done := run(env=variables | {"UV_OFFLINE": "1"})).ok:
            return done
        raise outages[0]

    def forget(self, names: Sequence[str]) -> None:
        """Take packages out of the cache. A refresh would keep a copy that the index says has not changed."""
        progress.report(f"uv's cache has a damaged copy of {', '.join(names)}; fetching it again")
        self.check("cache", "clean", "--", *names, doing="repair uv's cache")

    def cache(self) -> Path:
        return Path(self.check("cache", "dir", doing="find uv's cache").stdout.strip())

    def why_cache_stays(self) -> str | None:
        is_linked = self.variables().get("UV_LINK_MODE") == "symlink"
        return "with the link mode `symlink`, environments are made of links into it." if is_linked else None

    def empty_cache(self) -> tuple[int, str | None]:
        """The number of bytes freed, and why the cache was left if it was."""
        from compatkit.core.pruning import own_bytes

        if obstacle := self.why_cache_stays():
            return 0, obstacle
        folder = self.cache()
        progress.report(f"Emptying {folder}")
        before = own_bytes([folder])
        done = self.run("cache", "clean", env={"UV_LOCK_TIMEOUT": "5"})
        return before - own_bytes([folder]), None if done.ok else failure_text(done.stderr)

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
            **settings.proxy_variables,
            "UV_INSECURE_HOST": " ".join(settings.trusted_hosts),
            "UV_HTTP_TIMEOUT": str(max(1, round(settings.timeout))),
            "UV_OFFLINE": "1" if settings.offline else None,
            "UV_INDEX_STRATEGY": settings.uv_strategy,
            # Another sync may be compiling the same package, for longer than uv would wait.
            "UV_LOCK_TIMEOUT": os.environ.get("UV_LOCK_TIMEOUT") or "3600",
            # uv runs in another folder.
            "UV_CACHE_DIR": os.environ.get("UV_CACHE_DIR") and os.path.abspath(os.environ["UV_CACHE_DIR"]),
            **TRUE_VERSION,  # uv takes the version of macOS from the Python that it installs for.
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
                # An index in a storage bucket answers 403 for a project that it lacks.
                **({"ignore-error-codes": [403]} if url in self.settings.extra_index_urls else {}),
            }
            for number, url in enumerate(self.settings.urls)
        ]
        text = "".join(
            f"{key} = {inline_toml(value)}\n" for key, value in {"index": indexes, **config}.items() if value
        )
        path = cache_folder("work") / f"uv-{text_sha256(text)[:12]}" / "uv.toml"
        if not path.exists() or path.read_bytes() != text.encode():
            write_text(path, text)
        return path.parent

    def _raise_if_external(self, stderr: str) -> None:
        text = " ".join(failure_text(stderr, lines=10_000).split())
        raise_if_disk_full(text)
        if mismatch := _MISMATCH.search(text):
            raise hash_mismatch(mismatch[1])
        if self.settings.offline and re.search(r"[Nn]etwork (connectivity is|was) disabled", text):
            raise CompatkitError(
                "offline", "A package is not in the cache, and compatkit is offline.", "Run it once without --offline."
            )
        if cache := re.search(r"Failed to initialize cache at `([^`]+)`.*: ([^:]+?)(?: \(os error|$)", text):
            raise unwritable_cache(cache[1], cache[2])
        if denied := re.search(r"`([^`]+)`: (Permission denied|Read-only file system|Access is denied)", text):
            hint = "Use a folder that you can write to; UV_CACHE_DIR moves uv's cache."
            raise CompatkitError("permission-denied", f"{denied[2]} at {denied[1]}.", hint)
        if _NETWORK.search(text):
            raise unreachable(re.split(r"(?i)caused by:|cause:|[├╰]─▶", text)[-1].strip()[:300].rstrip(".") + ".")


def failure_text(stderr: str, lines: int = 30) -> str:
    """What uv said from its error on, without the middle of a long build log."""
    start = re.search(r"^(error:|\s*\u00d7)", stderr, re.MULTILINE)
    said = [line for line in stderr[start.start() if start else 0 :].splitlines() if line.strip()]
    return "\n".join(said if len(said) <= lines else [*said[:4], "...", *said[4 - lines :]])


def _exists(place: str) -> bool:
    """pip skips a find-links folder that is not there; uv stops."""
    return "://" in place or os.path.exists(place)
