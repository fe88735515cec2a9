"""A change to try."""

from __future__ import annotations

from dataclasses import dataclass, replace

from packaging.requirements import Requirement

from compatkit.infer.draft import Draft, Limit, Need
from compatkit.infer.needs import with_need
from compatkit.infer.pythons import with_python
from compatkit.infer.reason import Reason
from compatkit.infer.survey import Survey
from compatkit.matrix.request import name_of


@dataclass(frozen=True)
class Remedy:
    change: str
    draft: Draft
    # It is pointless unless one of these gets a version that has not failed in this way yet.
    moves: tuple[str, ...] = ()


def with_bound(survey: Survey, draft: Draft, wanted: Requirement, reason: Reason) -> Draft | None:
    """Hold a package, or Python, to a range. Any limit in the way goes, unless the user set it."""
    key = survey.key_of(name_of(wanted))
    if key != "python":
        draft = with_need(survey, draft, Need(name_of(wanted), reason, frozenset(wanted.extras)))
    for origin in ("modern", "authors", "code"):
        if not survey.has_room(draft, key, wanted.specifier):
            draft = draft.loosened(key, reason.text, origin)
    if not survey.has_room(draft, key, wanted.specifier):
        return None
    prefers = {name: pin for name, pin in draft.prefers.items() if survey.key_of(name) != key}
    draft = replace(draft, prefers=prefers, given_up={key: reason.text, **draft.given_up})
    draft = draft.limited(key, Limit(wanted.specifier, "run", reason))
    return with_python(survey, draft) if key == "python" else draft
