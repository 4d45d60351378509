"""The float FFT in 32-bit integers, which is several times faster on a core with no FPU.

No value in an FFT exceeds the sum of the frame's magnitudes, so each frame is scaled down until
that sum is under 2^29. It is scaled a little before each pass, by as much as that pass can grow it,
which keeps early rounding errors small.
"""

import math
from dataclasses import replace

import numpy as np

from helia_aot.aot.operators import KernelCall, KernelHelper
from helia_aot.aot.operators.descriptor import CTX
from helia_aot.aot.operators.signal.fft_plan import later_passes
from helia_aot.aot.operators.signal.spectrum import Spectrum
from helia_aot.fixed_point import INT32_MAX

_HEADERS = "float_bits", "integer_complex"
TRANSFORM = KernelHelper("integer_spectrum", headers=_HEADERS).taking(
    ctx=CTX,
    input="const float *",
    output="float *",
    taper="const int32_t *: In Q31, over the power of 2 that the routine knows.",
    twiddles="const int32_t *: In Q31. Of the first pass, each later one and the split, in turn.",
    rows="int32_t",
    input_step="int32_t: Floats from one row to the next, like the next.",
    output_step="int32_t",
)


class IntegerSpectrum(Spectrum):
    def kernel_calls(self) -> list[KernelCall]:
        (floats,) = super().kernel_calls()
        form, fields = floats.helper.values, floats.fields
        taper = fields["taper"][: form["frame_length"]].astype(np.float64)
        _, taper_power = math.frexp(np.abs(taper).max())
        kernel = TRANSFORM.specialised(
            f"{self.options.fft_length}_{self.options.part}",
            **{key: form[key] for key in ("size", "buffer", "frame_length", "split_twiddles")},
            passes=[one | {"routine": _of_integers(one["routine"])} for one in form["passes"]],
            growths=[(one.radix - 1).bit_length() for one in later_passes(self.size)],
            part=str(self.options.part),
            bins=self.options.bins,
            taper_power=taper_power,
        )
        tables = {"taper": np.ldexp(taper, -taper_power), "twiddles": fields["twiddles"]}
        return [KernelCall(kernel, {**fields} | {k: _q31(table) for k, table in tables.items()})]


def _of_integers(routine: KernelHelper) -> KernelHelper:
    """A pass has one template for both kinds of number."""
    return replace(
        routine,
        key=f"integer_{routine.key}",
        template=routine.key,
        headers=_HEADERS,
        parameters=routine.parameters.replace("float", "int32_t"),
    )


def _q31(values: np.ndarray) -> np.ndarray:
    return np.rint(values.astype(np.float64) * 2**31).clip(-INT32_MAX, INT32_MAX).astype(np.int32)
