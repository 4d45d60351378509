"""When a fused depthwise layer makes each tile, and how little of its planes it need keep.

The convolution makes a *chunk* of pixels at a time, and each tile follows as soon as its rows are
there. So only a *band* of each strip is in use at once. Strips start no further apart than the
longest band: as the bands move down, each takes the place of the next strip's dead rows.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from helia_aot.arithmetic import align_up, ceil_div
from helia_aot.targets.helium import costs
from helia_aot.targets.helium.linear.conv.conv_windows import overlapping_starts
from helia_aot.targets.helium.linear.depthwise.band_planes import QUAD, Planes
from helia_aot.targets.helium.linear.depthwise.band_tile import Tile
from helia_aot.targets.helium.linear.depthwise.depthwise_finish import PixelFinish
from helia_aot.targets.helium.linear.requantize import GROUP
from helia_aot.targets.helium.reach import INSTRUCTION_BYTES, VECTOR_BYTES, WORD

_MOST_OFFSET = 2**15 - 1  # In the script.


@dataclass(frozen=True)
class Task:
    """Makes the tile that starts at this output row, or with None fills in padding."""

    position: int
    row: int | None = None


@dataclass(frozen=True)
class Band:
    tile: Tile
    chunk: int  # Pixels.
    channels: int

    @property
    def planes(self) -> Planes:
        return self.tile.planes

    @cached_property
    def _tops(self) -> np.ndarray:
        """Each tile's first row of output."""
        return overlapping_starts(self.planes.rows.outputs, self.tile.rows)

    @cached_property
    def _needed(self) -> np.ndarray:
        """The rows of input up to each tile's last, with any padding below the image."""
        rows = self.planes.rows
        return (self._tops + self.tile.rows - 1) * rows.stride + rows.span - rows.pads[0]

    @cached_property
    def _due(self) -> np.ndarray:
        """The chunk after which each tile is made."""
        rows, columns = self.planes.rows, self.planes.columns
        return (self._needed.clip(1, rows.length) * columns.length - 1) // self.chunk

    @cached_property
    def _fills(self) -> tuple[list[Task], list[Task]]:
        """For any padding above the image, and below it."""
        planes, height = self.planes, self.planes.rows.length
        above = [Task(-planes.fill_bytes)] if planes.window_start(0) < 0 else []
        return above, [Task(height * planes.pitch)] if self._needed[-1] > height else []

    def tasks(self) -> list[list[Task]]:
        """Those that follow each chunk."""
        tasks: list[list[Task]] = [[] for _ in range(0, self.planes.pixels, self.chunk)]
        above, below = self._fills
        tasks[self._due[0]] += above
        tasks[-1] += below
        for top, due in zip(self._tops.tolist(), self._due.tolist(), strict=True):
            tasks[due].append(Task(self.planes.window_start(top), top))
        return tasks

    @cached_property
    def _in_use(self) -> tuple[np.ndarray, np.ndarray]:
        """Where the positions that matter start and end, once each chunk is made."""
        planes, (above, below) = self.planes, self._fills
        firsts = np.arange(0, planes.pixels, self.chunk)
        starts = planes.block_start(firsts)[1]
        ends = planes.end_of_blocks(np.minimum(firsts + self.chunk, planes.pixels))
        ends[-1] = max([ends[-1], *(task.position + planes.fill_bytes for task in below)])
        windows = np.append(planes.window_start(self._tops), ends[-1])
        windows[0] = min([windows[0], *(task.position for task in above)])
        next_tiles = np.searchsorted(self._due, np.arange(len(firsts)))
        return np.minimum(starts, windows[next_tiles]), ends

    @cached_property
    def strip_pitch(self) -> int:
        starts, ends = self._in_use
        return align_up(int((ends - starts).max()), QUAD)

    @property
    def plane_pitch(self) -> int:
        return self.planes.strips * self.strip_pitch

    @property
    def origin(self) -> int:
        """The offset of the first plane's position 0."""
        return self.planes.fill_bytes

    @cached_property
    def planes_bytes(self) -> int:
        last = self.origin + int(self._in_use[1][-1]) - self.strip_pitch
        return align_up(self.channels * self.plane_pitch + last, VECTOR_BYTES)

    @property
    def sums_bytes(self) -> int:
        """Of one group. They follow the planes, so the last plane's views may reach into them."""
        return WORD * GROUP * self.tile.pixels

    @property
    def is_in_reach(self) -> bool:
        """Of the offsets in the script."""
        return max(self.planes_bytes, self.planes.rows.outputs * self.tile.width) <= _MOST_OFFSET

    @property
    def _counts(self) -> tuple[int, int]:
        """Of fills and tiles."""
        return sum(map(len, self._fills)), len(self._tops)

    def cycles(self, finish: PixelFinish) -> int:
        """Of its tasks."""
        planes, tile, channels = self.planes, self.tile, self.channels
        fills, tiles = self._counts
        per_fill = costs.BAND_TASK + channels * planes.strips * planes.fill_bytes // QUAD

        dots = max(tile.slots + costs.BAND_TURN, 2 * tile.channels * tile.pixels) / tile.channels
        per_pixel = finish.slots + costs.BAND_PAIR * bool(tile.partner)
        group = costs.BAND_GROUP + int(tile.pixels * per_pixel)
        per_tile = costs.BAND_TASK + int(channels * dots) + ceil_div(channels, GROUP) * group
        return fills * per_fill + tiles * per_tile

    @property
    def flash(self) -> int:
        """Of its code, tasks and weights."""
        code = costs.BAND_CODE + INSTRUCTION_BYTES * self.tile.slots
        return code + WORD * sum(self._counts) + self.channels * VECTOR_BYTES
