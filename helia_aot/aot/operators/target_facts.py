"""What an operator is told about the target whose kernels it calls."""

from collections.abc import Callable
from dataclasses import dataclass

from helia_aot.aot.operators.kernel_runtime import KernelHelper


@dataclass(frozen=True, eq=False, kw_only=True)
class TargetFacts:
    """The defaults are those of the portable C."""

    alignment: int = 8  # Of every buffer in the arena, in bytes.
    read_slack: int = 4  # Bytes after any tensor or stored array that a kernel may read.
    vector_bytes: int = 0  # Or 0 if the core has no vectors.
    float_sums: int = 1  # That a kernel keeps side by side, in lanes or to keep an FPU busy.
    products: tuple[type, ...] = ()  # The kernels for int8 weights, in `portable/products`' form.
    row_kernel: Callable[..., KernelHelper | None] = lambda move: None  # A faster copy of its rows.

    @property
    def lanes(self) -> int:
        """32-bit values in a vector, or else 1."""
        return self.vector_bytes // 4 or 1

    @property
    def points(self) -> int:
        """Complex floats in a vector, or else 1."""
        return self.vector_bytes // 8 or 1
