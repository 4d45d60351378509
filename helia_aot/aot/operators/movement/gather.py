"""Look-ups by index. A constant index out of range is refused; one from the data is clamped."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from helia_aot.air.builder import Builder
from helia_aot.air.enums import DType, OpType
from helia_aot.air.graph import Node, Shape, Tensor
from helia_aot.air.options import GatherOptions
from helia_aot.aot.operators.base import AotOperator, CtxBufUsage, rule
from helia_aot.aot.operators.kernel_runtime import Address, KernelCall, KernelHelper
from helia_aot.aot.operators.movement.mover import INDEX_TYPES, checked_axis, integers
from helia_aot.aot.operators.movement.moves import ELEMENT_SIZES
from helia_aot.errors import Unsupported

_ROWS = KernelHelper("gather_rows").taking(
    input="const uint8_t *",
    output="uint8_t *",
    indices="const int32_t *",
    count="uint32_t: Of indices; at least 1, as are `bytes` and `tables`.",
    last="int32_t: The last row of a table. An index out of range is clamped.",
    bytes="uint32_t: In a row.",
    tables="uint32_t",
    table_bytes="uint32_t",
)
_ELEMENTS = replace(_ROWS, key="gather_lanes")  # Its rows are 1, 2 or 4 bytes, and aligned.
_FLATTEN = KernelHelper("flatten_indices").taking(
    input="const int32_t *",
    output="int32_t *",
    count="uint32_t",
    depth="uint32_t: Coordinates in each index.",
    words="uint32_t: In a coordinate. Only the low one is read.",
    lengths="const int32_t *: Of the axes that the coordinates are on.",
)
_MAX_BATCHES = 256  # Each has a call of its own.


class _LookUp(AotOperator):
    """The table is seen as [batch, outer, looked-up axes, row]; indices as [batch, n, axis]."""

    REQUIRED_INPUTS = 2
    TABLE: ClassVar[int] = 0
    # gather_rows and gather_lanes read the scratch that flatten_indices fills, on any core.
    CTX_BUF_USAGE = CtxBufUsage.CONDITIONAL

    @property
    def table(self) -> Tensor:
        return self.node.input(self.TABLE)

    @property
    def indices(self) -> Tensor:
        return self.node.input(1 - self.TABLE)

    @rule("The indices are int32 or int64")
    def index_type(self) -> object:
        return self.indices.dtype if self.indices.dtype not in INDEX_TYPES else None

    @rule("The output has the table's type")
    def output_type(self) -> object:
        dtype = self.node.output.dtype
        return dtype if dtype is not self.table.dtype else None

    def axes(self) -> tuple[int, int, int]:
        """Where the table's batch axes end, and where its looked-up axes start and end."""
        raise NotImplementedError

    def index_shape(self) -> Shape:
        return self.indices.shape

    @property
    def lengths(self) -> Shape:
        return self.table.shape[slice(*self.axes()[1:])]

    def _sizes(self) -> list[int]:
        cuts = (0, *self.axes(), None)
        return [math.prod(self.table.shape[slice(*cuts[part : part + 2])]) for part in range(4)]

    def infer_shapes(self) -> Sequence[Shape]:
        (batch_end, start, end), shape = self.axes(), self.table.shape
        if not all(self.lengths) or self._sizes()[0] > _MAX_BATCHES:
            raise Unsupported(f"it cannot look anything up in {self.table.describe()}")
        if self.indices.is_constant:
            indices = self.indices.values.reshape(-1, end - start)
            if (wrong := indices[(indices < 0) | (indices >= self.lengths)]).size:
                raise Unsupported(f"its index {wrong[0]} is outside {self.table.describe()}")
        return [(*shape[:start], *self.index_shape()[batch_end:], *shape[end:])]

    def _rows(self, indices: np.ndarray) -> np.ndarray:
        coordinates = indices.astype(np.int32).reshape(-1, len(self.lengths)).T
        return np.asarray(np.ravel_multi_index(tuple(coordinates), self.lengths, "clip"), np.int32)

    def evaluate(self, *inputs: Any) -> Sequence[np.ndarray]:
        table = inputs[self.TABLE].reshape(self._sizes())
        rows = self._rows(inputs[1 - self.TABLE]).reshape(len(table), 1, -1, 1)
        return [np.take_along_axis(table, rows, 2)]

    def ctx_buf_required(self) -> bool:
        plain = len(self.lengths) == 1 and self.indices.dtype is DType.INT32
        return not (plain or self.indices.is_constant)

    def compute_scratch_size(self) -> int:
        words = self.indices.nbytes // 4
        count = math.prod(self.index_shape())
        return 4 * count if words > count and not self.indices.is_constant else 0

    def kernel_calls(self) -> list[KernelCall]:
        batches, tables, length, row = self._sizes()
        count, row_bytes = math.prod(self.index_shape()), row * self.table.dtype.size
        rows, calls = self.ctx["buf"] or self.indices, []
        if self.indices.is_constant:
            rows = Tensor.constant("rows", self._rows(self.indices.values))
        elif rows is not self.indices:
            calls.append(self._flatten_call(rows, count))
        count //= batches
        by_element = _ELEMENTS.specialised(str(row_bytes), size=row_bytes)
        kernel = by_element if row_bytes in ELEMENT_SIZES else _ROWS
        for batch in range(batches):
            fields = {
                "input": Address(self.table, batch * tables * length * row_bytes),
                "output": Address(self.node.output, batch * tables * count * row_bytes),
                "indices": Address(rows, batch * count * 4),
                "count": count,
                "last": length - 1,
                "bytes": row_bytes,
                "tables": tables,
                "table_bytes": length * row_bytes,
            }
            calls.append(KernelCall(kernel, fields))
        return calls

    def _flatten_call(self, rows: Tensor, count: int) -> KernelCall:
        fields = {
            "input": self.indices,
            "output": rows,
            "count": count,
            "depth": len(self.lengths),
            "words": self.indices.dtype.size // 4,
            "lengths": np.array(self.lengths, np.int32),
        }
        return KernelCall(_FLATTEN, fields)


