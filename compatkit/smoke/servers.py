"""Which CARLA server a run gets: one outside it, the user's install, or the stand-in."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from packaging.version import Version

from compatkit.core.errors import CompatkitError, InputError
from compatkit.matrix.carla import normalise_version, same_protocol
from compatkit.matrix.catalog import Catalog
from compatkit.matrix.request import Service
from compatkit.simulator.handshake import identify_server
from compatkit.simulator.install import find_install
from compatkit.simulator.launch import server_command, stand_in_command, write_stand_in_root
from compatkit.smoke.job import Helper

DEFAULT_PORT = 2000
MISMATCH = "carla-version-mismatch"


@dataclass(frozen=True)
class Servers:
    # By the name of the service that each one is.
    helpers: dict[str, Helper] = field(default_factory=dict)
    variables: dict[str, str] = field(default_factory=dict)
    # For a server outside the run: whether it is a real one.
    real: bool = False


def parse_address(text: str) -> tuple[str, int]:
    host, colon, port = text.rpartition(":") if ":" in text else (text, ":", str(DEFAULT_PORT))
    if not (host and colon and port.isdecimal() and 0 < int(port) < 65536):
        raise InputError(
            "usage", f"{text!r} is not a server's address.", "Write it as HOST:PORT, such as localhost:2000."
        )
    return host.strip("[]"), int(port)


def outside_server(address: str, client: Version, wanted: Sequence[Service], catalog: Catalog) -> Servers:
    host, port = parse_address(address)
    if len(wanted) > 1:
        raise InputError(
            "usage",
            f"This run needs {len(wanted)} CARLA servers, and --carla-server names one.",
            "Give --carla-root, so that compatkit starts them.",
        )
    real = is_real_and_matching(host, port, str(client), catalog)
    return Servers(variables={"CARLA_HOST": host, "CARLA_PORT": str(port)}, real=real)


def own_servers(
    root: Path | None, client: Version, wanted: Sequence[Service], scratch: Path, catalog: Catalog
) -> Servers:
    install = find_install(catalog, root)
    # A copy of PythonAPI alone gives the client, and no server.
    install = install if install and install.launcher else None
    if install and install.version:
        _require_same_protocol(client, install.version, f"The install at {install.root}")
    helpers = {}
    for service in wanted:
        port = service.port or DEFAULT_PORT
        command, variables = (
            server_command(catalog, install, port) if install else (stand_in_command(catalog, client, port), {})
        )
        helpers[service.name] = Helper(
            service.name, tuple(command), variables, port, None, service.timeout, str(client)
        )
    posing = install.root if install else write_stand_in_root(catalog, client, scratch / "simulator").parent
    first = str(wanted[0].port)
    return Servers(helpers, {"CARLA_HOST": "127.0.0.1", "CARLA_PORT": first, "CARLA_ROOT": str(posing)})


def is_real_and_matching(host: str, port: int, client: str, catalog: Catalog) -> bool:
    """Compare versions before anything touches the world: a mismatched client can crash there."""
    server = identify_server(host, port)
    # A source build may give only a commit hash, which proves nothing either way.
    if version := normalise_version(server.version, catalog):
        _require_same_protocol(Version(client), version, f"The server at {host}:{port}")
    return not server.stand_in


def _require_same_protocol(client: Version, server: Version, what: str) -> None:
    if not same_protocol(client, server):
        raise CompatkitError(
            MISMATCH,
            f"{what} is CARLA {server}, and the environment's client is {client}.",
            f"Resolve with --carla {server}, or use a CARLA {client} server.",
        )
