from compatkit.matrix.catalog import Catalog
from compatkit.matrix.rules import load_rules
from tests.support.installs import write_tree
from tests.support.lab import RULES


def test_what_macos_and_editors_leave_beside_a_labs_files_is_passed_over(tmp_path):
    write_tree(tmp_path, {"rules/lab.toml": RULES.encode("utf-16"), "rules/._lab.toml": b"\0\5\26\7\0\2"})
    (tmp_path / "rules/.#lab.toml").symlink_to("me@machine.4711")
    assert "trainer-arrays-2" in load_rules(Catalog([tmp_path]))
