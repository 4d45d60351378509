"""How a convolution finishes its sums when they go to planes, as `band_planes` lays those out."""

from dataclasses import dataclass
from itertools import chain

import numpy as np

from helia_aot.targets.helium.linear.conv.conv_finish import Finish
from helia_aot.targets.helium.linear.depthwise.band_planes import QUAD, Planes
from helia_aot.targets.helium.linear.requantize import GROUP, Operand, Scaling
from helia_aot.targets.helium.reach import VECTOR_BYTES, WORD_REACH

_POINTERS = ("r0", "r1", "r2", "r4", "r6")  # To a block's sums. A table takes the last.
_JOINED = (0, 2, 1, 3)  # The bytes of a quad, in the order in which narrowing takes them.


def plane_order(channels: int) -> np.ndarray:
    """The channel in each plane: for each group, the odd ones and then the even.

    A group of only 4 comes first, so that the next one overwrites the junk that it stores.
    """
    groups = np.split(np.arange(channels), range(channels % GROUP or GROUP, channels, GROUP))
    return np.concatenate([half for group in groups for half in (group[1::2], group[::2])])


@dataclass(frozen=True)
class FinishToPlanes(Finish):
    """Its `channels` are those of all the pixels that one window makes.

    Each pixel comes from neighbouring sums, so a pool has only one line.
    """

    plane_count: int

    @property
    def order(self) -> np.ndarray:
        firsts = range(0, self.channels, self.plane_count)
        return np.add.outer(firsts, plane_order(self.plane_count)).reshape(-1)

    def constants(self, scaling: Scaling, block: range) -> np.ndarray:
        """int32 [four planes, constant, plane], and one more turn's for the loop to read ahead."""
        order = np.resize(plane_order(self.plane_count), self.plane_count + QUAD).reshape(-1, QUAD)
        return np.stack([scaling.constants[name][order] for name in self.form.constants], axis=1)

    @property
    def slots(self) -> int:
        """`Band` counts the code."""
        return 0

    def cycles(self, outputs: int) -> int:
        """To load, pool and scale the sums. `Band` counts the rest."""
        return outputs * self.channels // QUAD * (2 * self.pool[1] - 1 + len(self.form.constants))


@dataclass(frozen=True)
class FedQuad:
    offset: int  # In a plane, from the block's start.
    pixels: tuple[int | None, ...]
    loads: tuple[tuple[str, ...], ...]  # Of their sums, in the order in which they are joined.
    registers: tuple[str, ...]
    spare: str  # For the later sums of a pool.


@dataclass(frozen=True)
class Feed:
    """The loop that makes one block of four planes in each turn."""

    pixels: int
    plane_pitch: int
    pointers: dict[str, int]  # Their offsets in the block's sums.
    operands: dict[str, Operand]
    quads: tuple[FedQuad, ...]

    @property
    def write_back(self) -> int:
        """The step to the next four planes, if the first scatter can take it as it stores."""
        step = QUAD * self.plane_pitch
        return step if step <= WORD_REACH else 0

    @property
    def has_padding(self) -> bool:
        return QUAD * len(self.quads) > self.pixels


@dataclass(frozen=True)
class _Source:
    pointer: int
    offset: int | None  # None for the pointer's first load, which steps it on to the next planes.

    @property
    def address(self) -> str:
        name = _POINTERS[self.pointer]
        return f"[{name}], #{VECTOR_BYTES}" if self.offset is None else f"[{name}, #{self.offset}]"


def has_pointers_for(planes: Planes, finish: FinishToPlanes) -> bool:
    return len(_sources(planes, finish)[0]) <= len(_POINTERS) - finish.form.looks_up


def _sources(planes: Planes, finish: FinishToPlanes) -> tuple[list[int], dict[int, _Source]]:
    """Where each pointer starts in a block's sums, and where each pixel's lie before pooling."""
    starts: list[int] = []
    sources: dict[int, _Source] = {}
    pooled = (_pooled(quad.pixels[byte], finish) for quad in planes.quads for byte in _JOINED)
    for pixel in chain(*pooled):
        at = 4 * finish.plane_count * pixel
        offsets = enumerate(at - start - VECTOR_BYTES for start in starts)
        near = next((_Source(*one) for one in offsets if abs(one[1]) <= WORD_REACH), None)
        sources[pixel] = near or _Source(len(starts), None)
        starts += [] if near else [at]
    return starts, sources


def _pooled(pixel: int | None, finish: Finish) -> range:
    taps = finish.pool[1]
    return range(0) if pixel is None else range(pixel * taps, (pixel + 1) * taps)


def feed_of(planes: Planes, strip_pitch: int, finish: FinishToPlanes) -> Feed:
    form = finish.form
    operands = form.loaded_into("q6", 0, VECTOR_BYTES)
    if "left" not in operands:
        operands = {name: Operand(f"q{6 - n}", 0, True) for n, name in enumerate(form.constants)}
    taken = {operand.register for operand in operands.values()}
    # Results take turns in their registers, so that a quad can start before the last is stored.
    results, others = ["q0", "q3"], ("q1", "q2", "q1" if "q4" in taken else "q4")
    if len(planes.quads) == 3 and "q5" not in taken and finish.pool[1] == 1:
        results.append("q5")
    (starts, sources), quads = _sources(planes, finish), []
    for index, quad in enumerate(planes.quads):
        pools = (_pooled(quad.pixels[byte], finish) for byte in _JOINED)
        loads = tuple(tuple(sources[pixel].address for pixel in pool) for pool in pools)
        spare = results[(index + 1) % 2] if "q5" in taken else "q5"
        offset = quad.strip * strip_pitch + quad.offset
        registers = results[index % len(results)], *others
        quads.append(FedQuad(offset, quad.pixels, loads, registers, spare))
    pointers = dict(zip(_POINTERS, starts, strict=False))
    return Feed(planes.block_pixels, planes.strips * strip_pitch, pointers, operands, (*quads,))
