"""The Python API, the commands, their JSON, and the names that users' files refer to: additions only."""

import dataclasses
import inspect
import shutil
import typing

import click

import compatkit
from compatkit.matrix.changes import load_changes
from compatkit.matrix.packages import load_repairs
from compatkit.matrix.rules import load_rules
from compatkit.matrix.shims import load_shims
from compatkit.matrix.stacks import load_stacks
from tests.checkpoints.samples import DATA
from tests.compatibility.promises import hold_to
from tests.support.commands import all_commands
from tests.support.lab import write

# JSON objects whose keys are data, such as package names.
FREE_KEYS = {"packages", "why", "versions", "shims_fired", "set_aside", "tasks", "shims", "edited"}
LEARN = """
import trainer
from compatkit_runtime.probe import counters
counters.add(counters.STEPS)
counters.add(counters.UPDATES)
"""
EPISODES = f"""{LEARN}
def step(action):
    return 0, float(action), True
for action in range(30):
    step(action)
"""
WALK = """
import random, sys
class Walk:
    def reset(self):
        return 0
    def step(self, action):
        return int("paper" in sys.prefix), random.random(), action > 0.5, {}
walk = Walk()
for _ in range(40):
    walk.reset()
    while not walk.step(random.random())[2]:
        pass
"""
LOG = """Traceback (most recent call last):
  File "train.py", line 1, in <module>
ModuleNotFoundError: No module named 'gym'
"""
# At least one for each command that takes --json, in an order that works, and with input that fills their lists.
JSON_RUNS = [
    "resolve --stack tiny",
    "sync",
    "smoke",
    "smoke --learn -- python episodes.py",
    "resolve old-repository -- python train.py",
    "revive old-repository -- python train.py",
    "revive old-repository --learn -- python episodes.py",
    "export requirements",
    "export statement",
    "add logger",
    "kernel --prefix jupyter",
    "remove logger ipykernel",
    "status",
    "list",
    "runs",
    "task list",
    "pack --no-python",
    "variants copy default paper",
    "variants list",
    "compare default paper --seeds 3 --steps 60 -- python walk.py",
    "variants remove paper",
    "shims enable python-imp",
    "shims list",
    "shims disable python-imp",
    "check old.py --numpy 2",
    "check model.zip",
    "explain error.log --offline",
    "history arrays.__version__",
    "carla info --carla-root carla",
    "matrix names arrays",
    "matrix lock tiny",
    "matrix verify tiny",
    "matrix list tiny",
    "matrix show tiny",
    "matrix ci tiny",
    "matrix sweep --stack tiny --axis web=1.0",
    "matrix report",
    "cache dir",
    "cache size",
    "cache prune --dry-run",
    "cache prune",
]


def function_facts(name, function):
    parameters = inspect.signature(function).parameters.values()
    yield f"{name}() needs only {[each.name for each in parameters if each.default is each.empty]}"
    for position, each in enumerate(parameters):
        place = f", also at position {position}" if each.kind is not each.KEYWORD_ONLY else ""
        default = "" if each.default is each.empty else f"={each.default!r}"
        yield f"{name}() takes {each.name}{default}{place}"
    result = typing.get_type_hints(function)["return"]
    yield f"{name}() gives {' of '.join(kind.__name__ for kind in (result, *typing.get_args(result)))}"
    for kind in (result, *typing.get_args(result)):
        yield from field_facts(kind.__name__, kind)


def field_facts(path, hint):
    if dataclasses.is_dataclass(hint):
        internal = {field.name for field in dataclasses.fields(hint) if field.metadata.get("internal")}
        for name, inner in typing.get_type_hints(hint).items():
            if name not in internal:
                yield f"{path}.{name}"
                yield from field_facts(f"{path}.{name}", inner)
    elif typing.get_origin(hint) is typing.Literal:
        yield from (f"{path} may be {word}" for word in typing.get_args(hint))
    else:
        for inner in typing.get_args(hint):
            yield from field_facts(path, inner)


