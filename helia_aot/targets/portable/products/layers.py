"""int8 CONV_2D and FULLY_CONNECTED on cores without vectors. A target lists its own kernels."""

from functools import cached_property
from typing import Protocol

from helia_aot.air.budget import Budget
from helia_aot.air.graph import Node
from helia_aot.air.window_geometry import Axis
from helia_aot.aot.operators import Address, KernelCall
from helia_aot.aot.operators.base import CtxBufUsage, Overlap
from helia_aot.aot.operators.linear.int8_layer import ConvInt8, DenseInt8, Int8Layer
from helia_aot.aot.operators.linear.int8_lowering import lower_convolution, lower_dense
from helia_aot.targets.portable.products.geometry import ONE, Geometry
from helia_aot.targets.portable.products.planner import Kernels, plan_layer
from helia_aot.targets.portable.products.product import Constants, Filters

_MOST_POOL_TAPS = 9  # The code for each is spelt out.
# Each pixel of a padded strip takes a call, which costs under 5% if a tap has this many weights.
_LEAST_TAP_WEIGHTS = 512
_SHALLOW = 4  # Up to this depth, a grouped convolution runs as one with zeros in its weights.


class Schedule(Protocol):
    """One way to run a convolution."""

    @property
    def scratch_bytes(self) -> int: ...

    @property
    def gathers(self) -> bool:
        """Whether its routines are given working memory."""

    def price(self, budget: Budget) -> float: ...

    def lead(self) -> int | None:
        """How far above its input the output may start, or None if there is no limit."""

    def call(self, node: Node, ctx: object) -> KernelCall: ...


def row_call(
    filters: Filters, kernels: Kernels, budget: Budget, source: Address, target: Address
) -> KernelCall:
    """Multiplies one row of int8, at any address, with no scratch."""
    requantization = filters.requantization
    row = Geometry(ONE, ONE, ONE, ONE, ONE, filters.rows.shape[1], (1, 1))
    constants = (
        Constants.UNIFORM if requantization and requantization.is_uniform else Constants.APART
    )
    plan = plan_layer(row, filters, kernels, budget, constants)
    (part,) = plan.parts
    fields = {"windows": source, "output": target, **plan.arrays()}
    return KernelCall(plan.product.routine(part.tile), fields)


def filters_of(layer: Int8Layer) -> Filters:
    zero_point, sparse = layer.node.input().zero_point, layer.node.budget.sparse_input
    return Filters(layer.rows, layer.folded_bias, zero_point, layer.requantization, sparse)


class Conv(ConvInt8):
    CTX_BUF_USAGE = CtxBufUsage.CONDITIONAL  # conv_walk gathers there, if it has a routine for it.

    def lower(self) -> list[Node] | None:
        return lower_convolution(self, _SHALLOW)

    def takes_max_pool(self, rows: Axis, columns: Axis) -> bool:
        starts_inside = not (rows.pads[0] or columns.pads[0])
        few_taps = rows.taps * columns.taps <= _MOST_POOL_TAPS
        return starts_inside and few_taps and self.requantization.is_monotonic

    def ram_to_pad(self) -> int | None:
        """A strip of one window for each line of a pool."""
        is_dilated = any(axis.dilation > 1 for axis in self.axes)
        is_light = self.group_depth * self.channels < _LEAST_TAP_WEIGHTS
        if is_dilated or is_light or self.axes[1].outputs == 1:
            return None
        return self.node.epilogue.pool[0] * self.rows.shape[1]

    def plans(self, geometry: Geometry, filters: Filters) -> list[Schedule]:
        return [plan_layer(geometry, filters, self.target.products, self.node.budget)]

    @cached_property
    def plan(self) -> Schedule:
        plans = self.plans(Geometry.of(self), filters_of(self))
        return min(plans, key=lambda plan: plan.price(self.node.budget))

    def ctx_buf_required(self) -> bool:
        return self.plan.gathers

    def compute_scratch_size(self) -> int:
        return self.plan.scratch_bytes

    def overlap(self, input_index: int) -> Overlap | None:
        lead = self.plan.lead()
        return Overlap(at_most=self.node.input().nbytes if lead is None else lead)

    def kernel_calls(self) -> list[KernelCall]:
        return [self.plan.call(self.node, self.ctx)]


class Dense(DenseInt8):
    CTX_BUF_USAGE = CtxBufUsage.NO_CTX  # Every kernel reads a single row where it lies.

    def lower(self) -> list[Node] | None:
        return lower_dense(self)

    def kernel_calls(self) -> list[KernelCall]:
        node = self.node
        ends = Address(node.input()), Address(node.output)
        return [row_call(filters_of(self), self.target.products, node.budget, *ends)]
