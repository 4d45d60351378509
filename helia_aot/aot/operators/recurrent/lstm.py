"""The fused LSTM: a loop over time, whose body is a graph of other operators."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from helia_aot.air.enums import Activation, DType, OpType
from helia_aot.air.graph import Shape, Tensor
from helia_aot.aot.operators.base import AotOperator, CtxBufUsage, RunGraph, rule
from helia_aot.aot.operators.descriptor import Descriptor
from helia_aot.aot.operators.kernel_runtime import KernelCall, KernelHelper
from helia_aot.aot.operators.recurrent.base import mismatch, unfit_quantization
from helia_aot.aot.operators.recurrent.lstm_step import Gate, LstmCell, step_graph
from helia_aot.aot.operators.reduction.base import REQUANTIZE
from helia_aot.errors import Unsupported

_STEPS = Descriptor("steps", data="const uint8_t *", step_bytes="int32_t", row_bytes="int32_t")
COPY_STEP = KernelHelper(
    "copy_step", parameters="const {prefix}_copy_step_t *op, int32_t step"
).taking(source=_STEPS, target=_STEPS, rows="int32_t", bytes="int32_t")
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


class Lstm(AotOperator):
    TYPES = (OpType.UNIDIRECTIONAL_SEQUENCE_LSTM,)
    INPUT_TYPES = {0: tuple(_TYPES)}
    OUTPUTS = None
    CONSTANT_INPUTS = _GATE_INPUTS
    CTX_BUF_USAGE = CtxBufUsage.NO_CTX  # copy_step, on every target.
    TEMPLATE = "lstm"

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

    @rule("Integers have one scale each; the cell's is a power of 2 from 2^-20 to 2^-6", REQUANTIZE)
    def quantization(self) -> object:
        if self._odd_inputs or self.node.input().dtype is DType.FLOAT32:
            return None
        cell = self.cell
        weights = [tensor for gate in cell.gates for tensor in (gate.weights, gate.recurrent)]
        if found := unfit_quantization([self.node.input(), cell.hidden], [cell.state, *weights]):
            return found
        return None if math.log2(cell.state.scale) in _CELL_POWERS else cell.state.scale

    @property
    def time_axis(self) -> int:
        return 0 if self.node.options.time_major else 1

    @property
    def steps(self) -> int:
        return self.node.input().shape[self.time_axis]

    @property
    def batch(self) -> int:
        return self.node.input().shape[1 - self.time_axis]

    def bind_subgraphs(self) -> None:
        if not self.node.subgraphs and not self.validate():
            source = self.node.input()
            step = source.like("step", (self.batch, source.shape[2]))
            self.node.subgraphs = [step_graph(self.cell, step, self.node.id)]

    def infer_shapes(self) -> Sequence[Shape]:
        hidden = self.cell.hidden
        if hidden.dtype is not DType.FLOAT32 and hidden.scale <= 2**-29:
            raise Unsupported(f"its output's scale, {hidden.scale:g}, is too small", REQUANTIZE)
        return [(*self.node.input().shape[:2], hidden.shape[1]), hidden.shape, hidden.shape]

    def macs(self) -> int:
        gate = self.cell.input_gate
        return 4 * self.steps * self.batch * (gate.weights.size + gate.recurrent.size)

    def execute(self, inputs: list[Any], run_graph: RunGraph) -> Sequence[np.ndarray]:
        sequence = np.moveaxis(inputs[0], self.time_axis, 0)
        states = [run_graph([step], self.node.subgraphs[0]) for step in sequence]
        return [np.stack([hidden for hidden, _ in states], self.time_axis), *states[-1]]

    def compute_values(self) -> dict[str, Any]:
        body = self.node.subgraphs[0]
        step_in, step_out = body.inputs[0], body.outputs[0]
        fetch = self._copy(self._in_sequence(self.node.input()), self._in_step(step_in))
        emit = self._copy(self._in_step(step_out), self._in_sequence(self.node.output))
        values = {"run_calls": [fetch, emit], "body": body, "steps": self.steps}
        return super().compute_values() | values

    def _in_sequence(self, tensor: Tensor) -> dict[str, Any]:
        inner = tensor.shape[2] * tensor.dtype.size
        pitches = [tensor.shape[1] * inner, inner]
        step_bytes = pitches.pop(self.time_axis)
        return {"data": tensor, "step_bytes": step_bytes, "row_bytes": pitches[0]}

    def _in_step(self, tensor: Tensor) -> dict[str, Any]:
        return {"data": tensor, "step_bytes": 0, "row_bytes": tensor.nbytes // self.batch}

    def _copy(self, source: dict[str, Any], target: dict[str, Any]) -> KernelCall:
        size = min(source["row_bytes"], target["row_bytes"])
        return KernelCall(
            COPY_STEP, {"source": source, "target": target, "rows": self.batch, "bytes": size}
        )
