"""What the index's files say of a package that an installer could not find: the systems that it is built for."""

from __future__ import annotations

from dataclasses import replace

from compatkit.core.errors import CompatkitError
from compatkit.diagnose.finding import Finding, Fix
from compatkit.diagnose.wording import listing
from compatkit.index.client import Index

_SYSTEMS = {"linux": "Linux", "macosx": "macOS", "win": "Windows"}


def with_platforms(index: Index, finding: Finding) -> Finding:
    """No other Python helps on a system for which no release has a file."""
    package = finding.culprits[0]
    try:
        files = index.files(package)
    except CompatkitError:
        return finding
    tags = {file.filename.rpartition("-")[2] if file.is_wheel else "any.whl" for file in files}
    built = [system for word, system in _SYSTEMS.items() if any(word in tag for tag in tags)]
    lacking = [system for system in _SYSTEMS.values() if system not in built]
    if "any.whl" in tags or not built or not lacking:
        return finding
    instead = "Linux, in WSL or a container" if "Linux" in built else listing(built, last="or")
    move = Fix(f"On {listing(lacking, last='or')}, no Python will do: use {instead}.")
    message = f"{finding.message} Every release of {package} is built for {listing(built)} alone."
    return replace(finding, message=message, fixes=(move, *finding.fixes))
