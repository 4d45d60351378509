"""How a tensor's elements lie in memory."""

from dataclasses import dataclass

TENSOR_ALIGNMENT = 4  # Kernels load words from the start of any tensor.


@dataclass(frozen=True)
class Layout:
    """How a tensor lies in memory: dense and row-major by default. It changes no value."""

    order: tuple[int, ...] = ()  # The axes, from the outermost in memory to the innermost.
    borders: tuple[tuple[int, int], ...] = ()  # Zero points before and after each axis.

    def stored_shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        """The row-major array that holds a tensor of this shape."""
        if self.borders:
            shape = tuple(n + sum(border) for n, border in zip(shape, self.borders, strict=True))
        return tuple(shape[axis] for axis in self.order) if self.order else shape


ROW_MAJOR = Layout()
