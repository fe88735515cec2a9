"""One failure, however it was printed and pasted, gives one answer."""

import html
import io
import json
import subprocess
import sys
import textwrap

import pytest
from hypothesis import given
from hypothesis import strategies as st

from compatkit.diagnose.finding import Location
from compatkit.diagnose.logs.events import Log

TRACEBACK = """\
Traceback (most recent call last):
  File "/home/me/project/train.py", line 7, in <module>
    trainer.run()
  File "/env/lib/python3.9/site-packages/trainlib/loop.py", line 31, in run
    state, reward, done, info = env.advance(action)
ValueError: too many values to unpack (expected 4)
"""


def prefixed(prefix):
    return lambda text: textwrap.indent(text, prefix)


PASTES = {
    "as printed": str,
    "old ray": prefixed("\x1b[2m\x1b[36m(pid=4711)\x1b[0m "),
    "new ray": lambda text: (
        prefixed("(RolloutWorker pid=5, ip=10.0.0.1) ")(text)[:-1] + " [repeated 3x across cluster]"
    ),
    "colour codes without their escape": prefixed("\ufffd[36m(pid=1)[0m "),
    "ci time stamps": prefixed("2024-05-01T10:00:00.1234567Z "),
    "ci job and step": prefixed("test (3.9)\tRun tests\t2024-05-01T10:00:00.1234567Z "),
    "docker build": prefixed("#8 12.34 "),
    "docker compose": prefixed("trainer_1  | "),
    "distributed rank": prefixed("[rank0]: "),
    "quoted": prefixed("> "),
    "in bold": lambda text: text.replace("ValueError", "**ValueError").replace("4)", "4)**"),
    "fenced": lambda text: f"It fails:\n```python\n{text}```\nAny ideas?",
    "lost indentation": lambda text: "\n".join(line.strip() for line in text.splitlines()),
    "double spaced": lambda text: text.replace("\n", "\n\n"),
    "one line": lambda text: " ".join(text.split()),
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "after a progress bar": lambda text: " 10%|#  |\r 20%|## |\r" + text,
    "windows": lambda text: text.replace("/env/lib/python3.9", "C:/env/Lib").replace("/", "\\"),
    "curly quotes": lambda text: text.replace('File "', "File \u201c").replace('", line', "\u201d, line"),
    "html": lambda text: html.escape(text),
    "json": lambda text: json.dumps({"stack": text}),
    "repr": lambda text: repr(text),
}


@pytest.mark.parametrize("paste", PASTES.values(), ids=PASTES)
def test_a_paste_keeps_its_frames_and_statement(explain, paste):
    (finding,) = explain(paste(TRACEBACK))
    assert (finding.rule, finding.severity, finding.culprits) == ("simlib-2-wrappers", "error", ("simlib", "trainlib"))
    assert finding.location == Location("/home/me/project/train.py", 7)


NOTEBOOKS = {
    "old": """\
ValueError                                Traceback (most recent call last)
<ipython-input-22-c44611e633a7> in <module>()
----> 1 trainer.run()

1 frames
[/env/lib/python3.7/dist-packages/trainlib/loop.py](https://localhost:8080/#) in run(self)
     30     # raises "the array layout differs" otherwise
---> 31     state, reward, done, info = env.advance(action)
     32     raise KeyError: x

ValueError: too many values to unpack (expected 4)""",
    "new": """\
\x1b[0;31mValueError\x1b[0m                                Traceback (most recent call last)
Cell \x1b[0;32mIn[12], line 1\x1b[0m
----> 1 trainer.run()

File ~/my env/lib/python3.9/site-packages/trainlib/loop.py:31, in Trainer.run(self)
     29 def run(self):
   (...)
     30     check("the array layout differs")
---> 31     state, reward, done, info = env.advance(action)

\x1b[0;31mValueError\x1b[0m: too many values to unpack (expected 4)""",
}


@pytest.mark.parametrize("log", NOTEBOOKS.values(), ids=NOTEBOOKS)
def test_a_notebooks_source_listing_is_not_taken_for_errors(explain, log):
    assert [(each.rule, each.culprits) for each in explain(log)] == [("simlib-2-wrappers", ("simlib", "trainlib"))]


PROGRAM = """
def test_run():
    state, reward, done, info = Env().advance()

class Env:
    def advance(self):
        return 1, 2, 3, 4, 5

if __name__ == "__main__":
    import sys
    if "rich" in sys.argv:
        import rich.traceback
        rich.traceback.install(width=200)
    test_run()
"""
PYTEST = ["-m", "pytest", "-p", "no:cacheprovider", "--color=yes"]


@pytest.mark.parametrize(
    "arguments",
    [["test_it.py"], ["test_it.py", "rich"], [*PYTEST, "--tb=long"], [*PYTEST, "--tb=short"]],
    ids=["python", "rich", "pytest long", "pytest short"],
)
def test_what_real_programs_print(explain, tmp_path, arguments, monkeypatch):
    (tmp_path / "test_it.py").write_text(PROGRAM)
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    run = subprocess.run([sys.executable, *arguments], cwd=tmp_path, capture_output=True, text=True)
    (finding,) = explain(run.stdout + run.stderr)
    assert finding.rule == "simlib-2-wrappers"
    assert (finding.location.path.rpartition("/")[2], finding.location.line) == ("test_it.py", 3)


def test_the_lines_of_two_workers_are_kept_apart():
    other = TRACEBACK.replace("trainlib", "otherlib").replace("ValueError", "KeyError")
    pairs = zip(TRACEBACK.splitlines(), other.splitlines(), strict=True)
    first, second = Log("".join(f"(pid=1) {one}\n(pid=2) {two}\n" for one, two in pairs)).failures
    assert (first.kind, len(first.frames), "trainlib" in first.frames[-1].path) == ("ValueError", 2, True)
    assert (second.kind, len(second.frames), "otherlib" in second.frames[-1].path) == ("KeyError", 2, True)


def test_a_symptom_is_found_across_a_wrapped_line(explain):
    assert explain("ValueError: the array\n   layout differs")[0].culprits == ("arraylib",)


# What a log passes through on its way, in this order: the program, its runner, the machine, the report.
LAYERS = [
    ["as printed", "windows"],
    ["as printed", "old ray", "distributed rank"],
    ["as printed", "docker build", "docker compose", "ci time stamps", "ci job and step"],
    ["as printed", "quoted", "fenced", "double spaced"],
    ["as printed", "crlf"],
]
CHATTER = st.lists(st.sampled_from(["", "episode 12 reward -3.5", "| loss | 0.1 |", "Ünïcode ✓", "td_error: 0.2"]))


@given(st.tuples(*map(st.sampled_from, LAYERS)), CHATTER, CHATTER, st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]))
def test_the_answer_survives_any_stack_of_wrappings(explain, layers, before, after, encoding):
    text = "".join(f"{line}\n" for line in before) + TRACEBACK + "".join(f"{line}\n" for line in after)
    for layer in layers:
        text = PASTES[layer](text)
    finding = explain(io.BytesIO(text.encode(encoding)))[0]
    assert (finding.rule, finding.culprits, finding.location.line) == ("simlib-2-wrappers", ("simlib", "trainlib"), 7)
