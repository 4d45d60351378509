"""Each operator's attributes, read from the flatbuffer and range-checked."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Any, Protocol, TypeVar

import numpy as np
import tflite

from helia_aot.air import options as air
from helia_aot.air.enums import Activation, OpType, Padding
from helia_aot.air.graph import Graph, Node
from helia_aot.air.op_kinds import POOLS, REDUCTIONS
from helia_aot.errors import Unsupported

_Choice = TypeVar("_Choice", bound=IntEnum)
_EMPTY_TABLE = b"\x04\x00\x04\x00\x04\x00\x00\x00"  # A vtable with no fields, then its table.
_MAX_STEP = 1 << 16  # Of a stride, a dilation or a window.


def vector(table: Any, field: str, most: int = 64) -> tuple:
    """A flatbuffer's vector of numbers, which reads as empty when it is absent."""
    values = getattr(table, f"{field}AsNumpy")()  # A view, or else 0.
    present = len(values) if isinstance(values, np.ndarray) else 0
    if present > most:
        raise ValueError(f"a list of {present} numbers stands where at most {most} can")
    return tuple(values.tolist()) if present else ()


@dataclass(frozen=True)
class OperatorSource:
    """What a parser is given."""

    operator: tflite.Operator
    node: Node
    read_graph: Callable[[int], Graph]

    def table(self, name: str) -> Any:
        """The options table of this name. One that is absent reads as the schema's defaults."""
        table = getattr(tflite, name)()
        stored = self.operator.BuiltinOptions()
        if stored and self.operator.BuiltinOptionsType() == getattr(tflite.BuiltinOptions, name):
            table.Init(stored.Bytes, stored.Pos)
        else:
            table.Init(_EMPTY_TABLE, 4)
        return table

    def decomposition(self) -> Graph:
        """The subgraph of a composite."""
        table, stored = tflite.StableHLOCompositeOptions(), self.operator.BuiltinOptions2()
        if not stored:
            raise Unsupported("it names no subgraph", "Export the model again.")
        table.Init(stored.Bytes, stored.Pos)
        return self.read_graph(table.DecompositionSubgraphIndex())

    def custom_data(self) -> bytes:
        is_empty = not self.operator.CustomOptionsLength()
        return b"" if is_empty else self.operator.CustomOptionsAsNumpy().tobytes()


Parser = Callable[[OperatorSource], Any]


def _choice(kind: type[_Choice], value: int) -> _Choice:
    if value not in [*kind]:
        raise Unsupported(f"its {kind.__name__.lower()} is {value}, which is not a known one")
    return kind(value)


def _positive(what: str, value: int) -> int:
    if not 1 <= value <= _MAX_STEP:
        raise Unsupported(f"its {what} is {value}, outside 1 to {_MAX_STEP}")
    return value


def _finite(what: str, value: float) -> float:
    if not math.isfinite(value):
        raise Unsupported(f"its {what} is {value}")
    return value


def _pair(what: str, height: int, width: int) -> air.Pair:
    return _positive(what, height), _positive(what, width)


def _stride(table: Any) -> air.Pair:
    return _pair("stride", table.StrideH(), table.StrideW())


def _activation(table: Any) -> Activation:
    activation = _choice(Activation, table.FusedActivationFunction())
    if activation is Activation.TANH:
        raise Unsupported("it has a fused TANH", "Make the tanh a layer of its own.")
    return activation


def _activation_only(table: Any) -> air.ActivationOptions:
    return air.ActivationOptions(_activation(table))


def _int32_sums(table: Any) -> bool:
    """A depthwise convolution's options have no such field."""
    stored = getattr(table, "QuantizedBiasType", None)
    return stored is not None and stored() == tflite.TensorType.INT32


def _conv(table: Any) -> air.ConvOptions:
    dilation = _pair("dilation", table.DilationHFactor(), table.DilationWFactor())
    padding = _choice(Padding, table.Padding())
    return air.ConvOptions(
        padding, _stride(table), dilation, _activation(table), _int32_sums(table)
    )


