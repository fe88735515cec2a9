"""Finding the command that trains, where the user gave none."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator

from compatkit.core.errors import InputError
from compatkit.infer.command import Command, parse_command, starts
from compatkit.infer.draft import Chosen
from compatkit.infer.layout import Layout
from compatkit.infer.prose import logical_lines
from compatkit.infer.reason import Reason, relative
from compatkit.infer.sources import readmes, text_of

_TRAINS = re.compile(r"train|learn", re.I)
_USUAL = re.compile(r"main|run|example|experiment|quick|start|demo|ppo|dqn|sac|ddpg|td3|a[23]c|cartpole", re.I)
_ASIDE = re.compile(
    r"test|eval|plot|visuali|render|play|enjoy|infer|download|convert|install|setup|patch|pretrained|resume|restore"
    r"|load|--help|\s-h\b|benchmark|sweep|gif|video|__init__",
    re.I,
)
_PLACEHOLDER = re.compile(r"<[\w -]+>|\[[\w -]+\]|\{[\w -]+\}|\$\w|\$\{|\.\.\.|path/to|YOUR|xxx", re.I)
# A main guard, or a loop or a call at the top level.
_RUNS = re.compile(r"^(?:if __name__|for |while |[\w.]+\(|\w+ = \w+\.make\()", re.M)
_PROMPT = re.compile(r"^(?:[-*>] |\d+\. )*`*(?:\(\w+\) )?[$>%!]? ?")


def likely_command(layout: Layout, scripts: dict[str, str]) -> Chosen[Command] | None:
    """The README's most training-like command, else a script with a telling name."""
    offers = [*_in_readmes(layout, scripts), *_by_name(layout)]
    return max(offers, key=lambda offer: offer[0], default=(0, None))[1]


def _in_readmes(layout: Layout, scripts: dict[str, str]) -> Iterator[tuple[float, Chosen[Command]]]:
    root = layout.root
    for readme in readmes(layout, [root]):
        folder, heading, cloned = ".", "", ""
        for number, line in logical_lines(text_of(readme)):
            heading = line if re.match(r"#+ ", line) else heading
            for span in re.findall(r"`+([^`]+)`", line) or [_PROMPT.sub("", line.strip())]:
                span = re.sub(r"^\$ |\s+#.*|\s*&\s*$", "", span.strip())
                if "git clone " in span:
                    folder, cloned = ".", span
                elif (entered := re.fullmatch(r"cd +([\w./-]+)", span)) and entered[1].strip("/") in cloned:
                    folder, cloned = ".", ""  # It only enters the repository.
                elif entered:
                    inner = (os.path.normpath(os.path.join(start, entered[1])) for start in (folder, "."))
                    folder = next((each for each in inner if (root / each).is_dir() and ".." not in each), ".")
                elif command := _runnable(span, layout, folder, scripts):
                    score = (
                        3 + _merit(" ".join(command.words)) + _merit(heading) / 2 - 6 * bool(_PLACEHOLDER.search(span))
                    )
                    yield score, Chosen(command, Reason("It is the README's likeliest command.", readme, number))


def _runnable(text: str, layout: Layout, folder: str, scripts: dict[str, str]) -> Command | None:
    """`text` as a command, if it starts something of the project's from a folder that can be told."""
    if not re.match(r"(?:cd \S+ *&& *)?(?:\w+=\S+ +)*[\w./-]+(?: |$)", text) or re.search(r"[|;>] ", text):
        return None
    name = re.search(r"[\w.-]+\.py\b", text)
    homes = [relative(path.parent, layout.root) for path in layout.files if name and path.name == name[0]]
    for start_folder in dict.fromkeys([folder, ".", *homes[:1] * (len(homes) == 1)]):
        try:
            command = parse_command([text], layout.root, start_folder)
        except InputError:
            continue
        start = next(starts(command.words, layout.root / command.folder), None)
        if (
            start is None
            or not re.search(r"\s|^\./", text)
            or command.words[0] not in ("python", "bash", "sh", *scripts)
        ):
            return None
        is_own_module = start.module and layout.find(start.module, [start.folder], is_published=True)
        first = next((word for word in start.words[1:] if not word.startswith("-")), "")
        is_own_script = first == start.script and os.path.isfile(start.folder / first)
        if is_own_module or is_own_script or start.words[0] in scripts:
            return command
    return None


def _by_name(layout: Layout) -> Iterator[tuple[float, Chosen[Command]]]:
    reason = "The README gives no better command, and this file looks like the entry."
    for path in layout.files:
        if path.suffix not in (".py", ".ipynb") or not path.is_relative_to(layout.root) or path.stem == "setup":
            continue
        name = relative(path, layout.root)
        score = _merit(path.stem) - name.count("/") * 0.7 - (path.suffix == ".ipynb")
        if score > -4 and (path.suffix == ".ipynb" or _RUNS.search(text_of(path))):
            command = Command(("python", name) if path.suffix == ".py" else (name,))
            yield score, Chosen(command, Reason(reason, path))


def _merit(text: str) -> float:
    return 3 * bool(_TRAINS.search(text)) + bool(_USUAL.search(text)) - 4 * bool(_ASIDE.search(text))
