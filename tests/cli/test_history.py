import random

import pytest

from compatkit.index.history import archives
from tests.support.index import sdist_bytes


def publish(index, count, has_it):
    for minor in range(count):
        index.add("drawlib", f"1.{minor}", files={"drawlib/__init__.py": "Pen = 1" if has_it(minor) else "Ink = 1"})


def spans(outcome):
    return [(span["first"], span["last"], span["state"]) for span in outcome.json["spans"]]


@pytest.mark.parametrize("ranges", [True, False])
def test_a_name_that_left_and_came_back_is_bisected_and_cached(cli, local_index, ranges):
    local_index.ranges = ranges
    publish(local_index, 60, lambda minor: not 17 <= minor < 41)
    outcome = cli("history", "drawlib.Pen", "--json")
    assert spans(outcome) == [("1.0", "1.16", "present"), ("1.17", "1.40", "absent"), ("1.41", "1.59", "present")]
    assert len({path for path in local_index.requests if path.endswith(".whl")}) == outcome.json["read"] < 20
    local_index.requests.clear()
    assert spans(cli("history", "drawlib.Pen", "--json")) == spans(cli("history", "drawlib.Pen", "--json", "--offline"))
    assert local_index.requests == []


def test_all_finds_a_gap_that_bisection_steps_over(cli, local_index):
    publish(local_index, 30, lambda minor: minor != 1)
    assert "--all reads every one" in cli("history", "drawlib.Pen").out
    assert ("1.1", "1.1", "absent") in spans(cli("history", "drawlib.Pen", "--all", "--json"))


@pytest.mark.parametrize(
    ("source", "state"),
    [
        ("globals().update(made())", "absent"),
        ("sys.modules['drawlib.old'] = new", "unknown"),
        ("__path__ += more", "unknown"),
    ],
)
def test_a_module_is_gone_with_its_file_unless_the_package_may_supply_it(cli, local_index, source, state):
    local_index.add("drawlib", "1.0", files={"drawlib-1.0.data/purelib/drawlib/old.py": ""})
    local_index.add("drawlib", "2.0", files={"drawlib/__init__.py": source})
    assert spans(cli("history", "drawlib.old", "--json")) == [("1.0", "1.0", "present"), ("2.0", "2.0", state)]


def test_only_parts_of_a_large_wheel_are_fetched(cli, local_index):
    ballast = random.Random(0).randbytes(1_000_000).hex()
    local_index.add("drawlib", "1.0", files={"drawlib/__init__.py": "Pen = 1", "drawlib/data.bin": ballast})
    asked = []
    local_index.before = lambda handler: asked.append((handler.command, handler.path, handler.headers["Range"]))
    assert spans(cli("history", "drawlib.Pen", "--json")) == [("1.0", "1.0", "present")]
    ranges = [wanted for method, path, wanted in asked if method == "GET" and path.endswith(".whl")]
    sizes = [int(last) - int(first) for first, last in (wanted.removeprefix("bytes=").split("-") for wanted in ranges)]
    assert 0 < sum(sizes) < 100_000


def test_sdists_are_read_and_nothing_is_run(cli, local_index, tmp_path):
    trap = f"open({str(tmp_path / 'ran')!r}, 'w')\n"
    files = {"setup.py": trap, "src/drawlib/__init__.py": trap + "Pen = 1", "docs/demo/x/drawlib/__init__.py": ""}
    local_index.add_file("drawlib", *sdist_bytes("drawlib", "0.1", files))
    local_index.add("drawlib", "0.2")
    local_index.add("drawlib", "0.3rc1", files={"drawlib/__init__.py": "Pen = 1"})
    assert spans(cli("history", "drawlib.Pen", "--json")) == [("0.1", "0.1", "present"), ("0.2", "0.2", "absent")]
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("fault", ["damaged", "does not serve", "download of over"])
def test_one_unreadable_release_is_unknown(cli, local_index, monkeypatch, fault):
    publish(local_index, 1, lambda _: True)
    local_index.add_file("drawlib", "drawlib-2.0.tar.gz", b"not an archive")
    if fault == "does not serve":
        del local_index.contents["drawlib-2.0.tar.gz"]
    if fault == "download of over":
        monkeypatch.setattr(archives, "MAX_DOWNLOAD", 5)
    outcome = cli("history", "drawlib.Pen", "--json")
    assert spans(outcome) == [("1.0", "1.0", "present"), ("2.0", "2.0", "unknown")]
    assert fault in outcome.json["spans"][1]["reason"]


@pytest.mark.parametrize(("password", "status"), [("hunter2", 0), ("hunter3", 1)])
def test_credentials_are_used_and_never_shown_or_stored(cli, local_index, monkeypatch, tmp_path, password, status):
    publish(local_index, 2, lambda minor: minor)
    local_index.login = "me:hunter2"
    monkeypatch.setenv("PIP_INDEX_URL", local_index.url.replace("://", f"://me:{password}@"))
    monkeypatch.setenv("COMPATKIT_CACHE", str(tmp_path))
    outcome = cli("history", "drawlib.Pen")
    assert outcome.status == status
    stored = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert "hunter" not in outcome.out + outcome.err + repr(stored)


def test_the_distribution_comes_from_the_import_or_the_option(cli, local_index):
    local_index.add("pyyaml", "1.0", files={"yaml/__init__.py": "def load(): ..."})
    local_index.add("other", "1.0")
    assert cli("history", "yaml.load", "--json").json["package"] == "pyyaml"
    assert spans(cli("history", "yaml.load", "--package", "Other", "--json")) == [("1.0", "1.0", "absent")]


@pytest.mark.parametrize(
    ("arguments", "status", "code"),
    [
        (["a..b"], 2, "bad-name"),
        (["a.b(c"], 2, "bad-name"),
        (["a.b", "--package", "../c"], 2, "bad-name"),
        (["collections.Mapping"], 2, "standard-library"),
        (["nothing.here"], 2, "unknown-package"),
        (["drawlib.Pen", "--offline"], 1, "offline"),
    ],
)
def test_what_cannot_be_answered_is_named(cli, local_index, arguments, status, code):
    outcome = cli("history", "--json", *arguments)
    assert (outcome.status, outcome.json["error"]["code"]) == (status, code)


@pytest.mark.network
@pytest.mark.parametrize(
    ("name", "first", "last"),
    [
        ("gym.wrappers.Monitor", "0.6.0", "0.22.0"),
        pytest.param("gym.wrappers.TimeLimit(new_step_api)", "0.25.0", "0.25.2", marks=pytest.mark.exhaustive),
        pytest.param("torch._six", "1.0.0", "1.13.1", marks=pytest.mark.exhaustive),
        pytest.param("ray.DriverID", "0.6.3", "0.7.1", marks=pytest.mark.exhaustive),
        pytest.param("aiohttp.frozenlist", "2.2.0", "3.7.4.post0", marks=pytest.mark.exhaustive),
    ],
)
def test_real_histories(cli, name, first, last):
    assert [span for span in spans(cli("history", name, "--json")) if span[2] == "present"] == [
        (first, last, "present")
    ]
