import pytest

from compatkit.diagnose.explain import explain_log
from compatkit.matrix.catalog import Catalog

# Made-up packages, so that the tests of a mechanism do not move with the shipped rules.
RULES = r"""
format = 1

[[rule]]
id = "simlib-2-wrappers"
kind = "usage"
breaks = "simlib>=2"
uses = ["simlib.wrappers.Monitor", "simlib.old", "simlib.start(password)", "simlib.make().reseed",
        "simlib.make().advance[4]", "simlib.Recorder(folder)", "simlib.shelf.all"]
strings = "Swing-v0"
why = "They went."
source = "https://example.org/1"

[[rule]]
id = "trainlib-simlib-3"
when = "trainlib<1.5"
breaks = "simlib>=3"
symptom = "the state is not in the space"
context = 'trainlib/'
why = "The state became a pair."
source = "https://example.org/2"

[[rule]]
id = "agent-weblib-4"
breaks = "weblib>=4"
symptom = "No module named 'weblib.signals'"
fatal = false
why = "The agent dies."
source = "https://example.org/3"

[[rule]]
id = "arraylib-too-new"
breaks = "arraylib>=2"
symptom = "the array layout differs"
why = "Built for the old layout."
source = "https://example.org/4"

[[rule]]
id = "arraylib-too-old"
when = "tensorlib"
breaks = "arraylib<1.20"
symptom = "the array layout differs"
why = "Built for the new layout."
source = "https://example.org/5"

[[rule]]
id = "python-drops-oldmod"
breaks = "python>=3.12"
symptom = "oldmod is gone"
why = "It was removed."
source = "https://example.org/6"
"""


@pytest.fixture(scope="session")
def lab(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lab")
    (folder / "rules").mkdir()
    (folder / "rules" / "lab.toml").write_text(RULES)
    return Catalog([folder])


@pytest.fixture(scope="session")
def explain(lab):
    return lambda log, **known: explain_log(log, lab, **known)
