"""A lock and its evidence as a person reads them."""

from __future__ import annotations

from compatkit.cli import output
from compatkit.matrix.evidence import Evidence
from compatkit.matrix.lock import Lock
from compatkit.matrix.request import KEY_PACKAGES

SIMULATORS = {"none": "", "stand-in": " against the stand-in server", "real": " against a real CARLA server"}


def print_key_versions(lock: Lock) -> None:
    """The pins that have a reason of their own, what was asked for first."""
    key = [pin for pin in lock.pins if pin.why or pin.name in KEY_PACKAGES]
    key.sort(key=lambda pin: bool(pin.via) and not (pin.why and not pin.why[0].startswith("Not ")))
    rows = [(f"{pin.name} {pin.version}", pin.why[0] if pin.why else f"Needed by {', '.join(pin.via)}.") for pin in key]
    output.say()
    output.table(rows, indent="  ")
    output.say()


def describe_evidence(record: Evidence | None) -> str:
    if record is None:
        return "resolved. This lock has not been run."
    counts = f": {record.steps} steps and {record.updates} updates" if record.steps else ""
    outcome = "" if record.passed else f" The run did not pass: {record.error}"
    return f"{record.level} on {record.date}{counts}{SIMULATORS[record.simulator]}.{outcome}"
