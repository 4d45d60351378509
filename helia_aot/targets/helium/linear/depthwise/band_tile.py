"""The loads and dot products that make a *tile*: a few whole rows of a fused depthwise layer.

A *view* is a vector of one plane. It serves several windows, each with its own *form* of the
weights: the same bytes, moved along the lanes. A window that crosses from one strip to the next
takes a view that joins half of each.

Sums are stored in pairs. With two forms, two channels' weights fit the registers, and a pair is one
pixel of both. With four, a pair is two pixels of one channel, and a patch serves 2 x 2 windows.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from itertools import cycle

from helia_aot.targets.helium.linear.conv.conv_windows import even_sizes
from helia_aot.targets.helium.linear.depthwise.band_planes import QUAD, Planes, well_apart
from helia_aot.targets.helium.linear.depthwise.depthwise_finish import PixelFinish
from helia_aot.targets.helium.reach import VECTOR_BYTES

_HALF = QUAD // 2
_WEIGHT_REGISTERS = 4
_MOST_PIXELS = 128  # In a tile. With more, its code could outrun the reach of a loop instruction.
_SUMS = (("r0", "r2"), ("r4", "r6"))


class Join(StrEnum):
    """How a view takes the right half of one strip and the left half of the next."""

    SELECT = "select"  # In one step, which leaves the halves swapped.
    SHIFT = "shift"
    AFTER_PADDING = "after_padding"  # As SHIFT, where one side needs no shifting.
    BEFORE_PADDING = "before_padding"


@dataclass(frozen=True, order=True)
class Form:
    is_swapped: bool  # The halves of each word.
    shift: int  # In lanes.

    @property
    def unswapped(self) -> "Form":
        return Form(False, self.shift)


@dataclass(frozen=True, order=True)
class Place:
    """Of a view."""

    position: int  # From the tile's first.
    strip: int = 0
    crosses: bool = False


@dataclass(frozen=True)
class WeightLoad:
    register: str
    offset: int | None  # None for the load that moves the pointer on to the next turn's weights.
    unswapped: str | None = None  # The register that it is made from instead.


@dataclass(frozen=True)
class Fetch:
    """Brings a vector from the plane of each channel, or else one of padding."""

    registers: tuple[str, ...]
    source: Place | None


@dataclass(frozen=True)
class Pair:
    """Two dot products, whose sums are stored together."""

    sums: tuple[str, str]
    operands: tuple[tuple[str, str], ...]
    offset: int  # Of the sums, from those of the channel's first pixel.


@dataclass(frozen=True)
class View:
    fetches: tuple[Fetch, ...]
    join: Join | None
    sides: tuple[tuple[str, str, str], ...]  # For each channel: the view, and the two to join.
    pairs: tuple[Pair, ...]


@dataclass(frozen=True)
class Window:
    """Where a tile's windows lie, for the twin in C."""

    taps: tuple[tuple[int, int], ...]  # Each one's offset in positions down, and in columns across.
    steps: tuple[int, int]  # From one window to the next, in the same units.
    width: int  # In windows.
    first_column: int | None  # In the strips, if there are any.


