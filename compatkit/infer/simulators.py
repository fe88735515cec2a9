"""Which simulators the code uses and, for those that have releases, which release and shims fit it."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from compatkit.diagnose.check.usage import Usage
from compatkit.diagnose.check.versions import KnownPackage, KnownVersions
from compatkit.diagnose.simulators import simulator_findings
from compatkit.infer.bundled import checkout_of, first_import, own_sources, with_bundled
from compatkit.infer.context import Context
from compatkit.infer.draft import Draft
from compatkit.infer.era import ranked_fits, with_date
from compatkit.infer.versions import by_rules
from compatkit.matrix.catalog import Catalog
from compatkit.matrix.imports import distributions_for
from compatkit.matrix.request import Request, name_of
from compatkit.matrix.rules import load_rules
from compatkit.matrix.simulators import find_simulator, load_simulators
from compatkit.matrix.versions import intersection
from compatkit.project.imports import Likelihood
from compatkit.project.reason import Explained, Reason
from compatkit.project.scan import Scan
from compatkit.project.source.facts import SourceFile
from compatkit.simulators.base import SimulatorOptions
from compatkit.simulators.described import DescribedSimulator
from compatkit.simulators.registry import simulator_needed_by, simulators_for_strings
from compatkit.simulators.releases import MissingFeature, ReleaseChooser, SimulatorUse

_ENVIRONMENT_ID = re.compile(r".+-v\d+")
_SCRIPT = re.compile(r"(?i).*dockerfile.*|.*compose.*\.ya?ml|.*\.(?:sh|bat)")


def with_simulators(context: Context, draft: Draft) -> Draft:
    """Add those that the user asks for and those that the code uses. The manifest's stay, unless asked for anew."""
    wished = requested_simulators(context, context.goal.wishes)
    for name, reason in (dict.fromkeys(wished, Reason("You asked for it.")) | dict(_used(context, draft))).items():
        may_be_refused = context.goal.wishes.official_only and name not in context.choosers
        is_open = name in wished or name not in draft.simulators or context.goal.modern or may_be_refused
        if is_open and (choices := simulator_choices(context, draft.scan, name, reason)):
            draft = with_simulator(context, draft, name, _first_with_a_python(context, draft, name, choices))
    return with_bundled_packages(context, draft)


def with_bundled_packages(context: Context, draft: Draft) -> Draft:
    """Add the simulators' own packages that the code imports. It may be repeated as more code is found to run."""
    for name, release in draft.simulators.items():
        bundled = context.choosers[name].bundled if name in context.choosers else None
        if release.value and bundled and first_import(draft.scan, bundled):
            draft = _with_bundled(context, draft, name, release.value)
    return draft


def _with_bundled(context: Context, draft: Draft, name: str, release: Version) -> Draft:
    chooser = context.choosers[name]
    source = chooser.bundled_source(_use_in(context, draft.scan, name), release, _options(context))
    return with_bundled(context, draft, chooser.bundled, source)


def _first_with_a_python(
    context: Context, draft: Draft, name: str, choices: list[Explained[Version | None]]
) -> Explained[Version | None]:
    """A client exists for few Pythons, and the project's other packages may exist for none of those."""
    if len(choices) == 1 or context.goal.modern:
        return choices[0]
    dated = with_date(context, draft)

    def lacking(simulators: dict[str, Explained[Version | None]]) -> int:
        fit = ranked_fits(context, replace(dated, simulators=simulators))[0].value
        return len(fit.clients) + len(fit.uninstallable)

    anyway = lacking({})
    choice = next((each for each in choices if lacking({name: each}) <= anyway), choices[0])
    if choice is choices[0]:
        return choice
    passed_over = context.choosers[name].simulator(first).title if (first := choices[0].value) else name
    why = f"{choice.reason.text} {passed_over} has no client for a Python that has the other packages."
    return Explained(choice.value, replace(choice.reason, text=why))


def with_described_simulators(context: Context, draft: Draft) -> Draft:
    """Add those without releases that the code uses. It may be repeated as more code is found to run."""
    for name, reason in _used(context, draft):
        if name not in draft.simulators and name not in context.choosers:
            draft = _with_described(context, draft, name, reason)
    return draft


def requested_simulators(context: Context, request: Request) -> dict[str, Version | None]:
    releases = {name: each[-1] for name, chooser in context.choosers.items() if (each := chooser.selected(request))}
    return {**releases, **dict.fromkeys(request.simulators)}