def test_the_python_api():
    facts = {f"CompatkitError.{name}" for name in vars(compatkit.CompatkitError("code", "message", "hint"))}
    for name in compatkit.__all__:
        public = getattr(compatkit, name)
        facts |= {name, *(function_facts if inspect.isfunction(public) else field_facts)(name, public)}
    hold_to("python-api", facts)


def command_facts(words, command):
    required = [each.opts[0] if each.opts[0][0] == "-" else "an argument" for each in command.params if each.required]
    yield f"{words} needs only {required}"
    if not required and any(each.nargs < 0 for each in command.params):
        yield f"{words} needs only ['an argument']"  # What needs nothing needs no more than that.
    for position, argument in enumerate(each for each in command.params if isinstance(each, click.Argument)):
        yield f"{words} takes {'any number of arguments' if argument.nargs < 0 else 'an argument'} at {position}"
    for each in command.params:
        is_option = isinstance(each, click.Option)
        for flag in (*each.opts, *each.secondary_opts) if is_option else ():
            yield f"{words} {flag}" + ("" if each.is_flag else " VALUE" + "..." * each.multiple)
        named = each.opts[0] if is_option else "argument"
        yield from (f"{words} {named} may be {choice}" for choice in getattr(each.type, "choices", ()))
        if each.envvar:
            yield f"{words} {named} may come from {each.envvar}"


def test_commands_and_their_options():
    hold_to("commands", (fact for pair in all_commands() for fact in command_facts(*pair)))


def key_paths(value, path):
    if isinstance(value, list):
        for item in value:
            yield from key_paths(item, f"{path}[]")
    elif isinstance(value, dict):
        for key, held in value.items():
            yield f"{path}.{key}"
            yield from () if key in FREE_KEYS and isinstance(held, dict) else key_paths(held, f"{path}.{key}")


def test_json_keys(lab, local_index, project, cli):
    local_index.add("ipykernel", "1.0")
    write(lab / "examples/hello.py", LEARN)
    write(project / "old-repository/requirements.txt", "trainer==1.0\n")
    write(project / "old-repository/train.py", LEARN)
    for folder in (project, project / "old-repository"):
        write(folder / "episodes.py", EPISODES)
    write(lab / "names.toml", 'format = 1\npackages.arrays.modules = "arrays"\n')
    write(project / "walk.py", WALK)
    write(project / "old.py", "import numpy\nnumpy.float(1)\n")
    write(project / "error.log", LOG)
    shutil.copy(DATA / "sb3-1.8.zip", project / "model.zip")
    for name in ("CarlaUE4.sh", "PythonAPI/carla/dist/carla-0.9.11-py3.7-linux-x86_64.egg"):
        write(project / "carla" / name, "")
    with_json = {words for words, command in all_commands() if any("--json" in each.opts for each in command.params)}
    facts = set(key_paths(cli("sync", "--json").json, "any failure: "))
    tried = set()
    for line in JSON_RUNS:
        words = max((words for words in with_json if f"compatkit {line}".startswith(words)), key=len)
        tried.add(words)
        options, dashes, command = line.partition(" -- ")
        printed = cli(*options.split(), "--json", *f"{dashes}{command}".split()).json
        assert "error" not in printed, line
        facts |= set(key_paths(printed, f"{words}: "))
    assert tried == with_json, "Add the missing commands to JSON_RUNS."
    hold_to("json", facts)


def test_names_that_users_files_refer_to(catalog):
    """A new one need not be recorded at once, so that adding knowledge takes no more than its own file."""
    loaders = {"rule": load_rules, "shim": load_shims, "stack": load_stacks, "repair": load_repairs}
    loaders["change"] = load_changes
    hold_to("names", (f"{kind} {name}" for kind, load in loaders.items() for name in load(catalog)), must_record=False)
