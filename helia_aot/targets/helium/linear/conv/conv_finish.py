"""How a convolution's sums are laid out, and requantised a group of channels at a time.

A group is two vectors of sums, or four. Narrowing interleaves their lanes, so each vector holds
every second channel, or every fourth. A pixel's sums lie in as many planes, in the order of use.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from helia_aot.air.options import Pair
from helia_aot.arithmetic import ceil_div
from helia_aot.targets.helium import costs
from helia_aot.targets.helium.linear.requantize import RequantizeForm, Scaling

_LANES = 4
_PLANES = {2: (1, 0), 4: (2, 0, 3, 1)}  # The first channel of each.


@dataclass(frozen=True)
class Finish:
    form: RequantizeForm
    channels: int
    pool: Pair  # Each result comes from the largest of this many sums.
    vectors: int  # In a group.

    @property
    def width(self) -> int:
        return _LANES * self.vectors

    @property
    def stores_words(self) -> bool:
        return self.vectors == 4

    @property
    def plane_bytes(self) -> int:
        return 4 * ceil_div(self.channels, self.vectors)

    @property
    def is_partial(self) -> bool:
        """Whether the last group is stored under a predicate. If not, the first two may overlap."""
        return self.channels < self.width or self.channels % self.vectors != 0

    @property
    def first_step(self) -> int:
        """From the first group's first channel to the second's."""
        return self.width if self.is_partial else self.channels % self.width or self.width

    @property
    def groups(self) -> int:
        return ceil_div(self.channels, self.width)

    @property
    def planes(self) -> list[int]:
        """Where each plane lies, by its first channel."""
        return np.argsort(_PLANES[self.vectors]).tolist()

    @property
    def order(self) -> np.ndarray:
        """The channel behind each of a pixel's sums. A repeat fills a short plane."""
        places = np.add.outer(_PLANES[self.vectors], range(0, self.channels, self.vectors))
        return np.minimum(places, self.channels - 1).reshape(-1)

    def constants(self, scaling: Scaling, block: range) -> np.ndarray:
        """int32 [group, constant, vector, lane] for the channels in `block`."""
        starts = np.maximum(np.arange(self.groups) * self.width + self.first_step - self.width, 0)
        lanes = np.add.outer(_PLANES[self.vectors], range(0, self.width, self.vectors))
        channels = np.take(block, np.add.outer(starts, lanes), mode="clip")
        return np.stack([scaling.constants[name][channels] for name in self.form.constants], axis=1)

    @cached_property
    def slots(self) -> int:
        """To requantise one group of one output."""
        form, taps = self.form, self.pool[0] * self.pool[1]
        held = sum(o.is_held for v in form.operands("1234", self.vectors) for o in v.values())
        steps = 2 * taps - 1 + 2 * len(form.constants) + form.fixes_ties + 1
        return self.vectors * steps - held + 1 + self.is_partial + costs.TABLE * form.looks_up

    def cycles(self, outputs: int) -> int:
        """For one chunk."""
        start = costs.GROUP_START + self.vectors * len(self.form.constants)
        return self.groups * (start + outputs * self.slots)


def finishes(form: RequantizeForm, channels: int, pool: Pair) -> list[Finish]:
    """Four vectors need every register, and a whole word of channels."""
    is_lean = len(form.constants) == 1 and not form.looks_up and pool == (1, 1)
    sizes = (2, 4) if is_lean and channels % 4 == 0 and channels >= 4 * _LANES else (2,)
    return [Finish(form, channels, pool, vectors) for vectors in sizes]
