import os
import sys
from pathlib import Path

import pytest
import tomli
import tomlkit

from compatkit.cli.findings import annotation
from compatkit.core.errors import InputError
from compatkit.diagnose.finding import AddPackages, EnableShim, Manual, PinVersion
from compatkit.diagnose.fixes import has_proven_fix, rule_finding
from compatkit.index.client import Index
from compatkit.matrix.catalog import Catalog
from compatkit.matrix.proofs import RECORDS, current_proofs, proven_rules
from compatkit.matrix.rules import load_rules
from compatkit.smoke import contain
from compatkit.smoke.job import Report
from compatkit.verify.rules import recognise, select_rules, verify_rules
from tests.support.lab import write

SHIM = """
format = 1
[[shim]]
id = "spin-back"
summary = "widget.spin"
names.widget.spin = "builtins:int"
"""
RULE = {
    "id": "widget-spin-removed",
    "kind": "usage",
    "breaks": "widget>=2",
    "uses": "widget.spin",
    "why": "Widget 2 removed `spin`.",
    "source": "https://example.org/widget",
    "probe": "import widget; widget.spin",
    "proof": {"good": "1.1", "bad": "2.0"},
}


@pytest.fixture
def prove(local_index, tmp_path):
    """Prove a lab's rules against a package that lost `spin` in 2.0."""
    for version in ("1.0", "1.1", "2.0", "2.1"):
        local_index.add("widget", version, files={"widget.py": "spin = 1\n" if version < "2" else ""})
    (tmp_path / "rules").mkdir()

    def run(*changes, **options):
        rules = [{key: held for key, held in (RULE | change).items() if held is not None} for change in changes or [{}]]
        (tmp_path / "rules" / "lab.toml").write_text(tomlkit.dumps({"format": 1, "rule": rules}))
        return list(verify_rules(Catalog([tmp_path]), Index.configured(), [rule["id"] for rule in rules], **options))

    return run


def test_a_true_boundary_is_recorded_beside_its_rule_and_can_be_resumed(prove, tmp_path):
    assert [(result.status, result.error) for result in prove()] == [("proven", None)]
    record = current_proofs(Catalog([tmp_path]))[RULE["id"]]
    assert record.error == "AttributeError: module 'widget' has no attribute 'spin'"
    assert (tmp_path / "lockfiles" / RECORDS).exists()
    assert list(Path(os.environ["COMPATKIT_CACHE"]).rglob("pyvenv.cfg")) == []
    assert [result.status for result in prove(resume=True)] == ["current"]


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"breaks": "widget>=1.1", "proof": {"good": "1.0", "bad": "1.1"}}, "passes on the bad release 1.1"),
        ({"breaks": "widget>=2.1", "proof": {"good": "2.0", "bad": "2.1"}}, "fails on the good release 2.0"),
        ({"breaks": "widget>=2.1"}, "must lie inside"),
        ({"breaks": "widget>=1.1"}, "must lie inside"),
        ({"breaks": "widget>=2.1", "proof": {"good": "1.1", "bad": "2.1"}}, "2.0 lies between"),
        ({"breaks": "python>=3.12", "proof": {"good": "3.10", "bad": "3.12"}}, "3.11 lies between"),
        ({"uses": "widget.turn"}, "not as the rule says: AttributeError"),
        ({"context": "gadget"}, "not as the rule says"),
        ({"when": "gadget"}, "must apply to what was installed"),
    ],
)
def test_a_wrong_rule_is_refuted(prove, tmp_path, change, complaint):
    [result] = prove(change)
    assert (result.status, result.passed) == ("refuted", False)
    assert complaint in result.error
    assert RULE["id"] not in proven_rules(Catalog([tmp_path]))


def test_a_withdrawn_release_between_the_two_does_not_count(prove, local_index):
    local_index.add("widget", "1.5", yanked=True)
    assert prove()[0].status == "proven"


def test_a_refutation_withdraws_the_record_but_a_failed_install_does_not(prove, local_index, tmp_path):
    prove()
    listing, local_index.projects = local_index.projects, {}
    assert prove()[0].status == "unfinished"
    assert RULE["id"] in proven_rules(Catalog([tmp_path]))
    local_index.projects = listing
    assert prove({"uses": "widget.turn"})[0].status == "refuted"
    assert RULE["id"] not in proven_rules(Catalog([tmp_path]))


