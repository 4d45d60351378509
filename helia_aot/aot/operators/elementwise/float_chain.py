"""Float operators on tensors of one size, such as the gates of a recurrent cell, in one pass."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from helia_aot.air.enums import OpType
from helia_aot.air.graph import Shape
from helia_aot.aot.operators.elementwise.base import Elementwise
from helia_aot.aot.operators.elementwise.formulas import FORMULAS
from helia_aot.aot.operators.elementwise.plain import FLOAT
from helia_aot.aot.operators.elementwise.real_functions import FUNCTIONS

GATES = (OpType.LOGISTIC, OpType.TANH)
ARITHMETIC = (OpType.ADD, OpType.SUB, OpType.MUL, OpType.MINIMUM, OpType.MAXIMUM)
INPUT, NUMBER = "INPUT", "NUMBER"
MOST_INPUTS = 4
LAST_START = 254  # Elements. One pointer serves all the parts of a row, and loads reach so far.


@dataclass(frozen=True)
class Step:
    kind: str  # One of those above.
    operands: tuple[int, ...] = ()  # The places of earlier steps.
    value: Any = None  # An INPUT's place among the node's inputs, or a NUMBER.
    start: int = 0  # The first element of an INPUT, which may be a longer row.


class FloatChain(Elementwise):
    """Its options are the steps, of which the last gives the output. A target supplies the call."""

    TYPES = ("FLOAT_CHAIN",)
    INPUT_TYPES = {0: FLOAT}
    VARIADIC = True

    def compute(self, *values: np.ndarray) -> np.ndarray:
        results, size = list[Any](), self.node.output.size
        for step in self.node.options:
            if step.operands:
                formula = (
                    FUNCTIONS[step.kind.lower()] if step.kind in GATES else FORMULAS[step.kind]
                )
                results.append(formula(*(results[place] for place in step.operands)))
            elif step.kind == INPUT:
                is_part, whole = self.inputs[step.value].size > size, values[step.value]
                results.append(whole[:, step.start : step.start + size] if is_part else whole)
            else:
                results.append(step.value)
        return results[-1]

    def infer_shapes(self) -> Sequence[Shape]:
        return [self.node.output.shape]

    def simplify(self) -> None:
        """No input is broadcast."""
