"""What the Helium kernels cost, and how a model's flash is shared out among them."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

from helia_aot.air.budget import Budget
from helia_aot.aot.operators.base import AotOperator
from helia_aot.aot.operators.linear.int8_layer import ConvInt8, Int8Layer
from helia_aot.arithmetic import align_up
from helia_aot.targets.costs import SPEED_FOR_RAM, TYPICAL_SCRATCH, Costs
from helia_aot.targets.helium.reach import WORD

WORD_PLANES = "DEPTHWISE_CONV_2D_BY_WORDS"  # The lowered form of an int8 depthwise layer.
CONV_THEN_DEPTHWISE = "CONV_2D_THEN_DEPTHWISE"
WORTH_OWN_KERNEL = 4096  # Outputs. A smaller depthwise layer keeps to code that others can share.
MOST_CHANNELS = 248  # In one call: strd reaches 1020 bytes, and a tile stores to two rows of sums.
_FEWEST_ROUNDED = 6  # Fewer channels run faster as an ordinary convolution.
_WHOLE_WORDS_GAIN = 2.5  # Cycles for each input of a depthwise layer, if its channels are rounded.
_STRIP_START_CYCLES = 16  # For each byte in a row of a depthwise layer's output.
_BAND_START_CYCLES = 8  # The same if it is fused, for tiles that no longer divide the rows evenly.
_DOZEN_SUMS = 12 * 4  # Bytes for each channel. With fewer pixels, requantising is mostly set-up.
_MINOR_SHARE, _MINOR_SUMS = 0.1, 6 * 4  # A layer with less of the time makes do with fewer.
_MOST_FAST_KERNELS = 10  # In a deeper model, the shapes with the fewest outputs get compact code.
_UNROLLED_PRODUCTS = 2400  # Shared among the shapes, at about 8 bytes of code each.
_MOST_LAYERS = 32  # A model with more layers gets a smaller share of the two allowances above.
_COMPACT_DEPTHWISE = 0.7  # Depthwise layers get compact code if that share falls below this.
_MOST_UNROLLED = 320  # Products in one loop, since a loop instruction reaches back only 4 KB.

# What the plans count, in cycles of the model in timing.py, and in bytes of flash.
UNALIGNED_PENALTY = 1.03  # The model has none, but silicon does.
CHUNK_START, CHUNK_RUN_AHEAD, GATHER_START, GATHER_PIXEL = 35, 8, 15, 3
# Scratch that the budget calls free still has these shares of the price: all of it, and what raises
# a convolution above the model's largest layer.
_FREE_SCRATCH_PRICE, _PEAK_SCRATCH_PRICE = 0.05, 0.15
TILE_ENTRY = 2  # To find a tile's input, or a pixel's, in the table.
TILE_HIDDEN = 4  # Instructions of a start that fit idle slots, where the loop has any.
TILE_LOOP, TILE_RUN_AHEAD = 12, 5  # Round a loop over channels; more if it starts an extra turn.
GROUP_START, TABLE = 17, 7  # To start requantising a group of channels; to look up 8 results.
LONE_LIST, LONE_START, LONE_PAIR = 6, 55, 4  # For each chunk, pass and pair of a lone pixel.
PRODUCT_CODE, LONE_CODE, LONE_LOOP_CODE = 8, 80, 30
COPY_START, FILL_START, PAD_BYTE = 500, 200, 0.25  # A start includes the price of its flash.
TRANSPOSE_ROW, TRANSPOSE_BYTE = 38, 0.5
GATHER_CODE, COPY_CODE = 60, 16
RIBBON_START, RIBBON_WORD, RIBBONS_CODE = 12, 2, 80
PLANES_START, PLANES_VECTOR, PLANES_OUTPUT = 130, 66, 10  # For 8 channels of a depthwise tile.
PLANES_MASK, PLANES_LOOP_CODE = 10, 280  # More for a masked vector; a second transposing loop.
PLANES_TABLE, PLANES_OUTPUT_CODE = 36, 90  # For each vector of a plane; each output of a line.
PLANES_CODE, LANES_CODE, LANES_TAP_CODE = 600, 280, 36
BAND_TURN, BAND_QUAD = 2, 7  # For a fused loop's pointers; to narrow and store 4 quads.
BAND_BLOCK, BAND_GROUP, BAND_TASK = 22, 22, 30  # To start each.
BAND_PAIR = 0.5  # More for each pixel of a group, where two are requantised together.
BAND_CODE, BAND_QUAD_CODE = 600, 64
BAND_SHARED_CODE = 300  # What is likely to be saved if a routine suits any number of channels.
BAND_FREE_SCRATCH = 7168  # Bytes, besides its headroom. More saves little, and raises the peak.
TURNS_START, TURN_SEAM, TURNS_FAR_OUTPUT = 50, 4, 0.15  # A loop; a turn; a store's own pointer.
TURNS_CODE, SEGMENTS_CODE, TURN_SEAM_CODE = 100, 60, 300  # Besides the instructions of one turn.
SHALLOW_CHUNK, SHALLOW_BLOCK, SHALLOW_CODE = 22, 26, 200  # To start each; the routine's bytes.
SHALLOW_TURN, SHALLOW_QUAD = 2, 10  # For each channel of a block, and for each of its quads.
LANES_RUN, LANES_PIXEL, LANES_GROUP, LANES_TAP = 16, 24, 29, 8  # A group has 16 channels.
FLOAT_PIXEL, FLOAT_TILE, FLOAT_ROW = 26, 14, 8  # To start each, besides the work on its sums.
FLOAT_TILE_PRICE = 200  # In each call, for saving more registers and for some 300 bytes of code.


def price(budget: Budget, cycles: float, flash: float, scratch: int) -> float:
    """Even what the budget calls free may be the model's peak."""
    free = min(scratch, budget.free_scratch)
    paid = _FREE_SCRATCH_PRICE * free + _PEAK_SCRATCH_PRICE * max(0, free - budget.headroom)
    return budget.price(cycles * (1 + paid * budget.gain_per_scratch_byte), flash, scratch)


