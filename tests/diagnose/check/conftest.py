import pytest

from tests.support.installs import write_tree

# Invented packages, so that these tests hold whatever the shipped rules say.
RULES = """format = 1
[[rule]]
id = "trainer-arrays"
when = "trainer>=1.1,<2"
breaks = "arrays>=1.24"
shim = "numpy-aliases"
why = "Why."
source = "https://example.org/1"

[[rule]]
id = "trainer-opencv"
when = "trainer<1"
breaks = "opencv-python>=40"
why = "Why."
source = "https://example.org/2"

[[rule]]
id = "trainer-on-windows"
breaks = "trainer==0.5"
platforms = "windows-x86_64"
why = "Why."
source = "https://example.org/3"

[[rule]]
id = "arena-copied"
when = "arena==0.3"
breaks = "arrays>=1.24"
severity = "warning"
concerns = ["copy.deepcopy", "workers", "*.render"]
why = "Why."
source = "https://example.org/5"

[[rule]]
id = "arena-2"
kind = "usage"
breaks = "arena>=2"
uses = ["arena.old", "arena.init(password)", "*.set_speed", "arena.make().tick[4]", "arena.make().sow"]
strings = "Swing-v0"
why = "Why."
source = "https://example.org/4"
"""


@pytest.fixture
def check(cli, tmp_path, tmp_path_factory, monkeypatch):
    """`check(files, *arguments)` writes the files into the current folder, and gives the findings."""
    files = {"rules/lab.toml": RULES, "imports.toml": 'format = 1\nsame-name = "arena"\n'}
    monkeypatch.setenv("COMPATKIT_MATRICES", str(write_tree(tmp_path_factory.mktemp("lab"), files)))
    for name in ("CARLA_ROOT", "PYTHONPATH", "VIRTUAL_ENV", "CONDA_PREFIX", "LD_LIBRARY_PATH"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.chdir(tmp_path)

    def run(files, *arguments):
        write_tree(tmp_path, files)
        outcome = cli("check", "--json", *arguments)
        assert "findings" in outcome.json, outcome.out
        findings = Findings(outcome.json["findings"])
        assert outcome.status == any(finding["severity"] == "error" for finding in findings)
        return findings

    return run


class Findings(list):
    @property
    def brief(self):
        return [f"{finding['severity']} {finding['rule']}" for finding in self]

    @property
    def places(self):
        return ["{path}:{line}".format(**finding["location"]) for finding in self]

    def blamed(self, *severities):
        return {name for finding in self if finding["severity"] in severities for name in finding["culprits"]}
