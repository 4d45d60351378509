"""Chooses the routine that copies a move's rows."""

import math

from helia_aot.aot.operators import KernelHelper
from helia_aot.aot.operators.movement.moves import Move, rows_kernel

VECTOR_BYTES = 16
_MOST_UNROLLED_VECTORS = 4
_LEAST_OWN_ROWS = 48  # That are worth a routine of their own.
_BYTE_REACH = 127
_WORD = 4


def row_kernel(move: Move) -> KernelHelper | None:
    if not move.axes:
        return None
    if move.is_fill:
        return rows_kernel("fill_rows", short=True) if move.run <= VECTOR_BYTES else None
    if move.is_by_element:
        gather, scatter = (step != move.run for step in move.axes[-1][1:])
        return rows_kernel("copy_lanes", size=move.run, gather=gather, scatter=scatter)
    if kernel := _with_steps_built_in(move):
        return kernel
    offsets = tuple(range(0, move.run, VECTOR_BYTES))
    is_short = len(offsets) <= _MOST_UNROLLED_VECTORS
    return rows_kernel("copy_short_rows", offsets=offsets) if is_short else None


def _with_steps_built_in(move: Move) -> KernelHelper | None:
    """For many rows of at most one vector. Two words need no vector, and so no predicate."""
    rows, *steps = move.axes[-1]
    is_many = math.prod(axis.length for axis in move.axes) >= _LEAST_OWN_ROWS
    if not is_many or move.run > VECTOR_BYTES or max(map(abs, steps)) > _BYTE_REACH:
        return None
    in_words = move.run == 2 * _WORD and move.alignment % _WORD == 0
    return rows_kernel(
        "copy_pixels",
        steps=[-step if move.downwards else step for step in steps],
        in_turn=2 - rows % 2 if in_words else None,
    )
