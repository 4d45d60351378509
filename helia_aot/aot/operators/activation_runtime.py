"""The routines behind the activations. They go to one file, however many nodes use them."""

from collections.abc import Iterable
from dataclasses import dataclass

from helia_aot.air.enums import DType
from helia_aot.aot.operators.base import AotOperator
from helia_aot.aot.operators.curves.sigmoid_s16 import CURVES
from helia_aot.aot.operators.descriptor import Descriptor
from helia_aot.aot.operators.kernel_runtime import KernelHelper, collect_kernel_helpers

UNIT = "activations"


@dataclass(frozen=True)
class ActivationLutHelper(KernelHelper):
    """output = table[input + offset]"""

    @property
    def ctype(self) -> str:
        return self.values["ctype"]

    @property
    def offset(self) -> int:
        return self.values["offset"]


def _arrays(kind: str, ctype: str, **others: str) -> Descriptor:
    arrays = {"input": f"const {ctype} *", "output": f"{ctype} *", "count": "uint32_t"}
    return Descriptor(kind, **arrays, **others)


_LUT_S8 = ActivationLutHelper(
    "activation_lut_s8",
    template="activation_lut",
    values={"ctype": DType.INT8.ctype, "offset": 128},
    unit=UNIT,
    descriptor=_arrays("activation_lut", "int8_t", table="const int8_t *: From the lowest input."),
)
INTERPOLATE_S16 = KernelHelper(
    "activation_interpolate_s16",
    template="interpolate_s16",
    headers=("interpolate_s16",),
    unit=UNIT,
    descriptor=_arrays("interpolate_s16", "int16_t", table="const int16_t *"),
)
_SIGMOID = _arrays(
    "activation_s16",
    "int16_t",
    table="const uint16_t *: logistic(i / 24) in Q0.16, for i from 0 to 255.",
    multiplier="int32_t: With the shift, it scales the input to 12,288 steps a unit.",
    shift="int32_t",
)
_FLOATS = _arrays("float_function", "float")


def activation_lut_helper(dtype: DType) -> ActivationLutHelper | None:
    """The table look-up behind LOGISTIC, TANH, HARD_SWISH and the like, if the type has one."""
    return _LUT_S8 if dtype == DType.INT8 else None


def activation_s16_helper(op_name: str) -> KernelHelper | None:
    """The routine for int16 LOGISTIC or TANH, and None for any other operator."""
    key, values = f"activation_{op_name.lower()}_s16", {"curve": CURVES.get(op_name.upper())}
    helper = KernelHelper(key, None, "activation_s16", None, values, unit=UNIT, descriptor=_SIGMOID)
    return helper if values["curve"] else None


def activation_f32_helper(function: str) -> KernelHelper:
    """The routine that applies `<prefix>_float_<function>`, of float_math.h, to an array."""
    return KernelHelper(
        f"activation_{function}_f32",
        template="float_function",
        values={"function": function},
        headers=("float_math",),
        unit=UNIT,
        descriptor=_FLOATS,
    )


def collect_activation_helpers(operators: Iterable[AotOperator]) -> list[KernelHelper]:
    """The distinct routines of `<prefix>_activations.c`, sorted by key."""
    helpers = collect_kernel_helpers(operator.shared_kernel_helpers() for operator in operators)
    return [helper for helper in helpers if helper.unit == UNIT]
