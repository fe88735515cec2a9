"""Modules that protoc generated before 3.19."""

import sys

from ..shim import Shim

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def finish_old_module(shim: Shim, module: "Any") -> bool:
    """Build the classes as today's generated code does, from the serialized file that the old code loads first.

    This keeps the native implementation, where the usual advice is the far slower one in pure Python.
    """
    error, names = sys.exc_info()[1], vars(module)
    if not (isinstance(error, TypeError) and "be created directly" in str(error) and "DESCRIPTOR" in names):
        return False
    from google.protobuf.internal import builder

    builder.BuildMessageAndEnumDescriptors(module.DESCRIPTOR, names)
    builder.BuildTopDescriptorsAndMessages(module.DESCRIPTOR, module.__name__, names)
    shim.fire()
    return True
