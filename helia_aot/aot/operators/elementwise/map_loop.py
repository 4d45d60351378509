"""The loop that the element-wise routines share, as kernels/map_loop.*.j2 see it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from helia_aot.air.enums import DType
from helia_aot.air.graph import Tensor
from helia_aot.aot.operators.descriptor import Descriptor
from helia_aot.aot.operators.elementwise.broadcast import Layout, arrange
from helia_aot.aot.operators.kernel_runtime import KernelCall, KernelHelper

_TILED_ROW = 128  # Elements. Starting a row costs as much as about 16 of them.
_TILED_BYTES = 256
_WHOLE_STEPS = 8  # Elements. On every target, a loop over so many has no remainder to see to.


@dataclass(frozen=True)
class Operand:
    name: str
    dtype: DType
    layout: Layout

    @property
    def is_splat(self) -> bool:
        return self.layout.is_splat

    @property
    def size_shift(self) -> int:
        return self.dtype.size.bit_length() - 1


@dataclass(frozen=True)
class MapLoop:
    inputs: tuple[Operand, ...]
    output: Operand
    lane_bits: int  # Wide enough for every step of its arithmetic.

    @property
    def has_rows(self) -> bool:
        return any(operand.layout in (Layout.ROW, Layout.COLUMN) for operand in self.inputs)

    @property
    def splats(self) -> list[Operand]:
        return [operand for operand in self.inputs if operand.is_splat]

    @property
    def advancing(self) -> list[Operand]:
        return [item for item in (self.output, *self.inputs) if item.layout is Layout.ELEMENTS]


def map_routine(key: str, inputs: int, *headers: str, kind: str = "", **own: str) -> KernelHelper:
    """A routine with room for so many inputs, whose descriptor ends with its `own` fields."""
    loop = {"count": "uint32_t", "row": "uint32_t", "output": "void *"}
    descriptor = Descriptor(kind or key, **loop, inputs=f"const void *[{inputs}]", **own)
    return KernelHelper(key, headers=(*headers, "map_loop"), descriptor=descriptor)


def map_call(
    routine: KernelHelper,
    inputs: Sequence[Tensor],
    output: Tensor,
    fields: Mapping[str, Any],
    *,
    label: str = "",
    lane_bits: int = 32,
    **variant: Any,
) -> KernelCall:
    """A call to `routine`, specialised for these operands and for `variant`."""
    row, found = arrange(inputs, output.shape)
    layouts = [layout for layout in found if layout]
    assert len(layouts) == len(inputs), "lowering expands an input that has no layout"
    repeats = _repeats(inputs, layouts, row, output.size // row)
    row *= repeats
    operands = (
        Operand("abc"[index], tensor.dtype, layout)
        for index, (tensor, layout) in enumerate(zip(inputs, layouts, strict=True))
    )
    loop = MapLoop(tuple(operands), Operand("y", output.dtype, Layout.ELEMENTS), lane_bits)
    label = "_".join(filter(None, (label, inputs[0].dtype, "".join(layouts))))
    data = [_data(*pair, repeats) for pair in zip(inputs, layouts, strict=True)]
    head = {"count": output.size, "row": row, "output": output, "inputs": data}
    return KernelCall(routine.specialised(label, map=loop, **variant), {**head, **fields})


def _repeats(inputs: Sequence[Tensor], layouts: Sequence[Layout], row: int, rows: int) -> int:
    """How many short rows to join into one, by storing constant rows several times over."""
    repeated = [t for t, layout in zip(inputs, layouts, strict=True) if layout is Layout.ROW]
    if not repeated or Layout.COLUMN in layouts or not all(t.is_constant for t in repeated):
        return 1
    wanted = min(_TILED_ROW, _TILED_BYTES // max(t.dtype.size for t in repeated))
    whole_steps = math.lcm(row, _WHOLE_STEPS)
    unit = whole_steps if whole_steps <= 2 * wanted else row
    return min(rows, math.ceil(wanted / unit) * unit // row)


def _data(tensor: Tensor, layout: Layout, repeats: int) -> Tensor | np.ndarray:
    if tensor.is_constant and layout is Layout.SCALAR:
        return tensor.values.reshape(-1)[:1]
    if layout is Layout.ROW and repeats > 1:
        return np.tile(tensor.values.reshape(-1), repeats)
    return tensor
