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
from helia_aot.targets.helium.linear.depthwise.depthwise_finish import PixelFinish
from helia_aot.targets.helium.linear.requantize import GROUP, LOOK_UP, Scaling
from helia_aot.targets.helium.reach import BYTE_REACH, VECTOR_BYTES

BAND = Descriptor(
    "band",
    "A depthwise layer whose input is in planes.",
    output="int8_t *",
    channels="uint32_t",
    padding="uint32_t: The input's zero point, in each byte.",
    sums="int32_t *: Of one group of 8 channels.",
    constants="const int32_t *",
    planes="int8_t *",
    weights="const int8_t *: 16 for each plane, after 16 zeros.",
    constants_end="const int32_t *",
    output_step="uint32_t: By which each pointer to the output moves on.",
    zero_point="int32_t",
    look_up=LOOK_UP,
)
_PAIR_BYTES = 8  # Of sums.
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
    layer: Int8Layer
    scaling: Scaling

    def caller_values(self) -> dict[str, Any]:
        """For the template of a routine that follows the script."""
        return {"ends_chunk": _ENDS_CHUNK, "has_tasks": _HAS_TASKS, "run_tasks": self._helper()}

    @property
    def _output_step(self) -> int:
        return self.layer.channels * (2 if self.band.tile.partner == 1 else 1)

    @property
    def _has_own_code(self) -> bool:
        """Built-in steps save a cycle for each 8 outputs, but suit only one number of channels."""
        budget, size = self.layer.node.budget, self.layer.node.output.size
        repays = size // GROUP > budget.price(0, costs.BAND_SHARED_CODE, 0)
        return not budget.compact and (repays or size >= costs.WORTH_OWN_KERNEL)

    def _helper(self) -> KernelHelper:
        band, tile, node = self.band, self.band.tile, self.layer.node
        places = [fetch.source for view in tile.views for fetch in view.fetches if fetch.source]
        reads = [place.strip * band.strip_pitch + place.position for place in places]
        read_steps = _steps(reads, reads[0] + tile.channels * band.plane_pitch)
        stores = [pair.offset for view in tile.views for pair in view.pairs]
        step, is_partial = self._output_step, self.layer.channels % GROUP != 0
        finish = PixelFinish.of(self.scaling)
        reach = BYTE_REACH if tile.partner else finish.reach
        return _ROUTINE.specialised(
            f"k{self.layer.rows.shape[1]}",
            form=self.scaling.form,
            finish=finish,
            turn_channels=tile.channels,
            pixels=tile.pixels,
            partner=tile.partner,
            weight_loads=tile.weight_loads,
            first_lane=tile.forms[0].shift,
            views=tile.views,
            window=tile.window,
            strips=band.planes.strips,
            fill_bytes=band.planes.fill_bytes,
            strip_pitch=band.strip_pitch,
            plane_pitch=band.plane_pitch,
            first_offset=reads[0],
            first_store=stores[0],
            fetch_steps=dict(zip(places, read_steps, strict=True)),
            store_steps=dict(zip(stores, _steps(stores, stores[0] + _PAIR_BYTES), strict=True)),
            output_step=step if step <= reach and self._has_own_code else 0,
            is_partial=is_partial,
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
            "sums": Address(scratch, self.band.planes_bytes),
            "weights": Address(self._weights(), VECTOR_BYTES),
            "constants": constants,
            "constants_end": Address(constants, constants.nbytes),
            "output_step": self._output_step,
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


def _steps(offsets: list[int], last: int) -> list[int]:
    return [later - earlier for earlier, later in pairwise([*offsets, last])]
