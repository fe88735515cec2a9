"""The functions that `compatkit` exports. They give what the matching commands print with --json."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from datetime import date
from pathlib import Path

from compatkit.compare.request import DEFAULT_SEEDS, DEFAULT_STEPS, DEFAULT_TOLERANCE, CompareOptions
from compatkit.compare.result import Comparison
from compatkit.core.errors import CompatkitError as CompatkitError
from compatkit.core.errors import InputError
from compatkit.diagnose.check.checkpoint import CheckpointSummary, summarise
from compatkit.diagnose.finding import Finding
from compatkit.infer.goal import calls_for_inference, make_goal
from compatkit.infer.project import infer_project
from compatkit.matrix.catalog import Catalog
from compatkit.matrix.macs import checked_target, targeting
from compatkit.matrix.manifest import DEFAULT_VARIANT, require_project
from compatkit.matrix.platforms import PLATFORMS, Platform, host_platform
from compatkit.matrix.request import Request, SmokeSpec, parse_requirement
from compatkit.resolve.resolution import Resolution, ResolveOptions
from compatkit.revive.budget import Budget
from compatkit.revive.loop import revive
from compatkit.revive.result import ReviveResult
from compatkit.smoke.learning.request import learn_options
from compatkit.smoke.runner import RunOptions, SmokeResult

Folder = str | os.PathLike[str]


def resolve_project(
    project: Folder = ".",
    *,
    requires: Iterable[str] = (),
    carla: str | None = None,
    python: str | None = None,
    stack: str | None = None,
    as_of: date | None = None,
    platform: Platform | None = None,
    matrices: Iterable[Folder] = (),
    accept_licence: bool = False,
    variant: str = DEFAULT_VARIANT,
    macos: str | None = None,
    rosetta: bool | None = None,
    gpu: Iterable[str] = (),
    infer: bool = False,
) -> Resolution:
    """Add these wishes to the project's manifest, and write it and its lock. With none, or `infer`, read the code."""
    from compatkit.resolve import project as files

    _require_platform(platform)
    request, catalog = _request(stack, python, carla, requires, as_of, gpu), _catalog(matrices)
    folder, platform = Path(project), platform or host_platform()
    options = ResolveOptions(accept_licence=accept_licence)
    with targeting(checked_target(macos, rosetta, platform)):
        if infer or calls_for_inference(folder, request, catalog, fresh=False, variant=variant):
            return infer_project(make_goal(folder, (), request, (), platform, options, variant=variant), catalog)
        return files.resolve_project(folder, request, platform, catalog, options, variant=variant).summary


def revive_project(
    project: Folder = ".",
    *,
    command: Sequence[str] = (),
    modern: bool = False,
    requires: Iterable[str] = (),
    python: str | None = None,
    siblings: Iterable[Folder] = (),
    attempts: int = Budget.attempts,
    timeout: float = Budget.timeout,
    matrices: Iterable[Folder] = (),
    accept_licence: bool = False,
    allow_unprotected: bool = False,
    variant: str = DEFAULT_VARIANT,
    learn: bool = False,
    learn_seconds: float | None = None,
    learn_steps: int | None = None,
    learn_report: Folder | None = None,
    gpu: Iterable[str] = (),
) -> ReviveResult:
    """Get `command`, else the README's, training, and keep what worked. This runs the repository's code, contained."""
    if isinstance(command, str) or attempts < 1 or timeout <= 0:
        message = "`command` is a list of arguments, and `attempts` and `timeout` are above 0."
        raise InputError("usage", message, "Correct the call.")
    request, options = _request(None, python, None, requires, None, gpu), ResolveOptions(accept_licence=accept_licence)
    goal = make_goal(
        Path(project), command, request, _paths(siblings), host_platform(), options, modern=modern, variant=variant
    )
    budget, asked = (
        Budget(attempts=attempts, timeout=timeout),
        learn_options(learn, learn_seconds, learn_steps, learn_report),
    )
    return revive(goal, _catalog(matrices), budget, allow_unprotected=allow_unprotected, learn=asked)


