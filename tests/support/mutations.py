"""Damages a .tflite file: its bytes, or its meaning while it stays a well-formed flatbuffer."""

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from packager.base.flatbuffer import pack

_NUMBERS = [0, 0, 1, 1, -1, 2, 3, 4, 7, -2, 100, 255, 65536, 2**31 - 1, -(2**31)]
_SCALES = [0, -1, np.nan, np.inf, 1e-38, 1e-12, 1e-3, 50, 1e12, 3e38]


def mutant(content, rng):
    if rng.random() < 0.25:
        return _damaged_bytes(content, rng)
    model = schema.ModelT.InitFromPackedBuf(content)
    for _ in range(rng.integers(1, 3)):
        _change_meaning(model, rng)
    try:
        return pack(model)
    except TypeError:  # A number does not fit its field.
        return mutant(content, rng)


def _damaged_bytes(content, rng):
    if rng.random() < 0.1:
        return content[: rng.integers(len(content))]
    words = np.frombuffer(content[: len(content) // 4 * 4], np.int32).copy()
    for place in rng.integers(0, len(words), rng.integers(1, 4)):
        words[place] = rng.choice([*_NUMBERS, *rng.integers(-len(content), len(content), 8)])
    return words.tobytes()


def _change_meaning(model, rng):
    def any_of(items):
        return items[rng.integers(len(items))]

    def edited(numbers, choices):
        numbers = [] if numbers is None else [*map(int, numbers)]
        place = rng.integers(len(numbers) + 1)
        numbers[place : place + (rng.random() < 0.8)] = [any_of(choices)] * (rng.random() < 0.8)
        return numbers

    graph = any_of([graph for graph in model.subgraphs if graph.operators])
    tensor, node, kind = any_of(graph.tensors), any_of(graph.operators), rng.integers(12)
    data = model.buffers[tensor.buffer].data
    if kind == 0:
        tensor = (
            graph.tensors[any_of(graph.inputs)]
            if rng.random() < 0.5 and len(graph.inputs)
            else tensor
        )
        tensor.shape = edited(tensor.shape, _NUMBERS)
    elif kind == 1:
        tensor.type = any_of([0, 1, 2, 3, 4, 5, 6, 7, 9, 13, 17])
    elif kind == 2 and tensor.quantization and tensor.quantization.scale is not None:
        changes = [("scale", [any_of(_SCALES)]), ("zeroPoint", [any_of(_NUMBERS)]), ("scale", None)]
        setattr(tensor.quantization, *any_of(changes))
    elif kind == 3:
        owner, field = any_of([node, node, node, graph]), any_of(["inputs", "inputs", "outputs"])
        setattr(owner, field, edited(getattr(owner, field), range(-1, len(graph.tensors))))
    elif kind == 4:
        code = model.operatorCodes[node.opcodeIndex]
        code.builtinCode = int(rng.integers(162))
        code.deprecatedBuiltinCode = min(code.builtinCode, 127)
    elif kind == 5 and node.builtinOptions:
        fields = [name for name, value in vars(node.builtinOptions).items() if np.isscalar(value)]
        if fields := [name for name in fields if not name.endswith(("Name", "container"))]:
            setattr(node.builtinOptions, any_of(fields), any_of(_NUMBERS))
    elif kind == 6 and data is not None and len(data) and len(data) % 4 == 0:
        words = np.array(data).view(np.int32)
        words[rng.integers(len(words))] = any_of(_NUMBERS)
        model.buffers[tensor.buffer].data = words.view(np.uint8)
    elif kind == 7 and tensor.shape is not None and len(tensor.shape):
        tensor.shape = any_of([rng.permutation(tensor.shape), tensor.shape[1:], [1, *tensor.shape]])
    elif kind == 8:
        graph.outputs = [any_of(node.outputs)] if len(node.outputs) else graph.outputs
    elif kind == 10 and node.customOptions is not None and len(node.customOptions):
        node.customOptions = np.array(node.customOptions)
        # A FlexBuffer keeps its names first, and its numbers and their types near its end.
        place = -1 - min(int(rng.exponential(12)), len(node.customOptions) - 1)
        node.customOptions[place] = any_of([0, 1, 2, 5, 128, 255, rng.integers(256)])
    elif kind == 11 and tensor.sparsity:
        level = any_of(tensor.sparsity.dimMetadata)
        lists = [(tensor.sparsity, "traversalOrder"), (tensor.sparsity, "blockMap")]
        lists += [(table, "values") for table in (level.arraySegments, level.arrayIndices) if table]
        owner, field = any_of(lists)
        setattr(owner, field, edited(getattr(owner, field), range(20)))
    else:
        _change_meaning(model, rng)
