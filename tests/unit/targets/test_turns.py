"""Helium's convolutions that make many pixels of a channel or two in each turn, and ribbons."""

import re
from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from helia_aot.targets.helium import costs
from helia_aot.targets.helium.linear.depthwise import band_choice
from helia_aot.targets.helium.linear.turns import to_bytes
from helia_aot.targets.helium.linear.turns.pointers import Access, addressed
from helia_aot.targets.helium.linear.turns.registers import vector_registers
from tests.support.batch import Case
from tests.support.helium import BUILDS, built, depthwise, rectified, unrectified
from tests.support.model_builder import SAME, VALID, GraphBuilder, options

CODE_SIZES = {
    "turns_to_planes": ("TURNS_CODE", "RIBBONS_CODE"),
    "conv_segments": ("SEGMENTS_CODE",),
    "copy_ribbons": ("RIBBONS_CODE",),
}


@pytest.fixture
def kernels(monkeypatch):
    """Builds models as if a template were always the cheapest, and gives its routines' values."""
    monkeypatch.setattr(band_choice, "_choices", band_choice._choices.__wrapped__)

    def values(models, build, template):
        for code in CODE_SIZES[template]:
            monkeypatch.setattr(costs, code, -(10**6))
        cases = [one if isinstance(one, Case) else Case(one.build()) for one in models]
        helpers = (kernel.helper for kernel in built(cases, build).kernels)
        return [helper.values for helper in helpers if helper.template == template]

    return values


@pytest.mark.parametrize("build", BUILDS)
def test_two_planes_at_a_time_equal_tflite(build, kernels):
    stacks = [
        depthwise(rectified(25, 5, 64).conv(12, (1, 1))),
        depthwise(rectified(6, 48, 32).conv(8, (1, 1)), stride=(2, 2)),
        depthwise(rectified(15, 1, 40).conv(16, (1, 1)), taps=(5, 1)),
        depthwise(rectified(1, 50, 6).conv(20, (1, 5)), taps=(1, 3)),
        depthwise(rectified(23, 10, 1).conv(16, (10, 4), (2, 2))),
    ]
    found = kernels(stacks, build, "turns_to_planes")
    assert len(found) == len(stacks)
    assert {len(kernel["turns"]) for kernel in found} == {1, 2}
    assert {len(kernel["turns"][0].starts) for kernel in found} == {3, 4}
    assert any(None in quad.sources for kernel in found for quad in kernel["quads"][0])


@pytest.mark.parametrize("build", BUILDS)
def test_segments_equal_tflite(build, kernels):
    stacks = [
        rectified(5, 16, 16).conv(12, (3, 3)),
        rectified(6, 8, 32).conv(32, (5, 3)),
        unrectified(1, 70, 32).conv(3, (1, 5), padding=VALID),
        rectified(30, 7, 28).conv(30, (10, 4), (2, 1), padding=VALID),
        # Its lines are whole words, but its columns do not start on one.
        unrectified(20, 4, 10).conv(8, (4, 3), padding=VALID),
        # In its first line, a sum's register is refilled before the next sum ends.
        rectified(5, 8, 16).conv(20, (3, 3)),
    ]
    segments = [kernel["segment"] for kernel in kernels(stacks, build, "conv_segments")]
    assert {segment.output_step for segment in segments} == {12, 32, 3, 4 * 30, 2 * 8, 20}
    assert {len({pixel.bias for pixel in segment.pixels}) for segment in segments} == {1, 3}
    assert {segment.is_aligned for segment in segments} == {False, True}


@pytest.mark.parametrize("build", BUILDS)
def test_segments_write_into_a_concatenation(build, kernels):
    stack = rectified(24, 12, 32).conv(4, (3, 3))
    other = stack.g.input((1, 24, 12, 6), "int8", stack.quant)
    joining = options("Concatenation", axis=3)
    stack.add("CONCATENATION", [other], (1, 24, 12, 10), stack.quant, joining).conv(64, (1, 1))
    found = kernels([stack], build, "conv_segments")
    assert {kernel["segment"].output_step for kernel in found} == {10}


def ties(shift, zero_point):
    """Each channel's bias is a tie, and the input moves its sum a little to either side."""
    g, scale = GraphBuilder(), 2.0 ** -(shift + 1)
    biases = (2 * (np.arange(-128, 128) - zero_point) + 1) << shift
    weights = np.zeros((256, 1, 5, 16))
    weights[:, 0, 0, 0] = 1
    operands = [g.input((1, 1, 11, 16), "int8", (1.0, 0)), g.constant(weights, "int8", (scale, 0))]
    operands.append(g.constant(biases, "int32", (scale, 0)))
    output = g.output((1, 1, 7, 256), "int8", (1.0, zero_point))
    g.op("CONV_2D", operands, output, options("Conv2D", padding=VALID, strideH=1, strideW=1))
    signal = np.broadcast_to(np.arange(-3, 8)[:, None], (1, 1, 11, 16))
    return Case(g.build(), [[signal.astype(np.int8)]])