def budget_alone(tensor_bytes: int) -> Budget:
    """For a choice that comes before the budgets: as if the layer's tensors were all the RAM."""
    return Budget(
        free_scratch=max(2 * TYPICAL_SCRATCH, tensor_bytes // 4),
        gain_per_scratch_byte=SPEED_FOR_RAM / (tensor_bytes + TYPICAL_SCRATCH),
        cycles_per_flash_byte=1,
    )


class HeliumCosts(Costs):
    def cycles(self, operator: AotOperator) -> int:
        if operator.node.type == CONV_THEN_DEPTHWISE:
            fusion = operator.node.options
            return self.cycles(fusion.convolution) + self.cycles(fusion.depthwise)
        return super().cycles(operator)

    def depthwise_channels(self, needed: int, macs: float) -> int:
        """With whole words of channels, it needs no padded copy and can join its convolution."""
        rounded = align_up(needed, WORD)
        repays = (rounded - needed) * macs * self.mac_cycles <= _WHOLE_WORDS_GAIN * needed
        return rounded if needed >= _FEWEST_ROUNDED and repays else needed

    def works_in_strips(self, operator: AotOperator) -> bool:
        return operator.node.type == WORD_PLANES

    def restart_cycles(self, operator: AotOperator, is_fused: bool) -> int:
        output = operator.node.output
        row_bytes = output.nbytes // output.shape[1] if self.works_in_strips(operator) else 0
        return row_bytes * (_BAND_START_CYCLES if is_fused else _STRIP_START_CYCLES)

    def budgets(
        self,
        layers: Sequence[Int8Layer],
        rooms: Mapping[Int8Layer, int],
        peak: int,
        room_at_peak: int,
    ) -> dict[Int8Layer, Budget]:
        busiest = sorted(layers, key=lambda layer: -layer.node.output.size)
        shapes = dict.fromkeys(one.weights.shape for one in busiest if isinstance(one, ConvInt8))
        # Convolutions of one shape mostly share their code, and so its price.
        sharers = Counter(weights.shape for weights in {one.weights for one in layers})
        # Layers count as one if they share weights, or were lowered from one node of the file.
        count = len({*{layer.weights: layer.node.id for layer in layers}.values()})
        share = min(1, _MOST_LAYERS / max(count, 1)) ** 2
        fast_shapes = [*shapes][: max(1, int(share * _MOST_FAST_KERNELS))]
        most_unrolled = min(int(share * _UNROLLED_PRODUCTS) // max(len(shapes), 1), _MOST_UNROLLED)
        least_room = min(rooms.values(), default=0)
        rooms, least_scratch = dict(rooms), {one: _DOZEN_SUMS * one.channels for one in layers}
        cycles = sum(map(self.cycles, layers))
        depthwise_cycles = sum(self.cycles(one) for one in layers if not isinstance(one, ConvInt8))
        for layer in layers:
            if self.cycles(layer) < _MINOR_SHARE * cycles:
                least_scratch[layer] = _MINOR_SUMS * layer.channels
            if isinstance(layer, ConvInt8) and layer.channels > MOST_CHANNELS:  # Not in place.
                apart = min(layer.node.input().nbytes, layer.node.output.nbytes)
                rooms[layer] = max(0, rooms[layer] - apart)
                least_scratch[layer] = min(least_scratch[layer], rooms[layer] + 2 * TYPICAL_SCRATCH)
        budgets = super().budgets(layers, rooms, peak, room_at_peak)
        for layer, budget in budgets.items():
            compact = layer.weights.shape not in fast_shapes
            gain, flash_price = budget.gain_per_scratch_byte, budget.cycles_per_flash_byte
            if isinstance(layer, ConvInt8):
                flash_price /= sharers[layer.weights.shape]
            else:  # Depthwise layers share kernels, so go together.
                compact = share < _COMPACT_DEPTHWISE
                gain *= cycles / depthwise_cycles  # They alone gain by a peak that they raise.
            budgets[layer] = replace(
                budget,
                free_scratch=max(budget.free_scratch, least_scratch[layer]),
                free_overall=max(budget.free_overall, least_scratch[layer] * 4 // 3),
                headroom=max(0, rooms[layer] - least_room),
                gain_per_scratch_byte=gain,
                most_unrolled=0 if compact else most_unrolled,
                compact=compact,
                cycles_per_flash_byte=flash_price,
            )
        return budgets
