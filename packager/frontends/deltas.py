"""How fast each feature changes, as the training libraries work it out over one clip."""

import math
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Deltas:
    orders: int  # 1 adds the deltas, and 2 their deltas too.
    width: int  # Columns that a slope is taken over. It is odd.
    method: str  # savgol or regression.
    as_channels: bool = False  # Each feature is followed by its own deltas, and not by the others.

    @property
    def reach(self) -> int:
        """The neighbouring columns that one result depends on."""
        return self.width if self.method == "savgol" else self.orders * (self.width - 1) + 1

    def matrices(self, length: int) -> np.ndarray:
        """[order, column, the column that it weighs]. Order 0 is the features themselves."""
        order_of = self._fitted if self.method == "savgol" else self._regressed
        return np.stack([np.eye(length), *(order_of(length, n + 1) for n in range(self.orders))])

    def apply(self, window: np.ndarray) -> np.ndarray:
        stacked = self.matrices(len(window)) @ window
        return np.moveaxis(stacked, 0, 2 if self.as_channels else 1).reshape(len(window), -1)

    def _fitted(self, length: int, order: int) -> np.ndarray:
        """A derivative of the polynomial that best fits the nearest `width` columns."""
        width = min(self.width, length)
        weights = math.factorial(order) * np.linalg.pinv(np.vander(np.arange(width), order + 1))[0]
        matrix = np.zeros((length, length))
        for column, first in enumerate(np.clip(np.arange(length) - width // 2, 0, length - width)):
            matrix[column, first : first + width] = weights
        return matrix

    def _regressed(self, length: int, order: int) -> np.ndarray:
        """The slope, with the first and last columns repeated; and then the slope of that."""
        offsets, columns = np.arange(self.width) - self.width // 2, np.arange(length)[:, None]
        slope = np.zeros((length, length))
        np.add.at(
            slope,
            (columns, np.clip(columns + offsets, 0, length - 1)),
            offsets / (offsets @ offsets),
        )
        return np.linalg.matrix_power(slope, order)
