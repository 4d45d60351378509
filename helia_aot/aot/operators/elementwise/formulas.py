"""The formulas on stored values, in NumPy and as calls to kernels/plain_map.*.j2."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from helia_aot.air.enums import Activation, DType, OpType
from helia_aot.air.graph import Tensor
from helia_aot.aot.operators.elementwise.map_loop import map_call, map_routine
from helia_aot.aot.operators.kernel_runtime import KernelCall
from helia_aot.fixed_point import ACTIVATION_BOUNDS

Bounds = tuple[float, float]
UNBOUNDED = ACTIVATION_BOUNDS[Activation.NONE]
RELU_BOUNDS: dict[str, Bounds] = {
    OpType.RELU: ACTIVATION_BOUNDS[Activation.RELU],
    OpType.RELU6: ACTIVATION_BOUNDS[Activation.RELU6],
    OpType.RELU_N1_TO_1: ACTIVATION_BOUNDS[Activation.RELU_N1_TO_1],
    OpType.RELU_0_TO_1: (0.0, 1.0),
}
COMPARISONS: dict[str, Callable[..., np.ndarray]] = {
    OpType.EQUAL: np.equal,
    OpType.NOT_EQUAL: np.not_equal,
    OpType.LESS: np.less,
    OpType.LESS_EQUAL: np.less_equal,
    OpType.GREATER: np.greater,
    OpType.GREATER_EQUAL: np.greater_equal,
}


def _divide(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return a / b if a.dtype.kind == "f" else (a - np.fmod(a, b)) // b


FORMULAS: dict[str, Callable[..., np.ndarray]] = {
    OpType.ADD: np.add,
    OpType.SUB: np.subtract,
    OpType.MUL: np.multiply,
    OpType.DIV: _divide,
    OpType.FLOOR_DIV: lambda a, b: np.floor(a / b) if a.dtype.kind == "f" else a // b,
    OpType.FLOOR_MOD: np.mod,
    OpType.POW: np.power,
    OpType.MINIMUM: np.minimum,
    OpType.MAXIMUM: np.maximum,
    OpType.SQUARED_DIFFERENCE: lambda a, b: np.square(a - b),
    OpType.PRELU: lambda a, b: np.where(a >= 0, a, a * b),
    OpType.ABS: np.abs,
    OpType.NEG: np.negative,
    OpType.SQUARE: np.square,
    OpType.SIGN: lambda a: (a > 0).astype(int) - (a < 0),
    OpType.FLOOR: np.floor,
    OpType.CEIL: np.ceil,
    OpType.ROUND: np.rint,
    OpType.HARD_SWISH: lambda a: a * np.clip(a + 3, 0, 6) / 6,
    OpType.LOGICAL_AND: np.logical_and,
    OpType.LOGICAL_OR: np.logical_or,
    OpType.LOGICAL_NOT: np.logical_not,
    OpType.SELECT: np.where,
    **COMPARISONS,
}
MAP = map_routine("plain_map", 3, low="float: A fused activation's range.", high="float")
_LIBRARY_STEPS = {"floor_div", "floor_mod", "pow", "floor", "ceil", "round"}


def plain_call(
    steps: Sequence[str], inputs: Sequence[Tensor], output: Tensor, bounds: Bounds = UNBOUNDED
) -> KernelCall:
    """The steps are those of kernels/plain_map.c.j2. A second one takes the third input."""
    steps, clamped = tuple(step.lower() for step in steps), bounds != UNBOUNDED
    dtypes = {tensor.dtype for tensor in (*inputs, output)}
    headers = MAP.headers
    if DType.FLOAT16 in dtypes:
        headers += ("float_bits", "float_half")
    elif DType.FLOAT32 in dtypes and steps[0] in _LIBRARY_STEPS:
        headers += ("float_math",)
    return map_call(
        replace(MAP, headers=headers),
        inputs,
        output,
        {"low": bounds[0], "high": bounds[1]} if clamped else {},
        label="_".join(steps),
        lane_bits=8 * max(dtype.size for dtype in dtypes),
        steps=steps,
        clamped=clamped,
        single=output.size == 1,
    )


def clamp(values: np.ndarray, bounds: Bounds) -> np.ndarray:
    return values if bounds == UNBOUNDED else np.clip(values, *bounds)
