"""A lab's own matrices about tiny packages on a local index."""

import subprocess
import sys
import textwrap

from compatkit.matrix.lock import read_lock
from compatkit.matrix.manifest import lock_path
from compatkit.matrix.platforms import host_platform

PYTHON = "{}.{}".format(*sys.version_info)
COMPATKIT = [sys.executable, "-m", "compatkit"]

STACK = f"""
format = 1
summary = "A tiny trainer"
python = "{PYTHON}"
as-of = 2021-03-01
requires = ["trainer[rl]==1.0", "tensors==1.0"]
platforms = ["{host_platform()}"]
why.trainer = "The trainer of its time."
smoke.example = "hello.py"
"""

RULES = """
format = 1
[[rule]]
id = "trainer-arrays-2"
when = ["trainer<2"]
breaks = "arrays>=2"
why = "arrays 2 removed what the trainer uses."
source = "https://example.org/arrays"

[[rule]]
id = "trainer-web-2"
when = ["trainer<2"]
breaks = "web>=2"
why = "web 2 moved its modules."
shim = "aiohttp-moved-modules"
source = "https://example.org/web"
"""


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(textwrap.dedent(text), encoding="utf-8")
    return path


def publish(index):
    for version, day in (("1.0", "2021-01-01"), ("1.5", "2022-01-01"), ("2.0", "2024-01-01")):
        requires = ["arrays", "web", 'plots; extra == "rl"', 'winapi; sys_platform == "win32"']
        index.add("trainer", version, day=day, requires=requires, extras=["rl"])
    for name in ("arrays", "web", "plots", "tensors", "logger", "winapi"):
        for version, day in (
            ("1.0", "2020-06-01"),
            ("1.1", "2021-06-01"),
            ("2.0", "2021-12-01"),
            ("3.0", "2024-01-01"),
        ):
            index.add(name, version, day=day)


def write_matrices(folder):
    write(folder / "stacks/tiny.toml", STACK)
    write(folder / "rules/tiny.toml", RULES)
    write(folder / "examples/hello.py", "import trainer\n")
    return folder


def project_lock(project, platform=None):
    return read_lock(lock_path(project, platform or host_platform()))


def plots_version(project):
    code = "import plots; print(plots.__version__)"
    return subprocess.check_output([project / ".venv/bin/python", "-c", code], text=True).strip()


def leftovers(project):
    return [path.name for path in project.glob(".venv.*") if path.is_dir()]


def snapshot(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def damage(folder, pattern="**/*", content=b"\xffrubbish"):
    """Overwrite files, or with no content delete them. What they are linked to elsewhere stays whole."""
    files = [path for path in folder.glob(pattern) if path.is_file() and not path.is_symlink()]
    assert files, f"{folder} has no {pattern}"
    for path in files:
        path.unlink()
        if content is not None:
            path.write_bytes(content)
