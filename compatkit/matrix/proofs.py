"""The record of which rules' boundaries and fixes were shown by running their probes."""

from __future__ import annotations

import json
from dataclasses import dataclass, field, replace
from datetime import date
from functools import lru_cache
from typing import Literal

from compatkit.core.files import text_sha256
from compatkit.core.folders import cache_folder, without_folders
from compatkit.core.locks import exclusive
from compatkit.matrix import schema
from compatkit.matrix.catalog import Catalog, Source
from compatkit.matrix.platforms import Platform
from compatkit.matrix.rules import Rule, load_rules

RECORDS = "rule-proofs.json"

# What a proof falls short in. stand-in: the server was not CARLA's. boundary: a release next to it cannot be had.
ProofLimit = Literal["stand-in", "boundary"]


@dataclass(frozen=True)
class ProofRecord:
    digest: str
    platform: Platform
    date: date
    # The line of the probe's output, on the bad release, in which the rule was recognised.
    error: str
    # The first fix, if it made the probe pass there: its command, or a digest of the change to the code.
    fix: str = ""
    limits: tuple[ProofLimit, ...] = ()


@dataclass(frozen=True)
class _RecordFile:
    proofs: dict[str, ProofRecord] = field(default_factory=dict)


def proof_digest(rule: Rule) -> str:
    """Changes with whatever a proof vouches for, and not with the rule's wording."""
    proven = [schema.encode(rule.conditions), rule.probe, schema.encode(rule.proof), *filter(None, [rule.probe_saves])]
    return text_sha256(json.dumps(proven, sort_keys=True, default=str))


def is_proven(catalog: Catalog, rule: Rule) -> bool:
    return current_record(catalog, rule) is not None


def current_proofs(catalog: Catalog) -> dict[str, ProofRecord]:
    """The records that were made for the rules as they now stand."""
    return {name: record for name, rule in load_rules(catalog).items() if (record := current_record(catalog, rule))}


def proven_rules(catalog: Catalog) -> frozenset[str]:
    return frozenset(current_proofs(catalog))


def store_proof(source: Source, rule_id: str, record: ProofRecord | None) -> None:
    """Replace one rule's record, or withdraw it. Runs side by side keep each other's."""
    path = source.lockfiles / RECORDS
    # The lock is kept in the cache, since this folder is shipped.
    with exclusive(cache_folder("locks") / text_sha256(str(path))):
        before = _read(source)
        records = {**before, rule_id: record}.items()
        after = {name: replace(held, error=without_folders(held.error)) for name, held in records if held}
        if after != before:
            schema.write_json(path, _RecordFile(dict(sorted(after.items()))), indent=1)
    _records.cache_clear()


def current_record(catalog: Catalog, rule: Rule) -> ProofRecord | None:
    records = (table[rule.id] for table in _records(catalog) if rule.id in table)
    return next((record for record in records if record.digest == proof_digest(rule)), None)


@lru_cache(maxsize=1)
def _records(catalog: Catalog) -> list[dict[str, ProofRecord]]:
    return [_read(source) for source in reversed(catalog.sources)]


def _read(source: Source) -> dict[str, ProofRecord]:
    path = source.lockfiles / RECORDS
    hint = "Delete it and run `compatkit matrix verify --rules`."
    return schema.load_json(_RecordFile, path, hint).proofs if path.exists() else {}
