"""PARL on a machine with loopback alone."""

import functools

from ..shim import Shim

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def fall_back_to_loopback(shim: Shim, machine_info: "Any") -> None:
    look_up = machine_info.get_ip_address

    @functools.wraps(look_up)
    def get_ip_address() -> "Any":
        address = look_up()
        if address is None:
            shim.fire()
            return "127.0.0.1"
        return address

    machine_info.get_ip_address = get_ip_address
