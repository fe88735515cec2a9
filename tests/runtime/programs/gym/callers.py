"""One environment, called from many small modules. Prints the cases in which a caller got the wrong shape."""

import importlib
import os
import sys
import textwrap

import gym

OLD_STEP = "\ndef later(env):\n    a, b, c, d = env.step(0)\n"
NEW_STEP = "\ndef later(env):\n    a, b, c, d, e = env.step(0)\n"
GYMNASIUM = "\ndef elsewhere():\n    import gymnasium\n"
ARRAY = "ndarray"

# The body of `run(env)`, the rest of its module, and what it must give.
CASES = [
    ("a, b, c, d = env.step(0); return 4", NEW_STEP, 4),
    ("a, b, c, d, e = env.step(0); return 5", OLD_STEP, 5),
    ("a, b, c, d, e = env.step(action=0 if env else max(1, 0)); return 5", "", 5),
    ("a, b, c, d = env.step(*[x for x in (0,)]); return 4", GYMNASIUM, 4),
    ("a, b, c, d, e = env.step(0) if env else None; return 5", "", 5),
    ("step = env.step; a, b, c, d, e = step(0); return 5", "", 5),
    ("a, b, c, d = env.unwrapped.step(0); return 4", "", 4),
    ("result = env.step(0); a, b, c, d, e = result; return len(result)", "", 5),
    ("a, b, c, d, e, *rest = env.step(0); return rest", "", []),
    ("return env.step(0)[4]", "", {}),
    ("return env.step(0)[3]", "", {}),
    ("return env.step(0)[3]", NEW_STEP, False),
    ("return len(env.step(0))", "", 4),
    ("return len(env.step(0))", GYMNASIUM, 5),
    ("return len([env.step(0) for _ in 'x'][0])", NEW_STEP, 5),
    ("return len(env.step(0))", "\ndef later(env):\n    a, b, c, d, e = env.step(env or max(1, 2) and 3)", 5),
    ("return len(env.step(0))", "\nclass E:\n    def step(self, a):\n        return a, 0, False, False, {}", 5),
    ("env.reset(seed=1); return len(env.step(0))", "", 5),
    ("env.seed(1); return len(env.step(0))", GYMNASIUM, 4),
    ("return kind(env.reset())", "", ARRAY),
    ("return kind(env.reset())", NEW_STEP, "tuple"),
    ("return kind(env.reset())", GYMNASIUM, "tuple"),
    ("return kind(env.reset())", GYMNASIUM + OLD_STEP, ARRAY),
    ("return kind(env.reset())", GYMNASIUM + OLD_STEP.replace("env", "vector"), "tuple"),
    ("return kind(env.reset(seed=1))", OLD_STEP, ARRAY),
    ("seen = env.reset(); a, b, c, d = env.step(0); return kind(seen)", NEW_STEP, ARRAY),
    ("seen = env.reset(); seen = seen[0]; return kind(seen)", NEW_STEP, ARRAY),
    ("seen, info = env.reset(); return kind(seen)", OLD_STEP, ARRAY),
    ("seen, _ = env.reset(); return kind(seen)", OLD_STEP, ARRAY),
    ("seen, _ = env.reset(); return kind(seen)", "", ARRAY),
    ("seen, more = env.reset(return_info=True); return more", OLD_STEP, {}),
    ("return kind(env.reset()[0])", "", ARRAY),
    ("return kind(env.reset()[0])", OLD_STEP, "float32"),
    ("x, v, angle, spin = env.reset(); return kind(x)", "", "float32"),
    ("a, b, c, d, e = helper.forward(env); return 5", "", 5),
    ("a, b, c, d = helper.forward(env); return 4", "", 4),
    ("return helper.count(env)", NEW_STEP, 5),
    ("return helper.count(env)", OLD_STEP, 4),
]
HELPER = "def forward(env):\n    return env.step(0)\ndef count(env):\n    return len(env.step(0))\n"


def kind(value):
    return type(value).__name__


def load(name, source, from_file):
    if not from_file:
        namespace = {"__name__": name}
        exec(source, namespace)
        return namespace
    with open(name + ".py", "w") as stream:
        stream.write(source)
    importlib.invalidate_caches()
    return vars(importlib.import_module(name))


sys.path.insert(0, os.getcwd())
shared = gym.make("CartPole-v1")
for from_file in (True, False):
    for number, (body, rest, expected) in enumerate(CASES):
        module = load(f"case{number}", "def run(env):\n" + textwrap.indent(body, "    ") + "\n" + rest, from_file)
        helper = type("helper", (), load(f"helper{number}", HELPER, from_file))
        module.update(kind=kind, helper=helper)
        shared.reset()
        try:
            got = module["run"](shared)
        except Exception as error:
            got = error
        if got != expected or type(got) is not type(expected):
            print("wrong:", body, repr(rest), got)
print(len(CASES), "cases")