def sync_project(project: Folder = ".", *, matrices: Iterable[Folder] = (), variant: str = DEFAULT_VARIANT) -> Path:
    """Build the project's environment from its lock, and give its interpreter."""
    from compatkit.environment.sync import SyncOptions
    from compatkit.smoke import preparation

    root = require_project(Path(project), variant)
    return preparation.sync_project(root, None, _catalog(matrices), SyncOptions(exact=True), variant)[1].interpreter


def smoke_project(
    project: Folder = ".",
    *,
    command: Sequence[str] = (),
    timeout: float | None = None,
    matrices: Iterable[Folder] = (),
    variant: str = DEFAULT_VARIANT,
    learn: bool = False,
    learn_seconds: float | None = None,
    learn_steps: int | None = None,
    learn_report: Folder | None = None,
) -> SmokeResult:
    """Run `command`, else the project's own command or example, contained."""
    from compatkit.smoke.trial import smoke

    if isinstance(command, str) or (timeout is not None and timeout <= 0):
        raise InputError("usage", "`command` is a list of arguments, and `timeout` is above 0.", "Correct the call.")
    spec = SmokeSpec(command=tuple(command), timeout=timeout)
    options = RunOptions(learn=learn_options(learn, learn_seconds, learn_steps, learn_report))
    return smoke(Path(project), Request(), spec, None, _catalog(matrices), options, variant=variant)


def compare_variants(
    project: Folder,
    first: str,
    second: str,
    *,
    command: Sequence[str] = (),
    seeds: int = DEFAULT_SEEDS,
    steps: int = DEFAULT_STEPS,
    tolerance: float = DEFAULT_TOLERANCE,
    timeout: float | None = None,
    report: Folder | None = None,
    matrices: Iterable[Folder] = (),
) -> Comparison:
    """Replay one variant's actions in both, and train each from several seeds. This runs the code, contained."""
    from compatkit.compare.comparison import compare

    if isinstance(command, str):
        raise InputError("usage", "`command` is a list of arguments.", "Correct the call.")
    asked = CompareOptions(tuple(command), seeds, steps, tolerance, timeout, None if report is None else Path(report))
    return compare(Path(project), (first, second), asked, _catalog(matrices), RunOptions())


def check_path(
    path: Folder, *, deep: bool = False, matrices: Iterable[Folder] = (), variant: str = DEFAULT_VARIANT
) -> list[Finding]:
    """Audit an environment, a dependency file, a project or a checkpoint, without running its code."""
    from compatkit.diagnose.check.audit import audit
    from compatkit.diagnose.check.target import CheckOptions

    return list(audit(_catalog(matrices), Path(path), CheckOptions(deep=deep, variant=variant)).findings)


def describe_checkpoint(
    path: Folder, *, platform: Platform | None = None, matrices: Iterable[Folder] = ()
) -> CheckpointSummary:
    """Which versions wrote a saved model, and which would load it. Nothing in it is unpickled."""
    _require_platform(platform)
    return summarise(_catalog(matrices), Path(path), platform or host_platform())


def explain_log(log: str, *, matrices: Iterable[Folder] = ()) -> list[Finding]:
    """The causes of the failures in the text `log`, the fatal one first. It does not use the network."""
    from compatkit.diagnose import explain

    return explain.explain_log(log, _catalog(matrices))


def _require_platform(platform: Platform | None) -> None:
    if platform not in (None, *PLATFORMS):
        raise InputError("usage", f"{platform!r} is not a platform.", f"Use one of {', '.join(PLATFORMS)}.")


def _request(
    stack: str | None,
    python: str | None,
    carla: str | None,
    requires: Iterable[str],
    as_of: date | None,
    gpu: Iterable[str],
) -> Request:
    try:
        listed = [requires] if isinstance(requires, str) else requires
        cards = (gpu,) if isinstance(gpu, str) else tuple(gpu)
        wanted = tuple(map(parse_requirement, listed))
        return Request(stack, python, carla, wanted, as_of, "cuda" if cards else None, gpu=cards)
    except ValueError as error:
        raise InputError("usage", str(error), "Correct that argument.") from error


def _paths(folders: Iterable[Folder]) -> list[Path]:
    return [Path(folders)] if isinstance(folders, (str, os.PathLike)) else list(map(Path, folders))


def _catalog(matrices: Iterable[Folder]) -> Catalog:
    return Catalog(_paths(matrices))
