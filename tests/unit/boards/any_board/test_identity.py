import pytest

from packager.base.errors import PackError
from packager.boards.any_board.identity import Identity, best_build

CPUID, ISAR3, MVFR1 = 0xE000ED00, 0xE000ED6C, 0xE000EF44


class Core:
    """Its registers hold what Arm's manuals give for that core."""

    def __init__(self, registers):
        self.registers = {CPUID: 0x410FD210} | registers

    def call(self, expression):
        return eval(expression, {"read_register": self.registers.__getitem__})


def firmware(arch, version=0x306, platform="rp2"):
    return Identity(False, arch << 10 | version, "1.25", platform)


@pytest.mark.parametrize(
    ("identity", "registers", "expected"),
    [
        (firmware(4), {}, ("armv6m", "cortex-m0plus")),
        (firmware(6), {}, ("armv7m", "cortex-m3")),
        (firmware(7), {ISAR3: 0x01111131, MVFR1: 0x11000011}, ("armv7emsp", "cortex-m4")),
        (firmware(7), {ISAR3: 0x01111110, MVFR1: 0x11000011}, ("armv7m", "cortex-m3")),
        (firmware(8), {ISAR3: 0x01111131, MVFR1: 0x12000011}, ("armv7emdp", "cortex-m7")),
        (firmware(8), {ISAR3: 0x01111131, MVFR1: 0x12100211}, ("armv7emdp", "cortex-m55")),
        (firmware(8, platform="linux"), {}, ("armv7emdp", "cortex-m7")),
        (firmware(11 | 3 << 6), {}, ("rv32imc", "rv32imc")),  # With flags for extensions.
    ],
)
def test_the_build_suits_the_core(identity, registers, expected):
    assert best_build(identity, Core(registers)) == expected


@pytest.mark.parametrize(
    ("identity", "message"),
    [
        (firmware(0), "cannot import native code"),
        (firmware(0, version=0), "cannot import native code"),
        (firmware(4, version=0x206), "reads .mpy version 6.2, and bento-pack writes 6.3"),
        (firmware(10), r"(?s)Xtensa.*--c-module"),
        (firmware(12), "runs on rv64imc"),
    ],
)
def test_firmware_that_can_take_no_module_is_told_why(identity, message):
    with pytest.raises(PackError, match=message):
        best_build(identity, Core({}))
