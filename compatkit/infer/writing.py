"""A solved draft as a manifest and a lock, with the reasons written beside what they explain."""

from __future__ import annotations

from dataclasses import replace

from compatkit.core.files import write_files
from compatkit.infer.outcome import decisions
from compatkit.infer.reason import relative
from compatkit.infer.simulators import needed_services
from compatkit.infer.solving import Solved, as_request
from compatkit.infer.survey import Survey
from compatkit.matrix.lock import Lock, render_lock
from compatkit.matrix.manifest import MANIFEST_NAME, Manifest, lock_path, render_manifest
from compatkit.matrix.request import SmokeSpec, name_of, parse_requirement


def as_manifest(survey: Survey, solved: Solved) -> Manifest:
    earlier, draft = survey.brief.manifest, solved.draft
    checkouts = {checkout.name: checkout for checkout in (*earlier.checkout, *survey.checkouts.values())}
    return replace(
        earlier,
        paths=tuple(relative(path, survey.root) for path in draft.paths),
        scripts={
            name: target
            for name, target in survey.scripts.items()
            if name in earlier.scripts or _is_importable(survey, solved, target)
        },
        checkout=tuple(checkouts.values()),
        request=as_request(survey, draft),
        smoke=_smoke_spec(survey, solved),
    )


def write_project(survey: Survey, solved: Solved, manifest: Manifest) -> None:
    """Both files, or neither."""
    reasons: dict[str, list[str]] = {}
    for each in decisions(survey, solved):
        reasons.setdefault(each.subject, []).append(str(each))
    for name, pin in solved.draft.prefers.items():
        if solved.lock.packages.get(name) == pin.value:
            reasons.setdefault(name, []).append(pin.reason.shown(survey.root))
    pins = (
        replace(pin, why=(*reasons.get(pin.name, ()), *(why for why in pin.why if not why.startswith("Asked for:"))))
        for pin in solved.lock.pins
    )
    write_files(
        {
            lock_path(survey.root, survey.brief.platform): render_lock(Lock(solved.lock.header, tuple(pins))),
            survey.root / MANIFEST_NAME: _annotated(survey, manifest, reasons),
        }
    )


def _is_importable(survey: Survey, solved: Solved, target: str) -> bool:
    parts = target.partition(":")[0].split(".")
    return any(survey.layout.files_of(path, parts) for path in solved.draft.paths)


def _smoke_spec(survey: Survey, solved: Solved) -> SmokeSpec:
    spec = survey.brief.manifest.smoke
    if survey.command is None:
        return spec
    command = survey.command.value
    found = needed_services(survey, solved.draft)
    return replace(
        spec,
        command=command.words,
        example=None,
        arguments=(),
        folder=command.folder,
        env=found.env | spec.env | command.env,
        service=spec.service or tuple(service for service, _ in found.services),
    )


def _annotated(survey: Survey, manifest: Manifest, reasons: dict[str, list[str]]) -> str:
    """A manifest that someone has written keeps their comments, and gets none."""
    import tomlkit

    text = render_manifest(survey.root, manifest)
    if (survey.root / MANIFEST_NAME).exists():
        return text
    document = tomlkit.parse(text)
    request = document.setdefault("request", {})
    for key in {"python", "as-of", "carla"} & set(request) & set(reasons):
        request[key].comment(_printable(reasons[key][0]))
    for key in {"requires", "prefers", "shims"} & set(request):
        lines = tomlkit.array()
        for entry in map(str, request[key]):
            why = reasons.get(name_of(parse_requirement(entry)), []) if key == "requires" else []
            lines.add_line(entry, indent="    ", comment=_printable(why[-1]) if why else None)
        lines.add_line(indent="")
        request[key] = lines
    return tomlkit.dumps(document)


def _printable(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)
