"""What a repository's authors say about each package and about Python, once their sources are reconciled."""

from __future__ import annotations

import re
from contextlib import suppress
from dataclasses import dataclass, field, replace

from packaging.markers import UndefinedComparison, UndefinedEnvironmentName
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from compatkit.infer.draft import Chosen
from compatkit.infer.knowledge import load_knowledge
from compatkit.infer.reason import Reason
from compatkit.infer.sources import Rank, Statement
from compatkit.matrix.catalog import Catalog
from compatkit.matrix.imports import known_distributions, stand_ins
from compatkit.matrix.packages import load_facts
from compatkit.matrix.platforms import Platform, marker_environment
from compatkit.project.declared import Declared, PythonHint

_GIT = re.compile(r"git[+@]|https?://\S+\.git\b")


@dataclass(frozen=True)
class Claim:
    # The name that rules use, and the distribution that the authors name.
    key: str
    name: str
    specifier: SpecifierSet
    extras: frozenset[str]
    rank: Rank
    reason: Reason
    # Whether it stands in a list of everything that one machine had.
    dumped: bool = False
    git: str | None = field(default=None, repr=False)

    @property
    def is_installed_by_default(self) -> bool:
        return self.rank <= Rank.INSTALL_LINE


class Claims:
    def __init__(self, catalog: Catalog, platform: Platform) -> None:
        self._platform, self._stand_ins = platform, stand_ins(catalog)
        self._spellings, self._known = load_knowledge(catalog).spellings, known_distributions(catalog)
        self._pythons = list(load_facts(catalog).pythons)
        self.by_key: dict[str, list[Claim]] = {}
        # The Pythons that the authors allow. None of them, where they name only ones that cannot be installed.
        self.pythons: Chosen[list[str]] | None = None
        self.remarks: list[Reason] = []

    def about(self, key: str) -> list[Claim]:
        return self.by_key.get(key, [])

    def known_name(self, word: str) -> str | None:
        return name if (name := self._meant(word)) in self._known else None

    def add(self, statement: Statement) -> None:
        """A source that contradicts a better one describes another environment, so none of its versions count."""
        declared = (entry for entry in statement.entries if isinstance(entry, Declared) and self._applies(entry))
        claims = list(filter(None, (self._claim(entry, statement.rank) for entry in declared)))
        for claim in claims:
            if rival := next((c for c in self.about(claim.key) if c.specifier.is_disjoint(claim.specifier)), None):
                text = f"{claim.name}{claim.specifier} contradicts {rival.specifier}, so this source is passed over."
                self.remarks.append(replace(claim.reason, text=text))
                claims = [replace(c, specifier=SpecifierSet(), rank=max(c.rank, Rank.EXTRA)) for c in claims]
                break
        else:
            # An image or a CI job shows one Python that worked, and takes none away from those that were named.
            is_weak = statement.rank == Rank.AUTOMATION and self.pythons is not None
            hints = [entry for entry in statement.entries if isinstance(entry, PythonHint) and not is_weak]
            for hint in (hint for hint in hints if hint.origin == "requirement"):
                self._narrow_python([hint])
            self._narrow_python([hint for hint in hints if hint.origin != "requirement"])
        for claim in claims:
            self.by_key.setdefault(claim.key, []).append(claim)

    def _narrow_python(self, alternatives: list[PythonHint]) -> None:
        def admits(hint: PythonHint, python: str) -> bool:
            return not hint.specifier.is_disjoint(SpecifierSet(f"=={python}.*,>={python}"))

        earlier = self.pythons.value if self.pythons else self._pythons
        allowed = [python for python in earlier if any(admits(hint, python) for hint in alternatives)]
        if alternatives and allowed != earlier and (allowed or self.pythons is None):
            spelt = " or ".join(dict.fromkeys(str(hint.specifier).strip("=.*") for hint in alternatives))
            first = alternatives[0]
            self.pythons = Chosen(allowed, Reason(f"The authors name Python {spelt}.", first.path, first.line or None))

    def _meant(self, word: str) -> str:
        return self._spellings.get(canonicalize_name(word), canonicalize_name(word))

    def _claim(self, entry: Declared, rank: Rank) -> Claim | None:
        address = entry.url if entry.url and _GIT.match(entry.url) else None
        if (spelt := entry.name or (address and _repository_name(address))) is None:
            return None
        name, requirement = self._meant(spelt), entry.requirement
        specifier = requirement.specifier if requirement else SpecifierSet()
        if entry.pin and name != entry.name and entry.pin.release[:2] <= (0, 0):
            specifier = SpecifierSet()  # The number of a placeholder, as in `sklearn==0.0`.
        elif entry.pin and entry.pin.local:
            specifier = SpecifierSet(f"=={entry.pin.public}")  # A build from another index.
        dumped = entry.kind != "hand-written"
        text = f"The authors {'had' if dumped else 'ask for'} {name}{specifier}."
        extras = frozenset(map(canonicalize_name, requirement.extras if requirement else ()))
        reason = Reason(text, entry.path, entry.line)
        return Claim(self._stand_ins.get(name, name), name, specifier, extras, rank, reason, dumped, address)

    def _applies(self, entry: Declared) -> bool:
        """Python is chosen later, from these very claims, so markers are read for one that the authors allow."""
        if entry.requirement is None or entry.requirement.marker is None:
            return True
        pythons = (self.pythons and self.pythons.value) or self._pythons
        python = pythons[min(2, len(pythons) - 1)]
        versions = {"python_version": python, "python_full_version": f"{python}.99", "extra": entry.group or ""}
        with suppress(UndefinedComparison, UndefinedEnvironmentName):
            return entry.requirement.marker.evaluate(marker_environment(self._platform) | versions)
        return True


def _repository_name(address: str) -> str:
    path = re.sub(r"^(?:[\w+]+://[^/]*|[^/:]*:)", "", address.partition("#")[0])
    return path.partition("@")[0].rstrip("/").rpartition("/")[2].removesuffix(".git") or "unnamed"
