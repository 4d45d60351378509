"""Overlapping frames of each row, as tf.signal.frame cuts them."""

from collections.abc import Sequence

import numpy as np

from helia_aot.air.custom_options import FrameOptions
from helia_aot.air.enums import FRAME
from helia_aot.aot.operators.movement.mover import Selection


def frames_of(rows: np.ndarray, options: FrameOptions) -> np.ndarray:
    """A view, shaped [..., frame, sample]."""
    count = (rows.shape[-1] - options.length) // options.step + 1
    shape = (*rows.shape[:-1], count, options.length)
    strides = (*rows.strides[:-1], options.step * rows.itemsize, rows.itemsize)
    return np.ndarray(shape, rows.dtype, rows, strides=strides)


class Frame(Selection):
    TYPES = (FRAME,)

    def select(self, source: np.ndarray) -> Sequence[np.ndarray]:
        return [frames_of(source, self.node.options)]