class Gather(_LookUp):
    TYPES = (OpType.GATHER,)

    def axes(self) -> tuple[int, int, int]:
        options, indices = self.node.options, self.indices.shape
        axis = checked_axis(options.axis, len(self.table.shape))
        batch_end = options.batch_dims + len(indices) * (options.batch_dims < 0)
        if not 0 <= batch_end <= axis or indices[:batch_end] != self.table.shape[:batch_end]:
            raise Unsupported(f"its batch_dims of {options.batch_dims} does not fit {indices}")
        return batch_end, axis, axis + 1


class GatherNd(_LookUp):
    TYPES = (OpType.GATHER_ND,)

    def axes(self) -> tuple[int, int, int]:
        depth = self.indices.shape[-1] if self.indices.shape else 0
        if not 1 <= depth <= len(self.table.shape):
            raise Unsupported(f"its indices have {depth} coordinates for {self.table.describe()}")
        return 0, 0, depth

    def index_shape(self) -> Shape:
        return self.indices.shape[:-1]


class EmbeddingLookup(_LookUp):
    TYPES = (OpType.EMBEDDING_LOOKUP,)
    TABLE = 1

    @property
    def _hybrid(self) -> bool:
        return (self.table.dtype, self.node.output.dtype) == (DType.INT8, DType.FLOAT32)

    @rule("The output has the table's type, or is float32 for int8 with a scale, or one a row")
    def output_type(self) -> object:
        table, dtype = self.table, self.node.output.dtype
        if self._hybrid and table.quant:
            return table.quant.axis if table.quant.per_channel and table.quant.axis else None
        return dtype if dtype is not table.dtype else None

    def axes(self) -> tuple[int, int, int]:
        return 0, checked_axis(0, len(self.table.shape)), 1

    def _row_scales(self) -> np.ndarray:
        assert self.table.quant
        scales = np.array(self.table.quant.scales, np.float32)
        return scales.reshape(-1, *[1] * (len(self.table.shape) - 1))

    def evaluate(self, *inputs: Any) -> Sequence[np.ndarray]:
        indices, table = inputs[:2]
        return super().evaluate(indices, table * self._row_scales() if self._hybrid else table)

    def lower(self) -> list[Node] | None:
        if not self._hybrid:
            return None
        steps, output, by_row = Builder(), self.node.output, GatherOptions()
        stored = steps.add(
            OpType.GATHER, self.table, self.indices, options=by_row, result=output.shape
        )
        unscaled, scales = (
            steps.cast(stored, DType.FLOAT32),
            Tensor.constant("scales", self._row_scales()),
        )
        if scales.size > 1:
            shape = self.indices.shape + scales.shape[1:]
            scales = steps.add(OpType.GATHER, scales, self.indices, options=by_row, result=shape)
        steps.add(OpType.MUL, unscaled, scales, result=output)
        return steps.nodes


class OneHot(AotOperator):
    """Lowered to EQUAL and SELECT_V2."""

    TYPES = (OpType.ONE_HOT,)
    REQUIRED_INPUTS = 4
    INPUT_TYPES = {0: INDEX_TYPES}
    CONSTANT_INPUTS = (1,)
    CTX_BUF_USAGE = CtxBufUsage.NO_CTX  # It has no kernel.

    @rule("The on and off values are single numbers of the output's type")
    def scalars(self) -> object:
        values, dtype = map(self.node.input, (2, 3)), self.node.output.dtype
        return next((t.describe() for t in values if t.size != 1 or t.dtype is not dtype), None)

    def _with_new_axis(self, length: int) -> Shape:
        shape = self.node.input().shape
        axis = checked_axis(self.node.options.axis, len(shape) + 1)
        return (*shape[:axis], length, *shape[axis:])

    def infer_shapes(self) -> Sequence[Shape]:
        return [self._with_new_axis(integers(self.node.input(1), "depth", 1)[0])]

    def _classes(self) -> np.ndarray:
        shape = self.node.output.shape
        axis = self.node.options.axis % len(shape)
        classes = np.arange(shape[axis], dtype=self.node.input().dtype.numpy)
        return classes.reshape(-1, *[1] * (len(shape) - axis - 1))

    def evaluate(self, *inputs: Any) -> Sequence[np.ndarray]:
        hot = inputs[0].reshape(self._with_new_axis(1)) == self._classes()
        return [np.where(hot, inputs[2].reshape(()), inputs[3].reshape(()))]

    def lower(self) -> list[Node]:
        steps, node = Builder(), self.node
        column = steps.add(OpType.RESHAPE, node.input(), result=self._with_new_axis(1))
        on, off = (steps.add(OpType.RESHAPE, node.input(index), result=()) for index in (2, 3))
        hot = Tensor("hot", DType.BOOL, node.output.shape)
        steps.add(OpType.EQUAL, column, self._classes(), result=hot)
        steps.add(OpType.SELECT_V2, hot, on, off, result=node.output)
        return steps.nodes