def simulator_choices(context: Context, scan: Scan, name: str, reason: Reason) -> list[Explained[Version | None]]:
    """The releases worth trying, best first. A simulator without releases has one choice, made for `reason`."""
    goal, chooser = context.goal, context.choosers.get(name)
    if chooser is None:
        return [Explained(None, reason)]
    wished = chooser.selected(goal.wishes)
    as_wished = [Explained[Version | None](release, Reason("You asked for it.")) for release in wished[-1:]]
    if len(wished) == 1:
        return as_wished
    use, options = _use_in(context, scan, name), _options(context)
    stated = sorted(scan.authors.about(name), key=lambda each: not any(c.operator == "==" for c in each.specifier))
    source = next((each.reason for each in stated if each.specifier), Reason(""))
    candidates = chooser.candidates(use, goal.platform, options, modern=goal.modern)
    if wished:
        reason = Reason("Of the releases that you allow, it fits the code best.")
        return [Explained(release, reason) for release, _ in candidates if release in wished] or as_wished
    return [Explained(release, replace(source, text=why)) for release, why in candidates]


def with_simulator(context: Context, draft: Draft, name: str, choice: Explained[Version | None]) -> Draft:
    if choice.value is None:
        return _with_described(context, draft, name, choice.reason)
    for shim, why in context.choosers[name].shims(_use_in(context, draft.scan, name), choice.value):
        draft = draft.shimmed(shim, Reason(why)) if context.usable_shim(shim) else draft
    draft, bundled = replace(draft, simulators={**draft.simulators, name: choice}), context.choosers[name].bundled
    usable = context.choosers[name].simulator(choice.value).pythons(context.goal.platform, official_only=False)
    if usable and not any(f"{python}.99" in draft.allowed("python") for python in usable):
        draft = draft.loosened("python", f"{name} {choice.value} has no client for it", "authors")
    is_needed = first_import(draft.scan, bundled) or checkout_of(draft.scan, bundled)
    return _with_bundled(context, draft, name, choice.value) if is_needed else draft


def simulator_use(
    catalog: Catalog, chooser: ReleaseChooser, sources: Sequence[SourceFile], stated: SpecifierSet | None
) -> SimulatorUse:
    usage, name = Usage(catalog, sources), chooser.rule_names[0]
    rules = {r.id: r for r in load_rules(catalog).values() if r.breaks and r.breaks.name in chooser.rule_names}
    # Projects often carry their own copy of a simulator's helpers, and as often sit in a folder of its name.
    local = {part for file in sources for part in file.path.with_suffix("").parts} - set(chooser.rule_names)
    # Each file is judged once for every release, so only what one of these rules could match is kept.
    words = {_last_word(use) for rule in rules.values() for use in rule.uses}
    excerpts = [_excerpt(file, words, chooser.id_prefixes) for file in sources]

    @cache
    def missing_in(release: Version) -> list[MissingFeature]:
        known = KnownVersions("linux-x86_64", {name: KnownPackage(name, release)}, complete=True)
        found: dict[str, MissingFeature] = {}
        for file, guarded in excerpts:
            of_rules = (each for each in usage.findings(file, known, local) if each.rule in rules)
            for finding in (*of_rules, *simulator_findings(catalog, file, known)):
                broken = rules.get(finding.rule)
                shim = broken.shim if broken else chooser.translating_shim(finding.subject, release)
                subject, line = finding.subject.lstrip("."), finding.location.line if finding.location else None
                certain = finding.severity == "error" and line not in guarded
                if subject not in found or certain > found[subject].certain:
                    found[subject] = MissingFeature(f"{file.path}:{line} (`{subject}`)", shim, certain, finding.rule)
        return list(found.values())

    return SimulatorUse(sources, stated, missing_in)


def _with_described(context: Context, draft: Draft, name: str, reason: Reason) -> Draft:
    """The simulator or one that stands in for it, never both. The user's choice comes first, then the draft's."""
    recipes, goal = load_simulators(context.catalog), context.goal
    original = find_simulator(context.catalog, name).stands_in_for or name
    stand_ins = [other for other, recipe in recipes.items() if recipe.stands_in_for == original]
    family = [original, *stand_ins]
    usable = [each for each in stand_ins if all(map(context.usable_shim, recipes[each].shims))]
    official_only = goal.wishes.official_only or goal.manifest.request.official_only
    simulator = DescribedSimulator(original, find_simulator(context.catalog, original))
    is_passed_over = goal.modern or simulator.is_refused(goal.platform, official_only=official_only)
    wished = [each for each in family if each in goal.wishes.simulators]
    if not wished and not draft.simulators.keys().isdisjoint(stand_ins):
        return draft
    others = {other: choice for other, choice in draft.simulators.items() if other not in family}
    for each in wished or ([*usable, original] if is_passed_over else [original, *usable]):
        if each in (amended := _within_limits(context, replace(draft, simulators=others), each, reason)).simulators:
            return amended
    return draft


