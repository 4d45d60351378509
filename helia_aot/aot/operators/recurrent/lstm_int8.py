"""One step of an int8 LSTM, which ordinary operators cannot express. Only `step_graph` makes it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from helia_aot.air.enums import DType, OpType
from helia_aot.air.graph import Shape, Tensor
from helia_aot.aot.operators.base import AotOperator, CtxBufUsage
from helia_aot.aot.operators.curves.sigmoid_s16 import input_scaling, sigmoid_s16
from helia_aot.aot.operators.recurrent.base import centred_sums
from helia_aot.fixed_point import LARGEST_GAIN, Gain

LSTM_STEP = "LSTM_STEP"
GATE_SCALE = 2.0**-12  # Before the logistic function or tanh.
UNIT_SCALE = 2.0**-15  # After it.
FROM_INPUT = 0  # The places of a gate's three constants.
FROM_HIDDEN = 1
BIAS = 2


@dataclass(frozen=True)
class StepOptions:
    """The cell state's clip."""

    low: int
    high: int


def _saturate(values: np.ndarray) -> np.ndarray:
    return np.clip(values, *DType.INT16.limits)


def _squash(function: OpType, values: np.ndarray, scale: float = GATE_SCALE) -> np.ndarray:
    return sigmoid_s16(function, values, *input_scaling(scale))


class LstmStep(AotOperator):
    """Inputs: the step's input, the hidden state, the cell state, and then the weights, recurrent
    weights and bias of the candidate and of the input, forget and output gates."""

    TYPES = (LSTM_STEP,)
    OUTPUTS = 2
    CTX_BUF_USAGE: ClassVar[CtxBufUsage | None] = CtxBufUsage.NO_CTX  # Until a target's class says.

    @property
    def units(self) -> int:
        return self.node.output.shape[1]

    def of_gates(self, part: int) -> list[Tensor]:
        return self.node.present_inputs[3 + part :: 3]

    @cached_property
    def multipliers(self) -> np.ndarray:
        """[gate, from the input or the hidden state]."""
        sides = FROM_INPUT, FROM_HIDDEN
        weights = np.array([[t.scale for t in self.of_gates(side)] for side in sides])
        sources = np.array([self.node.input(side).scale for side in sides])
        return np.minimum(weights.T * sources / GATE_SCALE, LARGEST_GAIN)

    def infer_shapes(self) -> Sequence[Shape]:
        return [output.shape for output in self.node.outputs]

    def _gate(self, gate: int, inputs: Sequence[np.ndarray]) -> np.ndarray:
        *weights, bias = inputs[3 + 3 * gate :][:3]
        sums = [centred_sums(inputs[i], self.node.input(i), w) for i, w in enumerate(weights)]
        sums[FROM_INPUT] += bias
        scalings = map(Gain.of, self.multipliers[gate])
        parts = (_saturate(gain(part)) for part, gain in zip(sums, scalings, strict=True))
        return _saturate(np.add(*parts))

    def evaluate(self, *inputs: Any) -> Sequence[np.ndarray]:
        (hidden, cell), clip = self.node.outputs, self.node.options
        admit, keep, show = (_squash(OpType.LOGISTIC, self._gate(i, inputs)) for i in (1, 2, 3))
        candidate = _squash(OpType.TANH, self._gate(0, inputs))
        kept = Gain.of(UNIT_SCALE)(keep * inputs[2])
        admitted = Gain.of(UNIT_SCALE**2 / cell.scale)(admit * candidate)
        state = np.clip(kept + _saturate(admitted), clip.low, clip.high)
        shown = show * _squash(OpType.TANH, state, cell.scale)
        shown = Gain.of(UNIT_SCALE**2 / hidden.scale)(shown)
        return [np.clip(shown + hidden.zero_point, *hidden.dtype.limits), state]
