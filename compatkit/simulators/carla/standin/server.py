"""The two sockets, one for calls and one for streams, and when frames run."""

from __future__ import annotations

import asyncio
import os
import signal
import socket
import time
from collections import deque
from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import NoReturn

from packaging.version import Version

from compatkit.core.errors import CompatkitError
from compatkit.matrix.catalog import Catalog
from compatkit.simulators.carla.standin import encoding, sensors
from compatkit.simulators.carla.standin.actors import Actor, Sensor
from compatkit.simulators.carla.standin.blueprints import load_library
from compatkit.simulators.carla.standin.calls import Dispatcher
from compatkit.simulators.carla.standin.cameras import CAMERAS
from compatkit.simulators.carla.standin.encoding import LOOPBACK, STATE_STREAM
from compatkit.simulators.carla.standin.geometry import Pose
from compatkit.simulators.carla.standin.rpc import Call, Connection, NotRpc
from compatkit.simulators.carla.standin.streams import Streams, send_promptly
from compatkit.simulators.carla.standin.towns.atlas import Atlas
from compatkit.simulators.carla.standin.wire import find_layout
from compatkit.simulators.carla.standin.world import World

_FRAME_SECONDS = 0.05
_SHORTEST_FREE_FRAME, _LONGEST_FREE_FRAME = 0.01, 0.1
_UNAWAITED_TICK_DELAY = 0.015
_DRAWING_SECONDS, _LOADING_SECONDS = 0.01, 0.05
_TRAFFIC_MANAGER_DELAY, _LONGEST_POLL_WAIT, _BRAKE_DELAY = 0.004, 0.1, 0.005

PHANTOM_ID = 0xFFFFFFF0
SETTINGS_POLL = "get_episode_settings"

_FLOOD_BATCHES, _FLOOD_SECONDS = 50, 0.1
_RELEASE_SECONDS = 0.5


def serve(
    catalog: Catalog,
    version: Version,
    port: int,
    stream_port: int | None = None,
    on_ready: Callable[[], None] = lambda: None,
    install: Path | None = None,
) -> NoReturn:
    """Pose as that release on loopback until interrupted. Streams use the next port unless told otherwise.

    Towns that `install` has an OpenDRIVE file for are the real ones.
    """
    layout = find_layout(catalog, version)
    world = World(version, layout, load_library(catalog, version, layout), Atlas(catalog, version, layout, install))
    # Whoever waits for the server watches the port for calls, so that one opens last.
    with _listen(port + 1 if stream_port is None else stream_port) as streams, _listen(port) as calls:
        asyncio.run(_Server(world, streams.getsockname()[1]).run(calls, streams, on_ready))
    raise KeyboardInterrupt


def _listen(port: int) -> socket.socket:
    try:
        return socket.create_server((LOOPBACK, port))
    except (OSError, OverflowError) as error:
        reason = os.strerror(error.errno) if isinstance(error, OSError) and error.errno else "no such port"
        raise CompatkitError(
            "port-unavailable",
            f"The stand-in cannot listen on port {port}: {reason}.",
            "Choose another port. A server takes two: the one that you give and the next.",
        ) from error


