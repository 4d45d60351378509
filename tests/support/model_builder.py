"""Builds .tflite flatbuffers in a few lines, with LiteRT's own schema classes."""

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from packager.base.flatbuffer import pack

SAME, VALID = schema.Padding.SAME, schema.Padding.VALID
NO_ACTIVATION, RELU, RELU_N1_TO_1, RELU6 = range(4)


def options(kind, **fields):
    """options("Conv2D", strideW=1) is a Conv2DOptions table."""
    table = getattr(schema, f"{kind}OptionsT")()
    for name, value in fields.items():
        assert hasattr(table, name), f"{kind}Options has no {name}"
        setattr(table, name, value)
    return table


class GraphBuilder:
    """Tensors are indices. A tensor's `quant` is (scale or scales, zero point[, axis])."""

    def __init__(self, model=None):
        self.model = model or schema.ModelT()
        if not model:
            self.model.version, self.model.buffers = 3, [schema.BufferT()]
            self.model.operatorCodes, self.model.subgraphs = [], []
        self.index = len(self.model.subgraphs)
        self.graph = schema.SubGraphT()
        self.graph.tensors, self.graph.operators = [], []
        self.graph.inputs, self.graph.outputs = [], []
        self.model.subgraphs.append(self.graph)

    def subgraph(self):
        return GraphBuilder(self.model)

    def tensor(self, shape, dtype, quant=None, variable=False):
        tensor = schema.TensorT()
        tensor.name = f"t{len(self.graph.tensors)}"
        tensor.shape, tensor.isVariable = [*map(int, shape)], variable
        tensor.type = getattr(schema.TensorType, str(dtype).upper())
        if quant:
            scales = np.atleast_1d(np.asarray(quant[0], np.float32))
            tensor.quantization = schema.QuantizationParametersT()
            tensor.quantization.scale = scales
            tensor.quantization.zeroPoint = np.full(len(scales), quant[1], np.int64)
            tensor.quantization.quantizedDimension = quant[2] if len(quant) > 2 else 0
        self.graph.tensors.append(tensor)
        return len(self.graph.tensors) - 1

    def input(self, shape, dtype, quant=None):
        self.graph.inputs.append(self.tensor(shape, dtype, quant))
        return self.graph.inputs[-1]

    def output(self, shape, dtype, quant=None):
        self.graph.outputs.append(self.tensor(shape, dtype, quant))
        return self.graph.outputs[-1]

    def constant(self, values, dtype=None, quant=None):
        values = np.asarray(values, dtype)
        index = self.tensor(values.shape, values.dtype, quant)
        buffer = schema.BufferT()
        buffer.data = np.frombuffer(values.tobytes(), np.uint8)
        self.graph.tensors[index].buffer = len(self.model.buffers)
        self.model.buffers.append(buffer)
        return index

    def op(self, name, inputs, outputs, table=None, custom_options=None):
        """An input of None is absent. A name that is not a builtin's makes a custom operator."""
        code = schema.OperatorCodeT()
        code.builtinCode = getattr(schema.BuiltinOperator, name, schema.BuiltinOperator.CUSTOM)
        code.deprecatedBuiltinCode = min(code.builtinCode, 127)
        code.customCode = None if hasattr(schema.BuiltinOperator, name) else name
        operator = schema.OperatorT()
        operator.opcodeIndex = len(self.model.operatorCodes)
        operator.inputs = [-1 if tensor is None else tensor for tensor in inputs]
        operator.outputs = [outputs] if isinstance(outputs, int) else [*outputs]
        operator.customOptions = custom_options and np.frombuffer(custom_options, np.uint8)
        if table:
            operator.builtinOptions = table
            operator.builtinOptionsType = getattr(schema.BuiltinOptions, type(table).__name__[:-1])
        self.model.operatorCodes.append(code)
        self.graph.operators.append(operator)
        return outputs

    def build(self):
        return pack(self.model)
