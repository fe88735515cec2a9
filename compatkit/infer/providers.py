"""Which distribution gives an import. A name that neither the data nor the authors vouch for is never installed."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from datetime import date

from packaging.utils import canonicalize_name

from compatkit.core.errors import CompatkitError
from compatkit.environment.checkouts import fetch_checkout
from compatkit.index.history.names import ApiName
from compatkit.index.history.search import release_has
from compatkit.infer.claims import Claim
from compatkit.infer.reach import Level
from compatkit.infer.survey import Survey
from compatkit.matrix.imports import distributions_for

# How many declared packages are opened to find one import, and how many git dependencies fetched.
_MOST_OPENED = 12
_MOST_FETCHED = 3


def provider(survey: Survey, module: str, *, search: bool) -> str | None:
    """With `search`, declared packages of other names are looked into."""
    top = module.partition(".")[0]
    if known := distributions_for(survey.catalog, module):
        declared = (claim.name for key in map(survey.key_of, known) for claim in survey.claims.about(key))
        return next((survey.knowledge.builds[name] for name in declared if name in survey.knowledge.builds), known[0])
    unmapped = [
        c[0] for key, c in survey.claims.by_key.items() if key not in survey.curated and not any(e.git for e in c)
    ]
    unmapped.sort(key=lambda claim: not _resembles(claim, top))
    for claim in unmapped[:_MOST_OPENED]:
        if claim.name == canonicalize_name(top) and survey.index.releases(claim.name):
            return claim.name
    for claim in unmapped[:_MOST_OPENED]:
        if (search or _resembles(claim, top)) and _holds(survey, claim, top):
            return claim.name
    return None


def unprovided(survey: Survey) -> list[str]:
    """The certain imports that nothing is known to give, each by its first name."""
    imports = {each.top: each.module for each in survey.reach.outside if each.level == Level.CERTAIN}
    return [top for top, module in imports.items() if not provider(survey, module, search=True)]


def fetch_git_dependency(survey: Survey, top: str, day: date | None) -> None:
    """Add the declared git dependency that holds `top` to the survey, if there is one and it can be had."""
    addresses = {claim.git: claim for claims in survey.claims.by_key.values() for claim in claims if claim.git}
    alike = [claim for claim in addresses.values() if _resembles(claim, top)]
    for claim in (
        alike
        or [each for each in addresses.values() if each.key not in survey.curated and each.is_installed_by_default]
    )[:_MOST_FETCHED]:
        try:
            checkout, folder = fetch_checkout(
                claim.name, claim.git or "", not_after=day, offline=survey.brief.options.offline
            )
        except CompatkitError as error:
            survey.out_of_reach.setdefault(top, replace(claim.reason, text=error.message))
            continue
        if folder not in survey.checkouts and any(any(folder.glob(p)) for p in (top, f"{top}.py", f"*/{top}/")):
            survey.checkouts[folder] = checkout
            survey.layout.add(folder)
            survey.read()
            return


def _resembles(claim: Claim, top: str) -> bool:
    first, second = (canonicalize_name(name).replace("-", "") for name in (claim.name, top))
    return first == second or (min(len(first), len(second)) > 3 and (first in second or second in first))


def _holds(survey: Survey, claim: Claim, top: str) -> bool:
    releases = survey.index.releases(claim.name)
    version = max(claim.specifier.filter(releases), default=None) or max(releases, default=None)
    with suppress(CompatkitError):
        return (
            version is not None
            and release_has(survey.index, releases[version], ApiName((top,), is_module=True)) == "present"
        )
    return False
