"""The ways in which a setup.py computes its lists."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from compatkit.project.dependencies import read_dependency_text
from tests.support.installs import write_tree

FILES = {"requirements/main.txt": "ray==1.1.0\n", "requirements/dev.txt": "pytest\n", "version.txt": "1.0\n"}


@pytest.fixture(scope="module")
def read(catalog, tmp_path_factory):
    folder = write_tree(tmp_path_factory.mktemp("project"), FILES)
    return lambda text: read_dependency_text(text, folder / "setup.py", catalog)


def grouped(file):
    return [f"{entry.requirement}" + (f" in {entry.group}" if entry.group else "") for entry in file.requirements]


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("V = '0.21'; needs = [f'gym=={V}', 'a==' + V]", ["gym==0.21", "a==0.21"]),
        ("needs = ['a==%s' % '1', '%s==%s' % ('b', '2'), '{}=={v}'.format('c', v='3')]", ["a==1", "b==2", "c==3"]),
        ("needs = 'numpy scipy'.split()", ["numpy", "scipy"]),
        ("needs = '''\n# why\ngym >= 0.21\n'''.splitlines()", ["gym>=0.21"]),
        ("pins = {'a': '1', 'b': '2'}\nneeds = [f'{k}=={v}' for k, v in pins.items()]", ["a==1", "b==2"]),
        ("parts = {'x': ['a'], 'y': ['b', 'a']}\nneeds = list(set(sum(parts.values(), [])))", ["a", "b"]),
        ("parts = {'x': ['a']}\nparts.update(y=['b'])\nneeds = []\nfor k in parts:\n  needs += parts[k]", ["a", "b"]),
        ("def listed(last='b'):\n  needs = ['a']\n  return needs + [last]\nneeds = listed()", ["a", "b"]),
        ("needs = ['a']\ndef more():\n  needs.append('b')\nmore()", ["a", "b"]),
        ("if gpu:\n  needs = ['a', 'b']\nelse:\n  needs = ['a']", ["a", "b in conditional"]),
        ("needs = ['tf' + ('-gpu' if gpu else '')]", ["tf-gpu in conditional", "tf in conditional"]),
        ("needs = []\ntry:\n  import a\nexcept ImportError:\n  needs.append('a')", ["a in conditional"]),
        ("if old:\n  raise SystemExit\nelse:\n  needs = ['a']", ["a"]),
        ("needs = open(os.path.join(here, 'requirements', 'main.txt')).read().split()", ["ray==1.1.0"]),
        ("needs = (Path(__file__).parent / 'requirements' / 'main.txt').read_text().splitlines()", ["ray==1.1.0"]),
        ("needs = [str(r) for r in parse_requirements('requirements/main.txt')] + ['a']", ["ray==1.1.0", "a"]),
        (
            "needs = []\nwith open('requirements/main.txt') as f:\n  for line in f:\n    if line:\n"
            "      needs.append(line.split('#')[0].strip())",
            ["ray==1.1.0"],
        ),
    ],
)
def test_a_computed_list(read, code, expected):
    file = read(f"{code}\nsetup(install_requires=needs)\n")
    assert (grouped(file), file.unread) == (expected, ())


def test_each_file_goes_to_its_own_group(read):
    text = """def lines(name):
    return [line.strip() for line in open(f"requirements/{name}.txt")]
def main():
    setup(install_requires=lines("main"), extras_require={name: lines(name) for name in ["dev"]})
"""
    assert grouped(read(text)) == ["ray==1.1.0", "pytest in dev"]


@pytest.mark.parametrize("unknown", ["'gym==' + open('version.txt').read()", "detect()", "f'gym=={about.version}'"])
def test_what_cannot_be_followed_is_reported_and_the_rest_is_kept(read, unknown):
    file = read(f"\nsetup(install_requires=['six', {unknown}])")
    assert (grouped(file), [unread.line for unread in file.unread]) == (["six"], [2])


def test_arguments_from_elsewhere_are_reported(read):
    assert [unread.line for unread in read("from about import details\nsetup(**details)").unread] == [2]


def test_dependency_links_say_where_a_package_lives(read):
    link = "git+https://example.org/e.git#egg=my_envs-0.1"
    file = read(f"setup(install_requires=['my-envs', 'six'], dependency_links=['{link}'])")
    assert [entry.url for entry in file.requirements] == [link, None]


@pytest.mark.parametrize(
    "code",
    [
        "def f():\n  return f() + f() + f() + f() + f() + f() + f() + f() + f()\nx = f()",
        "x = 'ab'\n" + "x = x + x\n" * 60,
        "l = 'a b c d e f g h'.split()\nx = [a" + " for a in l" * 12 + "]",
        "x = {}\n" + "x = {'a': x, 'b': x}\n" * 40 + "y = {}\n" + "y = {'a': y, 'b': y}\n" * 40 + "z = x if c else y",
    ],
    ids=["recursion", "doubling", "loops", "nesting"],
)
def test_a_script_that_would_never_end_is_still_read(read, code):
    assert grouped(read(f"{code}\nsetup(install_requires=['six'])")) == ["six"]


def test_a_script_that_is_given_up_before_its_call_says_so(read):
    code = "def main():\n  l = 'a b c d e f g h'.split()\n  x = [a" + " for a in l" * 12 + "]\n  setup(name='x')"
    assert len(read(code).unread) == 1


EXPRESSIONS = st.recursive(
    st.sampled_from(["x", "'gym'", "'%s{}'", "''", "[]", "{}", "1", "'requirements/dev.txt'", "f()"]),
    lambda inner: st.builds(
        str.format,
        st.sampled_from(
            [
                *("({} + {})", "({} % {})", "({} / {})", "({} | {})", "[{}, *{}]", "{{{}: {}}}", "({})[{}]"),
                *("({} if c else {})", "[{} for x in {}]", "dict({}, a={})", "sum({}, {})", "join({}, {})"),
                *("({}).format({})", "({}).split({})", "({}).get({})", "[{} for k, x in ({}).items()]"),
            ]
        ),
        inner,
        inner,
    ),
    max_leaves=6,
)


@given(EXPRESSIONS, EXPRESSIONS, EXPRESSIONS)
def test_any_computation_is_followed_or_given_up(read, first, second, third):
    file = read(f"def f():\n  return {first}\nx = {second}\nsetup(install_requires={third}, extras_require=x)")
    assert all(1 <= entry.line <= 4 for entry in (*file.requirements, *file.unread))
