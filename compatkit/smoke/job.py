"""What the runner tells the supervisor of a contained run, and what it hears back."""

from __future__ import annotations

from dataclasses import dataclass, field

# Every process of a run inherits this variable, by which strays are found where there are no namespaces.
RUN_MARKER = "COMPATKIT_RUN"


@dataclass(frozen=True)
class Helper:
    """A service, ready to start."""

    name: str
    command: tuple[str, ...]
    variables: dict[str, str] = field(default_factory=dict)
    port: int | None = None
    ready_text: str | None = None
    timeout: float = 120
    # Set for a CARLA server: the client's release, which the server's must match.
    carla: str | None = None


@dataclass(frozen=True)
class Job:
    command: tuple[str, ...]
    # None is an empty scratch folder.
    folder: str | None = None
    variables: dict[str, str] = field(default_factory=dict)
    services: tuple[Helper, ...] = ()
    own_network: bool = True
    read_only: tuple[str, ...] = ()
    writable: tuple[str, ...] = ()
    matrices: tuple[str, ...] = ()


@dataclass
class Report:
    # Of `network`, `processes` and `files`.
    isolated: list[str] = field(default_factory=list)
    # None if the command never started, or was stopped.
    status: int | None = None
    # An error's code and message, if the run could not be set up or a service died.
    failure: tuple[str, str] | None = None
    real_simulator: bool = False
