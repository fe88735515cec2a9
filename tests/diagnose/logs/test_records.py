"""From wheels to a record of their names, and from that record to a finding, with no index at hand."""

import gzip

import pytest
from packaging.version import Version

from compatkit.core.errors import InputError
from compatkit.diagnose.explain import explain_log
from compatkit.index.client import Index
from compatkit.matrix.catalog import Catalog
from compatkit.verify.names import survey_packages

NAMES = """
format = 1
[packages]
drawlib = { modules = "drawlib", compiled = "drawlib._core", settings = true }
"""
RULE = """
format = 1
[[rule]]
id = "drawlib-5-brushes"
kind = "usage"
breaks = "drawlib>=5"
uses = "drawlib.brushes"
why = "They went."
source = "https://example.org/1"
"""
INSIDE = 'File "/env/site-packages/drawlib/{}.py", line 1, in f\n  {}\n'
OWN = 'File "train.py", line 1, in f\n  {}\n'


def release(major):
    def only(majors, text, otherwise=""):
        return text if major in majors else otherwise

    canvas = f"""
class Surface:
    def __init__(self, {only((1, 2), "dots_per_inch=1", "size=1")}):
        {only((1, 2, 3), "self.margin_widths = 0", "pass")}
    def on_stroke(self, {only((4, 5, 6), "pressure=0")}): ...
class EaselCanvas(Surface):
    def __init__(self, **options): ...
def paint_outline(shape{only((5, 6), ", thickness")}):
    {only((3, 4), "raise ValueError(f'The shape {shape} has to be closed before painting')", "pass")}
{only((3, 4, 5, 6), "class PaletteMixer: ...")}
"""
    ids = f"import {only((1, 2, 3), 'gym', 'gymnasium')}\nregister(id='Sketchbook-v{only((1, 2), 0, 1)}')\n"
    files = {
        "drawlib/__init__.py": "from .canvas import *\n" + ids,
        "drawlib/canvas.py": canvas,
        "drawlib/trainer.py": f"COMMON_CONFIG = {{'{only((1, 2), 'stroke_batch', 'strokes')}': 1}}",
        "drawlib/_core.so": f"\0width\0{only((2, 3), 'layer_count')}\0",
    }
    files |= only((1, 2, 3, 4), {"drawlib/brushes/__init__.py": only((1, 2), "Round = 1")}, {})
    files |= only((2, 3, 4), {"drawlib/inks.py": ""}, {})
    return files | only((6,), {"drawlib/late.py": ""}, {})


@pytest.fixture
def lab(tmp_path, local_index):
    for major in range(1, 7):
        local_index.add("drawlib", f"{major}.0", day=f"202{major}-03-01", files=release(major))
    (tmp_path / "lab" / "rules").mkdir(parents=True)
    (tmp_path / "lab" / "names.toml").write_text(NAMES)
    (tmp_path / "lab" / "rules" / "lab.toml").write_text(RULE)
    (done,) = survey_packages(Index.configured(), Catalog([tmp_path / "lab"]), ["drawlib"])
    assert (done.package, done.releases, done.unread) == ("drawlib", 6, ())
    return Catalog([tmp_path / "lab"])


def first_pin(finding):
    command = finding.fixes[0].command or ""
    return command.rpartition(" ")[2].strip('"') if "pip install" in command else None


def keyword(function, name):
    return f"TypeError: {function}() got an unexpected keyword argument '{name}'"


def test_the_record_gives_the_package_the_direction_and_the_boundary(lab):
    cases = {
        "ImportError: cannot import name 'PaletteMixer' from 'drawlib'": ("error", ">=3.0"),
        "ImportError: cannot import name 'PaletteMixer'": ("warning", ">=3.0"),
        "from drawlib.canvas import PaletteMixer\n\nImportError: cannot import name PaletteMixer": ("error", ">=3.0"),
        # A member and a keyword of the base class, and a constructor that Python does not name.
        "AttributeError: 'EaselCanvas' object has no attribute 'margin_widths'": ("warning", "<=3.0"),
        OWN.format("EaselCanvas(dots_per_inch=2)") + keyword("__init__", "dots_per_inch"): ("warning", "<=2.0"),
        INSIDE.format("canvas", "super().__init__(**options)") + keyword("__init__", "dots_per_inch"): (
            "warning",
            "<=2.0",
        ),
        "TypeError: paint_outline() missing 1 required positional argument: 'thickness'": ("warning", "<=4.0"),
        INSIDE.format("canvas", "raise Exception(message)") + "Exception: Unknown config parameter `stroke_batch`": (
            "error",
            "<=2.0",
        ),
        "AttributeError: 'drawlib._core.Layers' object has no attribute 'layer_count'": ("warning", ">=2.0,<=3.0"),
        # The package passes a new keyword to a method that the user overrode, so the way out is down.
        INSIDE.format("canvas", "hook.on_stroke(pressure=1)") + keyword("on_stroke", "pressure"): ("warning", "<=3.0"),
        OWN.format("drawlib.Surface().on_stroke(pressure=1)") + keyword("Surface.on_stroke", "pressure"): (
            "warning",
            ">=4.0",
        ),
    }
    found = {log: explain_log(log, lab)[0] for log in cases}
    assert {log: (each.rule, each.severity, first_pin(each)) for log, each in found.items()} == {
        log: ("api-history", severity, f"drawlib{pin}") for log, (severity, pin) in cases.items()
    }


