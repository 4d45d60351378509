"""Chooses the routine that copies a move's rows."""

from helia_aot.aot.operators import KernelHelper
from helia_aot.aot.operators.movement.moves import Move, rows_kernel

VECTOR_BYTES = 16
_MOST_UNROLLED_VECTORS = 4


def row_kernel(move: Move) -> KernelHelper | None:
    if not move.axes:
        return None
    if move.is_fill:
        return rows_kernel("fill_rows", short=True) if move.run <= VECTOR_BYTES else None
    if move.is_by_element:
        gather, scatter = (step != move.run for step in move.axes[-1][1:])
        return rows_kernel("copy_lanes", size=move.run, gather=gather, scatter=scatter)
    offsets = tuple(range(0, move.run, VECTOR_BYTES))
    is_short = len(offsets) <= _MOST_UNROLLED_VECTORS
    return rows_kernel("copy_short_rows", offsets=offsets) if is_short else None
