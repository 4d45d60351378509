"""Gives the vectors of a convolution's tile their registers.

Each dot product hides one other instruction. A pair of channels needs two weights for each vector,
and a load and a store of each pixel's sums, which leaves room to load all but four of the input
vectors again for each pair. So the first and the last vectors of each pixel are held in q0-q3.
"""

from dataclasses import dataclass, replace
from itertools import cycle, product

from helia_aot.targets.helium.linear.conv.conv_geometry import ConvGeometry
from helia_aot.targets.helium.linear.conv.conv_lone import LONE_HELD, LoneLoop
from helia_aot.targets.helium.linear.conv.conv_windows import Bias, Window
from helia_aot.targets.helium.reach import (
    BYTE_REACH,
    LDR_REACH,
    PAIR_REACH,
    VECTOR_BYTES,
    WORD_REACH,
)

HELD = 4
_POINTERS = ("r1", "r3", "r5")
_SUMS = (("r0", "r2"), ("r4", "r6"))


@dataclass(frozen=True)
class Operand:
    """One pixel's vector in one step."""

    register: str
    address: str | None  # None if it is held.
    sums: tuple[str, str]
    start: str | None  # Where the sums come from before the step, if this is their first.
    from_zero: bool
    end: str | None  # Where they go after it, if this is their last.


@dataclass(frozen=True)
class Step:
    """One vector of every pixel, times the weights of two channels."""

    weights: tuple[tuple[str, str], ...]  # Each one's register and address.
    operands: tuple[Operand, ...]


@dataclass(frozen=True)
class Tile:
    """The loop over a tile's channels. r7 leads to weights, r8 to sums and r9 to their start."""

    pointers: dict[str, int]  # Into the input, besides r1: how far after it each is.
    held: dict[str, str]  # The vectors' addresses, by register.
    steps: list[Step]  # One iteration.
    weights_lead: int = 0  # Added to r7 before the loop.
    weights_rest: int = 0  # And to r7 and r8 after each iteration.
    sums_rest: int = 0


def tile_of(window: Window, sums_pitch: int) -> Tile:
    last, pairs = len(window.vector_offsets) - 1, sums_pitch // 8 if window.unrolled else 1
    ends = dict.fromkeys((window.vector_offsets[0], window.vector_offsets[-1]))
    held = [_address(window, end, pixel) for end in ends for pixel in range(window.pixels)]
    # Unrolled code reaches its weights from the middle if it can, and then need not step back.
    weight_bytes = 2 * VECTOR_BYTES * (last + 1) * pairs
    is_still = window.unrolled and weight_bytes <= 2 * WORD_REACH
    lead = weight_bytes // 2 if is_still and weight_bytes > WORD_REACH + VECTOR_BYTES else 0
    steps: list[Step] = []
    for pair, (index, offset) in product(range(pairs), enumerate(window.vector_offsets)):
        is_held = index in (0, last)
        first_register = 0 if index == 0 else 2 if is_held else 6
        operands = tuple(
            Operand(
                f"q{first_register + pixel}",
                None if is_held else _address(window, offset, pixel),
                _SUMS[pixel % 2],
                _start(window, pair, pixel, sums_pitch) if index == 0 else None,
                index == 0 and window.bias is not Bias.FIRST,
                _end(window, pair, pixel, sums_pitch) if index == last else None,
            )
            for pixel in range(window.pixels)
        )
        # The last step leaves the other two registers free for the next pair's first weights.
        registers = ("q6", "q7") if (index == last if last else pair % 2) else ("q4", "q5")
        if window.holds_constants:
            registers = f"q{4 + 2 * pair % 3}", f"q{4 + (2 * pair + 1) % 3}"
        offsets = (VECTOR_BYTES * (2 * len(steps) + channel) - lead for channel in (0, 1))
        addresses = (f"[r7, #{at}]" if is_still else f"[r7], #{VECTOR_BYTES}" for at in offsets)
        steps.append(Step(tuple(zip(registers, addresses, strict=True)), operands))
    tile_bytes = window.pixels * sums_pitch
    return Tile(
        _further_pointers(window),
        {f"q{n}": address for n, address in enumerate(held)},
        steps,
        lead,
        weights_rest=-weight_bytes if window.unrolled and not is_still else 0,
        sums_rest=tile_bytes if window.unrolled and tile_bytes > PAIR_REACH else 0,
    )


def idle_lane_fills(window: Window) -> list[str]:
    """The instructions that complete a tile's held vectors. r9 has the constants of bias lanes."""
    code, scalars = [], cycle(("r0", "r2", "r4", "r6"))
    load = "vldrw.u32" if window.aligned else "vldrb.u8"
    for pixel in range(window.pixels):
        last = f"q{pixel + window.pixels * (len(window.vector_offsets) > 1)}"
        pointer = "r1" if window.pixel_step is not None else _POINTERS[pixel]
        for insert in window.inserts:
            host = last if insert.vector else f"q{pixel}"
            if insert.is_blend:
                spare, source = f"q{6 + pixel % 2}", insert.source - insert.lane
                code.append(f"{load} {spare}, {_address(window, source, pixel)}")
                code.append(f"vpsel {host}, {spare}, {host}")
                continue
            scalar, suffix = next(scalars), {1: "b", 2: "h", 4: ""}[insert.size]
            offset = pixel * (window.pixel_step or 0) + insert.source - window.pointers[0]
            code.append(f"ldr{suffix} {scalar}, [{pointer}, #{offset}]")
            code.append(f"vmov.{8 * insert.size} {host}[{insert.lane // insert.size}], {scalar}")
        if window.holds_constants:
            code.append(f"vpsel {last}, q7, {last}")
        elif window.bias_lanes:
            code.append(f"vpst; vdupt.32 {last}, r9")
    return code


