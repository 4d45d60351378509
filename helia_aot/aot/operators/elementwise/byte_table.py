"""Any function from one byte to another is a table of 256 results."""

import numpy as np

from helia_aot.air.enums import DType
from helia_aot.air.graph import Tensor
from helia_aot.aot.operators.activation_runtime import activation_lut_helper
from helia_aot.aot.operators.elementwise.map_loop import map_call, map_routine
from helia_aot.aot.operators.kernel_runtime import KernelCall

BYTES = (DType.INT8, DType.UINT8)
OFFSET_BYTES = map_routine(
    "offset_bytes", 1, "fixed_point", offset="int32_t", low="int32_t", high="int32_t"
)


def every_byte(dtype: DType) -> np.ndarray:
    """The inputs of a table, in its order: that of the same bits read as int8."""
    return np.arange(-128, 128, dtype=np.int8).view(dtype.numpy)


def is_identity(table: np.ndarray) -> bool:
    return table.tobytes() == every_byte(DType.INT8).tobytes()


def table_call(table: np.ndarray, source: Tensor, output: Tensor) -> KernelCall:
    """A look-up, unless the table only clamps and adds, which is faster and needs no flash."""
    inputs, results = every_byte(source.dtype).astype(int), table.astype(int)
    lowest, highest = results.min(), results.max()
    offset = highest - inputs[results == highest].min()
    low, high = lowest - offset, highest - offset
    if low >= inputs.min() and np.array_equal(inputs.clip(low, high) + offset, results):
        fields = {"offset": offset, "low": low, "high": high}
        clamped = (low, high) != source.dtype.limits
        return map_call(OFFSET_BYTES, [source], output, fields, lane_bits=8, clamped=clamped)
    look_up, stored = activation_lut_helper(DType.INT8), table.view(np.int8)
    assert look_up
    arrays = {"input": source, "output": output, "count": output.size}
    return KernelCall(look_up, arrays | {"table": stored})
