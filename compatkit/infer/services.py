"""What has to run beside a project's command: CARLA servers, and clusters that its README has you start by hand."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from compatkit.core.errors import InputError
from compatkit.core.files import read_text
from compatkit.infer.ports import Port, ports_in_python, ports_in_text
from compatkit.matrix.catalog import Catalog, by_name
from compatkit.matrix.request import Service
from compatkit.simulator.standin.__main__ import DEFAULT_PORT

_LARGEST_FILE = 2_000_000
_PROSE = ("", ".md", ".rst", ".txt", ".markdown")
_USABLE_PORTS = range(1024, 65534)


@dataclass(frozen=True)
class Services:
    # In the order in which they start, each with its reason.
    services: tuple[tuple[Service, str], ...] = ()
    env: dict[str, str] = field(default_factory=dict)
    # Ids of the shims that they need in a contained run, each with its reason.
    shims: tuple[tuple[str, str], ...] = ()


@dataclass(frozen=True)
class _CarlaPorts:
    most_servers: int
    other_words: tuple[str, ...] = ()
    other_ports: tuple[int, ...] = ()


@dataclass(frozen=True)
class _Cluster:
    name: str
    package: str
    # Code that matches this needs the cluster.
    used_by: re.Pattern[str]
    master: tuple[str, ...]
    worker: tuple[str, ...]
    default_port: int
    most_workers: int
    # Each has one group, the number.
    port_patterns: tuple[re.Pattern[str], ...] = ()
    worker_patterns: tuple[re.Pattern[str], ...] = ()
    env: dict[str, str] = field(default_factory=dict)
    shims: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for key, patterns in (("port-patterns", self.port_patterns), ("worker-patterns", self.worker_patterns)):
            if any(pattern.groups != 1 for pattern in patterns):
                raise ValueError(f"{key}: expected one group in each, for the number.")


@dataclass(frozen=True)
class _ServicesFile:
    carla: _CarlaPorts | None = None
    cluster: tuple[_Cluster, ...] = ()


@dataclass(frozen=True)
class _Text:
    # None for the command.
    path: Path | None
    content: str

    @property
    def is_prose(self) -> bool:
        return self.path is not None and self.path.suffix.lower() in _PROSE

    def place(self, line: int) -> str:
        return f"{self.path}:{line}" if self.path else "the command"

    def place_of(self, found: re.Match[str]) -> str:
        return self.place(self.content.count("\n", 0, found.end()) + 1)

    def ports(self) -> list[Port]:
        if not re.search(r"(?i)(?<!im)port|Client\(", self.content):
            return []
        if self.path and self.path.suffix.lower() == ".py":
            return ports_in_python(self.content)
        if self.path and self.path.suffix.lower() == ".ipynb":
            # Its code is JSON strings, one to a line.
            return list(ports_in_text(re.sub(r"Client\([^,\n]{1,80},", "port =", self.content.replace('\\"', '"'))))
        ports = ports_in_text(self.content)
        return [port for port in ports if not self.is_prose or port.words & {"carla", "world"}]


def find_services(catalog: Catalog, files: Sequence[Path], words: Sequence[str], packages: Collection[str]) -> Services:
    """`files` are the sources that the command `words` reaches, their configs and the README.

    Where they disagree, the command counts before code and configs, and those before the README.
    """
    documents = catalog.documents("services*.toml", _ServicesFile)
    known = by_name(((document, each.name, each) for document, file in documents for each in file.cluster), "cluster")
    clusters = [cluster for cluster in known.values() if cluster.package in packages]
    if not clusters and "carla" not in packages:
        return Services()
    texts = [_Text(None, " ".join(words)), *sorted(_read(files), key=lambda text: text.is_prose)]
    code = [text for text in texts if not text.is_prose]
    used = {cluster.name: place for cluster in clusters for _, place in _first([cluster.used_by], code)}
    clusters = [cluster for cluster in clusters if cluster.name in used]
    ports = {cluster.name: _number(cluster.port_patterns, texts, _USABLE_PORTS) for cluster in clusters}

    services: list[tuple[Service, str]] = []
    if "carla" in packages:
        settings = [file.carla for _, file in documents if file.carla][-1]
        taken = {ports[cluster.name][0] or cluster.default_port for cluster in clusters}
        services += _carla_servers(settings, texts, taken)
    servers = len(services)
    for cluster in clusters:
        # Without a stated number, there is most likely one worker for each simulator.
        workers = _number(cluster.worker_patterns, code, range(1, 10_000))[0] or max(servers, 2)
        services += _cluster_services(cluster, used[cluster.name], ports[cluster.name], workers)
    return Services(
        tuple(services),
        {name: value for cluster in clusters for name, value in cluster.env.items()},
        tuple((shim, f"{each.name} needs it in a run with no network.") for each in clusters for shim in each.shims),
    )


def _carla_servers(settings: _CarlaPorts, texts: Sequence[_Text], taken: set[int]) -> list[tuple[Service, str]]:
    reasons: dict[int, str] = {}
    for text in texts:
        if reasons and text.is_prose:
            break
        for port in text.ports():
            is_other = port.number in settings.other_ports or not port.words.isdisjoint(settings.other_words)
            # A server streams on the port after its own.
            needed = {port.number, port.number + 1}
            if port.number in _USABLE_PORTS and not is_other and not needed & taken:
                reasons[port.number] = f"Port {port.number} is named in {text.place(port.line)}."
                taken = taken | needed
    reasons = reasons or {DEFAULT_PORT: f"No port is named, and {DEFAULT_PORT} is CARLA's own."}
    chosen = list(reasons.items())[: settings.most_servers]
    return [(Service(f"carla-{port}", carla=True, port=port), reason) for port, reason in chosen]


def _cluster_services(
    cluster: _Cluster, user: str, named: tuple[int | None, str], workers: int
) -> list[tuple[Service, str]]:
    port, workers = named[0] or cluster.default_port, min(workers, cluster.most_workers)

    def filled(command: Sequence[str]) -> tuple[str, ...]:
        return tuple(word.replace("{port}", str(port)).replace("{workers}", str(workers)) for word in command)

    need = f"The code connects to {cluster.name} at {user}"
    where = f"port {port} is named in {named[1]}" if named[0] else "no port is named"
    return [
        (Service(f"{cluster.name}-master", filled(cluster.master), port=port), f"{need}, and {where}."),
        (Service(f"{cluster.name}-worker", filled(cluster.worker)), f"{need}, which gets {workers} workers."),
    ]


def _first(patterns: Sequence[re.Pattern[str]], texts: Sequence[_Text]) -> list[tuple[re.Match[str], str]]:
    """The first match with its place, or nothing."""
    matches = ((found, text) for text in texts for pattern in patterns if (found := pattern.search(text.content)))
    return next(([(found, text.place_of(found))] for found, text in matches), [])


def _number(patterns: Sequence[re.Pattern[str]], texts: Sequence[_Text], usable: range) -> tuple[int | None, str]:
    for found, place in _first(patterns, texts):
        if re.fullmatch(r"[0-9]{1,5}", found[1] or "") and int(found[1]) in usable:
            return int(found[1]), place
    return None, ""


def _read(files: Sequence[Path]) -> Iterator[_Text]:
    for path in dict.fromkeys(files):
        with suppress(InputError, OSError):
            if path.is_file() and path.stat().st_size <= _LARGEST_FILE:
                yield _Text(path, read_text(path))
