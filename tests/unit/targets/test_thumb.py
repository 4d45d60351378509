"""The routines that `Code` writes, under the second assembler and other builds."""

from pathlib import Path

import pytest

from helia_aot.targets.armv6m.code import Armv6mCode
from helia_aot.targets.dsp.code import DspCode
from packager.native import toolchain
from tests.support.batch import Case, check
from tests.support.oracles import litert

TESTS = Path(__file__).parents[2]


def cases():
    """Between them, they use most of the routines."""
    exact = ["misc_se_hardswish_int8", "imu_autoencoder_int8_fio", "imu_cnn_int16x8"]
    real = ["models/imu_cnn_f16", "models/imu_gru_f32", "keras_exports/spectrogram_f32"]
    return [
        *(Case((TESTS / "models" / f"{name}.tflite").read_bytes()) for name in exact),
        *(Case((TESTS / f"{n}.tflite").read_bytes(), oracle=litert, tolerance=1e-4) for n in real),
    ]


@pytest.mark.qemu
@pytest.mark.slow
@pytest.mark.parametrize("cpu", ["cortex-m4", "cortex-m0plus"])
def test_clang_builds_the_same(cpu):
    check(cases(), cpu, compiler=toolchain.zig(cpu))


@pytest.mark.parametrize("core", [DspCode, Armv6mCode])
def test_a_loop_keeps_its_own_values_in_registers(core):
    code = core("crowded")
    pointer = code.argument(0)
    idle = [code.word(pointer, 4 * index) for index in range(30)]
    total = code.copy(0)
    with code.repeat(100):
        total += code.word(pointer)
    code.emit(f"str {sum(idle, total)}, [{pointer}]")
    text = code.finish()
    loop = text[text.index(":\n") : text.index("bne")]
    assert "[sp" in text and "[sp" not in loop and "mov" not in loop
