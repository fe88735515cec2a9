"""Runs the user's git, with their keys and settings, so that it never asks a question or shows a login."""

from __future__ import annotations

import base64
import os
import re
import shutil
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote, urlsplit

from compatkit.core import process
from compatkit.core.errors import CompatkitError, InputError, raise_if_disk_full

_SECONDS = 1800
_SCHEMES = ("https", "http", "ssh", "git", "file")
_SCP_FORM = re.compile(r"(?P<user>\w[\w.-]*@)(?P<host>\w[\w.-]*):(?P<path>[^-:].*)")
_HOST = re.compile(r"(\w[\w.-]*@)?(\w[\w.-]*|\[[\da-fA-F:]+\])(:\d+)?")
# Inside a hook, these would turn every command on the user's own repository.
_OF_A_REPOSITORY = re.compile(r"GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|NAMESPACE|PREFIX|\w*OBJECT_DIRECTOR\w+)")
_NO_QUESTIONS = {
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_ASKPASS": "",
    "SSH_ASKPASS_REQUIRE": "never",
    "GCM_INTERACTIVE": "never",
    "GIT_HTTP_LOW_SPEED_LIMIT": "1",
    "GIT_HTTP_LOW_SPEED_TIME": "60",
    "LC_ALL": "C",
}


@dataclass(frozen=True)
class Remote:
    # Fit to be shown and written.
    url: str
    login: str = field(default="", repr=False)

    @classmethod
    def parse(cls, address: str) -> Remote:
        if _SCP_FORM.fullmatch(address):
            return cls(address)
        try:
            parts = urlsplit(address)
            login, _, host = parts.netloc.rpartition("@")
            if parts.scheme == "ssh" and login:
                login, host = "", f"{login.partition(':')[0]}@{host}"  # The account is no secret, and is needed.
            reachable = parts.scheme == "file" or _HOST.fullmatch(host)
            if parts.scheme in _SCHEMES and reachable and address.isprintable():
                return cls(f"{parts.scheme}://{host}{parts.path}", login)
        except ValueError:
            pass
        raise InputError(
            "bad-address",
            f"{address!r} is not the address of a git repository.",
            f"Write it as git takes it, starting with one of {', '.join(f'{scheme}://' for scheme in _SCHEMES)}.",
        )

    @property
    def routes(self) -> list[Remote]:
        """Hosts have closed git's own protocol, and ssh needs a key even for a public repository."""
        scp = _SCP_FORM.fullmatch(self.url)
        parts = urlsplit(f"ssh://{scp['host']}/{scp['path']}" if scp else self.url)
        if parts.scheme not in ("git", "ssh") or ":" in parts.netloc:
            return [self]
        public = Remote(f"https://{parts.hostname}{parts.path}")
        return [public, self] if parts.scheme == "git" else [self, public]


def git(folder: Path, *arguments: str | Path, remote: Remote | None = None) -> process.Completed:
    """git's answer, good or bad. `remote` lends its login."""
    program = shutil.which("git")
    if program is None:
        raise CompatkitError("git-unreachable", "A git dependency needs git, which is not on PATH.", "Install git.")
    variables = {name: value for name, value in os.environ.items() if not _OF_A_REPOSITORY.fullmatch(name)}
    variables |= _NO_QUESTIONS
    if remote and remote.login:
        # In an address it would show in the process list, and a credential helper would save it.
        user, _, password = map(unquote, remote.login.partition(":"))
        token = base64.b64encode(f"{user}:{password}".encode()).decode()
        number = int(variables.get("GIT_CONFIG_COUNT") or 0)
        variables[f"GIT_CONFIG_KEY_{number}"] = f"http.{remote.url}.extraHeader"
        variables[f"GIT_CONFIG_VALUE_{number}"] = f"Authorization: Basic {token}"
        variables["GIT_CONFIG_COUNT"] = str(number + 1)
    settings = (f"core.hooksPath={os.devnull}", "core.longpaths=true", "gc.auto=0", "safe.bareRepository=all")
    command = [program, *(part for setting in settings for part in ("-c", setting)), *arguments]
    done = process.run(command, env=variables, cwd=folder, timeout=_SECONDS, terminal=False)
    if not done.ok:
        raise_if_disk_full(done.stderr)
    return done
