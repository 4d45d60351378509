"""Resizes. Where each output row and column comes from is worked out here, and stored."""

from collections.abc import Sequence
from functools import cached_property, reduce

import numpy as np

from helia_aot.air.builder import Builder
from helia_aot.air.enums import DType, OpType
from helia_aot.air.graph import Node, Shape
from helia_aot.aot.operators.base import CtxBufUsage, Overlap, rule
from helia_aot.aot.operators.common_rules import KeepsType, takes_images
from helia_aot.aot.operators.descriptor import Descriptor
from helia_aot.aot.operators.kernel_runtime import KernelCall, KernelHelper
from helia_aot.fixed_point import round_half_away, rounding_shift_right

_ROW = Descriptor(
    "resize_row",
    "The two rows of the input that are blended, and the weight of each.",
    **dict.fromkeys(("top", "bottom", "top_weight", "bottom_weight"), "int32_t"),
)
_RESIZE = Descriptor(
    "resize",
    "Tables hold offsets in bytes. For the nearest neighbour they have one for each output. For "
    "bilinear, rows are structs, and the columns have three arrays: left, right, and the right's "
    "weight. A weight is a float's bits, or an integer with the routine's bits of fraction.",
    input="const char *",
    output="void *",
    row_table="const void *",
    column_table="const int32_t *",
    rows="int32_t",
    columns="int32_t",
    pixel_bytes="int32_t",
)
NEAREST = KernelHelper("resize_nearest", descriptor=_RESIZE)
BILINEAR = KernelHelper("resize_bilinear", headers=(_ROW,), descriptor=_RESIZE)
_WEIGHT_BITS = 10
_SHORT_WEIGHT_BITS = 4  # A byte times two weights of so many bits fits 16.
_EXACT_WEIGHT_BITS = 7  # A byte times two weights of so many bits is exact in float32.
_MAX_LENGTH = 1 << 16


class Resize(KeepsType):
    REQUIRED_INPUTS = 2
    CONSTANT_INPUTS = (1,)
    CTX_BUF_USAGE = CtxBufUsage.NO_CTX  # resize_nearest and resize_bilinear, with any features.

    input_rank = takes_images

    @rule(f"The new size is two int32 numbers from 1 to {_MAX_LENGTH}")
    def new_size(self) -> object:
        size = self.node.input(1)
        if size.dtype is not DType.INT32 or size.size != 2:
            return size.describe()
        fits = ((size.values >= 1) & (size.values <= _MAX_LENGTH)).all()
        return None if fits else size.values.tolist()

    def infer_shapes(self) -> Sequence[Shape]:
        batch, _, _, channels = self.node.input().shape
        return [(batch, *self.node.input(1).values.ravel().tolist(), channels)]

    def spans(self, axis: int) -> tuple[int, int]:
        """The lengths of input and output that the scale is the ratio of."""
        old, new = self.node.input().shape[axis], self.node.output.shape[axis]
        return (old - 1, new - 1) if self.node.options.align_corners and new > 1 else (old, new)

    def centres(self, axis: int) -> np.ndarray:
        """Where each output lies among the input's pixels, in float32 as in TFLite-Micro."""
        old, new = self.spans(axis)
        outputs = np.arange(self.node.output.shape[axis], dtype=np.float32)
        half = np.float32(0.5 * self.node.options.half_pixel_centers)
        return (outputs + half) * (np.float32(old) / np.float32(new))

    def inside(self, axis: int, positions: np.ndarray) -> np.ndarray:
        return np.clip(positions, 0, self.node.input().shape[axis] - 1).astype(np.int64)

    def first_sources(self, axis: int) -> np.ndarray:
        raise NotImplementedError

    @property
    def pixel_bytes(self) -> int:
        return self.node.input().shape[3] * self.node.input().dtype.size

    def row_offsets(self, rows: np.ndarray) -> np.ndarray:
        """The byte offsets of these rows in every image of the batch."""
        batch, height, width, _ = self.node.input().shape
        return (np.arange(batch)[:, None] * height + rows).ravel() * width * self.pixel_bytes

    def overlap(self, input_index: int) -> Overlap | None:
        """Each output row ends before the first input row that it reads."""
        starts = self.row_offsets(self.first_sources(1))
        ends = np.arange(1, starts.size + 1) * self.node.output.shape[2] * self.pixel_bytes
        return Overlap(at_most=int((starts - ends).min())) if input_index == 0 else None

    def call(self, kernel: KernelHelper, rows: np.ndarray, columns: np.ndarray) -> list[KernelCall]:
        batch, height, width, _ = self.node.output.shape
        tables = {"row_table": rows.astype(np.int32), "column_table": columns.astype(np.int32)}
        sizes = {"rows": batch * height, "columns": width, "pixel_bytes": self.pixel_bytes}
        return self.one_call(kernel, **tables, **sizes)


