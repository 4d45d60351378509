"""The routine that makes a fused depthwise layer's tiles, with its script and its data."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from helia_aot.air.graph import Tensor
from helia_aot.aot.operators.descriptor import Descriptor
from helia_aot.aot.operators.kernel_runtime import Address, KernelHelper
from helia_aot.aot.operators.linear.int8_layer import Int8Layer
from helia_aot.targets.helium import costs
from helia_aot.targets.helium.linear.depthwise.band_feed import plane_order
from helia_aot.targets.helium.linear.depthwise.band_plan import Band
from helia_aot.targets.helium.linear.depthwise.band_planes import QUAD
from helia_aot.targets.helium.linear.depthwise.depthwise_finish import PixelFinish
from helia_aot.targets.helium.linear.requantize import GROUP, LOOK_UP, Scaling
from helia_aot.targets.helium.reach import BYTE_REACH, VECTOR_BYTES

BAND = Descriptor(
    "band",
    "A depthwise layer whose input is in planes.",
    planes="int8_t *",
    output="int8_t *",
    channels="uint32_t",
    padding="uint32_t: The input's zero point, in each byte.",
    batch="uint32_t: Channels whose sums are made before any is requantised.",
    sums="int32_t *",
    weights="const int8_t *: 16 for each plane, after 16 zeros.",
    places="const uint16_t *: Among the sums, for each turn of the loop over the planes.",
    constants_end="const int32_t *",
    zero_point="int32_t",
    look_up=LOOK_UP,
)
_ENDS_CHUNK, _HAS_TASKS, _LAST_TASK = 1, 2, 1 << 15
SCRIPT = (
    f"Each block's offset in a plane, plus {_ENDS_CHUNK} if it ends a chunk and {_HAS_TASKS} if "
    f"tasks follow. A task is an offset, plus {_LAST_TASK} if it is the last, and then its tile's "
    "first pixel, or -1 to fill in padding."
)
_ROUTINE = KernelHelper(
    "depthwise_band",
    headers=("fixed_point", "requantize"),
    parameters="const {prefix}_band_t *op, const uint16_t *script",
    returns="const uint16_t *",
    descriptor=BAND,
)


@dataclass(frozen=True)
class BandTasks:
    band: Band
    batch: int
    layer: Int8Layer
    scaling: Scaling

    def caller_values(self) -> dict[str, Any]:
        """For the template of a routine that follows the script."""
        return {"ends_chunk": _ENDS_CHUNK, "has_tasks": _HAS_TASKS, "run_tasks": self._helper()}

    def _helper(self) -> KernelHelper:
        band, tile, node = self.band, self.band.tile, self.layer.node
        places = [fetch.source for view in tile.views for fetch in view.fetches if fetch.source]
        reads = [place.strip * band.strip_pitch + place.position for place in places]
        read_steps = _steps(reads, reads[0] + tile.channels * band.plane_pitch)
        stores = [pair.offset for view in tile.views for pair in view.pairs]
        step = self.layer.channels * (2 if tile.partner == 1 else 1)
        is_large = node.output.size >= costs.WORTH_OWN_KERNEL and not node.budget.compact
        return _ROUTINE.specialised(
            f"k{self.layer.rows.shape[1]}",
            form=self.scaling.form,
            finish=PixelFinish.of(self.scaling),
            turn_channels=tile.channels,
            pixels=tile.pixels,
            partner=tile.partner,
            forms={form: tile.weight_registers(form) for form in tile.forms},
            views=tile.views,
            window=tile.window,
            strips=band.planes.strips,
            fill_bytes=band.planes.fill_bytes,
            strip_pitch=band.strip_pitch,
            plane_pitch=band.plane_pitch,
            first_offset=reads[0],
            fetch_steps=dict(zip(places, read_steps, strict=True)),
            store_steps=dict(zip(stores, _steps(stores, stores[-1]), strict=True)),
            output_step=step if is_large and step <= BYTE_REACH else 0,
            compact=node.budget.compact,
            last_task=_LAST_TASK,
        )

    def scripts(self) -> list[list[int]]:
        """One for each chunk."""
        band, planes, scripts = self.band, self.band.planes, []
        for index, tasks in enumerate(band.tasks()):
            chunk = range(planes.pixels)[index * band.chunk :][: band.chunk]
            blocks = map(planes.block_start, chunk[:: planes.block_pixels])
            script = [band.origin + strip * band.strip_pitch + at for strip, at in blocks]
            script[-1] += _ENDS_CHUNK + _HAS_TASKS * bool(tasks)
            for task in tasks:
                place = band.origin + task.position + _LAST_TASK * (task is tasks[-1])
                script += [place, -1 if task.row is None else task.row * band.tile.width]
            scripts.append(script)
        return scripts

    def fields(self, scratch: Tensor) -> dict[str, Any]:
        node, constants = self.layer.node, self._constants()
        return {
            "planes": scratch,
            "output": node.output,
            "channels": self.layer.channels,
            "padding": node.input().zero_point % 256 * 0x01010101,
            "batch": self.batch,
            "sums": Address(scratch, self.band.planes_bytes),
            "weights": Address(self._weights(), VECTOR_BYTES),
            "places": self._places(),
            "constants_end": Address(constants, constants.nbytes),
            **self.scaling.fields,
        }

    def _weights(self) -> Tensor:
        """In the first form. Others are loaded from further back, where there are zeros."""
        layer, tile = self.layer, self.band.tile
        weights = np.zeros((1 + layer.channels, VECTOR_BYTES), np.int8)
        lanes = np.sum(tile.planes.taps, axis=1) + tile.forms[0].shift
        weights[1:, lanes] = layer.rows[plane_order(layer.channels)]
        return Tensor.constant(layer.weights.name, weights)

    def _constants(self) -> Tensor:
        channels = np.arange(self.layer.channels)
        lanes = np.append(channels[: len(channels) % GROUP], channels)
        constants = {name: values[lanes] for name, values in self.scaling.constants.items()}
        return Tensor.constant("constants", Scaling(self.scaling.form, constants, {}).grouped())

    def _places(self) -> np.ndarray:
        tile, channels = self.band.tile, self.layer.channels
        spare = -channels % GROUP
        groups, slots = np.divmod(spare + np.arange(channels), GROUP)
        if spare:  # The first group has two even channels and two odd.
            slots[:QUAD] = 0, 1, QUAD, QUAD + 1
        if tile.channels == 1:  # The odd channels are loaded first.
            slots ^= QUAD
        places = (
            groups % (self.batch // GROUP) * 4 * GROUP * tile.pixels + slots * 8 // tile.channels
        )
        return places[:: tile.channels].astype(np.uint16)


def _steps(offsets: list[int], last: int) -> list[int]:
    return [later - earlier for earlier, later in pairwise([*offsets, last])]
