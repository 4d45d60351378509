"""The one writer of .tflite files. It edits them through LiteRT's schema classes.

Some computers lack LiteRT, so the main job must not import this module.
"""

from collections.abc import Sequence
from importlib import import_module
from typing import Any, Self

import flatbuffers
import numpy as np
from numpy.typing import ArrayLike

from helia_aot.converters.litert.reader import DAMAGE
from packager.base.errors import InputError
from packager.base.libraries import check_litert

check_litert("Rewriting a model's file")
schema = import_module("ai_edge_litert.schema_py_generated")

_SCHEMA_VERSION = 3
_BUFFER_ALIGNMENT = 16  # The schema asks for it, and its Python classes forget it.
_LAST_ONE_BYTE_CODE = 127
_OPERATOR_NAMES = {v: k for k, v in vars(schema.BuiltinOperator).items() if isinstance(v, int)}
_TYPE_NAMES = {v: k.lower() for k, v in vars(schema.TensorType).items() if isinstance(v, int)}


def unpack(content: bytes) -> Any:
    """The file's root table, as objects that can be edited."""
    return schema.ModelT.InitFromPackedBuf(content, 0)


def pack(model: Any) -> bytes:
    builder = _AlignedBuilder()
    builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
    return bytes(builder.Output())


def table(kind: str, /, **fields: object) -> Any:
    """`table("SoftmaxOptions", beta=1.0)`."""
    made = getattr(schema, f"{kind}T")()
    vars(made).update(fields)
    return made


def type_of(tensor: Any) -> str:
    return _TYPE_NAMES.get(tensor.type, f"type {tensor.type}")


def numbers(vector: Any) -> list[int]:
    """A vector is an array, a list, or None when it is absent."""
    return [] if vector is None else [*map(int, vector)]


def _number(code: Any) -> int:
    """Old files fill only the one-byte field, and leave 0 in the other, which is ADD."""
    return max(code.builtinCode, code.deprecatedBuiltinCode)


