"""pip's and uv's configuration, read as their manuals say."""

import os
import sys
from pathlib import Path

import pytest

from compatkit.core.errors import InputError
from compatkit.index.settings import configured_settings
from compatkit.toolchain.uv import Uv
from tests.support.index import LocalIndex
from tests.support.lab import write

A, B, C = (f"https://{name}.example.org/simple" for name in "abc")


@pytest.fixture
def home(local_index, tmp_path, monkeypatch):
    """A user with no settings, on a machine whose own are under `etc`."""
    for name in ("PIP_CONFIG_FILE", "PIP_INDEX_URL", "UV_NO_CONFIG", "XDG_CONFIG_HOME", "VIRTUAL_ENV", "CONDA_PREFIX"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("XDG_CONFIG_DIRS", f"{tmp_path / 'etc'}:{tmp_path / 'etc2'}")
    monkeypatch.chdir(tmp_path)
    is_file = os.path.isfile
    monkeypatch.setattr(os.path, "isfile", lambda path: not Path(path).is_relative_to("/etc") and is_file(path))
    return tmp_path


def test_pips_files_override_each_other_whatever_their_spelling(home, monkeypatch):
    write(home / "etc/pip/pip.conf", f"[global]\nindex-url = {A}\ntimeout = 5\n")
    write(home / ".pip/pip.conf", f"[global]\nindex_url = {B}\n")
    assert configured_settings().urls == (B,)
    write(home / "venv/pip.conf", f"[global]\n--index-url = {C}\n")
    monkeypatch.setenv("VIRTUAL_ENV", str(home / "venv"))
    monkeypatch.setenv("PIP_DEFAULT_TIMEOUT", "90")
    assert (configured_settings().urls, configured_settings().timeout) == ((C,), 90)


@pytest.mark.parametrize("line", [f'"{A}"', f"{A}  # the lab's mirror", f"\n    {A}"])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_pips_file_as_people_save_it(home, line, encoding):
    write(home / ".config/pip/pip.conf", "").write_bytes(f"[global]\r\nindex-url = {line}\r\n".encode(encoding))
    assert configured_settings().urls == (A,)


@pytest.mark.parametrize(
    ("system", "weaker", "stronger"),
    [
        ("darwin", ".config/pip/pip.conf", "Library/Application Support/pip/pip.conf"),
        ("win32", "pip/pip.ini", "Roaming/pip/pip.ini"),
    ],
)
def test_pips_files_on_other_systems(home, monkeypatch, system, weaker, stronger):
    monkeypatch.setenv("APPDATA", str(home / "Roaming"))
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", system)
        write(home / weaker, f"[global]\nindex-url = {A}\nextra-index-url = {C}\n")
        assert configured_settings().urls == (A, C)
        write(home / stronger, f"[global]\nindex-url = {B}\n")
        # On macOS, one folder is read in place of the other.
        assert configured_settings().urls == ((B,) if system == "darwin" else (B, C))


def test_places_are_made_absolute_and_hosts_bare(home, monkeypatch):
    write(home / ".pip/pip.conf", "[global]\nindex-url = mirror\nclient-cert = ~/me.pem\nproxy = example.org:3128\n")
    monkeypatch.setenv("UV_INSECURE_HOST", "https://a.example.org:8443/")
    settings = configured_settings()
    assert (settings.urls, settings.client_cert) == (((home / "mirror").as_uri(),), str(home / "me.pem"))
    assert (settings.proxy, settings.trusted_hosts) == ("http://example.org:3128", ("a.example.org:8443",))


def test_uvs_files_are_joined_and_only_the_first_of_the_machines_counts(home):
    write(home / "etc/uv/uv.toml", f'index-url = "{A}"\n[[index]]\nname = "lab"\nurl = "{C}"\n')
    write(home / "etc2/uv/uv.toml", 'extra-index-url = ["https://second.example.org"]\n')
    user = f"""
    index-strategy = "unsafe-first-match"
    find-links = ["wheels"]
    index = [
        {{ name = "lab", url = "{B}" }},
        {{ name = "pinned", url = "https://pinned.example.org", explicit = true }},
        {{ url = "/flat", format = "flat" }},
    ]
    """
    write(home / ".config/uv/uv.toml", user)
    settings = configured_settings()
    assert (settings.urls, settings.find_links) == ((B, A), ("/flat", str(home / ".config/uv/wheels")))
    assert settings.merge_indexes and Uv(settings).variables()["UV_INDEX_STRATEGY"] == "unsafe-first-match"


def test_an_extra_index_for_uv_keeps_pips_mirror(home, monkeypatch):
    monkeypatch.setenv("PIP_INDEX_URL", A)
    monkeypatch.setenv("UV_INDEX", f"torch={B}")
    assert configured_settings().urls == (B, A)


def test_a_projects_own_uv_settings_are_not_read(home, monkeypatch):
    monkeypatch.setenv("PIP_INDEX_URL", A)
    write(home / "uv.toml", f'index-url = "{B}"\n')
    assert configured_settings().urls == (A,)


@pytest.mark.parametrize("text", [f'extra-index-url = "{A}"', 'index = "lab"', "[[index]]\nurl = 1", "pip = 1"])
def test_a_wrong_value_in_uv_toml_is_named(home, text):
    write(home / ".config/uv/uv.toml", text)
    with pytest.raises(InputError, match=r"uv\.toml: [\w-]+: "):
        configured_settings()


@pytest.mark.parametrize("url", ["https://me:se/cret@a.example.org/simple", "https://me:se[cret@a.example.org"])
def test_a_malformed_address_is_refused_and_not_shown(home, monkeypatch, url):
    monkeypatch.setenv("PIP_INDEX_URL", url)
    with pytest.raises(InputError, match="malformed") as raised:
        configured_settings()
    assert "cret" not in raised.value.message


def test_uv_gets_the_users_storage_but_nothing_that_changes_a_lock(home, local_index, monkeypatch):
    private = LocalIndex()
    for index, version in ((local_index, "1.0"), (local_index, "2.0"), (private, "9.0")):
        index.add("tool", version)
    monkeypatch.delenv("UV_CACHE_DIR")
    config = f'index-url = "{local_index.url}"\nresolution = "lowest"\ncache-dir = "~/big-disk"\n'
    write(home / ".config/uv/uv.toml", config + f'[[index]]\nurl = "{private.url}"\n')
    wanted, settings = write(home / "wanted.txt", "tool\n"), configured_settings()
    found = [
        Uv(each).check("pip", "compile", wanted, "--python", sys.executable, "--no-header", doing="solve").stdout
        for each in (settings, settings.main_index_only())
    ]
    private.close()
    assert [text.split()[0] for text in found] == ["tool==9.0", "tool==2.0"] and (home / "big-disk").is_dir()
