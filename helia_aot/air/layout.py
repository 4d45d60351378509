"""How a tensor's elements lie in memory: dense, row-major and from a word boundary, unless it has
a Layout. A layout changes no value, so only the generated code heeds it.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

TENSOR_ALIGNMENT = 4  # Kernels load words from the start of any tensor.


@dataclass(frozen=True)
class Layout:
    """That of a window of a larger tensor. The gaps between its elements belong to others."""

    strides: tuple[int, ...]  # In bytes. An axis of length 1 has 0.
    offset: int = 0  # Of the first element from the tensor's address, which is on a word boundary.

    @classmethod
    def of(cls, view: np.ndarray, offset: int) -> Self | None:
        """That of a view which starts `offset` bytes into a tensor, or None if it is dense."""
        if view.flags.c_contiguous and not offset % TENSOR_ALIGNMENT:
            return None
        axes = zip(view.shape, view.strides, strict=True)
        return cls(tuple(step * (length > 1) for length, step in axes), offset % TENSOR_ALIGNMENT)

    def last_offset(self, shape: tuple[int, ...]) -> int:
        """Of the last element."""
        return self.offset + sum((n - 1) * s for n, s in zip(shape, self.strides, strict=True))

    def run_offsets(self, shape: tuple[int, ...], run: int) -> np.ndarray | None:
        """Where each `run` one-byte elements start, or None if some of those lie apart."""
        grids = np.indices(shape, np.int32, sparse=True)
        offsets = np.reshape(sum(map(np.multiply, grids, self.strides)), (-1, run))
        return self.offset + offsets[:, 0] if (np.diff(offsets) == 1).all() else None
