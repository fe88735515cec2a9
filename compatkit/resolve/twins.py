"""Builds of one package, such as OpenCV's, write over each other's files. A lock should hold one."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping

from packaging.requirements import Requirement

from compatkit.matrix.request import name_of
from compatkit.resolve.backend import Backend, Problem, Solution


def without_twins(solution: Solution, problem: Problem, stand_ins: Mapping[str, str], backend: Backend) -> Solution:
    """Leave out each second build that only an extra asks for. A lock names no extras, so pip will not miss it."""
    named = set(map(name_of, problem.requirements))
    # The usual build goes first: whoever asked for a stand-in had a reason.
    for name in sorted(solution.versions.keys() - named, key=lambda each: (each in stand_ins, each)):
        others = {other: version for other, version in solution.versions.items() if other != name}
        if any(stand_ins.get(other, other) == stand_ins.get(name, name) for other in others):
            pins = tuple(Requirement(f"{other}=={version}") for other, version in others.items())
            if name not in backend.solve(dataclasses.replace(problem, requirements=pins, as_of=None)).versions:
                via = {other: tuple(each for each in solution.via[other] if each != name) for other in others}
                solution = dataclasses.replace(solution, versions=others, via=via)
    return solution
