"""Methods that pandas removed."""

import pandas as pd

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def append_to_frame(
    self: "Any", other: "Any", ignore_index: bool = False, verify_integrity: bool = False, sort: bool = False
) -> "Any":
    if isinstance(other, dict):
        if not ignore_index:
            raise TypeError("Can only append a dict if ignore_index=True")
        other = pd.Series(other)
    if isinstance(other, pd.Series):
        if other.name is None and not ignore_index:
            raise TypeError("Can only append a Series if ignore_index=True or if the Series has a name")
        frames = [other.to_frame().T.infer_objects().rename_axis(self.index.name)]
    elif not isinstance(other, (list, tuple)):
        frames = [other]
    elif not other or isinstance(other[0], pd.DataFrame):
        frames = list(other)
    else:
        frames = [pd.DataFrame(other)]
    joined = pd.concat([self, *frames], ignore_index=ignore_index, verify_integrity=verify_integrity, sort=bool(sort))
    return joined.__finalize__(self)


def append_to_series(
    self: "Any", to_append: "Any", ignore_index: bool = False, verify_integrity: bool = False
) -> "Any":
    others = to_append if isinstance(to_append, (list, tuple)) else [to_append]
    return pd.concat([self, *others], ignore_index=ignore_index, verify_integrity=verify_integrity)


def as_matrix(self: "Any", columns: "Any" = None) -> "Any":
    return (self if columns is None else self.reindex(columns=columns)).to_numpy()
