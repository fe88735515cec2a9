"""More of what a real CARLA client must be able to do against the stand-in. Runs under that client's Python."""

import array
import os
import queue
import time

import carla
from client_stage import OLDEST, PATIENCE, RELEASE, Stage, at, connect, main, norm, refusal


def recorder():
    stage = Stage()
    client, car = stage.client, stage.car()
    parked = stage.car(stage.ahead(car, 15.0))
    client.start_recorder("drive.log")
    car.apply_control(carla.VehicleControl(throttle=1.0))
    stage.tick(30)
    half_way = car.get_location()
    stage.tick(50)
    client.stop_recorder()
    info = client.show_recorder_file_info("drive.log", *([] if OLDEST else [False]))
    assert f"Create {car.id}: vehicle.tesla.model3" in info and "Frames: 80\nDuration: 3.95 seconds" in info
    [crash] = [row.split() for row in client.show_recorder_collisions("drive.log", "v", "v").splitlines()[5:6]]
    assert crash == ["2", "v", "v", str(car.id), car.type_id, str(parked.id), parked.type_id]
    assert "tesla" not in client.show_recorder_collisions("drive.log", "w", "a")
    blocked = [row.split() for row in client.show_recorder_actors_blocked("drive.log", 3, 10).splitlines()]
    assert [row[1] for row in blocked if car.type_id in row] == [str(parked.id)]
    assert "not found" in client.replay_file("other.log", 0, 0, 0, *([False] if RELEASE >= (0, 9, 12) else []))

    car.destroy()
    assert "Replaying from 1 s" in client.replay_file("drive.log", 1, 0, 0, *([False] if RELEASE >= (0, 9, 12) else []))
    stage.tick(9)
    [again] = [one for one in stage.world.get_actors().filter("vehicle.*") if one.id != parked.id]
    assert norm(again.get_location() - half_way) < 0.01 and again.get_velocity().x > 5


def sticky_control():
    stage = Stage()
    stage.model.set_attribute("sticky_control", "False")
    car = stage.car()
    car.apply_control(carla.VehicleControl(throttle=1.0))
    stage.tick()
    assert car.get_control().throttle == 1 and 0.2 < car.get_velocity().x < 0.25
    stage.tick(20)
    assert car.get_control().throttle == 0 and car.get_velocity().x == 0


def first_frames():
    stage = Stage()
    car = stage.car()
    for n in range(24):
        sensor, readings = stage.world.spawn_actor(stage.library.find("sensor.other.imu"), at(), car), queue.Queue()
        for _ in range(n % 8 == 7):
            stage.tick()
        for _ in range(2 if RELEASE >= (0, 9, 14) else 1):
            sensor.listen(readings.put)
            assert stage.tick() == readings.get(timeout=PATIENCE).frame
            sensor.stop()
        sensor.destroy()


def lane_events_before_image():
    stage = Stage()
    car = stage.car()
    image = stage.listen("camera.rgb", car, image_size_x=16, image_size_y=16)
    sensor, events = stage.world.spawn_actor(stage.library.find("sensor.other.lane_invasion"), at(), car), queue.Queue()
    sensor.listen(lambda event: (time.sleep(0.002), events.put(event)))
    delays = []
    for n in range(100):
        car.set_transform(at(stage.start.location.x, stage.start.location.y - 3.0 * (n % 2), 0.1))
        frame = stage.tick()
        assert image().frame == frame
        while not events.empty():
            delays.append(frame - events.get().frame)
    # A busy machine can delay a few, as it can with the simulator.
    assert len(delays) > 90 and sum(delays) <= 25, delays


def quick_reloads():
    client = connect()
    for n in range(40):
        name = f"Town0{n % 2 + 1}"
        assert client.load_world(name).get_map().name.endswith(name)


def physics():
    stage = Stage()
    car = stage.car()
    control = car.get_physics_control()
    control.drag_coefficient, wheels = 0.0, control.wheels
    for wheel in wheels:
        wheel.tire_friction = 0.0
    control.wheels = wheels
    car.apply_physics_control(control)
    trigger = stage.library.find("static.trigger.friction")
    for name in ("extent_x", "extent_y", "extent_z"):
        trigger.set_attribute(name, "500")
    stage.world.spawn_actor(trigger, stage.ahead(car, 20.0))
    car.set_target_velocity(carla.Vector3D(8, 0, 0))
    car.apply_control(carla.VehicleControl(brake=1.0))
    stage.tick(20)
    assert car.get_velocity().x == 8
    stage.tick(40)
    assert car.get_velocity().x == 0 and car.get_physics_control().wheels[0].tire_friction == 3.5
    car.add_angular_impulse(carla.Vector3D(0, 0, 1e6))
    stage.tick(2)
    assert 10 < car.get_transform().rotation.yaw < 20


