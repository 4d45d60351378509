"""Operators that trade space for batch or for depth."""

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import product

import numpy as np

from helia_aot.air.enums import OpType
from helia_aot.air.graph import Shape
from helia_aot.air.options import Pair
from helia_aot.aot.operators.common_rules import takes_images
from helia_aot.aot.operators.movement.mover import Assignment, Mover, Selection, along, integers
from helia_aot.aot.operators.movement.pads import margins
from helia_aot.arithmetic import ceil_div
from helia_aot.errors import Unsupported

_MAX_BLOCK = 4096


class SpaceToDepth(Selection):
    TYPES = (OpType.SPACE_TO_DEPTH,)
    input_rank = takes_images

    def infer_shapes(self) -> Sequence[Shape]:
        (batch, height, width, depth), size = self.node.input().shape, self.node.options.block_size
        if height % size or width % size:
            raise Unsupported(f"its block size {size} does not divide {height}x{width}")
        return [(batch, height // size, width // size, depth * size * size)]

    def select(self, source: np.ndarray) -> Sequence[np.ndarray]:
        (batch, height, width, depth), size = source.shape, self.node.options.block_size
        blocks = source.reshape(batch, height // size, size, width // size, size, depth)
        return [blocks.swapaxes(2, 3)]


class DepthToSpace(Selection):
    TYPES = (OpType.DEPTH_TO_SPACE,)
    input_rank = takes_images

    def infer_shapes(self) -> Sequence[Shape]:
        (batch, height, width, depth), size = self.node.input().shape, self.node.options.block_size
        if depth % size**2:
            raise Unsupported(f"its block of {size}x{size} does not divide {depth} channels")
        return [(batch, height * size, width * size, depth // size**2)]

    def select(self, source: np.ndarray) -> Sequence[np.ndarray]:
        (batch, height, width, depth), size = source.shape, self.node.options.block_size
        return [source.reshape(batch, height, width, size, size, depth // size**2).swapaxes(2, 3)]


class BatchBlocks(Mover):
    """Each phase of the block, over the spatial axes, is a batch of its own."""

    REQUIRED_INPUTS = 3
    CONSTANT_INPUTS = (1, 2)

    @cached_property
    def block(self) -> list[int]:
        block, shape = integers(self.node.input(1), "block shape"), self.node.input().shape
        if not 0 < len(block) < len(shape) or min(block) < 1 or math.prod(block) > _MAX_BLOCK:
            raise Unsupported(f"its block is {block}, for an input of shape {shape}")
        return block

    @cached_property
    def margins(self) -> list[Pair]:
        return margins(self.node.input(2), len(self.block))

    def phases(
        self, space: np.ndarray, batches: np.ndarray
    ) -> Iterator[tuple[np.ndarray, np.ndarray, list[np.ndarray]]]:
        """Each phase's part of `space`, the same part of `batches`, and the margins round that."""
        count = len(space)
        for index, phase in enumerate(product(*map(range, self.block))):
            part, inside = space, batches[index * count : (index + 1) * count]
            borders: list[np.ndarray] = []
            axes = zip(phase, self.block, self.margins, strict=True)
            for axis, (offset, step, (before, _)) in enumerate(axes, 1):
                part = along(part, axis, slice((offset - before) % step, None, step))
                first = ceil_div(before - offset, step)
                end = first + part.shape[axis]
                borders += along(inside, axis, slice(first)), along(inside, axis, slice(end, None))
                inside = along(inside, axis, slice(first, end))
            yield part, inside, borders


class SpaceToBatch(BatchBlocks):
    TYPES = (OpType.SPACE_TO_BATCH_ND,)

    def infer_shapes(self) -> Sequence[Shape]:
        batch, *rest = self.node.input().shape or (0,)
        for axis, (step, margin) in enumerate(zip(self.block, self.margins, strict=True)):
            if (rest[axis] + sum(margin)) % step:
                raise Unsupported(f"its block of {step} does not divide {rest[axis] + sum(margin)}")
            rest[axis] = (rest[axis] + sum(margin)) // step
        return [(batch * math.prod(self.block), *rest)]

    def assignments(
        self, sources: list[np.ndarray], outputs: list[np.ndarray]
    ) -> Iterable[Assignment]:
        real_zero = np.array(self.node.output.zero_point, outputs[0].dtype)
        for part, inside, borders in self.phases(sources[0], outputs[0]):
            yield inside, part
            yield from ((border, real_zero) for border in borders)


class BatchToSpace(BatchBlocks):
    TYPES = (OpType.BATCH_TO_SPACE_ND,)

    def infer_shapes(self) -> Sequence[Shape]:
        batch, *rest = self.node.input().shape or (0,)
        if batch % math.prod(self.block):
            raise Unsupported(f"its block {self.block} does not divide a batch of {batch}")
        for axis, (step, margin) in enumerate(zip(self.block, self.margins, strict=True)):
            rest[axis] = rest[axis] * step - sum(margin)
        return [(batch // math.prod(self.block), *rest)]

    def assignments(
        self, sources: list[np.ndarray], outputs: list[np.ndarray]
    ) -> Iterable[Assignment]:
        return [(part, inside) for part, inside, _ in self.phases(outputs[0], sources[0])]