class ResizeNearest(Resize):
    TYPES = (OpType.RESIZE_NEAREST_NEIGHBOR,)
    INPUT_TYPES = {0: (DType.INT8, DType.UINT8, DType.INT16, DType.INT32, DType.FLOAT32)}

    def first_sources(self, axis: int) -> np.ndarray:
        nearest = round_half_away if self.node.options.align_corners else np.floor
        return self.inside(axis, nearest(self.centres(axis)))

    def evaluate(self, *inputs: np.ndarray) -> Sequence[np.ndarray]:
        return [inputs[0].take(self.first_sources(1), 1).take(self.first_sources(2), 2)]

    def kernel_calls(self) -> list[KernelCall]:
        rows = self.row_offsets(self.first_sources(1))
        columns, size = self.first_sources(2), self.pixel_bytes
        doubles = size <= 2 and np.array_equal(columns, np.arange(len(columns)) // 2)
        kernel = NEAREST.specialised("pixels", word=size * (size in (1, 2, 4)), doubles=doubles)
        return self.call(kernel, rows, columns * size)


class ResizeBilinear(Resize):
    TYPES = (OpType.RESIZE_BILINEAR,)
    INPUT_TYPES = {0: (DType.INT8, DType.INT16, DType.FLOAT32)}

    @property
    def is_float(self) -> bool:
        """Whether the arithmetic is."""
        return self.node.input().dtype in (DType.FLOAT32, DType.UINT8)

    @property
    def whole(self) -> int:
        """What two neighbours' weights add up to."""
        return 1 if self.is_float else 1 << _WEIGHT_BITS

    def _positions(self, axis: int) -> np.ndarray:
        centred = self.node.options.half_pixel_centers
        if self.is_float:
            return self.centres(axis) - np.float32(0.5 * centred)
        old, new = self.spans(axis)
        scale = (self.whole * old + new // 2) // new
        shift = scale // 2 - self.whole // 2 if centred else 0
        return np.arange(self.node.output.shape[axis]) * scale + shift

    @cached_property
    def neighbours(self) -> dict[int, tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """The two inputs of each output and the weight of the second, for each axis."""
        positions = {axis: self._positions(axis) for axis in (1, 2)}
        return {
            axis: (
                self.inside(axis, at // self.whole),
                self.inside(axis, np.ceil(at / self.whole)),
                at % self.whole,
            )
            for axis, at in positions.items()
        }

    def first_sources(self, axis: int) -> np.ndarray:
        return self.neighbours[axis][0]

    def evaluate(self, *inputs: np.ndarray) -> Sequence[np.ndarray]:
        values = inputs[0] if self.is_float else inputs[0].astype(np.int64)
        for axis, (first, second, weights) in self.neighbours.items():
            weight = weights.reshape(-1, *[1] * (3 - axis))
            values = (
                values.take(first, axis) * (self.whole - weight)
                + values.take(second, axis) * weight
            )
        return [values if self.is_float else rounding_shift_right(values, 2 * _WEIGHT_BITS)]

    @property
    def _fraction_bits(self) -> int:
        """In an integer weight. Doubling needs few, and so lets a kernel work in 16 bits."""
        spare = 1 << _WEIGHT_BITS - _SHORT_WEIGHT_BITS
        is_short = not any((weights % spare).any() for *_, weights in self.neighbours.values())
        return _SHORT_WEIGHT_BITS if is_short and not self.is_float else _WEIGHT_BITS

    def kernel_calls(self) -> list[KernelCall]:
        (top, bottom, down), (left, right, across) = self.neighbours.values()
        batch, bits = self.node.input().shape[0], self._fraction_bits
        up, down, across = (
            weights.view(np.int32) if self.is_float else weights >> _WEIGHT_BITS - bits
            for weights in (np.tile(self.whole - down, batch), np.tile(down, batch), across)
        )
        rows = _ROW.table(
            {"top": first, "bottom": second, "top_weight": above, "bottom_weight": below}
            for first, second, above, below in zip(
                self.row_offsets(top), self.row_offsets(bottom), up, down, strict=True
            )
        )
        columns = np.stack([left * self.pixel_bytes, right * self.pixel_bytes, across])
        dtype, gathers = self.node.input().dtype, self.node.input().shape[3] == 1
        kernel = BILINEAR.specialised(
            dtype, ctype=dtype.ctype, is_float=self.is_float, gathers=gathers, bits=bits
        )
        return self.call(kernel, rows, columns)


class UnsignedBilinear(ResizeBilinear):
    """LiteRT interpolates uint8 in float32, where the order of the steps decides a near half."""

    INPUT_TYPES = {0: (DType.UINT8,)}
    LOWERED_ON_LOAD = True

    @cached_property
    def neighbours(self) -> dict[int, tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """Before the first pixel's centre, LiteRT's weight is negative."""
        return {
            axis: (first, second, self._positions(axis) - first.astype(np.float32))
            for axis, (first, second, _) in super().neighbours.items()
        }

    def evaluate(self, *inputs: np.ndarray) -> Sequence[np.ndarray]:
        (top, bottom, down), (left, right, across) = self.neighbours.values()
        terms = (
            inputs[0][:, rows][:, :, columns] * row_weight[:, None, None] * column_weight[:, None]
            for columns, column_weight in ((left, 1 - across), (right, across))
            for rows, row_weight in ((top, 1 - down), (bottom, down))
        )
        return [reduce(np.add, terms) + np.float32(0.5)]

    def lower(self) -> list[Node] | None:
        """Where nothing is rounded, as in doubling, the faster float kernel gives the same."""
        if any(
            (weights * 2**_EXACT_WEIGHT_BITS % 1).any() for *_, weights in self.neighbours.values()
        ):
            return None
        steps, node = Builder(), self.node
        source = steps.cast(node.input(), DType.FLOAT32)
        real = steps.add(node.type, source, node.input(1), options=node.options)
        steps.add(OpType.CAST, steps.add(OpType.ADD, real, 0.5), result=node.output)
        return steps.nodes
