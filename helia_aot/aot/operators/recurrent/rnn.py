"""The fused simple RNN: state = activation(weights x input + recurrent x state + bias)."""

from collections.abc import Sequence

from helia_aot.air.builder import Builder
from helia_aot.air.enums import Activation, DType, OpType
from helia_aot.air.graph import Graph, Shape, Tensor
from helia_aot.air.options import ActivationOptions
from helia_aot.aot.operators.base import rule
from helia_aot.aot.operators.recurrent.base import mismatch
from helia_aot.aot.operators.recurrent.step_loop import StepLoop

_FLOAT, _WEIGHTS = (DType.FLOAT32,), (DType.FLOAT32, DType.INT8)


class Rnn(StepLoop):
    TYPES = (OpType.UNIDIRECTIONAL_SEQUENCE_RNN,)
    INPUT_TYPES = {0: _FLOAT}
    REQUIRED_INPUTS = 5
    CONSTANT_INPUTS = (1, 2, 3)

    @rule("The input has rank 3, and the other operands fit it")
    def operands_fit(self) -> object:
        source, weights, recurrent, bias, state = self.node.present_inputs[:5]
        if len(source.shape) != 3 or not source.size:
            return source.describe()
        if self.node.outputs[1:] != [state]:
            return "a state that is not a variable"
        if self.node.output.dtype is not source.dtype:
            return f"an output of {self.node.output.dtype}"
        return mismatch(
            (weights, _WEIGHTS, (bias.size, source.shape[2])),
            (recurrent, _WEIGHTS, (bias.size, bias.size)),
            (bias, _FLOAT, (bias.size,)),
            (state, _FLOAT, (self.batch, bias.size)),
        )

    def make_step(self, source: Tensor) -> Graph:
        weights, recurrent, bias, state = self.node.present_inputs[1:5]
        steps, activation = Builder(self.node.id), self.node.options.activation
        fresh = steps.add(OpType.FULLY_CONNECTED, source, weights, bias, result=state.shape)
        carried = steps.add(OpType.FULLY_CONNECTED, state, recurrent)
        if activation is Activation.TANH:
            steps.add(OpType.TANH, steps.add(OpType.ADD, fresh, carried), result=state)
        else:  # Any other is a clamp, which ADD can do.
            steps.add(
                OpType.ADD, fresh, carried, options=ActivationOptions(activation), result=state
            )
        return Graph(f"the step of node {self.node.id}", [source], [state], steps.nodes)

    def infer_shapes(self) -> Sequence[Shape]:
        state = self.node.input(4)
        return [(*self.node.input().shape[:2], state.shape[1]), state.shape]