def test_a_name_that_may_be_the_users_own_blames_nothing(lab):
    logs = [
        keyword("__init__", "size"),
        OWN.format("return self.margin_widths") + "AttributeError: 'Surface' object has no attribute 'margin_widths'",
        "AttributeError: 'Robot' object has no attribute 'margin_widths'",
        "ImportError: cannot import name 'PaletteMixer' from 'tools' (/project/tools.py)",
    ]
    assert [(each.severity, first_pin(each)) for log in logs for each in explain_log(log, lab)] == [("info", None)] * 4


def test_the_environment_rules_the_record_out(lab):
    log = "AttributeError: 'EaselCanvas' object has no attribute 'margin_widths'"
    environments = [{"drawlib": Version("3.0")}, {"numpy": Version("2.0")}, {"drawlib": Version("4.0")}]
    assert [first_pin(explain_log(log, lab, versions=each)[0]) for each in environments] == [None, None, "drawlib<=3.0"]


def test_a_file_in_the_traceback_tells_the_direction(lab):
    error = "ModuleNotFoundError: No module named 'drawlib.inks'"
    (blind,), (seeing,) = (explain_log(text + error, lab) for text in ("", INSIDE.format("late", "load(name)")))
    assert "up if it is older" in blind.fixes[0].summary
    assert seeing.fixes[0].summary == "Downgrade drawlib to >=2.0,<=4.0."


def test_a_rule_gives_way_where_its_fix_would_lack_the_name_too(lab):
    (whole,), (part,) = (
        explain_log(f"ImportError: cannot import name {what}", lab)
        for what in ("'brushes' from 'drawlib'", "'Round' from 'drawlib.brushes' (unknown location)")
    )
    assert [(each.rule, first_pin(each)) for each in (whole, part)] == [
        ("drawlib-5-brushes", "drawlib<5"),
        ("api-history", "drawlib<=2.0"),
    ]


def test_an_error_is_dated_by_its_words_and_stays_a_note(lab):
    (finding,) = explain_log("ValueError: The shape star has to be closed before painting", lab)
    assert (finding.severity, [fix.summary for fix in finding.fixes[:2]]) == (
        "info",
        [
            "Downgrade drawlib to <=2.0 if the code is from before 2023-03.",
            "Upgrade drawlib to >=5.0 if the code is the newer.",
        ],
    )
    own = OWN.format("raise ValueError(text)") + "ValueError: The shape star has to be closed before painting"
    assert explain_log(own, lab)[0].culprits == ()


def test_an_id_leads_to_the_releases_that_register_it_with_that_registry(lab):
    logs = [
        "gym.error.NameNotFound: Environment Sketchbook doesn't exist.",
        "gymnasium.error.NameNotFound: Environment `Sketchbook` doesn't exist.",
        "gym.error.DeprecatedEnv: Env Sketchbook-v0 not found (valid versions include ['Sketchbook-v1'])",
    ]
    assert [first_pin(explain_log(log, lab)[0]) for log in logs] == ["drawlib<=3.0", "drawlib>=4.0", "drawlib<=2.0"]
    (installed,) = explain_log(logs[1], lab, versions={"drawlib": Version("5.0")})
    assert installed.fixes[0].summary == "Put `import drawlib` before `gymnasium.make`."


def test_a_record_is_the_same_each_time_and_a_damaged_one_says_how_to_mend_it(lab):
    path = lab.sources[1].lockfiles / "names" / "drawlib.tsv.gz"
    before = path.read_bytes()
    assert [each.package for each in survey_packages(Index.configured(), lab, ["DrawLib"])] == ["drawlib"]
    assert path.read_bytes() == before
    rows = gzip.decompress(before).partition(b"\n")[2]
    for damaged in (before[:-20], b"", gzip.compress(b"[]\n" + rows), gzip.compress(b'{"releases": []}\n' + rows)):
        path.write_bytes(damaged)
        with pytest.raises(InputError) as raised:
            explain_log("ImportError: cannot import name 'PaletteMixer' from 'drawlib'", lab)
        assert "compatkit matrix names drawlib" in raised.value.hint


def test_a_package_that_is_not_listed_is_refused(lab):
    with pytest.raises(InputError, match="lists paintlib"):
        list(survey_packages(Index.configured(), lab, ["paintlib"]))


def test_a_keyword_that_no_release_changed_is_only_a_note(lab):
    (finding,) = explain_log(INSIDE.format("canvas", "logger.flush(size=1)") + keyword("flush", "size"), lab)
    assert (finding.severity, "no recorded release of drawlib" in finding.message) == ("info", True)
