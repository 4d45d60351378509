"""How a depthwise layer that works in tiles, a few channels at a time, may overlap its input."""

import math
from collections.abc import Sequence

from helia_aot.air.graph import Node
from helia_aot.aot.operators.base import Overlap
from helia_aot.arithmetic import least_from_each

_WORTH_FIXING = 8  # An exact distance limits the planner, so it must save 1/8 of the output.


def tile_overlap(node: Node, reads: Sequence[int], ends: Sequence[int], alignment: int) -> Overlap:
    """`reads` has the first byte of input of each tile in turn, and `ends` the end of its output.

    A tile must end before what it and later tiles read. But if output and input are whole pixels
    apart, a channel is written only where it has already been read, so only the later tiles count.
    """
    depth, output = node.input().shape[3], node.output
    lowest = least_from_each(reads)
    anywhere = int((lowest - ends).min())
    in_step = int((lowest[1:] - ends[:-1]).min(initial=0))
    in_step -= in_step % math.lcm(depth, alignment)
    if depth == output.shape[3] and in_step - anywhere > output.nbytes // _WORTH_FIXING:
        return Overlap(at_most=in_step, at_least=in_step)
    return Overlap(at_most=anywhere)