def _within_limits(context: Context, draft: Draft, name: str, reason: Reason) -> Draft:
    """Versions that it cannot work with give way, unless they are the user's: then it is left to them to set up."""
    recipe, amended = find_simulator(context.catalog, name), draft
    is_wished = name in context.goal.wishes.simulators
    if not (is_wished or recipe.runs_on(context.goal.platform)):
        return draft
    for wanted in (*recipe.requires, *recipe.limits):
        key, why = context.key_of(name_of(wanted)), f"{recipe.title} needs {wanted}"
        if key != "python" and key not in draft.packages:
            continue
        for origin in ("modern", "authors", "code"):
            if not context.has_room(amended, key, wanted.specifier):
                amended = amended.loosened(key, why, origin)
        if not context.has_room(amended, key, wanted.specifier):
            if not is_wished:
                return draft
        elif wanted in recipe.limits:
            amended = amended.constrained(key, wanted.specifier, "code", Reason(f"{why}."))
    amended = replace(amended, simulators={**draft.simulators, name: Explained(None, reason)})
    # Code that the limits have put inside a break may need a shim.
    return by_rules(context, amended) if recipe.limits else amended


def _used(context: Context, draft: Draft) -> Iterator[tuple[str, Reason]]:
    """An import inside a function counts for a simulator with releases, whose client is small and hard to add later."""
    scan = draft.scan
    for name, recipe in load_simulators(context.catalog).items():
        # Without its simulator, such a package fails to build, or in a way that a guarded import does not expect.
        users = (each for module in recipe.used_by for each in distributions_for(context.catalog, module))
        if not recipe.stands_in_for and (user := next(filter(None, map(draft.packages.get, users)), None)):
            yield name, user.reason
        for module, wanted in recipe.used_through.items():
            first = next((each for each in scan.code.imports(Likelihood.LIKELY) if each.includes(module)), None)
            if first and context.has_room(draft, context.key_of(name_of(wanted)), wanted.specifier):
                yield name, Reason(f"The code imports {module}.", first.path, first.line)
    strings = scan.code.chosen_strings()
    if any(map(_ENVIRONMENT_ID.fullmatch, scan.code.arguments)):  # It takes the place of the code's default.
        strings = {text: at for text, at in strings.items() if at[0] is None or not _ENVIRONMENT_ID.fullmatch(text)}
    for name, text in simulators_for_strings(context.catalog, strings).items():
        yield name, Reason(f"`{text}` needs it.", *strings[text])
    for found in reversed(scan.code.imports(Likelihood.DEFERRED)):
        provider = simulator_needed_by(context.catalog, found.module)
        if provider and (found.likelihood <= Likelihood.LIKELY or provider in context.choosers):
            yield provider, Reason(f"The code imports {found.top}.", found.path, found.line)


def _use_in(context: Context, scan: Scan, name: str) -> SimulatorUse:
    chooser, stated = context.choosers[name], intersection(each.specifier for each in scan.authors.about(name))
    sources = own_sources(scan, chooser.bundled)
    folders = [scan.root, *(folder for file in sources for folder in file.path.parents)]
    scripts = (path for path in scan.layout.files if _SCRIPT.fullmatch(path.name) and path.is_relative_to(scan.root))
    return replace(
        simulator_use(context.catalog, chooser, sources, stated or None),
        documents=[*scan.layout.readmes(folders), *scripts],
        day=scan.written.value if scan.written else None,
    )


def _options(context: Context) -> SimulatorOptions:
    goal = context.goal
    official_only = goal.wishes.official_only or goal.manifest.request.official_only
    return SimulatorOptions(goal.options.carla_root, official_only=official_only)


def _excerpt(file: SourceFile, words: set[str], id_prefixes: tuple[str, ...]) -> tuple[SourceFile, set[int]]:
    """The uses that have one of `words`, the ids, and the lines of those that are guarded.

    Guarded ones count too: much of this code catches every error and tries again for ever, and a shim does no harm.
    """
    uses = [use for use in file.uses if not words.isdisjoint(use.name.replace("()", "").split("."))]
    strings = [text for text in file.strings if text.value.startswith(id_prefixes)]
    kept = SourceFile(
        file.path,
        imports=file.imports,
        uses=[use._replace(guarded=False) for use in uses],
        strings=[text._replace(guarded=False) for text in strings],
    )
    return kept, {use.line for use in uses if use.guarded} | {text.line for text in strings if text.guarded}


def _last_word(use: str) -> str:
    return use.replace("()", "").partition("(")[0].partition("[")[0].rpartition(".")[2]