def test_the_run_carries_on_past_failures(prove):
    results = prove(
        {"id": "absent", "proof": {"good": "1.1", "bad": "2.0", "with": ["no-such-package"]}},
        {"id": "true"},
    )
    assert [(result.rule, result.status) for result in results] == [("absent", "unfinished"), ("true", "proven")]
    assert "no-such-package" in results[0].error


def test_a_probe_that_hangs_proves_nothing(prove):
    [result] = prove({"probe": "import time; time.sleep(600)"}, timeout=0.5)
    assert result.status == "unfinished"
    assert "ran for over 0.5 s" in result.error


def test_a_proof_may_step_outside_what_other_packages_declare(prove, local_index):
    local_index.add("gadget", "1.0", requires=["widget<2"])
    [result] = prove({"when": "gadget", "proof": {"good": "1.1", "bad": "2.0", "with": ["gadget"]}})
    assert (result.status, result.error) == ("proven", None)


DOWN = (PinVersion("widget", "<2"), True)
EDIT = {"fix": "Do without.", "fix-first": True}


@pytest.mark.parametrize(
    ("fix", "status", "tried"),
    [
        ({}, "proven", [DOWN]),
        ({"shim": "spin-back"}, "proven", [DOWN, (EnableShim("spin-back"), True)]),
        ({"shim": "spin-back", "shim-first": True}, "proven", [(EnableShim("spin-back"), True)]),
        ({"shim": "python-imp"}, "proven", [DOWN, (EnableShim("python-imp"), False)]),
        ({"install": "widget-compat"}, "proven", [(AddPackages(("widget-compat",)), True)]),
        ({"install": "widget>=2.1"}, "uncured", [(PinVersion("widget", ">=2.1"), False)]),
        ({"install": "widget-compat", "licence": "Its maker's terms."}, "uncured", []),
        ({"command": "sudo apt-get install widget"}, "uncured", [(Manual(), False)]),
        (EDIT | {"probe-edit": ["widget.spin", "widget"]}, "proven", [(Manual(), True)]),
        (EDIT | {"probe-edit": ["widget.spin", "widget.turn"]}, "uncured", [(Manual(), False)]),
        (EDIT, "uncured", []),
    ],
)
def test_the_first_fix_must_cure_the_broken_environment(prove, local_index, tmp_path, fix, status, tried):
    local_index.add("widget-compat", "1.0", files={"zz.pth": "import widget; widget.spin = 1\n"})
    write(tmp_path / "shims/lab.toml", SHIM)
    [result] = prove(fix)
    assert (result.status, [(fix.action, cured) for fix, cured in result.fixes]) == (status, tried)
    catalog = Catalog([tmp_path])
    finding = rule_finding(load_rules(catalog)[RULE["id"]], catalog)
    assert (finding.proven, finding.fix_proven) == (True, status == "proven")


def test_another_fix_does_not_inherit_the_proof(prove):
    prove()
    assert [result.status for result in prove({"install": "widget>=2.1"}, resume=True)] == ["uncured"]


def test_a_rule_without_a_boundary_is_proven_by_its_symptom_and_its_fix(prove):
    setup = {"kind": "setup", "breaks": None, "symptom": "No module named 'widget'", "proof": {}, "install": "widget<2"}
    assert [result.status for result in prove(setup)] == ["proven"]
    assert [result.error for result in prove(setup | {"probe": "pass"})] == ["The probe passes."]


def test_a_probe_may_load_what_the_good_release_saved(prove):
    saves = "import widget; open('saved', 'w').write('spin' * widget.spin)"
    [result] = prove({"probe-saves": saves, "probe": "import widget; getattr(widget, open('saved').read())"})
    assert (result.status, result.error) == ("proven", None)


def test_a_proof_with_no_good_release_says_that_the_boundary_is_not_shown(prove, tmp_path):
    assert prove({"proof": {"bad": "2.1"}})[0].status == "proven"
    catalog = Catalog([tmp_path])
    finding = rule_finding(load_rules(catalog)[RULE["id"]], catalog)
    assert (finding.fix_proven, finding.proof_limits) == (True, ("boundary",))
    assert "exact boundary not proven" in annotation(finding)


@pytest.fixture
def prove_in_shell(prove, tmp_path):
    """A rule on a file of the system, which its proof deletes."""
    if sys.platform != "linux":
        pytest.skip("needs Linux")
    write(needed := tmp_path / "system/needed", "")
    rule = {"kind": "setup", "breaks": None, "symptom": "No such file or directory", "fix": "Make it."}
    rule |= {"probe": "import os; open(os.environ['NEEDED'])"}
    rule |= {"proof": {"before": f"export NEEDED='{needed}'; rm \"$NEEDED\""}}

    def run(change):
        [result] = prove(rule | change)
        assert needed.exists()
        return result

    return run