@dataclass(frozen=True)
class Tile:
    planes: Planes
    rows: int
    channels: int  # In each turn of the loop: 2 or 1.

    @property
    def width(self) -> int:
        return self.planes.columns.outputs

    @property
    def pixels(self) -> int:
        return self.rows * self.width

    @property
    def window(self) -> Window:
        planes, rows, columns = self.planes, self.planes.rows, self.planes.columns
        steps = rows.stride * planes.pitch, columns.stride
        first_column = planes.indent - columns.pads[0] if planes.has_strips else None
        return Window(planes.taps, steps, self.width, first_column)

    @property
    def _selects(self) -> bool:
        """At stride 1, swapped halves would double the forms."""
        return self.planes.columns.stride > 1

    @cached_property
    def _windows(self) -> dict[Place, dict[int, Form]]:
        """For each view in turn, the pixels that it serves."""
        windows: defaultdict[Place, dict[int, Form]] = defaultdict(dict)
        found = self._in_strips() if self.planes.has_strips else self._in_rows()
        for pixel, (place, form) in enumerate(found):
            windows[place][pixel] = form
        # A turn starts with the forms that the last one is done with, so they can be loaded early.
        first, busy = min(windows), {*windows[max(windows)].values()}
        windows[first] = dict(sorted(windows[first].items(), key=lambda item: item[1] in busy))
        return dict(sorted(windows.items()))

    def _in_rows(self) -> Iterator[tuple[Place, Form]]:
        planes = self.planes
        down, across = planes.rows.stride * planes.pitch, planes.columns.stride
        step, view = across if self.width > 1 else down, 0
        shifts = (0, step) if step <= planes.spare_lanes else (0,)
        for start in (y * down + x * across for y in range(self.rows) for x in range(self.width)):
            view = view if start - view in shifts else start
            yield Place(view), Form(False, start - view)

    def _in_strips(self) -> Iterator[tuple[Place, Form]]:
        planes, rows, columns = self.planes, self.planes.rows, self.planes.columns
        for y in range(self.rows):
            lower = y % 2 * rows.stride if self.channels == 1 else 0
            for x in range(self.width):
                strip, lane = divmod(x * columns.stride - columns.pads[0] + planes.indent, QUAD)
                crosses = lane + columns.span > QUAD
                form = Form(crosses and self._selects, QUAD * lower + lane - _HALF * crosses)
                yield Place(QUAD * (y * rows.stride - lower), strip, crosses), form

    @cached_property
    def forms(self) -> list[Form]:
        """The weights are stored in the first. Others are loaded from further back."""
        used = {form for windows in self._windows.values() for form in windows.values()}
        return sorted(used | {form.unswapped for form in used})

    @cached_property
    def partner(self) -> int:
        """From the first pixel of a pair of sums to the second."""
        if self.channels == 2:
            return 0
        is_level = all(pixel ^ 1 in pixels for pixels in self._windows.values() for pixel in pixels)
        return 1 if is_level else self.width

    @property
    def is_possible(self) -> bool:
        few_forms = self.channels * len(self.forms) <= _WEIGHT_REGISTERS
        if not few_forms or max(form.shift for form in self.forms) > self.planes.spare_lanes:
            return False
        if self.channels == 2:
            return True
        return (
            self.planes.has_strips and self.rows % 2 == 0 and (self.partner == 1 or self.rows == 2)
        )

    def _weight_registers(self, form: Form) -> tuple[str, ...]:
        first = self.forms.index(form) * self.channels
        return tuple(f"q{first + channel}" for channel in range(self.channels))

    @property
    def weight_loads(self) -> list[WeightLoad]:
        """In the order of first use."""
        used = (form for windows in self._windows.values() for form in windows.values())
        needed = dict.fromkeys(one for form in used for one in (form.unswapped, form))
        loads, moved = [], 0
        for form in needed:
            for channel, register in enumerate(self._weight_registers(form)):
                offset = VECTOR_BYTES * channel - (form.shift - self.forms[0].shift)
                if form.is_swapped:
                    unswapped = self._weight_registers(form.unswapped)[channel]
                    loads.append(WeightLoad(register, 0, unswapped))
                elif offset:
                    loads.append(WeightLoad(register, offset - moved))
                else:
                    loads.append(WeightLoad(register, None))
                    moved = VECTOR_BYTES * self.channels
        return loads

    @cached_property
    def views(self) -> list[View]:
        free = [f"q{n}" for n in range(_WEIGHT_REGISTERS, 8)]
        registers = cycle(zip(*[iter(free)] * self.channels, strict=True))
        held: dict[Place, tuple[str, ...]] = {}
        sums, views = cycle(_SUMS), []
        for place, windows in self._windows.items():
            needed = [Place(place.position, place.strip + n) for n in range(1 + place.crosses)]
            held = {patch: held[patch] for patch in needed[:1] if patch in held}
            fetches = []
            for patch in needed[len(held) :]:
                held[patch] = next(registers)
                is_stored = 0 <= patch.strip < self.planes.strips
                fetches.append(Fetch(held[patch], patch if is_stored else None))
            join = self._join(place)
            left, right = held[needed[0]], held[needed[-1]]
            result = right if join is Join.BEFORE_PADDING else left
            if join is Join.SHIFT and self.channels == 1:  # A spare register lets it start early.
                result = next(registers)
            pairs = (Pair(next(sums), *pair) for pair in self._pairs(windows, result))
            sides = tuple(zip(result, left, right, strict=True))
            views.append(View(tuple(fetches), join, sides, (*pairs,)))
        return views

    def _join(self, place: Place) -> Join | None:
        if not place.crosses:
            return None
        if self._selects:
            return Join.SELECT
        if place.strip < 0:
            return Join.AFTER_PADDING
        return Join.BEFORE_PADDING if place.strip == self.planes.strips - 1 else Join.SHIFT

    def _pairs(
        self, windows: dict[int, Form], data: tuple[str, ...]
    ) -> Iterator[tuple[tuple[tuple[str, str], ...], int]]:
        """A group's sums are [pixel][8 channels], or else [pair of pixels][8 channels][2]."""
        for pixel, form in windows.items():
            weights = self._weight_registers(form)
            if self.channels == 2:
                yield (*zip(data, weights, strict=True),), 32 * pixel
            elif pixel // self.partner % 2 == 0:
                (other,) = self._weight_registers(windows[pixel + self.partner])
                index = pixel // 2 if self.partner == 1 else pixel
                yield ((data[0], weights[0]), (data[0], other)), 64 * index

    @cached_property
    def slots(self) -> int:
        """The instructions in one turn."""
        joins = {None: 0, Join.SHIFT: 2}
        on_data = sum(len(view.fetches) + joins.get(view.join, 1) for view in self.views)
        return self.channels * (len(self.forms) + on_data) + 3 * self.channels * self.pixels // 2


def tiles_for(planes: Planes, finish: PixelFinish) -> Iterator[Tile]:
    """Pairs of pixels are requantised together, which takes four registers."""
    for rows in well_apart(even_sizes(planes.rows.outputs, _MOST_PIXELS // planes.columns.outputs)):
        tiles = (Tile(planes, rows, n) for n in ((2, 1) if finish.is_roomy else (2,)))
        yield from (tile for tile in tiles if tile.is_possible)
