"""Generated C runs on every core, and the emulator is as strict as that core."""

import numpy as np
import pytest

from helia_aot.compiler import Cpu
from packager.base.errors import PackError
from packager.native import toolchain
from packager.native.program import DRIVER, StoppedError, start_program
from tests.support.batch import Case, check
from tests.support.cli import MODELS

pytestmark = pytest.mark.qemu

RISCV = pytest.param("rv32imc", marks=pytest.mark.riscv)
READ_A_WORD = """
#include "replay.h"
static uint8_t bytes[BYTES] __attribute__((aligned(4)));
int replay_start(void) { return 0; }
int replay_step(void) {
  uint32_t offset;
  replay_read(&offset, 4);
  bytes[offset] = 7;
  const uint32_t word = *(volatile uint32_t *)(bytes + offset);
  replay_begin_record();
  replay_write(&word, 4);
  return 0;
}
"""


def read_word(cpu, offset, size=8):
    compiler, flags = toolchain.find_compiler(cpu), [f"-DBYTES={size}"]
    with start_program({DRIVER: READ_A_WORD}, np.dtype(np.uint32), compiler, flags) as program:
        return program.run(np.uint32([offset])).records.tolist()


@pytest.mark.parametrize("cpu", [*(c for c in Cpu if c.core.architecture == "arm"), RISCV])
def test_a_model_gives_tflite_micro_s_answer(cpu):
    check([Case((MODELS / "imu_mlp_norm_int8_fio.tflite").read_bytes())], cpu)


@pytest.mark.slow
@pytest.mark.parametrize("cpu", ["cortex-m0plus", RISCV])
def test_zig_builds_for_a_core_too(cpu):
    model = (MODELS / "misc_features_mlp_int8.tflite").read_bytes()
    check([Case(model)], cpu, compiler=toolchain.zig(cpu))


def test_an_unaligned_access_faults_only_on_the_cortex_m0plus():
    assert read_word("cortex-m3", 1) == read_word("cortex-m0plus", 4) == [7]
    with pytest.raises(StoppedError, match="the processor faulted"):
        read_word("cortex-m0plus", 1)


def test_a_program_too_large_for_the_emulated_board_is_refused_in_words():
    with pytest.raises(PackError, match="more than the 16 MiB"):
        read_word("cortex-m4", 0, size=17 << 20)
