"""A proof's shell: the system is broken, the fix is pasted and the probe is run, in a view that is then thrown away."""

from __future__ import annotations

import os
import shlex
import sys
from dataclasses import replace
from pathlib import Path

from compatkit.core.errors import CompatkitError
from compatkit.core.files import write_text
from compatkit.core.folders import cache_folder
from compatkit.index.settings import IndexSettings
from compatkit.matrix.rules import Proof
from compatkit.smoke.contain import Outcome, contain_in_view
from compatkit.smoke.job import Job
from compatkit.toolchain import conda
from compatkit.toolchain.layout import conda_programs

# Each is made in the scratch folder once that part has run, since a failure of either shows nothing about the probe.
_PREPARED, _FIXED = "prepared", "fixed"


def run_in_shell(job: Job, proof: Proof, fix: str, scratch: Path, timeout: float, settings: IndexSettings) -> Outcome:
    """Run the proof's `before`, then `fix`, then the probe that `job` would run, with its environment activated."""
    scripts, probe = Path(job.command[0]).parent, job.command[-1]
    programs = {"compatkit": [sys.executable, "-m", "compatkit"], "sudo": ["env"]}
    variables = {
        "PATH": os.pathsep.join([str(scratch / "bin"), str(scripts), *os.get_exec_path()]),
        "CONDA_PREFIX" if proof.conda else "VIRTUAL_ENV": str(scripts.parent),
        "COMPATKIT_CACHE": str(cache_folder("work").parent),
        # Nobody is there to answer.
        "APT_CONFIG": str(scratch / "apt.conf"),
        "DEBIAN_FRONTEND": "noninteractive",
    }
    write_text(scratch / "apt.conf", 'APT::Get::Assume-Yes "true";\n')
    if proof.conda and proof.online:
        mamba = conda_programs(conda.install("micromamba", ["micromamba"], "micromamba", settings)) / "micromamba"
        programs["conda"] = [str(mamba), "--yes"]
        variables |= {"MAMBA_ROOT_PREFIX": str(cache_folder("mamba"))}
        job = replace(job, writable=(variables["MAMBA_ROOT_PREFIX"],))
    for name, command in programs.items():
        write_text(scratch / "bin" / name, f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n')
        (scratch / "bin" / name).chmod(0o755)
    lines = ["set -e", proof.before, _mark(scratch / _PREPARED), fix, _mark(scratch / _FIXED)]
    write_text(scratch / "session.sh", "\n".join([*filter(None, lines), f"exec python {shlex.quote(probe)}\n"]))
    # On standard input, as if typed: a fix may start another shell, which then reads the rest.
    typed = ("sh", "-c", 'exec bash < "$0"', str(scratch / "session.sh"))
    outcome = contain_in_view(replace(job, command=typed, variables=job.variables | variables), scratch, timeout)
    if not (outcome.report.failure or outcome.timed_out or (scratch / _FIXED).exists()):
        ending = "\n".join(outcome.log.strip().splitlines()[-8:])
        if (scratch / _PREPARED).exists():
            raise CompatkitError("install-failed", f"`{fix.strip()}` failed:\n{ending}", "Correct the rule's fix.")
        raise CompatkitError("setup-failed", f"The proof's `before` failed:\n{ending}", "Correct it.")
    return outcome


def _mark(path: Path) -> str:
    # `set -e` overlooks a failure in the middle of `a && b`.
    return f"[ $? = 0 ] || exit 1; : > {shlex.quote(str(path))}"
