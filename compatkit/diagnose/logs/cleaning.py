"""Undoing what terminals, log collectors, notebooks and web pages do to a program's output."""

from __future__ import annotations

import re
from dataclasses import dataclass

# A pasted colour code often loses its escape character, or has it spelt out.
_COLOUR = re.compile(
    r"(?:\x1b|\\x1b|\\u001b|\\033|\^\[|[\ufffd\u241b\u2190])\[[0-9;?]{0,30}[A-Za-z]"
    r"|\x1b\][^\x07\x1b\n]{0,500}(?:\x07|\x1b\\)"
    r"|\[[0-9]{1,2}(?:;[0-9]{1,3}){0,6}m"
)
_ESCAPED = re.compile(r'\\+(["\'])|\\(t)(?=[\sA-Z])')
_ESCAPED_LINE_END = re.compile(r"(?:\\+r)?\\+n")
_HAS_ESCAPED_LINES = re.compile(r"last\):?(?:\\+r)?\\+n|\\n +File \\*\"|\\n\w{0,40}Error\b")
_LINK = re.compile(r"\[([^\]\n]{1,300})\]\((?:https?|file|vscode[\w-]*):[^)\n]{0,1500}\)")
_HTML = re.compile(r"</?(?:a|br|code|pre|span|b|p|div)(?: [^<>\n]{0,500})?/?>")
_PLAIN_CHARACTERS = str.maketrans("\u2018\u2019\u201c\u201d\xa0\u3000\uff1a", "''\"\"  :", "\ufeff\u200b")
# rich breaks a long path at the edge of its box.
_BOX_EDGE = " \u2502\n\u2502 "
_BOXED_PATH = rf"\u2502 (?:/|\w:\\)(?:\S+{_BOX_EDGE}(?=\S)){{1,4}}"
# Where a traceback that was pasted as one line had its line ends.
_JOINED = re.compile(
    r'(?<=\S)\s+(?=File ?"[^"\n]{1,300}", line \d|Traceback \(most recent call last\):|During handling of the above)'
)
_FRAME_THEN_ERROR = re.compile(
    r'(File ?"[^"\n]{1,300}", line \d+(?:, in \S+)?) +(?=\S)(.*?)((?<![\w.])[\w.]*(?:Error|Exception): .*)?$'
)

_SPEAKER = r"\((?:[^()\s]{1,80}\ )?pid=[^()]{1,80}\)|\((?:raylet|gcs_server|dashboard\w*)[^()]{0,60}\)|\[rank\ ?\d+\]:?"
_PREFIX = re.compile(
    rf"""\s{{0,8}}(?:
      (?P<speaker>{_SPEAKER})
    | \[?\d{{4}}[-/]\d\d[-/]\d\d[T\ ]\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z|[+-]\d\d:?\d\d)?\]?   # a time stamp
    | \[\d\d[-\d\ ]{{0,6}}:\d\d:\d\d(?:[.,]\d+)?\] | \d\d:\d\d:\d\d(?:[.,]\d+)?(?=\s)
    | \#\d+\ \d+\.\d+(?=\s|$)                                                      # docker build
    | [\w.-]{{1,60}}[-_]\d+\ +\|                                                   # docker compose
    | [^\t\n]{{1,80}}\t[^\t\n]{{1,80}}\t(?=\d{{4}}-\d\d-\d\dT)                       # a CI job and its step
    | \#\#\[\w+\] | \[std(?:err|out)\]:?(?=\ +\S)
    | E(?=\ {{2,}}|$)                                                              # pytest
    | >(?!>>) | [\u2502\u2503|\u00d7] | [\u2570\u251c]\u2500[>\u25b6]                # quotes and boxes
    )\ ?""",
    re.VERBOSE,
)
_EMPHASIS = re.compile(r"(\s{0,40})(\*\*|`)([^`]+)\2")
_REPEATS = re.compile(r" ?\[repeated \d+x across cluster\].*")
_PYTEST_ERROR = re.compile(r"(?:^|\s)E {3}", re.MULTILINE)


@dataclass(frozen=True)
class Line:
    text: str
    # Which process wrote it, where the log says.
    speaker: str = ""


def clean_lines(text: str) -> list[Line]:
    text = _COLOUR.sub("", text)
    if _HAS_ESCAPED_LINES.search(text) or '\\"' in text:
        text = "\n".join(map(_unescaped, text.split("\n")))
    text = _HTML.sub("", _LINK.sub(r"\1", text))
    if "&" in text and ("&quot;" in text or "&#" in text or "&lt;" in text):
        import html

        text = html.unescape(text)
    if not text.isascii():
        text = re.sub(_BOXED_PATH, lambda path: path[0].replace(_BOX_EDGE, ""), text.translate(_PLAIN_CHARACTERS))
    from_pytest = bool(_PYTEST_ERROR.search(text))
    lines = []
    for raw in text.split("\n"):
        line = _without_prefixes(raw, from_pytest)
        lines += [Line(part, line.speaker) for part in _unjoined(line.text)]
    return lines


def _unescaped(line: str) -> str:
    """A traceback inside a JSON string or a `repr`."""
    if _HAS_ESCAPED_LINES.search(line):
        # Not the `\n` of `\\numpy` in a Windows path.
        line = _ESCAPED_LINE_END.sub("\n", line.replace("\\\\", "/"))
    return _ESCAPED.sub(lambda match: match[1] or " ", line)


def _without_prefixes(text: str, from_pytest: bool) -> Line:
    speaker, start = "", 0
    while prefix := _PREFIX.match(text, start):
        speaker, start = speaker or prefix["speaker"] or "", prefix.end()
        if from_pytest and prefix[0].strip() == ">" and text.startswith("  ", start):
            return Line("--> 0 " + text[start:].strip(), speaker)  # As a notebook marks the failing statement.
    text = text[start:].rstrip(" \t\u2502\u2503")
    if marked := _EMPHASIS.fullmatch(text):
        text = marked[1] + marked[3]
    return Line(_REPEATS.sub("", text) if "[repeated" in text else text, speaker)


def _unjoined(text: str) -> list[str]:
    if "File" not in text:
        return [text]
    parts: list[str] = []
    for part in _JOINED.split(text):
        joined = _FRAME_THEN_ERROR.match(part.lstrip())
        parts += filter(None, joined.groups()) if joined else [part]
    return parts
