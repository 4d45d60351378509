"""What the portable kernels cost, and how any core without vectors shares out RAM and flash."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from helia_aot.air.budget import Budget
from helia_aot.air.graph import Tensor
from helia_aot.aot.operators.linear.int8_layer import ConvInt8, Int8Layer
from helia_aot.targets.costs import TYPICAL_SCRATCH, Costs

# Bytes that the layer at the model's peak may take without paying, if running in place has saved
# three times as much.
_MOST_FREE_SCRATCH = 3072
_MOST_GROWTH = 0.09  # The share of the peak that it may add to that, if the speed is worth it.
# Both together stay under _MOST_FREE_SCRATCH, or this share of a larger peak. With a padded copy,
# that keeps RAM within a tenth of the Cortex-M55's.
_MOST_SHARE = 0.06

# Cycles of conv_walk, on every such core: for each chunk, and for each call that gathers a strip.
CHUNK_CYCLES, GATHER_CALL_CYCLES = 40, 40
# More weights than this do not stay in a 16 KB flash cache, such as the RP2040's, and are fetched
# again for each chunk. The cycle models have no cache, so this only sways the size of a chunk.
CACHED_WEIGHTS = 12 * 1024
MISS_CYCLES = 1  # For each byte. It is a low guess.


@dataclass(frozen=True, kw_only=True)
class Effort:
    """What each part of a kernel for int8 products takes, in cycles or in bytes of code."""

    step: float = 0  # For each step, whatever its size.
    step_pixel: float = 0  # For each pixel in a step.
    step_channel: float = 0  # For each channel in a step.
    step_sum: float  # For each pixel and channel in a step.
    round: float  # To close a loop over steps.
    sum: float  # To start a sum, and to bring it to its plain form.
    result: float  # To requantise and store one.
    site: float  # For each site and block.
    call: float

    def of_step(self, width: int, pixels: int) -> float:
        each_channel = self.step_channel + pixels * self.step_sum
        return self.step + pixels * self.step_pixel + width * each_channel


@dataclass(frozen=True, kw_only=True)
class Gathering:
    """The cycles to copy one unit of input to a strip, and more for each of its parts."""

    unit: float
    byte: float
    word: float = 0
    run: float = 0
    odd_length: float = 0


PLAIN_CYCLES = Effort(
    step_pixel=1, step_channel=1, step_sum=2, round=4, sum=1, result=12, site=6, call=40
)
PLAIN_CODE = Effort(
    step_pixel=4, step_channel=4, step_sum=6, round=10, sum=4, result=40, site=20, call=80
)
BYTE_GATHERING = Gathering(unit=3, byte=3, run=4)


class ScalarCosts(Costs):
    def budgets(
        self,
        layers: Sequence[Int8Layer],
        rooms: Mapping[Int8Layer, int],
        peak: int,
        room_at_peak: int,
    ) -> dict[Int8Layer, Budget]:
        budgets = super().budgets(layers, rooms, peak, room_at_peak)
        flash_price = self.flash_price(layers)
        least_room = min(rooms.values(), default=0)
        least_free = min(TYPICAL_SCRATCH, peak)
        free_at_peak = max(least_free, min(least_room // 3, _MOST_FREE_SCRATCH))
        ceiling = max(_MOST_FREE_SCRATCH, int(peak * _MOST_SHARE))
        growth = min(int(peak * _MOST_GROWTH), ceiling - free_at_peak)
        work: Counter[Tensor] = Counter()
        for layer in layers:
            work[layer.weights] += layer.macs()
        for layer in layers:
            # Bands and unrolled steps share their weights. Each pays its part, so all choose alike.
            part = layer.macs() / work[layer.weights]
            budget = replace(budgets.get(layer, Budget()), cycles_per_flash_byte=flash_price * part)
            if isinstance(layer, ConvInt8):
                below_peak = rooms[layer] - room_at_peak
                free = max(rooms[layer] - least_room + free_at_peak, below_peak)
                budget = replace(budget, free_scratch=free, free_overall=free + growth)
            budgets[layer] = budget
        return budgets


COSTS = ScalarCosts(mac_cycles=3, output_cycles=15, byte_cycles=8)
