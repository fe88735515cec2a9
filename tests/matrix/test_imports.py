import pytest
from packaging.version import Version

from compatkit.matrix.catalog import Catalog
from compatkit.matrix.imports import distributions_for, index_name, platform_of, rival_builds, rule_versions


@pytest.mark.parametrize(
    ("module", "preferred"),
    [
        ("numpy.random", "numpy"),
        ("tensorboardX", "tensorboardx"),
        ("stable_baselines3.common", "stable-baselines3"),
        ("cv2", "opencv-python-headless"),
        ("google.protobuf.message", "protobuf"),
        ("ding", "di-engine"),
    ],
)
def test_an_import_gives_its_distribution(catalog, module, preferred):
    assert distributions_for(catalog, module)[0] == preferred


@pytest.mark.parametrize("module", ["utils", "google", "multiagent.core", "os", ""])
def test_nothing_is_guessed(catalog, module):
    assert distributions_for(catalog, module) == ()


def test_another_build_counts_under_the_rules_name(catalog):
    assert rule_versions(catalog, {"TensorFlow_CPU": Version("2.11")})["tensorflow"] == Version("2.11")
    both = {"tensorflow-gpu": Version("1.15"), "tensorflow": Version("2.4")}
    assert rule_versions(catalog, both)["tensorflow"] == Version("2.4")


def test_a_build_that_the_plain_name_installs_is_no_rival(catalog):
    [builds] = [group for group in rival_builds(catalog) if "tensorflow" in group]
    assert "tensorflow-gpu" in builds
    assert "tensorflow-intel" not in builds


@pytest.mark.parametrize(
    ("conda", "index"), [("pytorch", "torch"), ("numpy", "numpy"), ("redis", None), ("cudatoolkit", None)]
)
def test_conda_names(catalog, conda, index):
    assert index_name(catalog, conda) == index


def test_packages_give_away_a_platform(catalog):
    assert platform_of(catalog, ["numpy", "vs2015_runtime"]) == "windows-x86_64"
    assert platform_of(catalog, ["numpy"]) is None


def test_a_lab_overrides_the_shipped_names(tmp_path):
    (tmp_path / "imports.toml").write_text('format = 1\n[imports]\ncv2 = "lab-opencv"\n')
    assert distributions_for(Catalog([tmp_path]), "cv2") == ("lab-opencv",)
