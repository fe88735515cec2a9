"""RLlib's default configurations, which were dictionaries in each algorithm's package."""

from ..aliases import restore
from ..shim import Shim

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def restore_default_config(shim: Shim, package: "Any") -> None:
    config = shim.data["config-classes"][package.__name__.rpartition(".")[2]]
    restore(shim, package, {"DEFAULT_CONFIG": lambda: getattr(package, config)().to_dict()})
