"""Where a sliding window falls, for convolutions and pools."""

from dataclasses import dataclass

import numpy as np

from helia_aot.air.enums import Padding
from helia_aot.air.graph import Node
from helia_aot.air.options import Pair, PoolOptions
from helia_aot.arithmetic import ceil_div
from helia_aot.errors import Unsupported


@dataclass(frozen=True)
class Axis:
    """A window of `taps` sliding along one axis of `length`."""

    length: int
    taps: int
    stride: int
    dilation: int
    padding: Padding
    margins: Pair | None = None  # Pads that are given, and take the place of `padding`.

    @property
    def span(self) -> int:
        return (self.taps - 1) * self.dilation + 1

    @property
    def outputs(self) -> int:
        if self.padding is Padding.SAME and not self.margins:
            return ceil_div(self.length, self.stride)
        return (self.length + sum(self.margins or ()) - self.span) // self.stride + 1

    @property
    def pads(self) -> Pair:
        total = max((self.outputs - 1) * self.stride + self.span - self.length, 0)
        return self.margins or (total // 2, total - total // 2)


def window_axes(
    shape: tuple[int, ...], taps: Pair, stride: Pair, dilation: Pair, padding: Padding
) -> tuple[Axis, Axis]:
    """The rows and the columns of a window over an NHWC tensor."""
    rows, columns = (Axis(shape[1 + i], taps[i], stride[i], dilation[i], padding) for i in (0, 1))
    if min(rows.outputs, columns.outputs) < 1:
        raise Unsupported(
            f"its window of {rows.span}x{columns.span} is larger than its input of "
            f"{rows.length}x{columns.length}"
        )
    return rows, columns


def sliding_axes(node: Node) -> tuple[Axis, Axis]:
    """The rows and the columns of a convolution or a pool."""
    options, shape = node.options, node.input().shape
    if isinstance(options, PoolOptions):
        return window_axes(shape, options.window, options.stride, (1, 1), options.padding)
    _, height, width, _ = node.input(1).shape
    if not options.pads:
        return window_axes(
            shape, (height, width), options.stride, options.dilation, options.padding
        )
    rows, columns = (
        Axis(shape[1 + i], taps, options.stride[i], options.dilation[i], options.padding, pads)
        for i, (taps, pads) in enumerate(zip((height, width), options.pads, strict=True))
    )
    return rows, columns


def patches(image: np.ndarray, rows: Axis, columns: Axis, fill: float) -> np.ndarray:
    """Every window of an NHWC array, as a view shaped [N, rows, columns, tap y, tap x, C]."""
    padded = np.pad(image, ((0, 0), rows.pads, columns.pads, (0, 0)), constant_values=fill)
    view = np.lib.stride_tricks.sliding_window_view(padded, (rows.span, columns.span), (1, 2))
    view = view[:, :: rows.stride, :: columns.stride, :, :: rows.dilation, :: columns.dilation]
    return np.moveaxis(view, 3, 5)