def _conv_3d(table: Any) -> air.Conv3dOptions:
    stride, dilation = table.StrideD(), table.DilationDFactor()
    return air.Conv3dOptions(
        _conv(table), _positive("stride", stride), _positive("dilation", dilation)
    )


def _transpose_conv(table: Any) -> air.ConvOptions:
    padding = _choice(Padding, table.Padding())
    return air.ConvOptions(padding, _stride(table), activation=_activation(table))


def _pool(table: Any) -> air.PoolOptions:
    window = _pair("window", table.FilterHeight(), table.FilterWidth())
    padding = _choice(Padding, table.Padding())
    return air.PoolOptions(window, _stride(table), padding, _activation(table))


def _fully_connected(table: Any) -> air.FullyConnectedOptions:
    if table.WeightsFormat():
        raise Unsupported(f"its weights are shuffled (format {table.WeightsFormat()})")
    return air.FullyConnectedOptions(_activation(table), table.KeepNumDims(), _int32_sums(table))


def _reshape(table: Any) -> air.ReshapeOptions:
    return air.ReshapeOptions(None if table.NewShapeIsNone() else vector(table, "NewShape"))


def _strided_slice(table: Any) -> air.StridedSliceOptions:
    masks = table.BeginMask(), table.EndMask(), table.EllipsisMask(), table.NewAxisMask()
    return air.StridedSliceOptions(*masks, table.ShrinkAxisMask(), table.Offset())


def _resize(table: Any) -> air.ResizeOptions:
    return air.ResizeOptions(table.AlignCorners(), table.HalfPixelCenters())


def _block(table: Any) -> air.BlockOptions:
    return air.BlockOptions(_positive("block size", table.BlockSize()))


def _lstm(table: Any) -> air.RecurrentOptions:
    return replace(_rnn(table), cell_clip=_finite("cell clip", table.CellClip()))


def _rnn(table: Any) -> air.RecurrentOptions:
    return air.RecurrentOptions(
        _choice(Activation, table.FusedActivationFunction()), table.TimeMajor()
    )


def bidirectional_options(source: OperatorSource) -> tuple[air.RecurrentOptions, bool]:
    """The options of each direction, and whether their outputs are joined."""
    table = source.table("BidirectionalSequenceLSTMOptions")
    return _lstm(table), table.MergeOutputs()


def _variable(table: Any) -> air.VariableOptions:
    parts = table.Container(), table.SharedName()
    return air.VariableOptions("/".join((part or b"").decode(errors="replace") for part in parts))


def _axis(table: Any) -> air.AxisOptions:
    return air.AxisOptions(table.Axis())


def _from(table_name: str, convert: Callable[[Any], object]) -> Parser:
    return lambda source: convert(source.table(table_name))


def _subgraphs(table_name: str, *fields: str) -> Parser:
    def parse(source: OperatorSource) -> None:
        table = source.table(table_name)
        source.node.subgraphs = [source.read_graph(getattr(table, field)()) for field in fields]

    return parse


