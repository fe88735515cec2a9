import pytest
from packaging.version import Version

from compatkit.core.errors import CompatkitError
from compatkit.index.client import Index
from compatkit.index.settings import configured_settings
from compatkit.index.wheels import oldest_glibc, wheel_fits
from compatkit.toolchain.uv import Uv
from tests.support.index import LocalIndex
from tests.support.lab import write


def test_pips_settings_reach_uv_and_variables_beat_files(local_index, tmp_path, monkeypatch):
    settings = "[global]\nindex-url = https://file.example.org/simple\nproxy = http://proxy.example.org:3128\n"
    settings += f"[install]\ntrusted-host =\n  a.example.org\n  b.example.org\ncert = {tmp_path / 'ca.pem'}\n"
    monkeypatch.setenv("PIP_CONFIG_FILE", str(write(tmp_path / "pip.conf", settings)))
    variables = Uv(configured_settings()).variables()
    assert configured_settings().urls == (local_index.url,)
    assert variables["HTTPS_PROXY"] == "http://proxy.example.org:3128"
    assert variables["UV_INSECURE_HOST"] == "a.example.org b.example.org"
    assert variables["SSL_CERT_FILE"] == str(tmp_path / "ca.pem")


def test_uvs_own_settings_win_and_bring_their_login(local_index, tmp_path, monkeypatch):
    config = '[[index]]\nname = "my-lab"\nurl = "https://lab.example.org/simple"\ndefault = true\n'
    monkeypatch.setenv("UV_CONFIG_FILE", str(write(tmp_path / "uv.toml", config)))
    monkeypatch.setenv("UV_INDEX_MY_LAB_USERNAME", "ci")
    monkeypatch.setenv("UV_INDEX_MY_LAB_PASSWORD", "p@ss")
    assert configured_settings().urls == ("https://ci:p%40ss@lab.example.org/simple",)


def test_a_login_is_used_for_pages_and_files_and_never_stored(local_index, tmp_path, monkeypatch):
    local_index.add("tool", "1.0")
    local_index.login = "ci:secret"
    with pytest.raises(CompatkitError, match="401"):
        Index.configured().files("tool")
    monkeypatch.setenv("PIP_INDEX_URL", local_index.url.replace("://", "://ci:secret@"))
    monkeypatch.setenv("COMPATKIT_CACHE", str(tmp_path / "cache"))
    index = Index.configured()
    (file,) = index.files("Tool")
    assert index.download(file, tmp_path / "tool.whl").read_bytes() == local_index.contents[file.filename]
    assert not any(b"secret" in path.read_bytes() for path in (tmp_path / "cache").rglob("*.json"))


def test_a_proxy_from_pips_settings_carries_the_requests(local_index, monkeypatch):
    proxy = LocalIndex()
    monkeypatch.setenv("PIP_PROXY", proxy.url.removesuffix("/simple"))
    Index.configured().files("tool")
    proxy.close()
    assert proxy.requests == [f"{local_index.url}/tool/"] and local_index.requests == []


def test_a_busy_index_is_retried_and_the_answer_serves_offline(local_index):
    local_index.add("tool", "1.0")
    refusals = [429, 500]
    local_index.before = lambda handler: refusals and handler.answer(refusals.pop())
    assert list(Index.configured().releases("tool")) == [Version("1.0")]
    assert list(Index.configured(offline=True).releases("tool")) == [Version("1.0")]
    with pytest.raises(CompatkitError, match="offline"):
        Index.configured(offline=True).files("other")


@pytest.mark.parametrize(("length", "code"), [(3, "hash-mismatch"), (999, "no-network")])
def test_a_wrong_or_cut_download_leaves_no_file(local_index, tmp_path, length, code):
    local_index.add("tool", "1.0")
    index = Index.configured()
    (file,) = index.files("tool")
    local_index.before = lambda handler: handler.answer(200, b"bad", Content_Length=length)
    with pytest.raises(CompatkitError) as raised:
        index.download(file, tmp_path / "tool.whl")
    assert raised.value.code == code and list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("tag", "python", "platform", "fits"),
    [
        ("cp37-cp37m-manylinux1_x86_64", "3.7", "linux-x86_64", True),
        ("cp37-cp37m-manylinux1_x86_64", "3.8", "linux-x86_64", False),
        ("cp36-abi3-win_amd64", "3.12", "windows-x86_64", True),
        ("cp312-cp312-musllinux_1_2_x86_64", "3.12", "linux-x86_64", False),
        ("cp313-cp313t-manylinux_2_28_x86_64", "3.13", "linux-x86_64", False),
        ("cp39-cp39-macosx_10_9_universal2", "3.9", "macos-arm64", True),
        ("cp39-cp39-macosx_10_9_x86_64", "3.9", "macos-arm64", False),
        ("py2.py3-none-any", "3.6", "linux-aarch64", True),
        ("py2-none-any", "3.6", "linux-aarch64", False),
    ],
)
def test_wheel_tags(tag, python, platform, fits):
    assert wheel_fits(f"tool-1.0-{tag}.whl", python, platform) is fits


def test_the_oldest_glibc_of_a_wheel():
    assert oldest_glibc("a-1-cp39-cp39-manylinux_2_28_x86_64.manylinux2014_x86_64.whl") == Version("2.17")
    assert oldest_glibc("a-1-py3-none-any.whl") is None
