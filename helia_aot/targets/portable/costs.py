"""How RAM and flash are shared out among the layers of a model, on a core without vectors."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

from helia_aot.air.budget import Budget
from helia_aot.air.graph import Tensor
from helia_aot.aot.operators.linear.int8_layer import ConvInt8, Int8Layer
from helia_aot.targets.costs import SPEED_FOR_FLASH, TYPICAL_SCRATCH, Costs

# Bytes that the layer at the model's peak may take without paying, if running in place has saved
# three times as much. The Cortex-M55's plans take more, so RAM stays within a tenth of theirs.
_MOST_FREE_SCRATCH = 3072
_MOST_GROWTH = 0.09  # The share of the peak that it may add to that, if the speed is worth it.


class ScalarCosts(Costs):
    def budgets(
        self, layers: Sequence[Int8Layer], rooms: Mapping[Int8Layer, int], peak: int
    ) -> dict[Int8Layer, Budget]:
        budgets = super().budgets(layers, rooms, peak)
        flash_price = SPEED_FOR_FLASH * sum(map(self.cycles, layers)) / self.flash(layers)
        room_at_peak = min(rooms.values(), default=0)
        least_free = min(TYPICAL_SCRATCH, peak)
        free_at_peak = max(least_free, min(room_at_peak // 3, _MOST_FREE_SCRATCH))
        work: Counter[Tensor] = Counter()
        for layer in layers:
            work[layer.weights] += layer.macs()
        for layer in layers:
            # Bands and unrolled steps share their weights. Each pays its part, so all choose alike.
            part = layer.macs() / work[layer.weights]
            budget = replace(budgets.get(layer, Budget()), cycles_per_flash_byte=flash_price * part)
            if isinstance(layer, ConvInt8):
                free = rooms[layer] - room_at_peak + free_at_peak
                budget = replace(
                    budget, free_scratch=free, free_overall=free + int(peak * _MOST_GROWTH)
                )
            budgets[layer] = budget
        return budgets
