"""Git repositories made on the spot."""

import os
import subprocess

from tests.support.installs import write_tree


def git(folder, *arguments, day="2020-01-01"):
    person = {"NAME": "tests", "EMAIL": "tests@example.org", "DATE": f"{day}T12:00:00Z"}
    variables = {f"GIT_{role}_{key}": value for role in ("AUTHOR", "COMMITTER") for key, value in person.items()}
    variables |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    return subprocess.check_output(["git", *arguments], cwd=folder, env=os.environ | variables, text=True).strip()


def commit(folder, files, day="2020-01-01"):
    """Commit `files`, to a new repository if need be, and give the hash."""
    write_tree(folder, files)
    if not (folder / ".git").exists():
        git(folder, "init", "--quiet", "--initial-branch=main")
    git(folder, "add", "--all")
    git(folder, "commit", "--quiet", "--message=change", day=day)
    return git(folder, "rev-parse", "HEAD")
