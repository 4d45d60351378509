"""The fused LSTM."""

import math
from collections.abc import Sequence

from helia_aot.air.enums import Activation, DType, OpType
from helia_aot.air.graph import Graph, Shape, Tensor
from helia_aot.aot.operators.base import rule
from helia_aot.aot.operators.recurrent.base import mismatch, unfit_quantization
from helia_aot.aot.operators.recurrent.lstm_step import Gate, LstmCell, step_graph
from helia_aot.aot.operators.recurrent.step_loop import StepLoop
from helia_aot.errors import RECONVERT, Unsupported

_INPUT_WEIGHTS, _RECURRENT_WEIGHTS, _BIASES, _HIDDEN, _CELL = 1, 5, 12, 18, 19
_GATE_INPUTS = (*range(_INPUT_WEIGHTS, _RECURRENT_WEIGHTS + 4), *range(_BIASES, _BIASES + 4))
_PLAIN_INPUTS = {0, *_GATE_INPUTS, _HIDDEN, _CELL}
_CELL_POWERS = range(-20, -5)
_PLAIN_LSTM = "Use a plain Keras LSTM layer."
# By the type of the input: the types of the weights, the biases and the cell state.
_TYPES = {
    DType.INT8: ((DType.INT8,), DType.INT32, DType.INT16),
    DType.INT16: ((DType.INT8,), DType.INT64, DType.INT16),
    DType.FLOAT32: ((DType.FLOAT32, DType.INT8), DType.FLOAT32, DType.FLOAT32),
}


class Lstm(StepLoop):
    TYPES = (OpType.UNIDIRECTIONAL_SEQUENCE_LSTM,)
    INPUT_TYPES = {0: tuple(_TYPES)}
    CONSTANT_INPUTS = _GATE_INPUTS

    @property
    def _odd_inputs(self) -> list[int]:
        present = {index for index, tensor in enumerate(self.node.inputs) if tensor}
        return sorted(present ^ _PLAIN_INPUTS)

    @property
    def cell(self) -> LstmCell:
        operand = self.node.input
        admit, keep, candidate, show = (
            Gate(operand(_INPUT_WEIGHTS + i), operand(_RECURRENT_WEIGHTS + i), operand(_BIASES + i))
            for i in range(4)
        )
        hidden, state, clip = operand(_HIDDEN), operand(_CELL), self.node.options.cell_clip
        return LstmCell(admit, keep, candidate, show, hidden, state, clip)

    @rule("It has four gates, and no peephole, projection or normalisation", _PLAIN_LSTM)
    def plain(self) -> object:
        return f"otherwise at inputs {self._odd_inputs}" if self._odd_inputs else None

    @rule("Its activation is tanh", _PLAIN_LSTM)
    def activation(self) -> object:
        activation = self.node.options.activation
        return activation.name if activation is not Activation.TANH else None

    @rule("The input has rank 3, and the other operands fit it")
    def operands_fit(self) -> object:
        source, outputs = self.node.input(), self.node.outputs
        if self._odd_inputs:
            return None
        if len(source.shape) != 3 or not source.size:
            return source.describe()
        cell, (weights, bias, cell_type) = self.cell, _TYPES[source.dtype]
        if outputs[1:] != [cell.hidden, cell.state] or cell.hidden is cell.state:
            return "states that are not two variables"
        if self.node.output.dtype is not source.dtype:
            return f"an output of {self.node.output.dtype}"
        units = cell.input_gate.bias.size
        return mismatch(
            (cell.hidden, (source.dtype,), (self.batch, units)),
            (cell.state, (cell_type,), (self.batch, units)),
            *((gate.weights, weights, (units, source.shape[2])) for gate in cell.gates),
            *((gate.recurrent, weights, (units, units)) for gate in cell.gates),
            *((gate.bias, (bias,), (units,)) for gate in cell.gates),
        )

    @rule("Integers have one scale each; the cell's is a power of 2 from 2^-20 to 2^-6", RECONVERT)
    def quantization(self) -> object:
        if self._odd_inputs or self.node.input().dtype is DType.FLOAT32:
            return None
        cell = self.cell
        weights = [tensor for gate in cell.gates for tensor in (gate.weights, gate.recurrent)]
        if found := unfit_quantization([self.node.input(), cell.hidden], [cell.state, *weights]):
            return found
        return None if math.log2(cell.state.scale) in _CELL_POWERS else cell.state.scale

    def make_step(self, source: Tensor) -> Graph:
        return step_graph(self.cell, source, self.node.id)

    def infer_shapes(self) -> Sequence[Shape]:
        hidden = self.cell.hidden
        if hidden.dtype is not DType.FLOAT32 and hidden.scale <= 2**-29:
            raise Unsupported(f"its output's scale, {hidden.scale:g}, is too small", RECONVERT)
        return [(*self.node.input().shape[:2], hidden.shape[1]), hidden.shape, hidden.shape]

    def macs(self) -> int:
        gate = self.cell.input_gate
        return 4 * self.steps * self.batch * (gate.weights.size + gate.recurrent.size)
