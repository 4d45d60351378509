"""A fused recurrent layer: a loop over time, whose body is a graph of other operators."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from helia_aot.air.graph import Graph, Tensor
from helia_aot.aot.operators.base import AotOperator, CtxBufUsage, RunGraph
from helia_aot.aot.operators.descriptor import Descriptor
from helia_aot.aot.operators.kernel_runtime import KernelCall, KernelHelper

_STEPS = Descriptor("steps", data="const uint8_t *", step_bytes="int32_t", row_bytes="int32_t")
COPY_STEP = KernelHelper(
    "copy_step", parameters="const {prefix}_copy_step_t *op, int32_t step"
).taking(source=_STEPS, target=_STEPS, rows="int32_t", bytes="int32_t")


class StepLoop(AotOperator):
    OUTPUTS = None  # The sequence, and then the states.
    CTX_BUF_USAGE = CtxBufUsage.NO_CTX  # copy_step, on every target.
    TEMPLATE = "lstm"

    def make_step(self, source: Tensor) -> Graph:
        """The graph from one step of the input to the states. The first state is its output."""
        raise NotImplementedError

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
            self.node.subgraphs = [
                self.make_step(source.like("step", (self.batch, source.shape[2])))
            ]

    def execute(self, inputs: list[Any], run_graph: RunGraph) -> Sequence[np.ndarray]:
        sequence = np.moveaxis(inputs[0], self.time_axis, 0)
        states = [run_graph([step], self.node.subgraphs[0]) for step in sequence]
        return [np.stack([hidden for hidden, *_ in states], self.time_axis), *states[-1]]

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
        fields = {"source": source, "target": target, "rows": self.batch, "bytes": size}
        return KernelCall(COPY_STEP.specialised("rows", is_batch=self.batch > 1), fields)
