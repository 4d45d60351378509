"""One way to run a convolution: its price, its memory and its call.

Each line of output is made a *chunk* of sites at a time. Most kernels first widen a chunk's input
into a *strip*, one for each line under a pool. A strip holds either whole windows, or the input
column by column. Neighbouring windows then share their columns, and each is still one run.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product as combinations

import numpy as np

from helia_aot.air.budget import Budget
from helia_aot.air.graph import Node
from helia_aot.aot.operators import KernelCall, KernelHelper
from helia_aot.arithmetic import align_up, ceil_div
from helia_aot.targets.portable.costs import CHUNK_CYCLES, GATHER_CALL_CYCLES
from helia_aot.targets.portable.products.descriptors import GATHER_PADDED, PADDING_WALK, WALK
from helia_aot.targets.portable.products.geometry import (
    NO_VALUE,
    ONE,
    Geometry,
    Span,
    Unit,
    largest_lead,
)
from helia_aot.targets.portable.products.product import Product
from helia_aot.targets.portable.products.tile import Tile

_LAST_PIXELS_UNROLLED = 6  # Steps. Those pixels come once a line, so their code is kept short.


@dataclass(frozen=True)
class Reading:
    """How windows reach the kernel."""

    unit: Unit | None  # None if they are read where they lie.
    window_units: int = 1
    pixel_units: int = 1  # From one pixel's window to the next.
    runs: Span = ONE  # Of a window that is read where it lies.

    def units(self, pixels: int) -> int:
        return (pixels - 1) * self.pixel_units + self.window_units


@dataclass(frozen=True)
class Part:
    """Equal chunks, one after another along a line."""

    tile: Tile
    chunks: int
    sites: int
    pixels: int  # Of each chunk, along the line.


@dataclass(frozen=True)
class Plan:
    geometry: Geometry
    product: Product
    reading: Reading
    width: int
    unrolled: int
    chunk: int  # Sites.

    @property
    def is_pooled(self) -> bool:
        return self.geometry.pool != (1, 1)

    @property
    def site_pixels(self) -> int:
        """How many pixels of a line one site covers."""
        return self.geometry.pool[1] if self.is_pooled else self.product.PIXELS

    @property
    def window_values(self) -> int:
        unit, geometry = self.reading.unit, self.geometry
        if unit:
            return unit.values * self.reading.window_units
        return geometry.taps_along.size * geometry.taps_across.size * geometry.depth

    @property
    def output_lines(self) -> int:
        return ceil_div(self.geometry.lines.size, self.geometry.pool[0])

    @property
    def strip_bytes(self) -> int:
        """A last step may read one value more than the last window has."""
        if not (unit := self.reading.unit):
            return 0
        pixels = min(self.chunk * self.site_pixels, self.geometry.columns.size)
        return align_up(self.reading.units(pixels) * unit.values * self.product.VALUE_BYTES + 1, 4)

    @property
    def scratch_bytes(self) -> int:
        return self.geometry.pool[0] * self.strip_bytes

    @cached_property
    def parts(self) -> list[Part]:
        """Whole chunks, then a short one, then the pixels that do not fill a site."""
        site = self.site_pixels
        sites, rest = divmod(self.geometry.columns.size, site)
        chunks, short = divmod(sites, self.chunk)
        whole = self._tile(site, repeats=self.chunk > 1)
        parts = [Part(whole, chunks, self.chunk, self.chunk * site)] if chunks else []
        parts += [Part(whole, 1, short, short * site)] if short else []
        if rest:
            short_code = replace(self, unrolled=min(self.unrolled, _LAST_PIXELS_UNROLLED))
            parts.append(Part(short_code._tile(rest, repeats=False), 1, 1, rest))
        return parts

    def _tile(self, columns: int, repeats: bool) -> Tile:
        unit, product = self.reading.unit, self.product
        step = self.geometry.columns.step
        if unit:
            step = self.reading.pixel_units * unit.values * product.VALUE_BYTES
        places = combinations(range(self.geometry.pool[0]), range(columns))
        line_step = self.strip_bytes or self.geometry.lines.step
        pixels = tuple(line * line_step + column * step for line, column in places)
        return Tile(
            len(product.filters.rows),
            self.width,
            ceil_div(self.window_values // self.reading.runs.size, product.STEP_VALUES),
            self.unrolled,
            pixels,
            self.is_pooled,
            columns * step if repeats else 0,
            self.reading.runs,
        )

    def arrays(self) -> dict[str, np.ndarray]:
        geometry, unit, rows = self.geometry, self.reading.unit, self.product.filters.rows
        if not unit:
            return self.product.packed(
                rows.reshape(len(rows), self.reading.runs.size, -1), self.width
            )
        # Each unit of a window has the first one's offsets. `slots` says which of them lies in
        # each place of the strip.
        offsets = geometry.window.reshape(self.reading.window_units, -1)[0]
        order = np.argsort(offsets, kind="stable")
        slots = np.zeros(unit.values, int)
        slots[np.argsort(unit.sources, kind="stable")[unit.values - len(order) :]] = order
        indices = geometry.weight_indices.reshape(self.reading.window_units, -1)[:, slots]
        arranged = rows[:, indices] * (unit.sources != NO_VALUE)
        return self.product.packed(arranged.reshape(len(rows), 1, -1), self.width)

    @property
    def weights_bytes(self) -> int:
        return len(self.product.filters.rows) * self.window_values * self.product.WEIGHT_BYTES

    @property
    def ram_bytes(self) -> int:
        """Input that is read where it lies cannot be overwritten until its chunk is done."""
        tile = self.parts[0].tile
        return self.scratch_bytes or self.chunk * tile.results * tile.channels

    @property
    def chunks(self) -> int:
        lines = self.geometry.images.size * self.output_lines
        return lines * sum(part.chunks for part in self.parts)

    def price(self, budget: Budget) -> float:
        line = sum(part.chunks * self._chunk_cycles(part) for part in self.parts)
        code = sum(map(self.product.code_bytes, {part.tile for part in self.parts}))
        cycles = self.geometry.images.size * self.output_lines * line
        return budget.price(cycles, code + self.weights_bytes, self.ram_bytes)

    def _chunk_cycles(self, part: Part) -> float:
        product, unit = self.product, self.reading.unit
        cycles = CHUNK_CYCLES + product.cycles.call + part.sites * product.site_cycles(part.tile)
        if not unit:
            return cycles
        units = self.reading.units(part.pixels)
        calls = 1 + (units if self.geometry.border else 0)
        strip = calls * GATHER_CALL_CYCLES + units * product.unit_cycles(unit)
        return cycles + self.geometry.pool[0] * strip

    def lead(self) -> int | None:
        geometry, channels = self.geometry, len(self.product.filters.rows)
        chunks = [part for part in self.parts for _ in range(part.chunks)]
        columns = np.cumsum([0] + [part.pixels for part in chunks[:-1]]) * geometry.columns.step
        lines = geometry.lines.step * geometry.pool[0] * np.arange(self.output_lines)
        reads = geometry.first_reads(lines, columns).ravel()
        written = [part.sites * part.tile.results * channels for part in chunks]
        ends = np.cumsum(np.resize(written, len(reads)))
        if not self.gathers:  # A chunk is still being read while it is written.
            reads, ends = np.append(0, reads), np.append(ends, 0)
        return largest_lead(reads, ends)

    @property
    def gathers(self) -> bool:
        return self.reading.unit is not None

    def call(self, node: Node, ctx: object) -> KernelCall:
        geometry, unit = self.geometry, self.reading.unit
        fields = {
            "input": node.input(),
            "output": node.output,
            **self.arrays(),
            "ctx": ctx,
            "gather": unit and self._gather(unit, node.input().zero_point),
            "images": geometry.images.size,
            "image_step": geometry.images.step,
            "last_line": (geometry.lines.size - 1) * geometry.lines.step,
            "line_step": geometry.lines.step,
            "pool_step": geometry.lines.step * geometry.pool[0] or 1,
            "strip_bytes": self.strip_bytes,
            "parts": [*map(self._part_fields, self.parts)],
        }
        strips = geometry.pool[0] if unit else 0
        walk = PADDING_WALK if geometry.border else WALK
        values = {"strips": strips, "pads": bool(geometry.border)}
        return KernelCall(walk.specialised(f"s{strips}", **values), fields)

    def _gather(self, unit: Unit, zero_point: int) -> KernelHelper:
        geometry = self.geometry
        gather = self.product.GATHER.specialised(f"v{unit.values}", unit=unit)
        if not geometry.border:
            return gather
        return GATHER_PADDED.specialised(
            f"d{geometry.depth}",
            gather=gather,
            border=geometry.border,
            depth=geometry.depth,
            taps=geometry.taps_across.size,
            pixel_bytes=unit.values * self.product.VALUE_BYTES,
            zero_point=zero_point,
        )

    def _part_fields(self, part: Part) -> dict[str, object]:
        return {
            "multiply": self.product.routine(part.tile),
            "chunks": part.chunks,
            "sites": part.sites,
            "units": self.reading.units(part.pixels),
            "input_step": part.pixels * self.geometry.columns.step,
            "output_step": part.sites * part.tile.results * part.tile.channels,
            "is_last": part is self.parts[-1],
        }
