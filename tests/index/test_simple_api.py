"""What PEPs 503, 592, 691 and 700 allow an index to send."""

import json
from datetime import date

import pytest

from compatkit.core.errors import CompatkitError
from compatkit.index.client import Index
from tests.support.index import LocalIndex
from tests.support.lab import write

HASH = "ab" * 32
JSON = "application/vnd.pypi.simple.v1+json"
HTML_PAGE = f"""<!DOCTYPE html><html><body>
<a href="../../f/My.Tool-1.0.tar.gz#md5=00" data-yanked>My.Tool-1.0.tar.gz</a>
<a href="../../f/my_tool-2.0%2Bcpu-py3-none-any.whl#sha256={HASH}" data-requires-python="&gt;=3.7"
   data-yanked="it &amp; more" data-upload-time="2021-03-15T23:59:59.5Z">my_tool-2.0+cpu-py3-none-any.whl</a>
<a href="my_tool-3.0-py3.7.egg">my_tool-3.0-py3.7.egg</a> <a href="my-tool-latest.zip">my-tool-latest.zip</a>
</body></html>"""
JSON_PAGE = {
    "meta": {"api-version": "1.1", "_private": 1},
    "name": "my-tool",
    "versions": ["1.0", "2.0+cpu", "not a version"],
    "files": [
        {"filename": "My.Tool-1.0.tar.gz", "url": "../../f/My.Tool-1.0.tar.gz", "hashes": {}, "yanked": True},
        {
            "filename": "my_tool-2.0+cpu-py3-none-any.whl",
            "url": "../../f/my_tool-2.0%2Bcpu-py3-none-any.whl",
            "hashes": {"sha256": HASH},
            "requires-python": ">=3.7",
            "yanked": "it & more",
            "upload-time": "2021-03-15T23:59:59.500000Z",
            "of-a-later-pep": [],
        },
    ],
}


@pytest.mark.parametrize(
    ("content_type", "page"),
    [
        ("text/html; charset=utf-8", HTML_PAGE),
        ("application/vnd.pypi.simple.v1+html", HTML_PAGE),
        (JSON, json.dumps(JSON_PAGE)),
    ],
    ids=["html", "versioned-html", "json"],
)
def test_every_form_of_a_page_gives_the_same_files(local_index, content_type, page):
    def answer(handler):
        if handler.path.startswith("/simple/"):
            return handler.answer(301, Location="/moved/simple/my-tool/")
        return handler.answer(200, page.encode(), Content_Type=content_type)

    local_index.before = answer
    old, new = Index.configured().files("My_.Tool")
    assert local_index.requests[0] == "/simple/my-tool/"
    assert (str(old.version), old.sha256, old.yanked, old.uploaded) == ("1.0", None, "", None)
    assert (str(new.version), new.sha256, new.yanked, new.requires_python) == ("2.0+cpu", HASH, "it & more", ">=3.7")
    assert new.url.endswith("/moved/f/my_tool-2.0%2Bcpu-py3-none-any.whl") and new.uploaded == date(2021, 3, 15)


@pytest.mark.parametrize(
    ("content_type", "page"),
    [(JSON, {**JSON_PAGE, "meta": {"api-version": "2.0"}}), (JSON, []), ("application/octet-stream", JSON_PAGE)],
)
def test_a_page_of_an_unknown_kind_is_refused(local_index, content_type, page):
    local_index.before = lambda handler: handler.answer(200, json.dumps(page).encode(), Content_Type=content_type)
    with pytest.raises(CompatkitError, match="not a page of a package index"):
        Index.configured().files("my-tool")


def test_an_extra_index_in_a_bucket_says_403_for_what_it_lacks(local_index, monkeypatch):
    bucket = LocalIndex()
    bucket.before = lambda handler: handler.answer(403)
    monkeypatch.setenv("PIP_EXTRA_INDEX_URL", bucket.url)
    filename = local_index.add("tool", "1.0")
    try:
        assert [file.filename for file in Index.configured().files("tool")] == [filename]
        monkeypatch.delenv("PIP_EXTRA_INDEX_URL")
        monkeypatch.setenv("PIP_INDEX_URL", bucket.url)
        with pytest.raises(CompatkitError, match="403"):
            Index.configured().files("tool")
    finally:
        bucket.close()


def test_find_links_may_be_a_page_on_disk(local_index, tmp_path, monkeypatch):
    monkeypatch.setenv("PIP_FIND_LINKS", str(write(tmp_path / "links.html", HTML_PAGE)))
    assert [str(file.version) for file in Index.configured().files("my-tool")] == ["1.0", "2.0+cpu"]
