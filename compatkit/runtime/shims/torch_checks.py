"""What old torch let pass, and later releases refuse."""

import contextlib
import functools
import inspect

from ..shim import Shim

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def index_scalars(shim: Shim, torch: "Any") -> None:
    real = torch.Tensor.__getitem__

    def __getitem__(tensor: "Any", index: "Any") -> "Any":
        if type(index) is int and index == 0 and tensor.dim() == 0:
            shim.fire()
            return tensor.item()
        return real(tensor, index)

    torch.Tensor.__getitem__ = __getitem__


def mix_masks(shim: Shim, torch: "Any") -> None:
    """Comparisons gave bytes, so code subtracts their results and makes its own masks of bytes."""
    subtract = torch.Tensor.__rsub__

    def __rsub__(tensor: "Any", other: "Any") -> "Any":
        if tensor.dtype is not getattr(torch, "bool", None):
            return subtract(tensor, other)
        shim.fire()
        return ~tensor if type(other) is int and other == 1 else subtract(tensor.float(), other)

    def taking_bytes(real: "Any") -> "Any":
        def method(tensor: "Any", mask: "Any", *arguments: "Any", **options: "Any") -> "Any":
            if mask.dtype is torch.uint8 and hasattr(torch, "bool"):
                shim.fire()
                mask = mask.bool()
            return real(tensor, mask, *arguments, **options)

        return method

    torch.Tensor.__rsub__ = __rsub__
    for name in ("masked_fill", "masked_fill_", "masked_select", "masked_scatter", "masked_scatter_"):
        setattr(torch.Tensor, name, taking_bytes(getattr(torch.Tensor, name)))


def skip_validation(shim: Shim, module: "Any") -> None:
    """Parameters are still checked, since that is how a diverged run shows."""
    real = module.Distribution._validate_sample

    def _validate_sample(distribution: "Any", value: "Any") -> None:
        try:
            real(distribution, value)
        except ValueError:
            shim.fire()

    if module.Distribution._validate_args:
        module.Distribution._validate_sample = _validate_sample


def accept_plain_steps(shim: Shim, torch: "Any") -> None:
    """Optimisers that share their state between processes fill it in themselves, with a step count of 0."""

    def lenient(real: "Any") -> "Any":
        @functools.wraps(real)
        def step(optimiser: "Any", *arguments: "Any", **options: "Any") -> "Any":
            for state in optimiser.state.values():
                if isinstance(state.get("step"), int):
                    shim.fire()
                    state["step"] = torch.tensor(float(state["step"]))
            return real(optimiser, *arguments, **options)

        return step

    for kind in (torch.optim.Adam, torch.optim.AdamW, torch.optim.RMSprop):
        # The keyword and the tensors came together.
        if "step" in vars(kind) and "capturable" in inspect.signature(kind.__init__).parameters:
            kind.step = lenient(kind.step)


def hide_updates(shim: Shim, torch: "Any") -> None:
    preserve = getattr(torch.autograd, "_unsafe_preserve_version_counter", None)
    if preserve is None:
        return
    from torch.optim.optimizer import register_optimizer_step_post_hook, register_optimizer_step_pre_hook

    steps = {}  # type: dict[int, contextlib.ExitStack]

    def before(optimiser: "Any", *_call: "Any") -> None:
        shim.fire()
        stack = steps.setdefault(id(optimiser), contextlib.ExitStack())
        for group in optimiser.param_groups:
            for parameter in group["params"]:
                stack.enter_context(preserve(parameter))

    register_optimizer_step_pre_hook(before)
    register_optimizer_step_post_hook(lambda optimiser, *_: steps.pop(id(optimiser), contextlib.ExitStack()).close())
