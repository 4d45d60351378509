"""The loops that an int8 convolution could have, and what each costs whatever the chunk."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from helia_aot.targets.helium import costs
from helia_aot.targets.helium.linear.conv.conv_finish import Finish, finishes
from helia_aot.targets.helium.linear.conv.conv_geometry import ConvGeometry
from helia_aot.targets.helium.linear.conv.conv_tile import HELD
from helia_aot.targets.helium.linear.conv.conv_windows import Bias, Window, windows_for
from helia_aot.targets.helium.reach import INSTRUCTION_BYTES, VECTOR_BYTES, WORD


@dataclass(frozen=True)
class Tiling:
    geometry: ConvGeometry
    window: Window
    finish: Finish
    has_lone: bool  # Pixels that no tile takes are summed alone.

    @property
    def follows_lines(self) -> bool:
        """Whether a tile's pixels must be neighbours in a line."""
        return self.window.pixel_step is not None and not self.window.gather_pitch

    @cached_property
    def tile_cycles(self) -> float:
        window, pairs = self.window, self.geometry.pairs
        vectors, pixels = len(window.vector_offsets), window.pixels
        moves = pixels * (2 if window.bias is Bias.FIRST else 1)
        slots = pairs * (window.products + 2 * vectors + max(pixels * vectors - HELD, 0) + moves)
        start = min(pixels * vectors, HELD) + len(window.pointers) - 1
        fills = 2 * len(window.inserts) + 2 * bool(window.bias_lanes) - window.holds_constants
        start += pixels * fills
        start += costs.TILE_ENTRY * (pixels if window.pixel_step is None else 1)
        busy = 2 * pairs * window.products
        if window.unrolled:  # Some of its start can hide among the products.
            cycles = max(busy + max(start - costs.TILE_HIDDEN, 0), slots + start)
        else:
            start += costs.TILE_LOOP + costs.TILE_RUN_AHEAD * window.runs_ahead
            cycles = max(busy, slots) + start
        penalty = 1 if window.aligned else costs.UNALIGNED_PENALTY
        return cycles * len(window.pass_offsets) * penalty + pixels * self._gather_cycles

    @property
    def _gather_cycles(self) -> float:
        """Two aligned words share a store, and a vector takes two cycles each way."""
        per_word = 1.5 if self.window.gather_pitch == 4 else 2
        per_copy = per_word if self.geometry.run_length <= 4 else 4
        copies = len(self.geometry.vector_offsets)
        return (costs.GATHER_PIXEL + copies * per_copy) * bool(self.window.gather_pitch)

    @cached_property
    def flash(self) -> int:
        """Without what lone pixels take."""
        window, pairs = self.window, self.geometry.pairs
        loops = pairs if window.unrolled else 1 if window.runs_ahead else 2
        code = costs.PRODUCT_CODE * (window.products * loops + window.pixels * len(window.inserts))
        code += 2 * INSTRUCTION_BYTES * self.finish.slots  # Its loop has a copy too.
        if window.gather_pitch:
            code += costs.GATHER_CODE + costs.COPY_CODE * len(self.geometry.vector_offsets)
        weights = 2 * pairs * len(window.pass_offsets) * len(window.vector_offsets) * VECTOR_BYTES
        constants = len(self.finish.form.constants) * self.finish.groups * self.finish.width
        return code + weights + WORD * constants + 2 * WORD * pairs * (window.bias is Bias.FIRST)

    def cost_of_one_chunk(self) -> float:
        """As if the whole output were one, and whole tiles covered it."""
        geometry = self.geometry
        outputs = geometry.images[0] * geometry.lines[0] * geometry.columns[0]
        tiles = outputs * math.prod(geometry.pool) / self.window.pixels
        cycles = tiles * self.tile_cycles + self.finish.cycles(outputs)
        return geometry.budget.price(cycles, self.flash, 0)


def tilings_for(geometry: ConvGeometry) -> Iterator[Tiling]:
    plain = ("multiplier", "factor") if geometry.form.is_fitted else geometry.form.constants
    forms = {
        Bias.FIRST: geometry.form,
        Bias.IN_LANES: replace(geometry.form, constants=plain, fraction_bits=None),
        Bias.LAST: replace(geometry.form, constants=("bias", *geometry.form.constants)),
    }
    pool = geometry.pool[0], geometry.pool[1] * geometry.folds
    has_odd_pixel = geometry.columns[0] * geometry.pool[1] % 2 and geometry.pool[0] == 1
    has_odd_pixel = has_odd_pixel and not geometry.clipped
    for window in windows_for(geometry):
        is_plain = window.bias is Bias.FIRST and not window.inserts and window.pixels == 2
        for finish in finishes(forms[window.bias], geometry.channels, pool):
            tiling = Tiling(geometry, window, finish, has_lone=bool(geometry.clipped))
            yield tiling
            if is_plain and tiling.follows_lines and has_odd_pixel:
                yield replace(tiling, has_lone=True)