class _Server:
    def __init__(self, world: World, stream_port: int) -> None:
        self._world = world
        self._dispatcher = Dispatcher(world, stream_port)
        self._describe = partial(encoding.describe, layout=world.layout, stream_port=stream_port)
        self._streams = Streams(world)
        self._brake = Brake()
        self._last_frame = time.monotonic()
        self._is_loading = False

    async def run(self, calls: socket.socket, streams: socket.socket, on_ready: Callable[[], None]) -> None:
        """Returns once a signal has come that would have raised KeyboardInterrupt, perhaps half-way through a call."""
        servers = [
            await asyncio.start_server(self._streams.serve, sock=streams),
            await asyncio.start_server(self._converse, sock=calls),
        ]
        clock = asyncio.create_task(self._run_freely())
        for number in signal.valid_signals():
            if signal.getsignal(number) is signal.default_int_handler:
                with suppress(NotImplementedError):
                    asyncio.get_running_loop().add_signal_handler(number, clock.cancel)
        on_ready()
        with suppress(asyncio.CancelledError):
            await clock
        for server in servers:
            server.close()
        await asyncio.sleep(_SHORTEST_FREE_FRAME)  # Connections that were just accepted must start before they can end.

    async def _run_freely(self) -> None:
        """Frames that nobody asked for, while anyone is watching."""
        while True:
            await self._streams.wait_until(lambda: STATE_STREAM in self._streams.listeners)
            interval = self._world.settings.fixed_seconds or _FRAME_SECONDS
            await asyncio.sleep(min(max(interval, _SHORTEST_FREE_FRAME), _FRAME_SECONDS))
            if not (self._world.settings.synchronous or self._is_loading):
                self._frame()

    async def _converse(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        send_promptly(writer)
        peer = Connection(reader, writer)
        polled = polled_last_frame = False
        with closing(writer), suppress(NotRpc, EOFError, OSError, asyncio.CancelledError):
            while await peer.has_call():
                call = peer.calls.popleft()
                if self._world.traffic_managers and self._brake.should_delay(call):
                    await peer.has_call(_BRAKE_DELAY)
                episode, reply = self._world.episode, self._dispatcher.answer(call)
                polled |= call.name == SETTINGS_POLL
                if is_loading := self._world.episode != episode:
                    await self._finish_loading(peer, reply)
                if self._world.cues:
                    if self._world.settings.synchronous:
                        polled |= await self._let_client_catch_up(peer, poll_due=polled_last_frame and not polled)
                        polled, polled_last_frame = False, polled
                        await self._streams.wait_for_listeners()
                    while self._world.cues:
                        self._world.cues -= 1
                        self._frame()
                    await self._let_client_sense()
                if not is_loading:
                    peer.reply(reply)

    async def _finish_loading(self, peer: Connection, reply: bytes) -> None:
        """At this reply a client from 0.9.15 on drops its episode, and crashes if it is still handling a state.

        So no state is sent around it, and the calls that the last one led to are answered first.
        """
        deadline = time.monotonic() + _LOADING_SECONDS
        self._is_loading = True
        try:
            while (left := deadline - time.monotonic()) > 0 and await peer.has_call(left):
                peer.reply(self._dispatcher.answer(peer.calls.popleft()))
            peer.reply(reply)
            await peer.has_call(_LOADING_SECONDS)
        finally:
            self._is_loading = False

    async def _let_client_catch_up(self, peer: Connection, *, poll_due: bool) -> bool:
        """Clients have races that the simulator's slow frames hide, and that end in waiting for ever.

        Tells whether a poll was answered meanwhile.
        """
        if not self._world.layout.blocking_tick:
            # `wait_for_tick` misses a frame that comes before it has begun.
            await peer.has_call(_UNAWAITED_TICK_DELAY)
        elif self._world.traffic_managers:
            # A traffic manager polls and then sleeps, and misses a frame that comes just as it falls asleep.
            await peer.has_call(_LONGEST_POLL_WAIT if poll_due else _TRAFFIC_MANAGER_DELAY)
            if peer.calls and peer.calls[0].name == SETTINGS_POLL:
                peer.reply(self._dispatcher.answer(peer.calls.popleft()))
                await peer.has_call(_TRAFFIC_MANAGER_DELAY)
                return True
        return False

    async def _let_client_sense(self) -> None:
        """A client works out lane invasions from the state, while the simulator is still drawing the frame's images."""
        kinds = {actor.kind for actor in self._world.spawned.values() if isinstance(actor, Sensor)}
        if kinds.intersection(self._world.layout.client_side_sensors) and kinds.intersection(CAMERAS):
            await asyncio.sleep(_DRAWING_SECONDS)

    def _frame(self) -> None:
        world, now = self._world, time.monotonic()
        passed = min(max(now - self._last_frame, 1e-3), _LONGEST_FREE_FRAME)
        self._last_frame = now
        world.step(world.settings.fixed_seconds or (_FRAME_SECONDS if world.settings.synchronous else passed))
        # Readings go first, so that they have arrived when the state releases the client's `tick`.
        for stream in list(self._streams.listeners):
            if isinstance(sensor := world.actors.get(stream), Sensor):
                for body in sensors.readings(world, sensor, self._describe):
                    self._streams.send(stream, encoding.message(world, sensor.kind, sensor.pose, body))
        phantoms = [Actor(PHANTOM_ID, "", Pose())] if self._brake.engaged else []
        self._streams.send(STATE_STREAM, encoding.state_message(world, *phantoms))


class Brake:
    """Slows a traffic manager that is not in synchronous mode.

    It is a thread of the client that loops without pause. Later ones ask for the settings on each turn, and a late
    answer slows them. Earlier ones wait for nothing, and queue batches faster than they can send them until memory
    runs out. They do ask about any actor that they have not met, so while they flood, states list one that is never
    described.
    """

    def __init__(self) -> None:
        self._batches: deque[float] = deque(maxlen=_FLOOD_BATCHES)
        self._engaged_until = 0.0
        self._previous = ""

    @property
    def engaged(self) -> bool:
        return time.monotonic() < self._engaged_until

    def should_delay(self, call: Call) -> bool:
        """Give it every call that comes while a traffic manager is running."""
        previous, self._previous = self._previous, call.name
        if call.name == "apply_batch" and call.arguments[:1] == [[True]]:  # Nobody waits for this one.
            now = time.monotonic()
            self._batches.append(now)
            if self.engaged or (len(self._batches) == _FLOOD_BATCHES and now - self._batches[0] < _FLOOD_SECONDS):
                self._engaged_until = now + _RELEASE_SECONDS
        return call.name == previous == SETTINGS_POLL or call.arguments[-1:] == [[PHANTOM_ID]]
