"""One step of an LSTM, as a graph that reads and writes the two states."""

from dataclasses import dataclass, replace

import numpy as np

from helia_aot.air.builder import Builder
from helia_aot.air.enums import DType, OpType
from helia_aot.air.graph import Graph, Node, Quantization, Tensor
from helia_aot.aot.operators.linear.float_layers import is_stored_as_halves
from helia_aot.aot.operators.recurrent.lstm_int8 import (
    GATE_SCALE,
    LSTM_STEP,
    UNIT_SCALE,
    StepOptions,
)


@dataclass(frozen=True)
class Gate:
    weights: Tensor
    recurrent: Tensor
    bias: Tensor


@dataclass(frozen=True)
class LstmCell:
    input_gate: Gate
    forget_gate: Gate
    candidate: Gate
    output_gate: Gate
    hidden: Tensor
    state: Tensor
    clip: float

    @property
    def gates(self) -> tuple[Gate, ...]:
        return self.candidate, self.input_gate, self.forget_gate, self.output_gate

    @property
    def stored_clip(self) -> float | None:
        if self.clip <= 0:
            return None
        is_float = self.state.dtype is DType.FLOAT32
        return self.clip if is_float else int(min(self.clip / self.state.scale, 32767))


def step_graph(cell: LstmCell, source: Tensor, node_id: str) -> Graph:
    make = _int8_nodes if source.dtype is DType.INT8 else _ordinary_nodes
    nodes = make(cell, source, node_id)
    return Graph(f"the step of node {node_id}", [source], [cell.hidden, cell.state], nodes)


def _int8_nodes(cell: LstmCell, source: Tensor, node_id: str) -> list[Node]:
    states, clip = [cell.hidden, cell.state], cell.stored_clip
    constants = [tensor for gate in cell.gates for tensor in vars(gate).values()]
    bounds = DType.INT16.limits if clip is None else (-int(clip), int(clip))
    return [Node(LSTM_STEP, [source, *states, *constants], states, StepOptions(*bounds), node_id)]


def _stacked_gates(steps: Builder, cell: LstmCell, source: Tensor) -> list[Tensor] | None:
    """With one sequence and float32 weights, one dense layer makes the sums of all four gates."""
    (batch, units), gates = cell.state.shape, cell.gates
    matrices = [[gate.weights, gate.recurrent] for gate in gates]
    if batch > 1 or any(t.dtype is not DType.FLOAT32 for pair in matrices for t in pair):
        return None
    weights = np.block([[tensor.values for tensor in pair] for pair in matrices])
    if is_stored_as_halves(weights):  # Apart, they may be small enough to need no widening.
        return None
    bias = np.concatenate([gate.bias.values for gate in gates])
    joined = steps.add(OpType.CONCATENATION, source, cell.hidden)
    sums = steps.add(OpType.FULLY_CONNECTED, joined, weights, bias)
    functions = OpType.TANH, *[OpType.LOGISTIC] * (len(gates) - 1)
    return [steps.add(f, steps.columns(sums, n * units, units)) for n, f in enumerate(functions)]


def _ordinary_nodes(cell: LstmCell, source: Tensor, node_id: str) -> list[Node]:
    steps, state, clip = Builder(node_id), cell.state, cell.stored_clip

    def add(kind: str, *inputs: Tensor, scale: float = state.scale) -> Tensor:
        """The scale counts only if the cell state is an integer."""
        quant = Quantization((scale,), (0,)) if state.quant else None
        return steps.add(kind, *inputs, result=replace(state.like(kind), quant=quant))

    def through(gate: Gate, function: OpType) -> Tensor:
        fresh = add(OpType.FULLY_CONNECTED, source, gate.weights, gate.bias, scale=GATE_SCALE)
        carried = add(OpType.FULLY_CONNECTED, cell.hidden, gate.recurrent, scale=GATE_SCALE)
        return add(function, add(OpType.ADD, fresh, carried, scale=GATE_SCALE), scale=UNIT_SCALE)

    if stacked := _stacked_gates(steps, cell, source):
        candidate, admit, keep, show = stacked
    else:
        admit, keep, show = (through(gate, OpType.LOGISTIC) for gate in cell.gates[1:])
        candidate = through(cell.candidate, OpType.TANH)
    terms = add(OpType.MUL, keep, state), add(OpType.MUL, admit, candidate)
    if clip is None:
        steps.add(OpType.ADD, *terms, result=state)
    else:
        low, high = (
            Tensor.constant("clip", np.array([bound], state.dtype.numpy), state.quant)
            for bound in (-clip, clip)
        )
        below = add(OpType.MINIMUM, add(OpType.ADD, *terms), high)
        steps.add(OpType.MAXIMUM, below, low, result=state)
    steps.add(OpType.MUL, add(OpType.TANH, state, scale=UNIT_SCALE), show, result=cell.hidden)
    return steps.nodes
