"""Manifests, locks and matrices: what they accept, what they refuse, and that rewriting loses nothing."""

import dataclasses
from datetime import date

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from packaging.requirements import Requirement

from compatkit.core.errors import InputError
from compatkit.matrix.catalog import Catalog
from compatkit.matrix.lock import parse_lock, read_lock, render_lock
from compatkit.matrix.manifest import Manifest, read_manifest, render_manifest
from compatkit.matrix.request import Request, Service, SmokeSpec, selector_specifier
from compatkit.matrix.stacks import find_stack, load_stacks
from tests.support.lab import STACK, write

BY_HAND = """\
# Our lab's driving project.
format = 1

[request]
carla = "0.9.11"  # The cluster has this one.
requires = [
    "wandb >= 0.10",  # For the plots.
    "numpy==1.19.*",
]

[smoke]
command = ["python", "train.py"]  # Two minutes.
"""


@pytest.mark.parametrize(
    ("selector", "inside", "outside"),
    [
        ("1.1", "1.1.0", "1.13.0"),
        ("1", "1.13.0", "2.0"),
        ("3.7.4", "3.7.4.post0", "3.7.5"),
        ("v1.9.x", "1.9.2", "1.10"),
        ("==1.9", "1.9.0", "1.9.2"),
        ("2.0.0rc1", "2.0.0rc1", "2.0.0"),
        (">=1.9, <2", "1.13", "2.0"),
    ],
)
def test_a_selector_is_a_version_a_prefix_or_a_specifier(selector, inside, outside):
    assert inside in selector_specifier(selector) and outside not in selector_specifier(selector)


def test_rewriting_a_manifest_keeps_comments_and_spelling(tmp_path):
    write(tmp_path / "compatkit.toml", BY_HAND)
    manifest = read_manifest(tmp_path)
    assert render_manifest(tmp_path, manifest) == BY_HAND
    request = manifest.request.amended(Request(requires=(Requirement("NumPy==1.20.*"),)))
    rewritten = render_manifest(tmp_path, dataclasses.replace(manifest, request=request))
    assert rewritten == BY_HAND.replace("numpy==1.19.*", "NumPy==1.20.*")


words = st.text(st.characters(codec="utf-8"), max_size=8)
lists = st.lists(words, max_size=3).map(tuple)
manifests = st.builds(
    Manifest,
    paths=lists,
    ignore=lists,
    request=st.builds(
        Request,
        stack=st.none() | words,
        python=st.sampled_from([None, "3.7", ">=3.8"]),
        requires=st.lists(st.sampled_from(["ray[rllib]==1.1.*", "gym<0.22", "six"]).map(Requirement)).map(tuple),
        as_of=st.sampled_from([None, date(2021, 3, 15)]),
        force=st.booleans(),
    ),
    smoke=st.builds(
        SmokeSpec,
        command=lists,
        env=st.dictionaries(words, words, max_size=2),
        service=st.lists(st.builds(Service, name=words, command=st.just(("serve",))), max_size=2).map(tuple),
    ),
)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow])
@given(first=manifests, second=manifests)
def test_any_manifest_survives_being_written_over_another(tmp_path, first, second):
    path = tmp_path / "compatkit.toml"
    path.unlink(missing_ok=True)
    for manifest in (first, second):
        path.write_bytes(render_manifest(tmp_path, manifest).encode())
        assert read_manifest(tmp_path) == manifest


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_manifest_saved_on_windows_reads_the_same(tmp_path, encoding):
    text = BY_HAND.replace("Our lab's", "Jörg's")
    expected = read_manifest(write(tmp_path / "a/compatkit.toml", text).parent)
    (tmp_path / "compatkit.toml").write_bytes(text.replace("\n", "\r\n").encode(encoding))
    assert read_manifest(tmp_path) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("[request]\n", ["format"]),
        ("format = 2\n", ["format 2"]),
        ("format = 1\n[request\n", ["line 2"]),
        ("format = 1\n[request]\npython = 3.10\n", ["request.python: expected text in quotes, found 3.1"]),
        ("format = 1\n[request]\ncarla = 'latest'\n", ["request.carla: 'latest' is not a version"]),
        ("format = 1\n[request]\nrequire = []\nas-of = 'May'\n", ["request.require: unknown", "requires", "as-of"]),
        ("format = 1\n[request]\nrequires = ['ray', 'gym=0.21']\n", ["request.requires[1]"]),
        ("format = 1\n[[smoke.service]]\nname = 'db'\n", ["smoke.service[0].command"]),
    ],
)
def test_a_malformed_manifest_names_the_file_and_every_bad_key(tmp_path, text, expected):
    path = write(tmp_path / "compatkit.toml", text)
    with pytest.raises(InputError) as raised:
        read_manifest(tmp_path)
    assert all(part in raised.value.message for part in [str(path), *expected])


def test_a_malformed_stack_names_the_file_and_key(tmp_path):
    path = write(tmp_path / "stacks/mine.toml", STACK.replace("as-of = 2021-03-01", "").replace("summary", "sumary"))
    with pytest.raises(InputError) as raised:
        load_stacks(Catalog([tmp_path]))
    assert f"{path}: as-of: missing" in raised.value.message and "sumary: unknown key" in raised.value.message


def test_every_shipped_lock_is_as_the_product_writes_it_and_holds_no_address(catalog):
    for stack in load_stacks(catalog).values():
        for path in map(stack.lock_path, stack.recipe.platforms):
            assert render_lock(read_lock(path), f"compatkit matrix lock {stack.name}") == path.read_text("utf-8")
            assert "://" not in path.read_text("utf-8")


@pytest.fixture
def lock_text(catalog):
    return find_stack(catalog, "gym-0.21").lock_path("linux-x86_64").read_text("utf-8")


def test_a_locks_digest_follows_its_pins_and_not_its_comments(lock_text):
    digest = parse_lock(lock_text, "lock").digest
    assert parse_lock(lock_text.replace("# why: ", "# why: Reworded. "), "lock").digest == digest
    assert parse_lock(lock_text.replace("gym==0.21.0", "gym==0.20.0"), "lock").digest != digest


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("# format = 1", "# format = 7", "format 7"),
        ("# /// compatkit", "", "does not open"),
        ('python = "3.9"', 'python = "3.9\\nRUN evil"', "python: expected"),
        ("gym==0.21.0 \\", "--index-url https://example.org\ngym==0.21.0 \\", "line"),
        ("gym==0.21.0 \\", "gym==0.21.0", "--hash"),
    ],
)
def test_a_damaged_lock_is_refused(lock_text, old, new, expected):
    with pytest.raises(InputError, match=expected):
        parse_lock(lock_text.replace(old, new), "lock")
