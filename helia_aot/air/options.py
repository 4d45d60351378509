"""Operators' attributes. Pairs are (height, width)."""

from dataclasses import dataclass

from helia_aot.air.enums import Activation, Padding

Pair = tuple[int, int]


@dataclass(frozen=True)
class ActivationOptions:
    activation: Activation = Activation.NONE


@dataclass(frozen=True)
class ConvOptions:
    padding: Padding = Padding.VALID
    stride: Pair = (1, 1)
    dilation: Pair = (1, 1)
    activation: Activation = Activation.NONE
    int32_sums: bool = False  # An int16 layer with no bias sums in 32 bits, not 64.
    pads: tuple[Pair, Pair] | None = None  # Of the rows and the columns, in place of `padding`.
    shares_border: bool = False  # The next line's first pixels already hold a line's right padding.


@dataclass(frozen=True)
class Conv3dOptions:
    frame: ConvOptions
    stride: int  # From frame to frame, as is the dilation.
    dilation: int


@dataclass(frozen=True)
class PoolOptions:
    window: Pair
    stride: Pair
    padding: Padding = Padding.VALID
    activation: Activation = Activation.NONE


@dataclass(frozen=True)
class FullyConnectedOptions:
    activation: Activation = Activation.NONE
    keep_dims: bool = False
    int32_sums: bool = False


@dataclass(frozen=True)
class BatchMatmulOptions:
    transpose_left: bool = False
    transpose_right: bool = False


@dataclass(frozen=True)
class SoftmaxOptions:
    beta: float = 1.0


@dataclass(frozen=True)
class LeakyReluOptions:
    alpha: float


@dataclass(frozen=True)
class GeluOptions:
    approximate: bool = False


@dataclass(frozen=True)
class ReduceOptions:
    keep_dims: bool = False


@dataclass(frozen=True)
class CumsumOptions:
    exclusive: bool = False
    reverse: bool = False


@dataclass(frozen=True)
class AxisOptions:
    axis: int


@dataclass(frozen=True)
class ConcatenationOptions:
    axis: int
    activation: Activation = Activation.NONE


@dataclass(frozen=True)
class ReshapeOptions:
    new_shape: tuple[int, ...] | None = None


@dataclass(frozen=True)
class SqueezeOptions:
    axes: tuple[int, ...] = ()


@dataclass(frozen=True)
class StridedSliceOptions:
    begin_mask: int = 0
    end_mask: int = 0
    ellipsis_mask: int = 0
    new_axis_mask: int = 0
    shrink_axis_mask: int = 0
    end_is_offset: bool = False


@dataclass(frozen=True)
class GatherOptions:
    axis: int = 0
    batch_dims: int = 0


@dataclass(frozen=True)
class MirrorPadOptions:
    symmetric: bool = False


@dataclass(frozen=True)
class ResizeOptions:
    align_corners: bool = False
    half_pixel_centers: bool = False


@dataclass(frozen=True)
class BlockOptions:
    block_size: int


@dataclass(frozen=True)
class SvdfOptions:
    rank: int
    activation: Activation = Activation.NONE
    shares_memory: bool = False  # With another node, or as an output, so its order matters.


@dataclass(frozen=True)
class RecurrentOptions:
    activation: Activation
    time_major: bool
    cell_clip: float = 0.0


@dataclass(frozen=True)
class ReverseSequenceOptions:
    batch_axis: int
    time_axis: int


@dataclass(frozen=True)
class VariableOptions:
    name: str
