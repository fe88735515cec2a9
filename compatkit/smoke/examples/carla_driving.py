"""Lane keeping in CARLA, without any gym: the examples wrap it in the API that their trainer wants."""

import math
import os
import queue
import random
from typing import Any, Optional, Tuple

import carla
import numpy as np

OBSERVATION_SIZE = 3 + 8 * 8
EPISODE_STEPS = 100
TARGET_SPEED = 8.0


class Driving:
    """One car with a small camera and a collision sensor. The reward is speed along the middle of the lane."""

    def __init__(self, port: Optional[int] = None) -> None:
        client = carla.Client(
            os.environ.get("CARLA_HOST", "127.0.0.1"), port or int(os.environ.get("CARLA_PORT", 2000))
        )
        client.set_timeout(60.0)
        self.client, self.world = client, client.get_world()
        self.map = self.world.get_map()
        self.earlier_settings = self.world.get_settings()
        settings = self.world.get_settings()
        settings.synchronous_mode = True
        settings.fixed_delta_seconds = 0.1
        self.world.apply_settings(settings)

        library = self.world.get_blueprint_library()
        model = library.find(os.environ.get("VEHICLE") or min(car.id for car in library.filter("vehicle.lincoln.*")))
        self.car = next(filter(None, (self.world.try_spawn_actor(model, at) for at in self.map.get_spawn_points())))
        lens = library.find("sensor.camera.rgb")
        lens.set_attribute("image_size_x", "64")
        lens.set_attribute("image_size_y", "64")
        on_bonnet = carla.Transform(carla.Location(x=1.5, z=2.0))
        self.camera = self.world.spawn_actor(lens, on_bonnet, attach_to=self.car)
        self.bumper = self.world.spawn_actor(library.find("sensor.other.collision"), on_bonnet, attach_to=self.car)
        self.images: queue.Queue[Any] = queue.Queue()
        self.collisions: queue.Queue[Any] = queue.Queue()
        self.camera.listen(self.images.put)
        self.bumper.listen(self.collisions.put)
        self.steps = 0

    def reset(self) -> Any:
        self.steps = 0
        self.car.set_transform(random.choice(self.map.get_spawn_points()))
        stop = getattr(self.car, "set_target_velocity", None) or self.car.set_velocity  # Renamed in 0.9.10.
        stop(carla.Vector3D())
        observation = self._advance()
        while not self.collisions.empty():
            self.collisions.get()
        return observation

    def step(self, throttle: float, steer: float) -> Tuple[Any, float, bool, bool]:
        """A negative throttle brakes. Gives the observation, the reward, and whether it crashed or ran out of time."""
        self.car.apply_control(carla.VehicleControl(max(throttle, 0.0), steer, max(-throttle, 0.0)))
        observation = self._advance()
        self.steps += 1
        speed, offset, heading = map(float, observation[:3])
        crashed = not self.collisions.empty() or abs(offset) >= 1
        reward = -10.0 if crashed else min(2 * speed, 1.0) * math.cos(heading * math.pi) - abs(offset)
        return observation, reward, crashed, self.steps >= EPISODE_STEPS

    def close(self) -> None:
        for sensor in (self.camera, self.bumper):
            sensor.stop()
            sensor.destroy()
        self.car.destroy()
        self.world.apply_settings(self.earlier_settings)

    def _advance(self) -> Any:
        """Speed, offset from the lane's middle, heading error, and the camera in 8 x 8 grey; all within -1 and 1."""
        image = self._next_image()
        grey = np.frombuffer(image.raw_data, np.uint8).reshape(8, 8, 8, 8, 4)[..., :3].mean(axis=(1, 3, 4)) / 255
        pose, velocity = self.car.get_transform(), self.car.get_velocity()
        lane = self.map.get_waypoint(pose.location).transform
        yaw = math.radians(lane.rotation.yaw)
        east, south = pose.location.x - lane.location.x, pose.location.y - lane.location.y
        state = [
            math.hypot(velocity.x, velocity.y) / (2 * TARGET_SPEED),
            (south * math.cos(yaw) - east * math.sin(yaw)) / 2,
            ((pose.rotation.yaw - lane.rotation.yaw + 180) % 360 - 180) / 180,
        ]
        return np.clip(np.concatenate([state, grey.ravel()]), -1, 1).astype(np.float32)

    def _next_image(self) -> Any:
        # A camera that has just been subscribed to can miss its first frames.
        for _ in range(30):
            frame = self.world.tick()
            try:
                image = self.images.get(timeout=2)
                while frame and image.frame < frame:  # 0.9.5 does not say which frame a tick made.
                    image = self.images.get(timeout=2)
                return image
            except queue.Empty:
                continue
        raise TimeoutError("The camera sends no images.")
