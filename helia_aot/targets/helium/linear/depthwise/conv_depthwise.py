"""An int8 convolution and the depthwise layer that reads it, as one layer.

The tensor between them never exists. The convolution's sums are requantised straight into the
planes that the depthwise dot products want, a band of rows at a time.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from helia_aot.air.graph import Node
from helia_aot.aot.operators.base import AotOperator, CtxBufUsage, Overlap
from helia_aot.aot.operators.kernel_runtime import KernelCall
from helia_aot.aot.operators.linear.int8_layer import Int8Layer
from helia_aot.aot.operators.linear.weighted import DepthwiseConvolution
from helia_aot.arithmetic import least_from_each
from helia_aot.targets.helium import costs
from helia_aot.targets.helium.linear.conv.conv_int8 import Conv
from helia_aot.targets.helium.linear.depthwise.band_choice import Choice, faster_choices
from helia_aot.targets.helium.linear.depthwise.band_planes import QUAD
from helia_aot.targets.helium.linear.depthwise.band_tasks import BandTasks
from helia_aot.targets.helium.linear.depthwise.depthwise_finish import PixelFinish
from helia_aot.targets.helium.linear.requantize import GROUP, Scaling, scaling_of


class DepthwiseKernel(Int8Layer, DepthwiseConvolution):
    """A lowered form of an int8 depthwise layer."""

    def cycles(self) -> int:
        raise NotImplementedError

    def flash(self) -> int:
        """Of its code, tables and weights."""
        raise NotImplementedError

    def overlap(self, input_index: int) -> Overlap:
        raise NotImplementedError

    @cached_property
    def scaling(self) -> Scaling:
        return scaling_of(self.requantization, self.folded_bias, adds_bias=True)

    @property
    def finish(self) -> PixelFinish:
        return PixelFinish.of(self.scaling)

    def takes_table(self) -> bool:
        return True

    def takes_padding(self) -> bool:
        return True

    def fused_after(self, producer: AotOperator) -> Node | None:
        if not (isinstance(producer, Conv) and self._can_follow(producer)):
            return None
        node, own = producer.node, self.node.budget
        # An output that must start below the input takes RAM, as scratch does.
        ram = self.compute_scratch_size() + max(0, -(self.overlap(0).at_most or 0))
        alone = own.price(self.cycles(), self.flash(), 0)
        apart = producer.method.cost() + costs.price(own, alone, 0, ram)
        free = min(max(node.budget.free_scratch, ram), own.headroom + costs.BAND_FREE_SCRATCH)
        budget = replace(node.budget, free_scratch=free)
        choices = faster_choices(producer, self.axes, self.finish, alone)
        best = min(choices, key=lambda choice: choice.price(budget), default=None)
        if not best or best.price(budget) >= apart:
            return None
        fusion = Fusion(producer, self, best)
        return Node(costs.CONV_THEN_DEPTHWISE, [node.input()], self.node.outputs, fusion, node.id)

    def _can_follow(self, convolution: Conv) -> bool:
        source, layer = self.node.input(), convolution.requantization
        results: np.ndarray = np.arange(layer.low, layer.high + 1)
        if layer.table:
            results = np.frombuffer(layer.table, np.int8)[results + 128]
        if source.zero_point not in results:  # The padding is clamped and looked up with the rest.
            return False
        is_same = source.shape[0] == 1 and convolution.channels == source.shape[3] == self.channels
        return is_same and self.channels in range(GROUP, costs.MOST_CHANNELS + 1, QUAD)


@dataclass(frozen=True)
class Fusion:
    """The options of a fused node."""

    convolution: Conv
    depthwise: DepthwiseKernel
    choice: Choice


class ConvThenDepthwise(AotOperator):
    TYPES = (costs.CONV_THEN_DEPTHWISE,)
    CTX_BUF_USAGE = CtxBufUsage.REQUIRED  # The planes and the sums are there, on every CPU.

    @property
    def _fusion(self) -> Fusion:
        return self.node.options

    def macs(self) -> int:
        return self._fusion.convolution.macs() + self._fusion.depthwise.macs()

    def compute_scratch_size(self) -> int:
        return self._fusion.choice.scratch_bytes

    def overlap(self, input_index: int) -> Overlap:
        """A tile must end before what any later chunk reads."""
        band, reads = self._fusion.choice.band, self._fusion.choice.feeder.reads
        later_reads = least_from_each(reads)[1:].tolist()
        rooms = (
            read - (task.row * band.tile.width + band.tile.pixels) * band.channels
            for read, tasks in zip(later_reads, band.tasks(), strict=False)
            for task in tasks
            if task.row is not None
        )
        return Overlap(at_most=min(rooms, default=self.node.input().nbytes))

    def kernel_calls(self) -> list[KernelCall]:
        depthwise, choice, scratch = self._fusion.depthwise, self._fusion.choice, self.ctx["buf"]
        assert scratch
        tasks = BandTasks(choice.band, depthwise, depthwise.scaling)
        return choice.feeder.calls(self._fusion.convolution, tasks, scratch)
