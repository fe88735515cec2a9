"""msgpack-rpc as CARLA speaks it: bytes to calls, and calls to replies."""

from __future__ import annotations

import logging
import struct
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import msgpack

from compatkit.simulator.handshake import STAND_IN_CALL
from compatkit.simulator.standin.actor_calls import ActorCalls
from compatkit.simulator.standin.wire import Refusal, optional
from compatkit.simulator.standin.world import World
from compatkit.simulator.standin.world_calls import WorldCalls

_log = logging.getLogger(__name__)

_REQUEST, _RESPONSE, _NOTIFICATION = range(3)
_LONGEST_MESSAGE = 16 << 20
_LONGEST_LIST = 1 << 16
# How arguments of the wrong number, type or size show.
_MALFORMED = (TypeError, ValueError, LookupError, AttributeError, ArithmeticError, RecursionError, struct.error)
# The simulator takes a frame over each of these, and code relies on seeing the result at once.
_END_A_FREE_RUNNING_FRAME = ("spawn_actor", "spawn_actor_with_parent", "destroy_actor")


class NotRpc(Exception):
    """The peer speaks something else, and nothing more that it sends can be understood."""


class Call(NamedTuple):
    # None if the caller wants no reply.
    id: int | None
    name: str
    arguments: list[Any]


class Decoder:
    """One connection's bytes, in whatever pieces they come."""

    def __init__(self) -> None:
        self._unpacker = msgpack.Unpacker(
            max_buffer_size=_LONGEST_MESSAGE, max_array_len=_LONGEST_LIST, max_map_len=0, unicode_errors="replace"
        )

    def feed(self, data: bytes) -> Iterator[Call]:
        try:
            self._unpacker.feed(data)
            for message in self._unpacker:
                match message:
                    case [kind, int(call_id), str(name), list(arguments)] if kind == _REQUEST:
                        yield Call(call_id, name, arguments)
                    case [kind, str(name), list(arguments)] if kind == _NOTIFICATION:
                        yield Call(None, name, arguments)
                    case _:
                        raise NotRpc
        except (msgpack.UnpackException, *_MALFORMED) as error:
            raise NotRpc from error


class Dispatcher:
    def __init__(self, world: World, stream_port: int) -> None:
        self._world = world
        self._handlers: dict[str, Callable[..., Any]] = {
            name: getattr(calls, name)
            for calls in (WorldCalls(world, stream_port), ActorCalls(world, stream_port))
            for name in dir(calls)
            if not name.startswith("_")
        }
        self._reported: set[str] = set()

    def answer(self, call: Call) -> bytes:
        """Carry out a call, and give what to send back."""
        try:
            return _reply(call, self._result(call))
        except (Refusal, *_MALFORMED) as error:
            return _reply(call, _failure(call.name, error))

    def _result(self, call: Call) -> object:
        world = self._world
        arguments = call.arguments[1:] if world.layout.call_metadata else call.arguments
        if call.name == "apply_batch":
            commands, tick = arguments
            results = [self._outcome(command) for command in commands]
            world.cues += bool(tick)
            return results
        value = True if call.name == STAND_IN_CALL else self._handler(call.name)(*arguments)
        if call.name in _END_A_FREE_RUNNING_FRAME and not world.settings.synchronous:
            world.cues += 1
        return [[False]] if value is None or call.name in world.layout.void_calls else [[1, value]]

    def _handler(self, name: str) -> Callable[..., Any]:
        if name in self._handlers:
            return self._handlers[name]
        complaint = f"the compatkit stand-in does not implement the call {name[:80]!r}"
        # Clients discard the reply to many calls, so the log is the only place where those can fail.
        if complaint not in self._reported and len(self._reported) < 100:
            self._reported.add(complaint)
            _log.warning(complaint)
        raise Refusal(complaint)

    def _outcome(self, command: Any, future_actor: int | None = None) -> list[object]:
        """Carry out one command of a batch. The commands chained to a spawn apply to the new actor."""
        try:
            [[index, fields]] = command
            name = self._world.layout.commands[index]
            if name == "spawn":
                description, transform, parent, *_, chained = fields
                actor = self._handlers["spawn_actor"](description, transform, optional(parent))[0]
                for follower in chained:
                    self._outcome(follower, actor)
            else:
                actor = future_actor or fields[0]
                self._handler(name)(actor, *fields[1:])
        except (Refusal, *_MALFORMED) as error:
            return _failure("a batch command", error)
        return [[1, actor]]


def _failure(what: str, error: Exception) -> list[object]:
    """Clients read this as an error whether or not the call returns a value."""
    return [[0, [str(error) if isinstance(error, Refusal) else f"bad arguments to {what}: {error}"]]]


def _reply(call: Call, result: object) -> bytes:
    return b"" if call.id is None else bytes(msgpack.packb([_RESPONSE, call.id, None, result]))
