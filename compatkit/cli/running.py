"""`run` once the environment is ready. What only a shim's firing needs is imported when one has fired."""

from __future__ import annotations

import os

from compatkit.environment.execute import execute

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from compatkit.environment.receipt import Receipt

# The user or a scheduler ended the command; there is nothing to explain.
_INTERRUPTS = (129, 130, 143)


def run_command(words: Sequence[str], receipt: Receipt) -> tuple[int, str]:
    """The command's status, and its error output if there is a failure to explain."""
    records = os.path.join(receipt.scratch, f"compatkit-{os.urandom(8).hex()}")
    os.mkdir(records, 0o700)
    try:
        status, errors = execute(words, receipt.variables | {"COMPATKIT_FIRED": records})
    finally:
        _report_shims(records)
    return status, errors.strip() if status and status not in _INTERRUPTS else ""


def _report_shims(records: str) -> None:
    try:
        os.rmdir(records)
    except OSError:
        from pathlib import Path

        from compatkit.cli import output
        from compatkit.core.files import remove_tree
        from compatkit.environment.activation import fired_shims

        fired = fired_shims(Path(records))
        remove_tree(Path(records))
        if fired:
            output.paragraph(", ".join(fired), "Shims that fired: ", err=True, dim=True)
