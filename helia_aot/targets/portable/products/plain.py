"""int8 products in plain C: two pixels by four channels, on weights of one byte each."""

from functools import cached_property
from typing import Any

import numpy as np

from helia_aot.aot.operators import KernelHelper
from helia_aot.targets.portable.products.product import (
    GATHER_PARAMETERS,
    JOB,
    Effort,
    Product,
    as_words,
)
from helia_aot.targets.portable.scaling import Scaling, scaling


class Plain(Product):
    ROUTINE = KernelHelper("plain_products", descriptor=JOB, headers=("fixed_point", "sum_scaling"))
    GATHER = KernelHelper("gather_bytes", parameters=GATHER_PARAMETERS)
    STEP_VALUES = 1
    PIXELS = 2
    WIDTHS = (4,)
    MOST_WRITTEN_STEPS = 12
    CYCLES = Effort(0, 1, 1, 2, round=4, sum=1, result=12, site=6, call=40)
    CODE_BYTES = Effort(0, 4, 4, 6, round=10, sum=4, result=40, site=20, call=80)

    @cached_property
    def _scaling(self) -> Scaling | None:
        requantization = self.filters.requantization
        return scaling(requantization) if requantization else None

    @cached_property
    def values(self) -> dict[str, Any]:
        return {"form": self._scaling and self._scaling.form, "at_once": self.PIXELS}

    def block(self, rows: np.ndarray, channels: slice) -> list[np.ndarray]:
        bias, weights = self.filters.bias[channels], as_words(rows.T, "i1")
        if not (found := self._scaling):
            return [bias, weights]
        return [bias + found.offsets[channels], weights, found.constants[channels]]
