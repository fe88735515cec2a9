"""`resolve DIR` for a repository that has no request yet: infer one, and write it."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from compatkit.infer import outcome
from compatkit.infer.command import Command, parse_command
from compatkit.infer.inference import infer
from compatkit.infer.outcome import Decision
from compatkit.infer.survey import Brief, Survey
from compatkit.infer.writing import as_manifest, write_project
from compatkit.matrix.catalog import Catalog
from compatkit.matrix.manifest import Manifest, read_manifest
from compatkit.matrix.platforms import Platform
from compatkit.matrix.request import Request
from compatkit.resolve.resolution import Options, Resolution


@dataclass(frozen=True)
class Inferred(Resolution):
    """A resolution whose request was read from a repository."""

    decisions: tuple[Decision, ...]
    departures: tuple[Decision, ...]


def make_brief(
    folder: Path,
    words: Sequence[str],
    wishes: Request,
    siblings: Sequence[Path],
    platform: Platform,
    options: Options,
    *,
    setup: Sequence[str] = (),
    modern: bool = False,
    fresh: bool = False,
) -> Brief:
    """`fresh` and `modern` set the manifest's request aside. Its command, paths and set-up still count."""
    root = folder.resolve()
    manifest = read_manifest(root) if root.is_dir() else Manifest()
    manifest = dataclasses.replace(manifest, setup=tuple(setup) or manifest.setup)
    if fresh or modern:
        manifest = dataclasses.replace(manifest, request=Request())
    elsewhere = (
        path for path in map(Path, (os.path.normpath(root / each) for each in manifest.paths)) if path.is_dir()
    )
    tops = dict.fromkeys(
        [*(path.resolve() for path in siblings), *(p for p in elsewhere if not p.is_relative_to(root))]
    )
    return Brief(root, platform, _command(root, words, manifest), tuple(tops), wishes, manifest, modern, options)


def infer_project(brief: Brief, catalog: Catalog) -> Inferred:
    survey = Survey(brief, catalog)
    solved = infer(survey)
    write_project(survey, solved, as_manifest(survey, solved))
    decisions = outcome.decisions(survey, solved)
    why = {name: tuple(map(str, filter(lambda each: each.subject == name, decisions))) for name in solved.lock.packages}
    summary = dataclasses.replace(
        solved.resolved.summary,
        notes=outcome.doubts(survey, solved) + outcome.notes(survey, solved),
        why=solved.resolved.summary.why | {name: reasons for name, reasons in why.items() if reasons},
    )
    return Inferred(**vars(summary), decisions=decisions, departures=outcome.departures(survey, solved))


def _command(root: Path, words: Sequence[str], manifest: Manifest) -> Command | None:
    if not root.is_dir():
        return None
    if words:
        # A command runs where it was typed, if that is inside the project.
        here = Path.cwd().resolve()
        return parse_command(words, root, str(here.relative_to(root)) if here.is_relative_to(root) else ".")
    spec = manifest.smoke
    return Command((*spec.command, *spec.arguments), spec.folder) if spec.command else None
