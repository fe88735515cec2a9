"""Errors that no rule knows and that name nothing missing, judged by their wording alone."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from compatkit.diagnose.finding import Finding, Fix, Reinstall
from compatkit.diagnose.fixes import install_fix, move_fix, offer, quote
from compatkit.diagnose.logs.context import Cause, Certainty, LogContext
from compatkit.diagnose.logs.details import error_details
from compatkit.diagnose.logs.events import Event, without_queries
from compatkit.diagnose.logs.names import either_way
from compatkit.diagnose.logs.stated import VERSION, stated_move
from compatkit.diagnose.wording import listing
from compatkit.matrix.ranges import Move
from compatkit.matrix.request import name_of
from compatkit.matrix.rules import Severity

_SYMBOL = re.compile(r"(?:undefined symbol:|[Ss]ymbol not found(?: in flat namespace)?:?|: symbol) +['(]?([\w@.$]+)")
_LIBRARY = re.compile(
    r"(?<![\w.+-])([\w.+-]{1,100}): cannot open shared object|Library not loaded: '?\S*?([\w.+-]{1,100})'?(?:\s|$)"
    r"|Could not (?:find module|load dynamic library) '[^']*?([\w.+-]{1,100})'"
)
_WINDOWS = re.compile(r"DLL load failed|\[WinError (?:126|127|182|193|1114)\]")
_BINARY = re.compile(r"(?<![^\s('\"])[^\s('\"]{1,400}\.(?:so|pyd|dylib|dll)\b")

_BUILT_FOR = r"(?:-py|\.cpython-)([23])\.?(\d\d?)[a-z]?-"
_WENT = r"(?i)\b(?:removed|deprecated|no longer|renamed|has (?:been )?moved|been replaced|discontinued)\b"
_WENT_IN = rf"(?i)\bremoved (?:in|since|from|as of) (?:the )?(?:[\w.-]{{1,30}} ){{0,2}}{VERSION}"
_DISAGREES = (
    r"(?i)version (?:mismatch|conflict)|versions? of .{1,60} mismatched"
    r"|(?:incompatible|unsupported|older|newer|different|same|wrong) (?:\w+ )?versions?\b"
    r"|please (?:upgrade|downgrade)|binary incompat|was (?:compiled|built) (?:with|against|for|using)|too old"
    r"|version\b.{0,40}(?:is not |in)compatible"
)
_IS_ABSENT = (
    r"(?i)(?:must|please|need to) install [`'\"]?([a-z][\w-]{0,40}\w)[`'\"]?(?: and ([a-z][\w-]{0,40}\w))?"
    r"|([a-z][\w-]{0,40}\w)[`'\"]? (?:is )?not installed"
)
# A sentence in which an error gives its own remedy.
_REMEDY = (
    r"(?:^|(?<=[.!;] ))(?:(?:Please )?[Uu]se \S.{0,160}? instead\b|Please (?:use|set|call) \S.{0,160}?(?=\. |\.?$)"
    r"|To [^.]{1,80}, (?:you must |please )?(?:use|set|call) \S.{0,160}?(?=\. |\.?$))"
)
_OLDER_SYNTAX = r"Missing parentheses in call|multiple exception types must|^(?:print|exec) [^(=]|^except [\w.]+, \w+:"
_NEWER_SYNTAX = (
    r"""(?<![\w'"])f['"]|:=|\) *->|^match .*:$|^[\w.]+: [\w\[\], .]+(?: =|$)|, end=|^def .*\w: \w|annotations"""
)

_MOST_SUSPECTS = 3
# What a changed interface raises in its caller. For other errors, what the statement calls is beside the point.
_OF_CALLS = ("TypeError", "ValueError", "AttributeError", "RuntimeError")


def cause_by_wording(context: LogContext, event: Event) -> Cause:
    return _native_cause(context, event) or _stated_cause(context, event) or _guess(context, event)


def _native_cause(context: LogContext, event: Event) -> Cause | None:
    if symbol := _SYMBOL.search(event.text):
        finding = _undefined_symbol(context, event, symbol[1])
    elif library := _LIBRARY.search(event.text):
        finding = _missing_library(context, event, library[library.lastindex or 0])
    elif _WINDOWS.search(event.text):
        finding = _missing_dll(context, event)
    else:
        return None
    return Cause(event, replace(finding, message=event.quote + finding.message), Certainty.INFERRED)


def _loaded_package(context: LogContext, event: Event) -> list[str]:
    """Whose compiled code was being loaded, if the log shows."""
    binaries = [context.package_at(re.sub(r"\\+", "/", path)) for path in _BINARY.findall(event.text)]
    return context.suspects([*binaries, *context.libraries(event), *context.packages_in_words(event.text)])[:1]


def _undefined_symbol(context: LogContext, event: Event, symbol: str) -> Finding:
    package = _loaded_package(context, event)
    providers = next((clue.packages for clue in context.clues.symbol if clue.pattern.search(symbol)), ("system",))
    others = [name for name in providers if name not in package] or ["system"]
    subject = package[0] if package else "A compiled module"
    words = {"system": "a system library", "python": "Python"}
    against = listing([words.get(name, name) for name in others], last="or")
    fixes = [Fix(f"Use a build of it that was made for the version of {against} that you have.")]
    if "python" in others and (built_for := re.search(_BUILT_FOR, event.text)):
        python = f"{built_for[1]}.{built_for[2]}"
        summary = (
            f"It is built for Python {python}. Run it with that, or put only the build for your Python on the path."
        )
        fixes = [Fix(summary, "python --version")]
    fixes += [offer(f"Install {name} afresh, with no cached build.", Reinstall(name)) for name in package]
    if "system" in others:
        fixes.append(
            Fix("Check whether LD_LIBRARY_PATH or a conda environment puts another copy of the library first.")
        )
    message = f"{subject} was compiled against another version of {against} than the one that is loaded."
    return Finding("undefined-symbol", "error", (*package, *others), message, tuple(fixes))


def _missing_library(context: LogContext, event: Event, library: str) -> Finding:
    package = _loaded_package(context, event)
    providers = next((clue.packages for clue in context.clues.symbol if clue.pattern.search(library)), ())
    message = f"{package[0] if package else 'The program'} needs the shared library {library}, which was not found."
    fixes = [Fix("Find the system package that has it (Debian, Ubuntu).", f"apt-file search {quote(library)}")]
    if is_mac := "Library not loaded" in event.text:
        fixes = [Fix("Install it with Homebrew or from conda-forge, for the processor that this Python is built for.")]
    if providers and providers != ("system",):
        fixes = [Fix(f"It belongs to {listing(providers, last='or')}: use a build made for the version that you have.")]
    fixes.append(Fix(f"If it is installed, add its folder to {'DY' * is_mac}LD_LIBRARY_PATH."))
    culprits = tuple(dict.fromkeys(["system", *package, *providers]))
    return Finding("missing-library", "error", culprits, message, tuple(fixes))


def _missing_dll(context: LogContext, event: Event) -> Finding:
    package = _loaded_package(context, event)
    message = (
        f"Windows cannot load {package[0] if package else 'a compiled module'} or a DLL that it needs. "
        "It may be built for another Python, or the DLL may be missing."
    )
    fixes = [offer(f"Install {name} afresh for this Python.", Reinstall(name)) for name in package]
    fixes.append(Fix("Install the Microsoft Visual C++ Redistributable, and check that Python is 64-bit."))
    return Finding("missing-library", "error", (*package, "system", "python"), message, tuple(fixes))


def _stated_cause(context: LogContext, event: Event) -> Cause | None:
    if event.kind == "SyntaxError":
        return _syntax(context, event)
    if not (event.name or event.frames or len(context.log.failures) == 1):
        return None  # A record among others may be about anything.
    suspects = _packages_around(context, event)
    if move := stated_move(context, event):
        message = f"The error asks for {move.requirement}{' at most' * move.specifier.endswith('.*')}."
        return _stated(event, [move.name, *suspects], message, [move_fix(move, context.installer)])
    if asked := _asked_for(context, event):
        finding = event.finding(
            "module-not-installed",
            "error",
            map(name_of, asked),
            "The error names what is missing.",
            [install_fix(f"Install {listing(map(str, asked))}.", list(map(str, asked)), context.installer)],
        )
        if asked[0].extras:
            # Packages give this advice for any failure to import, and hide the failure itself.
            audit = Fix("If that changes nothing, one of them is there and fails to import.", "compatkit check --deep")
            finding = replace(finding, fixes=(*finding.fixes, audit))
        return Cause(event, finding, Certainty.INFERRED)
    if suspects and re.search(_WENT, event.text):
        message = f"The error says that something is gone, so {suspects[0]} is newer than the code: go down."
        fixes = own_remedy(event) or [Fix("Change the code as the error says.")]
        fixes.append(Fix("Or find the versions of its day.", "compatkit revive"))
        if went_in := re.search(_WENT_IN, event.text):
            fixes.insert(0, move_fix(Move(suspects[0], f"<{went_in['version']}", "down"), context.installer))
        return _stated(event, suspects, message, fixes)
    if suspects and re.search(_DISAGREES, event.text):
        message = f"The error says that versions disagree, and arose in {listing(suspects)}."
        return _stated(event, suspects, message, either_way(context, suspects))
    return None


def _asked_for(context: LogContext, event: Event) -> list[Requirement]:
    """What the error says to install. A log is no reason to trust a name, so it must be a package that is known."""
    is_absent = re.search(
        r"(?i)not (?:\w+ )?(?:installed|found|available)|missing|must install|no module|cannot import|requires",
        event.text,
    )
    named = _named_as_absent(context, event)
    asked = map(Requirement, error_details(event.text).asks_to_install if is_absent or named else ())
    return next(([each] for each in asked if name_of(each) in context.packages), named)


def _named_as_absent(context: LogContext, event: Event) -> list[Requirement]:
    """Where it gives no command. Packages have names such as `progress`, so the error must be about an import."""
    if not re.search("Import|NotFound|NotInstalled|Dependency", event.kind):
        return []
    words = [word for found in re.finditer(_IS_ABSENT, event.text) for word in found.groups() if word]
    names = (name if (name := canonicalize_name(word)) in context.packages else None for word in words)
    return [Requirement(name) for name in dict.fromkeys(names) if name]


def _stated(event: Event, suspects: Sequence[str], message: str, fixes: Sequence[Fix]) -> Cause:
    finding = event.finding("version-stated", "warning", suspects, message, fixes)
    return Cause(event, finding, Certainty.INFERRED, is_vague=True)


def _syntax(context: LogContext, event: Event) -> Cause | None:
    """Released code has no slips of syntax. In the user's own, only the statement can tell."""
    package = context.calling_package(event)
    is_older = any(re.search(_OLDER_SYNTAX, text) for text in (event.message, event.statement))
    looks_newer = any(re.search(_NEWER_SYNTAX, text) for text in (event.message, event.statement))
    python = context.versions.get("python")
    if is_older:
        message = "This is Python 2 code."
        fixes = [Fix(f"Use a release of {package} for Python 3." if package else "Convert it to Python 3.")]
    elif package or looks_newer:
        message = f"{package or 'The code'} uses syntax that {f'Python {python}' if python else 'this Python'} lacks."
        later = [Move("python", f">={python.major}.{python.minor + 1}", "up")] if python and python.major > 2 else []
        fixes = [move_fix(move, context.installer) for move in later] or [
            Fix("Use a newer Python 3; check what `python` stands for.")
        ]
        fixes += [Fix(f"Or downgrade {package} to a release for this Python.")] if package else []
    else:
        return None
    culprits = ("python", package) if package else ("python",)
    severity: Severity = "error" if package or is_older else "info"
    finding = event.finding("python-syntax", severity, culprits, message, fixes)
    return Cause(event, finding, Certainty.INFERRED)


def _guess(context: LogContext, event: Event) -> Cause:
    """Never more than `info`: most such errors are ordinary bugs."""
    suspects = [] if event.kind == "KeyboardInterrupt" else _packages_around(context, event)
    if not suspects and not event.frames and (missing := context.missing(event)) and missing.kind == "keyword":
        message = (
            "This line does not show whose function it is. If it is a package's, the code was written for another "
            "release or for a fork of it."
        )
        fix = Fix("Give the whole traceback, which names the call.")
        finding = event.finding("unknown-error", "info", (), message, [fix])
    elif not suspects:
        message = (
            "Nothing in this error points to a version. It looks like a fault in the code, its data or its set-up."
        )
        if not event.frames and event.kind in _OF_CALLS:
            message = "This line alone points to no package. The whole traceback may: it shows whose code failed."
        fix = Fix(
            "Read the error at its innermost frame. If the code ran before, audit the environment.", "compatkit check"
        )
        finding = event.finding("no-version-cause", "info", (), message, [fix])
    else:
        message = (
            "No rule knows this error, and it need not be a version. If the same code ran elsewhere, "
            f"compare the versions of {listing(suspects)} first."
        )
        fixes = (Fix("Audit the environment.", "compatkit check"), *either_way(context, suspects))
        finding = event.finding("unknown-error", "info", suspects, message, fixes)
    return Cause(event, replace(finding, fixes=(*own_remedy(event), *finding.fixes)), Certainty.GUESSED, is_vague=True)


def own_remedy(event: Event) -> list[Fix]:
    found = re.search(_REMEDY, " ".join([event.message, *event.more])) if event.name else None
    return [Fix(f"Follow the error's own advice: {without_queries(found[0])}.")] if found else []


def _packages_around(context: LogContext, event: Event) -> list[str]:
    """Who raised the error, then whom it speaks of, then who called. The user's own error has no callers to blame."""
    frame = event.caller
    in_frames = context.libraries(event) if frame and context.package_at(frame.path) else []
    raiser = context.package_of(event.name) if "." in event.name else None
    missing = context.missing(event)
    if (
        not in_frames
        and missing
        and missing.kind == "member"
        and re.search(rf"\bself\.{missing.name}\b", event.statement)
    ):
        # An attribute of the user's own class, unless it is a private one that a base class used to have.
        return context.packages_in_words(event.text) if missing.name.startswith("_") else []
    in_words = context.packages_in_words(f"{event.text} {event.statement if event.kind in _OF_CALLS else ''}")
    suspects = context.suspects([*in_frames[:1], raiser if raiser != "python" else None, *in_words, *in_frames])
    return suspects[:_MOST_SUSPECTS]
