"""The lists under `promised/`: one fact about the public surface on each line. They only grow."""

import os
from pathlib import Path

FOLDER = Path(__file__).with_name("promised")
RECORD = "RECORD_PROMISES=1 pytest tests/compatibility"


def hold_to(name, facts, *, must_record=True):
    """Fail if a promised fact no longer holds or, with `must_record`, if a new one is not promised yet."""
    path, facts = FOLDER / f"{name}.txt", set(facts)
    promised = set(path.read_text("utf-8").splitlines()) if path.exists() else set()
    if os.environ.get("RECORD_PROMISES"):
        promised |= facts
        path.write_text("".join(f"{fact}\n" for fact in sorted(promised)), "utf-8", newline="\n")
    broken, new = ("\n".join(sorted(each)) for each in (promised - facts, facts - promised))
    assert not broken, f"Users rely on these lines of {path.name}, which no longer hold:\n{broken}"
    assert not (new and must_record), f"These are new. If they are meant to last for ever, run `{RECORD}`:\n{new}"
