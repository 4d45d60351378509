"""Rules that several families of operators share."""

from helia_aot.air.enums import Activation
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


@rule("The input has rank 4 and is not empty")
def takes_images(operator: AotOperator) -> object:
    source = operator.node.input()
    return source.describe() if len(source.shape) != 4 or not source.size else None


@rule("It has no fused activation", "Make the activation a layer of its own.")
def has_no_activation(operator: AotOperator) -> object:
    activation = getattr(operator.node.options, "activation", Activation.NONE)
    return activation.name if activation else None
