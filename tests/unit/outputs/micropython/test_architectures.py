"""Each architecture's file is loaded, relocated and run on its emulated core."""

import io

import numpy as np
import pytest
import soundfile

from helia_aot.targets.cpus import Cpu
from packager.base.errors import InputError
from packager.native.program import DRIVER, start_program
from packager.native.toolchain import find_compiler
from packager.outputs.micropython.architectures import choose_build
from tests.support import mpy_oracle
from tests.support.any_board import build, needs_x64, run_script
from tests.support.cli import EXAMPLES, ROOT

qemu, slow = pytest.mark.qemu, pytest.mark.slow
BUILDS = [  # The number is the architecture's in MicroPython's py/persistentcode.h.
    pytest.param("armv6m", None, 4, marks=qemu),
    pytest.param("armv7m", None, 5, marks=[qemu, slow]),
    pytest.param("armv7emsp", None, 7, marks=qemu),
    pytest.param("armv7emdp", None, 8, marks=[qemu, slow]),
    pytest.param("armv7emdp", Cpu.CORTEX_M55, 8, marks=qemu),
    pytest.param("rv32imc", None, 11, marks=[pytest.mark.riscv, slow]),
]


def parts_of(data):
    """The longest constant, and the machine code, read as py/persistentcode.c reads them."""
    file, constants = io.BytesIO(data[4:]), []

    def number(value=0):
        byte = file.read(1)[0]
        return number(value << 7 | byte & 127) if byte & 128 else value << 7 | byte

    def constant():
        if (kind := number()) == 10:
            for _ in range(number()):
                constant()
        elif kind >= 5:
            constants.append(file.read(number()))
            file.read(kind <= 6)

    name_count, constant_count = number(), number()
    for _ in range(name_count):
        size = number()
        file.read(0 if size & 1 else size // 2 + 1)
    for _ in range(constant_count):
        constant()
    file.read(number() >> 3)
    number()
    head = number()
    assert head & 7 == 2  # Viper, with no children.
    return max(constants, key=len), file.read(head >> 3)


def run_on_qemu(module, frames, windows):
    weights, code = parts_of(module.data)
    classes, is_arm = len(module.blueprint.labels), module.cpu.core.architecture == "arm"
    macros = {
        "ARENA_BYTES": module.arena_bytes,
        "FRAME_VALUES": frames[0].size,
        "WINDOW_VALUES": windows[0].size,
        "CLASSES": classes,
        "THUMB_BIT": int(is_arm),
        "CODE_MISALIGNMENT": 0 if is_arm else 4,  # As in an ESP32's instruction RAM.
    }
    header = "".join(f"#define {name} {value}\n" for name, value in macros.items())
    for name, data in ("weights", weights), ("code", code):
        values = ",".join(map(str, data))
        header += f"static const uint8_t {name}[] __attribute__((aligned(16))) = {{{values}}};\n"
    files = {DRIVER: (ROOT / "tests/support/mpy_loader.c").read_text(), "module_file.h": header}
    items = np.hstack([frames.reshape(len(frames), -1), windows]).astype(np.float32)
    with start_program(files, np.dtype((np.float32, classes)), find_compiler(module.cpu)) as run:
        answer = run.run(items)
    is_prediction = np.diff(answer.items, append=len(items)) > 0
    return answer.records[~is_prediction], answer.records[is_prediction]


def check_on_qemu(model, module, frames, tolerance):
    graph, recipe = module.blueprint.model.main, module.blueprint.recipe
    source, rng = graph.inputs[0], np.random.default_rng(1)
    loudness = np.geomspace(2, 80, len(frames))[:, None] * source.scale
    windows = (rng.normal(0, 1, (len(frames), source.size)) * loudness).astype(np.float32)
    verdicts, predictions = run_on_qemu(module, frames, windows)
    expected = mpy_oracle.verdicts(recipe, frames.reshape(-1, frames.shape[-1]))
    assert len(np.unique(expected, axis=0)) > 1
    np.testing.assert_allclose(verdicts, expected, atol=tolerance)
    np.testing.assert_allclose(
        predictions, mpy_oracle.predictions(model, graph, windows), atol=1e-6
    )


@pytest.mark.parametrize(("arch", "cpu", "number"), BUILDS)
def test_predict_and_the_stream_match_tflite_micro(arch, cpu, number, tmp_path):
    model = EXAMPLES / "fall.tflite"
    module = build(model, tmp_path, arch, cpu)
    assert module.data[:3] == bytes([ord("M"), 6, number << 2 | 3])
    frames = mpy_oracle.imu_log(EXAMPLES / "fall_sample.csv")
    check_on_qemu(model, module, frames[:495].reshape(9, 55, 6), 1e-6)


@qemu
@slow
@pytest.mark.parametrize("cpu", [Cpu.CORTEX_M55, Cpu.CORTEX_M0PLUS])
def test_a_spectrogram_is_made_on_the_core(cpu, tmp_path):
    model = EXAMPLES / "keywords.tflite"
    module = build(model, tmp_path, None, cpu)
    sound, _ = soundfile.read(EXAMPLES / "keywords_sample.wav", 32_000, dtype="float32")
    check_on_qemu(model, module, sound.reshape(4, -1, 1), 0.02)


@needs_x64
@pytest.mark.parametrize(
    ("cpu", "register", "message"),
    [
        (Cpu.CORTEX_M55, (0xE000EF44, 0x12000011), "needs the HELIUM extension"),  # A Cortex-M7.
        (Cpu.CORTEX_M4, (0xE000ED6C, 0x01111110), "needs the DSP extension"),
    ],
)
def test_a_module_on_the_wrong_core_raises_before_any_of_its_code_runs(
    cpu, register, message, tmp_path
):
    data = bytearray(build(EXAMPLES / "fall.tflite", tmp_path, None, cpu).data)
    data[2] = 2 << 2 | 3  # So that the loader takes it for x64.
    (tmp_path / "foreign.mpy").write_bytes(data)
    script = """
import sys
class Fake:
    mem32, platform = dict([register, (0xE000ED00, 0x410FD210)]), "pyboard"
sys.modules["machine"] = sys.modules["sys"] = Fake
answer = []
for name in "fall", "foreign":
    try:
        __import__(name)
    except (ImportError, ValueError) as error:
        answer.append(str(error))
"""
    by_loader, by_module = run_script(tmp_path, script, register=register)
    assert by_loader == "incompatible .mpy arch"
    assert message in by_module


@pytest.mark.parametrize(
    ("arch", "cpu", "expected"),
    [
        ("ARMv6M", None, ("armv6m", "cortex-m0plus")),
        ("armv7emdp", None, ("armv7emdp", "cortex-m7")),
        ("armv7emsp", Cpu.CORTEX_M55, ("armv7emsp", "cortex-m55")),
        (None, Cpu.CORTEX_M33, ("armv7emsp", "cortex-m4")),  # Its file may reach a Cortex-M4.
    ],
)
def test_code_is_built_for_the_oldest_core_that_could_import_it(arch, cpu, expected):
    assert choose_build(arch, cpu) == expected


@pytest.mark.parametrize(
    ("arch", "cpu", "message"),
    [
        ("xtensawin", None, r"(?s)Xtensa.*--c-module"),
        ("aarch64", None, "Choose from x64, armv6m"),
        (None, None, "--arch is missing"),
        ("armv6m", Cpu.CORTEX_M55, "armv7emdp to MicroPython, but --arch is armv6m"),
    ],
)
def test_other_architectures_are_refused(arch, cpu, message):
    with pytest.raises(InputError, match=message):
        choose_build(arch, cpu)
