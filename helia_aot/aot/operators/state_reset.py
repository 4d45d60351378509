"""The call that gives a state tensor its first value."""

import numpy as np

from helia_aot.air.graph import Tensor
from helia_aot.aot.operators.kernel_runtime import KernelCall, KernelHelper

RESET = KernelHelper("reset_state").taking(
    state="uint8_t *", bytes="uint32_t", pattern="const uint8_t *", pattern_bytes="uint32_t"
)


def reset_call(state: Tensor) -> KernelCall:
    elements = np.ascontiguousarray(state.initial_value()).view(np.uint8)
    elements = elements.reshape(-1, state.dtype.size)
    pattern = elements[:1] if (elements == elements[:1]).all() else elements
    return KernelCall(
        RESET,
        {"state": state, "bytes": state.nbytes, "pattern": pattern, "pattern_bytes": pattern.size},
    )
