"""Arithmetic on floats and on integers that are not quantised."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from helia_aot.air.enums import Activation, DType, OpType
from helia_aot.air.graph import Node, Tensor
from helia_aot.aot.operators.base import rule
from helia_aot.aot.operators.elementwise.base import Elementwise
from helia_aot.aot.operators.elementwise.broadcast import is_uniform
from helia_aot.aot.operators.elementwise.formulas import FORMULAS, RELU_BOUNDS, clamp, plain_call
from helia_aot.aot.operators.kernel_runtime import KernelCall
from helia_aot.fixed_point import ACTIVATION_BOUNDS

FLOAT = (DType.FLOAT32,)
NUMBERS = (DType.FLOAT32, DType.INT32, DType.INT64)


class Plain(Elementwise):
    """The node's type names its formula."""

    def compute(self, *values: np.ndarray) -> np.ndarray:
        return clamp(FORMULAS[self.node.type](*values), ACTIVATION_BOUNDS[self.activation])

    def call(self) -> KernelCall:
        bounds = ACTIVATION_BOUNDS[self.activation]
        return plain_call([self.node.type], self.inputs, self.node.output, bounds)


class Arithmetic(Plain):
    """Integers wrap, and dividing one by zero gives 0."""

    TYPES = (OpType.ADD, OpType.SUB, OpType.MUL, OpType.DIV, OpType.SQUARED_DIFFERENCE)
    INPUT_TYPES = {0: NUMBERS}
    REQUIRED_INPUTS = 2


class StoredArithmetic(Plain):
    """As in the references, these take no notice of quantisation."""

    TYPES: ClassVar[tuple[str, ...]] = (
        OpType.MINIMUM,
        OpType.MAXIMUM,
        OpType.FLOOR_DIV,
        OpType.FLOOR_MOD,
    )
    INPUT_TYPES = {0: (*NUMBERS, DType.INT8, DType.INT16)}
    REQUIRED_INPUTS = 2


class UnsignedExtreme(StoredArithmetic):
    TYPES = (OpType.MINIMUM, OpType.MAXIMUM)
    INPUT_TYPES = {0: (DType.UINT8,)}


class FloatPrelu(Plain):
    TYPES = (OpType.PRELU,)
    INPUT_TYPES = {0: FLOAT}
    REQUIRED_INPUTS = 2


class Power(Plain):
    TYPES = (OpType.POW,)
    INPUT_TYPES = {0: FLOAT}
    REQUIRED_INPUTS = 2

    def simplify(self) -> list[Node] | None:
        (base, exponent), output = self.inputs, self.node.output
        if not is_uniform(exponent) or base.shape != output.shape:
            return super().simplify()
        power = float(exponent.values.flat[0])
        if power == 3:
            return [
                Node(FloatPair.TYPES[0], [base] * 3, [output], PairOptions(OpType.MUL, OpType.MUL))
            ]
        simpler = {2.0: OpType.SQUARE, 0.5: OpType.SQRT, -0.5: OpType.RSQRT}.get(power)
        return [Node(simpler, [base], [output])] if simpler else None


@dataclass(frozen=True)
class PairOptions:
    first: str
    second: str
    activation: Activation = Activation.NONE


class FloatPair(Plain):
    """second(first(a, b), c), in one pass."""

    TYPES = ("FLOAT_PAIR",)
    INPUT_TYPES = {0: FLOAT}
    REQUIRED_INPUTS = 3

    def compute(self, *values: np.ndarray) -> np.ndarray:
        options, (a, b, c) = self.node.options, values
        result = FORMULAS[options.second](FORMULAS[options.first](a, b), c)
        return clamp(result, ACTIVATION_BOUNDS[self.activation])

    def call(self) -> KernelCall:
        steps = self.node.options.first, self.node.options.second
        return plain_call(steps, self.inputs, self.node.output, ACTIVATION_BOUNDS[self.activation])


class AddMany(Elementwise):
    TYPES = (OpType.ADD_N,)
    INPUT_TYPES = {0: NUMBERS}
    REQUIRED_INPUTS = 2
    VARIADIC = True

    @rule("The inputs have one shape")
    def one_shape(self) -> object:
        differ = len({tensor.shape for tensor in self.inputs}) > 1
        return ", ".join(tensor.describe() for tensor in self.inputs) if differ else None

    def compute(self, *values: np.ndarray) -> np.ndarray:
        return sum(values[1:], start=values[0])

    def simplify(self) -> list[Node]:
        (total, *terms), output = self.inputs, self.node.output
        sums = [*(output.like(f"sum{index}") for index in range(len(terms) - 1)), output]
        steps = zip([total, *sums], terms, sums, strict=False)
        return [Node(OpType.ADD, [before, term], [after]) for before, term, after in steps]


class Signs(Plain):
    TYPES = (OpType.ABS, OpType.NEG, OpType.SQUARE, OpType.SIGN)
    INPUT_TYPES = {0: NUMBERS}


class FloatFormula(Plain):
    TYPES = (OpType.FLOOR, OpType.CEIL, OpType.ROUND, OpType.HARD_SWISH)
    INPUT_TYPES = {0: FLOAT}


class FloatRelu(Elementwise):
    TYPES = tuple(RELU_BOUNDS)
    INPUT_TYPES = {0: FLOAT}

    def compute(self, *values: np.ndarray) -> np.ndarray:
        return clamp(values[0], RELU_BOUNDS[self.node.type])

    def call(self) -> KernelCall:
        return plain_call(["copy"], self.inputs, self.node.output, RELU_BOUNDS[self.node.type])


class FloatLeakyRelu(Elementwise):
    TYPES = (OpType.LEAKY_RELU,)
    INPUT_TYPES = {0: FLOAT}

    @property
    def alpha(self) -> Tensor:
        return Tensor.constant("alpha", np.array(self.node.options.alpha, np.float32))

    def compute(self, *values: np.ndarray) -> np.ndarray:
        return FORMULAS[OpType.PRELU](values[0], self.alpha.values)

    def call(self) -> KernelCall:
        return plain_call([OpType.PRELU], [*self.inputs, self.alpha], self.node.output)