# An operator with no attributes needs no parser.
_PARSERS: dict[str, Parser] = {
    OpType.ADD: _from("AddOptions", _activation_only),
    OpType.SUB: _from("SubOptions", _activation_only),
    OpType.MUL: _from("MulOptions", _activation_only),
    OpType.DIV: _from("DivOptions", _activation_only),
    OpType.L2_NORMALIZATION: _from("L2NormOptions", _activation_only),
    OpType.CONV_2D: _from("Conv2DOptions", _conv),
    OpType.CONV_3D: _from("Conv3DOptions", _conv_3d),
    OpType.DEPTHWISE_CONV_2D: _from("DepthwiseConv2DOptions", _conv),
    OpType.TRANSPOSE_CONV: _from("TransposeConvOptions", _transpose_conv),
    OpType.FULLY_CONNECTED: _from("FullyConnectedOptions", _fully_connected),
    OpType.BATCH_MATMUL: _from(
        "BatchMatMulOptions", lambda t: air.BatchMatmulOptions(t.AdjX(), t.AdjY())
    ),
    **dict.fromkeys(POOLS, _from("Pool2DOptions", _pool)),
    OpType.SOFTMAX: _from(
        "SoftmaxOptions", lambda t: air.SoftmaxOptions(_finite("beta", t.Beta()))
    ),
    OpType.LEAKY_RELU: _from(
        "LeakyReluOptions", lambda t: air.LeakyReluOptions(_finite("alpha", t.Alpha()))
    ),
    OpType.GELU: _from("GeluOptions", lambda t: air.GeluOptions(t.Approximate())),
    **dict.fromkeys(
        [*REDUCTIONS, OpType.REDUCE_ALL, OpType.REDUCE_ANY],
        _from("ReducerOptions", lambda t: air.ReduceOptions(t.KeepDims())),
    ),
    OpType.CUMSUM: _from("CumsumOptions", lambda t: air.CumsumOptions(t.Exclusive(), t.Reverse())),
    OpType.CONCATENATION: _from(
        "ConcatenationOptions", lambda t: air.ConcatenationOptions(t.Axis(), _activation(t))
    ),
    OpType.PACK: _from("PackOptions", _axis),
    OpType.UNPACK: _from("UnpackOptions", _axis),
    OpType.ONE_HOT: _from("OneHotOptions", _axis),
    OpType.RESHAPE: _from("ReshapeOptions", _reshape),
    OpType.SQUEEZE: _from("SqueezeOptions", lambda t: air.SqueezeOptions(vector(t, "SqueezeDims"))),
    OpType.STRIDED_SLICE: _from("StridedSliceOptions", _strided_slice),
    OpType.GATHER: _from("GatherOptions", lambda t: air.GatherOptions(t.Axis(), t.BatchDims())),
    OpType.MIRROR_PAD: _from("MirrorPadOptions", lambda t: air.MirrorPadOptions(t.Mode() == 1)),
    OpType.RESIZE_BILINEAR: _from("ResizeBilinearOptions", _resize),
    OpType.RESIZE_NEAREST_NEIGHBOR: _from("ResizeNearestNeighborOptions", _resize),
    OpType.SPACE_TO_DEPTH: _from("SpaceToDepthOptions", _block),
    OpType.DEPTH_TO_SPACE: _from("DepthToSpaceOptions", _block),
    OpType.SVDF: _from(
        "SVDFOptions", lambda t: air.SvdfOptions(_positive("rank", t.Rank()), _activation(t))
    ),
    OpType.UNIDIRECTIONAL_SEQUENCE_LSTM: _from("UnidirectionalSequenceLSTMOptions", _lstm),
    OpType.UNIDIRECTIONAL_SEQUENCE_RNN: _from("SequenceRNNOptions", _rnn),
    OpType.REVERSE_SEQUENCE: _from(
        "ReverseSequenceOptions", lambda t: air.ReverseSequenceOptions(t.BatchDim(), t.SeqDim())
    ),
    OpType.VAR_HANDLE: _from("VarHandleOptions", _variable),
    OpType.WHILE: _subgraphs("WhileOptions", "CondSubgraphIndex", "BodySubgraphIndex"),
    OpType.IF: _subgraphs("IfOptions", "ThenSubgraphIndex", "ElseSubgraphIndex"),
    OpType.CALL_ONCE: _subgraphs("CallOnceOptions", "InitSubgraphIndex"),
}


class ParserRegistry(Protocol):
    """What reading a file needs of a RegistryContext."""

    parsers: dict[str, Parser]

    def register_parser(self, op_type: str, parser: Parser) -> None: ...

    def knows(self, op_type: str, is_custom: bool) -> bool: ...


def register_default_litert_parsers(registry: ParserRegistry) -> None:
    for op_type, parser in _PARSERS.items():
        registry.register_parser(op_type, parser)