def lone_tile_of(loop: LoneLoop) -> Tile:
    """A second pixel's sums go to r5, and start from r12."""
    window, places = loop.window, [("[r9], #8", "[r8], #8"), ("[r12], #8", "[r5], #8")]
    tile = tile_of(window, 8) if window.pixels > 1 else _single_pixel(window)
    steps = []
    for step in tile.steps:
        operands = (
            replace(one, start=one.start and start, end=one.end and end)
            for one, (start, end) in zip(step.operands, places, strict=False)
        )
        steps.append(replace(step, operands=tuple(operands)))
    first, (register, _) = steps[-1].weights
    skip = VECTOR_BYTES + loop.skip
    address = f"[r7], #{skip}" if skip <= WORD_REACH else f"[r7]; addw r7, r7, #{skip}"
    steps[-1] = replace(steps[-1], weights=(first, (register, address)))
    return replace(tile, steps=steps)


def _single_pixel(window: Window) -> Tile:
    """Loading the weights takes every slot, so as much of the input is held as can be."""
    addresses = [_address(window, offset, 0) for offset in window.vector_offsets]
    last = len(addresses) - 1
    held = len(addresses) if last <= LONE_HELD else LONE_HELD
    steps = []
    for index, address in enumerate(addresses):
        start, end = ("[r9]" if index == 0 else None), ("[r8]" if index == last else None)
        source = address if index >= held else None
        operand = Operand(f"q{min(index, held)}", source, _SUMS[0], start, False, end)
        steps.append(Step((("q7", f"[r7], #{VECTOR_BYTES}"),) * 2, (operand,)))
    return Tile(_further_pointers(window), {f"q{n}": addresses[n] for n in range(held)}, steps)


def _start(window: Window, pair: int, pixel: int, sums_pitch: int) -> str | None:
    if window.bias is not Bias.FIRST:
        return None
    if window.unrolled:
        return f"[r9, #{8 * pair}]"
    if len(window.pass_offsets) > 1:
        return _in_turn("r9", pixel * sums_pitch)
    return "[r9], #8" if pixel == window.pixels - 1 else "[r9]"


def _end(window: Window, pair: int, pixel: int, sums_pitch: int) -> str:
    """An unrolled tile's first store moves on to the next tile, if it can reach that far."""
    if not window.unrolled:
        return _in_turn("r8", pixel * sums_pitch)
    offset, tile_bytes = pixel * sums_pitch + 8 * pair, window.pixels * sums_pitch
    if offset == 0 and tile_bytes <= PAIR_REACH:
        return f"[r8], #{tile_bytes}"
    return f"[r8, #{offset - tile_bytes * (tile_bytes <= PAIR_REACH)}]"


def _in_turn(pointer: str, offset: int) -> str:
    """The first pixel moves the pointer on to the next pair of channels."""
    return f"[{pointer}, #{offset - 8}]" if offset else f"[{pointer}], #8"


def _further_pointers(window: Window) -> dict[str, int]:
    first, *others = window.pointers
    return {name: at - first for name, at in zip(_POINTERS[1:], others, strict=False)}


def _address(window: Window, offset: int, pixel: int) -> str:
    if window.pixel_step is None:
        return f"[{_POINTERS[pixel]}, #{offset - window.pointers[0]}]"
    offset += pixel * window.pixel_step
    register, base = next(
        pointer
        for pointer in zip(_POINTERS, window.pointers, strict=False)
        if abs(offset - pointer[1]) <= window.reach
    )
    return f"[{register}, #{offset - base}]"


@dataclass(frozen=True)
class Copy:
    """One load and store of the code that gathers a patch. It may write junk after its bytes."""

    source: int
    advance: int  # Added to the pointer first, where `offset` alone would not reach.
    offset: int
    target: int
    is_word: bool
    register: str


def patch_copies(geometry: ConvGeometry, window: Window) -> list[Copy]:
    copies: list[Copy] = []
    pointer = 0
    is_word = geometry.run_length <= 4
    reach = LDR_REACH[-1] if is_word else BYTE_REACH
    registers = ("r0", "r2", "r4", "r6") if is_word else ("q0", "q1", "q2", "q3")
    for run, start in enumerate(geometry.run_starts if window.gather_pitch else ()):
        for within in range(0, geometry.run_length, VECTOR_BYTES):
            source, target = start + within, run * window.gather_pitch + within
            advance = source - pointer if source - pointer > reach else 0
            pointer += advance
            register = registers[len(copies) % len(registers)]
            copies.append(Copy(source, advance, source - pointer, target, is_word, register))
    return copies
