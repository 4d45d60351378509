"""Gives the model's inputs their sizes along the axes that the file leaves open."""

from collections.abc import Mapping
from dataclasses import dataclass

from helia_aot.air.graph import Shape, Tensor
from helia_aot.air.verifier import check_shape
from helia_aot.errors import InputShapeError, Obstacle, OpenAxisError, Unsupported

OPEN = -1  # In a signature, the size of an axis that can take any size.


@dataclass(frozen=True)
class InputSizes:
    """What the caller knows about the sizes that the file leaves open."""

    shapes: tuple[Shape, ...] = ()  # A whole shape for each input, in the model's order.
    window: int | None = None  # For each input that has exactly one open axis beside the batch.


def size_inputs(signatures: Mapping[Tensor, Shape], sizes: InputSizes) -> None:
    """`signatures` has each input's shape as the file declares it, with OPEN for an open axis."""
    if sizes.shapes and len(sizes.shapes) != len(signatures):
        problem = f"it has {len(signatures)} input(s), but {len(sizes.shapes)} shape(s) were given"
        raise InputShapeError(Obstacle("the model", problem, "Give one shape for each input."))
    for index, (tensor, signature) in enumerate(signatures.items()):
        axes = _axes_to_size(tensor, signature)
        if sizes.shapes:
            shape = sizes.shapes[index]
        elif sizes.window is not None and len(axes) == 1:
            shape = tuple(sizes.window if a in axes else n for a, n in enumerate(tensor.shape))
        elif any(tensor.shape[axis] == 1 for axis in axes):  # Converters store 1 for "unknown".
            raise OpenAxisError(tensor.name, _spelt(signature), axes)
        else:
            continue
        try:
            _resize(tensor, signature, shape)
        except Unsupported as fault:
            raise InputShapeError(fault.at(f"the input {tensor.name!r}")) from fault


def _axes_to_size(tensor: Tensor, signature: Shape) -> tuple[int, ...]:
    """The open axes, except for the batch. The only axis of a vector may well be time."""
    first = 1 if len(tensor.shape) > 1 else 0
    return tuple(axis for axis in range(first, len(signature)) if signature[axis] == OPEN)


def _resize(tensor: Tensor, signature: Shape, shape: Shape) -> None:
    fits = len(shape) == len(signature) and all(
        given > 0 and declared in (OPEN, given)
        for declared, given in zip(signature, shape, strict=True)
    )
    if not fits:
        raise Unsupported(
            f"its shape is {_spelt(signature)}, which cannot be {list(shape)}",
            "Repeat the fixed sizes, and give each open axis (?) a size of at least 1.",
        )
    tensor.shape = shape
    try:
        check_shape(tensor)
    except Unsupported as fault:
        raise Unsupported(f"it {fault.problem}", "Give smaller sizes.") from fault


def _spelt(signature: Shape) -> str:
    return f"[{', '.join('?' if size == OPEN else str(size) for size in signature)}]"
