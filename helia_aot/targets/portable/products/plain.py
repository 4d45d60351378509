"""int8 products in plain C: two pixels by four channels, on weights of one byte each."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from helia_aot.aot.operators import KernelHelper
from helia_aot.aot.operators.linear.int8_layer import Requantization
from helia_aot.targets.portable.products.descriptors import GATHER_PARAMETERS, JOB
from helia_aot.targets.portable.products.geometry import Unit
from helia_aot.targets.portable.products.product import Finish, Product, as_words
from helia_aot.targets.portable.products.tile import Effort
from helia_aot.targets.portable.scaling import scaling


class Plain(Product):
    ROUTINE = KernelHelper(
        "plain_products", descriptor=JOB, headers=("fixed_point", "sum_scaling", "add_product")
    )
    GATHER = KernelHelper("gather_bytes", parameters=GATHER_PARAMETERS)
    STEP_VALUES = 1
    PIXELS = 2
    WIDTHS = (4,)
    MOST_WRITTEN_STEPS = 12
    CYCLES = Effort(
        step_pixel=1, step_channel=1, step_sum=2, round=4, sum=1, result=12, site=6, call=40
    )
    CODE_BYTES = Effort(
        step_pixel=4, step_channel=4, step_sum=6, round=10, sum=4, result=40, site=20, call=80
    )

    @property
    def values(self) -> dict[str, Any]:
        return {"at_once": self.PIXELS}

    def units(self, offsets: np.ndarray, step: int, aligned: bool) -> Iterator[Unit]:
        yield Unit.covering(offsets, step, 1, by_words=False)

    def unit_cycles(self, unit: Unit) -> float:
        return 3 + 3 * unit.values + 4 * len(unit.starts)

    def finish(self, requantization: Requantization) -> Finish:
        found = scaling(requantization)
        return Finish(found.form, found.offsets, (found.constants,))

    def block(self, rows: np.ndarray, biases: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return biases, as_words(rows.T, "i1")