@pytest.mark.parametrize(
    ("change", "status", "complaint"),
    [
        ({"command": 'sudo touch "$NEEDED"'}, "proven", ""),
        ({"command": "env NEEDED=/dev/null bash"}, "proven", ""),
        ({"probe-commands": "export NEEDED=/dev/null"}, "proven", ""),
        ({"command": "true"}, "uncured", "still fails"),
        ({"command": 'touch "$NEEDED" && false && true'}, "uncured", "failed"),
        ({"proof": {"before": "cat /no/such/file"}}, "unfinished", "`before` failed"),
    ],
)
def test_a_fix_is_pasted_into_a_system_that_is_thrown_away(prove_in_shell, change, status, complaint):
    result = prove_in_shell(change)
    if "no copy-on-write view" in (result.error or ""):
        pytest.skip("this machine gives no overlays")
    assert result.status == status and complaint in (result.error or "")


def test_without_a_view_the_shell_is_not_tried_in_a_copy(prove_in_shell, monkeypatch):
    started = []

    def supervise(job, *_):
        started.append(job)
        return contain.Outcome(Report(needs_copy=True), "", False, 0)

    monkeypatch.setattr(contain, "_supervise", supervise)
    assert prove_in_shell({"command": "true"}).status == "unfinished"
    assert [job.needs_guard and bool(job.copy_on_write) for job in started] == [True]


def test_a_proof_against_the_stand_in_is_never_shown_as_a_real_server_s(catalog):
    rules = [rule for rule in load_rules(catalog).values() if rule.proof]
    served = [rule for rule in rules if rule.proof.stand_in]
    assert served and all("against the stand-in" in annotation(rule_finding(rule, catalog)) for rule in served)
    assert [rule.id for rule in rules if "get_world" in rule.probe and rule not in served] == []


def test_shards_share_out_every_rule_once(prove):
    wrong = [{"id": f"rule-{number}", "breaks": "widget>=9"} for number in range(5)]
    shards = [[result.rule for result in prove(*wrong, shard=(number, 2))] for number in (1, 2)]
    assert shards == [["rule-0", "rule-2", "rule-4"], ["rule-1", "rule-3"]]


@pytest.mark.parametrize(("name", "code"), [("gym-monitor", "unknown-rule"), ("system-msvc-missing", "no-proof")])
def test_a_rule_that_cannot_be_proven_is_refused_by_name(catalog, name, code):
    with pytest.raises(InputError, match=name) as caught:
        select_rules(catalog, [name])
    assert caught.value.code == code


def test_each_rule_still_recognises_the_error_that_proved_it(catalog):
    rules = load_rules(catalog)
    # A record keeps one line, which cannot show a rule's context, nor the statement that unpacked a result.
    alone = {name: record for name, record in current_proofs(catalog).items() if not rules[name].context}
    alone = {name: record for name, record in alone.items() if "values to unpack" not in record.error}
    assert len(alone) >= 100
    assert [name for name, record in alone.items() if not recognise(rules[name], record.error)] == []


def test_a_recorded_fix_is_the_one_that_is_printed_today(catalog):
    rules = load_rules(catalog)
    cured = [name for name, record in current_proofs(catalog).items() if record.fix]
    assert len(cured) >= 300
    assert [name for name in cured if not has_proven_fix(rules[name], catalog)] == []


@pytest.mark.network
@pytest.mark.parametrize(
    "name",
    [
        "pyyaml-load-needs-loader",
        "python-time-clock-removed",
        pytest.param("carla-blueprints-renamed", marks=pytest.mark.exhaustive),
        pytest.param("python-2-pickle", marks=pytest.mark.exhaustive),
    ],
)
def test_shipped_rules_hold_against_real_releases(catalog, tmp_path, name):
    """Copied into a lab's folder, so that the shipped record stays as it is."""
    files = (catalog.sources[0].matrices / "rules").glob("*.toml")
    tables = [rule for path in files for rule in tomli.loads(path.read_text("utf-8"))["rule"]]
    (tmp_path / "rules").mkdir()
    chosen = [table for table in tables if table["id"] == name]
    (tmp_path / "rules" / "lab.toml").write_text(tomlkit.dumps({"format": 1, "rule": chosen}))
    [result] = verify_rules(Catalog([tmp_path]), Index.configured(), [name])
    assert (result.status, result.error) == ("proven", None)
