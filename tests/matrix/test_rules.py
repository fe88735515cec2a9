import dataclasses
import json
import re
import sys
from datetime import date
from pathlib import Path

import pytest
import tomli
from packaging.requirements import Requirement
from packaging.version import Version

from compatkit.core.errors import InputError
from compatkit.matrix.catalog import Catalog
from compatkit.matrix.imports import rule_versions
from compatkit.matrix.proofs import RECORDS, ProofRecord, current_proofs, proof_digest, proven_rules, store_proof
from compatkit.matrix.rules import broken_rules, load_rules
from compatkit.matrix.shims import load_shims

if sys.version_info >= (3, 11):
    from re import _parser as regex_parser
else:
    import sre_parse as regex_parser

KNOWN_GOOD = tomli.loads(Path(__file__).with_name("known_good.toml").read_text(encoding="utf-8"))
USE = re.compile(r"(\*|\w+)(\.\w+|\(\)(?=\.))*(\(\w+\)|\[\d\])?")
LAB_RULE = """
format = 1
[[rule]]
id = "lab"
breaks = "widget>=2"
why = "Widget 2 is broken."
source = "https://example.org/widget"
probe = "import widget"
proof = { good = "1", bad = "2" }
"""


@pytest.fixture(scope="module")
def rules(catalog):
    return load_rules(catalog)


def versions(catalog, pins):
    return rule_versions(catalog, {name: Version(text) for name, text in pins.items()})


def errors(catalog, pins):
    return {rule.id for rule in broken_rules(catalog, versions(catalog, pins)) if rule.severity == "error"}


def lab(folder, text=LAB_RULE):
    (folder / "rules").mkdir(exist_ok=True)
    (folder / "rules" / "lab.toml").write_text(text)
    return Catalog([folder])


def ways_to_match(parsed):
    """A bound on the attempts that a regular expression makes from one starting place."""
    ways = 1
    for operation, argument in parsed:
        if operation.name.endswith("_REPEAT"):
            least, most, body = argument
            if most == regex_parser.MAXREPEAT:
                return float("inf")
            ways *= (most - least + 1) * ways_to_match(body) ** min(most, 30)
        elif operation.name == "BRANCH":
            ways *= sum(map(ways_to_match, argument[1]))
        elif operation.name in ("SUBPATTERN", "ASSERT", "ASSERT_NOT"):
            ways *= ways_to_match(argument[-1])
    return ways


def is_linear(pattern):
    return ways_to_match(regex_parser.parse(pattern)) <= 100_000


def test_the_catalogue_holds_distinct_breaks(rules):
    breaks = [rule for rule in rules.values() if rule.breaks]
    claims = {(str(rule.conditions), rule.uses, rule.strings, rule.symptom, rule.pattern) for rule in breaks}
    assert len(claims) == len(breaks) >= 150


def test_every_rule_has_a_plain_id_a_reason_and_a_source(rules):
    for rule in rules.values():
        assert re.fullmatch(r"[a-z0-9]+(-[a-z0-9]+)*", rule.id)
        assert rule.why.endswith("."), rule.id
        if rule.breaks:
            assert re.fullmatch(r"https://\S+|The wheels of .+", rule.source), rule.id


def test_every_usage_rule_can_be_recognised(rules):
    usage = [rule for rule in rules.values() if rule.kind == "usage"]
    assert [rule.id for rule in usage if not (rule.uses or rule.strings or rule.symptom or rule.pattern)] == []
    assert [use for rule in usage for use in rule.uses if not USE.fullmatch(use)] == []


def test_every_pattern_takes_linear_time(rules):
    patterns = [pattern.pattern for rule in rules.values() for pattern in (*rule.pattern, *rule.context)]
    assert [pattern for pattern in patterns if not is_linear(pattern)] == []


@pytest.mark.parametrize("pattern", [r"\w+Error", r"a.*b", r"(?:a{1,20}){1,20}b", r"(?=x\s*y)"])
def test_the_measure_of_linear_time_rejects_slow_patterns(pattern):
    assert not is_linear(pattern)


def test_no_symptom_is_found_in_a_huge_line_of_ordinary_output(rules):
    line = "Observation 'episode' reward=1.0 module 'gym' Environment `CartPole` (ray::Worker) " * 1000
    for rule in rules.values():
        assert not any(pattern.search(line) for pattern in rule.pattern), rule.id
        assert not any(symptom in line for symptom in rule.symptom), rule.id


@pytest.mark.parametrize("name", KNOWN_GOOD)
def test_sets_that_train_break_no_rule(catalog, name):
    assert errors(catalog, KNOWN_GOOD[name]) == set()


