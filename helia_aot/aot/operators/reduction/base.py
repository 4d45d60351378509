"""Rules that the family shares."""

from helia_aot.aot.operators.base import AotOperator, rule
from helia_aot.errors import RECONVERT


class KeepsType(AotOperator):
    @rule("The output has the input's type", RECONVERT)
    def output_type(self) -> object:
        output = self.node.output
        return output.dtype if output.dtype is not self.node.input().dtype else None


class Rescales(KeepsType):
    @rule("The input and the output are quantised", RECONVERT)
    def quantized(self) -> object:
        plain = (repr(t.name) for t in (self.node.input(), self.node.output) if not t.quant)
        return next(plain, None)