@pytest.mark.parametrize("build", BUILDS)
def test_a_segment_rounds_every_tie_away_from_zero(build, kernels):
    """The first shift is too short for its factor, and the last too long."""
    assert not kernels([ties(1, 3), ties(12, -127)], build, "conv_segments")
    assert kernels([ties(2, 3), ties(11, -127), ties(11, 127)], build, "conv_segments")


@pytest.mark.parametrize("build", BUILDS)
def test_ribbons_equal_tflite(build, kernels):
    stacks = [
        rectified(49, 10, 1).conv(28, (10, 4), padding=VALID),
        unrectified(12, 9, 1).conv(5, (3, 3)).pool((2, 2), SAME),
        rectified(13, 11, 2).conv(8, (5, 3), (2, 2)),
        rectified(6, 4100, 1).conv(2, (5, 3), (1, 4), padding=VALID),  # Its rows are too far apart.
    ]
    ribbons = [kernel["ribbons"] for kernel in kernels(stacks, build, "copy_ribbons")]
    assert sorted((one.pitch, one.rows % 2) for one in ribbons) == [(4, 0), (4, 1), (8, 1)]


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.integers(-3000, 3000), min_size=1, max_size=12), st.integers(0, 5000))
def test_a_pointer_reaches_each_place_in_every_turn(offsets, step):
    instructions, starts = addressed(
        [Access("ldrb r0", "r1", at, 127) for at in offsets], {"r1": step}
    )
    pointer, reached = starts["r1"], []
    for instruction in instructions * 2:
        amount = int(instruction.partition("#")[2].rstrip("]!") or 0)
        if instruction.startswith("ldrb"):
            assert abs(amount) <= 127
            reached.append(pointer + amount)
            pointer += amount * instruction.endswith("!")
        else:
            assert amount < 4096
            pointer += amount if instruction.startswith("add") else -amount
    assert reached == offsets + [at + step for at in offsets]


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 5), st.integers(10, 15)), min_size=1, max_size=40))
def test_each_product_finds_its_vectors_in_their_registers(operands):
    contents = {}
    for vectors, held in zip(operands, vector_registers(operands, "abc"), strict=True):
        contents |= {one.register: v for v, one in zip(vectors, held, strict=True) if one.is_new}
        assert tuple(contents[one.register] for one in held) == vectors


def stored_sums(turn):
    """Runs a turn on symbols. For the offset of each output, its bias and its products."""
    held, stack, stored = dict(turn.starts), None, {}
    for line in turn.instructions:
        name, registers = line.split()[0], re.findall(r"\b[qr]\d+", line)
        amount = int(line.partition("#")[2].rstrip("]!") or 0) if name != "ssat" else 0
        if line.endswith("[sp]") and name == "strd":
            stack = [held[register] for register in registers]
        elif line.endswith("[sp]"):
            held.update(zip(registers, stack, strict=True))
        elif "[" in line:
            *targets, pointer = registers
            place = held[pointer] + amount
            held[pointer] += amount * line.endswith("!")
            if name == "strb":
                stored[place] = held[targets[0]]
            elif name.startswith("vldr"):
                held[targets[0]] = place
            else:  # The word before the first bias is a copy of it.
                words = (max(0, place // 4 + n - to_bytes.FIRST_BIAS) for n in range(2))
                held.update(zip(targets, ((word, set()) for word in words), strict=False))
        elif name in ("add", "sub"):
            held[registers[0]] += amount if name == "add" else -amount
        elif name.startswith("vmladava"):
            (bias, products), source, weights = (held[register] for register in registers)
            held[registers[0]] = bias, products | {(source, weights)}
        else:
            held[registers[0]] = held[registers[1]]
    return stored


def padded_line(width, rows, taps, stride, depth):
    """A segment that skips the padding at its ends. The depth is in vectors."""
    places = [*product(range(rows), range(taps), range(depth))]
    cuts = [
        tuple(n for n, (_, tap, _) in enumerate(places) if 0 <= x + tap - taps // 2 < width)
        for x in range(0, width, stride)
    ]
    kinds = sorted({*cuts}, key=len, reverse=True)
    window = tuple(16 * ((y * width + x - taps // 2) * depth + z) for y, x, z in places)
    pixels = tuple(to_bytes.Pixel(cut, kinds.index(cut)) for cut in cuts)
    return to_bytes.Segment(pixels, window, 16 * depth * stride, 100, 16 * len(window), True)


@pytest.mark.parametrize("order", to_bytes._ORDERS, ids=str)
def test_every_order_gives_each_pixel_its_own_bias_and_products(order):
    shapes = product(range(6, 13), (1, 2, 3), (2, 3, 5), (1, 2), (1, 2))
    turns = {line: to_bytes._turn(line, order) for line in (padded_line(*one) for one in shapes)}
    assert any(turns.values())
    for segment, turn in turns.items():
        wanted = {100 * n: (pixel.bias, set()) for n, pixel in enumerate(segment.pixels)}
        for one in segment.products:
            wanted[100 * one.pixel][1].add((one.source, 16 * one.vector))
        assert not turn or stored_sums(turn) == wanted
