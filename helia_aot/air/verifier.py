"""The invariants that every graph keeps, from the reader to the emitter."""

import math

from helia_aot.air.graph import Graph, Model, Tensor
from helia_aot.errors import CompileError, Obstacle, Unsupported
from helia_aot.limits import MAX_RANK, MAX_TENSOR_BYTES

_DAMAGED = "The file is damaged; export the model again."


def check_shape(tensor: Tensor) -> None:
    """Its problems start with a verb ("has rank 9"), so that the caller can add the subject."""
    if len(tensor.shape) > MAX_RANK:
        raise Unsupported(f"has rank {len(tensor.shape)}, above the limit of {MAX_RANK}")
    if min(tensor.shape, default=0) < 0:
        raise Unsupported(f"has the negative shape {tensor.describe()}")
    if math.prod(filter(None, tensor.shape)) * tensor.dtype.size > MAX_TENSOR_BYTES:
        raise Unsupported(
            f"is {tensor.describe()}, above the limit of {MAX_TENSOR_BYTES} bytes",
            "No microcontroller could hold it: use a smaller model.",
        )


def verify(model: Model, known: tuple[Obstacle, ...] = ()) -> None:
    """Each activation must be written once, before it is read. An error lists `known` too."""
    refused = {obstacle.where for obstacle in known}
    for graph in model.graphs:
        _check_layouts(graph)
    found = [o for graph in model.graphs for o in _check(graph) if o.where not in refused]
    if found:
        raise CompileError(*known, *found)


def _check_layouts(graph: Graph) -> None:
    """Only an inner activation has one, with room for its elements. No file can break this."""
    for tensor in (tensor for node in graph.nodes for tensor in node.outputs if tensor.layout):
        is_inner = not tensor.is_state and tensor not in graph.outputs
        assert is_inner and tensor.extent >= tensor.nbytes, f"{tensor.name} has a wrong layout"


def _check(graph: Graph) -> list[Obstacle]:
    obstacles = []
    written = set(graph.inputs)
    if len(written) < len(graph.inputs):
        obstacles.append(Obstacle(f"graph {graph.name!r}", "it lists an input twice", _DAMAGED))

    def check_reads(where: str, tensors: list) -> None:
        for tensor in tensors:
            if tensor not in written and tensor.data is None and not tensor.is_state:
                problem = f"it reads {tensor.name!r}, which nothing has written"
                obstacles.append(Obstacle(where, problem, _DAMAGED))

    for node in graph.nodes:
        check_reads(node.describe(), node.present_inputs)
        for tensor in node.outputs:
            if not tensor.is_state and (tensor in written or tensor.is_constant):
                problem = f"it writes {tensor.name!r}, which already has a value"
                obstacles.append(Obstacle(node.describe(), problem, _DAMAGED))
            written.add(tensor)
    check_reads(f"the output of graph {graph.name!r}", graph.outputs)
    return obstacles
