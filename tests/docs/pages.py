"""The README and the manual, taken apart."""

import re
import shlex
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[2]
_BLOCK = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)
_PROGRAM = re.compile(r"(?:\S*/)?compatkit")


@dataclass(frozen=True)
class Shown:
    """A line of shell in a block, and the output below it."""

    line: str
    output: tuple[str, ...] = ()


@dataclass(frozen=True)
class Page:
    path: Path

    @property
    def text(self):
        return self.path.read_text("utf-8")

    @property
    def prose(self):
        return _BLOCK.sub("", self.text)

    def blocks(self, *languages):
        return [code for language, code in _BLOCK.findall(self.text) if language in languages]

    def spans(self):
        """What stands in backticks."""
        return [" ".join(span.replace("\\|", "|").split()) for span in re.findall(r"`([^`]+)`", self.prose)]

    def anchors(self):
        headings = re.findall(r"^#+ (.*)", self.prose, re.MULTILINE)
        return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}

    def links(self):
        targets = re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`]*`", "", self.prose))
        return [target for target in targets if "://" not in target]

    def shown(self):
        for language, code in _BLOCK.findall(self.text):
            code = code.replace("\\\n", " ")
            if language == "sh":
                yield from map(Shown, code.splitlines())
            elif language == "console":
                for line, *output in map(str.splitlines, re.split(r"(?m)^\$ ", code)[1:]):
                    yield Shown(line, tuple(output))


PAGES = [Page(path) for path in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))]


def compatkit_calls(line):
    """The arguments of each call of compatkit in a line of shell."""
    if "compatkit" not in line:
        return
    lexer = shlex.shlex(re.sub(r" \d?>&?\s?\S+", "", line), posix=True, punctuation_chars="|&;()")
    lexer.whitespace_split = True
    words = []
    for word in (*lexer, ";"):
        if not re.fullmatch(r"[|&;()]+", word):
            words += [word] if words or not re.match(r"\w+=", word) else []
            continue
        if words and _PROGRAM.fullmatch(words[0]):
            yield words[1:]
        words = []
