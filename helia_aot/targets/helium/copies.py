"""Chooses the routine that copies a move's rows."""

import math

from helia_aot.aot.operators import KernelHelper
from helia_aot.aot.operators.movement.moves import Move, rows_kernel
from helia_aot.targets.helium.reach import BYTE_REACH, VECTOR_BYTES, WORD

_MOST_UNROLLED_VECTORS = 4
_LEAST_OWN_ROWS = 48  # That are worth a routine of their own.
_MOST_HALF_STEP = 2**16 // 8  # With more, the offsets of eight lanes would not fit them.


def row_kernel(move: Move) -> KernelHelper | None:
    if not move.axes:
        return None
    if move.is_fill:
        return rows_kernel("fill_rows", short=True) if move.run <= VECTOR_BYTES else None
    if move.is_by_element:
        return _by_lanes(move)
    if kernel := _with_steps_built_in(move):
        return kernel
    offsets = tuple(range(0, move.run, VECTOR_BYTES))
    is_short = len(offsets) <= _MOST_UNROLLED_VECTORS
    return rows_kernel("copy_short_rows", offsets=offsets) if is_short else None


def _by_lanes(move: Move) -> KernelHelper:
    """Elements that lie a lane apart need no gather or scatter."""
    size, steps = move.run, move.axes[-1][1:]
    in_halves = size < WORD and all(0 <= step <= _MOST_HALF_STEP for step in steps)
    lane_bytes = WORD // 2 if in_halves and WORD not in steps else WORD
    reads, writes = ({lane_bytes: "in_lanes", size: "packed"}.get(step, "apart") for step in steps)
    lanes = VECTOR_BYTES // lane_bytes
    return rows_kernel("copy_lanes", size=size, lanes=lanes, reads=reads, writes=writes)


def _with_steps_built_in(move: Move) -> KernelHelper | None:
    """For many rows of at most one vector. Two words need no vector, and so no predicate."""
    rows, *steps = move.axes[-1]
    is_many = math.prod(axis.length for axis in move.axes) >= _LEAST_OWN_ROWS
    if not is_many or move.run > VECTOR_BYTES or max(map(abs, steps)) > BYTE_REACH:
        return None
    in_words = move.run == 2 * WORD and move.alignment % WORD == 0
    return rows_kernel(
        "copy_pixels",
        steps=[-step if move.downwards else step for step in steps],
        in_turn=2 - rows % 2 if in_words else None,
    )
