"""Gives the vectors of a convolution's tile their registers.

Each dot product hides one other instruction. A pair of channels needs two weights for each vector,
and a load and a store of each pixel's sums, which leaves room to load all but four of the input
vectors again for each pair. So the first and the last vectors of each pixel are held in q0-q3.
"""

from dataclasses import dataclass

from helia_aot.targets.helium.linear.conv_windows import VECTOR, ConvGeometry, Window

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

    weights: tuple[str, str]
    operands: tuple[Operand, ...]


def held_vectors(window: Window) -> dict[str, str]:
    """Their addresses, by register."""
    ends = dict.fromkeys((window.vector_offsets[0], window.vector_offsets[-1]))
    offsets = (end + pixel * window.pixel_step for end in ends for pixel in range(window.pixels))
    return {f"q{n}": _address(window, offset) for n, offset in enumerate(offsets)}


def tile_steps(window: Window, sums_pitch: int) -> list[Step]:
    """One iteration of the innermost loop."""
    steps = []
    last = len(window.vector_offsets) - 1
    for pair in range(sums_pitch // 8 if window.unrolled else 1):
        for index, offset in enumerate(window.vector_offsets):
            held = index in (0, last)
            first_register = 0 if index == 0 else 2 if held else 6
            operands = tuple(
                Operand(
                    f"q{first_register + pixel}",
                    None if held else _address(window, offset + pixel * window.pixel_step),
                    _SUMS[pixel % 2],
                    _start(window, pair, pixel, sums_pitch) if index == 0 else None,
                    index == 0 and window.bias_lanes > 0,
                    _row("r8", window, pair, pixel * sums_pitch) if index == last else None,
                )
                for pixel in range(window.pixels)
            )
            # The last step leaves the other two registers free for the next pair's first weights.
            upper = index == last if last else pair % 2
            steps.append(Step(("q6", "q7") if upper else ("q4", "q5"), operands))
    return steps


def _start(window: Window, pair: int, pixel: int, sums_pitch: int) -> str | None:
    if window.bias_lanes:
        return None
    if window.unrolled:
        return f"[r9, #{8 * pair}]"
    if len(window.pass_offsets) > 1:
        return _row("r9", window, pair, pixel * sums_pitch)
    return "[r9], #8" if pixel == window.pixels - 1 else "[r9]"


def _row(pointer: str, window: Window, pair: int, offset: int) -> str:
    if window.unrolled:
        return f"[{pointer}, #{offset + 8 * pair}]"
    return f"[{pointer}, #{offset - 8}]" if offset else f"[{pointer}], #8"


def extra_pointers(window: Window) -> list[tuple[str, int]]:
    return [*zip(_POINTERS[1:], window.pointers[1:], strict=False)]


def _address(window: Window, offset: int) -> str:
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
    reach = 4095 if is_word else 127
    registers = ("r0", "r2", "r4", "r6") if is_word else ("q0", "q1", "q2", "q3")
    for run, start in enumerate(geometry.run_starts if window.gather_pitch else ()):
        for within in range(0, geometry.run_length, VECTOR):
            source, target = start + within, run * window.gather_pitch + within
            advance = source - pointer if source - pointer > reach else 0
            pointer += advance
            register = registers[len(copies) % len(registers)]
            copies.append(Copy(source, advance, source - pointer, target, is_word, register))
    return copies
