import gzip
import io
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from compatkit.core.errors import InputError
from compatkit.diagnose.logs import reading

ERROR = "ImportError: cannot import name 'Monitor' from 'simlib.wrappers'\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252", "gbk"])
def test_any_common_encoding_is_read(explain, encoding):
    assert explain(io.BytesIO(("caf\xe9 \xb1\r\n" + ERROR).encode(encoding)))[0].rule == "simlib-2-wrappers"


@pytest.mark.parametrize("data", [random.Random(0).randbytes(5000), bytes(100), gzip.compress(ERROR.encode() * 9)])
def test_binary_input_is_refused(explain, data):
    with pytest.raises(InputError, match="not text"):
        explain(io.BytesIO(data))


def test_a_log_over_the_limit_is_refused(explain, monkeypatch):
    monkeypatch.setattr(reading, "MAX_LOG_SIZE", 1 << 20)
    with pytest.raises(InputError, match="larger than 1 MiB"):
        explain(io.BytesIO(b"step\n" * 300_000))


def words(count, form):
    chance = random.Random(1)
    return "".join(form.format("".join(chance.choices("abcdefgh", k=12))) for _ in range(count))


@pytest.mark.parametrize(
    "filler",
    [
        lambda: "step 1 reward 0.5\n" * 60_000,
        lambda: words(30_000, "ERROR worker {} failed\n"),
        lambda: words(80_000, "{} "),
    ],
    ids=["repetition", "a flood of errors", "one huge line"],
)
def test_a_cause_in_the_middle_of_a_long_log_is_kept_and_little_else(explain, filler):
    log = filler() + ERROR.replace("\n", " ") + filler()
    assert len(reading.read_log(log)) < len(log) / 3
    assert explain(io.StringIO(log))[0].rule == "simlib-2-wrappers"


def test_a_known_symptom_survives_a_flood_of_exceptions():
    flood = words(30_000, "KeyError: '{}'\n")
    assert "the array layout differs" in reading.read_log(
        f"{flood}the array layout differs\n{flood}", ["array layout differs"]
    )


@pytest.mark.parametrize("shift", range(0, 90, 15))
def test_an_error_across_a_block_boundary_keeps_its_surroundings(shift):
    traceback = f'Traceback:\r\n  File "a.py", line 1\r\n{ERROR}the rest of the message\n'
    log = "." * shift + "step 1\n" * (3 * reading._BLOCK // 7 - 14) + traceback + "step 2\n" * 80_000
    assert traceback.replace("\r", "") in reading.read_log(log)


@pytest.mark.parametrize("padding", [0, reading.MAX_LINE - 40])
def test_credentials_do_not_reach_a_finding(explain, padding):
    log = "x " * (padding // 2) + "OSError: 401 for https://me:hunter2@example.org/simple/?token=hunter3"
    findings = explain(log)
    assert "example.org" in findings[0].message
    assert "hunter" not in repr(findings)


FRAGMENTS = [
    *[
        "\n",
        "\n\n",
        "  ",
        "(pid=1) ",
        "E   ",
        "> ",
        "---> 3 ",
        "'",
        '"',
        ".",
        "x",
        "\xe9",
        "\\n",
        "9" * 12,
        "$(id)",
        "; rm",
    ],
    *["Traceback (most recent call last):", "During handling of the above", "Exception in thread", "a.py:1: KeyError"],
    *[
        'File "/e/site-packages/simlib/a.py", line 1, in f',
        'File "", line ',
        "File a.py:1, in f()",
        "/site-packages/_/",
    ],
    *["ValueError: ", "UserWarning: ", "No module named ", "cannot import name ", " from ", "module ", "simlib"],
    *[" has no attribute ", "f() got an unexpected keyword argument ", "undefined symbol: ", "DLL load failed"],
    *[
        ": cannot open shared object",
        "Failed to build ",
        "No matching distribution found for ",
        "The conflict is caused by",
    ],
    *["blueprint '", "' not found", "Client API version = ", " Simulator API version = ", "==1."],
]


@given(st.lists(st.sampled_from(FRAGMENTS), max_size=25).map("".join))
def test_no_text_crashes_it_or_gets_into_a_command(explain, log):
    for finding in explain(log):
        assert finding.message and finding.fixes
        assert not any(set(fix.command or "") & set("$\n") or "; rm" in (fix.command or "") for fix in finding.fixes)