def own_opendrive():
    with open(os.path.join(os.path.dirname(__file__), "hill.xodr"), encoding="utf-8") as file:
        text = file.read()
    client = connect()
    assert "OpenDRIVE cannot be read" in refusal(client.generate_opendrive_world, text[:500])
    client.generate_opendrive_world(text)
    stage = Stage()
    assert stage.map.name.endswith("OpenDriveMap") and stage.map.to_opendrive() == text
    # The client and the server each read the file, and must agree on where the road is.
    for waypoint in stage.map.generate_waypoints(7.0) if RELEASE >= (0, 9, 11) else ():
        place = waypoint.transform.location
        if 1 < waypoint.s < 199:
            ground = stage.world.ground_projection(place + carla.Location(z=1), 5.0)
            assert ground.label == carla.CityObjectLabel.Roads and abs(ground.location.z - place.z) < 0.1
    car = stage.car(at(20, -19, 2.8))
    gnss = stage.listen("other.gnss", car)
    stage.tick()
    fix, expected = gnss(), stage.map.transform_to_geolocation(car.get_location())
    assert abs(fix.latitude - expected.latitude) < 1e-6 and abs(fix.longitude - expected.longitude) < 1e-6
    car.apply_control(carla.VehicleControl(throttle=1.0))
    while not car.is_at_traffic_light():
        stage.tick()
        assert car.get_location().x < 90
    assert abs(car.get_location().z - stage.map.get_waypoint(car.get_location()).transform.location.z) < 0.1


def event_camera():
    stage = Stage()
    car = stage.car()
    events = stage.listen("camera.dvs", car, at(z=1.0), image_size_x=80, image_size_y=80)
    stage.tick(3)
    stage.world.spawn_actor(stage.model, stage.ahead(car, 10.0))
    frame = stage.tick()
    reading = events()
    assert reading.frame == frame and all(abs(event.x - 40) < 8 and abs(event.y - 40) < 8 for event in reading)
    assert not reading[0].pol  # The car hides the sky.


def bones():
    stage = Stage()
    walker = stage.world.spawn_actor(stage.library.filter("walker.*")[0], stage.start)
    stage.tick(5)

    def hand():
        return {bone.name: bone for bone in walker.get_bones().bone_transforms}["crl_hand__R"]

    down = hand()
    assert len(walker.get_bones().bone_transforms) == 66 and 0.7 < down.world.location.z < 1.1
    assert norm(down.world.location - walker.get_location() - down.component.location) < 0.01
    arm = at(0, 0.15, 0, pitch=70, yaw=20, roll=30)
    walker.set_bones(carla.WalkerBoneControlIn([("crl_arm__R", arm)]))
    assert hand().component == down.component
    walker.show_pose()
    expected = arm.transform(carla.Location(0, 0.03, -0.54)) + carla.Location(0, 0.04, 1.5)
    assert hand().component.location.distance(expected) < 0.001 and abs(hand().component.rotation.roll - 30) < 0.01


def ackermann():
    stage = Stage()
    car = stage.car()
    car.apply_ackermann_control(carla.VehicleAckermannControl(speed=4.0, acceleration=2.0))
    speeds = [car.get_velocity().x for _ in range(3) if stage.tick(20)]
    assert [round(speed, 1) for speed in speeds] == [2, 4, 4]
    car.apply_ackermann_control(carla.VehicleAckermannControl(speed=-1.0, steer=0.35))
    stage.tick(30)
    assert round(norm(car.get_velocity()), 1) == 1 and car.get_control().reverse
    assert round(car.get_wheel_steer_angle(carla.VehicleWheelLocation.FL_Wheel)) == 20
    car.apply_ackermann_controller_settings(carla.AckermannControllerSettings(speed_kp=0.5))
    assert car.get_ackermann_controller_settings().speed_kp == 0.5
    car.apply_control(carla.VehicleControl(brake=1.0))
    stage.tick(10)
    assert norm(car.get_velocity()) == 0


def flow_and_normals():
    stage = Stage()
    car = stage.car()
    size = {"image_size_x": 40, "image_size_y": 40}
    flow, normals = (stage.listen("camera." + kind, car, at(z=1.0), **size) for kind in ("optical_flow", "normals"))
    stage.tick()
    assert max(map(abs, array.array("f", bytes(flow().raw_data)))) < 1e-4
    assert bytes(normals().raw_data)[-4:] == bytes([128, 255, 128, 255])
    car.set_target_velocity(carla.Vector3D(5, 0, 0))
    stage.tick()
    image = flow()
    left, right = image[39 * 40], image[39 * 40 + 39]
    assert left.x < -0.1 and right.x > 0.1 and right.y < -0.1  # The road streams outwards and down.


if __name__ == "__main__":
    main(globals())
