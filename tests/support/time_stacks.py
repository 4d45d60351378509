"""Random stacks of layers over a time axis, as AIR, with the detours that converters take."""

import numpy as np

from helia_aot.air.enums import Activation, DType, OpType, Padding
from helia_aot.air.graph import Graph, Model, Node, Quantization, Tensor
from helia_aot.air.options import (
    ActivationOptions,
    ConcatenationOptions,
    ConvOptions,
    FullyConnectedOptions,
    PoolOptions,
    ReduceOptions,
    ReshapeOptions,
)
from helia_aot.analysis.columns import Columns
from helia_aot.errors import Unsupported
from helia_aot.registry import RegistryContext
from helia_aot.targets.cpus import Cpu

REGISTRY = RegistryContext.default().for_target(Cpu.CORTEX_M55.core.target)


def _integers(values):
    return Tensor.constant("integers", np.array(values, np.int32))


class Stack:
    """`self.top` is always NHWC, with time along `self.axis`."""

    def __init__(self, rng, dtype):
        self.rng, self.dtype, self.nodes = rng, dtype, []
        length, across, channels = self.pick(24, 90), self.one_of(1, 1, 1, 3), self.pick(1, 7)
        self.axis = self.one_of(1, 2)
        shape = (1, *self.pair(length, across), channels)
        self.window = Columns.along(shape, self.axis)
        self.input = self.top = self.activation(shape)
        if across == 1 and rng.random() < 0.2:  # Channels first, as PyTorch exports have it.
            self.input = self.top = self.activation((1, channels, length))
            self.window = Columns(channels, length, 1)
            self.add(OpType.TRANSPOSE, _integers([0, 2, 1]), requantise=False)
            self.reshape(shape)

    def pick(self, low, high):
        return int(self.rng.integers(low, high, endpoint=True))

    def one_of(self, *choices):
        return choices[self.pick(0, len(choices) - 1)]

    def pair(self, time, across):
        return (time, across) if self.axis == 1 else (across, time)

    def activation(self, shape=()):
        scale = float(np.float32(self.rng.uniform(0.02, 0.04)))
        quant = Quantization((scale,), (self.pick(-40, 40),))
        return Tensor(f"t{len(self.nodes)}", self.dtype, shape, self.if_int8(quant))

    def if_int8(self, value):
        return value if self.dtype is DType.INT8 else None

    def weights(self, shape, axis=0):
        """With the bias that goes with them."""
        scale = float(np.float32(1 / 80 / np.sqrt(np.prod(shape) / shape[axis])))
        values = self.rng.integers(-127, 128, shape)
        bias = self.rng.integers(-999, 999, shape[axis])
        if self.dtype is DType.FLOAT32:
            return [Tensor.constant("w", (v * scale).astype("f4")) for v in (values, bias / 50)]
        return [
            Tensor.constant("w", values.astype("i1"), Quantization((scale,), (0,))),
            Tensor.constant("b", bias.astype("i4"), Quantization((scale * self.top.scale,), (0,))),
        ]

    def add(self, op_type, *operands, options=None, requantise=True):
        output = self.activation() if requantise else self.top.like("next")
        node = Node(op_type, [self.top, *operands], [output], options, str(len(self.nodes)))
        output.shape = tuple(map(int, REGISTRY.operator_for(node).infer_shapes()[0]))
        self.nodes.append(node)
        self.top = output

    def reshape(self, shape):
        self.add(OpType.RESHAPE, options=ReshapeOptions(shape), requantise=False)

    def convolve(self, op_type=OpType.CONV_2D, same_shape=False):
        taps, channels = self.pair(self.pick(1, 5), self.one_of(1, 1, 2, 3)), self.top.shape[3]
        stride = 1 if same_shape else self.one_of(1, 1, 1, 2, 3)
        options = ConvOptions(
            Padding.SAME if same_shape else self.one_of(*Padding),
            self.pair(stride, 1),
            self.pair(self.one_of(1, 1, 2, 3) if stride == 1 else 1, 1),
            self.one_of(Activation.NONE, Activation.RELU),
        )
        if op_type is OpType.CONV_2D:
            filters = channels if same_shape else self.pick(1, 18)
            self.add(op_type, *self.weights((filters, *taps, channels)), options=options)
        else:
            self.add(op_type, *self.weights((1, *taps, channels), axis=3), options=options)

    def depthwise(self):
        self.convolve(OpType.DEPTHWISE_CONV_2D)

    def pool(self):
        window = self.pair(self.pick(1, 4), self.one_of(1, 1, 2))
        options = PoolOptions(window, self.pair(self.pick(1, 3), 1), self.one_of(*Padding))
        op_type = self.one_of(OpType.MAX_POOL_2D, OpType.AVERAGE_POOL_2D)
        self.add(op_type, options=options, requantise=False)

    def pad(self):
        pads = np.zeros((4, 2), int)
        pads[self.one_of(self.axis, self.axis, 3)] = self.pick(0, 6), self.one_of(0, 0, 3)
        self.add(OpType.PAD, _integers(pads), requantise=False)

    def crop(self):
        begin, size = [0, 0, 0, 0], [*self.top.shape]
        begin[self.axis] = self.pick(0, 3)
        size[self.axis] -= begin[self.axis] + self.pick(0, 3)
        if size[3] > 1 and self.rng.random() < 0.2:
            begin[3], size[3] = 1, size[3] - 1
        if size[self.axis] > 0:
            self.add(OpType.SLICE, _integers(begin), _integers(size), requantise=False)

    def scale(self):
        factors, _ = self.weights(self.top.shape[3:])
        self.add(OpType.MUL, factors, options=ActivationOptions())

    def residual(self):
        skipped = self.top
        self.convolve(same_shape=True)
        self.add(OpType.ADD, skipped, options=ActivationOptions())

    def branches(self):
        other = self.top
        self.convolve(same_shape=True)
        self.top.quant = other.quant
        self.add(OpType.CONCATENATION, other, options=ConcatenationOptions(3), requantise=False)

    def gated_halves(self):
        if self.top.shape[3] % 2 == 0:
            shape = (*self.top.shape[:3], self.top.shape[3] // 2)
            halves = [self.top.like(half, shape) for half in "ab"]
            self.nodes.append(Node(OpType.SPLIT, [_integers(3), self.top], halves))
            self.top = halves[0]
            self.add(OpType.MUL, halves[1], options=ActivationOptions())

    def dense(self):
        weights = self.weights((self.pick(1, 9), self.top.shape[3]))
        self.add(OpType.FULLY_CONNECTED, *weights, options=FullyConnectedOptions(keep_dims=True))

    def detour(self):
        shape = self.top.shape
        self.reshape(self.one_of(shape[1:], (1, self.top.size)))
        self.reshape(shape)

    def gate(self):
        """Squeeze and excite: the whole window goes into every column."""
        gated = self.top
        self.add(OpType.MEAN, _integers([1, 2]), options=ReduceOptions(keep_dims=True))
        self.add(OpType.MUL, gated, options=ActivationOptions())


def random_stack(rng, dtype=DType.INT8):
    """A model whose output is its whole last feature map, and where time runs in its input."""
    stack = Stack(rng, dtype)
    layers = [stack.convolve] * 5 + [stack.pool, stack.pad] * 2 + [stack.depthwise, stack.crop]
    layers += [stack.scale, stack.residual, stack.branches, stack.dense, stack.detour, stack.gate]
    layers += [stack.gated_halves] * 2
    wanted = len(stack.nodes) + stack.pick(1, 7)
    while len(stack.nodes) < wanted:
        try:
            stack.one_of(*layers)()
        except Unsupported as refusal:
            assert "larger than its input" in refusal.problem
    graph = Graph("stack", [stack.input], [stack.top], stack.nodes)
    return Model({"model": graph}), stack.window
