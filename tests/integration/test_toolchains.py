"""One module, built in every way that a firmware might build it."""

import numpy as np
import pytest

from helia_aot.compiler import load_model
from packager.native import toolchain
from tests.support.batch import Case, check, random_runs, run_module
from tests.support.cli import MODELS

NAMES = [
    "imu_attention_int8",
    "imu_cnn_f32",
    "imu_cnn_int16x8",
    "imu_conv2d_uint8",
    "imu_gru_f32",
    "misc_se_hardswish_int8",
]
COMPILERS = {"gcc": toolchain.arm_gcc, "clang": toolchain.zig}
FLAGS = [
    "-O0 -fno-omit-frame-pointer",
    "-Os -fno-omit-frame-pointer",
    "-O3",
    "-Os -Dt_NO_HELIUM",
    "-O3 -Dt_NO_HELIUM",
]


@pytest.fixture(scope="module")
def usual():
    """The module, its inputs, and the outputs of the usual build, which equal TFLite-Micro's."""
    models = [(MODELS / f"{name}.tflite").read_bytes() for name in NAMES]
    runs = [random_runs(load_model(model).main, np.random.default_rng(0))[:2] for model in models]
    module = check([*map(Case, models, runs)], "cortex-m55")
    return module, runs, run_module(module, runs, "cortex-m55")


@pytest.mark.qemu
@pytest.mark.parametrize("flags", FLAGS)
@pytest.mark.parametrize("compiler", COMPILERS)
def test_every_build_agrees(usual, compiler, flags):
    module, runs, expected = usual
    flags = [*flags.split(), "-fno-sanitize=undefined"]  # Zig turns it on at -O0.
    results = run_module(module, runs, "cortex-m55", COMPILERS[compiler]("cortex-m55"), flags)
    for name, got, wanted in zip(NAMES, results, expected, strict=True):
        np.testing.assert_allclose(got, wanted, rtol=0, atol=1e-5, err_msg=name)