@pytest.mark.parametrize(
    ("name", "change", "broken"),
    [
        ("ray-1.1-dqn", {"protobuf": "4.21.1"}, {"ray-protobuf-4", "tensorboardx-protobuf-4"}),
        ("ray-1.1-dqn", {"numpy": "1.23.5", "gym": "0.25.2", "prometheus-client": "0.13.1"}, set()),
        ("ray-1.1-dqn", {"numpy": "1.24.0"}, {"ray-numpy-aliases"}),
        ("ray-1.1-dqn", {"gym": "0.26.0"}, {"rllib-gym-0-26"}),
        ("ray-1.1-dqn", {"aiohttp": "3.8.0"}, {"aiohttp-frozenlist-removed"}),
        ("ray-1.1-dqn", {"aioredis": "2.0.0"}, {"ray-aioredis-2"}),
        ("ray-1.1-dqn", {"prometheus-client": "0.14.0"}, {"ray-prometheus-client-0-14"}),
        ("ray-1.1-dqn", {"async-timeout": "4.0.0"}, {"aiohttp-async-timeout-4"}),
        ("ray-1.13-ppo", {"gym": "0.23.0"}, {"rllib-gym-monitor"}),
        ("di-engine-0.5-qmix", {"pettingzoo": "1.22.4"}, set()),
        ("di-engine-0.5-qmix", {"pettingzoo": "1.23.0"}, {"di-engine-pettingzoo-1-23"}),
        ("parl-1.4-sac", {"jinja2": "3.1.0"}, {"flask-jinja2-3-1"}),
    ],
)
def test_one_step_over_a_boundary_breaks_its_rule(catalog, name, change, broken):
    assert errors(catalog, KNOWN_GOOD[name] | change) == broken


def test_a_rule_holds_for_every_build_of_its_package(catalog):
    assert errors(catalog, {"tensorflow-cpu": "2.11.0", "numpy": "2.0.2"}) == {"tensorflow-numpy-2"}


def test_what_compatkit_repairs_does_not_constrain_the_resolver(catalog):
    tools = {"setuptools": "80.0.0", "wheel": "0.45.0", "pip": "25.0", "cython": "3.0.0"}
    assert errors(catalog, {"python": "3.9", "gym": "0.21.0", "pyyaml": "5.4.1", **tools}) == set()


def test_a_fork_inherits_a_break_only_where_the_original_is_absent(catalog, rules):
    rule = rules["gym-goal-env-removed"]
    assert rule.applies(versions(catalog, {"gymnasium": "1.0.0"}))
    assert not rule.applies(versions(catalog, {"gymnasium": "1.0.0", "gym": "0.21.0"}))
    assert not rule.applies(versions(catalog, {"numpy": "2.0.0"}))


def test_a_package_can_cure_a_break(catalog, rules):
    rule = rules["python-distutils-removed"]
    assert rule.applies(versions(catalog, {"python": "3.12"}))
    assert not rule.applies(versions(catalog, {"python": "3.12", "setuptools": "75.0.0"}))


def test_rules_and_shims_name_each_other(catalog, rules):
    assert {rule.shim for rule in rules.values() if rule.shim} == set(load_shims(catalog))


def test_every_proof_has_a_current_record(catalog, rules):
    recorded = json.loads((catalog.sources[0].lockfiles / RECORDS).read_text(encoding="utf-8"))["proofs"]
    assert set(recorded) == proven_rules(catalog) == {rule.id for rule in rules.values() if rule.proof}
    assert len(recorded) >= 100


def test_a_record_follows_the_claim_and_not_the_wording(tmp_path):
    catalog = lab(tmp_path)
    rule = load_rules(catalog)["lab"]
    record = ProofRecord(proof_digest(rule), "linux-x86_64", date(2024, 1, 1), "ImportError: no")
    assert "lab" not in proven_rules(catalog)
    store_proof(catalog.sources[-1], "lab", record)
    assert current_proofs(lab(tmp_path, LAB_RULE.replace("is broken", "fails")))["lab"] == record
    for old, new in [("widget>=2", "widget>=1.5"), ("import widget", "import widget.core"), ('"1"', '"1.1"')]:
        assert "lab" not in proven_rules(lab(tmp_path, LAB_RULE.replace(old, new)))
    assert proof_digest(dataclasses.replace(rule, when=(Requirement("other"),))) != record.digest


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("{", "malformed-file"),
        ("[]", "malformed-file"),
        ('{"format": 1, "proofs": {"lab": {"digest": 1}}}', "malformed-file"),
        ('{"format": 99}', "newer-format"),
    ],
)
def test_a_damaged_record_file_is_named(tmp_path, text, code):
    (tmp_path / "lockfiles").mkdir()
    (tmp_path / "lockfiles" / RECORDS).write_text(text)
    with pytest.raises(InputError, match=RECORDS) as caught:
        proven_rules(lab(tmp_path))
    assert caught.value.code == code


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ('breaks = "widget>=2"', "", "breaks: missing"),
        ('breaks = "widget>=2"', 'kind = "setup"', "breaks: missing; a proof"),
        ('probe = "import widget"', "", "probe: missing"),
        ('bad = "2"', 'bad = "2", online = true, stand-in = true', "network of its own"),
        ("probe =", 'probe-commands = "true"\nprobe =', "proof.before: missing"),
        ("probe =", 'command = "make"\nprobe-commands = "true"\nprobe =', "`command` among them"),
        ('good = "1"', 'good = "latest"', "good: expected a version"),
        ("format = 1", LAB_RULE, "already defined"),
    ],
)
def test_a_faulty_rule_is_refused(tmp_path, old, new, complaint):
    with pytest.raises(InputError, match=complaint):
        load_rules(lab(tmp_path, LAB_RULE.replace(old, new)))


def test_a_faulty_pattern_is_refused_when_it_is_needed(tmp_path):
    rule = load_rules(lab(tmp_path, LAB_RULE + "pattern = 'a('"))["lab"]
    with pytest.raises(InputError, match="Rule lab: 'a\\(' is not a regular expression"):
        assert rule.pattern
