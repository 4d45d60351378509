"""One axis of a tensor, such as time, in a form that a reshape leaves unchanged."""

import math
from dataclasses import dataclass
from typing import Self

from helia_aot.air.graph import Shape


@dataclass(frozen=True)
class Columns:
    """A tensor seen as [rows, length, depth], whatever its shape. A column is one step."""

    rows: int
    length: int
    depth: int

    @classmethod
    def along(cls, shape: Shape, axis: int) -> Self:
        return cls(math.prod(shape[:axis]), shape[axis], math.prod(shape[axis + 1 :]))

    def axis_in(self, shape: Shape) -> int | None:
        """None where the steps share an axis with something else, as in a flattened tensor."""
        return next((axis for axis in range(len(shape)) if self.along(shape, axis) == self), None)

    def resized(self, shape: Shape, length: int) -> Shape:
        """The shape of `length` columns of such a tensor."""
        axis = self.axis_in(shape)
        if axis is None:
            return self.rows, length, self.depth
        return (*shape[:axis], length, *shape[axis + 1 :])
