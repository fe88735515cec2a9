"""The parts of inference that need no solver."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from compatkit.infer import prose
from compatkit.infer.claims import Claims
from compatkit.infer.command import Command, parse_command
from compatkit.infer.draft import Draft
from compatkit.infer.imported import with_imports
from compatkit.infer.language import by_language
from compatkit.infer.pythons import ranked_pythons
from compatkit.infer.timing import with_date
from compatkit.matrix.platforms import host_platform
from compatkit.project.declared import PythonHint
from tests.support.repositories import commit, survey_of, write_all


def mentions(text, catalog):
    entries = prose.read_mentions(
        list(prose.logical_lines(text)), Path("README"), Claims(catalog, host_platform()).known_name
    )
    return [f"python{e.specifier}" if isinstance(e, PythonHint) else str(e.requirement) for e in entries]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Python (3.5.4), OpenAI gym (0.10.5)", ["python==3.5.*", "gym==0.10.5"]),
        ("* **PyTorch** 1.4+ and [TensorFlow](https://example.org/2.0) 1.x", ["torch>=1.4", "tensorflow==1.*"]),
        ("Python\xa03.6 and gym\xa0(0.15.4)", ["python==3.6.*", "gym==0.15.4"]),
        ("| numpy | v1.19 |", ["numpy==1.19.*"]),
        ("GYM ( > 0.26.2 )", ["gym>=0.26.2"]),
        ("python3.7 or later, with ray version 1.1.0", ["python>=3.7", "ray==1.1.0"]),
        ("Download CARLA_0.9.6 first", ["carla==0.9.6"]),
        ("![](https://example.org/badge/python-3.9-blue.svg)", ["python==3.9.*"]),
        ("It does not work with gym 0.26. Use gym 0.21.", ["gym==0.21.*"]),
        ("Ubuntu 18.04, Figure 2.1, CUDA 10.1, reward 3.5, Apache 2.0", []),
    ],
)
def test_versions_in_prose(text, expected, catalog):
    assert mentions(text, catalog) == expected


@given(
    st.lists(st.sampled_from([*"019.x*=<>~ (v+\n\\`", "gym", "python", "FROM ", "pip install ", "badge/"])).map("".join)
)
def test_no_prose_breaks_the_readers(catalog, text):
    lines = list(prose.logical_lines(text))
    entries = [*prose.read_installs(lines, Path("x"), catalog), *prose.read_automation(lines, Path("x"), str.lower)]
    entries += prose.read_mentions(lines, Path("x"), {"gym": "gym"}.get)
    assert all(1 <= entry.line <= text.count("\n") + 1 for entry in entries)


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (["python3.5", "a.py", "x y"], Command(("python", "a.py", "x y"))),
        (["a.py"], Command(("python", "a.py"))),
        (["poetry run python a.py"], Command(("python", "a.py"))),
        (
            ["cd 's b' && SEED=1 python a.py --hid '[3, 2]'"],
            Command(("python", "a.py", "--hid", "[3, 2]"), "s b", {"SEED": "1"}),
        ),
        (["bash", "-c", "cd 's b'; python a.py"], Command(("python", "a.py"), "s b")),
        (["python a.py | tee log"], Command(("sh", "-c", "python a.py | tee log"))),
        (["python", "a.py", "; rm -r $HOME"], Command(("python", "a.py", "; rm -r $HOME"))),
        (["my notebook.ipynb"], Command(("my notebook.ipynb",))),
    ],
)
def test_commands_as_people_type_them(project, words, expected):
    write_all(project, {"s b/a.py": "", "my notebook.ipynb": ""})
    assert parse_command(words, project) == expected


@pytest.mark.parametrize(
    ("readme", "expected"),
    [
        (
            "```\npython setup.py install\npython test.py\n$ python src/learn.py --fast # quick\n```",
            "python src/learn.py --fast",
        ),
        ("```\ncd src\npython learn.py\n```", "cd src && python learn.py"),
        ("Run ``python learn.py --n 2`` there.", "cd src && python learn.py --n 2"),
        ("python src/learn.py --env <name>\n\n    python3 main.py", "python main.py"),
        ("```\ngo -c x\n```", "go -c x"),
        ("git clone https://example.org/src.git\ncd src\npython -m main", "python -m main"),
        ("python missing_train.py", "python src/learn.py"),
    ],
)
def test_the_likely_command(project, readme, expected):
    entry = "if __name__ == '__main__': pass"
    setup = "setup(entry_points={'console_scripts': ['go=main:run']})"
    write_all(
        project, {"README.md": readme, "setup.py": setup, "test.py": entry, "main.py": entry, "src/learn.py": entry}
    )
    assert str(survey_of(project).command.value) == expected


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({}, "3.7"),
        ({"README.md": "Python 3.5"}, "3.6"),
        ({"environment.yml": "dependencies:\n  - python=3.8"}, "3.8"),
        ({"Dockerfile": "FROM python:3.9-slim"}, "3.9"),
        ({".travis.yml": "python:\n  - 2.7\n  - 3.6"}, "3.6"),
        ({"train.py": "import arena\nif (n := 1): pass"}, "3.8"),
        ({"train.py": "import arena, zoneinfo"}, "3.9"),
        ({"train.py": "import arena\ndef f(async=True):\n    if async: pass"}, "3.6"),
        # Wheels count for more than what the README says.
        ({"train.py": "import arena, compiled", "requirements.txt": "compiled", "README.md": "Python 3.9"}, "3.6"),
    ],
)
def test_the_choice_of_python(project, arena, local_index, files, expected):
    for platform in ("manylinux1_x86_64", "manylinux2014_aarch64", "win_amd64", "macosx_11_0_arm64"):
        local_index.add("compiled", "1.0", day="2018-01-01", tag=f"cp36-cp36m-{platform}")
    commit(write_all(project, {"train.py": "import arena", **files}), "2020-03-01")
    survey = survey_of(project, "python", "train.py", matrices=[arena])
    draft = with_date(survey, by_language(survey, with_imports(survey, Draft())))
    assert ranked_pythons(survey, draft)[0].value == expected
