"""Lets one wider window make several neighbouring pixels, with zeros where a pixel does not look.

A shallow window leaves most of a dot product's lanes idle, so the zeros are often free. The pixels
then share one gathered patch. If they are not pooled, they also count as one pixel with more
channels, which fills the lanes of the requantising pass.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import numpy as np

from helia_aot.air.layout import Layout
from helia_aot.air.options import Pair
from helia_aot.aot.operators.linear.int8_layer import ConvInt8
from helia_aot.arithmetic import align_up, ceil_div
from helia_aot.targets.helium.costs import MOST_CHANNELS
from helia_aot.targets.helium.linear.conv.conv_finish import Finish
from helia_aot.targets.helium.linear.conv.conv_geometry import ConvGeometry
from helia_aot.targets.helium.linear.conv.conv_lone import Cut
from helia_aot.targets.helium.linear.conv.conv_plan import ConvPlan, plan_convolution
from helia_aot.targets.helium.linear.conv.conv_ribbons import MOST_PITCH, Ribbons
from helia_aot.targets.helium.linear.requantize import GROUP, scaling_of
from helia_aot.targets.helium.reach import LDR_REACH, VECTOR_BYTES, WORD

_FOLDS = (2, 3, 4, 8)
_MOST_FOLDED_CHANNELS = 128
_LONGEST_CLIPPED_RUN = 1024  # Bytes that one pointer reaches.
_SHALLOW = 48  # Weights in a window. A deeper one is folded only to fill a group of channels.


@dataclass(frozen=True)
class Folded:
    layer: ConvInt8
    fold: Pair = (1, 1)  # The rows and columns of pixels under one window.
    in_ribbons: bool = False

    @property
    def is_pooled(self) -> bool:
        return self.layer.node.epilogue.pool != (1, 1)

    @property
    def channels(self) -> int:
        """That are requantised and stored as one pixel."""
        return self.layer.channels * (1 if self.is_pooled else math.prod(self.fold))

    @cached_property
    def filters(self) -> np.ndarray:
        """[pixel and channel, tap y, tap x, depth]."""
        weights, (rows, columns) = self.layer.weights.values, self.layer.axes
        down, across = (self.fold[0] - 1) * rows.stride, (self.fold[1] - 1) * columns.stride
        corners = product(range(0, down + 1, rows.stride), range(0, across + 1, columns.stride))
        pads = (((0, 0), (y, down - y), (x, across - x), (0, 0)) for y, x in corners)
        filters = np.concatenate([np.pad(weights, pad) for pad in pads])
        if not self.in_ribbons:
            return filters
        lines = filters.reshape(*filters.shape[:2], 1, -1)  # A row of a ribbon is as one pixel.
        return np.pad(lines, ((0, 0), (0, 0), (0, 0), (0, -lines.shape[3] % WORD)))

    @cached_property
    def ribbons(self) -> Ribbons | None:
        if not self.in_ribbons:
            return None
        columns, (_, height, width, depth) = self.layer.axes[1], self.layer.node.input().shape
        count, step = columns.outputs // self.fold[1], self.fold[1] * columns.stride * depth
        return Ribbons(count, height, self.filters.shape[3], step, width * depth)

    @property
    def suits_ribbons(self) -> bool:
        """Whether its rows are short, and windows that lie below each other share some."""
        layer, (_, taps_down, taps_across, depth) = self.layer, self.filters.shape
        (rows, columns), (batch, _, width, _) = layer.axes, layer.node.input().shape
        is_plain = batch == 1 and rows.dilation == columns.dilation == 1 and not layer.is_padded
        is_short = taps_across * depth <= MOST_PITCH and columns.outputs >= 2 * self.fold[1]
        is_in_reach = width * depth in LDR_REACH  # The copy takes two rows from one pointer.
        return is_plain and is_short and is_in_reach and taps_down > rows.stride * self.fold[0]

    @cached_property
    def window_bytes(self) -> np.ndarray:
        """The input offset under each of a filter's weights."""
        if self.in_ribbons:
            return np.arange(self.filters[0].size)
        (rows, columns), (_, _, width, depth) = self.layer.axes, self.layer.node.input().shape
        taps = rows.dilation * width * np.arange(self.filters.shape[1])[:, None]
        taps = taps + columns.dilation * np.arange(self.filters.shape[2])
        return (depth * taps[..., None] + np.arange(depth)).reshape(-1)

    def skipped(self, cut: Cut) -> np.ndarray:
        """What each filter's taps in the padding would have added."""
        (top, bottom), (left, right) = cut
        taps = self.filters.sum(axis=3, dtype=np.int64)
        kept = taps[:, top : taps.shape[1] - bottom, left : taps.shape[2] - right]
        return self.layer.node.input().zero_point * (taps.sum(axis=(1, 2)) - kept.sum(axis=(1, 2)))

    def pixel_offsets(self, layout: Layout | None) -> np.ndarray:
        """In an output with this layout. There are none if it parts a pixel's channels."""
        output = self.layer.node.output
        dense = np.arange(0, output.size, self.channels)
        offsets = layout.run_offsets(output.shape, self.channels) if layout else dense
        return dense[:0] if offsets is None else offsets

    def order(self, block: range, finish: Finish) -> np.ndarray:
        """The filter behind each of a window's sums."""
        firsts = range(block.start, len(self.filters), self.channels)
        return np.add.outer(firsts, finish.order).reshape(-1)

    @cached_property
    def blocks(self) -> list[tuple[range, ConvPlan]]:
        """The channels of each call, and its plan."""
        calls = ceil_div(self.channels, MOST_CHANNELS)
        size = align_up(ceil_div(self.channels, calls), GROUP)
        blocks = [range(self.channels)[at : at + size] for at in range(0, self.channels, size)]
        return [(block, plan_convolution(self.geometry(len(block)))) for block in blocks]

    def cost(self) -> float:
        return sum(plan.cost() for _, plan in self.blocks)

    def geometry(self, channels: int) -> ConvGeometry:
        node, axes, (down, across) = self.layer.node, self.layer.axes, self.fold
        offsets, (batch, height, width, depth) = self.window_bytes, node.input().shape
        # The longest runs of one length: a dilated window's lines may touch without being a run.
        lengths = len(offsets), len(offsets) // self.filters.shape[1], depth
        runs = next(r for n in lengths if (np.diff(r := offsets.reshape(-1, n)) == 1).all())
        pool, (_, out_height, out_width, _) = node.epilogue.pool, node.output.shape
        overhang = _overhang(self.layer)
        if self.is_pooled:
            pool = pool[0] // down, pool[1] // across
        else:
            out_height, out_width = out_height // down, out_width // across
        images = batch, height * width * depth
        lines = out_height, down * axes[0].stride * width * depth
        columns = out_width, across * axes[1].stride * depth
        if ribbons := self.ribbons:
            lines = out_height, down * axes[0].stride * ribbons.pitch
            columns = out_width, ribbons.rows * ribbons.pitch
        is_clipped = can_clip(self.layer)
        if columns[0] * pool[1] == 1 and not is_clipped:  # Walk down the one column.
            lines, columns, pool, overhang = (1, 0), lines, (1, pool[0]), (0, overhang[0])
        is_one_run = lines[1] == columns[0] * pool[1] * columns[1] and not is_clipped
        if pool[0] == 1 and not overhang[1] and is_one_run:
            lines, columns = (1, 0), (lines[0] * columns[0], columns[1])
        if lines[0] * pool[0] == 1 and not is_clipped:  # Images are then as good as lines.
            images, lines = (1, 0), images
        return ConvGeometry(
            tuple(runs[:, 0].tolist()),
            runs.shape[1],
            images,
            lines,
            columns,
            pool,
            channels,
            node.budget,
            scaling_of(self.layer.requantization, self.layer.folded_bias).form,
            overhang,
            folds=len(self.filters) // self.channels,
            largest_bias=int(np.abs(self.layer.folded_bias).max()),
            clipped=axes if is_clipped else None,
            ribbons=ribbons,
        )


