"""A target's estimates of time and size, for the choices that trade one against the other."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from helia_aot.air.budget import Budget
from helia_aot.aot.operators import AotOperator
from helia_aot.aot.operators.linear.int8_layer import Int8Layer
from helia_aot.aot.operators.linear.weighted import Convolution, WeightedLayer
from helia_aot.aot.operators.movement.moves import Move
from helia_aot.aot.operators.target_facts import TargetFacts
from helia_aot.arithmetic import ceil_div

SPEED_FOR_RAM = 0.3  # How many percent of speed 1% more of the model's RAM must buy.
TYPICAL_SCRATCH = 1024  # Bytes that any layer may take without paying for them.
_UNROLLED_UNITS = 4  # A row of a copy with no more than this needs no loop.


@dataclass(frozen=True)
class Costs:
    mac_cycles: float  # For a multiply-accumulate on one byte of input.
    output_cycles: float  # To finish one output of a layer with weights.
    byte_cycles: float  # For each byte that any other layer writes.
    speed_for_flash: float = 0.15  # As SPEED_FOR_RAM.
    call_cycles: int = 150  # To enter and leave a layer.
    call_flash: int = 120  # Bytes in a layer's descriptor and call.
    copy_block: int = 50  # Cycles to start each block of rows in a strided copy.
    copy_blocks_code: int = 200  # Bytes in the loop over those blocks.
    copy_row: int = 8  # To start a row that needs a loop.
    copy_unit: int = 4  # To load and store a vector, or else the widest aligned integer.
    routine_code: int = 800  # Bytes in one layer's routine.
    typical_code: int = 8000  # Bytes in a model's kernels.
    most_scratch: int = 8192  # Bytes. More gains under 1%.

    def cycles(self, operator: AotOperator) -> int:
        node = operator.node
        if isinstance(operator, WeightedLayer):
            products = operator.macs() * node.input().dtype.size
            return int(products * self.mac_cycles + node.output.size * self.output_cycles)
        written = 0 if operator.view() else sum(tensor.nbytes for tensor in node.outputs)
        return int(written * self.byte_cycles)

    def move_cycles(self, move: Move, target: TargetFacts) -> int:
        units = ceil_div(move.run, target.vector_bytes or move.alignment)
        row = units * self.copy_unit + self.copy_row * (units > _UNROLLED_UNITS)
        blocks = math.prod(axis.length for axis in move.axes[:-1])
        return blocks * self.copy_block + move.size // move.run * row

    def flash(self, operators: Iterable[AotOperator]) -> int:
        weights = {layer.weights for layer in operators if isinstance(layer, WeightedLayer)}
        return self.typical_code + sum(tensor.nbytes for tensor in weights)

    def flash_price(self, operators: Sequence[AotOperator]) -> float:
        """The cycles that one more byte of flash must save, in a model of these operators."""
        return self.speed_for_flash * sum(map(self.cycles, operators)) / self.flash(operators)

    def depthwise_channels(self, needed: int, macs: float) -> int:
        """How many a depthwise layer should have, if the layers round it can take more.

        Those layers spend `macs` on each value of its input, needed or not.
        """
        return needed

    def works_in_strips(self, operator: AotOperator) -> bool:
        """Whether it goes down tall strips, so that its output can hardly replace its input."""
        return False

    def restart_cycles(self, operator: AotOperator, is_fused: bool) -> int:
        """What each further band of rows adds to a layer, besides its call.

        `is_fused` says that it runs as one with the layer before it.
        """
        return 0

    def budgets(
        self,
        layers: Sequence[Int8Layer],
        rooms: Mapping[Int8Layer, int],
        peak: int,
        room_at_peak: int,
    ) -> dict[Int8Layer, Budget]:
        """What each convolution may spend on speed.

        `peak` is the model's RAM. A layer's room is how much more it could use before the model
        needs as much as under a runtime that runs nothing in place. The peak may lie at the
        model's input or output, and then has less room than any layer.
        """
        flash_price = self.flash_price(layers)
        return {
            layer: Budget(
                free_scratch=max(TYPICAL_SCRATCH, rooms[layer] * 2 // 3),
                free_overall=rooms[layer] + TYPICAL_SCRATCH,
                gain_per_scratch_byte=SPEED_FOR_RAM / (peak + TYPICAL_SCRATCH),
                cycles_per_flash_byte=flash_price,
            )
            for layer in layers
            if isinstance(layer, Convolution)
        }
