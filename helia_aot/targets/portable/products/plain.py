"""int8 products in plain C: two pixels by four channels, on weights of one byte each."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from helia_aot.aot.operators import KernelHelper
from helia_aot.targets.portable import costs
from helia_aot.targets.portable.products.descriptors import GATHER_PARAMETERS, JOB
from helia_aot.targets.portable.products.geometry import Unit
from helia_aot.targets.portable.products.product import Product, as_words


class Plain(Product):
    ROUTINE = KernelHelper(
        "plain_products", descriptor=JOB, headers=("fixed_point", "sum_scaling", "add_product")
    )
    GATHER = KernelHelper("gather_bytes", parameters=GATHER_PARAMETERS)
    STEP_VALUES = 1
    PIXELS = 2
    WIDTHS = (4,)
    MOST_WRITTEN_STEPS = 12
    CYCLES, CODE_BYTES = costs.PLAIN_CYCLES, costs.PLAIN_CODE
    GATHERING = costs.PLAIN_GATHERING

    @property
    def values(self) -> dict[str, Any]:
        return {"at_once": self.PIXELS}

    def units(self, offsets: np.ndarray, step: int, aligned: bool) -> Iterator[Unit]:
        yield Unit.covering(offsets, step, 1, by_words=False)

    def block(self, rows: np.ndarray, biases: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return biases, as_words(rows.T, "i1")
