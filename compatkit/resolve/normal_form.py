"""A request as a lock answers it. Every sync needs this, and nothing else of the resolver."""

from __future__ import annotations

import dataclasses

from compatkit.core.errors import InputError
from compatkit.matrix.catalog import Catalog
from compatkit.matrix.request import Request, combined, name_of


def normalised(request: Request, catalog: Catalog) -> Request:
    """`--with carla==0.9.12` means `--carla 0.9.12`."""
    if not request.selects_versions:
        raise InputError(
            "empty-request",
            "Nothing says which versions are wanted.",
            "Give a selector, as in `compatkit resolve --carla 0.9.11`; `compatkit matrix list` shows the stacks.",
        )
    if request.shims:
        from compatkit.matrix.shims import select_shims

        select_shims(catalog, request.shims)
    if client := combined(request.requires).get("carla"):
        others = tuple(each for each in request.requires if name_of(each) != "carla")
        return dataclasses.replace(request, carla=request.carla or str(client.specifier) or ">0", requires=others)
    return request
