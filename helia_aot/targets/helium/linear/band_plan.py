"""When a fused depthwise layer makes each tile, and how little of its planes it need keep.

The convolution makes a *chunk* of pixels at a time, and each tile follows as soon as its rows are
there. So only a *band* of each strip is in use at once. Strips start no further apart than the
longest band: as the bands move down, each takes the place of the next strip's dead rows.
"""

from dataclasses import dataclass
from functools import cached_property

from helia_aot.arithmetic import align_up, ceil_div
from helia_aot.targets.helium import costs
from helia_aot.targets.helium.linear.band_planes import QUAD, Planes
from helia_aot.targets.helium.linear.band_tile import Tile
from helia_aot.targets.helium.linear.conv_windows import VECTOR, overlapping_starts
from helia_aot.targets.helium.linear.depthwise_finish import PixelFinish
from helia_aot.targets.helium.linear.requantize import GROUP

_MOST_OFFSET = 2**15 - 1  # In the script.
_BATCHES = (64, 32, 16, 8)  # Channels whose sums are all made before any is requantised.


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
    def chunks(self) -> list[range]:
        pixels = range(self.planes.rows.length * self.planes.columns.length)
        return [pixels[start : start + self.chunk] for start in pixels[:: self.chunk]]

    @cached_property
    def tasks(self) -> list[list[Task]]:
        """Those that follow each chunk."""
        planes, rows = self.planes, self.planes.rows
        tasks: list[list[Task]] = [[] for _ in self.chunks]
        for top in overlapping_starts(rows.outputs, self.tile.rows).tolist():
            needed = (top + self.tile.rows - 1) * rows.stride + rows.span - rows.pads[0]
            due = tasks[
                (max(min(needed, rows.length), 1) * planes.columns.length - 1) // self.chunk
            ]
            if top == 0 and planes.window_start(0) < 0:
                due.append(Task(-planes.fill_bytes))
            if needed > rows.length and (below := Task(rows.length * planes.pitch)) not in due:
                due.append(below)
            due.append(Task(planes.window_start(top), top))
        return tasks

    @cached_property
    def _in_use(self) -> list[range]:
        """The positions that matter once each chunk is made."""
        spans: list[range] = []
        for chunk, tasks in zip(self.chunks[::-1], self.tasks[::-1], strict=True):
            fills = [task.position + self.planes.fill_bytes for task in tasks if task.row is None]
            end = max([self.planes.end_of_blocks(chunk.stop), *fills])
            starts = [self.planes.block_start(chunk.start)[1], *(task.position for task in tasks)]
            spans.append(range(min(starts + [span.start for span in spans[-1:]]), end))
        return spans

    @cached_property
    def strip_pitch(self) -> int:
        return align_up(max(map(len, self._in_use)), QUAD)

    @property
    def plane_pitch(self) -> int:
        return self.planes.strips * self.strip_pitch

    @property
    def origin(self) -> int:
        """The offset of the first plane's position 0."""
        return self.planes.fill_bytes

    @cached_property
    def planes_bytes(self) -> int:
        last = self.origin + self._in_use[0].stop - self.strip_pitch
        return align_up(self.channels * self.plane_pitch + last, VECTOR)

    def sums_bytes(self, batch: int) -> int:
        """They follow the planes, so they must also cover the two that the loop reads ahead."""
        sums = 4 * self.tile.pixels * min(batch, align_up(self.channels, GROUP))
        return max(sums, 2 * (self.plane_pitch + VECTOR))

    @property
    def is_in_reach(self) -> bool:
        """Of the offsets in the script."""
        return max(self.planes_bytes, self.planes.rows.outputs * self.tile.width) <= _MOST_OFFSET

    @cached_property
    def _counts(self) -> tuple[int, int]:
        """Of fills and tiles."""
        rows = [task.row for tasks in self.tasks for task in tasks]
        return rows.count(None), len(rows) - rows.count(None)

    def cycles(self, batch: int, finish: PixelFinish) -> int:
        """Of its tasks."""
        planes, tile, channels = self.planes, self.tile, self.channels
        fills, tiles = self._counts
        per_fill = costs.BAND_TASK + channels * planes.strips * planes.fill_bytes // QUAD

        dots = max(tile.slots + costs.BAND_TURN, 2 * tile.channels * tile.pixels) / tile.channels
        group = costs.BAND_GROUP + tile.pixels * finish.slots
        per_tile = costs.BAND_TASK + costs.BAND_BATCH * ceil_div(channels, batch)
        per_tile += int(channels * dots) + ceil_div(channels, GROUP) * group
        return fills * per_fill + tiles * per_tile

    @property
    def flash(self) -> int:
        """Of its code, tasks and weights."""
        code = costs.BAND_CODE + 4 * self.tile.slots
        return code + 4 * sum(self._counts) + self.channels * (VECTOR + 2 // self.tile.channels)


def batches_for(channels: int) -> list[int]:
    """Largest first. Those larger still would change nothing."""
    return [batch for batch in _BATCHES if batch < 2 * channels]