class Flatbuffer:
    """Tensors are indices into the main graph's table. New operators go to the graph's end."""

    def __init__(self, model: Any) -> None:
        self.model = model
        self.graph = model.subgraphs[0]

    @classmethod
    def empty(cls) -> Self:
        graphs = [table("SubGraph", tensors=[], operators=[], inputs=[], outputs=[])]
        fields = {"buffers": [table("Buffer")], "operatorCodes": [], "subgraphs": graphs}
        return cls(table("Model", version=_SCHEMA_VERSION, **fields))

    @classmethod
    def read(cls, content: bytes) -> Self:
        """Keeps only what a runtime needs. A stored memory plan would not survive an edit."""
        try:
            model = unpack(content)
        except DAMAGE as error:
            raise InputError(
                f"the model's file is truncated or damaged ({error})", "Copy or export it again."
            ) from error
        model.version = _SCHEMA_VERSION
        model.description = model.metadata = model.metadataBuffer = model.signatureDefs = None
        tensors = [tensor for graph in model.subgraphs for tensor in graph.tensors or ()]
        used = {tensor.buffer for tensor in tensors}
        for index, buffer in enumerate(model.buffers):
            if buffer.offset > 1:  # Some converters put the weights after the flatbuffer.
                buffer.data = np.frombuffer(content[buffer.offset :][: buffer.size], np.uint8)
            model.buffers[index] = table("Buffer", data=buffer.data if index in used else None)
        for tensor in tensors:
            tensor.shapeSignature = None
            if tensor.quantization and len(numbers(tensor.shape)) == 1:
                tensor.quantization.quantizedDimension = 0  # Old converters wrote the filter's.
        return cls(model)

    def name_of(self, operator: Any) -> str:
        code = self.model.operatorCodes[operator.opcodeIndex]
        if code.customCode:
            return code.customCode.decode(errors="replace")
        return _OPERATOR_NAMES.get(_number(code), f"operator {_number(code)}")

    def int32_values(self, tensor: Any) -> np.ndarray | None:
        """Of a tensor in any graph. None unless it is a constant."""
        data = self.model.buffers[tensor.buffer].data
        return None if data is None else np.frombuffer(data, "<i4")

    def shape(self, tensor: int) -> list[int]:
        return numbers(self.graph.tensors[tensor].shape)

    def tensor(self, shape: Sequence[int], dtype: str = "float32", **fields: object) -> int:
        kind = getattr(schema.TensorType, dtype.upper())
        self.graph.tensors.append(table("Tensor", shape=[*shape], type=kind, **fields))
        return len(self.graph.tensors) - 1

    def like(self, tensor: int, shape: Sequence[int]) -> int:
        """A new tensor of the same type and quantisation."""
        model = self.graph.tensors[tensor]
        return self.tensor(shape, type_of(model), quantization=model.quantization)

    def constant(self, values: ArrayLike, dtype: str = "float32") -> int:
        array = np.asarray(values, dtype)
        self.model.buffers.append(table("Buffer", data=np.frombuffer(array.tobytes(), np.uint8)))
        return self.tensor(array.shape, dtype, buffer=len(self.model.buffers) - 1)

    def op(
        self, name: str, inputs: Sequence[int], output: int | Sequence[int], options: Any = None
    ) -> int:
        """`output` is a tensor, or the shape of a new float32 one. It is returned."""
        output = output if isinstance(output, int) else self.tensor(output)
        operator = table("Operator", opcodeIndex=self._code(name), inputs=inputs, outputs=[output])
        if options:
            kind = type(options).__name__.removesuffix("T")
            operator.builtinOptions = options
            operator.builtinOptionsType = getattr(schema.BuiltinOptions, kind)
        self.graph.operators.append(operator)
        return output

    def reshape(self, source: int, output: int) -> int:
        shape = self.constant(self.shape(output), "int32")
        return self.op("RESHAPE", [source, shape], output, table("ReshapeOptions"))

    def gather(self, source: int, axis: int, indices: ArrayLike) -> int:
        """Adds nothing if the indices take everything, in order."""
        shape = self.shape(source)
        if np.array_equal(indices, range(shape[axis])):
            return source
        shape[axis : axis + 1] = np.shape(indices)
        inputs = [source, self.constant(indices, "int32")]
        return self.op("GATHER", inputs, shape, table("GatherOptions", axis=axis))

    def dense(self, source: int, weights: ArrayLike, bias: ArrayLike, activation: int = 0) -> int:
        inputs = [source, self.constant(weights), self.constant(bias)]
        units, depth = np.shape(weights)
        options = table("FullyConnectedOptions", fusedActivationFunction=activation)
        rows = int(np.prod(self.shape(source))) // depth
        return self.op("FULLY_CONNECTED", inputs, [rows, units], options)

    def encode(self) -> bytes:
        """Tensors are named by number: the converter's names can be half of a small model."""
        for graph_number, graph in enumerate(self.model.subgraphs):
            for number, tensor in enumerate(graph.tensors or ()):
                tensor.name = None if graph_number else str(number)
        return pack(self.model)

    def _code(self, name: str) -> int:
        number, codes = getattr(schema.BuiltinOperator, name), self.model.operatorCodes
        known = [*map(_number, codes)]
        if number in known:
            return known.index(number)
        old = min(number, _LAST_ONE_BYTE_CODE)
        codes.append(table("OperatorCode", builtinCode=number, deprecatedBuiltinCode=old))
        return len(known)


class _AlignedBuilder(flatbuffers.Builder):  # type: ignore[misc]
    def CreateNumpyVector(self, array: np.ndarray) -> int:
        if array.dtype == np.uint8:
            self.Prep(_BUFFER_ALIGNMENT, array.size)
        return super().CreateNumpyVector(array)
