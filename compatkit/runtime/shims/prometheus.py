"""prometheus-client's empty address."""

from ..shim import Shim

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def accept_empty_address(shim: Shim, exposition: "Any") -> None:
    look_up = getattr(exposition, "_get_best_family", None)
    if look_up is None:
        return

    def _get_best_family(address: str, port: int) -> "Any":
        if address == "":
            shim.fire()
            address = "0.0.0.0"  # What an empty address means to a socket.
        return look_up(address, port)

    exposition._get_best_family = _get_best_family
