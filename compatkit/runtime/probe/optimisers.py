"""Where parameter updates happen: torch, TensorFlow 1 and 2, Keras and Paddle."""

import sys

from .. import hooks
from .counters import UPDATES
from .wrapping import count_calls, count_in_subclasses

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Iterable

# Keras has moved its optimisers' base class with nearly every release.
_EAGER_OPTIMISERS = (
    "tensorflow.python.training.optimizer",
    "tensorflow.python.keras.optimizer_v2.optimizer_v2",
    "keras.optimizer_v2.optimizer_v2",
    "keras.optimizers.optimizer_v2.optimizer_v2",
    "keras.optimizers.optimizer_experimental.optimizer",
    "keras.optimizers.legacy.optimizer_v2",
    "keras.optimizers.optimizer",
    "keras.src.optimizers.legacy.optimizer_v2",
    "keras.src.optimizers.optimizer",
    "keras.src.optimizers.base_optimizer",
    "tf_keras.src.optimizers.legacy.optimizer_v2",
    "tf_keras.src.optimizers.optimizer",
)
_TRACED_FUNCTIONS = (
    "tensorflow.python.eager.function",
    "tensorflow.python.eager.polymorphic_function.monomorphic_function",
    "tensorflow.python.eager.polymorphic_function.concrete_function",
)
_VERDICT = "_compatkit_trains"


def arm() -> None:
    for module in ("torch.optim.optimizer", "paddle.optimizer.optimizer"):
        hooks.after_import(module, _on_optimiser_with_step)
    for module in ("paddle.optimizer.optimizer", "paddle.fluid.optimizer"):
        hooks.after_import(module, _on_paddle_minimize)
    for module in _EAGER_OPTIMISERS:
        hooks.after_import(module, _on_eager_optimiser)
    for module in _TRACED_FUNCTIONS:
        hooks.after_import(module, _on_traced_functions)
    hooks.after_import("tensorflow.python.client.session", _on_sessions)
    for module in ("paddle.fluid.executor", "paddle.base.executor"):
        hooks.after_import(module, lambda found: count_calls(found.Executor, "run", UPDATES, program_trains))


def _on_optimiser_with_step(module: "Any") -> None:
    count_in_subclasses(module.Optimizer, "step", UPDATES, has_gradients)


def _on_paddle_minimize(module: "Any") -> None:
    """It updates at once in dygraph mode, and otherwise only adds to a program."""
    count_in_subclasses(module.Optimizer, "minimize", UPDATES, lambda *_, **__: module.framework.in_dygraph_mode())


def has_gradients(optimiser: "Any", *_arguments: "Any", **_options: "Any") -> bool:
    # Paddle's list holds groups or bare parameters.
    listed = getattr(optimiser, "param_groups", None) or optimiser._parameter_list
    groups = (each if isinstance(each, dict) else {"params": [each]} for each in listed)
    return any(parameter.grad is not None for group in groups for parameter in group["params"])


def _on_eager_optimiser(module: "Any") -> None:
    for name in ("Optimizer", "OptimizerV2", "_BaseOptimizer", "BaseOptimizer"):
        for method in ("apply_gradients", "apply") if hasattr(module, name) else ():
            count_calls(getattr(module, name), method, UPDATES, is_eager)


def is_eager(*_arguments: "Any", **_options: "Any") -> bool:
    """While a graph is being built, nothing is updated yet."""
    context = sys.modules.get("tensorflow.python.eager.context")
    return context is None or bool(context.executing_eagerly())


def _on_traced_functions(module: "Any") -> None:
    if hasattr(module, "ConcreteFunction"):
        count_calls(module.ConcreteFunction, "_call_flat", UPDATES, function_trains)


def function_trains(function: "Any", *_arguments: "Any", **_options: "Any") -> bool:
    if _VERDICT not in vars(function):
        graph = function.graph.as_graph_def()
        nodes = list(graph.node) + [node for inner in graph.library.function for node in inner.node_def]
        setattr(function, _VERDICT, _trains((node.op, node.name) for node in nodes))
    return getattr(function, _VERDICT) and is_eager()


def _on_sessions(module: "Any") -> None:
    count_calls(module.BaseSession, "_do_run", UPDATES, run_trains)
    # Keras prepares its calls once, and then goes round `run`.
    prepared = getattr(module.BaseSession, "_Callable", None)
    if prepared:
        prepare = prepared.__init__

        def remember(self: "Any", session: "Any", options: "Any") -> None:
            prepare(self, session, options)
            setattr(self, _VERDICT, run_trains(session, None, options.target, options.fetch))

        prepared.__init__ = remember
        count_calls(prepared, "__call__", UPDATES, lambda self, *_, **__: getattr(self, _VERDICT))


def run_trains(session: "Any", _handle: "Any", targets: "Any", fetches: "Any", *_rest: "Any") -> bool:
    # The first releases pass names.
    asked = [
        session.graph.as_graph_element(goal) if isinstance(goal, (bytes, str)) else goal
        for goal in [*targets, *fetches]
    ]
    goals = [getattr(goal, "op", goal) for goal in asked]
    for goal in goals:
        if not hasattr(goal, _VERDICT):
            setattr(goal, _VERDICT, _trains((op.type, op.name) for op in _needed_for(goal)))
    return any(getattr(goal, _VERDICT) for goal in goals)


def _needed_for(goal: "Any") -> "list[Any]":
    found, seen = [goal], {id(goal)}
    for op in found:
        for earlier in [tensor.op for tensor in op.inputs] + list(op.control_inputs):
            if id(earlier) not in seen:
                seen.add(id(earlier))
                found.append(earlier)
    return found


def _trains(operations: "Iterable[tuple[str, str]]") -> bool:
    """An optimiser's own operation, or an assignment beside gradients. Initialisers and target copies have neither."""
    assigns = gradients = False
    for kind, name in operations:
        if kind.startswith(("Apply", "ResourceApply", "SparseApply", "ResourceSparseApply")):
            return True
        assigns = assigns or kind.startswith("Assign")
        gradients = gradients or any(part.startswith(("gradients", "gradient_tape")) for part in name.split("/")[:-1])
    return assigns and gradients


def program_trains(_executor: "Any", program: "Any" = None, *_arguments: "Any", **_options: "Any") -> bool:
    if program is None:
        program = sys.modules.get("paddle.static", sys.modules.get("paddle.fluid")).default_main_program()  # type: ignore[union-attr]
    program = getattr(program, "_program", None) or program
    return any("ParamOut" in op.output_names for op in program.global_block().ops)
