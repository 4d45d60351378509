"""How a convolution finishes its sums when they go to planes, as `band_planes` lays those out."""

from dataclasses import dataclass
from itertools import cycle

import numpy as np

from helia_aot.targets.helium.linear.band_planes import QUAD, WORD_REACH, Planes
from helia_aot.targets.helium.linear.conv_finish import Finish
from helia_aot.targets.helium.linear.conv_windows import VECTOR
from helia_aot.targets.helium.linear.requantize import GROUP, Operand, RequantizeForm, Scaling

_POINTERS = ("r0", "r1", "r2", "r4", "r6")  # To a block's sums. A table takes the last.
_JOINED = (0, 2, 1, 3)  # The bytes of a quad, in the order in which narrowing takes them.


def plane_order(channels: int) -> np.ndarray:
    """The channel in each plane: for each group, the even ones and then the odd.

    A group of only 4 comes first, so that the next one overwrites the junk that it stores.
    """
    groups = np.split(np.arange(channels), range(channels % GROUP or GROUP, channels, GROUP))
    return np.concatenate([half for group in groups for half in (group[::2], group[1::2])])


@dataclass(frozen=True)
class FinishToPlanes(Finish):
    """Its `channels` are those of all the pixels that one window makes."""

    plane_count: int

    @property
    def order(self) -> np.ndarray:
        firsts = range(0, self.channels, self.plane_count)
        return np.add.outer(firsts, plane_order(self.plane_count)).reshape(-1)

    def constants(self, scaling: Scaling, block: range) -> np.ndarray:
        """int32 [four planes, constant, plane], and one more turn's for the loop to read ahead."""
        order = np.resize(plane_order(self.plane_count), self.plane_count + QUAD).reshape(-1, QUAD)
        return np.stack([scaling.constants[name][order] for name in self.form.constants], axis=1)

    def cycles(self, outputs: int) -> int:
        """To load and scale the sums. `Band` counts the rest."""
        return outputs * self.channels // QUAD * (1 + len(self.form.constants))


@dataclass(frozen=True)
class FedQuad:
    offset: int  # In a plane, from the block's start.
    pixels: tuple[int | None, ...]
    loads: tuple[str | None, ...]  # Of their sums, in the order in which they are joined.
    registers: tuple[str, ...]


@dataclass(frozen=True)
class Feed:
    """The loop that makes one block of four planes in each turn."""

    pixels: int
    plane_pitch: int
    pointers: dict[str, int]  # Their offsets in the block's sums.
    operands: dict[str, Operand]
    quads: tuple[FedQuad, ...]

    @property
    def has_padding(self) -> bool:
        return QUAD * len(self.quads) > self.pixels


def has_pointers_for(planes: Planes, channels: int, form: RequantizeForm) -> bool:
    return len(_sources(planes, channels)[0]) <= len(_POINTERS) - form.looks_up


def _sources(planes: Planes, channels: int) -> tuple[list[int], dict[int, tuple[int, int | None]]]:
    """Where each pointer starts in a block's sums; and for each pixel, a pointer and an offset.

    A pointer's first load has none, and steps it on to the next four channels.
    """
    starts: list[int] = []
    sources: dict[int, tuple[int, int | None]] = {}
    for pixel in (quad.pixels[byte] for quad in planes.quads for byte in _JOINED):
        if pixel is not None:
            offsets = enumerate(4 * channels * pixel - start - VECTOR for start in starts)
            near = next(((n, offset) for n, offset in offsets if abs(offset) <= WORD_REACH), None)
            sources[pixel] = near or (len(starts), None)
            starts += [] if near else [4 * channels * pixel]
    return starts, sources


def feed_of(planes: Planes, strip_pitch: int, channels: int, form: RequantizeForm) -> Feed:
    operands = form.loaded_into("q6", 0, VECTOR)
    if "left" not in operands:
        operands = {name: Operand(f"q{6 - n}", 0, True) for n, name in enumerate(form.constants)}
    # Results take turns in two registers, so that a quad can start before the last is stored.
    is_tight = len({one.register for one in operands.values()}) > 2
    results, others = cycle(("q0", "q3")), ("q1", "q2", "q1" if is_tight else "q4")
    (starts, sources), quads = _sources(planes, channels), []

    def address(pixel: int) -> str:
        index, offset = sources[pixel]
        pointer = _POINTERS[index]
        return f"[{pointer}], #{VECTOR}" if offset is None else f"[{pointer}, #{offset}]"

    for quad in planes.quads:
        pixels = (quad.pixels[byte] for byte in _JOINED)
        loads = tuple(None if pixel is None else address(pixel) for pixel in pixels)
        offset = quad.strip * strip_pitch + quad.offset
        quads.append(FedQuad(offset, quad.pixels, loads, (next(results), *others)))
    pointers = dict(zip(_POINTERS, starts, strict=False))
    return Feed(planes.block_pixels, planes.strips * strip_pitch, pointers, operands, (*quads,))
