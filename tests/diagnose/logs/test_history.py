import pytest
from packaging.version import Version

from compatkit.index.client import Index

NO_PEN = "ImportError: cannot import name '{}' from 'drawlib' (/env/site-packages/drawlib/__init__.py)"


@pytest.fixture
def index(local_index):
    for major in range(1, 7):
        source = "class Canvas:\n    def __init__(self, {}): ...\n".format("dpi" if major < 3 else "size")
        source += "def paint({}): ...\nEverywhere = 1\n".format("ink" if major < 4 else "")
        names = {"Old": major < 3, "New": major > 4, "Back": major in (1, 2, 5, 6)}
        source += "".join(f"{name} = 1\n" for name, exists in names.items() if exists)
        local_index.add("drawlib", f"{major}.0", files={"drawlib/__init__.py": source})
    return Index.configured()


def pins(finding):
    return [(fix.summary.split()[0], fix.command.split()[-1].strip('"')) for fix in finding.fixes]


@pytest.mark.parametrize(
    ("log", "expected"),
    [
        (NO_PEN.format("Old"), [("Downgrade", "drawlib<=2.0")]),
        (NO_PEN.format("New"), [("Upgrade", "drawlib>=5.0")]),
        (NO_PEN.format("Back"), [("Downgrade", "drawlib<=2.0"), ("Upgrade", "drawlib>=5.0"), ("Take", "drawlib")]),
        ("AttributeError: module 'drawlib' has no attribute 'Old'", [("Downgrade", "drawlib<=2.0")]),
        (
            'File "a.py", line 1, in f\n  drawlib.paint(ink=1)\n'
            "TypeError: paint() got an unexpected keyword argument 'ink'",
            [("Downgrade", "drawlib<=3.0")],
        ),
        (
            'File "/env/site-packages/drawlib/make.py", line 1, in make\n'
            "TypeError: Canvas.__init__() got an unexpected keyword argument 'dpi'",
            [("Downgrade", "drawlib<=2.0")],
        ),
    ],
)
def test_the_releases_give_the_direction_and_the_boundary(explain, index, log, expected):
    (finding,) = explain(log, index=index)
    assert (finding.rule, finding.severity, finding.culprits, pins(finding)) == (
        "api-history",
        "error",
        ("drawlib",),
        expected,
    )


def test_a_member_that_no_release_defines_keeps_its_suspect(explain, index):
    log = "File \"/e/site-packages/drawlib/a.py\", line 1\nAttributeError: 'drawlib.Canvas' object has no attribute 'x'"
    assert explain(log, index=index)[0].culprits == ("drawlib",)


def test_a_name_that_never_existed_blames_nothing(explain, index):
    (finding,) = explain(NO_PEN.format("Olb"), index=index)
    assert (finding.severity, finding.culprits, "misspelt" in finding.message) == ("info", (), True)


def test_a_name_that_the_installed_release_should_have_points_at_its_files(explain, index):
    (finding,) = explain(NO_PEN.format("Old"), index=index, versions={"drawlib": Version("2.0")})
    assert [fix.command for fix in finding.fixes] == ["compatkit check --deep"]


def test_an_unknown_release_may_be_older_than_any_on_the_index(explain, index):
    (finding,) = explain(NO_PEN.format("Everywhere"), index=index)
    assert (finding.severity, pins(finding)) == ("warning", [("Upgrade", "drawlib>=1.0"), ("Audit", "--deep")])


def test_neither_a_known_error_nor_a_local_module_is_looked_up(explain, index, local_index):
    explain("cannot import name 'Monitor' from 'simlib.wrappers'", index=index)
    explain("ImportError: cannot import name 'Old' from 'drawlib' (/project/drawlib/__init__.py)", index=index)
    assert local_index.requests == []


def test_a_refusing_index_leaves_the_offline_answer(explain, index, local_index):
    local_index.login = "me:secret"
    (finding,) = explain(NO_PEN.format("Old"), index=index)
    assert (finding.rule, "401" in finding.message) == ("api-mismatch", True)


def test_the_module_that_was_found_tells_the_direction(explain, local_index):
    """A rule says that `simlib.old` went in 2. This error shows that it is still there."""
    folders = {
        "0.5": ["old/__init__"],
        "0.6": ["old/__init__", "old/deep"],
        "1.0": ["old/__init__", "old/deep"],
        "2.0": [],
    }
    for version, modules in folders.items():
        local_index.add("simlib", version, files={f"simlib/{name}.py": "" for name in ("__init__", *modules)})
    log = "ModuleNotFoundError: No module named 'simlib.old.deep'"
    (offline,), (online,) = explain(log), explain(log, index=Index.configured())
    assert (offline.severity, "too old" in offline.message) == ("warning", True)
    assert (online.rule, pins(online)) == ("api-history", [("Upgrade", "simlib==0.6")])


def test_a_module_that_is_no_attribute_is_no_sign_of_damaged_files(explain, local_index):
    local_index.add("drawlib", "1.0", files={"drawlib/__init__.py": ""})
    local_index.add("drawlib", "2.0", files={"drawlib/__init__.py": "", "drawlib/inks.py": ""})
    log = "AttributeError: module 'drawlib' has no attribute 'inks'"
    (finding,) = explain(log, index=Index.configured(), versions={"drawlib": Version("2.0")})
    assert (finding.severity, "does not offer it" in finding.message) == ("warning", True)
