"""One-operator models of TFLite-Micro's Signal library, with inputs that reach their corners."""

import numpy as np
from flatbuffers import flexbuffers

from tests.support.batch import Case
from tests.support.model_builder import GraphBuilder

TYPE_CODES = {"float32": 0, "int32": 2, "int16": 7}


def spread(rng, shape, dtype):
    """Of every magnitude that the type holds."""
    if dtype == "float32":
        return rng.normal(0, 1, shape).astype(dtype)
    info = np.iinfo(dtype)
    values = rng.integers(info.min, info.max, shape, dtype, endpoint=True)
    return values >> rng.integers(0, info.bits, shape, dtype)


def signal_case(name, runs, outputs, constants=(), **attributes):
    g = GraphBuilder()
    inputs = [g.input(values.shape, values.dtype) for values in runs[0]]
    inputs += [g.constant(values, "int16") for values in constants]
    results = [g.output(shape, dtype) for shape, dtype in outputs]
    g.op(f"Signal{name}", inputs, results, custom_options=bytes(flexbuffers.Dumps(attributes)))
    return Case(g.build(), runs, label=f"{name} {attributes}")


def random_inputs(rng, *inputs, count=4):
    return [[spread(rng, shape, dtype) for shape, dtype in inputs] for _ in range(count)]


def window(rng):
    shape, shift = (int(rng.integers(1, 4)), int(rng.integers(1, 50))), int(rng.integers(0, 16))
    runs, weights = random_inputs(rng, (shape, "int16")), spread(rng, shape[1], "int16")
    return signal_case("Window", runs, [(shape, "int16")], [weights], shift=shift)


def auto_scale(rng):
    length = int(rng.integers(2, 70))
    runs = [[spread(rng, length, "int16") >> shift] for shift in (0, 0, 3, 9, 14, 15)]
    runs += [[np.zeros(length, np.int16)], [spread(rng, length, "int16") >> 4]]
    runs[-1][0][rng.integers(length)] = -32768
    return signal_case("FftAutoScale", runs, [([length], "int16"), ([], "int32")])


def fft(rng, dtype, name):
    length = int(rng.choice([4, 8, 16, 32, 32, 64, 128, 512]))
    given = length + 2 if name == "Irfft" else int(rng.choice([length, length - 1, length // 2]))
    made = length if name == "Irfft" else length + 2
    runs = random_inputs(rng, ((2, given), dtype), count=2)
    if dtype != "float32":
        runs.append(
            [rng.choice([np.iinfo(dtype).min, np.iinfo(dtype).max], (2, given)).astype(dtype)]
        )
    return signal_case(name, runs, [((2, made), dtype)], T=TYPE_CODES[dtype], fft_length=length)


def energy(rng):
    bins = int(rng.integers(1, 40))
    runs = [*random_inputs(rng, ((2 * bins,), "int16")), [np.full(2 * bins, -32768, np.int16)]]
    return signal_case("Energy", runs, [([bins], "uint32")], start_index=0, end_index=bins)


def filter_bank(rng):
    channels = int(rng.integers(1, 12))
    widths = rng.integers(0, 9, channels + 1)
    starts, offsets = rng.integers(0, 30, (2, channels + 1))
    tables = [*rng.integers(0, 32768, (2, 40)), starts, offsets, widths]
    runs = random_inputs(rng, ((40,), "uint32"))
    return signal_case("FilterBank", runs, [([channels], "uint64")], tables, num_channels=channels)


def square_root(rng):
    roots = spread(rng, 20, "uint32").astype(np.uint64)
    edges = [roots * roots, roots * roots + roots, roots * roots + roots + 1, roots * roots - 1]
    values = np.concatenate([*edges, spread(rng, 40, "uint64"), np.uint64([2**32 - 1, 2**64 - 1])])
    runs = [[values, np.array(shift, np.int32)] for shift in (0, 5)]
    return signal_case("FilterBankSquareRoot", runs, [(values.shape, "uint32")])


def subtraction(rng):
    even, odd, least = rng.integers(0, 2**14, 3).tolist()
    return signal_case(
        "FilterBankSpectralSubtraction",
        random_inputs(rng, ((9,), "uint32"), count=8),
        [([9], "uint32")] * 2,
        num_channels=9,
        smoothing=even,
        one_minus_smoothing=2**14 - even,
        alternate_smoothing=odd,
        alternate_one_minus_smoothing=2**14 - odd,
        smoothing_bits=int(rng.integers(0, 12)),
        min_signal_remaining=least,
        clamping=bool(rng.integers(2)),
        spectral_subtraction_bits=14,
    )


def pcan(rng):
    runs, table = random_inputs(rng, *[((99,), "uint32")] * 2), spread(rng, 125, "int16")
    return signal_case("PCAN", runs, [([99], "uint32")], [table], snr_shift=int(rng.integers(20)))


def log(rng):
    settings = {
        "input_correction_bits": int(rng.integers(4)),
        "output_scale": 4 ** int(rng.integers(7)),
    }
    runs = random_inputs(rng, ((400,), "uint32"))
    return signal_case("FilterBankLog", runs, [([400], "int16")], **settings)


def delay(rng):
    shape = (int(rng.integers(1, 3)), int(rng.integers(1, 9)))
    runs = random_inputs(rng, (shape, "int16"), count=6)
    return signal_case("Delay", runs, [(shape, "int16")], delay_length=int(rng.integers(0, 14)))


def framer(rng):
    rows, count, step = rng.integers(1, 4, 3).tolist()
    size, prefill = step + int(rng.integers(0, 7)), bool(rng.integers(2))
    runs = random_inputs(rng, ((rows, count * step), "int16"), count=9)
    outputs = [((rows, count, size), "int16"), ([], "bool")]
    return signal_case("Framer", runs, outputs, frame_size=size, frame_step=step, prefill=prefill)


def stacker(rng):
    left, right = rng.integers(0, 3, 2).tolist()
    return signal_case(
        "Stacker",
        random_inputs(rng, ((3,), "int16"), count=9),
        [([3 * (left + right + 1)], "int16"), ([], "bool")],
        num_channels=3,
        stacker_left_context=left,
        stacker_right_context=right,
        stacker_step=int(rng.integers(1, left + right + 2)),
    )


def overlap_add(rng):
    (rows, count, step), dtype = (
        rng.integers(1, 4, 3).tolist(),
        str(rng.choice(["int16", "float32"])),
    )
    runs = random_inputs(rng, ((rows, count, step + int(rng.integers(0, 7))), dtype), count=5)
    outputs = [((rows, count * step), dtype)]
    return signal_case("OverlapAdd", runs, outputs, T=TYPE_CODES[dtype], frame_step=step)


STATELESS = [window, auto_scale, energy, filter_bank, square_root, pcan, log]
STREAMS = [subtraction, delay, framer, stacker, overlap_add]
