import json

import pytest

from compatkit.core.errors import InputError
from compatkit.infer.services import Services, find_services
from compatkit.matrix.catalog import Catalog


@pytest.fixture
def find(catalog, tmp_path):
    def services(files, command="python train.py", packages=("carla",)):
        for name, text in files.items():
            (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return find_services(catalog, [tmp_path / name for name in files], command.split(), packages)

    return services


def ports(found):
    return [service.port for service, _ in found.services if service.carla]


def commands(found):
    return [" ".join(service.command) for service, _ in found.services if not service.carla]


def notebook(*lines):
    return json.dumps({"cells": [{"cell_type": "code", "source": list(lines)}]}, indent=1)


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("a.py", "PORT = 3000", [3000]),
        ("a.py", "self.carlaPort: int = 3000", [3000]),
        ("a.py", "settings = {'port': 3000, 'steps': 4000}\nsettings['eval_port'] = '3010'", [3000, 3010]),
        ("a.py", "env_ports = [\n  3000,\n  3002,\n]", [3000, 3002]),
        ("a.py", "envs = [make(port) for port in range(3000, 3012, 4)]", [3000, 3004, 3008]),
        ("a.py", "parser.add_argument('-p', '--port', type=int, default=3000)", [3000]),
        ("a.py", "def connect_to(host, port=3000, *, steps=4000): pass", [3000]),
        ("a.py", "Env(port=3000 + 2 * rank)", [3000]),
        ("a.py", "carla.Client('localhost', 3000)", [3000]),
        ("a.py", "port = int(os.environ.get('CARLA_PORT', 3000))", [3000]),
        ("a.py", "run('./CarlaUE4.sh -carla-port=3000')", [3000]),
        ("a.py", "print 'old'\nport = 3000", [3000]),
        ("a.yaml", "carla:\n  host: x\n  port: 3000\nports:\n  - 3002\n  - 3004\n", [3000, 3002, 3004]),
        ("a.json", '{"port": 3000, "ports": [3002, 3004]}', [3000, 3002, 3004]),
        ("a.json", '{\n "tensorboard": {\n  "port": 3002\n },\n "port": 3000\n}', [3000]),
        ("a.ini", "[simulator]\nport = 3000\n", [3000]),
        ("a.sh", "./CarlaUE4.sh -carla-rpc-port=3000 &\npython a.py --port 3002", [3000, 3002]),
        ("a.ipynb", notebook('client = carla.Client("localhost", 3000)\n', "params = {'port': 3002}"), [3000, 3002]),
        ("README.md", "    ./CarlaUE4.sh -carla-port=3000\n    jupyter lab --port 9000\n", [3000]),
        ("a.py", "port = 3000".encode("utf-16"), [3000]),
    ],
)
def test_a_port_is_found_however_it_is_written(find, name, text, expected):
    assert ports(find({name: text})) == expected


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.py", "tm_port = 3000\nstreaming_port = 3002\nviewport = 3004\nreport_every = 3006\nport = 8000"),
        ("a.py", "def launch_tensorboard(port=3000): pass"),
        ("a.py", '"""port = 3000"""\n# port = 3002\nport = True\nport = 99999\nport = 80\nport = range(1, 9, 0)'),
        ("a.yaml", "traffic_manager:\n  port: 3000\n# port: 3002\n"),
        ("a.yaml", "carla:\n  tm_port: 3000\n"),
        ("a.sh", "./CarlaUE4.sh -carla-streaming-port=3000"),
        ("a.py", b"\0\1\2\xff" * 50),
    ],
)
def test_other_numbers_leave_the_default_port(find, name, text):
    assert ports(find({name: text})) == [2000]


def test_the_command_leads_and_the_readme_yields_to_code(find):
    files = {"README.md": "CarlaUE4.sh -carla-port=5000", "a.py": "\nport = 3000"}
    found = find(files, "python a.py --port 4000")
    assert ports(found) == [4000, 3000]
    assert "the command" in found.services[0][1] and "a.py:2" in found.services[1][1]


def test_servers_do_not_overlap_and_are_few(find):
    assert ports(find({"a.py": "ports = [3000, 3001, 2999, 3002, 3000]"})) == [3000, 3002]
    assert len(ports(find({"a.py": "ports = range(3000, 60000, 2)"}))) == 8


def test_a_project_with_neither_needs_nothing(find):
    assert find({"a.py": "port = 3000\nimport parl"}, packages=("gym", "parl")) == Services()


def test_a_cluster_gets_the_address_of_the_command_and_a_worker_for_each_server(find):
    code = "ports = [3000, 3002, 3004]\nparl.connect(address)"
    found = find({"a.py": code}, "python a.py --addr localhost:9000", ("carla", "parl"))
    assert commands(found) == [
        "xparl start --port 9000 --cpu_num 0",
        "xparl connect --address localhost:9000 --cpu_num 3",
    ]
    assert "a.py:2" in found.services[-1][1]
    assert (found.env, [shim for shim, _ in found.shims]) == ({"LC_ALL": "C.UTF-8"}, ["parl-local-address"])


@pytest.mark.parametrize(
    ("files", "port", "workers"),
    [
        ({"a.py": "parl.connect('localhost:9000')"}, 9000, 2),
        ({"a.py": "parl.connect(c)", "c.py": "c = {'master_address': 'localhost:9001', 'actor_num': 5}"}, 9001, 5),
        ({"a.py": "parl.connect(c)\nenv_num = 500", "README.md": "xparl start --cpu_num 5 --port 9002"}, 9002, 16),
        ({"a.py": "parl.connect('localhost:999999')"}, 8010, 2),
    ],
)
def test_a_cluster_is_sized_from_the_files(find, files, port, workers):
    found = find(files, packages=("parl",))
    assert commands(found)[1] == f"xparl connect --address localhost:{port} --cpu_num {workers}"
    assert ports(found) == []


def test_a_faulty_cluster_of_a_lab_is_refused(tmp_path):
    keys = 'name = "x"\npackage = "x"\nused-by = "x"\nmaster = "m"\nworker = "w"\ndefault-port = 9\nmost-workers = 1'
    (tmp_path / "services.toml").write_text(f'format = 1\n[[cluster]]\n{keys}\nport-patterns = "no group"')
    with pytest.raises(InputError, match="port-patterns: expected one group"):
        find_services(Catalog([tmp_path]), [], [], ["x"])