def can_clip(layer: ConvInt8) -> bool:
    """Whether it has padding that the kernel can skip: every vector then lies in one tap."""
    rows, columns = layer.axes
    is_plain = layer.groups == 1 and rows.dilation == columns.dilation == 1
    is_wide = columns.length > columns.taps and layer.group_depth % VECTOR_BYTES == 0
    is_short = columns.taps * layer.group_depth <= _LONGEST_CLIPPED_RUN
    return layer.is_padded and is_plain and is_wide and is_short


def cheapest_folding(layer: ConvInt8) -> Folded:
    return min(foldings(layer), key=Folded.cost)


def foldings(layer: ConvInt8) -> list[Folded]:
    """Where lines share a border, a window wider than a line would cover some bytes twice."""
    wider = (Folded(layer, fold) for fold in _folds(layer))
    found = [Folded(layer), *(one for one in wider if (np.diff(one.window_bytes) > 0).all())]
    return found + [replace(one, in_ribbons=True) for one in found if one.suits_ribbons]


def _folds(layer: ConvInt8) -> Iterator[Pair]:
    pool, (_, height, width, channels) = layer.node.epilogue.pool, layer.node.output.shape
    is_deep = layer.rows.shape[1] > _SHALLOW and (pool != (1, 1) or channels % GROUP == 0)
    is_dilated = any(axis.dilation > 1 for axis in layer.axes)
    if is_deep or is_dilated or any(_overhang(layer)) or can_clip(layer):
        return
    if pool != (1, 1):
        folds = sorted({(1, pool[1]), pool} - {(1, 1)})
    elif width > 1:
        folds = [(1, count) for count in _FOLDS if width % count == 0]
    else:
        folds = [(count, 1) for count in _FOLDS if height % count == 0]
    yield from (fold for fold in folds if math.prod(fold) * channels <= _MOST_FOLDED_CHANNELS)


def _overhang(layer: ConvInt8) -> Pair:
    sides = zip(layer.node.output.shape[1:3], layer.node.epilogue.pool, layer.axes, strict=True)
    rows, columns = (max(0, outputs * pool - axis.outputs) for outputs, pool, axis in sides)
    return rows, columns
