"""Saying why a request has no solution, and what to ask for instead."""

from __future__ import annotations

import re
import shlex

from compatkit.core.errors import CompatkitError
from compatkit.matrix.platforms import host_platform
from compatkit.matrix.request import KEY_PACKAGES, combined
from compatkit.matrix.rules import holds
from compatkit.resolve.plan import Plan
from compatkit.resolve.solver import Solver

_LONGEST_ACCOUNT = 900


def no_solution(plan: Plan, account: str, nearest: Solver | None) -> CompatkitError:
    wanted = [*map(str, plan.asked.values()), *([f"CARLA {plan.carla.version}"] if plan.carla else [])]
    wanted += [f"Python {plan.request.python}"] * bool(plan.request.python)
    dated = f" as of {plan.request.as_of}" if plan.request.as_of else ""
    return CompatkitError(
        "no-solution",
        f"No set of versions fits {', '.join(wanted) or 'the stack'} on {plan.platform}{dated}.\n{_plain(account)}",
        advice(plan, nearest)
        if nearest
        else "Changing any one version does not help. Ask for fewer packages, or start from `compatkit matrix list`.",
    )


def advice(plan: Plan, nearest: Solver) -> str:
    return f"The nearest request that works: {_command(plan, nearest)}"


def _plain(account: str) -> str:
    """A solver's proof ends with its conclusion; a failed build is best left as it is."""
    if "No solution found" not in account:
        return account
    proof = " ".join(re.split(r"\n\s*hint:", account)[0].split())
    proof = proof[proof.find("Because") :] if "Because" in proof else proof
    return proof if len(proof) <= _LONGEST_ACCOUNT else f"... {proof[-_LONGEST_ACCOUNT:].partition(' ')[2]}"


def _command(plan: Plan, nearest: Solver) -> str:
    request, packages = nearest.plan.request, nearest.solution.versions
    words = ["compatkit", "resolve", "--fresh"]
    for option, value in (("stack", request.stack), ("carla", request.carla), ("as-of", request.as_of)):
        words += [f"--{option}", str(value)] * bool(value)
    words += ["--python", nearest.problem.python] * bool(plan.request.python)
    words += ["--platform", plan.platform] * (plan.platform != host_platform())
    words += ["--accelerator", str(request.accelerator)] * bool(request.accelerator)
    words += [word for shim in request.shims for word in ("--shim", shim)]
    flags = {"--no-shims": request.no_shims, "--force": request.force, "--official-only": request.official_only}
    words += [flag for flag, given in flags.items() if given]
    typed = combined(request.requires)
    for name, requirement in plan.asked.items():
        own = typed.get(name)
        if name in KEY_PACKAGES and not (own and own.extras):
            words += [f"--{name}", str(packages[name])]
        else:
            extras = f"[{','.join(sorted(requirement.extras))}]" * bool(requirement.extras)
            moved = f"{name}{extras}=={packages[name]}"
            words += ["--with", str(requirement) if holds(requirement, packages) else moved]
    return shlex.join(words)
