"""The arithmetic that modules bring to small cores, run on those cores, against NumPy."""

from dataclasses import replace

import numpy as np
import pytest

from helia_aot.targets.cpus import Cpu
from packager.native.build import building
from packager.native.program import DRIVER, REPLAY, start_image
from packager.native.toolchain import find_compiler
from packager.outputs.micropython.image import module_compiler, runtime_files

DRIVER_SOURCE = """
#include "replay.h"
int replay_start(void) { return 0; }
int replay_step(void) {
  union { float real; int32_t whole; uint32_t bits; } a, b;
  replay_read(&a, 4);
  replay_read(&b, 4);
  const float x = a.real, y = b.real;
  const uint64_t wide = (uint64_t)a.bits << 32 | b.bits, other = (uint64_t)b.bits << 32 | a.bits;
  const int32_t divisor = b.whole >> (a.bits & 31) | 2, by = b.bits % 64;
  const float reals[] = {x + y, x - y, x * y, x / y, (float)a.whole, (float)a.bits};
  const int64_t wholes[] = {
      x < y, x <= y, x > y, x >= y, x == y, x != y, x < 2e9f && x > -2e9f ? (int32_t)x : 0,
      (a.whole >> 1) / divisor, (a.whole >> 1) % divisor, a.bits / (uint32_t)divisor,
      wide * other, wide << by, wide >> by, (int64_t)wide >> by, __builtin_clz(divisor),
  };
  replay_begin_record();
  replay_write(reals, sizeof reals);
  replay_write(wholes, sizeof wholes);
  return 0;
}
"""
RECORD = np.dtype([("reals", np.float32, 6), ("wholes", np.int64, 15)])


def operands():
    """Every pair of edge cases, then random bits, and pairs that are near in size."""
    rng = np.random.default_rng(0)
    exponents = [
        0,
        1,
        2,
        24,
        25,
        26,
        27,
        64,
        101,
        102,
        103,
        126,
        127,
        128,
        150,
        158,
        190,
        253,
        254,
        255,
    ]
    fractions = [0, 1, 0x400000, 0x7FFFFF]
    edges = [s << 31 | e << 23 | f for s in (0, 1) for e in exponents for f in fractions]
    pairs = np.array(np.meshgrid(edges, edges), np.uint32).reshape(2, -1).T
    random = rng.integers(0, 1 << 32, (3, 8000, 2), np.uint32)
    random[1, :, 1] = random[1, :, 0] + (random[1, :, 1] >> rng.integers(3, 32, 8000)) ^ 1 << 31
    random[2] &= 0xFFFFF800  # Short mantissas give exact ties.
    random[2, :, 1] = random[2, :, 0] + (random[2, :, 1] >> 15 << 11)
    return np.vstack([pairs, *random])


def expected(pairs):
    (a, b), (x, y), (i, j) = (pairs.view(kind).T for kind in (np.uint32, np.float32, np.int32))
    wide, other = pairs[:, ::-1].copy().view(np.uint64)[:, 0], pairs.view(np.uint64)[:, 0]
    divisor, by, half = j >> (i & 31) | 2, b % 64, i.astype(np.int64) >> 1
    reals = [x + y, x - y, x * y, x / y, i.astype(np.float32), a.astype(np.float32)]
    wholes = [x < y, x <= y, x > y, x >= y, x == y, x != y, np.where(abs(x) < 2e9, x, 0)]
    wholes += [np.trunc(half / divisor), np.fmod(half, divisor), a // divisor.view(np.uint32)]
    wholes += [wide * other, wide << by, wide >> by, wide.view(np.int64) >> by]
    wholes += [32 - np.frexp(divisor.view(np.uint32).astype(float))[1]]
    return np.array(reals).T, np.array([column.astype(np.int64) for column in wholes]).T


@pytest.mark.parametrize(
    "cpu",
    [
        pytest.param(Cpu.CORTEX_M0PLUS, marks=pytest.mark.qemu),
        pytest.param(Cpu.RV32IMC, marks=pytest.mark.riscv),
    ],
)
def test_every_operation_is_exact(cpu):
    pairs = operands()
    with (
        building(runtime_files(cpu), module_compiler(cpu)) as runtime,
        building({DRIVER: DRIVER_SOURCE}, find_compiler(cpu)) as driver,
    ):
        linked = replace(driver, objects=[*runtime.objects, *driver.objects])
        with start_image(linked.link_program(REPLAY), cpu, RECORD) as program:
            records = program.run(pairs).records
    with np.errstate(all="ignore"):
        reals, wholes = expected(pairs)
    np.testing.assert_array_equal(records["wholes"], wholes)
    np.testing.assert_array_equal(records["reals"], reals)
    is_number = ~np.isnan(reals)
    np.testing.assert_array_equal(
        np.signbit(records["reals"][is_number]), np.signbit(reals[is_number])
    )
