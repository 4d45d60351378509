"""int16x8 layers whose weights are ordered for SMLAD, where their shape allows."""

from dataclasses import replace

from helia_aot.aot.operators import KernelCall
from helia_aot.targets.portable.linear import integer_layers as portable


class _Paired(portable.WalkedInt16Layer):
    def kernel_calls(self) -> list[KernelCall]:
        product, (plain,) = self.product, super().kernel_calls()
        form = plain.helper.values
        has_assembly = not form["wide"] and (form["rounds_twice"] or form["down"])
        if product.depth % 2 or product.channels % 4 or not has_assembly:
            return [plain]
        # SXTB16 takes every other byte, so two channels of one value come before those of the next.
        weights = self.stored_weights()
        paired = weights.reshape(-1, 2, product.channels // 2, 2).swapaxes(1, 2)
        product = replace(product, weights=paired.reshape(weights.shape))
        unroll = 2 if product.depth % 4 else 4
        return [portable.integer_call(product, self.rescaling, unroll=unroll, paired=True)]


class Int16Dense(_Paired, portable.Int16Dense):
    pass


class Int16Conv(_Paired, portable.Int16Conv):
    pass
