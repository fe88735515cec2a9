"""Real CARLA clients, against the stand-in server."""

import sys

import pytest

from tests.runtime.differential import packages

pytestmark = pytest.mark.network

CLIENTS = {
    "0.9.11": packages("3.7", "carla-client-unofficial==0.9.11"),
    "0.9.12": packages("3.7", "carla==0.9.12"),
}
CONNECT = f"""
import atexit, carla, socket, subprocess
with socket.socket() as free:
    free.bind(("127.0.0.1", 0))
    port = free.getsockname()[1]
release = carla.Client("127.0.0.1", port).get_client_version().partition("-")[0]
serve = [{sys.executable!r}, "-m", "compatkit", "carla", "serve", "--carla", release, "--port", str(port)]
server = subprocess.Popen(serve, stdout=subprocess.PIPE)
atexit.register(server.kill)
server.stdout.readline()
client = carla.Client("127.0.0.1", port)
client.set_timeout(60.0)
world = client.get_world()
library = world.get_blueprint_library()
"""


@pytest.mark.parametrize(
    ("name", "tag", "lacking", "having"),
    [
        ("vehicle.lincoln.mkz_2017", "mkz_2017", "0.9.11", "0.9.12"),
        ("vehicle.lincoln.mkz2017", "mkz2017", "0.9.12", "0.9.11"),
    ],
)
def test_a_renamed_vehicle_spawns_on_either_side_of_the_change(differential, name, tag, lacking, having):
    program = f"""{CONNECT}
blueprint = library.find({name!r})
print([each.id for each in library.filter({name!r})] == [blueprint.id] == [library.filter({tag!r})[0].id])
car = world.spawn_actor(blueprint, world.get_map().get_spawn_points()[0])
world.wait_for_tick()
print(car.type_id.replace("_", ""), [actor.id for actor in world.get_actors().filter({name!r})] == [car.id])
print(len(library.filter("vehicle.no.such*")))
try:
    library.find("vehicle.no.such")
except IndexError as error:
    print(error)
"""
    run = differential.check(
        "carla-blueprint-ids", program, new=CLIENTS[lacking], old=CLIENTS[having], fails_with=f"'{name}' not found"
    )
    assert run.out.startswith("True\nvehicle.lincoln.mkz2017 True\n")


def test_a_pattern_finds_every_vehicle_that_was_renamed_out_of_it(differential):
    program = f"""{CONNECT}
found = library.filter("vehicle.mercedes.coupe*")
print(len(found), found.find(found[1].id).id == found[1].id, len(found.filter("*coupe_2020")))
print(found[0].get_attribute("number_of_wheels").as_int())
"""
    differential.check(
        "carla-blueprint-ids", program, new=CLIENTS["0.9.11"], old=CLIENTS["0.9.12"], fails_with="IndexError"
    )


def test_old_velocity_calls_move_a_vehicle(differential):
    program = f"""{CONNECT}
settings = world.get_settings()
settings.synchronous_mode, settings.fixed_delta_seconds = True, 0.05
world.apply_settings(settings)
for place, prefix in enumerate(["set_", "set_target_"]):
    car = world.spawn_actor(library.find("vehicle.audi.tt"), carla.Transform(carla.Location(y=20.0 * place)))
    getattr(car, prefix + "velocity")(carla.Vector3D(5, 0, 0))
    getattr(car, prefix + "angular_velocity")(carla.Vector3D(0, 0, 0))
    world.tick()
    print(car.get_velocity().x)
"""
    # The clients that had the old calls cannot be installed from the index, so the new calls are the reference.
    run = differential.check(
        "carla-velocity-calls", program, new=CLIENTS["0.9.12"], old=None, fails_with="no attribute 'set_velocity'"
    )
    old_call, new_call = map(float, run.out.split())
    assert old_call == new_call > 0
