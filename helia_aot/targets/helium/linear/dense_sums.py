"""An int8 matrix times one row of input, to int32 sums.

Loading the weights keeps the memory pipe full, so every other load or store adds to the time. With
many channels, a *pass* holds some vectors of the input in registers while the weights stream past.
With few channels, it is their sums that stay in registers.
"""

from dataclasses import dataclass
from itertools import groupby

import numpy as np

from helia_aot.air.graph import Tensor
from helia_aot.aot.operators.descriptor import CTX
from helia_aot.aot.operators.kernel_runtime import Address, KernelCall, KernelHelper
from helia_aot.arithmetic import align_up, ceil_div
from helia_aot.targets.helium.reach import VECTOR_BYTES

SUMS_OFFSET = 8
_HELD_VECTORS = 7  # The eighth register takes the weights.
_HELD_SUMS = 7  # A dot product goes to an even register, and lr counts the loop.
_WORD = 4
_QUAD = 4  # Channels whose sums are in registers together, as two pairs.
_LEAST_TRIMMED = 512  # Bytes of zeros that are worth a kernel of their own.

DENSE_SUMS = KernelHelper("dense_sums_s8", "dense_sums", headers=("dot_s8",)).taking(
    start="const int32_t *: The biases, or the sums so far. NULL stands for zeros.",
    weights="const int8_t *: [pass][pair of channels][vector][2][16, or fewer in the last]",
    ctx=CTX.field("Two spare words, and then the sums."),
    turns="uint32_t: Of the loop over the channels.",
    input="const int8_t *",
    passes="uint32_t",
)
FEW_SUMS = KernelHelper("few_sums_s8", "few_sums", headers=("dot_s8",)).taking(
    biases="const int32_t *",
    weights="const int8_t *: [vector][channel][16]",
    sums="int32_t *",
    vectors="uint32_t",
    input="const int8_t *",
)


@dataclass(frozen=True)
class Run:
    """The products of one pair of channels with some vectors of the input."""

    pair: int  # Of those in one turn of the loop.
    vectors: tuple[int, ...]
    turns_over: bool  # The other pair of sums is complete, so it is stored and refilled.
    swaps: bool = False  # Its vector must first be loaded.


@dataclass(frozen=True)
class Pass:
    vectors: int
    last_bytes: int = VECTOR_BYTES  # Of weights, for the last vector.

    @property
    def shares_last(self) -> bool:
        """Whether one load has a pair's last weights. That needs the input's last vector twice."""
        return 2 * self.last_bytes <= VECTOR_BYTES and self.vectors < _HELD_VECTORS

    @property
    def runs(self) -> list[Run]:
        """One vector more than can be held takes turns with the seventh, once for each quad."""
        if self.vectors <= _HELD_VECTORS:
            return [Run(pair, tuple(range(self.vectors)), True) for pair in (0, 1)]
        *always, seventh, eighth = range(self.vectors)
        runs = []
        for pair, held, other in (0, seventh, eighth), (2, eighth, seventh):
            runs += [Run(pair, (*always, held), True), Run(pair + 1, (*always, held), False)]
            runs += [Run(pair, (other,), False, swaps=True), Run(pair + 1, (other,), True)]
        return runs

    @property
    def channels(self) -> int:
        """In one turn of the loop."""
        return 2 * (self.runs[-1].pair + 1)

    def weight_steps(self) -> list[int]:
        """From each load of weights to the next."""
        sizes = [VECTOR_BYTES] * (self.vectors - 1) + [self.last_bytes]
        places = [
            2 * (run.pair * sum(sizes) + vector * VECTOR_BYTES) + side * sizes[vector]
            for run in self.runs
            for vector in run.vectors
            for side in range(1 if self.shares_last and vector == self.vectors - 1 else 2)
        ]
        return np.diff(places, append=self.channels * sum(sizes)).tolist()


def dense_sums_calls(
    source: Tensor, rows: np.ndarray, bias: np.ndarray, scratch: Tensor
) -> list[KernelCall]:
    """Leaves bias + rows · source at SUMS_OFFSET in `scratch`, as int32. It needs whole fours."""
    vectors = np.pad(rows, ((0, 0), (0, -rows.shape[1] % VECTOR_BYTES))).reshape(
        len(rows), -1, VECTOR_BYTES
    )
    bias, sums = bias.astype(np.int32), Address(scratch, SUMS_OFFSET)
    if len(rows) <= _HELD_SUMS * (2 if vectors.shape[1] > _HELD_VECTORS else 1):
        parts = np.array_split(range(len(rows)), ceil_div(len(rows), _HELD_SUMS))
        return [_few_sums(source, vectors, bias, part, scratch) for part in parts]
    spare = -len(rows) % _QUAD
    vectors, passes = np.pad(vectors, ((0, spare), (0, 0), (0, 0))), _passes(*rows.shape)
    start = np.pad(bias, (0, spare)) if bias.any() or len(passes) > 1 else None
    calls: list[KernelCall] = []
    done = 0
    for one, alike in groupby(passes):
        count = len([*alike])
        taken = vectors[:, done : done + one.vectors * count]
        taken = taken.reshape(-1, 2, count, one.vectors, VECTOR_BYTES).transpose(2, 0, 3, 1, 4)
        kept = np.ones((one.vectors, 2, VECTOR_BYTES), bool)
        kept[-1, :, one.last_bytes :] = False
        arguments = {
            "start": sums if calls else start,
            "weights": np.ascontiguousarray(taken[:, :, kept]),
            "ctx": {"buf": scratch},
            "turns": len(vectors) // one.channels,
            "input": Address(source, done * VECTOR_BYTES),
            "passes": count,
        }
        variant = {"one_pass": one, "repeats": count > 1, "from_zero": start is None}
        calls.append(KernelCall(DENSE_SUMS.specialised(f"x{one.vectors}", **variant), arguments))
        done += one.vectors * count
    return calls


def _few_sums(
    source: Tensor, vectors: np.ndarray, bias: np.ndarray, channels: np.ndarray, scratch: Tensor
) -> KernelCall:
    fields = {
        "biases": bias[channels],
        "weights": vectors[channels].swapaxes(0, 1).copy(),
        "sums": Address(scratch, SUMS_OFFSET + _WORD * int(channels[0])),
        "vectors": vectors.shape[1],
        "input": source,
    }
    return KernelCall(FEW_SUMS.specialised(f"c{len(channels)}", channels=len(channels)), fields)


def _passes(channels: int, depth: int) -> list[Pass]:
    """As few as can be, and of nearly one length."""
    total, longest = ceil_div(depth, VECTOR_BYTES), Pass(_HELD_VECTORS + 1)
    is_one_long = total == longest.vectors and align_up(channels, _QUAD) % longest.channels == 0
    count = 1 if is_one_long else ceil_div(total, _HELD_VECTORS)
    passes = [Pass(len(part)) for part in np.array_split(range(total), count)]
    unused = -depth % VECTOR_BYTES // _WORD * _WORD
    trimmed = Pass(passes[-1].vectors, VECTOR_BYTES - unused)
    is_smaller = unused * channels > max(_LEAST_TRIMMED, channels * depth // 32)
    if is_smaller or (trimmed.shares_last and unused * channels > _LEAST_TRIMMED // 2):
        passes[-1] = trimmed
    return passes
