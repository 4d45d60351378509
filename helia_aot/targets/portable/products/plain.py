"""int8 products in plain C: two pixels by four channels, on weights of one byte each."""

from typing import Any

import numpy as np

from helia_aot.aot.operators import KernelHelper
from helia_aot.targets.portable import costs
from helia_aot.targets.portable.products.descriptors import JOB
from helia_aot.targets.portable.products.product import Product, as_words


class Plain(Product):
    ROUTINE = KernelHelper(
        "plain_products", descriptor=JOB, headers=("fixed_point", "sum_scaling", "add_product")
    )
    STEP_VALUES = 1
    PIXELS = 2
    WIDTHS = (4,)
    MOST_WRITTEN_STEPS = 12
    CYCLES, CODE_BYTES = costs.PLAIN_CYCLES, costs.PLAIN_CODE

    @property
    def values(self) -> dict[str, Any]:
        return {"at_once": self.PIXELS}

    def block(self, rows: np.ndarray, biases: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return biases, as_words(rows.T, "i1")
