"""Float layers. `float_kernel` explains what Helium adds to the portable ones."""

from functools import cached_property

from helia_aot.air.enums import DType
from helia_aot.aot.operators import CtxBufUsage, KernelCall, Overlap
from helia_aot.targets.helium.linear.float_kernel import LaneKernel, choose_tile, writes_last
from helia_aot.targets.helium.linear.narrow_row import NarrowRow
from helia_aot.targets.portable.linear import float_layers as portable


class _Tiled(portable.WalkedFloatLayer):
    KERNEL = LaneKernel

    def overlap(self, input_index: int) -> Overlap | None:
        if writes_last(self.product):
            return Overlap(at_most=self.node.input().nbytes)
        tile, walk = choose_tile(self.product), self.product.walk
        return tile.overlap(walk) if tile else walk.overlap()


class FloatDense(_Tiled, portable.FloatDense):
    CTX_BUF_USAGE = CtxBufUsage.CONDITIONAL  # narrow_row_f32 reads it for int8 weights, with MVE.

    @cached_property
    def _narrow_row(self) -> NarrowRow | None:
        return None if self.node.budget.is_minor else NarrowRow.of(self.product)

    def ctx_buf_required(self) -> bool:
        return bool(self._narrow_row) and self.weights.dtype is DType.INT8

    def compute_scratch_size(self) -> int:
        return self._narrow_row.scratch_size if self._narrow_row else 0

    def output_slack(self) -> int:
        return self._narrow_row.output_slack if self._narrow_row else 0

    def overlap(self, input_index: int) -> Overlap | None:
        return None if self._narrow_row else super().overlap(input_index)

    def kernel_calls(self) -> list[KernelCall]:
        return [self._narrow_row.call(self)] if self._narrow_row else super().kernel_calls()


class FloatConv(_Tiled, portable.FloatConv):
    pass


class FloatDepthwise(_Tiled, portable.FloatDepthwise):
    pass


class FloatMatmul(portable.FloatMatmul):
    KERNEL = LaneKernel
