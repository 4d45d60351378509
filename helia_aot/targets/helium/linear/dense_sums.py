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
from helia_aot.arithmetic import ceil_div
from helia_aot.targets.helium.reach import VECTOR_BYTES, WORD

SUMS_OFFSET = 8
_HELD_VECTORS = 7  # The eighth register takes the weights.
_HELD_SUMS = 7  # A dot product goes to an even register, and lr counts the loop.
_QUAD = 4  # Channels whose sums are in registers together, as two pairs.
_LEAST_TRIMMED = 512  # Bytes of zeros that are worth a kernel of their own.

DENSE_SUMS = KernelHelper("dense_sums_s8", "dense_sums", headers=("dot_s8",)).taking(
    start="const int32_t *: The biases, or the sums so far. NULL stands for zeros.",
    weights="const int8_t *: [pass][pair of channels][vector][2][16, or fewer in the last]",
    ctx=CTX.field("Two spare words, and then the sums."),
    turns="uint32_t: Of the loop over the channels. A shorter turn may follow.",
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
    completed: int | None = None  # A pair whose sums are meanwhile stored and refilled.
    swaps: bool = False  # Its first vector must be loaded.


@dataclass(frozen=True)
class Pass:
    """With one vector more than can be held, the first two take turns in one register.

    They swap once in each turn of the loop, so they also trade places in every second turn.
    """

    vectors: int
    last_bytes: int = VECTOR_BYTES  # Of weights, for the last vector.

    @property
    def swaps(self) -> bool:
        return self.vectors > _HELD_VECTORS

    @property
    def shares_last(self) -> bool:
        """Whether one load has a pair's last weights. That needs the input's last vector twice."""
        return 2 * self.last_bytes <= VECTOR_BYTES and self.vectors < _HELD_VECTORS

    @property
    def pairs(self) -> int:
        """Of channels, in one turn. A swap serves all whose sums fit the registers."""
        return _HELD_SUMS // 2 if self.swaps else 2

    def runs(self, pairs: int) -> list[Run]:
        """For a turn with so many pairs. It follows a whole turn."""
        vectors, last = tuple(range(self.vectors)), self.pairs - 1
        if not self.swaps:
            return [Run(0, vectors, completed=last), Run(1, vectors, completed=0)]
        return [
            Run(0, vectors[:1], completed=last),
            *(Run(pair, vectors[:1]) for pair in range(1, pairs)),
            Run(0, vectors[1:], swaps=True),
            *(Run(pair, vectors[1:], completed=pair - 1) for pair in range(1, pairs)),
        ]

    def weight_steps(self, pairs: int) -> list[int]:
        """From each load of weights to the next, in a turn with so many pairs."""
        sizes = [VECTOR_BYTES] * (self.vectors - 1) + [self.last_bytes]
        places = [
            2 * (run.pair * sum(sizes) + vector * VECTOR_BYTES) + side * sizes[vector]
            for run in self.runs(pairs)
            for vector in run.vectors
            for side in range(1 if self.shares_last and vector == self.vectors - 1 else 2)
        ]
        return np.diff(places, append=2 * pairs * sum(sizes)).tolist()

    def packed(self, vectors: np.ndarray) -> np.ndarray:
        """The weights of some such passes, from [channel, vector, byte]."""
        by_pair = vectors.reshape(len(vectors) // 2, 2, -1, self.vectors, VECTOR_BYTES)
        weights = by_pair.transpose(2, 0, 3, 1, 4).copy()
        if self.swaps:
            in_odd_turn = np.arange(len(by_pair)) // self.pairs % 2 == 1
            weights[:, in_odd_turn, :2] = weights[:, in_odd_turn, 1::-1]
        kept = np.ones((self.vectors, 2, VECTOR_BYTES), bool)
        kept[-1, :, self.last_bytes :] = False
        return np.ascontiguousarray(weights[:, :, kept])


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
    passes = _passes(*rows.shape)
    spare = -len(rows) % (2 if passes[0].swaps else _QUAD)
    vectors = np.pad(vectors, ((0, spare), (0, 0), (0, 0)))
    start = np.pad(bias, (0, spare)) if bias.any() or len(passes) > 1 else None
    calls: list[KernelCall] = []
    done = 0
    for one, alike in groupby(passes):
        count = len([*alike])
        turns, last_pairs = divmod(len(vectors) // 2, one.pairs)
        arguments = {
            "start": sums if calls else start,
            "weights": one.packed(vectors[:, done : done + one.vectors * count]),
            "ctx": {"buf": scratch},
            "turns": turns,
            "input": Address(source, done * VECTOR_BYTES),
            "passes": count,
        }
        helper = DENSE_SUMS.specialised(
            f"x{one.vectors}",
            one_pass=one,
            last_pairs=last_pairs,
            repeats=count > 1,
            from_zero=start is None,
        )
        calls.append(KernelCall(helper, arguments))
        done += one.vectors * count
    return calls


def _few_sums(
    source: Tensor, vectors: np.ndarray, bias: np.ndarray, channels: np.ndarray, scratch: Tensor
) -> KernelCall:
    fields = {
        "biases": bias[channels],
        "weights": vectors[channels].swapaxes(0, 1).copy(),
        "sums": Address(scratch, SUMS_OFFSET + WORD * int(channels[0])),
        "vectors": vectors.shape[1],
        "input": source,
    }
    return KernelCall(FEW_SUMS.specialised(f"c{len(channels)}", channels=len(channels)), fields)


def _passes(channels: int, depth: int) -> list[Pass]:
    """As few as can be, and of nearly one length."""
    total = ceil_div(depth, VECTOR_BYTES)
    count = 1 if total == _HELD_VECTORS + 1 else ceil_div(total, _HELD_VECTORS)
    passes = [Pass(len(part)) for part in np.array_split(range(total), count)]
    unused = -depth % VECTOR_BYTES // WORD * WORD
    trimmed = Pass(passes[-1].vectors, VECTOR_BYTES - unused)
    is_smaller = unused * channels > max(_LEAST_TRIMMED, channels * depth // 32)
    if is_smaller or (trimmed.shares_last and unused * channels > _LEAST_TRIMMED // 2):
        passes[-1] = trimmed
    return passes
