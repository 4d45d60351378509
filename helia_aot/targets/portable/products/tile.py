"""The shape of a routine's loops, and what they cost.

A routine works through a row of *sites*, for one *block* of output channels after another. A site
is a few pixels that share each load of the weights, or all the pixels under a max pool. Each
pixel's window is one run of values in a gathered strip, or evenly spaced runs in the input itself.
"""

from dataclasses import dataclass

from helia_aot.targets.portable.costs import Effort
from helia_aot.targets.portable.products.geometry import ONE, Span


@dataclass(frozen=True)
class Tile:
    """The shapes that a routine's code depends on. Offsets are in bytes."""

    channels: int
    width: int  # Channels in a block. The last block may have fewer.
    steps: int  # For each run. A step takes the kernel's STEP_VALUES values.
    unrolled: int  # Steps in each round of the innermost loop.
    pixels: tuple[int, ...] = (0,)  # The windows of a site.
    pooled: bool = False  # A site has one result for each channel, from its largest sum.
    site_step: int = 0  # Or 0 if there is only ever one site.
    runs: Span = ONE

    @property
    def blocks(self) -> list[tuple[int, int]]:
        """Each width of block, with how many there are of it."""
        whole, rest = divmod(self.channels, self.width)
        return [
            (width, count) for width, count in ((self.width, whole), (rest, 1)) if width * count
        ]

    @property
    def results(self) -> int:
        """How many results a site gives for each channel."""
        return 1 if self.pooled else len(self.pixels)

    @property
    def all_steps(self) -> int:
        return self.runs.size * self.steps

    @property
    def rounds(self) -> int:
        """How often the innermost loop runs, or 0 if there is none. A step comes before it."""
        rounds = (self.steps - 1) // self.unrolled
        return rounds if rounds > 1 else 0

    @property
    def first_steps(self) -> int:
        return self.steps - self.rounds * self.unrolled

    @property
    def written_steps(self) -> int:
        """How many the code spells out."""
        return self.first_steps + (self.unrolled if self.rounds else 0)

    def visits(self, pixels_at_once: int) -> list[tuple[int, ...]]:
        starts = range(0, len(self.pixels), pixels_at_once)
        return [self.pixels[start : start + pixels_at_once] for start in starts]

    def effort(self, each: Effort, width: int, at_once: int, steps: int, rounds: int) -> float:
        """The cost of one site and block, with so many steps and ends of loops in each visit."""
        visits = (steps * each.of_step(width, len(visit)) for visit in self.visits(at_once))
        sums = len(self.pixels) * each.sum + self.results * each.result
        return sum(visit + rounds * each.round for visit in visits) + width * sums + each.site
