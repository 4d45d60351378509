"""What the Signal operators with kernels share."""

from collections.abc import Sequence
from typing import ClassVar

from helia_aot.air.enums import DType
from helia_aot.air.graph import Shape
from helia_aot.aot.operators.base import AotOperator, CtxBufUsage, rule
from helia_aot.errors import Unsupported

WORD_MASK = 2**32 - 1


class SignalOperator(AotOperator):
    """The arithmetic works along the last axis, so that it can take many frames in one go."""

    CTX_BUF_USAGE = CtxBufUsage.NO_CTX  # No kernel of the family has working memory.
    OUTPUTS = None
    OUTPUT_TYPES: ClassVar[tuple[DType, ...]] = ()  # By default, one of the input's type.

    def check_operands(self) -> None:
        super().check_operands()
        found = [str(tensor.dtype) for tensor in self.node.outputs]
        wanted = [*map(str, self.OUTPUT_TYPES or [self.node.input().dtype])]
        if found != wanted:
            raise Unsupported(f"its outputs are {found}, and must be {wanted}")
        if not (self.node.input().shape and self.node.input().size):
            raise Unsupported(f"its input {self.node.input().describe()} has no values in a row")

    @property
    def length(self) -> int:
        return self.node.input().shape[-1]

    @property
    def rows(self) -> int:
        return self.node.input().size // self.length

    def with_length(self, length: int) -> Shape:
        return (*self.node.input().shape[:-1], length)


class FrameOperator(SignalOperator):
    @rule("The input is one frame, of rank 1")
    def one_frame(self) -> object:
        return self.node.input().describe() if len(self.node.input().shape) != 1 else None

    def check_length(self, index: int, fits: bool) -> Sequence[Shape]:
        if not fits:
            source, other = self.node.input().describe(), self.node.input(index).describe()
            raise Unsupported(f"its input {index}, {other}, does not fit {source}")
        return [(self.length,)]
