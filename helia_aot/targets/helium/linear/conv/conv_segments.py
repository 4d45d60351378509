"""Runs an int8 convolution as *segments*: runs of pixels along a line, or down a column.

A segment is made a channel at a time, by the loop of `turns/to_bytes.py`. That pays where
neighbouring pixels share whole vectors of input. If the padding is skipped, a segment is a whole
line, and the lines at the top and the bottom have a call and a shorter loop of their own.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby, product

import numpy as np

from helia_aot.air.graph import Tensor
from helia_aot.air.layout import Layout
from helia_aot.air.options import Pair
from helia_aot.aot.operators.base import Overlap
from helia_aot.aot.operators.kernel_runtime import Address, KernelCall, KernelHelper
from helia_aot.arithmetic import least_from_each
from helia_aot.targets.helium import costs
from helia_aot.targets.helium.linear.conv.conv_folding import Folded
from helia_aot.targets.helium.linear.conv.conv_geometry import ConvGeometry
from helia_aot.targets.helium.linear.conv.conv_windows import even_sizes, overlapping_starts
from helia_aot.targets.helium.linear.requantize import Scaling, scaling_of
from helia_aot.targets.helium.linear.turns import to_bytes
from helia_aot.targets.helium.linear.turns.order import taps_of
from helia_aot.targets.helium.linear.turns.to_bytes import Pixel, Segment
from helia_aot.targets.helium.linear.turns.turn import MOST_PRODUCTS
from helia_aot.targets.helium.reach import INSTRUCTION_BYTES, VECTOR_BYTES, WORD

_KERNEL = KernelHelper("conv_segments", headers=("fixed_point", "dot_s8", "requantize")).taking(
    input="const int8_t *",
    segments="const uint32_t *: Each one's offset in the input, and in the output.",
    output="int8_t *",
    weights="const int8_t *: [channel][vector][16], from the first vector that is used.",
    constants="const int32_t *: For each channel: twice its multiplier and its factor, and biases.",
    zero_point="int32_t",
    segments_end="const uint32_t *",
)
_LEAST_PIXELS = 4
_LEAST_VECTORS = 5  # In a window. With fewer, the slots between the products are far too few.


@dataclass(frozen=True)
class InSegments:
    folded: Folded  # With no fold.
    geometry: ConvGeometry
    goes_down: bool
    length: int  # In pixels.

    scratch_bytes = 0

    @cached_property
    def _firsts(self) -> np.ndarray:
        """[segment, (image, line, column)] of each one's first pixel, in the order of work."""
        geometry = self.geometry
        places = [np.arange(n) for n, _ in (geometry.images, geometry.lines, geometry.columns)]
        places[self._axis] = overlapping_starts(len(places[self._axis]), self.length)
        return np.array([*product(*places)])

    @property
    def _axis(self) -> int:
        return 1 if self.goes_down else 2

    @cached_property
    def _reads(self) -> np.ndarray:
        """Each segment's lowest offset in the input."""
        geometry = self.geometry
        steps = [step for _, step in (geometry.images, geometry.lines, geometry.columns)]
        skipped = np.array([geometry.cut(0, line)[0] for line in self._firsts[:, 1].tolist()])
        return self._firsts @ steps + (skipped - geometry.cut(0, 0)[0]) * geometry.tap_steps[0]

    def _writes(self, layout: Layout | None) -> np.ndarray:
        """[segment, pixel]: offsets in the output."""
        geometry = self.geometry
        shape = geometry.images[0], geometry.lines[0], geometry.columns[0]
        firsts = np.ravel_multi_index(tuple(self._firsts.T), shape)
        along = np.arange(self.length) * (shape[2] if self.goes_down else 1)
        return self.folded.pixel_offsets(layout)[np.add.outer(firsts, along)]

    def can_write(self, layout: Layout) -> bool:
        """The pixels of every segment must lie at one step."""
        return not np.ptp(np.diff(self._writes(layout)))

    def overlap(self, layout: Layout | None) -> Overlap:
        """A segment writes while it reads, so must end before its own input."""
        ends = self._writes(layout).max(axis=1) + self.geometry.channels
        return Overlap(at_most=int((least_from_each(self._reads) - ends).min()))

    @cached_property
    def _runs(self) -> list[tuple[Pair, list[int]]]:
        """For each call: the lines that its windows skip above and below, and its segments."""
        cuts = [self.geometry.cut(0, line) for line in self._firsts[:, 1].tolist()]
        return [(cut, [*run]) for cut, run in groupby(range(len(cuts)), cuts.__getitem__)]

    @cached_property
    def _side_cuts(self) -> list[Pair]:
        """Of each pixel."""
        return [self.geometry.cut(1, pixel) for pixel in range(self.length)]

    @property
    def _bias_cuts(self) -> list[Pair]:
        """Each kind of side cut has a bias, which makes up for the taps that it skips."""
        return sorted({*self._side_cuts})

    def _segment(self, cut: Pair, layout: Layout | None = None) -> Segment:
        """Its window leaves out the lines of `cut`, and each pixel its own taps at the sides."""
        geometry, offsets = self.geometry, self.geometry.vector_offsets
        in_run, tap_step = len(offsets) // len(geometry.run_starts), geometry.tap_steps[1]
        kept, tap_vectors = range(len(offsets) - in_run * sum(cut)), tap_step // VECTOR_BYTES
        pixels = []
        for left, right in self._side_cuts:
            inside = range(left * tap_vectors, in_run - right * tap_vectors)
            vectors = tuple(vector for vector in kept if vector % in_run in inside)
            pixels.append(Pixel(vectors, self._bias_cuts.index((left, right))))
        padding = geometry.cut(1, 0)[0] * tap_step
        return Segment(
            tuple(pixels),
            window=tuple(offsets[vector] - padding for vector in kept),
            input_step=(geometry.lines if self.goes_down else geometry.columns)[1],
            output_step=int(np.diff(self._writes(layout)[0, :2]).item()),
            weights_step=VECTOR_BYTES * len(offsets),
            is_aligned=geometry.is_aligned,
        )

    def cost(self, is_rough: bool = False) -> float:
        """For a dense output. A rough one schedules nothing, and is no more than the real one."""
        geometry, cycles, code = self.geometry, 0, {}
        flash = geometry.channels * VECTOR_BYTES * len(geometry.vector_offsets)
        for cut, run in self._runs:
            segment = self._segment(cut)
            turn = segment.least_cycles if is_rough else to_bytes.fastest_turn(segment).loop.cycles
            cycles += len(run) * (costs.TURNS_START + geometry.channels * turn)
            code[segment] = costs.SEGMENTS_CODE + costs.TURN_SEAM_CODE + INSTRUCTION_BYTES * turn
            flash += WORD * (2 * len(run) + geometry.channels * segment.constant_words)
        penalty = 1 if geometry.is_aligned else costs.UNALIGNED_PENALTY
        # An output that must start below the input takes RAM, as scratch does.
        node = self.folded.layer.node
        growth = max(0, node.output.nbytes - node.input().nbytes)
        lead = max(0, -(self.overlap(None).at_most or 0) - growth)
        return geometry.budget.price(cycles * penalty, flash + sum(code.values()), lead)

    def calls(self, scratch: Tensor | None) -> list[KernelCall]:
        layer, geometry, scaling = self.folded.layer, self.geometry, _plain_scaling(self.folded)
        weights = Tensor.constant(layer.weights.name, geometry.in_vectors(layer.rows))
        run_bytes = weights.nbytes // geometry.channels // len(geometry.run_starts)
        form = replace(scaling.form, saturates=True)  # As the assembly does, for any layer.
        layout, calls = layer.node.output.layout, []
        places = np.stack([self._reads, self._writes(layout)[:, 0]], axis=1).astype(np.int32)
        for cut, run in self._runs:
            segment, table = self._segment(cut, layout), Tensor.constant("segments", places[run])
            biases = [scaling.bias + self.folded.skipped((cut, side)) for side in self._bias_cuts]
            helper = _KERNEL.specialised(
                f"k{VECTOR_BYTES * len(segment.window)}_c{geometry.channels}",
                form=form,
                channels=geometry.channels,
                segment=segment,
                first_bias=to_bytes.FIRST_BIAS,
                turn=to_bytes.fastest_turn(segment),
            )
            fields = {
                "input": layer.node.input(),
                "segments": table,
                "output": layer.node.output,
                "weights": Address(weights, cut[0] * run_bytes),
                "constants": to_bytes.constants_of(scaling, biases),
                **scaling.fields,
                "segments_end": Address(table, table.nbytes),
            }
            calls.append(KernelCall(helper, fields))
        return calls


def _plain_scaling(folded: Folded) -> Scaling:
    return scaling_of(folded.layer.requantization, folded.layer.folded_bias, may_fit=False)


def segmentings(folded: Folded) -> Iterator[InSegments]:
    """The ways that a layer with no fold could take."""
    geometry = folded.geometry(folded.channels)
    offsets = geometry.vector_offsets
    if len(offsets) < _LEAST_VECTORS or geometry.pool != (1, 1) or geometry.budget.compact:
        return
    if not to_bytes.can_requantize(_plain_scaling(folded)):
        return
    for goes_down, (count, step) in (False, geometry.columns), (True, geometry.lines):
        lengths = even_sizes(count, MOST_PRODUCTS // len(offsets))
        if geometry.clipped:
            lengths = [count] if count in lengths and not goes_down else []
        if any(tap.ahead for tap in taps_of(offsets, step)):
            long_enough = (length for length in lengths if length >= _LEAST_PIXELS)
            yield from (InSegments(folded, geometry, goes_down, n) for n in long_enough)
