"""Sets of operators that passes treat alike."""

from helia_aot.air.enums import Activation, OpType
from helia_aot.air.graph import Node, Tensor


def types_named(names: str) -> frozenset[str]:
    return frozenset(map(OpType, names.split()))


CONVOLUTIONS = types_named("CONV_2D DEPTHWISE_CONV_2D")
POOLS = types_named("MAX_POOL_2D AVERAGE_POOL_2D L2_POOL_2D")
RESHAPES = types_named("RESHAPE EXPAND_DIMS SQUEEZE")
UNARY = types_named(
    "ABS CAST CEIL COS DEQUANTIZE ELU EXP FLOOR GELU HARD_SWISH LEAKY_RELU LOG LOGICAL_NOT NEG "
    "LOGISTIC QUANTIZE RELU RELU_0_TO_1 RELU_N1_TO_1 RELU6 ROUND RSQRT SIGN SIN SQRT SQUARE TANH "
    "COMPLEX_ABS IMAG REAL"
)
BROADCASTING = types_named(
    "ADD ADD_N DIV EQUAL FLOOR_DIV FLOOR_MOD GREATER GREATER_EQUAL LESS LESS_EQUAL LOGICAL_AND "
    "LOGICAL_OR MAXIMUM MINIMUM MUL NOT_EQUAL POW PRELU SELECT_V2 SQUARED_DIFFERENCE SUB"
)
OVER_LAST_AXIS = types_named("SOFTMAX LOG_SOFTMAX L2_NORMALIZATION")
REDUCTIONS = types_named("MEAN SUM REDUCE_MAX REDUCE_MIN REDUCE_PROD")
# Their state is only working memory for the steps of one window.
FUSED_RECURRENT = types_named("UNIDIRECTIONAL_SEQUENCE_LSTM UNIDIRECTIONAL_SEQUENCE_RNN")
PADS = types_named("PAD PADV2")


def ends_in_relu(node: Node) -> bool:
    """Whether it turns each negative result into 0."""
    fused = getattr(node.options, "activation", None)
    return node.type in (OpType.RELU, OpType.RELU6) or fused in (Activation.RELU, Activation.RELU6)


def next_layer(node: Node, sole_consumers: dict[Tensor, Node]) -> tuple[list[Node], Node | None]:
    """The reshapes that follow a node, and the one node that reads the last of them."""
    if not node.outputs:
        return [], None
    reshapes = []
    while (reader := sole_consumers.get(node.output)) and reader.type in RESHAPES:
        reshapes.append(node := reader)
    return reshapes, reader
