"""What a float model would gain from being int8, by the target's estimates."""

from helia_aot.air.enums import DType, OpType
from helia_aot.air.graph import Model, Node
from helia_aot.aot.operators.linear.weighted import WeightedLayer
from helia_aot.compiler import Cpu
from helia_aot.registry import RegistryContext

LEAST_GAIN = 1.5
FEWEST_CYCLES = 10_000  # Below this, calls and conversions take most of the time.


def float_layers(model: Model) -> list[Node]:
    computing = (node for node in model.nodes if node.type != OpType.DEQUANTIZE)
    return [node for node in computing if any(t.dtype is DType.FLOAT32 for t in node.outputs)]


def int8_hint(model: Model, cpu: Cpu) -> str | None:
    """None unless `quantize` takes the model, and it would be clearly quicker."""
    nodes, costs = float_layers(model), cpu.core.target.costs
    if len(nodes) < len(model.nodes) / 2 or len(model.graphs) > 1 or model.has_state:
        return None
    operators = [*map(RegistryContext.default().operator_for, nodes)]
    layers = [operator for operator in operators if isinstance(operator, WeightedLayer)]
    now = sum(map(costs.cycles, operators)) + costs.call_cycles * len(operators)
    narrower = DType.FLOAT32.size - DType.INT8.size
    saved = sum(layer.macs() for layer in layers) * narrower * costs.mac_cycles
    if now < FEWEST_CYCLES or (gain := now / (now - saved)) < LEAST_GAIN:
        return None
    return (
        f"The model computes in float32. As int8 it would run about {gain:.1f} times as fast: "
        "`bento-pack quantize MODEL --data FILE -o int8.tflite` makes one and measures it."
    )
