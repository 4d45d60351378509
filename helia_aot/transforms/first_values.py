"""The values that state starts from."""

from dataclasses import replace

from helia_aot.air.enums import OpType
from helia_aot.air.graph import Model, Node, Tensor, lasting_state
from helia_aot.errors import CompileError, Unsupported
from helia_aot.interpreter import Interpreter
from helia_aot.registry import RegistryContext


def run_initialisers(model: Model, registry: RegistryContext) -> None:
    """Runs CALL_ONCE now, so that variables have their first values as data."""
    for node in [*model.main.nodes]:
        if node.type == OpType.CALL_ONCE:
            nodes = node.inner_nodes
            states = [*dict.fromkeys(t for n in nodes for t in n.outputs if t.is_state)]
            init = Model({"init": replace(node.subgraphs[0], outputs=states)})
            try:
                values = Interpreter(init, registry).run([])
            except Unsupported as refusal:
                raise CompileError(refusal.at(node.describe())) from refusal
            for state, value in zip(states, values, strict=True):
                state.data = value
            model.main.nodes.remove(node)
        elif node.touches_state:
            break
    written = {tensor for node in model.nodes for tensor in node.outputs}
    for node in model.nodes:
        for tensor in node.present_inputs:
            if tensor.is_state and tensor not in written:  # Then it keeps its first value.
                if tensor.data is None:
                    raise CompileError(_no_value(tensor).at(node.describe()))
                tensor.is_state = False


def _no_value(variable: Tensor) -> Unsupported:
    return Unsupported(
        f"the file holds no value for the variable {variable.name!r}",
        "The converter left the weights out. Convert from a SavedModel: model.export(folder), and "
        "then tf.lite.TFLiteConverter.from_saved_model(folder).",
    )


def start_each_run_afresh(model: Model) -> None:
    """Makes the main graph begin by giving all state its first value."""
    resets = []
    for state in lasting_state(model.nodes):
        first = Tensor.constant("first value", state.initial_value(), state.quant)
        resets.append(Node(OpType.RESHAPE, [first], [state], id="reset"))
    model.main.nodes[:0] = resets
